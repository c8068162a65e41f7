"""The signatures of the entry points."""

import inspect
import re
from typing import get_args

import pytest

import pythae_bf as bf
from pythae_bf import recovery
from pythae_bf.config.resolution import ONLY_FOR_TRAINING
from pythae_bf.data import DataOptions
from pythae_bf.errors import ConfigError
from pythae_bf.execution.resources import Resources
from tests.study.tiny import two_factors

KEYWORDS = [*bf.StudyConfig.model_fields, "exclude", *Resources.model_fields]
JOBS = {
    bf.run: ["absent.csv"],
    bf.train: ["absent.csv"],
    bf.compare: ["absent.csv", ["VAE", "BetaVAE"]],
    bf.tune: ["absent.csv"],
    bf.evaluate: ["absent", "absent.csv"],
}
each_job = pytest.mark.parametrize("job", JOBS, ids=lambda job: job.__name__)


def keywords_of(job):
    named = set(inspect.signature(job).parameters)
    shared = get_args(inspect.get_annotations(job).get("options"))
    return named.union(*(one.__annotations__ for one in shared))


def call(job, **keywords):
    if job is bf.tune:
        pytest.importorskip("optuna")
    return job(*JOBS[job], **keywords)


@each_job
def test_every_section_and_resource_is_in_the_signature(job):
    unnamed = {"format_version", *(ONLY_FOR_TRAINING if job is bf.evaluate else ())}
    assert set(KEYWORDS) - keywords_of(job) == unnamed


@each_job
def test_every_keyword_reaches_its_check(job):
    # Each compared model names its own, and what evaluate calls data is the source.
    for keyword in sorted(set(KEYWORDS) - {{bf.compare: "model", bf.evaluate: "data"}.get(job)}):
        with pytest.raises(ConfigError) as caught:
            call(job, **{keyword: [[0.5]]})
        assert keyword in caught.value.path.split(".")
    with pytest.raises(ConfigError, match="no device 'tpu'"):
        call(job, device="tpu")


@each_job
def test_a_misspelt_keyword_gets_a_suggestion(job):
    with pytest.raises(bf.UserError, match=r"^aligners: .* Did you mean 'aligner'\?"):
        call(job, aligners="gas")


def test_the_other_keys_of_a_config_are_keywords_too():
    training = {"num_epochs": 1}
    trained = bf.train(
        two_factors(), extends="bfvae/fa15", format_version=1, compare={}, tune={}, seeds=1,
        training=training, model={"discriminator_hidden": [4]}, jobs=1,
    )  # fmt: skip
    assert trained.config["model"]["latent_dim"] == 5


def test_encode_tells_an_option_that_is_left_out_from_one_that_is_none():
    table = two_factors().assign(code=lambda rows: rows.index * 7 % 120 + 0.5)
    trained = bf.train(table, data={"id": "code"}, training={"num_epochs": 1}, seeds=1, jobs=1)
    named = set(inspect.signature(trained.encode).parameters) - {"data", "data_options"}
    assert named <= set(DataOptions.model_fields)
    assert list(trained.encode(table).index) != list(trained.encode(table, id=None).index)
    assert len(trained.encode(table, limit=7)) == 7
    with pytest.raises(ConfigError, match="Did you mean 'separator'"):
        trained.encode(table, seperator=";")


@pytest.mark.parametrize(
    "function",
    [*JOBS, bf.load, bf.Study, bf.StudyConfig, bf.Study.encode, bf.Study.decode, bf.Study.generate,
     recovery.run_benchmark, recovery.draw, recovery.summarise],
    ids=lambda function: function.__name__,
)  # fmt: skip
def test_every_parameter_is_documented(function):
    section = inspect.getdoc(function).split("Parameters\n----------\n")[1].split("\n\n")[0]
    entries = re.findall(r"^\S[^:\n]*", section, re.MULTILINE)
    documented = set(re.findall(r"\w+", " ".join(entries)))
    named = set(inspect.signature(function).parameters) - {"self"}
    assert documented == (keywords_of(function) - {"extends"} if function is bf.run else named)
