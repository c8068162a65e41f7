"""The scripts that regenerate the papers' tables, on far less work."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pythae_bf as bf
from pythae_bf.config.layers import config_values

pytestmark = pytest.mark.usefixtures("blank_report")

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
SCRIPT = runpy.run_path(BENCHMARKS / "reproduce.py")
BRIEF = ["seeds=1", "training.num_epochs=1", "network.hidden=[8]", "evaluators.fvh_lt.steps=4"]


def printed(capsys, table, *arguments, overrides=()):
    """The cells of the first table that the script prints."""
    settings = [word for override in [*BRIEF, *overrides] for word in ("--set", override)]
    SCRIPT["main"]([table, "--jobs", "1", *map(str, arguments), *settings])
    lines = capsys.readouterr().out.split("\n\n")[1].splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def test_each_published_row_has_a_figure_for_each_of_the_papers_models():
    for name, rows in SCRIPT["PUBLISHED"].items():
        models = config_values(f"results/{name}")["compare"]
        theirs = [label for label in models or ["bfVAE"] if label != "default"]
        width = 11 if name == "wine_cvae" else len(theirs)  # the wines' features
        assert {len(row) for row in rows.values()} == {width}


def test_a_table_holds_the_comparisons_figures_and_the_papers(tmp_path, capsys, monkeypatch):
    place = "--only", "fa15", "--out", tmp_path
    fewer = ["data.options.rows=60", "evaluators.higgins=false", "evaluators.kim_mnih=false"]
    header, _, *rows = printed(capsys, "2", *place, overrides=fewer)
    stored = pd.read_csv(tmp_path / "fa15/comparison.csv", index_col="model")
    drawn, errors = (dict(zip(header, row, strict=True)) for row in rows[-2:])
    assert list(errors) == ["", *stored.index]
    assert errors["beta-VAE"] == f"{stored.reconstruction_l2['beta-VAE']:.2f}"
    assert drawn["beta-VAE"].endswith(" (0.64)") and "(" not in drawn["default"]
    # Both are near the length of 15 standardised values, after one epoch.
    assert float(drawn["beta-VAE"].split()[0]) == pytest.approx(float(errors["beta-VAE"]), rel=0.2)
    assert errors["default"] == f"{stored.reconstruction_l2['default']:.2f}"
    monkeypatch.setattr(bf, "compare", lambda *a, **k: sys.exit("trained again"), raising=False)
    assert printed(capsys, "2", *place)[2:] == rows


def test_the_quality_row_is_found_in_a_data_folder(tmp_path, capsys):
    wines = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 12))).add_prefix("x")
    (tmp_path / "data/tables").mkdir(parents=True)
    wines = wines.rename(columns={"x10": "alcohol", "x11": "quality"})
    wines.to_csv(tmp_path / "data/tables/winequality-white.csv", index=False)
    header, _, row = printed(capsys, "5", "--data", tmp_path / "data", "--out", tmp_path / "out")
    assert header[-1] == "alcohol" and row[-1].endswith("(0.54)")


def test_data_that_cannot_be_downloaded_is_asked_for(tmp_path):
    with pytest.raises(bf.UserError, match=r"--data .* HSMM_fpkm"):
        SCRIPT["data_section"]("hsmm_reduced", tmp_path)


def test_a_conventions_line_is_the_mean_gap_to_the_paper(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    script = runpy.run_path(BENCHMARKS / "conventions.py")
    script["VARIANTS"]["fa15"] = {"The configs": {}}
    settings = [word for one in [*BRIEF, "data.options.rows=60"] for word in ("--set", one)]
    script["main"](["--only", "fa15", "--jobs", "1", "--out", str(tmp_path), *settings])
    header, _, cells = (line.split(" | ") for line in capsys.readouterr().out.splitlines()[:3])
    stored = pd.read_csv(tmp_path / "fa15/the-configs/comparison.csv")
    gap = (stored.reconstruction_l2 - [0.75, 2.13, 0.64, 2.18, 1.70, 2.36]).abs().mean()
    assert cells[header.index("l2, from the mean")] == f"{gap:.2f}"


@pytest.mark.parametrize(
    ("name", "noisy"), [("EncoderDropout", [True, False]), ("DecoderDropout", [False, True])]
)
def test_one_sided_dropout_sits_where_it_says(name, noisy):
    torch.manual_seed(0)
    network = runpy.run_path(str(BENCHMARKS / "one_sided_dropout.py"))[name](dropout=0.5)
    halves, x = [network.encoder((3,), 3), network.decoder((3,), 3)], torch.randn(4, 3)
    assert [not torch.equal(half(x)[0], half(x)[0]) for half in halves] == noisy
