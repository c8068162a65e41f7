"""Turning whole columns of text into numbers or labels.

A column is held in Arrow arrays. To settle a question about all its cells with one search, they
are joined by `JOINER`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from pythae_bf._utils.messages import counted, listed, quoted
from pythae_bf.api import FloatArray, IntArray
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import by_column
from pythae_bf.io.table import Locations, Table
from pythae_bf.io.text.cells import (
    LARGEST_EXACT,
    MISSING_NUMBERS,
    Missing,
    any_number,
    clean,
    is_currency,
    read_number,
)
from pythae_bf.notices import Notice, advise

JOINER = "\0"

_MANY_ROWS = 10_000
_HEAD_CELLS = 2000
_SAMPLED_CELLS = 400
_FEW_LEVELS = 12
_ROWS_FOR_TICKS = 20
_PLAIN_SAMPLE = re.compile(r"[-+\d.,eE\0]*")
_BARE_NUMBERS = re.compile(r"(\0 *[-+]?\d*+\.?\d*+([eE][-+]?\d+)?)+")
_ONLY_DIGITS = re.compile(r"[\d\0 ]*")
_LEADING_ZERO = re.compile(r"\0 *0\d")
# Could be a fraction or a group of thousands: 1.234 or 12,500.
_AMBIGUOUS = re.compile(r"[.,]\d{3}(?![\deE])")
_UNGROUPED = re.compile(r"\0 *-?\d{4,} *(?=\0|$)")
_BARE_WHOLE = re.compile(r"\0 *-?[1-9]\d{0,2} *(?=\0|$)")
_POINT = re.compile(r" *\((\d|10)\) *")
"""A point of a rating scale. Among other numbers, brackets are an accountant's minus sign."""
_TICKS = re.compile(r"[1-9]?\d( ?[,;] ?[1-9]?\d)*")


def _proof(point: str) -> re.Pattern[str]:
    """Matches where `point` cannot be setting off thousands."""
    return re.compile(
        rf"""[{point}](?=\d)(?!\d*[eE]|\d\d[{point}])
        (?:(?!\d{{3}}(?!\d))|(?<=\d{{4}}.)|(?<=\D0.)|(?<!\d.)
        |(?<=[^\d\0{point}+\-($€£]\d{{3}}.)(?<=\d.{{5}}))""",
        re.VERBOSE,
    )


_PROOFS = {point: _proof(point) for point in ".,"}
_REPEATED = {point: re.compile(rf"[{point}]\d{{2,3}}[{point}]\d{{3}}") for point in ".,"}
_OTHER = {".": ",", ",": "."}


class _Column:
    """The cells of a column. `mark in column` says whether any has that character."""

    def __init__(self, name: str, pieces: Sequence[pa.Array]) -> None:
        self.name = name
        try:
            self.cells = pa.concat_arrays(pieces)
        except (pa.ArrowInvalid, pa.ArrowCapacityError):  # more than 2 GB of text
            self.cells = pa.concat_arrays([piece.cast(pa.large_string()) for piece in pieces])
        self._characters = self.cells.buffers()[2].to_pybytes()
        self.head = _joined(self.cells[:_HEAD_CELLS])

    def __contains__(self, mark: str) -> bool:
        return mark.encode() in self._characters

    @cached_property
    def text(self) -> str:
        return self.head if len(self.cells) <= _HEAD_CELLS else _joined(self.cells)

    def factorize(self) -> tuple[IntArray, list[str]]:
        coded = self.cells.dictionary_encode()
        return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def _joined(cells: pa.Array) -> str:
    """Every cell with the joiner before it."""
    return JOINER + JOINER.join(cells.to_numpy(False).tolist())


class TextNeeded(Exception):
    """A column was parsed as floats in part, and its other cells call for all of its text."""


def are_decimals(cells: Sequence[str]) -> bool:
    """Whether some cells are bare numbers or gaps, and prove that the point is the decimal mark."""
    text = JOINER + JOINER.join(cell for cell in cells if cell.lower() not in MISSING_NUMBERS)
    return bool(_BARE_NUMBERS.fullmatch(text) and _PROOFS["."].search(text))


