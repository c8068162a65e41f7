"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from pythae_bf._utils.text import WESTERN, detect_encoding
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import first_bytes, open_bytes
from pythae_bf.io.table import Table
from pythae_bf.io.text.cells import MISSING_NUMBERS, any_number
from pythae_bf.io.text.grid import read_grid
from pythae_bf.io.text.layout import COMMENT_MARKS
from pythae_bf.io.text.parser import Parser
from pythae_bf.io.text.text_columns import TextNeeded
from pythae_bf.notices import Notice, advise

_FORMATS = (
    "CSV, Excel, SPSS, Stata, SAS, rds, Parquet, Feather, npy, npz, HDF5, h5ad, h5mu, loom, BIOM, "
    "Matrix Market, NIfTI, idx, or a folder of images"
)
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_SNIFFED_LINES = 150
_SNIFFED_CHARACTERS = 2**21
_BLOCK_SIZE = 2**18
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_OTHER_TEXT = re.compile(r'\s*(<!doctype|<html|<\?xml|<table|\[\s*[\[{]|\{\s*"|[\[{]\s*$)', re.I)
# What a spreadsheet saves when it has opened each whole line as one cell.
_WHOLLY_QUOTED = re.compile(r'"(?=.*[,;\t])((?:[^"]|"")++)"\s*')
_CONTROL = re.compile(r"[\x01-\x08\x0b\x0e-\x19\x1c-\x1e]")


def text_encoding(start: bytes) -> str | None:
    """The Unicode encoding to try on a file that starts so, or None if it is not text."""
    while any(0xD8 <= byte <= 0xDB for byte in start[-2:]):  # half a character of UTF-16
        start = start[:-4]
    # UTF-8 may have been cut within a character too, so only the whole file can rule it out.
    encoding = detect_encoding(start).replace(WESTERN, "utf_8")
    text = start.decode(encoding, "replace")
    is_binary = len(_CONTROL.findall(text)) > len(text) / 50 or text.count("\0") > len(text) / 5
    return None if is_binary else encoding.replace("_", "-")


def read_text(path: Path, options: DataOptions) -> Table:
    """Read a text table in whichever encoding it has, and refuse any other file.

    Parameters
    ----------
    path, options : Path and DataOptions
        The file, and the data section.
    """
    start = first_bytes(path)
    if (encoding := text_encoding(start)) is None or start.startswith(b"%PDF"):
        raise DataError(
            f"{path.name} is not in a format that pythae-bf can read. Save it as {_FORMATS}."
        )
    return read_delimited(path, encoding, options)


def read_delimited(path: Path, encoding: str, options: DataOptions) -> Table:
    """Read a text table.

    Parameters
    ----------
    path, encoding : Path and str
        The file, and the encoding to assume unless the options name one.
    options : DataOptions
        The data section.
    """
    try:
        return _read(path, options.encoding or encoding, "strict", options)
    except UnicodeError as error:
        if options.encoding or encoding != "utf-8":
            raise DataError(
                f"{path.name} is not valid {options.encoding or encoding} ({error}).",
                advise("Name its encoding with {}.", encoding=None),
            ) from None
    # Five bytes mean nothing in this encoding, and must not make two names equal.
    table = _read(path, WESTERN, "backslashreplace", options)
    finding = f"{path.name} is not UTF-8, so it was read as Windows-1252."
    cure = "If names or labels look wrong, pass {}, such as cp1250, cp1251, shift_jis or gbk."
    table.warnings.append(Notice(finding, advise(cure, encoding=None), code="encoding"))
    return table


