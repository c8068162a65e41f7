"""Excel and OpenDocument workbooks."""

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


def read_workbook(path: Path, options: DataOptions) -> Table:
    """Read the chosen sheet, or else the only one that holds a table of numbers."""
    calamine = import_extra("python_calamine", "formats", "Reading workbooks")
    with reading(path, calamine.CalamineError), path.open("rb") as stream:
        try:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        except calamine.PasswordError:
            raise DataError(f"{path.name} has a password. Save a copy without one.") from None
        name = _choose_sheet(book, calamine, path.name, options.sheet)
        cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    margin = min((_first_filled(row) for row in cells), default=0)
    rows = (Record(i + 1, [*map(cell_text, row[margin:])]) for i, row in enumerate(cells))
    table = read_grid(rows, path.name, options)
    if len(book.sheet_names) > 1:
        table.steps.insert(0, f"The sheet {quoted(name)} was read.")
    return table


def _first_filled(row: list[Any]) -> int:
    return next((j for j, value in enumerate(row) if value != ""), len(row))


def _choose_sheet(book: Any, calamine: Any, source: str, wanted: str | None) -> str:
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
    tables = [name for name in shown if _count_numbers(book, name) >= _FEWEST_NUMBERS]
    if len(tables) > 1:
        raise DataError(
            f"{source} has numbers on several sheets: {listed(tables)}.",
            advise("Choose one, as in {}.", sheet=tables[0]),
        )
    return (tables or shown)[0]


def _count_numbers(book: Any, name: str) -> int:
    """The numbers near the top of a sheet, in rows that hold more than one."""
    rows = book.get_sheet_by_name(name).to_python(nrows=_JUDGED_ROWS)
    counts = (sum(bool(any_number(cell_text(value))) for value in row[:100]) for row in rows)
    return sum(count for count in counts if count > 1)
