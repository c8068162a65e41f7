"""The tools that the benchmark compares with."""

import numpy as np
import pytest

from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.recovery import Draw, draw, psych, run_benchmark
from pythae_bf.recovery.benchmark import matched_correlation
from pythae_bf.recovery.methods import method

ONE = {"draws": 1, "jobs": 1}


def test_oblimin_reaches_the_best_scores_on_correlated_factors_where_varimax_cannot():
    methods = ["oblimin", "varimax", "best_possible"]
    mcc = run_benchmark(methods, families=["correlated"], **ONE).set_index("method")["mcc"]
    assert mcc["oblimin"] > mcc["best_possible"] - 0.005 > mcc["varimax"] + 0.01


def test_the_methods_for_counts_run_on_counts_alone_and_beat_raw_varimax():
    methods = ["normalised_varimax_told", "nmf_told", "varimax_told"]
    results = run_benchmark(methods, families=["counts", "narrow"], **ONE)
    mcc = results.set_index(["family", "method"])["mcc"]
    assert list(mcc["narrow"].index) == ["varimax_told"]
    assert min(mcc["counts"][methods[:2]]) > mcc["counts", "varimax_told"]
    with pytest.raises(ConfigError, match="family counts"):
        run_benchmark(["nmf_told"], families=["narrow"], **ONE)


def test_psych_is_skipped_with_its_cure_where_there_is_no_r(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.warns(StudyWarning, match="install.packages"):
        results = run_benchmark(["psych", "varimax"], families=["narrow"], **ONE)
    assert list(results["method"]) == ["varimax"]


def test_psych_recovers_binary_items_and_counts_plain_blocks():
    if not psych.is_installed():
        pytest.skip(psych.INSTALL)
    drawn = draw("binary", 2)
    scores = method("psych_told").scores(drawn)
    assert matched_correlation(drawn.best_scores, scores) > 0.97
    plain = draw("narrow", 0)
    assert method("psych").scores(plain).shape == plain.factors.shape


def test_the_initialisation_is_told_the_conditions_and_does_not_change_with_training():
    plain = draw("narrow", 0)
    batch = draw("counts", 0).conditions[:500]
    shift = np.outer(batch["batch"].cat.codes, np.resize([3, -2, 1], plain.table.shape[1]))
    drawn = Draw(plain.table[:500] + shift, plain.factors[:500], plain.best_scores[:500], batch)
    short, long = (
        method("initialisation", [f"training.num_epochs={n}", "reference.runs=0"], 1).scores(drawn)
        for n in (1, 3)
    )
    np.testing.assert_allclose(short, long, atol=1e-6)
    assert short.shape == drawn.factors.shape
    assert matched_correlation(drawn.factors, short) > 0.95
