"""The dirty-model penalty on whole curves, as the group lasso is the lasso on whole groups."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf_plugins.dbsr_ls.penalty import Penalty


@dataclass(frozen=True)
class CurvePenalty:
    """`on_sizes`, applied to the norm of each curve. Arrays are (features, latents, splines)."""

    on_sizes: Penalty

    def value(self, coefficients: FloatArray) -> float:
        return self.on_sizes.value(curve_sizes(coefficients))

    def dual_norm(self, covariances: FloatArray) -> FloatArray:
        return self.on_sizes.dual_norm(curve_sizes(covariances))

    def prox(self, values: FloatArray, step: float) -> FloatArray:
        """Each curve keeps its shape, and takes the size that the penalty leaves it."""
        sizes = curve_sizes(values)
        return values * (self.on_sizes.prox(sizes, step) / np.where(sizes > 0, sizes, 1))[..., None]


def curve_sizes(coefficients: FloatArray) -> FloatArray:
    """On an orthonormal basis, this is each curve's standard deviation: (features, latents)."""
    return np.sqrt(np.einsum("jks,jks->jk", coefficients, coefficients))
