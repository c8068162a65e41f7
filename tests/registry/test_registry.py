"""Loading plugins, and what happens when one is wrong."""

import pytest

from pythae_bf import registry
from pythae_bf.api import Aligner, Evaluator
from pythae_bf.errors import PluginError, StudyWarning
from pythae_bf.registry.origins import Origin
from tests.registry.sources import evaluator

pytestmark = pytest.mark.usefixtures("fresh_registry")


def notebook_cell():
    class Cell(Evaluator):
        name = "cell"

    return registry.register(Cell)


def test_each_way_in_records_its_origin(install, plugin_file):
    install("lab-tools", evaluator("installed"))
    registry.load_plugin(plugin_file(evaluator("local")))
    notebook_cell()
    origins = {name: entry.origin for name, entry in registry.entries("evaluator").items()}
    assert origins["installed"] == Origin("distribution", "lab-tools", "1.2")
    assert origins["local"] == Origin("file", "mine.py")
    assert origins["cell"].way == "python"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import absent_module", "lab-tools 1.2 failed to import.*absent_module"),
        ("raise SystemExit(3)", "lab-tools 1.2 failed to import"),
        ("@hookimpl\ndef register_evaluators(): 1 / 0", "lab-tools 1.2 failed to load.*Zero"),
        ("PYTHAE_BF_API = 99\n" + evaluator("new"), "needs plugin API 99.*Upgrade"),
    ],
)
def test_a_broken_distribution_is_warned_of_and_the_rest_work(source, message, install):
    install("lab-tools", source)
    install("sound-tools", evaluator("sound"))
    with pytest.warns(StudyWarning, match=message):
        names = set(registry.entries("evaluator"))
    assert {"sound", "fvh_lt"} <= names
    assert "new" not in names


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n\nimport absent_module", r"mine\.py, line 4, failed to import.*absent_module"),
        ("def f(:", r"SyntaxError.*line 2"),
        (evaluator("fvh_lt"), r"Two evaluators are called 'fvh_lt'.*pythae-bf .*file mine\.py"),
        (
            evaluator("a").replace("_evaluators", "_evaluator"),
            "no hook 'register_evaluator'. Did you mean 'register_evaluators'",
        ),
        (evaluator("a").replace("@hookimpl", ""), "lacks the decorator"),
        (evaluator("a").replace("evaluators()", "evaluators(config)"), "take no arguments"),
        (evaluator("a").replace("[Mine]", "[Mine()]"), "must return subclasses of Evaluator"),
        (evaluator("a").replace("name = 'a'", ""), "Mine has no name"),
        ("x = 1", "has no hook"),
    ],
)
def test_a_wrong_file_is_an_error_that_leaves_the_registry_as_it_was(source, message, plugin_file):
    before = set(registry.entries("evaluator"))
    with pytest.raises(PluginError, match=message):
        registry.load_plugin(plugin_file(source))
    assert set(registry.entries("evaluator")) == before
    assert registry.local_plugins().files == ()


def test_a_clash_between_distributions_names_both(install):
    install("one-tool", evaluator("same"))
    install("two-tool", evaluator("same"))
    with pytest.raises(PluginError, match=r"(?=.*one-tool 1\.2)(?=.*two-tool 1\.2)"):
        registry.entries("evaluator")


def test_a_misspelt_hook_in_a_distribution_is_an_error(install):
    install("lab-tools", evaluator("a").replace("register_", "regster_"))
    with pytest.raises(PluginError, match=r"lab-tools 1\.2: there is no hook 'regster_evaluators'"):
        registry.entries("evaluator")


def test_a_path_that_is_no_python_file_is_an_error(tmp_path):
    with pytest.raises(PluginError, match="must be a Python file"):
        registry.load_plugin(tmp_path / "absent.py")


def test_a_file_runs_again_only_once_it_is_edited(plugin_file):
    registry.load_plugin(plugin_file(evaluator("one")))
    first = registry.lookup("evaluator", "one").item
    registry.load_plugin(plugin_file(evaluator("one")))
    assert registry.lookup("evaluator", "one").item is first

    with pytest.raises(PluginError):
        registry.load_plugin(plugin_file("1 / 0"))
    notebook_cell()
    assert registry.lookup("evaluator", "one").item is first

    registry.load_plugin(plugin_file(evaluator("two")))
    assert set(registry.entries("evaluator")) & {"one", "two"} == {"two"}


def test_a_cell_that_runs_twice_replaces_its_class():
    notebook_cell()
    second = notebook_cell()
    assert registry.lookup("evaluator", "cell").item is second


def test_registering_what_is_already_installed_changes_nothing():
    entry = registry.lookup("aligner", "gas")
    registry.register(entry.item)
    assert registry.lookup("aligner", "gas") == entry


def test_what_could_never_run_is_refused_on_registering():
    from pythae.models import VAE, VAEConfig

    class Unfinished(Aligner):
        name = "unfinished"

    with pytest.raises(PluginError, match="Unfinished must define match"):
        registry.register(Unfinished)
    with pytest.raises(PluginError, match="model class and then its config class"):
        registry.register(VAEConfig, VAE)
    with pytest.raises(PluginError, match="a model class and its config class"):
        registry.register(VAE)
