from dataclasses import replace

import numpy as np
import pytest

from pythae_bf.api import Rows
from pythae_bf.evaluation.profile import profile
from tests.evaluation.linear import Linear

# Three orthogonal columns of mean 0 and variance 1. The model knows only the first two.
SIGNS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]] * 10, dtype=float)
ROWS = Rows.from_array(SIGNS)


def profile_of(model, rows=ROWS, held_out=None):
    return profile(model, rows, model.codes(rows), held_out or rows)


def test_a_linear_model_gives_the_figures_worked_by_hand():
    found = profile_of(Linear([[2, 0, 0], [0, -1, 0]]))
    assert found.reconstruction_l2 == pytest.approx(1)
    assert found.baseline_l2 == pytest.approx(np.sqrt(3))
    assert found.r2 == pytest.approx(2 / 3)
    np.testing.assert_allclose(found.feature_r2, [1, 1, 0], atol=1e-6)
    np.testing.assert_allclose(found.explained, [1 / 3, 1 / 3], atol=1e-6)
    np.testing.assert_allclose(found.loadings, [[1, 0, 0], [0, -1, 0]], atol=1e-6)


def test_missing_cells_do_not_count_as_errors():
    observed = np.ones((40, 3), dtype=bool)
    observed[:20, 2] = False
    found = profile_of(Linear([[1, 0, 0], [0, 1, 0]]), held_out=replace(ROWS, observed=observed))
    assert found.reconstruction_l2 == pytest.approx(0.5)


def test_a_u_shaped_feature_responds_but_has_no_loading():
    class Bent(Linear):
        def decode(self, z, conditions=None):
            return z @ self.weights + z**2 @ self.weights.flip(1)

    z = np.linspace(-1, 1, 201)
    found = profile_of(Bent([[1, 0]]), Rows.from_array(np.stack([z, z**2], axis=1)))
    np.testing.assert_allclose(found.loadings, [[z.std(), 0]], atol=1e-5)
    np.testing.assert_allclose(found.responses, [[z.std(), (z**2).std()]], rtol=0.05)


def test_a_model_without_a_decoder_is_profiled_by_correlation():
    model = Linear([[1, 0, 0], [0, -1, 0]])
    model.has_decoder = False
    found = profile_of(model)
    assert found.reconstruction_l2 is None
    np.testing.assert_allclose(found.loadings, [[1, 0, 0], [0, -1, 0]], atol=1e-6)