def read_columns(
    names: Sequence[str],
    columns: Iterable[Sequence[pa.Array]],
    rows: int,
    locations: Locations,
    options: DataOptions,
    separator: str | None = None,
) -> Table:
    """Decide what each column holds, and convert it. Each comes in pieces."""
    usual = Missing(options.missing_everywhere)
    # Their numbers are left to `Table.column_codes`, which spares identifiers.
    own = {
        name: Missing([*options.missing_everywhere, *words])
        for name, values in by_column(options.missing_by_column, names).items()
        if (words := [value for value in values if not any_number(value)])
    }
    # Memory that is never written to costs nothing.
    numbers = np.empty((rows, len(names)), order="F")
    table = Table(locations, numbers, list(names), missing_codes=usual.codes, owns_numbers=True)
    points: dict[str, str | None] = {}
    unsettled, unit_of = [], {}
    for name, pieces in zip(names, columns, strict=True):
        column = _Column(name, [piece for piece in pieces if piece.type == pa.string()])
        missing = own.get(name, usual)
        if rows > _MANY_ROWS and len(points) % 8 == 7:  # or Arrow would keep the freed memory
            pa.default_memory_pool().release_unused()
        if len(column.cells) < rows:
            table.numeric[name], points[name] = len(table.numeric), "."
            _merge(pieces, column, missing, numbers[:, table.numeric[name]])
            continue
        if not options.as_is and _holds_ticks(table, column, missing, options.decimal, separator):
            table.labels[name], table.aside[name] = _labels(column, missing), "ticked options"
            continue
        if not _holds_numbers(column, missing):
            table.labels[name] = _labels(column, missing)
            continue
        table.numeric[name], points[name] = len(table.numeric), _proven_point(column)
        point = options.decimal or points[name]
        if point is None and ("." in column or "," in column):
            unsettled.append(column)
        else:
            unit_of[name] = _convert(table, column, point or ".", missing)

    proven = sorted({point for point in points.values() if point})
    agreed = options.decimal or (proven[0] if len(proven) == 1 else None)
    for column in unsettled:
        point = agreed or _guess_point(table, column.name, column.text, separator)
        unit_of[column.name] = _convert(table, column, point, own.get(column.name, usual))
        if agreed and not options.decimal:
            _doubt_thousands(table, column, point)
    pa.default_memory_pool().release_unused()
    table.numbers = numbers[:, : len(table.numeric)]
    units: dict[str, list[str]] = {}
    for name in filter(unit_of.get, table.numeric):
        units.setdefault(unit_of[name], []).append(name)
    for unit, having in units.items():
        table.steps.append(
            Notice(
                f"The unit {quoted(unit)} was removed from the numbers in {listed(having)}.",
                code="unit",
                columns=having,
            )
        )
    if agreed == ",":
        table.steps.append("The comma was read as the decimal mark.")
    elif len(proven) > 1 and options.decimal is None:
        commas = [name for name, point in points.items() if point == ","]
        table.warnings.append(
            Notice(
                f"{locations.source} has decimal points, but {listed(commas)} were read with "
                "decimal commas.",
                advise("If such a column holds lists or labels, pass it to {}.", categorical=None),
                code="mixed_decimals",
                columns=commas,
            )
        )
    return table


def _merge(pieces: Sequence[pa.Array], text: _Column, missing: Missing, out: FloatArray) -> None:
    """Write a column whose pieces are floats already, but for those that make up `text`."""
    values = _convert_plain(text, ".", missing)
    if values is None:
        raise TextNeeded
    start = used = 0
    for piece in pieces:
        size, is_text = len(piece), pa.types.is_string(piece.type)
        own = values[used : used + size] if is_text else piece.to_numpy(zero_copy_only=False)
        out[start : start + size] = own
        start, used = start + size, used + size * is_text


def _holds_ticks(
    table: Table, column: _Column, missing: Missing, decimal: str | None, separator: str | None
) -> bool:
    """Whether cells such as `1,2` list the options that were ticked, and are no fractions."""
    if "," not in column and ";" not in column:
        return False
    first = (cell.strip() for cell in column.head[:400].split(JOINER)[:-1])
    if not all(_TICKS.fullmatch(cell) or missing.as_number(cell) for cell in first):
        return False
    cells = [c.strip() for c in column.cells.unique().to_pylist() if not missing.as_number(c)]
    if not all(map(_TICKS.fullmatch, cells)):
        return False
    ticks = [[int(part) for part in re.split("[,;]", cell)] for cell in cells]
    lists = [one for one in ticks if len(one) > 1]
    # One cell that is no number may be a slip among fractions.
    if sum(any_number(cell) is None for cell in cells) > len(lists) / 5:
        return True
    # Each option is listed once, mostly in order, and is also ticked alone or first.
    later = {option for one in lists for option in one[1:]}
    seen = later & {one[0] for one in ticks}
    if all(one == sorted(set(one)) for one in lists):
        fits = 2 * len(seen) >= len(later)
    else:
        is_long = len(column.cells) >= _ROWS_FOR_TICKS
        fits = is_long and seen == later and all(len({*one}) == len(one) for one in lists)
    if not (lists and fits):
        return False
    are_ticks = decimal != "," and later != {5}  # which may be halves
    if not are_ticks or separator == ";":
        example = quoted(next(cell for cell in cells if "," in cell or ";" in cell))
        advice = (
            advise("If they are decimal numbers, pass {}.", decimal="comma")
            if are_ticks
            else advise("If they are ticked options, pass {}.", categorical=[column.name])
        )
        finding = (
            f"{table.source}, column {quoted(column.name)}: cells with commas were read as "
            f"{'ticked options' if are_ticks else 'decimal numbers'}"
        )
        about: dict[str, Any] = {"columns": [column.name], "cells": f", such as {example}."}
        table.warnings.append(Notice(finding, advice, code="commas", **about))
    return are_ticks


