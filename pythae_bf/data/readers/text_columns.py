"""Turning whole columns of text into numbers or labels.

A column is held as its cells joined by `JOINER`, which costs about a byte for each character and
lets one search settle a question about all of them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, flag, listed, quoted
from pythae_bf.api import FloatArray
from pythae_bf.data.options import DataOptions
from pythae_bf.data.readers.cells import (
    LARGEST_EXACT,
    Missing,
    any_number,
    clean,
    is_currency,
    read_number,
)
from pythae_bf.data.table import Locations, Table

JOINER = "\0"

_SAMPLED_CELLS = 400
_FEW_LEVELS = 12
_PLAIN_SAMPLE = re.compile(r"[-+\d.,eE\0]*")
_ONLY_DIGITS = re.compile(r"[\d\0 ]*")
_LEADING_ZERO = re.compile(r"\0 *0\d")
# Could be a fraction or a group of thousands: 1.234 or 12,500.
_AMBIGUOUS = re.compile(r"[.,]\d{3}(?![\deE])")
_UNGROUPED = re.compile(r"\0 *-?\d{4,} *(?=\0|$)")
_BARE_WHOLE = re.compile(r"\0 *-?[1-9]\d{0,2} *(?=\0|$)")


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


@dataclass
class _Column:
    name: str
    content: bytes | bytearray
    point: str | None = None
    """The decimal mark that the column itself proves."""

    def text(self) -> str:
        """Every cell with the joiner before it."""
        return self.content.decode(errors="surrogatepass")


def joined(cells: Iterable[str]) -> bytes:
    """Cells as a piece of a column. Pieces can be concatenated."""
    return (JOINER + JOINER.join(cells)).encode(errors="surrogatepass")


def read_columns(
    names: Sequence[str],
    contents: list[bytearray],
    rows: int,
    locations: Locations,
    options: DataOptions,
    separator: str | None = None,
) -> Table:
    """Decide what each column holds, and convert it. Empties `contents`, to free their memory."""
    missing = Missing(options.na_values)
    table = Table(locations, np.empty((rows, 0)), list(names), missing_codes=missing.codes)
    numeric = []
    for name, content in zip(names, contents, strict=True):
        column = _Column(name, content)
        text = column.text()
        if _holds_numbers(text, missing):
            column.point = _proven_point(text)
            numeric.append(column)
        else:
            table.labels[name] = _labels(text.split(JOINER)[1:], missing)
    contents.clear()

    proven = sorted({column.point for column in numeric if column.point})
    agreed = options.decimal or (proven[0] if len(proven) == 1 else None)
    table.numbers = np.empty((rows, len(numeric)), order="F")
    units: dict[str, list[str]] = {}
    for position, column in enumerate(numeric):
        text, column.content = column.text(), b""
        table.numeric[column.name] = position
        point = options.decimal or column.point or agreed
        point = point or _guess_point(table, column.name, text, separator)
        table.numbers[:, position], unit = _convert(table, column.name, text, point, missing)
        if unit:
            units.setdefault(unit, []).append(column.name)
    for unit, having in units.items():
        table.steps.append(
            f"The unit {quoted(unit)} was taken off the numbers in {listed(having)}."
        )
    if agreed == ",":
        table.steps.append("The comma was read as the decimal mark.")
    elif len(proven) > 1 and options.decimal is None:
        commas = [column.name for column in numeric if column.point == ","]
        table.warnings.append(
            f"{locations.source} has decimal points, but {listed(commas)} were read with decimal "
            "commas. If such a column holds lists or labels, pass it to --categorical."
        )
    return table


def _holds_numbers(text: str, missing: Missing) -> bool:
    if _PLAIN_SAMPLE.fullmatch(text, 0, 2000):
        # Dates such as 2024-01-31 and 31.01.2024 have the same characters.
        first = [cell for cell in text[:200].split(JOINER)[:-1] if cell][:4]
        if len(first) == 4 and all(map(any_number, first)):
            return True
    cells = [cell for cell in text.split(JOINER) if cell not in missing.exact]
    sample = Counter(cells[:: max(1, len(cells) // _SAMPLED_CELLS)])
    sample = Counter({cell: n for cell, n in sample.items() if not missing.as_number(cell)})
    if not sample:  # nothing but gaps, which are levels if there are several spellings
        return len(_labels(text.split(JOINER), missing).categories) < 2
    numbers = {cell: number for cell in sample if (number := any_number(cell))}
    units = {number.unit for number in numbers.values()}
    are_levels = len(sample) <= min(_FEW_LEVELS, sample.total() / 2)
    if len(units - {""}) > (1 if are_levels else max(4, len(numbers) // 4)):
        return False  # a number and a word, as in addresses or in "1 year", "2 years"
    if sum(sample[cell] for cell in numbers) * 2 >= sample.total():
        return True
    # Mostly one word, such as ND for a value below the limit of detection, among measurements.
    return len(sample) - len(numbers) <= 2 and len(numbers) >= 8


def _proven_point(text: str) -> str | None:
    present = [mark for mark in ".," if mark in text]
    proven = [mark for mark in present if _PROOFS[mark].search(text)]
    if len(proven) == 2:  # the rarer spelling will be reported as stray
        return max(proven, key=lambda mark: len(_PROOFS[mark].findall(text)))
    if proven:
        return proven[0]
    return next((_OTHER[mark] for mark in present if _REPEATED[mark].search(text)), None)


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
                f"{where}: the comma in {quoted(cell)} was read as setting off thousands. "
                "If it is the decimal mark, pass --decimal comma."
            )
        return "."
    if mark == "," or separator == ";" or (text.count(".") > 3 and _BARE_WHOLE.search(text)):
        table.errors[name] = (
            f"{where}: {quoted(cell)} may be a fraction or a number in the thousands. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )
    return "."


def _convert(
    table: Table, name: str, text: str, point: str, missing: Missing
) -> tuple[FloatArray, str]:
    """The numbers of a column, and their unit. Notes any fault, and keeps a code's spelling."""
    values, unit = _convert_plain(text, point, missing), ""
    if values is None:
        values, unit = _convert_any(table, name, text.split(JOINER)[1:], point, missing)
    is_code = "." not in text and "," not in text and _LEADING_ZERO.search(text)
    is_long = (np.abs(values) >= LARGEST_EXACT).any() and _ONLY_DIGITS.fullmatch(text)
    if is_code or is_long or name in table.errors:
        table.labels[name] = _labels(text.split(JOINER)[1:], missing)
    return values, unit


