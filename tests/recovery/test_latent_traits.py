"""The families of items and counts, and their best possible scores."""

import numpy as np
import pytest
from scipy import special, stats

from pythae_bf.recovery import draw
from pythae_bf.recovery.designs import CountFamily, ItemFamily
from pythae_bf.recovery.latent_traits import Continuous, Graded

TWO = {"factors": (2, 2)}
SMALL = {
    "binary": ItemFamily(("binary",), block=(8, 8), general=(0.45, 0.7), **TWO),
    "ordinal": ItemFamily(("ordinal",), **TWO),
    "mixed": ItemFamily(("continuous", "binary", "ordinal", "count"), **TWO),
    "gaps": ItemFamily(planned_gaps=True, **TWO),
    "outliers": ItemFamily(outliers=True, **TWO),
    "counts": CountFamily(factors=(1, 1), columns=(30, 30)),
}


def likelihood(response, x, predictor):
    if isinstance(response, Continuous):
        outlier = 0.01 / 48 * (6 <= abs(x) <= 30)
        return 0.99 * stats.norm.pdf(x, predictor, response.sd) + outlier
    if isinstance(response, Graded):
        low, high = [-np.inf, *response.thresholds, np.inf][int(x) : int(x) + 2]
        return special.expit(predictor - low) - special.expit(predictor - high)
    return stats.nbinom.pmf(x, response.size, response.size / (response.size + np.exp(predictor)))


@pytest.mark.parametrize("name", SMALL)
def test_the_posterior_means_are_those_of_a_sum_over_a_grid(name):
    sample = SMALL[name].sample(20, np.random.default_rng(0))
    model, grid = sample.model, np.mgrid[-5:5:81j, -5:5:81j].reshape(2, -1).T
    expected = []
    for row, offsets in zip(sample.table, model.offsets, strict=True):
        weights = stats.multivariate_normal(cov=model.prior).pdf(grid)
        for j in np.flatnonzero(~np.isnan(row)):
            predictor = offsets[j] + grid @ model.loadings[:, j]
            weights *= likelihood(model.responses[j], row[j], predictor)
        expected.append(weights @ grid / weights.sum())
    np.testing.assert_allclose(model.posterior_mean(sample.clean), expected, atol=0.02)


@pytest.mark.parametrize("name", SMALL)
def test_the_factors_regress_on_their_posterior_means_with_slope_one(name):
    sample = SMALL[name].sample(4000, np.random.default_rng(1))
    best = sample.model.posterior_mean(sample.clean)
    assert np.polyfit(best[:, 0], sample.factors[:, 0], 1) == pytest.approx([1, 0], abs=0.04)


def test_the_types_follow_their_columns():
    drawn = draw("mixed", 0)
    for kind, column in zip(drawn.types, drawn.table.T, strict=True):
        assert (kind == "binary") == (set(column) == {0, 1})
        assert (kind == "continuous") == (column % 1).any()


def test_the_families_of_items_and_counts_are_what_their_names_say():
    assert np.ptp(draw("binary", 0).table.mean(axis=0)) > 0.6
    assert len(np.unique(np.isnan(draw("planned_gaps", 0).table), axis=0)) == 3
    assert (np.abs(draw("outliers", 0).table) >= 6).all(axis=1).any()
    assert np.corrcoef(draw("hierarchy", 0).factors.T).min() > 0.3
    counts = draw("counts", 0)
    assert counts.conditions["batch"].nunique() > 1
    assert np.log(counts.table.sum(axis=1)).std() > 0.25
