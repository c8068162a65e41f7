"""Linear factor analysis without penalties, from a start that is near its end.

Every array may have a leading axis, so that many samples are refitted at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pythae_bf.api import BoolArray, FactorSolution, FloatArray, IntArray
from pythae_bf.stats import FactorModel

# Loadings within three standard errors of 0 pin the axes. That width is kept within these bounds.
_HYPERPLANE = (0.08, 0.15)
_ROUNDS = 3
_REFIT_STEPS = 30
_BY_DESIGN = 0.5
_GAP_ROWS = 500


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


def refit(
    x: FloatArray,
    whole: FloatArray,
    samples: Sequence[IntArray],
    start: FloatArray,
    active: BoolArray,
) -> list[FactorSolution]:
    """The factors of each sample of `x`, turned to the loadings `start`, (factors, features).

    `x` is what conditions leave of `whole`, and both have NaN in their gaps. The first sample has
    all rows, so the sums of the others follow from the few rows that each lacks.
    """
    seen = ~np.isnan(x)
    x, whole = (np.nan_to_num(own - np.nanmean(own, axis=0)) for own in (x, whole))
    absent = [np.setdiff1d(samples[0], sample, assume_unique=True) for sample in samples]

    def products(values: FloatArray) -> FloatArray:
        return values.T @ values - np.array([values[own].T @ values[own] for own in absent])

    together = products(seen.astype(float)).clip(1)
    rows = _diagonal(together)
    squares = (whole**2).sum(axis=0) - np.array([(whole[own] ** 2).sum(axis=0) for own in absent])
    sd = np.sqrt(squares.clip(0) / rows).clip(1e-12)
    covariance = products(x) / together / (sd[:, :, None] * sd[:, None])
    shortfall = 1 - together[0] * len(x) / np.outer(rows[0], rows[0])
    lacking = shortfall * (shortfall > _BY_DESIGN) if shortfall.max() > _BY_DESIGN else None

    target = (start / sd[0]).T
    fitted = FactorModel.starting_at(target, active).fitted(covariance[0], lacking)
    refitted = fitted.fitted(covariance[1:], lacking, _REFIT_STEPS)
    # Each refit chooses its own zeros, since that choice is part of the error.
    first, rest = (rotate_to(fit, hyperplanes(fit, target, len(x))) for fit in (fitted, refitted))
    if not seen.all():  # A row with gaps says less of the factors.
        precisions = active / fitted.uniqueness * seen[:_GAP_ROWS]
        information = (first.pattern.T * precisions[:, None]) @ first.pattern
        unknown = np.linalg.inv(information + np.linalg.inv(first.correlations)).mean(axis=0)
        first = replace(first, determinacy=np.sqrt(1 - unknown.diagonal()))
    fits = [first, *map(Rotated, rest.pattern, rest.correlations, rest.determinacy)]
    return [
        FactorSolution(fit.pattern.T * own, fit.correlations, fit.determinacy)
        for fit, own in zip(fits, sd, strict=True)
    ]


def hyperplanes(found: FactorModel, start: FloatArray, rows: int) -> Target:
    """The loadings that are 0 but for chance, at the axes near those of the pattern `start`."""
    width = np.clip(3 / np.sqrt(rows), *_HYPERPLANE)
    target = Target(start, 1 / (1 + (start / _HYPERPLANE[1]) ** 4))
    for _ in range(_ROUNDS):
        target = Target(start, 1 / (1 + (rotate_to(found, target).pattern / width) ** 4))
    return target


def rotate_to(found: FactorModel, target: Target) -> Rotated:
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


def _t(matrices: FloatArray) -> FloatArray:
    return matrices.swapaxes(-1, -2)


def _diagonal(matrices: FloatArray) -> FloatArray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
