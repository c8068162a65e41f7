import pickle
from functools import partial

import numpy as np
import pytest

import pythae_bf as bf
from pythae_bf._utils import options
from pythae_bf.config import model_options, schema
from pythae_bf.config.layers import load_layers
from pythae_bf.config.resolution import read_data, resolve
from pythae_bf.data import prepare
from pythae_bf.errors import ConfigError
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.many import run_one
from pythae_bf.models import BfVAEConfig
from pythae_bf.nn import MLPNetwork
from tests.study.tiny import tiny, tiny_run


def test_a_resolved_config_holds_built_parts_that_survive_the_trip_to_a_worker():
    config = pickle.loads(pickle.dumps(tiny_run(aligner={"rho": 0.4}).config))
    assert isinstance(config.model_config, BfVAEConfig)
    assert (config.model_config.input_dim, config.model_config.beta) == ((6,), 0.3)
    assert (config.trainer_config.num_epochs, config.trainer_config.learning_rate) == (3, 0.02)
    assert config.network == MLPNetwork(hidden=(16,))
    assert (config.evaluators["fvh_lt"].steps, config.aligner.rho) == (20, 0.4)


def test_the_data_does_not_travel_with_a_resolved_config():
    table = np.random.default_rng(0).normal(size=(5000, 6))
    config = load_layers(table, tiny())
    resolved = resolve(config, prepare(read_data(config), config.data))
    assert len(pickle.dumps(resolved)) < table.nbytes / 10


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_nothing_is_parsed_once_a_config_is_resolved(monkeypatch):
    run = tiny_run()
    for module in (options, schema, model_options):
        monkeypatch.setattr(module, "parse_options", lambda *a: pytest.fail(f"parsed {a}"))
    assert list(run_one(run, Workers(Resources(jobs=1))).evaluators) == ["fvh_lt"]


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("model: {name: BfVAE, betta: 1}", "model.betta"),
        ("model: bfvae", "model.name"),
        ("training: {num_epochs: 0}", "training.num_epochs"),
        ("evaluators: {fvh_lt: {range: means}}", "evaluators.fvh_lt.range"),
        ("extends: 3", "extends"),
        ("model: BfCVAE", "model.name"),
        ("network: conv\nmodel: VAE", "network.name"),
    ],
)
def test_an_error_carries_its_path_and_its_file(text, path, tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError) as caught:
        bf.run(np.random.default_rng(0).normal(size=(30, 4)), config=file)
    error = caught.value
    assert (error.path, error.file) == (path, str(file))
    assert str(error) == f"{file}, {path}: {error.problem}"


def test_an_error_from_a_worker_keeps_its_path_and_its_file(tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text("seeds: 0", encoding="utf-8")
    tasks = [Task("loading", partial(load_layers, file))] * 2
    with pytest.raises(ConfigError) as caught, Workers(Resources(jobs=2)) as workers:
        workers.map(tasks, "Loading")
    assert (caught.value.path, caught.value.file) == ("seeds", str(file))
    assert str(caught.value).startswith(f"{file}, seeds: expected a count")


def test_a_misspelt_section_is_not_blamed_on_a_compared_model():
    with pytest.raises(ConfigError, match="Did you mean 'training'") as caught:
        bf.compare("absent.csv", ["VAE", "BetaVAE"], trainings={})
    assert caught.value.path == "trainings"
