"""Excel and OpenDocument workbooks."""

import re
import warnings
import zipfile
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from pythae_bf._utils.messages import listed, quoted, suggest
from pythae_bf.errors import DataError, import_extra
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import reading
from pythae_bf.io.table import Table
from pythae_bf.io.text.cells import any_number, cell_text
from pythae_bf.io.text.grid import read_grid
from pythae_bf.io.text.layout import Record
from pythae_bf.notices import advise

_JUDGED_ROWS = 100
_FEWEST_NUMBERS = 6
_LAST_CELL = re.compile(rb'dimension ref="[A-Z\d]+:([A-Z]+)(\d+)"')

_Rows = dict[int, list[Any]]


def read_workbook(path: Path, options: DataOptions) -> Table:
    """Read the chosen sheet, or else the only one that holds a table of numbers."""
    calamine = import_extra("python_calamine", "formats", "Reading workbooks")
    with reading(path, calamine.CalamineError), path.open("rb") as stream:
        try:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        except calamine.PasswordError:
            raise DataError(f"{path.name} has a password. Save a copy without one.") from None
        rows_of = cache(partial(_rows, book, path))
        name = _choose_sheet(book, calamine, rows_of, path.name, options.sheet)
        cells = rows_of(name)
    margin = min((_first_filled(row) for row in cells.values()), default=0)
    width = max(map(len, cells.values()), default=0)
    rows = (
        Record(
            line,
            [*map(cell_text, row), *[""] * (width - len(row))][margin:],
            after_gap=line > 1 and line - 1 not in cells,
        )
        for line, row in cells.items()
    )
    table = read_grid(rows, path.name, options)
    if len(book.sheet_names) > 1:
        table.steps.insert(0, f"The sheet {quoted(name)} was read.")
    return table


def _rows(book: Any, path: Path, name: str) -> _Rows:
    """The rows of a sheet that are not empty, by their numbers."""
    if _is_mostly_empty(path):
        # calamine would hold every cell up to the furthest, and openpyxl passes over the gaps.
        openpyxl = import_extra("openpyxl", "formats", "Reading workbooks")
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            sheet = openpyxl.load_workbook(stream, read_only=True, data_only=True)[name]
            sheet.reset_dimensions()
            given = enumerate(sheet.iter_rows(values_only=True), 1)
            rows = [(i, ["" if v is None else v for v in row]) for i, row in given if row]
    else:
        with warnings.catch_warnings(action="ignore"):  # about merged cells, which are not used
            rows = [*enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1)]
    return {line: row for line, row in rows if any(value != "" for value in row)}


def _is_mostly_empty(path: Path) -> bool:
    """Whether a sheet of an xlsx file spans more cells than it has bytes."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for part in archive.infolist():
                with archive.open(part) as stream:
                    found = _LAST_CELL.search(stream.read(2000))
                letters, rows = (found[1], int(found[2])) if found else (b"", 0)
                columns = sum(26**k * (letter - 64) for k, letter in enumerate(letters[::-1]))
                if rows * columns > max(part.file_size, 2**20):
                    return True
    return False


def _first_filled(row: list[Any]) -> int:
    return next((j for j, value in enumerate(row) if value != ""), len(row))


def _choose_sheet(
    book: Any, calamine: Any, rows_of: Callable[[str], _Rows], source: str, wanted: str | None
) -> str:
    names: list[str] = book.sheet_names
    if wanted in names:
        return str(wanted)
    if wanted is not None:
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise DataError(f"{source} has no sheet {wanted!r}. {suggest(wanted, names)}")
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ] or names
    if len(shown) == 1:
        return shown[0]
    tables = [name for name in shown if _count_numbers(rows_of(name)) >= _FEWEST_NUMBERS]
    if len(tables) > 1:
        raise DataError(
            f"{source} has numbers on several sheets: {listed(tables)}.",
            advise("Choose one, as in {}.", sheet=tables[0]),
        )
    return (tables or shown)[0]


def _count_numbers(sheet: _Rows) -> int:
    """The numbers near the top of a sheet, in rows that hold more than one."""
    rows = islice(sheet.values(), _JUDGED_ROWS)
    counts = (sum(bool(any_number(cell_text(value))) for value in row[:100]) for row in rows)
    return sum(count for count in counts if count > 1)
