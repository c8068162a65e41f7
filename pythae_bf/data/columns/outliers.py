"""Gross outliers: the few cells that are so far out as to be much of a column's variance."""

from collections import Counter
from collections.abc import Iterator, Set
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from pythae_bf._utils.messages import counted, first_few, listed
from pythae_bf.api import FloatArray, IntArray, RowStore
from pythae_bf.data.sparse import SparseRows, dense_columns
from pythae_bf.io.table import Locations
from pythae_bf.notices import Notice, advise
from pythae_bf.stats import pairwise_correlations

Fences = dict[str, tuple[float, float]]


_MOST_SHARE = 0.02
"""Of a column's cells. More would be a group of rows, and not a slip."""
_LEAST_GAP = 4.0
_TAIL_END, _SWOLLEN = 5.5, 1.25
_FEWEST_ROWS, _ROWS_FOR_TAILS = 20, 200
_FEWEST_IN_GROUP = 6
_SAMPLED_ROWS = 2000
_MAD_TO_SD = 1.4826
_RELATED, _MOST_COMPARED = 0.2, 500
_FURTHEST_CASE = 50
"""In standard deviations. A row that is further out is in other units."""


def find_fences(
    values: RowStore,
    features: tuple[str, ...],
    logged: tuple[str, ...],
    exempt: Set[str] = frozenset(),
) -> Fences:
    """For each column that has gross outliers, the bounds that part them from the other cells."""
    fences: Fences = {}
    doubtful: dict[str, IntArray] = {}
    outer: dict[str, IntArray] = {}
    is_logged = np.isin(features, logged)
    is_judged = values.shape[0] >= _FEWEST_ROWS and len(exempt) < len(features)
    for j, column in _suspects(values) if is_judged else ():
        rows = np.flatnonzero(~np.isnan(column))
        cells = np.log1p(column[rows], dtype=float) if is_logged[j] else column[rows].astype(float)
        if len(cells) < _FEWEST_ROWS or features[j] in exempt:
            continue
        counts = cells.min() == 0 and (column[rows] % 1 == 0).all()  # which come in bursts
        gap = _after_a_gap(cells)
        rest = cells if gap is None else cells[(cells >= gap[0]) & (cells <= gap[1])]
        tail = None if counts else _past_the_tail(rest)
        if not counts:
            distance = np.abs(cells - np.median(cells))
            outer[features[j]] = rows[distance > np.quantile(distance, 1 - 2 * _MOST_SHARE)]
        if (bounds := tail or gap) is None:
            continue
        if gap is None:
            doubtful[features[j]] = rows[(cells < bounds[0]) | (cells > bounds[1])]
        low, high = np.expm1(np.clip(bounds, None, 700)) if is_logged[j] else bounds
        fences[features[j]] = float(low), float(high)
    for name in _marking_a_group(doubtful, outer, values.shape[0]):
        del fences[name]
    return _with_cases_inside(values, features, fences) if len(fences) > 1 else fences


