"""The manual's commands, snippets and configs run, page by page, with very short training."""

import re
import shlex
import subprocess
import tomllib
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from pythae_bf import report
from pythae_bf.cli import main
from pythae_bf.config.layers import merge_layers
from pythae_bf.config.schema import parse_config
from pythae_bf.config.search_space import parse_tune
from pythae_bf.config.sweep import parse_sweep
from pythae_bf.data.preprocessing import resampling
from pythae_bf.execution import resources, training

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"[^\n]*<<'END'\n.*?^END$|(?:\\\n|[^\n])+", re.DOTALL | re.MULTILINE)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.fixture
def newcomer(tmp_path, monkeypatch, fresh_registry):
    """A folder with wine.csv, where a study takes one epoch, scores few rows and draws nothing."""
    monkeypatch.chdir(tmp_path)
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    fit = training.fit

    def briefly(config, *arguments):
        one_epoch = replace(config.trainer_config, num_epochs=1)
        fit(replace(config, trainer_config=one_epoch), *arguments)

    monkeypatch.setattr(training, "fit", briefly)
    monkeypatch.setattr(resampling, "MAX_EVALUATION_ROWS", 60)
    monkeypatch.setattr(resources, "cpu_count", lambda: 1)
    monkeypatch.setattr(report, "render", lambda *_: report.Report("<html></html>", {}))


def run_command(command):
    command = command.replace("python -m pythae_bf ", "pythae-bf ")
    if command.startswith("make "):
        # The targets install packages and run this very suite, so ask only whether they exist.
        target = command.split()[1]
        assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
    elif command.startswith("python -m pip "):
        # `make packaging` installs for real, so ask only whether the extra exists.
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        extras = project["optional-dependencies"]
        assert command in [f'python -m pip install ".[{extra}]"' for extra in extras]
    elif command.startswith("pythae-bf "):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command.replace("\\\n", " "), comments=True)[1:])
        assert stop.value.code == 0, command
    else:
        subprocess.run(["sh", "-ec", command], check=True)


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_a_page_runs_from_top_to_bottom(page, newcomer):
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if code.startswith("import scanpy") and not find_spec("scanpy"):
            continue  # It is too large for the test environment.
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for command in COMMAND.findall(code):
                run_command(command)
        else:
            Path("block.yaml").write_text(code, encoding="utf-8")
            values, _ = merge_layers("block.yaml")
            parse_config(values)
            parse_tune(values)
            parse_sweep(values.get("sweep"), models=1)
