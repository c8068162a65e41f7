"""Gross outliers: the few cells that are so far out as to be all of a column's variance."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pythae_bf._utils.messages import counted, first_few, listed
from pythae_bf.api import FloatArray, RowStore
from pythae_bf.data.sparse import SparseRows, dense_columns
from pythae_bf.data.table import Locations

Fences = dict[str, tuple[float, float]]

_MOST_SHARE = 0.02
"""Of a column's cells. More would be a group of rows, and not a slip."""
_LEAST_GAP = 4.0
_FEWEST_ROWS = 20
_SAMPLED_ROWS = 2000
_MAD_TO_SD = 1.4826


def find_fences(values: RowStore, features: tuple[str, ...], logged: tuple[str, ...]) -> Fences:
    """For each column that has gross outliers, the bounds that part them from the other cells.

    An outlier is at least 4 times as far from the median as the furthest of the rest. In a column
    with a long tail the factor is larger: it is how many robust standard deviations that furthest
    cell is out. So a column that mostly holds one value, as sparse counts do, has none.
    """
    fences: Fences = {}
    is_logged = np.isin(features, logged)
    for j, column in _suspects(values) if values.shape[0] >= _FEWEST_ROWS else ():
        cells = column[~np.isnan(column)].astype(float)
        cells = np.log1p(cells) if is_logged[j] else cells
        median = np.median(cells)
        distance = np.sort(np.abs(cells - median))[::-1]
        spread = _MAD_TO_SD * np.median(distance)
        if len(cells) < _FEWEST_ROWS or not spread:
            continue
        rest = distance[1 : max(1, int(_MOST_SHARE * len(cells))) + 1]
        reach = rest * np.maximum(_LEAST_GAP, rest / spread)
        if len(cut := np.flatnonzero(distance[: len(rest)] > reach)):
            bounds = median + reach[cut[-1]] * np.array([-1, 1])
            low, high = np.expm1(bounds.clip(max=700)) if is_logged[j] else bounds
            fences[features[j]] = float(low), float(high)
    return fences


def without(values: RowStore, features: tuple[str, ...], fences: Fences) -> RowStore:
    """The table in which the cells that lie outside `fences` are missing."""
    low, high = _bounds(features, fences)
    blank = partial(_blank, low, high)
    return values.map(blank) if isinstance(values, SparseRows) else blank(values, slice(None))


def _blank(low: FloatArray, high: FloatArray, cells: Any, columns: Any) -> FloatArray:
    return np.where((cells < low[columns]) | (cells > high[columns]), np.nan, cells)


def _bounds(features: tuple[str, ...], fences: Fences) -> FloatArray:
    return np.array([fences.get(name, (-np.inf, np.inf)) for name in features]).T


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
        f"{locations.source}: {counted(len(rows), 'cell')} far from all other values in the column "
        f"will count as missing: {first_few([*places.values()], 20)}. Correct any typing errors, "
        "or pass --keep-outliers to model these outliers."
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
