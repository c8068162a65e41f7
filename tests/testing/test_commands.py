"""`pythae-bf check` and `pythae-bf plugins`, and the example plugins through them."""

from pathlib import Path

import pytest

from pythae_bf.cli import main

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "pythae-bf-example" / "pythae_bf_example"
FILES = [EXAMPLE / f"{name}.py" for name in ("hcv", "covariances", "by_scores")]
FLAGS = [word for file in FILES for word in ("--plugin", file)]

pytestmark = pytest.mark.usefixtures("fresh_registry")


@pytest.fixture
def command(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run


def test_check_takes_all_of_the_given_files_and_the_examples_pass(command):
    status, text = command("check", *FLAGS)
    headings = [line for line in text.splitlines() if not line.startswith(" ")]
    assert headings == ["HCV", "covariances", "by_scores", "33 passed, 0 failed, 0 skipped"]
    assert status == 0


def test_check_exits_with_1_and_says_what_failed(command, tmp_path):
    file = tmp_path / "signed.py"
    file.write_text(FILES[2].read_text().replace("np.abs(", "np.array("))
    status, text = command("check", "by_scores", "gas", "--plugin", file)
    assert status == 1
    assert "FAILED   ignores_signs\n           It finds a latent whose sign is flipped." in text
    assert text.endswith("13 passed, 1 failed, 0 skipped\n")


def test_check_of_a_file_with_nothing_to_check_is_a_mistake(command, tmp_path):
    file = tmp_path / "empty.py"
    file.write_text("import pythae_bf as bf\n@bf.hookimpl\ndef register_models(): return []")
    status, text = command("check", "--plugin", file)
    assert (status, "register no model" in text) == (2, True)


def test_plugins_lists_each_kind_with_its_origins(command):
    status, text = command("plugins", "--plugin", FILES[0])
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in text.splitlines() if line}
    assert status == 0
    assert {"Models", "Networks", "Datasets", "Adapters", "Evaluators", "Aligners"} <= set(lines)
    assert lines["HCV"].startswith("file hcv.py A VAE with a kernel penalty")
    assert lines["BetaVAE"].startswith("pythae-bf ")
    assert lines["BetaVAE"].endswith(" beta-VAE model.")


def test_plugins_shows_the_options_of_a_model_without_those_that_the_data_sets(command):
    _, text = command("plugins", "HCV", "--plugin", FILES[0])
    assert "  weight: 100.0\n      The weight of dHSIC in the loss." in text
    assert 'reconstruction_loss: "mse"  # bce | mse' in text
    assert "num_epochs" in text
    assert "input_dim" not in text


def test_plugins_shows_what_an_evaluator_needs(command):
    assert "Needs: decoder" in command("plugins", "fvh_lt")[1]


@pytest.mark.parametrize("name", ["plugins", "check"])
def test_a_misspelt_name_gets_the_nearest(name, command):
    status, text = command(name, "hungrian")
    assert (status, "Did you mean 'hungarian'?" in text) == (2, True)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_the_tutorial_shows_each_example_file_as_it_is(file):
    assert file.read_text() in (ROOT / "docs" / "plugin-tutorial.md").read_text()
