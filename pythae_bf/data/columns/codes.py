"""Codes for a missing cell: applying those of some columns, and noticing those nobody named."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np

from pythae_bf._utils.messages import listed, suggest
from pythae_bf.api import FloatArray, RowStore
from pythae_bf.data.columns import scale_ends
from pythae_bf.data.columns.recognition import sequenced_counts
from pythae_bf.data.columns.scales import known_scale, parse_answer
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.sparse import dense_columns
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import by_column, find_columns, pattern_for
from pythae_bf.io.stores import subset
from pythae_bf.io.table import Table
from pythae_bf.io.text.cells import Missing, any_number
from pythae_bf.notices import Notice, advise

_WIDE, _JUDGED_ROWS = 500, 100_000
_NEGATIVE_CODE = re.compile(r"-([1-9]|[789]{2,}(\.9+)?|9+\d|[1-9]00+)")
_POSITIVE_CODE = re.compile(r"9+(\.9+)?|9+[78]|7{2,}|8{2,}")
_BESIDE_A_SCALE = re.compile(r"-\d+|[6-9]|9+\d|(\d)\1+|8+9|[1-9]00+")
_MOST_ANSWERS, _MOST_CODES = 11, 6
_FEWEST_CELLS, _USUAL_TOP = 3, 5
_COUNT_CODE = 77

_Run = tuple[float, float]
"""The lowest and the highest of some whole numbers that follow one another."""


def apply_column_codes(table: Table, options: DataOptions) -> None:
    """Have the codes of `data.na_values` that are for some columns count as missing in those."""
    for name, values in by_column(options.missing_by_column, table.names).items():
        missing = Missing(values)
        table.column_codes[name] = [*table.column_codes.get(name, ()), *missing.codes]
        if name in table.labels and name not in table.numeric:
            cells = table.labels[name]
            gaps = [c for c in cells.categories if c.lower() in map(str.lower, values)]
            table.labels[name] = cells.remove_categories(gaps)


def apply_common_codes(table: Table, values: list[str]) -> None:
    """Have some numbers count as missing in every column of a table that has been read."""
    table.missing_codes = [*table.missing_codes, *Missing(values).codes]
    for name, cells in table.labels.items():
        table.labels[name] = cells.remove_categories(cells.categories.intersection(values))


def require_columns(source: str, names: list[str], options: DataOptions) -> None:
    """Raise for an entry of `data.na_values` that names no column, and is no cell's text either."""
    known = dict.fromkeys(names) if options.missing_by_column else {}
    for wanted, values in options.missing_by_column.items():
        is_code = isinstance(options.na_values, dict) or "*" in wanted or any_number(values[0])
        if is_code and not find_columns(wanted, known):
            raise DataError(
                f"data.na_values: {source} has no column {wanted!r}. {suggest(wanted, known)}"
            )


@dataclass(frozen=True)
class MissingCodes:
    """Numbers that look like codes for missing."""

    finding: str
    """A clause that names them and their columns."""
    columns: list[str]
    option: dict[str, list[str]]
    """The `data.na_values` that would make them missing."""
    clear: bool
    """Whether they can hardly be anything else, as -99 and 999. An 8 or a -1 may be an answer."""
    cells: int

    def notice(self, source: str, stops: bool) -> Notice:
        """A warning that they were read as numbers. It `stops` a run, but not for a cell or two."""
        stops = stops and self.cells >= _FEWEST_CELLS
        option = self.option.get("*", self.option)
        advice = [advise("To treat such codes as missing values, pass {}.", na_values=option)]
        advice += [advise("To keep them as real values, pass {}.", keep_codes=True)] * stops
        code = "unclear_codes" if stops else "missing_codes"
        return Notice(f"{source}: {self.finding}.", *advice, code=code, columns=self.columns)

    def applied(self) -> Notice:
        """What to say once they count as missing."""
        advice = advise("To keep them as real values, pass {}.", keep_codes=True)
        finding = f"Some numbers were read as missing-value codes: {self.finding}."
        return Notice(finding, advice, code="codes_applied", columns=self.columns)


