"""Intervals and classical statistics, against the population and against R's psych."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.evaluation.adequacy import adequacy
from pythae_bf.stats import pairwise_correlations
from tests.publishing.tables import CORRELATIONS, NAMES, NOISE, PATTERN, QUICK, draw

# What psych printed for `questionnaire`, through `psych` in benchmarks/classical.py.
COMMUNALITIES = [0.6878, 0.4972, 0.5152, 0.3262, 0.4129, 0.543, 0.5502, 0.3208, 0.0093]
INFORMATION = PATTERN.T @ (PATTERN / NOISE[:, None]) + np.linalg.inv(CORRELATIONS)
DETERMINACY = np.sqrt(1 - np.diag(np.linalg.inv(INFORMATION)))
LOADINGS = PATTERN.T


def test_the_classical_statistics_are_those_of_psych(study):
    found, factors = study.results.psychometrics, pd.read_csv(study.folder / "factors.csv")[:2]
    assert found.adequacy.kmo == pytest.approx(0.8144, abs=1e-4)
    assert found.adequacy.chi_squared == pytest.approx(1406.668, abs=0.01)
    np.testing.assert_allclose(factors["omega"], [0.812, 0.7251], atol=2e-4)
    np.testing.assert_allclose(factors["determinacy"], [0.917, 0.873], atol=0.01)
    np.testing.assert_allclose(found.communalities, COMMUNALITIES, atol=0.01)
    assert found.fit.rms == pytest.approx(0.0159, abs=1e-3)
    assert abs(found.fit.largest[0].value) == pytest.approx(0.0374, abs=3e-3)


def test_reversed_and_cross_loading_items_are_marked(study):
    features = pd.read_csv(study.folder / "features.csv", index_col=0)
    assert list(features.index[features["reverse_keyed"]]) == ["a3", "b3"]
    assert list(features.index[features["cross_loading"]]) == [NAMES[4]]
    assert features["factor"].fillna("").tolist() == [*["z1"] * 5, *["z2"] * 3, ""]


def test_the_intervals_are_stored_and_hold_the_studys_loadings(study):
    stored = pd.read_csv(study.folder / "loading_intervals.csv")
    assert list(stored) == ["latent", "feature", "estimate", "low", "high"]
    np.testing.assert_allclose(stored["estimate"], study.loadings[:2].to_numpy().ravel())
    assert stored["estimate"].between(stored["low"], stored["high"]).all()
    assert ((stored["low"] < LOADINGS.ravel()) & (LOADINGS.ravel() < stored["high"])).sum() >= 15


def test_a_row_with_a_gap_has_a_less_certain_score(study):
    sd = study.latents_sd["z1"].to_numpy()
    assert sd[::7].mean() > 1.05 * sd[1::7].mean()
    assert sd[1::7].mean() == pytest.approx(np.sqrt(1 - DETERMINACY[0] ** 2), abs=0.05)


def measured(table, model=None, **data):
    return bf.run(table, data=data, model=model, training={"num_epochs": 10}, **QUICK).results


@pytest.mark.parametrize("size", [1, 5])
def test_the_intervals_are_as_wide_as_sampling_error_also_with_groups(size):
    rng, held = np.random.default_rng(0), []
    for _ in range(12):
        table = pd.DataFrame(draw(400, rng, size)[0]).add_prefix("q")
        options = {"group": "person"} if size > 1 else {"dependence": "independent"}
        table = table.assign(person=np.arange(400) // size) if size > 1 else table
        low, high = measured(table, **options).intervals.loadings
        np.testing.assert_array_less(low, high)
        held.append((low < LOADINGS) & (high > LOADINGS))
        widths = high - low
    assert 0.9 < np.mean(held) < 0.99
    # A loading of 0 has a standard error of about sqrt(uniqueness / rows), which groups double.
    expected = 2 * 1.96 * np.sqrt(NOISE[-1] / 400 * (1 + (size - 1) / 4))
    assert widths[:, -1].mean() == pytest.approx(expected, rel=0.5)


RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame(draw(120, RNG)[0]).add_prefix("q")


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (PLAIN, {"model": {"name": "BetaVAE", "beta": 0.01}}, "BetaVAE would have to be trained"),
        (PLAIN.assign(site=np.arange(120) // 30), {"group": "site"}, "too few independent"),
        (RNG.normal(RNG.normal(size=(20, 1)), size=(20, 501)), {}, "more than 500 features"),
        (
            RNG.poisson(np.exp(1 + RNG.normal(size=(60, 1)) * np.linspace(-1, 1, 40))),
            {"types": {"*": "count"}, "depth": True},
            "the count model",
        ),
    ],
)
def test_where_there_are_no_intervals_a_sentence_says_why(table, options, reason):
    results = measured(table, **options)
    assert results.intervals is None
    assert reason in results.no_intervals


@given(st.integers(0, 1000), st.floats(0, 0.4))
def test_pairwise_correlations_are_those_of_pandas(seed, missing):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((30, 4)) < missing, np.nan, rng.normal(3, 2, (30, 4)))
    np.testing.assert_allclose(pairwise_correlations(x), pd.DataFrame(x).corr(min_periods=4))


def test_bartletts_test_is_withheld_where_it_does_not_hold():
    assert adequacy(np.ones((3, 3)), 100, independent=True) is None
    assert adequacy(CORRELATIONS, 100, independent=False).p_value is None
