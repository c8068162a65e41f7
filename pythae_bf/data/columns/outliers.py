"""Gross outliers: the few cells that are so far out as to be all of a column's variance."""

from collections import Counter

import numpy as np

from pythae_bf._utils.messages import counted, first_few, listed
from pythae_bf.api import FloatArray
from pythae_bf.data.table import Locations, column_blocks

Fences = dict[str, tuple[float, float]]

_MOST_SHARE = 0.02
"""Of a column's cells. More would be a group of rows, and not a slip."""
_LEAST_GAP = 4.0
_FEWEST_ROWS = 20
_SAMPLED_ROWS = 2000
_MAD_TO_SD = 1.4826


def find_fences(values: FloatArray, features: tuple[str, ...], logged: tuple[str, ...]) -> Fences:
    """For each column that has gross outliers, the bounds that part them from the other cells.

    An outlier is at least 4 times as far from the median as the furthest of the rest. In a column
    with a long tail the factor is larger: it is how many robust standard deviations that furthest
    cell is out. So a column that mostly holds one value, as sparse counts do, has none.
    """
    fences: Fences = {}
    is_logged = np.isin(features, logged)
    for j in _suspects(values) if len(values) >= _FEWEST_ROWS else ():
        cells = values[~np.isnan(values[:, j]), j].astype(float)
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


def beyond(values: FloatArray, features: tuple[str, ...], fences: Fences) -> tuple[np.ndarray, ...]:
    """The rows and the columns of the cells that lie outside `fences`, row by row."""
    columns = np.flatnonzero(np.isin(features, list(fences)))
    low, high = np.reshape([fences[features[j]] for j in columns], (-1, 2)).T
    rows, which = np.nonzero((values[:, columns] < low) | (values[:, columns] > high))
    return rows, columns[which]


def describe(
    values: FloatArray, features: tuple[str, ...], fences: Fences, locations: Locations
) -> list[str]:
    """A warning that names the outliers: a row where it has several, and otherwise each cell."""
    rows, columns = beyond(values, features, fences)
    if not len(rows):
        return []
    numbers = rows + 1 if locations.numbers is None else locations.numbers[rows]
    per_row, places = Counter(rows.tolist()), {}
    for row, number, j in zip(rows, numbers, columns, strict=True):
        if row not in places:
            what = f"{values[row, j]:g} in {listed([features[j]])}"
            more = f" and {per_row[row] - 1:,} more" * (per_row[row] > 1)
            places[row] = f"{locations.unit} {number} ({what}{more})"
    return [
        f"{locations.source}: {counted(len(rows), 'cell')} far from all other values in the column "
        f"will count as missing: {first_few([*places.values()], 20)}. Correct any typing errors, "
        "or pass --keep-outliers to model these outliers."
    ]


def _suspects(values: FloatArray) -> list[int]:
    """The columns that are worth sorting whole, judged from their extremes and a sample."""
    sample, found = values[:: -(-len(values) // _SAMPLED_ROWS)], []
    for part in column_blocks(*sample.shape):
        ranked = np.sort(sample[:, part], axis=0)  # NaN comes last
        last = (~np.isnan(ranked)).sum(axis=0).clip(1) - 1
        low, lower, median, upper, high = np.take_along_axis(
            ranked, np.outer([0.1, 0.25, 0.5, 0.75, 0.9], last).round().astype(int), axis=0
        )
        ends = [reduce.reduce(values[:, part], axis=0) for reduce in (np.fmin, np.fmax)]
        with np.errstate(over="ignore"):
            furthest = np.maximum(median - ends[0], ends[1] - median)
            far = furthest > _LEAST_GAP * np.maximum(median - low, high - median)
        found += (np.flatnonzero(far & (upper > lower)) + part.start).tolist()
    return found
