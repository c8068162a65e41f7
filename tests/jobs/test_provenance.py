"""A config names its plugins, and a run records what made it."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import torch

import pythae_bf as bf
from pythae_bf.config.cells import plan_cells
from pythae_bf.config.layers import load_layers
from pythae_bf.config.schema import Origin
from pythae_bf.config.yaml_io import dump_yaml
from pythae_bf.errors import ConfigError, PluginError, StudyWarning
from tests.registry import sources
from tests.study.tiny import tiny, two_factors
from tests.wording import raises_with_flags

pytestmark = pytest.mark.usefixtures("blank_report", "fresh_registry")

IMPORTS = "from pythae_bf.api import *\nopen('imported', 'w').close()\n"


@pytest.fixture
def paper():
    Path("paper/code").mkdir(parents=True)
    Path("paper/code/mine.py").write_text(IMPORTS + sources.model("Mine"))
    config = tiny(plugins=["code/mine.py"], model={"name": "Mine"}, seeds=1)
    Path("paper/study.yaml").write_text(dump_yaml(config))
    return lambda: bf.run(two_factors(), "run", config="paper/study.yaml", jobs=1)


def test_a_config_loads_its_plugins_and_a_run_folder_does_not(paper, fresh_registry):
    paper()
    Path("imported").unlink()
    with Path("paper/code/mine.py").open("a") as file:  # or Python would not run it again
        file.write("# edited\n")
    with fresh_registry.isolated():
        study = bf.load("run")
        for opens_models in (study.model, lambda: bf.evaluate("run", two_factors())):
            with raises_with_flags(PluginError, match=r"--plugin mine\.py"):
                opens_models()
        assert not Path("imported").exists()
        assert load_layers("run/config.yaml").model["name"] == "Mine"


def test_a_run_records_versions_hashes_and_times_and_notices_an_edited_model(paper):
    paper()
    file = Path("paper/code/mine.py").resolve()
    (execution,) = json.loads(Path("run/run.json").read_text())["executions"]
    assert execution["plugins"] == {str(file): hashlib.sha256(file.read_bytes()).hexdigest()}
    assert execution["versions"]["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert datetime.now(UTC) - datetime.fromisoformat(execution["started"]) < timedelta(minutes=5)
    assert execution["training_seconds"] > 0 < execution["evaluation_seconds"]
    file.write_text(file.read_text() + "# edited\n")
    with pytest.warns(StudyWarning, match=r"mine\.py has been edited"):
        assert "has been edited" in paper().results.warnings[0]


def test_the_plugins_of_extended_and_compared_configs_add_up_each_from_its_own_folder(paper):
    Path("score.py").write_text(IMPORTS + sources.evaluator("own", "1"))
    Path("more.yaml").write_text("extends: paper/study.yaml\nplugins: score.py\nevaluators: [own]")
    plugins = load_layers("more.yaml").plugins
    assert plugins == [str(Path(name).resolve()) for name in ("paper/code/mine.py", "score.py")]
    compared = plan_cells({"plugins": plugins[1:]}, Origin(), ["VAE", "paper/study.yaml"])
    assert compared.values["plugins"] == plugins[::-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plugins: [absent.py]", r"s\.yaml, plugins: there is no file .*absent\.py"),
        ("plugins: {a: b}", "plugins: expected a list of Python files"),
        ("loggers: [tensorbord]", r"loggers\.tensorbord: .* Did you mean 'tensorboard'"),
        ("loggers: {mlflow: {uri: x}}", r"loggers\.mlflow\.uri: mlflow has no such option"),
        ("monitor: {every: 5}", r"monitor\.evaluators: name the evaluators"),
        ("monitor: {evaluators: [migg]}", r"monitor\.evaluators: .* Did you mean 'mig'"),
        ("sweeps: {}", "Did you mean 'sweep'"),
    ],
)
def test_a_mistake_in_these_keys_is_named(text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_layers("s.yaml")
