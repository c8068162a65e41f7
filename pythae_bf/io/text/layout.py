"""Finding the table among the rows of a file: titles, the header, units and footers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pythae_bf._utils.messages import quoted
from pythae_bf.errors import DataError
from pythae_bf.io.table import Table
from pythae_bf.io.text.cells import Missing, any_number, clean, is_non_answer
from pythae_bf.notices import advise

COMMENT_MARKS = ("#", "!")

_MOST_COLUMNS_JUDGED = 300
_TOTAL = re.compile(
    r"(grand |sub-? ?|column )?(totals?|totale|totaal|sum|summe|gesamt|insgesamt|somme|suma|"
    r"合计|合計|总计|итого|всего)( ?\(.*\))? ?:?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|sd|std|stdev|std\.? ?dev\.?|sem|min|max|count|mittelwert|moyenne):?",
    re.IGNORECASE,
)
_RESULT = re.compile(
    r"n\.?d\.?|n/d|bdl|bql|[<>]? ?lo[dq]|unknown|absent|refused|pending|error|failed|undetermined",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[#*©†`]|(source|quelle|note|generated|exported)s?\b|.*:$", re.IGNORECASE)


class Record(NamedTuple):
    """A row of text."""

    line: int
    """The line on which it starts, from 1."""
    cells: list[str]
    """Its cells, as they stand."""
    after_gap: bool = False
    """Whether an empty row came before it."""

    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(COMMENT_MARKS)

    def excerpt(self) -> str:
        return quoted(" ".join(clean(cell) for cell in self.filled()[:20]))


class Block(NamedTuple):
    """Full rows of data, one to a line from `line` on. A column holds text or floats."""

    line: int
    columns: list[pa.Array]


@dataclass(frozen=True)
class Body:
    """What the rows of the table itself look like."""

    width: int
    numeric: dict[int, bool]
    """The columns, of the first few hundred, that mostly hold numbers, and whether with a unit."""
    text: list[int]
    sample: list[Record]
    missing: Missing
    answers: frozenset[str]
    """Words that recur among the numbers, as the ends of a rating scale do."""

    @classmethod
    def of(cls, head: Sequence[Record], missing: Missing) -> "Body":
        """Judged from the first rows of a file, of which the earliest may be titles."""
        head = [record for record in head if not record.is_comment] or head
        later = head[len(head) // 3 :]
        widths = Counter(len(record.cells) for record in later)
        width = max(widths, key=lambda width: (widths[width] * (1 if width > 1 else 0.1), width))
        sample = [record for record in head[1:] or head if len(record.cells) == width][-60:]
        numeric, text = {}, []
        for j in range(min(width, _MOST_COLUMNS_JUDGED)):
            cells = [r.cells[j] for r in sample if not missing.as_number(r.cells[j])]
            numbers = [number for cell in cells if (number := any_number(cell))]
            if numbers and len(numbers) * 2 >= len(cells):
                numeric[j] = sum(bool(number.unit) for number in numbers) * 4 > len(numbers)
            elif len(cells) * 2 >= len(sample):
                text.append(j)
        rows = Counter(cell for row in sample for cell in {row.cells[j] for j in numeric})
        answers = frozenset(cell for cell, count in rows.items() if count > 2)
        return cls(width, numeric, text, sample, missing, answers)

    def numbers_and_words(self, record: Record) -> tuple[list[float], int]:
        """The numbers, and the count of words, that a row has in the numeric columns."""
        numbers, words = [], 0
        for j, has_unit in self.numeric.items():
            if j < len(record.cells) and not self.missing.as_number(record.cells[j]):
                number = any_number(record.cells[j])
                if number and (has_unit or not number.unit):  # not "5 mg" above bare numbers
                    numbers.append(number.value)
                elif record.cells[j] in self.answers or is_non_answer(record.cells[j]):
                    numbers.append(0.0)
                else:
                    words += 1
        return numbers, words

    def is_labelled_like_data(self, record: Record) -> bool:
        """Whether a row has an identifier or a level of the kind that the rows below have."""
        others = [other for other in self.sample if other.line > record.line]
        for j in self.text:
            below = [other.cells[j] for other in others]
            cell = record.cells[j] if j < len(record.cells) else ""
            if cell.strip() and _pattern(cell) in map(_pattern, below):
                return True
        return False

    def is_data(self, record: Record) -> bool:
        numbers, words = self.numbers_and_words(record)
        filled = record.filled()
        columns = len(self.numeric) + len(self.text)
        is_detail = len(filled) <= min(2, columns - 1) and any_number(filled[0]) is None
        spans = len(record.cells) > max(self.numeric) and not filled[0].startswith("# ")
        return spans and not is_detail and len(numbers) >= max(1, words)


def _pattern(label: str) -> str:
    return re.sub(r"\d+", "0", label)


class Heading(NamedTuple):
    """The rows above the data."""

    titles: list[Record]
    header: Record | None
    units: list[Record]

    @property
    def size(self) -> int:
        return len(self.titles) + (self.header is not None) + len(self.units)


class Preamble(NamedTuple):
    """The rows that a tool puts above its data."""

    first: int
    """The position of the first, among the file's rows."""
    end: int
    """The position of the first row of data."""
    header: Record
    """The names of the columns."""
    finish: Callable[[Table, list[Record]], None]
    """Adds what those rows say to the table. It is also given the rows below the table."""
    footer: int | None = None
    """How many rows the format has below its data, if it settles that."""


