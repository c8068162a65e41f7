"""Noticing rows that depend on each other: in their order, within an identifier, or as copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, quoted
from pythae_bf.api import BoolArray, Dependence, FloatArray, IntArray, RowStore
from pythae_bf.stats import Spectrum, ranks, repeats_by_chance, row_codes

FEWEST_ROWS = 30
FEWEST_CARRIERS = 10
"""A column is judged only if this many rows differ from its commonest value."""
_BLOCKS = 20
_MOST_ROWS, _FEWEST_SAMPLED, _MOST_CELLS, _MOST_COLUMNS = 20_000, 300, 300_000, 100
# Dependence matters where other rows predict this share of two columns, or where it gives the
# typical pair of columns a spurious correlation of this size.
_PREDICTABLE, _SPURIOUS = 0.2, 0.03
_SHUFFLES, _CHANCE = 30, 1e-3
# Sorting by a number puts a smooth trend into the columns, which so many cosines hold.
_TREND_WAVES = 8
_COPIED_SHARE = 0.05


@dataclass(frozen=True)
class Clues:
    """The columns that may tell how the rows were collected, by name."""

    identifiers: dict[str, IntArray]
    """Codes of those that may name a subject."""
    classes: dict[str, IntArray]
    """Codes of other categories."""
    numbers: dict[str, FloatArray]
    """Those that are no features."""
    times: list[int]
    """The positions of the features that tell the time. To be in their order is to be a series."""


def series(rows: int) -> Dependence:
    return Dependence("series", np.arange(rows) * min(_BLOCKS, rows) // rows, np.arange(rows))


def grouped(codes: IntArray) -> Dependence:
    return Dependence("groups", codes, np.arange(len(codes)))


def find_dependence(values: RowStore, clues: Clues) -> tuple[Dependence, str] | None:
    """The first kind that the values show, and a clause that says what shows it."""
    rows = values.shape[0]
    if rows < FEWEST_ROWS:
        return None
    size = min(rows, max(_FEWEST_SAMPLED, min(_MOST_ROWS, _MOST_CELLS // values.shape[1])))
    # The coarsest comes first, since its groups hold those that are nested in them.
    for name, codes in sorted(clues.identifiers.items(), key=lambda one: one[1].max()):
        own = np.flatnonzero(codes <= np.sort(codes)[size - 1])[: 2 * size]
        if _depends(_ranks(values[own]), grouped(codes).take(own)):
            return grouped(codes), (
                f"rows with the same {quoted(name)} are alike, as repeated measures are "
                f"({counted(int(codes.max()) + 1, 'group')})"
            )
    # A stretch from each block shows both fast and slow dependence.
    blocks = np.array_split(np.arange(rows), _BLOCKS)
    own = np.concatenate([block[: -(-size // _BLOCKS)] for block in blocks])
    x = _ranks(sample := values[own])
    if _depends(x, series(len(own))) and not _merely_sorted(x, sample, own, clues):
        return series(rows), "neighbouring rows are alike, as in a time series"
    if (alike := _copies(values)) is not None:
        return grouped(alike), f"{rows - int(alike.max()) - 1:,} rows are copies of others"
    return None


def carriers(x: FloatArray) -> IntArray:
    """For each column, the known cells that differ from its middle one."""
    known = (~np.isnan(x)).sum(axis=0)
    middle = np.take_along_axis(np.sort(x, axis=0), (known // 2).clip(max=len(x) - 1)[None], 0)
    return known - (x == middle).sum(axis=0)


def _ranks(x: FloatArray) -> FloatArray:
    """Centred ranks of some evenly spaced columns, with 0 in their gaps."""
    usable = np.flatnonzero(carriers(x := np.asarray(x)) >= FEWEST_CARRIERS)
    x = x[:, usable[:: len(usable) // _MOST_COLUMNS + 1]]
    return np.nan_to_num((ranked := ranks(x)) - np.nanmean(ranked, axis=0))


def _depends(x: FloatArray, dependence: Dependence, fewest_waves: int = 0) -> bool:
    """Whether the variance of two columns or more differs between bands, clearly and beyond chance.

    Chance is that of the same rows in random order, so it allows for factors and rare values.
    """

    def spectrum_of(rows: FloatArray) -> Spectrum:
        whole = Spectrum.of(rows, dependence)
        return whole.take(np.flatnonzero(whole.waves >= least))

    def bartlett(spectrum: Spectrum) -> FloatArray:
        """His statistic for equal variances, but of the largest: one column is no correlation."""
        variances = spectrum.variances()
        excess = np.bincount(spectrum.bands) @ (variances - 1 - np.log(variances.clip(1e-3)))
        return np.sort(excess)[:-1]

    least = max(fewest_waves, dependence.kind == "series")
    if x.shape[1] < 2:
        return False
    spectrum = spectrum_of(x)
    statistics, rows = bartlett(spectrum), len(spectrum.bands)
    # Kolmogorov's formula: the geometric mean of a spectrum is what cannot be predicted.
    predictable = 1 - np.exp(-statistics[-1] / rows)
    if predictable < _PREDICTABLE and 1 / spectrum.effective_rows() - 1 / rows < _SPURIOUS**2:
        return False
    rng = np.random.default_rng(0)
    null = [np.linalg.norm(bartlett(spectrum_of(rng.permutation(x)))) for _ in range(_SHUFFLES)]
    return gumbel_tail(float(np.linalg.norm(statistics)), np.array(null)) < _CHANCE


def gumbel_tail(value: float, draws: FloatArray) -> float:
    """The chance of `value` or more, under the extreme-value law with the moments of `draws`."""
    scale = max(float(draws.std(ddof=1)), 1e-12) * np.sqrt(6) / np.pi
    standard = max(float((value - draws.mean()) / scale) + np.euler_gamma, -5)
    return float(-np.expm1(-np.exp(-standard)))


def _merely_sorted(x: FloatArray, sample: FloatArray, own: IntArray, clues: Clues) -> bool:
    """Whether the rows are in the order of some columns, and that accounts for their likeness."""
    numbers = [*np.delete(sample, clues.times, axis=1).T, *(c[own] for c in clues.numbers.values())]
    keys = [cells for cells in numbers if is_monotone(cells)]
    if keys and not _depends(x, series(len(x)), _TREND_WAVES):
        return True
    codes = [pd.factorize(cells)[0] for cells in keys] + [c[own] for c in clues.classes.values()]
    changes = [np.diff(one) != 0 for one in codes]
    few = [change for change in changes if 0 < change.sum() < len(x) ** 0.5 + _TREND_WAVES]
    if not few:
        return False
    later, starts = _later_keys(sample, np.any(few, axis=0), clues.times)
    runs, rest = np.r_[0, starts.cumsum()], _ranks(np.delete(sample, later, axis=1)) if later else x
    return 2 * runs[-1] < len(x) and not _depends(rest, grouped(runs), fewest_waves=1)


def _later_keys(x: FloatArray, starts: BoolArray, times: list[int]) -> tuple[list[int], BoolArray]:
    """The columns that break the ties of a first sort, in turn, and where their long runs start.

    A table that was made from the counts of its patterns is sorted by every column.
    """
    steps, tied, keys = np.diff(np.asarray(x), axis=0), ~starts, []
    steps[:, times] = 0
    while tied.sum() >= FEWEST_CARRIERS:
        rises, falls = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        ordered = np.flatnonzero((rises > 0) != (falls > 0))
        if not len(ordered):
            break
        keys.append(int(ordered[(rises + falls)[ordered].argmin()]))
        tied = tied & ~(np.abs(steps[:, keys[-1]]) > 0)
        if (~tied).sum() < len(x) ** 0.5 + _TREND_WAVES:
            starts = ~tied
    return keys, starts


def is_monotone(cells: FloatArray) -> bool:
    steps = np.diff(cells[~np.isnan(cells)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _copies(values: RowStore) -> IntArray | None:
    """A code for each distinct row, if many of them repeat. A few popular answers do not count."""
    if not isinstance(values, np.ndarray):
        return None
    codes = row_codes(values)
    if (np.bincount(codes) > 1).mean() < _COPIED_SHARE or repeats_by_chance(values):
        return None
    return codes
