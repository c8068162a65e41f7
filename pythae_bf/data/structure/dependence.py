"""Noticing rows that depend on each other: within an identifier, over time, or as copies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, quoted
from pythae_bf.api import Dependence, FloatArray, IntArray, RowStore
from pythae_bf.stats import ranks, repeats_by_chance, row_codes, standardised

FEWEST_ROWS = 30
FEWEST_UNUSUAL = 10
"""A column is judged only if this many rows differ from its middle value."""
_TYPICAL, _STRONG = 0.2, 0.6
"""Rows depend on each other if their neighbours correlate so in most columns, or in two."""
_CHANCE = 3.0
"""Standard errors that such a correlation must pass too."""
_COMMON_COURSES = 3
"""The directions that one order can give a table: a trend, and a season's sine and cosine."""
_FIRST_COLUMNS = 8
_COPIED_SHARE = 0.05
_BLOCKS = 20
_MOST_ROWS, _MOST_CELLS, _MOST_COLUMNS = 20_000, 300_000, 20


@dataclass(frozen=True)
class Layout:
    """The columns that may tell how the rows were collected, by name."""

    identifiers: dict[str, IntArray]
    """Codes of those that may name a subject."""
    classes: dict[str, IntArray]
    """Codes of other categories."""
    times: dict[str, FloatArray]
    """Numbers that rise with the time."""


