"""The facts that a model has of its columns."""

from dataclasses import replace

import numpy as np
import pytest

from pythae_bf.api import Columns


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_to_units_undoes_the_scaling_and_the_logarithm_in_the_precision_given(dtype):
    columns = replace(Columns.unscaled("ab"), center=(10, 1), scale=(2, 0.5), logged=(False, True))
    x = np.array([[1.5, 2 * (np.log(8) - 1)], [np.nan, -2]], dtype)
    values = columns.to_units(x)
    np.testing.assert_allclose(values, [[13, 7], [np.nan, 0]], rtol=1e-6)
    assert (values.dtype, x[0, 0]) == (dtype, 1.5)
