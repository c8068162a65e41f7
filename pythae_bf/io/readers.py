"""Asking the registered readers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pythae_bf import registry
from pythae_bf.api import Reader
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table
from pythae_bf.io.text.layout import Preamble, Record


def read_by_plugin(path: Path, options: DataOptions) -> Any:
    """What the first reader that takes the path makes of it, or None."""
    found = (one.read(path, options) for one in _readers() if one.accepts(path))
    return next((data for data in found if data is not None), None)


def find_preamble(head: Sequence[Record], source: str) -> Preamble | None:
    return next(filter(None, (one.find_preamble(head, source) for one in _readers())), None)


def interpreted(table: Table, options: DataOptions) -> Table:
    for reader in _readers():
        table = reader.interpret(table, options)
    return table


def _readers() -> list[Reader]:
    """The latest first, so that a user's own can stand in for one of ours."""
    entries = sorted(
        registry.entries("reader").values(), key=lambda e: e.origin.name != "pythae-bf"
    )
    return [entry.item() for entry in reversed(entries)]