def find_heading(
    head: list[Record], body: Body, header: bool | None, fixed: bool, where: str
) -> Heading:
    """Tell titles, names and units apart. With `fixed`, the user has skipped the titles."""
    if body.numeric:
        start = next((i for i, record in enumerate(head) if body.is_data(record)), len(head))
    else:
        full = (i for i, record in enumerate(head) if len(record.filled()) * 2 > len(body.text))
        start = next(full, 0) + (header is not False)
    candidates = [i for i in range(start) if _could_name(head[i], body)]
    if header is False:
        return Heading([] if fixed or candidates else head[:start], None, [])
    if fixed:
        if not (header or start > 0 or _names_in_numbers(head[0], body, where)):
            return Heading([], None, [])
        position = 0
    elif candidates:
        block = max((i for i in range(candidates[-1] + 1) if head[i].after_gap), default=0)
        # Group names above the header repeat or have gaps, and so do the units below it.
        position = max(
            (i for i in candidates if i >= block),
            key=lambda i: (len(set(head[i].filled())), not head[i].cells[0].startswith("#")),
        )
    elif start < len(head) and (header or _names_in_numbers(head[start], body, where)):
        position = start
    elif (
        start > 0
        and not is_note(head[start - 1], body)
        and body.numbers_and_words(head[start - 1])[1] > 1
    ):
        position = start - 1  # too few names, which the first row of data will report
    else:
        # Sparse rows before the first full one are data, unless they hold text.
        start = max((i + 1 for i in range(start) if is_note(head[i], body)), default=0)
        return Heading(head[:start], None, [])
    below = head[position + 1 : min(start, position + 4)]
    units = list(takewhile(lambda record: _is_second_heading(record, body), below))
    return Heading(head[:position], head[position], units)


def _is_second_heading(record: Record, body: Body) -> bool:
    """Whether a row below the names holds units or a rule, and no failed measurements."""
    filled = record.filled()
    if all(set(cell) <= set("-–—=:") for cell in filled):
        return True
    numbers, words = body.numbers_and_words(record)
    is_observation = body.is_labelled_like_data(record) or any(map(_RESULT.fullmatch, filled))
    return words > len(numbers) and not is_observation


def _could_name(record: Record, body: Body) -> bool:
    columns = len(body.numeric) + len(body.text)
    filled = len(record.filled())
    if len(record.cells) == 1 and len(body.numeric) > 1:
        return False  # a title above a spectrum
    if len(record.cells) < columns - 1 or filled * 2 < columns or (filled == 1 and columns > 2):
        return False
    return (
        not body.numeric
        or body.numbers_and_words(record)[1] > 0
        or len(record.cells) == body.width - 1
    )


def _names_in_numbers(first: Record, body: Body, where: str) -> bool:
    """Whether a row with numbers is a header, of years, wavelengths or positions."""
    numbers, words = body.numbers_and_words(first)
    others = [record for record in body.sample if record is not first]
    rows = [body.numbers_and_words(record)[0] for record in others]
    steps = np.diff(numbers)
    distinct = len(set(numbers)) == len(numbers)
    whole = all(number.is_integer() for number in numbers)
    ordered = _is_ordered(numbers)
    if words:
        if distinct and (whole or ordered):
            return True
        raise DataError(
            f"{where} {first.line} has both words and numbers where the rows below have numbers, "
            "so it is unclear whether it holds the column names.",
            advise("If it does, pass {}.", header=True),
            advise("If not, pass {}.", header=False),
        )
    if not distinct or not others:
        return False
    if len(first.cells) == body.width - 1:
        return True  # R leaves out the name of its row names
    if not first.cells[0].strip() and all(record.cells[0].strip() for record in others):
        return whole or ordered
    if any(_heads(first.cells[j], [r.cells[j] for r in others]) for j in body.text):
        return True
    if whole and len(rows) > 2 and not any(all(x.is_integer() for x in row) for row in rows):
        return len(numbers) > 3 or numbers == list(range(len(numbers)))
    even = (
        len(numbers) > 2 and np.allclose(steps, steps[0]) and (len(numbers) > 3 or not numbers[0])
    )
    rare = sum(map(_is_ordered, rows)) * 4 < len(rows)
    return bool(ordered and rare and (even or len(numbers) >= 10))


