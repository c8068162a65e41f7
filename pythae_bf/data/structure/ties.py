"""Finding columns that are tied by construction: copies, totals, ratios, indicators and shares."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from pythae_bf import stats
from pythae_bf.api import FloatArray, IntArray, RowStore, Tie, row_correlations
from pythae_bf.data.structure.dependence import (
    FEWEST_ROWS,
    FEWEST_UNUSUAL,
    is_monotone,
    unusual_values,
)

_MOST_ROWS, _FEWEST_SAMPLED, _MOST_CELLS = 2000, 200, 300_000
# In a wider table, only a constant sum of all columns is looked for.
_MOST_COLUMNS = 3000
_MOST_SUMMED, _MOST_SUMS = 500, 100
# A tie leaves no more than rounding does, and at most this share of the variance.
_LEFT = 0.02
_ROUNDING_MARGIN, _FILE_PRECISION = 1.5, 1e-3
_TYPO_SHARE = 0.02
_MANY_VALUES = 20
_GLANCE = 100
"""Rows that are looked at first, since they refute nearly every pair."""
_LEAST_Z = 4.0

_Rounding = Callable[[FloatArray], FloatArray]
"""From some columns to the error that rounding has left in each."""


def find_ties(values: RowStore) -> list[Tie]:
    """The ties that evenly spaced rows show. A table without noise has none: it is all factors."""
    rows, width = values.shape
    size = min(rows, max(_FEWEST_SAMPLED, min(_MOST_ROWS, _MOST_CELLS // width)))
    if size < FEWEST_ROWS:
        return []
    x = np.asarray(values[np.arange(size) * rows // size], dtype=float)
    if width > _MOST_COLUMNS:
        return [Tie("shares", tuple(range(width)))] if _sum_is_constant(x) else []
    ties = list(_indicators(x))
    marks = {j for tie in ties for j in tie.features if tie.derived in (None, j)}
    free = np.array(
        [j for j in np.flatnonzero(unusual_values(x) >= FEWEST_UNUSUAL) if j not in marks]
    )
    if len(free) < 2:
        return ties
    copies = list(_copies(x, free))
    if 3 * len(copies) > 2 * width:
        return ties
    free = np.setdiff1d(free, [tie.derived or 0 for tie in copies])
    if not ties and not copies and width > 2 and (_sum_is_constant(x) or _lack_a_part(x)):
        return [Tie("shares", tuple(range(width)))]
    if len(free) > min(_MOST_SUMMED, size // 2):
        return [*ties, *copies]
    sums = list(_sums(x, free, _rounding_sd))
    free = np.setdiff1d(free, [tie.derived for tie in sums if tie.derived is not None])
    sums += [*_products(x, free), *_rounded_means(x, free)]
    return [*ties, *copies, *(sums if 2 * len(sums) < width else [])]


def _indicators(x: FloatArray) -> Iterator[Tie]:
    """Sets of two-valued columns that are never high together, though chance would have them be."""
    low, high = np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)
    binary = np.flatnonzero((low < high) & ~((x > low) & (x < high)).any(axis=0))
    on, known = ((x == high)[:, binary].astype(np.float32), 1 - np.isnan(x[:, binary]).astype("f"))
    apart, share = on.T @ on == 0, on.sum(axis=0) / known.sum(axis=0)
    expected = known.T @ known * np.outer(share, share)
    left = np.ones(len(binary), bool)
    for first in np.flatnonzero(on.sum(axis=0) >= FEWEST_UNUSUAL).tolist():
        members, fitting = [first], apart[first] & left & left[first]
        # Minus the log of the chance, against that of finding such a set among so many columns.
        surprise, missed = 0.0, expected[first]
        while fitting.any():
            members.append(last := int(np.argmax((missed + 1) * fitting)))
            surprise, missed = surprise + missed[last], missed + expected[last]
            fitting &= apart[last]
        if surprise > FEWEST_UNUSUAL + len(members) * np.log(len(binary)):
            left[members] = False
            features = tuple(sorted(binary[members].tolist()))
            whole = on[:, members].any(axis=1)[known[:, members].all(axis=1)].all()
            yield Tie("indicators", features, features[1] if whole and len(members) == 2 else None)


def _copies(x: FloatArray, free: IntArray) -> Iterator[Tie]:
    """Columns that rise or fall exactly with another, as any two roundings of one quantity do."""
    ranks = stats.ranks(x[:, free])
    closeness = np.abs(_correlations(ranks))
    np.fill_diagonal(closeness, 0)
    derived: set[int] = set()
    for place, column in enumerate(free):
        for other in {closeness[place].argmax(), closeness[place, : place + 1].argmax()} - {place}:
            pair = sorted([int(free[other]), int(column)])
            if closeness[place, other] < 0.5 or derived.issuperset(pair):
                continue
            if (copy := _copy_of(x[:, pair])) is not None and pair[copy] not in derived:
                derived.add(pair[copy])
                yield Tie("copy", tuple(pair), pair[copy])


def _copy_of(pair: FloatArray) -> int | None:
    """Which of two columns is the copy, if one is: a coarse function of the other, or the later."""
    a, b = pair[~np.isnan(pair).any(axis=1)].T
    # Two running totals rise together, whatever they count.
    if len(a) < FEWEST_ROWS or (is_monotone(a) and is_monotone(b) and a @ b != a @ a):
        return None
    if _rises_and_falls(a[:_GLANCE], b[:_GLANCE]):
        return None
    if not any(is_monotone(b[np.lexsort((sign * b, a))]) for sign in (1, -1)):
        return None
    first, second, both = (len(np.unique(cells)) for cells in (a, b, a + 1j * b))
    if min(first, second) >= _MANY_VALUES or both == first > 1:
        return 1
    return 0 if both == second and first > 1 else None


def _rises_and_falls(a: FloatArray, b: FloatArray) -> bool:
    together = np.diff(a) * np.diff(b)
    return bool((together > 0).any() and (together < 0).any())


def _sums(x: FloatArray, free: IntArray, rounding: _Rounding) -> Iterator[Tie]:
    """Columns that others predict up to rounding. A total goes before its parts: it varies more."""
    for _ in range(_MOST_SUMS):
        if len(free) < 2:
            return
        block = x[:, free]
        if (whole := ~np.isnan(block).any(axis=1)).sum() > 2 * len(free) + FEWEST_ROWS:
            block = block[whole]
        values, vectors = np.linalg.eigh(_correlations(block))
        precision = vectors / values.clip(1e-6) @ vectors.T
        inflation = precision.diagonal()
        partial = np.abs(precision) / np.sqrt(np.outer(inflation, inflation))
        linked = partial > _LEAST_Z / np.sqrt(len(block) - len(free) + _LEAST_Z**2)
        # Without gaps, no few columns leave less of another than all do, which is 1 / inflation.
        least = 0.9 / _LEFT if whole.all() else 2
        for place in np.argsort(-inflation, kind="stable")[: (inflation > least).sum()]:
            others = free[linked[place] & (free != free[place])]
            if tie := _sum_of(x, int(free[place]), others, rounding):
                free = free[free != free[place]]
                yield tie
                break
        else:
            return


def _sum_of(x: FloatArray, column: int, others: IntArray, rounding: _Rounding) -> Tie | None:
    block = x[:, [column, *others]]
    block = block[~np.isnan(block).any(axis=1)]
    if not len(others) or len(block) < len(others) + FEWEST_ROWS - 10:
        return None
    spread = block.std(axis=0)
    if not spread.all():
        return None
    scaled, kept = (block - block.mean(axis=0)) / spread, np.arange(len(block))
    design = np.column_stack([scaled[:, 1:], np.ones(len(block))])
    # A second fit leaves out the few rows in which someone added up wrongly.
    for _ in range(2):
        weights = np.linalg.lstsq(design[kept], scaled[kept, 0], rcond=1e-6)[0]
        errors = scaled[:, 0] - design @ weights
        if errors.var() * len(block) / (len(block) - len(weights)) > _LEFT:
            return None
        kept = np.argsort(np.abs(errors))[: len(block) - int(_TYPO_SHARE * len(block))]
    left = errors[kept].std()
    rounded = np.linalg.norm(np.r_[1, weights[:-1]] * rounding(block) / spread)
    if left > max(_ROUNDING_MARGIN * rounded, _FILE_PRECISION):
        return None
    parts = others[np.abs(weights[:-1]) > max(left, _FILE_PRECISION)]
    features = tuple(sorted([column, *parts.tolist()]))
    if len(parts) == 1:
        return Tie("copy", features, features[1])
    return (
        Tie("shares", features)
        if _sum_is_constant(x[:, features])
        else Tie("total", features, column)
    )


def _products(x: FloatArray, free: IntArray) -> Iterator[Tie]:
    """Products and ratios, which are sums of logarithms. The last of the columns is derived."""

    def rounding(logs: FloatArray) -> FloatArray:
        values = np.exp(logs)
        return _rounding_sd(values) * np.sqrt((values**-2).mean(axis=0))

    positive = free[~(x[:, free] <= 0).any(axis=0)]
    logs = np.log(np.where(x > 0, x, np.nan))
    while tie := next(_sums(logs, positive, rounding), None):
        last = tie.features[-1]
        positive = positive[positive != last]
        yield Tie("product", tie.features, last)


def _rounded_means(x: FloatArray, free: IntArray) -> Iterator[Tie]:
    """Means of items that were rounded so coarsely that a regression leaves much of them."""
    block = x[~np.isnan(x[:, free]).any(axis=1)][:, free]
    if len(block) < 2 * len(free) + FEWEST_ROWS:
        return
    steps = _rounding_sd(block) * np.sqrt(12)
    precision = np.linalg.pinv(np.atleast_2d(np.cov(block.T)), hermitian=True)
    # What the others leave of such a mean is its rounding error, and never more than a step.
    for j in np.flatnonzero(precision.diagonal() * steps**2 > 4):
        slopes = np.where(np.arange(len(free)) == j, 0, -precision[j] / precision[j, j])
        parts = np.flatnonzero(slopes > slopes.max() / 2)
        if len(parts) < 2:
            continue
        means, cells = block[:, parts].mean(axis=1), pd.Series(block[:, j])
        near = np.abs(means - cells) <= 0.501 * steps[j]
        # Items that are much alike lie near their mean too, but not always on the same side.
        if (near & (cells == cells.groupby(means).transform("median"))).mean() >= 1 - _TYPO_SHARE:
            yield Tie("total", tuple(sorted(free[[j, *parts]].tolist())), int(free[j]))


def _lack_a_part(x: FloatArray) -> bool:
    """Whether the columns are shares of 1 or 100 but for a part, which the file leaves out."""
    x = x[~np.isnan(x).any(axis=1)]
    if len(x) < FEWEST_ROWS or x.min() < 0:
        return False
    totals = x.sum(axis=1)
    # Unlike a bound that the totals merely stay under, a whole makes its parts vary inversely.
    inverse = totals.var() < (1 - _LEAST_Z * np.sqrt(2 / len(x))) * x.var(axis=0).sum()
    return bool(inverse and any(0.9 < totals.max() / whole < 1.005 for whole in (1, 100)))


def _sum_is_constant(x: FloatArray) -> bool:
    x = x[~np.isnan(x).any(axis=1)]
    if len(x) < FEWEST_ROWS - 10:
        return False
    left, parts = x.sum(axis=1).std(), np.linalg.norm(x.std(axis=0))
    if not left < np.sqrt(_LEFT) * parts:
        return False
    rounding = np.linalg.norm(_rounding_sd(x))
    return bool(left <= max(_ROUNDING_MARGIN * rounding, _FILE_PRECISION * parts))


def _rounding_sd(x: FloatArray) -> FloatArray:
    """For each column, the error of rounding to as many decimals as it has."""
    step = np.zeros(x.shape[1])
    for decimals in range(6, -1, -1):
        shifted = x * 10.0**decimals
        whole = np.abs(shifted - np.rint(shifted)) <= np.minimum(2e-7 * np.abs(shifted), 0.01)
        step[whole.all(axis=0)] = 10.0**-decimals
    return step / np.sqrt(12)


def _correlations(x: FloatArray) -> FloatArray:
    """With each gap at its column's mean."""
    filled = np.nan_to_num(x - np.nanmean(x, axis=0)).T
    return np.nan_to_num(row_correlations(filled, filled))
