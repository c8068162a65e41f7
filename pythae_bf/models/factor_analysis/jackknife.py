"""Sampling error of a factor solution, by the delete-a-group jackknife (Kott, 2001)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from pythae_bf.api import BoolArray, Dependence, FloatArray, IntArray
from pythae_bf.data.structure.spectrum import Spectrum
from pythae_bf.models.factor_analysis.refitting import (
    Moments,
    Rotated,
    Solution,
    hyperplanes,
    maximum_likelihood,
    rotate_to,
    starting_at,
)

_FOLDS = 50
FEWEST_FOLDS = 8
# A stretch of a series must be worth so many rows, to be nearly independent of the next.
_ROWS_PER_STRETCH = 8
_REFIT_STEPS = 30
_BY_DESIGN = 0.5
_GAP_ROWS = 500


@dataclass(frozen=True)
class Jackknife:
    """A fit to all rows, and one without each fold. All are of standardised features."""

    solution: Solution
    whole: Rotated
    refits: Rotated
    spread: FloatArray
    """(folds, features): each feature's sd without the fold, as a share of its sd with it."""

    @property
    def critical_value(self) -> float:
        """The standard errors that span half of a 95% interval."""
        return float(stdtrit(len(self.spread) - 1, 0.975))


def standard_error(values: FloatArray) -> FloatArray:
    """Of an estimate, given its value without each fold along the first axis."""
    return values.std(axis=0) * np.sqrt(len(values) - 1)


def assign_folds(x: FloatArray, dependence: Dependence | None) -> IntArray:
    """A fold for each row. Groups stay whole, and a series is cut into stretches."""
    if dependence is None:
        return np.arange(len(x)) % _FOLDS
    if dependence.kind == "groups":
        return np.unique(dependence.groups, return_inverse=True)[1] % _FOLDS
    worth = Spectrum.of(np.nan_to_num(x), dependence).effective_rows()
    count = int(np.clip(worth / _ROWS_PER_STRETCH, 1, _FOLDS))
    return np.argsort(np.argsort(dependence.order)) * count // len(x)


def jackknife(
    x: FloatArray, whole: FloatArray, folds: IntArray, target: FloatArray, active: BoolArray
) -> Jackknife:
    """Factors of `x`, turned to `target`, in units of the sd of each column of `whole`.

    `x` is what conditions leave of `whole`. Both are centred, with NaN in their gaps.
    """
    seen, count = ~np.isnan(x), int(folds.max()) + 1
    x, squares, known = np.nan_to_num(x), np.nan_to_num(whole) ** 2, seen.astype(float)
    parts = [folds == fold for fold in range(count)]

    def totals(sums: list[FloatArray]) -> FloatArray:
        """That of all rows, and then of those outside each fold."""
        return np.sum(sums, axis=0) - np.array([np.zeros_like(sums[0]), *sums])

    together = totals([known[part].T @ known[part] for part in parts]).clip(1)
    rows = np.diagonal(together, axis1=1, axis2=2)
    sd = np.sqrt(totals([squares[part].sum(axis=0) for part in parts]) / rows).clip(1e-12)
    covariance = totals([x[part].T @ x[part] for part in parts]) / together
    covariance /= sd[:, :, None] * sd[:, None]
    shortfall = 1 - together[0] * len(x) / np.outer(rows[0], rows[0])
    lacking = shortfall * (shortfall > _BY_DESIGN) if shortfall.max() > _BY_DESIGN else None

    fitted = maximum_likelihood(Moments(covariance[0], lacking), starting_at(target, active))
    refitted = maximum_likelihood(Moments(covariance[1:], lacking), fitted, _REFIT_STEPS)
    # Each refit chooses its own zeros, since that choice is part of the error.
    whole_fit, refits = (rotate_to(s, hyperplanes(s, target, len(x))) for s in (fitted, refitted))
    if not seen.all():
        whole_fit = _with_gaps(whole_fit, active / fitted.uniqueness * seen[:_GAP_ROWS])
    return Jackknife(fitted, whole_fit, refits, sd[1:] / sd[0])


def _with_gaps(fit: Rotated, precisions: FloatArray) -> Rotated:
    """With the determinacy of rows whose cells have these `precisions`, which are 0 in a gap."""
    information = (fit.pattern.T * precisions[:, None]) @ fit.pattern
    unknown = np.linalg.inv(information + np.linalg.inv(fit.correlations)).mean(axis=0)
    return replace(fit, determinacy=np.sqrt(1 - unknown.diagonal()))
