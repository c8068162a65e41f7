"""Features that follow a product of two factors."""

import numpy as np
import pytest

import pythae_bf as bf
from pythae_bf.models.additive_vae.factor_analysis.products import product_shares
from pythae_bf.recovery import draw


@pytest.mark.parametrize("seed", range(3))
def test_among_thousands_of_features_only_the_true_product_is_named(seed):
    rng = np.random.default_rng(seed)
    scores, features = rng.normal(size=(100, 5)), rng.normal(size=(100, 20_000))
    features[:, 7] += 3 * scores[:, 1] * scores[:, 3]
    shares = product_shares(scores, features)
    assert [(pair, j) for pair, own in shares.items() for j in np.flatnonzero(own)] == [((1, 3), 7)]


@pytest.mark.parametrize("number", [55, 57])
def test_the_curvature_of_features_that_each_follow_two_factors_is_no_factor(number):
    drawn = draw("interacting", number)
    model = bf.train(drawn.table[:1400], seeds=1, jobs=1).model()
    assert model.decoder.used == drawn.factors.shape[1]