def find_codes(dataset: Dataset, types: Mapping[str, str]) -> list[MissingCodes]:
    """Those beside a rating scale, and those far from a column's other values."""
    values = subset(dataset.values, slice(None, None, -(-len(dataset) // _JUDGED_ROWS)))
    apart, far, runs = {}, {}, {}
    counts = {name for name, kind in types.items() if kind == "count"}.union(dataset.logged)
    sequenced = sequenced_counts(dataset, types)
    for part, block in dense_columns(values):
        lows, highs = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)
        for name, cells, *ends in zip(dataset.features[part], block.T, lows, highs, strict=True):
            if _are_known_answers(dataset.answers.get(name, {})):
                continue
            if name in sequenced and ends[0] >= 0 and (cells == ends[1]).sum() < _FEWEST_CELLS:
                continue  # such a count may be any number, but a large one does not recur
            low, high = map(_spelled, ends)
            if ends[0] >= 0 and ends[1] <= _USUAL_TOP:  # no code, and most columns end here
                runs[name] = ends[0], ends[1]
                continue
            if name not in counts and ends[1] < 1e6 and ends[1] % 1 == 0:
                run, codes = _beside_a_scale(cells)
                if run:
                    runs[name] = run
                if codes:
                    apart[name] = codes
            if _NEGATIVE_CODE.fullmatch(low):
                far[name] = _far_codes(cells, -1)
            # A count's tail is long, so nobody would take a small number for its code.
            if _POSITIVE_CODE.fullmatch(high) and (name not in counts or ends[1] >= _COUNT_CODE):
                far[name] = far.get(name, []) + _far_codes(cells, 1)
    # Among thousands of columns, a few end in 99 by chance.
    fewest = values.shape[1] // 50 if values.shape[1] > _WIDE else 1
    believed = _believable(apart, runs)
    far = {name: codes for name, codes in far.items() if not believed.get(name)}
    kinds = []
    for found, how in (
        (believed, "outside the rating scale"),
        (far, "far from the other values"),
    ):
        having = Counter(code for codes in found.values() for code in codes)
        kept = [c for c, n in having.items() if n >= fewest or (len(c) > 3 and c.startswith("-"))]
        if kept:
            holders = {
                c: [name for name in found if c in found[name]] for c in sorted(kept, key=float)
            }
            kinds.append(_described(dataset, values, holders, how))
    return kinds or _at_the_ends(dataset, values, runs)


def _are_known_answers(scores: Mapping[str, float]) -> bool:
    """Whether each of an item's answers has words that place it on a scale."""
    return bool(scores) and known_scale(parse_answer(key).words for key in scores) is not None


def _at_the_ends(dataset: Dataset, values: RowStore, runs: dict[str, _Run]) -> list[MissingCodes]:
    """The codes that continue a rating scale without a gap."""
    ordinal = (name for name in runs if dataset.recognised.get(name) == "ordinal")
    names = [name for name in ordinal if runs[name][0] >= 0][: scale_ends.MOST_ITEMS]
    if len(names) < _FEWEST_CELLS:
        return []
    rows = np.arange(0, values.shape[0], -(-values.shape[0] // scale_ends.MOST_ROWS))
    chosen = np.isin(dataset.features, names)
    items = np.hstack([b[np.ix_(rows, chosen[part])] for part, b in dense_columns(values)])
    found = scale_ends.find_end_codes(items)
    holders = {_spelled(code): [*compress(names, found[code])] for code in sorted(found)}
    if not holders:
        return []
    codes = _described(dataset, values, holders, "at the end of the rating scale")
    reason = (
        ", but the people who gave that answer are not extreme on related items, so it may mark a "
        "missing answer"
    )
    return [replace(codes, finding=codes.finding + reason)]


def _spelled(value: float) -> str:
    return f"{value:.7g}" if abs(value) < 1e6 else f"{value:.0f}"


def _beside_a_scale(cells: FloatArray) -> tuple[_Run | None, dict[str, int]]:
    """A column's run of answers, and how often each code outside the run occurs."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) > _MOST_ANSWERS + _MOST_CODES or (values % 1).any():
        return None, {}
    runs = np.split(np.arange(len(values)), np.flatnonzero(np.diff(values) > 1) + 1)
    scales = [run for run in runs if len(run) > 1 and values[run[0]] <= 3 and values[run[-1]] > 0]
    if not scales:
        return None, {}
    run = max(scales, key=lambda run: counts[run].sum())
    low, top = values[run[0]], values[run[-1]]
    # An end of the scale may lie beyond an answer that nobody gave, as -3 does below -1 to 3.
    is_answer = (values >= (-top - 1 if low < 0 else 0)) & (values <= max(top, _USUAL_TOP))
    is_answer[run] = True
    codes = dict(zip(map(_spelled, values[~is_answer]), counts[~is_answer].tolist(), strict=True))
    if len(run) > _MOST_ANSWERS or not all(map(_BESIDE_A_SCALE.fullmatch, codes)):
        return (values[0], values[-1]), {}
    return (low, top), codes


def _believable(apart: dict[str, dict[str, int]], runs: dict[str, _Run]) -> dict[str, list[str]]:
    """A count's tail has gaps too, so a code near a scale must be usual among its columns."""
    tops = Counter(top for _, top in runs.values())
    coded = Counter(runs[name][1] for name in apart)
    cells = sum(map(Counter, apart.values()), Counter[str]())

    @cache
    def is_code(code: str, top: float) -> bool:
        if abs(value := float(code)) > 9:
            return True
        if value < 0:
            reaching = sum(low <= value for low, _ in runs.values())
            return cells[code] > max(_FEWEST_CELLS * reaching, value > -9)
        reaching = sum(n for other, n in tops.items() if top < other <= max(value, 10))
        return (
            value > 6
            and 4 * coded[top] >= tops[top]
            and cells[code] >= _FEWEST_CELLS * max(1, reaching)
        )

    sure = {code for name, codes in apart.items() for code in codes if is_code(code, runs[name][1])}
    # A rare 8 goes with a frequent 9, and so does -8 with -9.
    near = {code for code in cells if any(abs(float(code) - float(one)) == 1 for one in sure)}
    return {name: [code for code in codes if code in sure | near] for name, codes in apart.items()}


def _far_codes(column: FloatArray, sign: int) -> list[str]:
    """The largest values, or the least, if they are cut off by more than chance would explain."""
    pattern = _POSITIVE_CODE if sign > 0 else _NEGATIVE_CODE
    values, counts = np.unique(sign * column[~np.isnan(column)], return_counts=True)
    found: list[str] = []
    for size in range(1, min(_MOST_CODES, len(values) - 1)):
        rest, nearest = values[:-size], values[-size]
        if not pattern.fullmatch(_spelled(sign * nearest)) or counts[:-size].sum() < 3:
            break
        gap, span = nearest - rest[-1], rest[-1] - rest[0]
        only_negative = sign < 0 and rest[-1] <= 0
        if counts[-size:].sum() == 1:
            is_apart = nearest >= 99 and gap > span
        elif size > 1:  # from -1 down without a break, negative numbers are measurements
            is_broken = values[-1] >= 7 and values[-1] - rest[-1] > size + 2
            is_apart = (counts[-size:].min() > 1 and only_negative and is_broken) or gap > max(
                span, 2
            )
        else:
            is_apart = (only_negative and (gap > 1 or span > 4)) or (gap > 2 and gap >= span / 2)
        if is_apart:
            found = [_spelled(sign * value) for value in values[-size:]]
    return found


def _described(
    dataset: Dataset, values: RowStore, holders: dict[str, list[str]], how: str
) -> MissingCodes:
    names = [*filter(set().union(*holders.values()).__contains__, dataset.features)]
    codes, real, cells = [float(code) for code in holders], set[str](), 0
    telling = all(code > 100 or code <= -99 for code in codes)
    for part, block in dense_columns(values):
        marks = np.isin(block, np.array(codes, block.dtype))
        for j in np.flatnonzero(marks.any(axis=0)):
            name, found = dataset.features[part][j], marks[:, j]
            # Elsewhere a code may be a real value, as an age of 77 is.
            if name in names or (telling and _stands_out(block[found, j], block[~found, j])):
                names, cells = [*dict.fromkeys([*names, name])], cells + int(found.sum())
            else:
                real.add(name)
    is_small = any(0 <= float(code) <= max(98, len(dataset)) for code in holders)
    columns = "*"
    if real or (is_small and dataset.dropped):
        columns = pattern_for(names, [*real, *dataset.dropped])
    *first, last = holders
    lie = f"{', '.join(first)} and {last} lie" if first else f"{last} lies"
    clear = all(abs(code) >= _COUNT_CODE for code in codes)
    return MissingCodes(
        f"{lie} {how} of {listed(names, 3)}", names, {columns: [*holders]}, clear, cells
    )


def _stands_out(codes: FloatArray, others: FloatArray) -> bool:
    """Whether the coded cells lie beyond all others, or far outnumber any other value."""
    counts = np.unique(others := others[~np.isnan(others)], return_counts=True)[1]
    beyond = not ((others < codes.max()).any() and (others > codes.min()).any())
    return beyond or len(codes) > _FEWEST_CELLS * counts.max()
