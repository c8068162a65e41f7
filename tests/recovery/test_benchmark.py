"""The recovery benchmark and its command."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import skew

from pythae_bf.cli import main
from pythae_bf.errors import ConfigError, FolderError
from pythae_bf.recovery import FAMILIES, draw, run_benchmark, summarise
from pythae_bf.recovery.benchmark import matched_correlation
from pythae_bf.recovery.methods import BUILT_IN, method

ONE = {"families": ["narrow"], "draws": 1, "jobs": 1}
TINY = ["training.num_epochs=1", "reference.runs=0", "network.hidden=[8]"]


@given(st.permutations(range(3)), st.sampled_from([np.exp, np.negative, np.cbrt]))
def test_mcc_ignores_order_monotone_changes_and_extra_scores(order, change):
    z = np.random.default_rng(0).normal(size=(50, 4))
    assert matched_correlation(z[:, :3], change(z[:, [3, *order]])) == pytest.approx(1)


def test_a_factor_without_a_score_counts_as_zero():
    z = np.random.default_rng(0).normal(size=(50, 4))
    assert matched_correlation(z, z[:, :3]) == pytest.approx(0.75)
    assert matched_correlation(z, z[:, :0]) == 0


@pytest.mark.parametrize("name", sorted(set(FAMILIES) - {"many_rows", "wide"}))
def test_a_draw_repeats_and_its_best_scores_follow_its_factors(name):
    first = draw(name, 0)
    np.testing.assert_array_equal(first.table, draw(name, 0).table)
    assert not np.array_equal(first.table, draw(name, 1).table, equal_nan=True)
    if first.factors.size:
        floor = 0.75 if name == "weak_loadings" else 0.8
        assert matched_correlation(first.factors, first.best_scores) > floor


def test_the_families_are_what_their_names_say():
    assert np.isnan(draw("missing", 0).table).mean() == pytest.approx(0.1, abs=0.02)
    assert np.corrcoef(draw("correlated", 0).factors.T).min() > 0.2
    assert skew(draw("skewed", 0).factors).min() > 1
    assert skew(draw("skewed_noise", 0).table).mean() > 1
    assert draw("gaussian_noise", 0).factors.shape[1] == 0


def test_the_best_scores_beat_varimax_on_curved_features_and_tie_on_straight_ones():
    results = run_benchmark(
        ["best_possible", "varimax_told"], families=["narrow", "non_linear"], draws=1, jobs=1
    )
    mcc = summarise(results)["mcc"].unstack()
    lead = mcc["best_possible"] - mcc["varimax_told"]
    assert abs(lead["narrow"]) < 0.005
    assert lead["non_linear"] > 0.02


def test_parallel_analysis_counts_plain_blocks_and_finds_nothing_in_noise():
    results = run_benchmark(["varimax"], families=["equal", "gaussian_noise"], draws=1, jobs=1)
    assert list(results["found"]) == list(results["factors"])


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_method_has_valid_settings(name):
    assert method(name).label == name


def test_a_second_run_keeps_stored_results_and_adds_new_ones(tmp_path):
    run_benchmark(["varimax"], tmp_path, **ONE)
    stored = tmp_path / "draws/varimax/narrow-0.json"
    stored.write_text(json.dumps({**json.loads(stored.read_text()), "mcc": 0.123}))
    results = run_benchmark(["varimax"], tmp_path, **{**ONE, "draws": 2})
    assert results["mcc"][0] == 0.123
    assert results["mcc"][1] > 0.8


def test_the_command_runs_a_model_and_refuses_to_mix_its_settings(tmp_path, capsys):
    flags = ["--method", "VAE", "--family", "narrow", "--draws", "1", "--seeds", "1", "--jobs", "1"]
    with pytest.raises(SystemExit) as stop:
        main(["recovery", "--out", str(tmp_path), *flags, *(f"--set={one}" for one in TINY)])
    assert stop.value.code == 0
    assert "| narrow |" in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "draws.csv")["method"]) == ["VAE"]
    with pytest.raises(FolderError, match=r"other settings.*seeds"):
        run_benchmark(["VAE"], tmp_path, seeds=2, overrides=TINY, **ONE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["varimux"]}, "Did you mean 'varimax'"),
        ({"families": ["nonlinear"]}, "Did you mean 'non_linear'"),
        ({"draws": 0}, "1 or more draws"),
        ({"methods": ["BfVAE"], "overrides": ["model.betta=1"]}, "Did you mean 'beta'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        run_benchmark(out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_or_a_newer_format_is_refused(tmp_path):
    (tmp_path / "summary.md").write_text("mine")
    with pytest.raises(FolderError, match="something other"):
        run_benchmark(["varimax"], tmp_path, **ONE)
    (tmp_path / "draws/old").mkdir(parents=True)
    (tmp_path / "draws/old/method.json").write_text('{"format_version": 99}')
    with pytest.raises(FolderError, match="format version 99"):
        run_benchmark(["varimax"], tmp_path, **ONE)
