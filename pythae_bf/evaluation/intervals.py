"""Sampling error of a model's factors, by the delete-a-group jackknife (Kott, 2001)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import stdtrit

from pythae_bf.api import BoolArray, Design, FactorSolution, FloatArray, IntArray, Skipped
from pythae_bf.results.format import Intervals, Results
from pythae_bf.stats import Spectrum

_FOLDS, _FEWEST_FOLDS = 50, 8
# A stretch of a series must be worth so many rows, to be nearly independent of the next.
_ROWS_PER_STRETCH = 8


@dataclass(frozen=True)
class Jackknife:
    """Solutions whose factors are the `latents`: of all rows, and then without each fold."""

    latents: list[int]
    solutions: list[FactorSolution]
    spreads: FloatArray
    """(solutions, features): each feature's sd in the sample, as a share of its sd in all rows."""
    design: Design
    rows: int


def jackknife(
    refit: Callable[[list[IntArray]], Sequence[FactorSolution] | None],
    start: FloatArray,
    latents: list[int],
    x: FloatArray,
    rest: FloatArray,
    design: Design,
) -> Jackknife:
    """`x` holds the centred rows, with NaN in the gaps, and `rest` what conditions leave of it."""
    squares, seen = np.nan_to_num(x) ** 2, ~np.isnan(x)
    sd = np.sqrt(squares.sum(axis=0) / seen.sum(axis=0).clip(1)).clip(1e-12)
    folds = _folds(rest / sd, design)
    if folds.max() + 1 < _FEWEST_FOLDS:
        raise Skipped("the rows are worth too few independent ones")
    left_out = [folds == fold for fold in range(-1, folds.max() + 1)]
    solutions = refit([np.flatnonzero(~fold) for fold in left_out])
    if solutions is None:
        raise Skipped("the model gave no refit of these rows")
    totals, cells = (
        np.array([own[fold].sum(axis=0) for fold in left_out]) for own in (squares, seen)
    )
    spreads = np.sqrt((squares.sum(axis=0) - totals) / (seen.sum(axis=0) - cells).clip(1))
    matched = [_matched(solution, start, sd) for solution in solutions]
    return Jackknife(latents, matched, spreads.clip(1e-12) / sd, design, len(x))


def intervals(results: Results, fitted: Jackknife, linear: BoolArray) -> Intervals:
    """In the units of `results.loadings`. `linear` marks features whose refit estimates those."""
    shown, places = results.informative, [fitted.latents.index(k) for k in results.informative]
    pairs, folds = np.ix_(places, places), len(fitted.solutions) - 1
    loadings = np.array(
        [(one.loadings * one.determinacy[:, None])[places] for one in fitted.solutions]
    )
    if results.settings["data"].get("standardize") is not False:
        loadings /= fitted.spreads[:, None]
    correlations = np.array([one.correlations[pairs] for one in fitted.solutions])
    fisher = np.arctanh(correlations.clip(-0.9999, 0.9999))

    def half_width(values: FloatArray) -> FloatArray:
        return stdtrit(folds - 1, 0.975) * values[1:].std(axis=0) * np.sqrt(folds - 1)

    # Training may shrink small loadings, and intervals around those would be too sure of 0. So
    # they are centred on the refit to all rows.
    estimate, margin = results.loadings[shown], half_width(loadings)
    centre = np.where(linear, loadings[0], estimate)
    low, high = np.tanh([fisher[0] - half_width(fisher), fisher[0] + half_width(fisher)])
    if results.model.can("correlations"):  # The model then gives an estimate of its own too.
        own = results.latent_correlations[np.ix_(shown, shown)]
        low, high = np.minimum(low, own), np.maximum(high, own)
    dependence = fitted.design.dependence
    return Intervals(
        unit="rows" if dependence is None else dependence.kind,
        folds=folds,
        rows=fitted.rows,
        loadings=[np.minimum(centre - margin, estimate), np.maximum(centre + margin, estimate)],
        correlations=correlations[0],
        correlation_bounds=[low, high],
    )


def _folds(x: FloatArray, design: Design) -> IntArray:
    """A fold for each row. Groups stay whole, and a series is cut into stretches."""
    if (series := design.series) is None:
        return design.blocks(len(x)) % _FOLDS
    worth = Spectrum.of(np.nan_to_num(x), series).effective_rows()
    count = int(np.clip(worth / _ROWS_PER_STRETCH, 1, _FOLDS))
    return np.argsort(np.argsort(series.order)) * count // len(x)


def _matched(solution: FactorSolution, start: FloatArray, sd: FloatArray) -> FactorSolution:
    """The solution with its factors in the order and the direction of those of `start`."""
    wanted, found = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
        for rows in (start / sd, solution.loadings / sd)
    )
    congruence = wanted @ found.T
    places, order = linear_sum_assignment(np.abs(congruence), maximize=True)
    signs = np.where(congruence[places, order] < 0, -1, 1)
    correlations = solution.correlations[np.ix_(order, order)] * np.outer(signs, signs)
    loadings = solution.loadings[order] * signs[:, None]
    return FactorSolution(loadings, correlations, solution.determinacy[order])
