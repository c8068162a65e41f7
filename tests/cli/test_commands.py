"""The commands of a study, as a user types them."""

import errno
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pythae_bf import report
from pythae_bf.cli import main
from pythae_bf.config.yaml_io import dump_yaml
from pythae_bf.execution import training
from tests.study.tiny import tiny, two_factors


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with table.csv and tiny.yaml: (status, output, errors)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "render", lambda *_: report.Report("<html></html>", {}))
    two_factors().assign(outcome=np.arange(120) % 7).to_csv("table.csv", index=False)
    Path("tiny.yaml").write_text(dump_yaml(tiny(data="table.csv")))

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code, *capsys.readouterr()

    return run


def test_run_then_encode_then_evaluate(command):
    status, printed, errors = command(
        "run table.csv --config tiny.yaml --exclude outcome --seeds 1 --set model.beta=1e-1 "
        "--jobs 1 --out run"
    )
    assert status == 0
    assert printed.splitlines()[-1] == f"Report: {Path('run/report.html')}"
    chosen, *others = errors.splitlines()
    assert chosen == "Running on cpu: 1 worker, 1 thread per worker."
    assert all(line.startswith("warning: ") for line in others)
    results = json.loads(Path("run/results.json").read_text())
    assert results["features"] == ["a1", "a2", "a3", "b1", "b2", "b3"]
    assert (results["settings"]["model"]["beta"], results["settings"]["seeds"]) == (0.1, [0])

    assert command("encode run table.csv --out scores.csv")[0] == 0
    pd.testing.assert_frame_equal(
        pd.read_csv("scores.csv"), pd.read_csv("run/latents.csv").iloc[:, :-1]
    )
    assert command("encode run table.csv --out scores.csv")[0] == 0
    table = Path("table.csv").read_bytes()
    assert command("encode run table.csv --out table.csv")[0] == 2
    assert Path("table.csv").read_bytes() == table

    line = "evaluate run --data table.csv --evaluator dbsr_ls --aligner hungarian --out again"
    assert command(f"{line} --jobs 1")[0] == 0
    again = json.loads(Path("again/results.json").read_text())
    assert list(again["evaluators"]) == ["dbsr_ls"]
    assert again["settings"]["aligner"]["name"] == "hungarian"


def test_train_evaluates_nothing(command):
    assert command("train tiny.yaml --jobs 1 --out run")[0] == 0
    assert Path("run/seeds/1/model.pt").is_file()
    assert not Path("run/results.json").exists()
    assert command("encode run table.csv --out scores.csv")[0] == 0
    assert list(pd.read_csv("scores.csv"))[1:] == ["z1", "z2", "z3"]


def test_compare_prints_a_column_for_each_model(command):
    status, printed, _ = command("compare tiny.yaml --model VAE --model tiny.yaml --jobs 1 --out c")
    assert status == 0
    result, table, _ = printed.split("\n\n")
    assert "the lowest reconstruction error" in result and "The models found" in result
    assert table.splitlines()[0].split() == ["model", "VAE", "tiny"]


def test_a_dry_run_lists_the_cells_and_writes_nothing(command):
    status, printed, _ = command("compare tiny.yaml --set sweep.model.beta=[1,4] --dry-run --out c")
    assert (status, printed.splitlines()[:2]) == (0, ["beta=1", "beta=4"])
    assert "2 settings and 4 runs" in printed and not Path("c").exists()


def test_tune_writes_the_chosen_config(command):
    pytest.importorskip("optuna")
    line = "tune tiny.yaml --trials 2 --set 'tune.space.model.beta=[0.1]' --jobs 1 --out t"
    assert command(line)[0] == 0
    assert pd.read_csv("t/trials.csv")["model.beta"].tolist() == [0.3, 0.1]
    assert Path("t/best.yaml").is_file()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run absent.csv --out o", "absent.csv"),
        ("run absent.yaml --out o", "absent.yaml"),
        ("run table.csv --exclude outcom --out o", "'outcome'"),
        ("run tiny.yaml --set model.betta=1 --out o", "'beta'"),
        ("run tiny.yaml --out table.csv", "is a file"),
        ("run tiny.yaml --out table.csv/o", "table.csv"),
        ("run tiny.yaml --jobs 0 --out o", "jobs"),
        ("run tiny.yaml --device tpu --out o", "tpu"),
        ("run tiny.yaml --plugin absent.py --out o", "absent.py"),
        ("compare tiny.yaml --set sweep.model.betta=[1] --out o", "sweep.model.betta"),
        ("export . --out o", "no checkpoint"),
        ("encode . table.csv --out s.csv", "not a run folder"),
        ("evaluate . --data table.csv --out o", "no checkpoint"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(command, line, cause):
    status, printed, errors = command(line)
    assert (status, printed) == (2, "")
    assert errors.startswith("error: ")
    assert cause in errors
    assert not Path("o").exists()


def test_a_full_disk_is_explained_and_the_same_command_finishes(command, monkeypatch):
    fit = training.fit

    def until_full(config, one, device):
        if one.seed == 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        fit(config, one, device)

    monkeypatch.setattr(training, "fit", until_full)
    status, _, errors = command("run tiny.yaml --jobs 1 --out run")
    assert status == 2
    assert "Free some disk space" in errors
    monkeypatch.setattr(training, "fit", fit)
    assert command("run tiny.yaml --jobs 1 --out run")[0] == 0
