"""Plugins in worker processes, and checkpoints whose plugin is gone."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from pythae.models import VAE, VAEConfig

import pythae_bf as bf
from pythae_bf import registry
from pythae_bf.api import Evaluation, Evaluator
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.errors import CheckpointError, PluginError, StudyWarning
from pythae_bf.execution.workers import Workers, _Processes
from tests.registry import sources
from tests.wording import raises_with_flags

pytestmark = [
    pytest.mark.usefixtures("fresh_registry"),
    pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning"),
]

DATA = np.random.default_rng(0).normal(size=(40, 5))
BRIEF = {"reference": {"runs": 0}, "training": {"num_epochs": 1}, "network": {"hidden": [4]}}


def as_in_a_notebook(source):
    """Run `source` where no module holds its classes, and register what its hooks return."""
    cell = {"__name__": "__main__"}
    exec("from pythae_bf.api import *\n" + source, cell)
    for hook in ("register_models", "register_evaluators"):
        for item in cell.get(hook, list)():
            bf.register(item)


@pytest.fixture
def bring_in(install, plugin_file):
    return {
        "distribution": lambda source: install("lab-tools", source),
        "file": lambda source: bf.load_plugin(plugin_file(source)),
        "python": as_in_a_notebook,
    }


@pytest.fixture
def lasting_workers(monkeypatch):
    """Let the studies of one test share their two workers, which take seconds to start."""
    pool = _Processes(threads=1)
    monkeypatch.setattr(Workers, "__enter__", lambda w: setattr(w, "_executor", pool) or w)
    monkeypatch.setattr(Workers, "__exit__", lambda *_: None)
    yield
    pool.shutdown(cancel_futures=True)


@pytest.mark.usefixtures("lasting_workers")
def test_a_model_and_an_evaluator_from_each_way_in_run_in_two_workers(bring_in, tmp_path):
    for way, bring in bring_in.items():
        name = f"From{way.capitalize()}"
        bring(sources.model(name) + sources.evaluator(f"from_{way}", "os.getpid()"))
        (tmp_path / "mine.py").unlink(missing_ok=True)  # workers get a file as it was loaded
        model = {"name": name, "weight": 3}
        study = bf.run(DATA, model=model, evaluators=[f"from_{way}"], seeds=2, jobs=2, **BRIEF)

        trained_in = {history["process"].item() for history in study.histories.values()}
        evaluated_in = set(study.results.evaluators[f"from_{way}"].scores_by_seed["score"])
        assert len(trained_in) == 2
        assert os.getpid() not in trained_in | evaluated_in
        assert study.histories["0"]["size_weight"].item() == 3
        assert type(study.model()) is registry.lookup("model", name).item.model


@pytest.mark.parametrize(
    ("way", "cure"),
    [
        ("distribution", r"Install the distribution lab-tools \(it was version 1\.2\)"),
        ("file", r"Pass --plugin mine\.py"),
        ("python", r"call pythae_bf\.register"),
    ],
)
def test_a_missing_plugin_is_named_and_never_imported(way, cure, bring_in, tmp_path, monkeypatch):
    marker = tmp_path / "imported"
    info = bring_in[way](sources.model("Mine") + f"open({str(marker)!r}, 'w').close()")
    bf.train(DATA, tmp_path / "run", model="Mine", seeds=1, jobs=1, **BRIEF)
    (seed,) = find_checkpoints(tmp_path / "run")
    assert type(load_checkpoint(seed)).__name__ == "Mine"

    # The code stays where an import or the working directory would reach it.
    marker.unlink()
    monkeypatch.chdir(tmp_path)
    if way == "distribution":
        shutil.rmtree(info)
        del sys.modules["lab_tools"]
    with registry.isolated(), raises_with_flags(PluginError, match=f"'Mine'.*missing.*{cure}"):
        load_checkpoint(seed, trust_pickle=True)
    assert not marker.exists()


def test_only_the_finished_seeds_of_a_run_are_found_in_their_order(tmp_path):
    bf.train(DATA, tmp_path, model="VAE", seeds=[10, 2, 3], jobs=1, **BRIEF)
    (tmp_path / "seeds" / "3" / "training_config.json").unlink()
    assert [seed.name for seed in find_checkpoints(tmp_path)] == ["2", "10"]
    for seed in find_checkpoints(tmp_path):
        (seed / "training_config.json").unlink()
    with pytest.raises(CheckpointError, match="no seed has finished"):
        find_checkpoints(tmp_path)


def test_an_ordinary_pythae_model_runs_unchanged_and_outlives_a_failing_evaluator(tmp_path):
    class Ordinary(VAE):
        pass

    @bf.register
    class Failing(Evaluator):
        name = "failing"

        def evaluate(self, seed):
            raise RuntimeError("no luck")

    @bf.register
    class Sound(Evaluator):
        name = "sound"

        def evaluate(self, seed):
            return Evaluation(scores={"rows_seen": len(seed.rows)})

    bf.register(Ordinary, VAEConfig)
    with pytest.warns(StudyWarning, match="failing failed.*no luck"):
        names = ["failing", "sound"]
        bf.run(DATA, tmp_path, model="Ordinary", evaluators=names, seeds=1, jobs=1, **BRIEF)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["evaluators"]["sound"]["scores"] == {"rows_seen": 32}
    assert type(bf.load(tmp_path).model()) is Ordinary
