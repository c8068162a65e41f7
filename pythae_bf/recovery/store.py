"""The folder in which a suite keeps each method's settings, and a file for each result."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pythae_bf._utils.files import write_atomic
from pythae_bf._utils.versioned import read_json
from pythae_bf.errors import FolderError
from pythae_bf.execution.folder import differences
from pythae_bf.recovery.methods import Method

FORMAT_VERSION = 1
"""It also rises when a family changes, since stored results would then be of other tables."""

RESULTS = "draws"
_METHOD = "method.json"


def record_methods(folder: Path, methods: Sequence[Method], suite: str = "tables") -> None:
    """Store what each method is, and refuse to mix its results with those of another."""
    begun = any(folder.glob(f"{RESULTS}/*/*.json"))
    if folder.is_file() or (any(folder.glob("[!.]*")) and not begun):
        raise FolderError(f"{folder} holds something else than a benchmark. Choose another --out.")
    for stored in folder.glob(f"{RESULTS}/*/{_METHOD}"):
        described = read_result(stored)
        if (other := described.get("suite", "tables")) != suite:
            raise FolderError(f"{folder} holds the benchmark of {other}. Choose another --out.")
        version = described.get("format_version")
        if version != FORMAT_VERSION:
            raise FolderError(
                f"{stored} has format version {version}, and this pythae-bf has {FORMAT_VERSION}. "
                "Use the release that wrote it, or choose another --out."
            )
    for one in methods:
        path = folder / RESULTS / one.label / _METHOD
        ran = any(path.parent.glob("*-*.json")) and path.is_file()
        if ran and (changes := differences(read_result(path).get("settings"), one.settings)):
            raise FolderError(
                f"{folder} holds results of {one.label} with other settings: "
                f"{'; '.join(changes.values())}. Choose another --out, or delete {path.parent}."
            )
        described = {"format_version": FORMAT_VERSION, "suite": suite, "settings": one.settings}
        write_atomic(path, json.dumps(described))


def read_result(path: Path) -> dict[str, Any]:
    return read_json(path, FolderError, "Delete it, and run again.")