def _holds_numbers(column: _Column, missing: Missing) -> bool:
    if _PLAIN_SAMPLE.fullmatch(column.head, 0, 2000):
        # Dates such as 2024-01-31 and 31.01.2024 have the same characters.
        first = [cell for cell in column.head[:200].split(JOINER)[:-1] if cell][:4]
        if len(first) == 4 and all(map(any_number, first)):
            return True
    cells = [cell for cell in column.text.split(JOINER) if cell not in missing.exact]
    sample = Counter(cells[:: max(1, len(cells) // _SAMPLED_CELLS)])
    sample = Counter({cell: n for cell, n in sample.items() if not missing.as_number(cell)})
    if not sample:  # nothing but gaps, which are levels if there are several spellings
        return len(_labels(column, missing).categories) < 2
    numbers = {cell: number for cell in sample if (number := any_number(cell))}
    units = {number.unit for number in numbers.values()}
    are_levels = len(sample) <= min(_FEW_LEVELS, sample.total() / 2)
    if len(units - {""}) > (1 if are_levels else max(4, len(numbers) // 4)):
        return False  # a number and a word, as in addresses or in "1 year", "2 years"
    if sum(sample[cell] for cell in numbers) * 2 >= sample.total():
        return True
    # Mostly one word, such as ND for a value below the limit of detection, among measurements.
    return len(sample) - len(numbers) <= 2 and len(numbers) >= 8


def _proven_point(column: _Column) -> str | None:
    """The decimal mark that the column itself proves."""
    present = [mark for mark in ".," if mark in column]
    proven = [
        m for m in present if _PROOFS[m].search(column.head) or _PROOFS[m].search(column.text)
    ]
    if len(proven) == 2:  # the rarer spelling will be reported as stray
        return max(proven, key=lambda mark: len(_PROOFS[mark].findall(column.text)))
    if proven:
        return proven[0]
    return next((_OTHER[mark] for mark in present if _REPEATED[mark].search(column.text)), None)


def _guess_point(table: Table, name: str, text: str, separator: str | None) -> str:
    """The decimal mark where nothing in the file proves it. Notes a fault if it matters."""
    found = _AMBIGUOUS.search(text)
    if found is None:
        return "."
    mark = found[0][0]
    if _UNGROUPED.search(text):
        return mark
    row = text.count(JOINER, 0, found.start()) - 1
    where, cell = table.locations.cell(row, name), text.split(JOINER, row + 2)[row + 1].strip()
    if separator == ",":
        if mark == ",":
            table.warnings.append(
                Notice(
                    f"{table.source}, column {quoted(name)}: commas were read as thousands "
                    "separators",
                    advise("If the comma is the decimal mark, pass {}.", decimal="comma"),
                    code="thousands",
                    columns=[name],
                    cells=f", as in {quoted(cell)} ({where}).",
                )
            )
        return "."
    if mark == "," or separator == ";" or (text.count(".") > 3 and _BARE_WHOLE.search(text)):
        table.errors[name] = _ambiguity(table, name, row, cell)
    return "."


def _doubt_thousands(table: Table, column: _Column, point: str) -> None:
    """Note a fault where 1,360 stands among 955 and 972, though other columns have fractions."""
    values = table.numbers[:, table.numeric[column.name]]
    marked = pc.match_substring(column.cells, point).to_numpy(zero_copy_only=False)
    bare = values[~marked & (values > 0)]
    if marked.any() and len(bare) > 2 and np.median(bare) > 50 * np.median(np.abs(values[marked])):
        row = int(marked.argmax())
        table.errors.setdefault(
            column.name, _ambiguity(table, column.name, row, column.cells[row].as_py())
        )


def _ambiguity(table: Table, name: str, row: int, cell: str) -> Notice:
    return Notice(
        f"{table.locations.cell(row, name)}: {quoted(cell)} is ambiguous: it may have a decimal "
        "mark or a thousands separator.",
        advise("Name the decimal mark with {}.", decimal="point"),
        advise("Or pass {}.", decimal="comma"),
    )


def _convert(table: Table, column: _Column, point: str, missing: Missing) -> str:
    """Store a column's numbers, and give their unit. Notes any error, and keeps a code's text."""
    values, unit = _convert_plain(column, point, missing), ""
    if values is None:
        values, unit = _convert_any(table, column, point, missing)
    table.numbers[:, table.numeric[column.name]] = values
    if column.name in table.errors or _holds_codes(column, values):
        table.labels[column.name] = _labels(column, missing)
    return unit


def _holds_codes(column: _Column, values: FloatArray) -> bool:
    """Whether whole numbers have leading zeros, or are too long for a float."""
    if "." in column or "," in column:
        return False
    text = column.head if len(values) <= _HEAD_CELLS else _joined(column.cells.unique())
    is_long = (np.abs(values) >= LARGEST_EXACT).any() and _ONLY_DIGITS.fullmatch(text)
    return bool(is_long or _LEADING_ZERO.search(text))


def _convert_plain(column: _Column, point: str, missing: Missing) -> FloatArray | None:
    """The quick way, for a column that holds nothing but bare numbers and gaps."""
    if _OTHER[point] in column:
        return None
    cells = pc.ascii_trim_whitespace(column.cells) if " " in column else column.cells
    cells = pc.replace_substring(cells, ",", ".") if "," in column else cells
    if JOINER * 2 not in column.head:  # an empty cell would fail
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    cells = pc.if_else(pc.is_in(cells, pa.array(missing.exact, cells.type)), None, cells)
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _convert_any(
    table: Table, column: _Column, point: str, missing: Missing
) -> tuple[FloatArray, str]:
    name, (codes, distinct) = column.name, column.factorize()
    counts = np.bincount(codes)
    gaps = np.array([missing.as_number(cell) for cell in distinct])
    numbers = {k: read_number(distinct[k], point) for k in np.flatnonzero(~gaps)}
    if len(numbers) <= _FEW_LEVELS and all(_POINT.fullmatch(distinct[k]) for k in numbers):
        numbers = {k: read_number(distinct[k].strip("() "), point) for k in numbers}
    votes: Counter[str] = Counter()
    for k, number in numbers.items():
        if number is not None and number.value != 0:
            votes[number.unit] += counts[k]
    currencies = [unit for unit in votes if is_currency(unit)]
    unit = max(currencies or votes, key=votes.__getitem__, default="")
    values = np.full(len(distinct), np.nan)
    for k, number in numbers.items():
        # 0 needs no unit, and money keeps its meaning without the sign. 0.5 beside 50% does not.
        if number and (
            number.unit == unit or number.value == 0 or (currencies and not number.unit)
        ):
            values[k] = number.value
    stray = np.isnan(values) & ~gaps
    if stray.any() and name not in table.errors:
        rows = np.flatnonzero(stray[codes])
        cell = clean(distinct[codes[rows[0]]])
        more = f" ({counted(len(rows), 'cell')} of this column cannot be read)" * (len(rows) > 1)
        table.errors[name] = Notice(
            f"{table.locations.cell(rows[0], name)}: expected a number"
            f"{f' in {unit}' if unit else ''}, found {quoted(cell)}{more}.",
            advise("Fix the cell, or pass {}.", na_values=[cell[:60]]),
            advise("If the column holds labels, pass {}.", categorical=[name]),
        )
    return values[codes], unit


def _labels(column: _Column, missing: Missing) -> pd.Categorical:
    coded = column.cells.cast(pa.large_string()).dictionary_encode()
    labels = coded.dictionary
    # Identifiers are many, and few of them need cleaning or can stand for missing.
    odd = pc.match_substring_regex(labels, r"[^!-~]|e0$")
    odd = pc.or_(odd, pc.is_in(pc.ascii_lower(labels), pa.array(missing.labels, labels.type)))
    cleaned = [missing.label(cell) for cell in labels.filter(odd).to_pylist()]
    labels = pc.replace_with_mask(labels, odd, pa.array(cleaned, labels.type))
    levels = labels.drop_null().unique().sort()
    positions = pc.index_in(labels, levels).fill_null(-1).to_numpy()
    codes = positions[coded.indices.to_numpy()]
    return pd.Categorical.from_codes(codes, pd.Index(levels.to_pylist()))
