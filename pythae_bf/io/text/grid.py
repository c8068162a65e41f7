"""From rows of text, out of a text file or a sheet, to a table."""

import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pythae_bf._utils.messages import counted, first_few, quoted
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.options import DataOptions
from pythae_bf.io.readers import find_preamble
from pythae_bf.io.table import Locations, Table, made_up_names, unique_names
from pythae_bf.io.text.cells import Missing, any_number, clean
from pythae_bf.io.text.layout import (
    Block,
    Body,
    Heading,
    Record,
    count_notes,
    find_heading,
    is_note,
    is_summary,
    is_total,
)
from pythae_bf.io.text.parser import Parser
from pythae_bf.io.text.text_columns import read_columns
from pythae_bf.notices import Notice, advise

_HEAD_ROWS = 150
_TAIL_ROWS = 30
_BUFFERED_CELLS = 2**21
_CHUNK_CELLS = 2**17


def read_grid(
    rows: Iterable[Record], source: str, options: DataOptions, parser: Parser | None = None
) -> Table:
    """Read the rows of a sheet, or those of a text file's `parser`."""
    unit, separator = ("row", None) if parser is None else ("line", parser.separator)
    where = f"{source}, {unit}"
    rest = _not_empty(dropwhile(lambda row: row.line <= (options.skip_rows or 0), rows))
    head = _read_head(rest, source)
    words = [v for vs in options.missing_by_column.values() for v in vs if not any_number(v)]
    missing, known = Missing([*options.missing_everywhere, *words]), None
    if not options.as_is and options.header is not False:
        known = find_preamble(head, source)
    if known is None:
        body = Body.of(head, missing)
        heading = find_heading(head, body, options.header, options.skip_rows is not None, where)
        names = _names(heading, body, separator)
        _check_header(heading, head, body, names, where, separator)
    else:
        heading, names = (
            Heading(head[: known.first], known.header, []),
            [*map(clean, known.header.cells)],
        )
        body = Body.of([known.header, *head[known.end :]], missing)
        head = [*heading.titles, known.header, *head[known.end :]]
        if known.footer is not None:
            options = options.model_copy(update={"skip_footer": known.footer})
    held = options.skip_footer or min(_TAIL_ROWS, 4 + _BUFFERED_CELLS // body.width)
    if parser is not None:
        header = heading.header.cells if heading.header else []
        header = [*header, *names[len(header) :]][: len(names)]
        sample = [row.cells for row in head[heading.size :][-20:] if len(row.cells) == len(names)]
        rest = _not_empty(parser.blocks(header, held, sample))
    footer: list[Record] = []
    data = _without_footer(chain(head[heading.size :], rest), body, names, held, options, footer)
    columns, lines, skipped = _gather(data, names, heading.header, where, source)
    if not lines:
        raise DataError(f"{source} has no rows of data below its headings.")

    warnings: list[str] = []
    names = unique_names(names, source, warnings) if heading.header else made_up_names(len(names))
    locations = Locations(source, unit, np.array(lines))
    table = read_columns(names, columns, len(lines), locations, options, separator)
    table.named = heading.header is not None
    table.warnings += warnings
    if not table.named and options.header is None:
        finding = (
            f"{source} seems to have no header, so its first row was read as data and the columns "
            "are called x1, x2, ..."
        )
        advice = advise("If that row holds names, pass {}.", header=True)
        table.warnings.append(Notice(finding, advice, code="no_header"))
    for kind, left_out in (("above", heading.titles), ("within", skipped), ("below", footer)):
        if left_out:
            shown = first_few([row.excerpt() for row in left_out], 5 if kind == "below" else 1)
            finding = f"Left out {counted(len(left_out), unit)} {kind} the table"
            cells = f", starting at {unit} {left_out[0].line}: {shown}."
            table.steps.append(Notice(finding, code="lines_left_out", cells=cells))
    table.warnings += [
        Notice(
            f"{where} {record.line} was left out as a second row of headings",
            code="second_heading",
            cells=f": {record.excerpt()}.",
        )
        for record in heading.units
    ]
    table.about_columns = _about_columns([*heading.titles, *heading.units], names, body)
    if known is not None:
        known.finish(table, footer)
    if options.skip_footer is not None:
        return table
    summaries = [record.line for record in footer if body.numbers_and_words(record)[0]]
    if _ends_in_sums(table):
        table, summaries = table.take(np.arange(len(table) - 1)), [lines[-1]]
    if summaries:
        finding = f"{where} {summaries[0]} was left out as a summary of the rows above it."
        advice = advise("If it is an observation, pass {}.", skip_footer=0)
        table.warnings.append(Notice(finding, advice, code="summary_row"))
    _warn_of_subtotals(table)
    return table


def _about_columns(records: list[Record], names: list[str], body: Body) -> pd.DataFrame | None:
    """The rows of headings that give each column a label, by their own names."""
    label, side = Missing([]).label, min([*body.text, len(names) - 1]) * bool(body.text)
    rows = {
        clean(record.cells[side]) or f"row {record.line}": [*map(label, record.cells)]
        for record in records
        if len(record.cells) == len(names) < 2 * len(record.filled())
    }
    return pd.DataFrame(rows, names, dtype=object) if rows else None


def _not_empty(rows: Iterable[Any]) -> Iterator[Any]:
    after_gap = False
    for row in rows:
        is_filled = isinstance(row, Block) or any(map(str.strip, row.cells))
        if is_filled:
            yield row._replace(after_gap=True) if after_gap and isinstance(row, Record) else row
        after_gap = not is_filled


def _read_head(records: Iterator[Record], source: str) -> list[Record]:
    head, rows, cells = [], 0, 0
    for record in records:
        limits.check_size(source, 1, len(record.cells))
        head.append(record)
        cells += len(record.cells)
        rows += not record.is_comment
        if rows >= _HEAD_ROWS or (cells > _BUFFERED_CELLS and len(head) >= 8):
            break
    if not head:
        raise DataError(
            f"{source} is empty.",
            advise("Export it again. If you passed {}, check its value.", skip_rows=None),
        )
    return head


def _names(heading: Heading, body: Body, separator: str | None) -> list[str]:
    """A name for each column, empty where the header gives none."""
    if heading.header is None:
        return [""] * body.width
    names = [clean(cell) for cell in heading.header.cells]
    if names[0].startswith("# ") or (names[0] == "#" and len(names) > body.width):
        # numpy writes its header as a comment
        names = [names[0][2:], *names[1:]] if names[0] != "#" else names[1:]
    elif separator == " " and names[0].startswith("#"):
        names[0] = names[0][1:] or names[0]
    rows = [record for record in body.sample if record.line > heading.header.line]
    if len(names) == body.width - 1 and _start_with_row_names(rows, separator):
        return ["", *names]  # R writes no name above its row names
    return names


def _check_header(
    heading: Heading,
    head: list[Record],
    body: Body,
    names: list[str],
    where: str,
    separator: str | None,
) -> None:
    """Blame the line of names where the rows agree with each other, and none agrees with it."""
    rows = [row for row in head[heading.size :] if not row.is_comment][:20]
    if heading.header is None or len(rows) < 2 or any(len(r.cells) != body.width for r in rows):
        return
    beyond = any(cell.strip() for row in rows for cell in row.cells[len(names) :])
    if not beyond and not any(names[body.width :]):
        return
    has_points = any("." in cell for row in rows for cell in row.cells)
    if separator == "," and beyond and body.width <= 2 * len(names) and not has_points:
        return  # decimal commas without quotes would do that too, which `_ragged` explains
    line = heading.header.line
    raise DataError(
        f"{where} {line}: this heading has {counted(len(names), 'name')} "
        f"({heading.header.excerpt()}), and the rows below it have {body.width:,} cells. Give each "
        "column a name.",
        advise("If the heading is not part of the table, pass {}.", skip_rows=line),
    )


def _start_with_row_names(rows: list[Record], separator: str | None) -> bool:
    firsts = [record.cells[0] for record in rows]
    if len(set(firsts)) < len(firsts) or not any(record.cells[-1].strip() for record in rows):
        return False
    if separator != "," or not all(re.fullmatch(r"-?\d+", cell) for cell in firsts):
        return True
    # A decimal comma without quotes also makes one cell too many.
    return bool((np.diff([int(cell) for cell in firsts]) == 1).all())


def _without_footer(
    rows: Iterable[Record | Block],
    body: Body,
    names: list[str],
    held: int,
    options: DataOptions,
    footer: list[Record],
) -> Iterator[Record | Block]:
    """The rows of the table. Those below it, of the last `held`, end up in `footer`."""
    tail: deque[Any] = deque()
    for row in rows:
        tail.append(row)  # a block is followed by `held` single rows, which push it out
        if len(tail) > held:
            yield tail.popleft()
    if options.skip_footer is None:
        size = -1
        while size < (size := len(footer)):  # totals may stand below the notes, or above them
            for _ in range(0 if options.as_is else count_notes(tail, body, names)):
                footer.insert(0, tail.pop())
            while tail and (is_note(tail[-1], body) or is_summary(tail[-1], body)):
                footer.insert(0, tail.pop())
    if options.skip_footer:
        footer += tail
    else:
        yield from tail


def _gather(
    rows: Iterable[Record | Block], names: list[str], header: Record | None, where: str, source: str
) -> tuple[Iterator[tuple[pa.Array, ...]], "array[int]", list[Record]]:
    """The pieces of each column, the line of each row, and the comments and repeated headers."""
    width = len(names)
    needed = max((j + 1 for j, name in enumerate(names) if name), default=width)
    parts: list[Iterator[pa.Array]] = []
    lines, skipped = array("q"), []
    pending: list[str] = []

    def flush() -> None:
        limits.check_size(source, len(lines), width)
        count = len(pending) // width
        by_column = pa.array(pending, pa.string()).take(
            np.arange(len(pending)).reshape(count, width).T.ravel()
        )
        parts.append(by_column.slice(j * count, count) for j in range(width))
        pending.clear()

    for row in rows:
        if isinstance(row, Block):
            lines.frombytes(
                np.arange(row.line, row.line + len(row.columns[0]), dtype="q").tobytes()
            )
            flush()
            # Popped, so that a column's text is freed once it has been read.
            parts.append(map(deque.popleft, [deque(row.columns)] * width))
            continue
        cells = row.cells
        is_comment = len(cells) < needed and row.is_comment
        if is_comment or (header and cells == header.cells and not cells[-1].strip().isdigit()):
            skipped.append(row)
            continue
        if len(cells) != width:
            if len(cells) < needed or any(map(str.strip, cells[width:])):
                raise _ragged(row, width, where)
            cells = (cells + [""] * width)[:width]
        pending += cells
        lines.append(row.line)
        if len(pending) >= max(_CHUNK_CELLS, min(32 * width, _BUFFERED_CELLS)):
            flush()
    flush()
    return zip(*parts, strict=True), lines, skipped


def _ragged(record: Record, width: int, where: str) -> DataError:
    cure = (
        "Put quotes around any cell that contains the separator, such as a number with a decimal "
        "comma"
        if len(record.cells) > width
        else "Write a separator for each empty cell too, and check that the file is complete"
    )
    return DataError(
        f"{where} {record.line}: expected {counted(width, 'cell')}, found {len(record.cells):,} "
        f"({record.excerpt()}). {cure}.",
        advise("If the row stands above the table, pass {}.", skip_rows=None),
        advise("If it stands below, pass {}.", skip_footer=None),
        advise("If the columns are split wrongly, pass {}.", separator=None),
    )


def _ends_in_sums(table: Table) -> bool:
    """Whether the last row, though it has no label, adds up the others."""
    if len(table) < 5:
        return False
    last = table.numbers[-1]
    columns = np.flatnonzero(np.isfinite(last) & (last != 0))[:50]
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.array([np.nansum(table.numbers[:-1, j]) for j in columns])
        # A total has several terms, and centred columns add up to minus their last entry.
        several = [np.count_nonzero(np.nan_to_num(table.numbers[:-1, j])) > 2 for j in columns]
        agree = np.isclose(sums, last[columns], rtol=1e-3, atol=0) & np.array(several, dtype=bool)
    return bool(agree.sum() >= 2 and agree.mean() > 0.6)


def _warn_of_subtotals(table: Table) -> None:
    for name, cells in islice(table.labels.items(), 2):
        for label in cells.categories[:10_000]:
            if is_total(label):
                row = int(np.argmax(cells == label))
                finding = f"{table.source} has a row that is labelled as a total."
                cells = (
                    f" {table.locations.cell(row, name)}: the row {quoted(label)} was read as an "
                    "observation. If it adds up other rows, delete it."
                )
                table.warnings.append(Notice(finding, code="subtotal", cells=cells))
                return
