"""Cutting lines of text into cells.

pyarrow parses a run of regular lines at once. Where it meets anything else, such as a comment or a
short row, `csv` reads that run again row by row, and so can name the line.
"""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from pythae_bf.errors import DataError
from pythae_bf.io.text.cells import Missing, any_number
from pythae_bf.io.text.layout import Block, Record
from pythae_bf.io.text.text_columns import are_decimals

_BLOCK_CELLS = 2**19
_BLOCK_ROWS = 2**15


@dataclass
class Parser:
    """Reads on through `lines`, which have no line ends. `number` is that of the next."""

    lines: Iterator[str]
    separator: str
    source: str
    typed: bool = True
    """Whether columns that start with plain decimals may be parsed straight to floats."""
    number: int = 1

    def records(self, first: Iterable[str] = ()) -> Iterator[Record]:
        """A row at a time, starting with some lines that were taken `first`."""
        spanned: list[str] = []

        def watched() -> Iterator[str]:
            for line in chain(first, self.lines):
                spanned.append(line)
                yield (line.replace("\t", " ").strip() if self.separator == " " else line) + "\n"

        try:
            for cells in csv.reader(watched(), delimiter=self.separator, skipinitialspace=True):
                if len(spanned) > 1 and self._swallows_rows(spanned, cells):
                    raise csv.Error
                start, self.number = self.number, self.number + len(spanned)
                spanned.clear()
                yield Record(start, cells)
        except csv.Error:
            raise DataError(
                f'{self.source}, line {self.number}: a quote (") opens a cell and is not closed in '
                "that row. Close or remove it."
            ) from None

    def blocks(
        self, header: list[str], held: int, sample: list[list[str]]
    ) -> Iterator[Record | Block]:
        """The rest, in bulk. The last `held` rows of each run come singly: they may be a footer.

        The columns that hold plain decimals in the rows of `sample` come as floats where they can.
        """
        count = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // len(header))
        columns = zip(*sample, strict=True) if self.typed and count > 2 * held else ()
        floats = {
            str(j): pa.float64()
            for j, first in enumerate(columns)
            if not any_number(header[j]) and are_decimals(first)
        }
        while lines := list(islice(self.lines, count)):
            end = self.number + len(lines)
            cells = self._parse(lines, header, floats) if len(lines) > 2 * held else None
            if cells is not None:
                yield Block(self.number, [pa.concat_arrays(c.chunks) for c in cells[:-held]])
                self.number, lines = end - held, lines[-held:]
            for record in self.records(lines):
                yield record
                if self.number >= end:
                    break

    def _parse(
        self, lines: list[str], header: list[str], floats: dict[str, Any]
    ) -> pa.Table | None:
        """The cells, if each line is one full row and none is blank or the header."""
        # Unlike `csv`, pyarrow does not pass over padding.
        padding = (b"\t", b"  ", b" \n", b"\n ") if self.separator == " " else (b' "',)
        pieces, quotes = [], False
        # In pieces, since the page faults of one large string cost more than its copying.
        for start in range(0, len(lines), 128):
            piece = "\n".join(["", *lines[start : start + 128], ""]).encode()
            if not self.separator.isascii() or any(p[-1:] in piece and p in piece for p in padding):
                return None
            pieces.append(piece)
            quotes |= b'"' in piece
        names = [str(j) for j in range(len(header))]
        size = min(2**30, max(2**20, 256 * max(map(len, lines))))  # to stay in the CPU's cache
        try:
            cells = arrow_csv.read_csv(
                pa.BufferReader(b"".join(pieces)),
                arrow_csv.ReadOptions(use_threads=False, block_size=size, column_names=names),
                arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=quotes),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()) | floats,
                    null_values=list(Missing([]).exact),
                ),
            )
        except pa.ArrowInvalid:
            return self._parse(lines, header, {}) if floats else None
        suspects = pa.array(np.arange(len(cells)))
        for j, name in enumerate(header):
            column = cells[j].take(suspects).combine_chunks()
            if str(j) in floats:
                suspects = suspects.filter(column.is_null())
            else:
                texts = pc.utf8_trim_whitespace(column)
                suspects = suspects.filter(pc.is_in(texts, pa.array(["", name.strip()])))
            if not len(suspects):
                return cells if len(cells) == len(lines) else None
        return None

    def _swallows_rows(self, spanned: list[str], cells: list[str]) -> bool:
        """Whether a cell runs over several lines by a stray quote, and not by design."""
        if "".join(spanned).count('"') % 2 and cells[-1].endswith("\n"):
            return True
        each_a_row = all(line.count(self.separator) >= len(cells) - 1 for line in spanned)
        return each_a_row and len(cells) > 2 and self.separator != " "