def _read(
    path: Path, encoding: str, errors: str, options: DataOptions, typed: bool = True
) -> Table:
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors) as text:
        lines: Iterator[str] = chain.from_iterable(_lines(text, path.name))
        head = [*islice(lines, options.skip_rows or 0), *_first_lines(lines)]
        if head and _OTHER_TEXT.match(head[0]):
            raise DataError(
                f"{path.name} holds HTML, XML or JSON, not a plain table. Export it as CSV."
            )
        separator = options.separator
        if head and (declared := _DECLARED.fullmatch(head[0])):
            separator, head[0] = separator or declared[1], ""
        lines, sample = chain(head, lines), head[options.skip_rows or 0 :]
        if len(sample) > 1 and all(map(_WHOLLY_QUOTED.fullmatch, sample)):
            lines, sample = map(_unquoted, lines), [*map(_unquoted, sample)]
        separator = separator or _find_separator(sample)
        _check_size(path, separator)
        previous = csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
        try:
            parser = Parser(lines, separator, path.name, typed and options.decimal != ",")
            table = read_grid(parser.records(), path.name, options, parser)
        except TextNeeded:
            table = None
        finally:
            csv.field_size_limit(previous)
    if table is None:
        return _read(path, encoding, errors, options, typed=False)
    if separator != "," and len(table.names) > 1:
        table.steps.insert(0, f"Columns are separated by {_SEPARATORS.get(separator, separator)}.")
    return table


def _check_size(path: Path, separator: str) -> None:
    """Count lines and cells in the raw bytes, which is many times quicker than reading them."""
    # Spaces may pad a column, so they say nothing of its cells.
    mark = ord(separator if separator != " " and separator.isascii() else "\n")
    lines = marks = 0
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_SIZE):
            codes = np.frombuffer(block, np.uint8)
            lines += int(np.count_nonzero(codes == ord("\n" if b"\n" in block else "\r")))
            marks += int(np.count_nonzero(codes == mark))
            limits.check_size(path.name, max(0, lines - 1), marks // (lines + 1))


def _lines(text: IO[str], source: str) -> Iterator[list[str]]:
    """The lines without their ends, some thousands at a time."""
    while block := text.read(_BLOCK_SIZE) + text.readline(limits.MAX_LINE_CHARACTERS):
        # Files that were joined keep each one's byte-order mark, and DOS ends a file with ^Z.
        if "\0" in block or "\ufeff" in block:
            block = block.replace("\0", "").replace("\ufeff", "")
        lines = block.rstrip("\x1a").split("\n")
        if max(map(len, lines)) >= limits.MAX_LINE_CHARACTERS:
            raise DataError(
                f"{source} has a line of more than {limits.MAX_LINE_CHARACTERS:,} characters, "
                "which is the limit. Check that it is a table."
            )
        yield lines if lines[-1] else lines[:-1]


def _first_lines(lines: Iterator[str]) -> Iterator[str]:
    """Enough lines to judge the file by, however many comments come first."""
    count = size = 0
    for line in lines:
        yield line
        count += not line.startswith(COMMENT_MARKS)
        size += len(line)
        if count >= _SNIFFED_LINES or (size > _SNIFFED_CHARACTERS and size > 6 * len(line)):
            return


def _unquoted(line: str) -> str:
    found = _WHOLLY_QUOTED.fullmatch(line)
    return found[1].replace('""', '"') if found else line


def _cuts_into_words(lines: list[str], separator: str) -> bool:
    """Whether all lines get as many cells, and it is no decimal comma that cuts them."""
    rows = [*csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    is_beside_a_letter = re.compile(rf"[^\d\s][{separator}]|[{separator}]\D").search
    return len({*map(len, rows)}) == 1 and any(map(is_beside_a_letter, lines))


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the lines most evenly, and into most numbers."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)][-60:] or lines

    def merit(separator: str) -> float:
        cut = [line.strip() if separator == " " else f"{line}\n" for line in lines]
        try:
            rows = list(csv.reader(cut, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths or widths.total() * 4 < len(rows):
            return 0
        width, count = widths.most_common(1)[0]
        cells = [cell.strip() for row in rows if len(row) == width for cell in row[:100]]
        plain = sum(cell.lower() in MISSING_NUMBERS or bool(any_number(cell)) for cell in cells)
        # Text holds spaces for other reasons, so they have to do clearly better.
        return count / len(rows) * (1 + 2 * plain / len(cells)) * (0.85 if separator == " " else 1)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    # A character that occurs equally often in every line, the header included, is a separator.
    if any(merits[mark] and _cuts_into_words(lines, mark) for mark in "\t;,|"):
        del merits[" "]
    return max(merits, key=merits.__getitem__) if any(merits.values()) else ","
