"""The dirty-model penalty (Jalali et al., 2010), as a norm of the summed coefficients C = D + B.

For one feature, the cheapest split of its coefficients costs `lambda_d` times the sum of their
`lambda_b / lambda_d` largest magnitudes, a fraction counting in part. So the solver needs only C,
and the split follows from it. Arrays here are (features, latents).
"""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray


@dataclass(frozen=True)
class Penalty:
    """lambda_d sum|D| + lambda_b sum_j max_k |B_jk|, with lambda_b >= lambda_d > 0."""

    lambda_d: float
    lambda_b: float

    @property
    def _n_specific(self) -> int:
        """How many of a feature's coefficients can stand out from the shared part."""
        return int(self.lambda_b / self.lambda_d + 1e-9)  # 0.3 / 0.1 rounds to just below 3

    def split(self, coefficients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The cheapest D and B. Where several are as cheap, the one with the smallest B."""
        if self._n_specific >= coefficients.shape[1]:
            return coefficients, np.zeros_like(coefficients)
        level = np.sort(np.abs(coefficients), axis=1)[:, [-1 - self._n_specific]]
        shared = np.clip(coefficients, -level, level)
        return coefficients - shared, shared

    def value(self, coefficients: FloatArray) -> float:
        specific, shared = map(np.abs, self.split(coefficients))
        return float(self.lambda_d * specific.sum() + self.lambda_b * shared.max(axis=1).sum())

    def dual_norm(self, covariances: FloatArray) -> FloatArray:
        """Each feature's dual norm. Above 1, its covariance with the residual pays for it."""
        size = np.abs(covariances)
        return np.maximum(size.max(axis=1) / self.lambda_d, size.sum(axis=1) / self.lambda_b)

    def prox(self, values: FloatArray, step: float) -> FloatArray:
        """The proximal operator: the C that minimises |C - values|^2 / 2 + step x penalty."""
        size = np.abs(values)
        level = self._shared_level(size, step)[:, None]
        return np.copysign(np.minimum(size, np.maximum(level, size - step * self.lambda_d)), values)

    def _shared_level(self, size: FloatArray, step: float) -> FloatArray:
        """The magnitude at which `prox` ties each feature's middling coefficients together.

        The proximal step is an isotonic regression of the sorted magnitudes less their weights, and
        this is its min-max formula at the first position that is not wholly specific.
        """
        count, n_latents = self._n_specific, size.shape[1]
        if count >= n_latents:
            return np.zeros(len(size))
        falling = np.sort(size, axis=1).T[::-1].copy()
        falling[count] -= step * (self.lambda_b - count * self.lambda_d)
        sums = np.cumsum(falling[count:], axis=0)
        lengths = np.arange(1, n_latents - count + 1)[:, None]
        level = (sums / lengths).max(axis=0)
        for extra in range(1, count + 1):
            sums += falling[count - extra] - step * self.lambda_d
            level = np.minimum(level, (sums / (lengths + extra)).max(axis=0))
        return level.clip(min=0)
