"""The linear factor model, and its maximum-likelihood fit to a covariance matrix."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pythae_bf.api import BoolArray, FloatArray

_LEAST_UNIQUENESS = 0.005
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class FactorModel:
    """Uncorrelated factors. With a leading axis on the arrays, many samples are fitted at once."""

    loadings: FloatArray
    """(..., features, factors)."""
    uniqueness: FloatArray
    """(..., features): the variance that the factors leave."""
    active: BoolArray
    """The features that have a say in the scores. The others only get loadings."""

    @classmethod
    def starting_at(cls, loadings: FloatArray, active: BoolArray) -> Self:
        """A start for standardised features.

        Parameters
        ----------
        loadings, active : ndarray
            As the fields of these names.
        """
        return cls(loadings, (1 - (loadings**2).sum(axis=-1)).clip(0.1), active)

    def posterior(self) -> tuple[FloatArray, FloatArray]:
        """The weights that give the posterior means, and the posterior covariance."""
        weighted = self.loadings * (self.active / self.uniqueness)[..., None]
        precision = self.loadings.swapaxes(-1, -2) @ weighted + np.eye(weighted.shape[-1])
        return weighted @ (covariance := np.linalg.inv(precision)), covariance

    def fitted(
        self, covariance: FloatArray, lacking: FloatArray | None = None, steps: int = 500
    ) -> Self:
        """The EM of Rubin and Thayer (1982) from this start, with an expanded parameter.

        Parameters
        ----------
        covariance : ndarray
            (..., features, features).
        lacking : ndarray, default=None
            The share of each pair's rows that is missing by design, for which the model's own
            covariance stands in.
        steps : int, default=500
            The most iterations.
        """
        found, variance = self, np.diagonal(covariance, axis1=-2, axis2=-1)
        for _ in range(steps):
            (weights, spread), filled = found.posterior(), covariance
            if lacking is not None:
                implied = found.loadings @ found.loadings.swapaxes(-1, -2)
                filled = covariance + lacking * (implied - covariance)
            cross = filled @ weights
            root = np.linalg.cholesky(weights.swapaxes(-1, -2) @ cross + spread)
            loadings = cross @ np.linalg.inv(root).swapaxes(-1, -2)
            uniqueness = np.maximum(variance - (loadings**2).sum(axis=-1), _LEAST_UNIQUENESS)
            change = np.abs(loadings - found.loadings).max()
            found = replace(found, loadings=loadings, uniqueness=uniqueness)
            if change < _TOLERANCE:
                break
        return found
