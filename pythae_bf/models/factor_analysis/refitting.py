"""Linear factor analysis without penalties, from a start that is near its end.

Every array may have a leading axis, so that many samples are refitted at once.
"""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import BoolArray, FloatArray

_LEAST_UNIQUENESS = 0.005
_TOLERANCE = 1e-5
# Loadings within three standard errors of 0 pin the axes. That width is kept within these bounds.
_HYPERPLANE = (0.08, 0.15)
_ROUNDS = 3


@dataclass(frozen=True)
class Moments:
    """What a sample says of its features, (..., features, features)."""

    covariance: FloatArray
    lacking: FloatArray | None = None
    """The share of each pair's rows that is missing by design, for which the model stands in."""

    def completed(self, loadings: FloatArray) -> FloatArray:
        if self.lacking is None:
            return self.covariance
        return self.covariance + self.lacking * (loadings @ _t(loadings) - self.covariance)


@dataclass(frozen=True)
class Solution:
    """Uncorrelated factors. Features that are not `active` get loadings, and no say in scores."""

    loadings: FloatArray
    """(..., features, factors)."""
    uniqueness: FloatArray
    active: BoolArray

    def posterior(self) -> tuple[FloatArray, FloatArray]:
        """The weights that give the posterior means, and the posterior covariance."""
        weighted = self.loadings * (self.active / self.uniqueness)[..., None]
        covariance = np.linalg.inv(_t(self.loadings) @ weighted + np.eye(weighted.shape[-1]))
        return weighted @ covariance, covariance


@dataclass(frozen=True)
class Rotated:
    """An oblique solution, with factors of variance 1."""

    pattern: FloatArray
    """(..., features, factors)."""
    correlations: FloatArray
    determinacy: FloatArray
    """(..., factors): the sd of the posterior means, and their correlation with the factor."""


@dataclass(frozen=True)
class Target:
    """Both are (..., features, factors), and `pattern` has no leading axis."""

    pattern: FloatArray
    """It says which factor is which, and gives their signs."""
    zeros: FloatArray
    """How far each loading is taken to be 0, from 0 to 1."""


def maximum_likelihood(moments: Moments, start: Solution, steps: int = 500) -> Solution:
    """The EM of Rubin and Thayer (1982), with the factors' covariance as an expanded parameter."""
    found, variance = start, _diagonal(moments.covariance)
    for _ in range(steps):
        weights, spread = found.posterior()
        cross = moments.completed(found.loadings) @ weights
        root = np.linalg.cholesky(_t(weights) @ cross + spread)
        loadings = cross @ _t(np.linalg.inv(root))
        uniqueness = np.maximum(variance - (loadings**2).sum(axis=-1), _LEAST_UNIQUENESS)
        change = np.abs(loadings - found.loadings).max()
        found = Solution(loadings, uniqueness, start.active)
        if change < _TOLERANCE:
            break
    return found


def starting_at(loadings: FloatArray, active: BoolArray) -> Solution:
    """A start for standardised features."""
    return Solution(loadings, (1 - (loadings**2).sum(axis=-1)).clip(0.1), active)


def hyperplanes(found: Solution, start: FloatArray, rows: int) -> Target:
    """The loadings that are 0 but for chance, at the axes near those of the pattern `start`."""
    width = np.clip(3 / np.sqrt(rows), *_HYPERPLANE)
    target = Target(start, 1 / (1 + (start / _HYPERPLANE[1]) ** 4))
    for _ in range(_ROUNDS):
        target = Target(start, 1 / (1 + (rotate_to(found, target).pattern / width) ** 4))
    return target


def rotate_to(found: Solution, target: Target) -> Rotated:
    """Least-squares rotation to a partly specified target (Browne, 1972), a factor at a time."""
    loadings, columns = found.loadings, []
    for own, weights in zip(target.pattern.T, np.moveaxis(target.zeros, -1, 0), strict=True):
        # The floor settles the axes where a factor has too few zeros to do so.
        gram = _t(loadings * (weights + 1e-4)[..., None]) @ loadings
        columns.append(np.linalg.solve(gram, (own @ loadings)[..., None]))
    turn = np.concatenate(columns, axis=-1)
    axes = np.linalg.inv(turn)
    lengths = np.linalg.norm(axes, axis=-1)
    axes = axes / lengths[..., None]
    unknown = _diagonal(axes @ found.posterior()[1] @ _t(axes))
    return Rotated(loadings @ turn * lengths[..., None, :], axes @ _t(axes), np.sqrt(1 - unknown))


def omega(correlations: FloatArray) -> float:
    """McDonald's omega total of the sum of these standardised items, all keyed one way."""
    size = len(correlations)
    typical = np.sqrt(max((correlations.sum() - size) / (size * (size - 1)), 0.01))
    start = starting_at(np.full((size, 1), typical), np.ones(size, bool))
    unique = maximum_likelihood(Moments(correlations), start).uniqueness
    return float(1 - unique.sum() / correlations.sum())


def _t(matrices: FloatArray) -> FloatArray:
    return matrices.swapaxes(-1, -2)


def _diagonal(matrices: FloatArray) -> FloatArray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
