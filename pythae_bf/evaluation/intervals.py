"""Sampling error of a model's factors, by the delete-a-group jackknife (Kott, 2001)."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import stdtrit

from pythae_bf.api import FactorSolution, FloatArray, IntArray, Rows, Skipped
from pythae_bf.results.format import Intervals, Results
from pythae_bf.stats import Moments, WorkingTable, effective_rows

Refit = Callable[[Rows, IntArray], Sequence[FactorSolution] | None]
"""`Capabilities.refit`, with the model already given."""

_FOLDS, _FEWEST_FOLDS = 25, 8
# A stretch of a series must be worth so many rows, to be nearly independent of the next.
_ROWS_PER_STRETCH = 8


def intervals(results: Results, rows: Rows, table: WorkingTable, refit: Refit) -> Intervals:
    """Of the informative latents, around the reported values. `rows` are the reference seed's."""
    folds = _folds(rows, table)
    if (count := int(folds.max()) + 1) < _FEWEST_FOLDS:
        raise Skipped("the data has too few independent groups or stretches of rows")
    if not (solutions := refit(rows, folds)):
        raise Skipped("the model could not be fitted again to parts of these rows")
    shown = results.informative
    estimate, together = results.loadings[shown], results.latent_correlations[np.ix_(shown, shown)]
    loadings, correlations = zip(*(_matched(one, estimate) for one in solutions), strict=True)

    def half_width(values: FloatArray, centre: FloatArray) -> FloatArray:
        """The root mean square error: the jackknife's variance, and any bias that it shows."""
        squares = np.var(values, axis=0) * (count - 1) + (values.mean(axis=0) - centre) ** 2
        return stdtrit(count - 1, 0.975) * np.sqrt(squares)

    def fisher(values: FloatArray) -> FloatArray:
        return np.arctanh(np.clip(values, -0.9999, 0.9999))

    margin = half_width(np.array(loadings), estimate)
    turned = half_width(fisher(np.array(correlations)), fisher(together))
    dependence = rows.design.dependence
    return Intervals(
        unit="rows" if dependence is None else dependence.kind,
        folds=count,
        rows=solutions[0].rows or len(rows),
        loadings=[estimate - margin, estimate + margin],
        correlations=together,
        correlation_bounds=np.tanh([fisher(together) - turned, fisher(together) + turned]),
    )


def _folds(rows: Rows, table: WorkingTable) -> IntArray:
    """A fold for each row. Groups stay whole, and a series is cut into stretches."""
    if (series := rows.design.series) is None:
        blocks = rows.design.blocks(len(rows))
        return np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % _FOLDS
    count = int(np.clip(effective_rows(Moments(table).x) / _ROWS_PER_STRETCH, 1, _FOLDS))
    return np.argsort(np.argsort(series.order)) * count // len(rows)


def _matched(solution: FactorSolution, wanted: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The loadings and correlations of the factors that are most like the `wanted` loadings."""
    first, second = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
        for rows in (wanted, solution.loadings)
    )
    congruence = first @ second.T
    places, order = linear_sum_assignment(np.abs(congruence), maximize=True)
    signs = np.where(congruence[places, order] < 0, -1, 1)
    correlations = solution.correlations[np.ix_(order, order)] * np.outer(signs, signs)
    return solution.loadings[order] * signs[:, None], correlations