def _is_ordered(numbers: list[float]) -> bool:
    steps = np.diff(numbers)
    return len(numbers) > 1 and bool((steps > 0).all() or (steps < 0).all())


def _heads(cell: str, below: list[str]) -> bool:
    """Whether a word is unlike the labels below it."""
    if cell in below or len(below) < 3 or not cell.strip():
        return False
    if all(re.search(r"\d", other) for other in below):
        return not re.search(r"\d", cell)
    return min(Counter(below).values()) > 2 or bool(
        re.fullmatch(r"id|name|sample|gene|country|label|class", cell.strip(), re.IGNORECASE)
    )


def is_note(record: Record, body: Body) -> bool:
    """Whether a row at the edge of the table is a remark, and no observation."""
    filled = record.filled()
    first = filled[0]
    numbers, words = body.numbers_and_words(record)
    ragged = len(record.cells) != body.width
    if body.missing.as_number(first) or (any_number(first) and " " not in first):
        return False
    if ragged and len(filled) == 1:
        return True
    if _REMARK.match(first) and not (body.numeric and body.is_data(record)):
        return ragged or len(filled) <= 2
    if numbers or not body.numeric:
        return False
    if ragged:  # a row that was cut short starts with its identifier
        return " " in first
    is_sentence = first.count(" ") >= (1 if record.after_gap else 3) or re.search(": |=", first)
    return len(filled) <= 2 and (words == len(filled) == 1 or bool(is_sentence))


def count_notes(tail: Sequence[Record], body: Body, names: Sequence[str]) -> int:
    """How many of the last rows are a block of notes, which may spread over several cells.

    A note fills few cells, and at least half of them are unlike the cells above.
    """
    count = 0
    for size, record in enumerate(reversed(tail), 1):
        above = [row for row in body.sample if row.line < record.line][:30]
        fitting, foreign, new = _fit(record, above, body, names)
        filled = sum(not body.missing.as_number(cell) for cell in record.cells)
        is_sparse = 2 * (filled - foreign - new) < len(body.numeric) + len(body.text) - 1
        is_foreign = foreign >= max(1, fitting) and not _starts_like(record, above, body)
        is_apart = record.after_gap and (foreign + new >= max(1, fitting) or filled == 1)
        if is_note(record, body) or (above and is_sparse and (is_foreign or is_apart)):
            count = size
        elif fitting > new or not is_sparse:
            break
    return count


def _starts_like(record: Record, above: list[Record], body: Body) -> bool:
    """Whether a row starts with an identifier of the kind that those above it have."""
    return 0 in body.text and _pattern(record.cells[0]) in (_pattern(r.cells[0]) for r in above)


def _fit(
    record: Record, above: list[Record], body: Body, names: Sequence[str]
) -> tuple[int, int, int]:
    """How many cells of a row are like those `above`, are unlike them, and are merely new text."""
    fitting = foreign = new = 0
    for j, cell in enumerate(cell.strip() for cell in record.cells[: body.width]):
        if body.missing.as_number(cell):
            continue
        if j >= _MOST_COLUMNS_JUDGED:
            return fitting + len(record.filled()), foreign, new
        patterns = {_pattern(row.cells[j].strip()) for row in above}
        is_value = any_number(cell) or cell in body.answers or is_non_answer(cell)
        if patterns == {""} and any(names) and not "".join(names[j : j + 1]):
            foreign += 1  # it stands beside the table
        elif _pattern(cell) in patterns or (
            j not in body.text and (is_value or _RESULT.fullmatch(cell))
        ):
            fitting += 1
        elif j in body.numeric or (j == 0 and len(patterns) == 1 and len(above) > 9):
            foreign += 1
        else:
            new += 1
    return fitting, foreign, new


def is_total(label: str) -> bool:
    return _TOTAL.fullmatch(label) is not None


def is_summary(record: Record, body: Body) -> bool:
    """Whether a row at the foot of the table holds totals or statistics of the rows above."""
    label = record.filled()[0]
    if any(label in other.cells for other in body.sample if other.line != record.line):
        return False
    other_text = sum(j < len(record.cells) and record.cells[j].strip() != "" for j in body.text)
    return is_total(label) or (_STATISTIC.fullmatch(label) is not None and other_text <= 1)