def series(rows: int, times: FloatArray | None = None) -> Dependence:
    order = np.arange(rows) if times is None else _places(times)
    return Dependence("series", order * min(_BLOCKS, rows) // rows, order)


def grouped(codes: IntArray, times: FloatArray | None = None) -> Dependence:
    return Dependence("groups", codes, np.arange(len(codes)) if times is None else _places(times))


def find_dependence(values: RowStore, layout: Layout) -> tuple[Dependence, str] | None:
    """The first kind that the values show, and a clause that says what shows it."""
    rows, width = values.shape
    if rows < FEWEST_ROWS:
        return None
    size = int(np.clip(_MOST_CELLS // width, 10 * FEWEST_ROWS, _MOST_ROWS))
    # The coarsest comes first, since its groups hold those that are nested in them.
    for name, codes, times in sorted(_subjects(layout), key=lambda one: one[1].max()):
        order = np.argsort(codes if times is None else _places(times) + codes * rows)[:size]
        x, own = _ranks(values[np.sort(order)][_places(order)]), codes[order]
        if (
            max(_likeness(x, _others_in_group(x, own), 2), 0 if times is None else _drift(x, own))
            > 1
        ):
            return grouped(codes, times), (
                f"rows with the same {quoted(name)} are similar, as in repeated measures "
                f"({counted(int(codes.max()) + 1, 'group')})"
            )
    orders = {f"by {quoted(name)}": times for name, times in layout.times.items()}
    orders["in the file"], drifts = np.arange(rows, dtype=float), {}
    copies = _copies(values)
    distinct = np.arange(rows) if copies is None else np.unique(copies, return_index=True)[1]
    for words, keys in orders.items():
        order = distinct[np.argsort(keys[distinct], kind="stable")[:size]]
        x = np.asarray(values[np.sort(order)], float)[_places(order)]
        runs = _runs(classes := [codes[order] for codes in layout.classes.values()], len(x))
        sorted_by = _sort_keys(x, runs) if words == "in the file" else []
        # A sort keeps its ties in their earlier order, which may have been that of a class.
        marks = [pd.get_dummies(own) for own in classes if sorted_by and own.max() < FEWEST_UNUSUAL]
        known = standardised(np.hstack([np.nan_to_num(x[:, sorted_by]), *marks]))
        drifts[words] = _drift(_ranks(np.delete(x, sorted_by, axis=1)), runs, known)
    if drifts[best := max(drifts, key=drifts.__getitem__)] > 1:
        reason = f"neighbouring rows {best} are alike, as in a time series"
        return series(rows, orders[best]), reason
    if copies is not None:
        return grouped(copies), f"{rows - len(distinct):,} rows are copies of others"
    return None


def unusual_values(x: FloatArray) -> IntArray:
    """For each column, how many known values differ from its middle one."""
    known = (~np.isnan(x)).sum(axis=0)
    middle = np.take_along_axis(np.sort(x, axis=0), (known // 2).clip(max=len(x) - 1)[None], 0)
    return known - (x == middle).sum(axis=0)


def is_monotone(cells: FloatArray) -> bool:
    steps = np.diff(cells[~np.isnan(cells)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _places(keys: FloatArray | IntArray) -> IntArray:
    return np.argsort(np.argsort(keys, kind="stable"))


def _subjects(layout: Layout) -> Iterator[tuple[str, IntArray, FloatArray | None]]:
    """Each identifier, and each category that has one row for each time, as a panel's units do."""
    for name, codes in (layout.identifiers | layout.classes).items():
        panel = (
            times
            for times in layout.times.values()
            if 2 * len(np.unique(times)) <= len(times) == len(np.unique(codes + 1j * times))
        )
        if (times := next(panel, None)) is not None or name in layout.identifiers:
            yield name, codes, times


def _ranks(x: FloatArray) -> FloatArray:
    """Standardised ranks of some evenly spaced columns, with 0 in their gaps."""
    usable = np.flatnonzero(unusual_values(x := np.asarray(x)) >= FEWEST_UNUSUAL)
    count = min(len(usable), _MOST_COLUMNS, len(x) // 5)
    ranked = ranks(x[:, usable[np.linspace(0, len(usable) - 1, count).round().astype(int)]])
    return standardised(np.nan_to_num(ranked - np.nanmean(ranked, axis=0)))


def _others_in_group(x: FloatArray, codes: IntArray) -> FloatArray:
    """The sum of each row's fellows, scaled so that independent rows give it a variance of 1."""
    sums, fellows = pd.DataFrame(x).groupby(codes).transform("sum"), np.bincount(codes)[codes] - 1
    return (sums.to_numpy() - x) / np.sqrt(fellows.clip(1))[:, None]


def _drift(x: FloatArray, runs: IntArray, known: FloatArray | None = None) -> float:
    """How far, within `runs`, each column's own part follows the row before.

    Such own parts are what makes unrelated series correlate. In a sorted table, or under a common
    trend, only the factors follow the order. A column's own part is what the others do not predict.
    Many slow series predict each other by chance, however, so a second look credits the others only
    with their few leading components. The `known` columns help to predict, and are not judged.
    """
    judged, x = x.shape[1], x if known is None else np.hstack([x, known])
    x = standardised(x - pd.DataFrame(x).groupby(runs).transform("mean").to_numpy())
    pairs = np.flatnonzero(np.diff(runs) == 0)
    if judged < 2 or len(pairs) < FEWEST_UNUSUAL:
        return 0
    after_all, after_few = np.empty((2, len(x), judged))
    for j in range(judged):
        others = np.delete(x[:, :judged], j, axis=1)
        leading = others @ np.linalg.eigh(others.T @ others)[1][:, -_COMMON_COURSES:]
        for own, given in ((after_all, others), (after_few, leading)):
            own[:, j] = _residual(x[:, j], np.hstack([given, x[:, judged:]]))
    # A few components leave some of a sorted table's factors, so only a strong likeness counts.
    return max(
        _likeness(after_all[pairs], after_all[pairs + 1], 1),
        _likeness(after_few[pairs], after_few[pairs + 1], 1, _STRONG),
    )


def _residual(column: FloatArray, given: FloatArray) -> FloatArray:
    ridge = 1e-6 * len(given) * np.eye(given.shape[1])
    return column - given @ np.linalg.solve(given.T @ given + ridge, given.T @ column)


def _likeness(x: FloatArray, neighbours: FloatArray, uses: int, least: float = _TYPICAL) -> float:
    """The correlation of rows with their neighbours, as a multiple of the least that matters.

    One column is not enough, since a spurious correlation needs two. `uses` is how often each pair
    of rows enters, which sets the error of the correlations. The median column must reach `least`.
    """
    if x.shape[1] < 2:
        return 0
    likeness = np.sort(np.abs((standardised(x) * standardised(neighbours)).mean(axis=0)))
    chance = _CHANCE * np.sqrt(uses / len(x))
    typical = likeness[(len(likeness) - 1) // 2]
    return float(max(typical / max(least, chance / 2), likeness[-2] / max(_STRONG, chance)))


def _runs(classes: list[IntArray], rows: int) -> IntArray:
    """A code for each stretch in which no class changes, of those that come in long stretches."""
    changes = [np.diff(codes) != 0 for codes in classes]
    few = [change for change in changes if change.sum() < rows / FEWEST_UNUSUAL]
    return np.r_[0, np.any([np.zeros(rows - 1), *few], axis=0).cumsum()]


def _sort_keys(x: FloatArray, runs: IntArray) -> list[int]:
    """The columns that the rows are sorted by, in turn. A table of patterns is sorted by all."""
    steps, tied, keys = np.diff(x, axis=0), np.diff(runs) == 0, []
    while tied.sum() >= FEWEST_UNUSUAL:
        rises, falls = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        if not len(ordered := np.flatnonzero((rises > 0) != (falls > 0))):
            break
        keys.append(int(ordered[(rises + falls)[ordered].argmin()]))
        tied &= ~(np.abs(steps[:, keys[-1]]) > 0)
    return keys


def _copies(values: RowStore) -> IntArray | None:
    """A code for each distinct row, if many of them repeat. A few popular answers do not count."""
    if not isinstance(values, np.ndarray):
        return None
    # Rows that differ in a few columns differ in all, which settles most tables quickly.
    few = values[:, :_FIRST_COLUMNS]
    if (np.bincount(row_codes(few)) > 1).sum() == 0:
        return None
    codes = row_codes(values)
    by_chance = repeats_by_chance(few) and repeats_by_chance(values)
    return None if (np.bincount(codes) > 1).mean() < _COPIED_SHARE or by_chance else codes
