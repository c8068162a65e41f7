"""Heatmaps as HTML tables, whose names and numbers can be read, searched and copied."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pythae_bf._utils.messages import counted
from pythae_bf.api import FloatArray
from pythae_bf.report.canvas import SIGNED, STRENGTH
from pythae_bf.report.text import fixed, number
from pythae_bf.report.wording import Wording
from pythae_bf.results.format import Table

_MOST_ROWS = 100
_MOST_COLUMNS = 30


@dataclass(frozen=True)
class Cell:
    text: str
    colour: str
    dark: bool
    faint: bool


@dataclass(frozen=True)
class Heatmap:
    """A coloured table. `note` says what was left out of it, and a `blank` one is all zeros."""

    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    note: str
    blank: bool
    labels: Sequence[str] = ()
    """What each row stands for, such as the text of a question."""


def heatmap(
    values: FloatArray,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    signed: bool = False,
    peak: float | None = None,
    note: str = "",
    labels: Sequence[str] = (),
) -> Heatmap:
    """Colour `values`, (rows, columns), from 0 to `peak`, which defaults to the largest."""
    finite = np.where(np.isfinite(values), values, 0)
    peak = peak or float(np.abs(finite).max(initial=0)) or 1.0
    level = np.clip(finite / peak, -1, 1)
    colours = SIGNED((level + 1) / 2, bytes=True) if signed else STRENGTH(level, bytes=True)
    dark = colours[..., :3] @ np.array([0.299, 0.587, 0.114]) < 135
    places = max(0, (2 if peak >= 1 else 1) - math.floor(math.log10(peak)))

    def cell(i: int, j: int) -> Cell:
        value = float(values[i, j])
        text = fixed(value, places) if places <= 5 and peak < 1e6 else number(value, 2)
        text = "0" if value == 0 else text
        colour = f"#{colours[i, j, :3].tobytes().hex()}"
        return Cell(text, colour, bool(dark[i, j]), abs(level[i, j]) < 0.05)

    body = [(name, [cell(i, j) for j in range(len(columns))]) for i, name in enumerate(rows)]
    return Heatmap(list(columns), body, note, bool((values == 0).all()), labels)


def table_heatmap(table: Table, words: Wording) -> Heatmap:
    """An evaluator's own table. Of a large one, the rows and columns with the largest entries."""
    values = table.values.reshape(len(table.rows), len(table.columns))
    rows, columns = table.rows, table.columns
    # A page scrolls down more easily than sideways.
    if len(columns) > max(len(rows), 8):
        values, rows, columns = values.T, columns, rows
    sizes = np.abs(np.nan_to_num(values))
    down = np.sort(np.argsort(-sizes.max(axis=1, initial=0), kind="stable")[:_MOST_ROWS])
    across = np.sort(np.argsort(-sizes.max(axis=0, initial=0), kind="stable")[:_MOST_COLUMNS])
    note = ""
    if len(down) * len(across) < values.size:
        note = (
            f"The table shows the {len(down)} of {counted(len(rows), 'row')} and {len(across)} of "
            f"{counted(len(columns), 'column')} that have the largest entries. All are in "
            "results.json."
        )
    return heatmap(
        values[np.ix_(down, across)],
        [words.name(rows[i]) for i in down],
        [words.name(columns[j]) for j in across],
        signed=bool((values < 0).any()),
        note=note,
        labels=[words.label(rows[i]) for i in down],
    )