def _convert_plain(text: str, point: str, missing: Missing) -> FloatArray | None:
    """The quick way, for a column that holds nothing but bare numbers and gaps."""
    if "_" in text or _OTHER[point] in text:  # Python would read 1_000 as a number
        return None
    text = text.replace(",", ".")
    for _ in range(2):  # one pass misses every second cell of a run of empty ones
        text = text.replace(JOINER * 2, f"{JOINER}nan{JOINER}")
    cells = (text + "nan" * text.endswith(JOINER)).split(JOINER)[1:]
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        cells = ["nan" if cell in missing.exact else cell for cell in cells]
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        return None


def _convert_any(
    table: Table, name: str, cells: list[str], point: str, missing: Missing
) -> tuple[FloatArray, str]:
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    counts = np.bincount(codes)
    gaps = np.array([missing.as_number(cell) for cell in distinct])
    numbers = {k: read_number(distinct[k], point) for k in np.flatnonzero(~gaps)}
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
        cell = clean(cells[rows[0]])
        more = f" ({counted(len(rows), 'cell')} of this column cannot be read)" * (len(rows) > 1)
        table.errors[name] = (
            f"{table.locations.cell(rows[0], name)}: expected a number"
            f"{f' in {unit}' if unit else ''}, found {quoted(cell)}{more}. Fix the cell, or pass "
            f"{flag('na-value', cell[:60])}; if the column holds labels, "
            f"{flag('categorical', name)}."
        )
    return values[codes], unit


def _labels(cells: list[str], missing: Missing) -> pd.Categorical:
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    return pd.Categorical([missing.label(cell) for cell in distinct])[codes]