def _with_cases_inside(values: RowStore, features: tuple[str, ...], fences: Fences) -> Fences:
    """`fences`, moved out past each row whose outliers agree, as the features of a factor do.

    They agree if, in the other rows, their columns correlate with just the signs of this row.
    """
    names = [name for name in features if name in fences][:_MOST_COMPARED]
    columns = np.flatnonzero(np.isin(features, names))
    x = np.hstack(
        [b[:, np.isin(range(len(features))[p], columns)] for p, b in dense_columns(values)]
    )
    low, high = _bounds(tuple(names), fences)
    far = (x < low) | (x > high)
    usual = x[~far.any(axis=1)][:: -(-len(x) // _SAMPLED_ROWS)]
    if len(usual) < _FEWEST_ROWS:
        return fences
    z = (x - np.nanmean(usual, axis=0)) / np.nanstd(usual, axis=0).clip(1e-12)
    together = np.nan_to_num(pairwise_correlations(usual))
    for row in np.flatnonzero(far.sum(axis=1) > 1):
        own = np.flatnonzero(far[row])
        sizes, signs = np.abs(z[row, own]), np.sign(z[row, own])
        agree = (together[np.ix_(own, own)] * np.outer(signs, signs)).min() > _RELATED
        if agree and sizes.max() < min(_LEAST_GAP * sizes.min(), _FURTHEST_CASE):
            low[own], high[own] = np.fmin(low[own], x[row, own]), np.fmax(high[own], x[row, own])
    still = ((x < low) | (x > high)).any(axis=0)
    moved = {name: (float(low[j]), float(high[j])) for j, name in enumerate(names) if still[j]}
    return {name: own for name, own in fences.items() if name not in names} | moved


def _after_a_gap(cells: FloatArray) -> tuple[float, float] | None:
    """Bounds for cells at least 4 times as far from the median as the furthest of the rest.

    In a column with a long tail the factor is larger: it is how many robust standard deviations
    that furthest cell is out. So a column that mostly holds one value has none.
    """
    median = float(np.median(cells))
    distance = np.sort(np.abs(cells - median))[::-1]
    spread = _MAD_TO_SD * np.median(distance)
    if not spread:
        return None
    rest = distance[1 : max(1, int(_MOST_SHARE * len(cells))) + 1]
    reach = rest * np.maximum(_LEAST_GAP, rest / spread)
    cut = np.flatnonzero(distance[: len(rest)] > reach)
    return (median - reach[cut[-1]], median + reach[cut[-1]]) if len(cut) else None


def _past_the_tail(cells: FloatArray) -> tuple[float, float] | None:
    """Bounds for cells that the column's own tails do not reach, if they swell its variance.

    Each tail is carried on from its quartile and its 5% point, as in Tukey's g distribution, which
    is normal at g = 0 and else log-normal. The bound stands where a normal is 5.5 sd out.
    """
    median, *points = np.quantile(cells, [0.5, 0.25, 0.75, 0.05, 0.95])
    inner, outer = np.abs(np.reshape(points, (2, 2)) - median)
    if len(cells) < _ROWS_FOR_TAILS or not inner.all():
        return None
    near, far = ndtri([0.75, 0.95])
    g = (2 * np.log(outer / inner * near / far) / (far - near)).clip(1e-6, 5)
    low, high = median + [-1, 1] * outer * np.expm1(g * _TAIL_END) / np.expm1(g * far)
    inside = (cells >= low) & (cells <= high)
    few = inside.mean() >= 1 - 2 * _MOST_SHARE
    return (low, high) if few and cells.var() > _SWOLLEN * cells[inside].var() else None


def _marking_a_group(far: dict[str, IntArray], outer: dict[str, IntArray], rows: int) -> list[str]:
    """The columns whose `far` rows are several, and mostly among the `outer` of another column."""
    if not far:
        return []
    extreme = _marks(outer, rows)
    whole_rows = 2 * extreme.getnnz(axis=0) > len(outer)
    # A few rows that are outliers in most columns are entry errors, not evidence of a subgroup.
    evidence = ~whole_rows | (whole_rows.sum() >= _FEWEST_IN_GROUP)
    shared = (_marks(far, rows)[:, evidence] @ extreme[:, evidence].T).tolil()
    shared[np.arange(len(far)), np.flatnonzero([name in far for name in outer])] = 0
    most = shared.tocsr().max(axis=1).toarray().ravel()
    return [
        name
        for (name, own), count in zip(far.items(), most, strict=True)
        if count >= _FEWEST_IN_GROUP and 2 * count > len(own)
    ]


def _marks(chosen: dict[str, IntArray], rows: int) -> sparse.csr_matrix:
    ends = np.cumsum([0, *map(len, chosen.values())])
    cells = np.ones(ends[-1]), np.concatenate([*chosen.values()]), ends
    return sparse.csr_matrix(cells, shape=(len(chosen), rows))


def without(values: RowStore, features: tuple[str, ...], fences: Fences) -> RowStore:
    """The table in which the cells that lie outside `fences` are missing."""
    low, high = _bounds(features, fences)
    blank = partial(_blank, low, high)
    return values.map(blank) if isinstance(values, SparseRows) else blank(values, slice(None))


def _blank(low: FloatArray, high: FloatArray, cells: Any, columns: Any) -> FloatArray:
    return np.where((cells < low[columns]) | (cells > high[columns]), np.nan, cells)


def _bounds(features: tuple[str, ...], fences: Fences) -> FloatArray:
    return np.array([fences.get(name, (-np.inf, np.inf)) for name in features]).T


def by_feature(values: RowStore, features: tuple[str, ...], fences: Fences) -> dict[str, int]:
    """The number of cells outside `fences`, in each feature that has some."""
    if not fences:
        return {}
    low, high = _bounds(features, fences)
    counts = np.concatenate(
        [((b < low[part]) | (b > high[part])).sum(axis=0) for part, b in dense_columns(values)]
    )
    return {features[j]: int(counts[j]) for j in np.flatnonzero(counts)}


def by_row(values: RowStore, features: tuple[str, ...], fences: Fences) -> IntArray:
    """The number of cells outside `fences` in each row."""
    counts = np.zeros(values.shape[0], int)
    if not fences:
        return counts
    low, high = _bounds(features, fences)
    for part, block in dense_columns(values):
        counts += ((block < low[part]) | (block > high[part])).sum(axis=1)
    return counts


def describe(
    values: RowStore, features: tuple[str, ...], fences: Fences, locations: Locations
) -> list[str]:
    """A warning that names the outliers: a row where it has several, and otherwise each cell."""
    if not fences:
        return []
    (low, high), found = _bounds(features, fences), []
    for part, block in dense_columns(values):
        i, j = np.nonzero((block < low[part]) | (block > high[part]))
        found.append((i, j + part.start, block[i, j]))
    rows, columns, cells = map(np.concatenate, zip(*found, strict=True))
    if not len(rows):
        return []
    numbers = rows + 1 if locations.numbers is None else locations.numbers[rows]
    per_row, places = Counter(rows.tolist()), {}
    for k in np.lexsort((columns, rows)):
        row, number = rows[k], numbers[k]
        if row not in places:
            what = f"{cells[k]:g} in {listed([features[columns[k]]])}"
            more = f" and {per_row[row] - 1:,} more" * (per_row[row] > 1)
            places[row] = f"{locations.unit} {number} ({what}{more})"
    return [
        Notice(
            f"{locations.source}: {counted(len(rows), 'value')} far from the rest of the column "
            "will count as missing",
            advise(
                "Correct any typing errors, or pass {} to keep these outliers.", keep_outliers=True
            ),
            code="outliers",
            columns=[features[j] for j in np.unique(columns)],
            cells=f": {first_few([*places.values()], 20)}.",
        )
    ]


def _suspects(values: RowStore) -> Iterator[tuple[int, FloatArray]]:
    """The columns that are worth sorting whole, judged from their extremes and a sample."""
    for part, block in dense_columns(values):
        ranked = np.sort(block[:: -(-len(block) // _SAMPLED_ROWS)], axis=0)  # NaN comes last
        last = (~np.isnan(ranked)).sum(axis=0).clip(1) - 1
        low, lower, median, upper, high = np.take_along_axis(
            ranked, np.outer([0.1, 0.25, 0.5, 0.75, 0.9], last).round().astype(int), axis=0
        )
        ends = [reduce.reduce(block, axis=0) for reduce in (np.fmin, np.fmax)]
        with np.errstate(over="ignore"):
            furthest = np.maximum(median - ends[0], ends[1] - median)
            far = furthest > _LEAST_GAP * np.maximum(median - low, high - median)
        yield from ((part.start + j, block[:, j]) for j in np.flatnonzero(far & (upper > lower)))
