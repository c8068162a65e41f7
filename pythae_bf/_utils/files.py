"""Writing files so that a crash leaves the old version or the new one, and text stays text."""

from __future__ import annotations

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pythae_bf.errors import FolderError

if TYPE_CHECKING:
    import pandas as pd

PARTIAL_SUFFIX = ".partial"

# Spreadsheets run a cell that starts with one of these. Quotes already there are matched too,
# so that `unescape_cell` undoes `escape_cell` exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def atomic_writer(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that replaces `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        move(partial, path, blame=path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomic(path: Path, content: str | bytes) -> None:
    """Write text (as UTF-8) or bytes in one step."""
    with atomic_writer(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def move(source: Path, target: Path, *, blame: Path) -> None:
    """Move a file over any that is there. `blame` is the one of the two that the user knows."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except PermissionError as error:
        raise FolderError(
            f"{blame} cannot be replaced ({error.strerror}). If it is open in another program, "
            "such as Excel, close it and repeat the command."
        ) from None


def remove(folder: Path, name: str) -> None:
    """Delete a file, and the folders inside `folder` that this leaves empty."""
    (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def files_in(folder: Path) -> list[str]:
    """The relative path of each file at any depth."""
    paths = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def file_stems(titles: Iterable[str]) -> list[str]:
    """A safe and distinct piece of file name for each title."""
    stems = [re.sub(r"[^a-z0-9]+", "_", str(title).lower()).strip("_")[:60] for title in titles]
    return [
        stem if stem and stems.count(stem) == 1 else f"{stem}-{position + 1}"
        for position, stem in enumerate(stems)
    ]


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def csv_bytes(frame: pd.DataFrame, *, index: bool = True) -> bytes:
    """A table as CSV, with names and text cells escaped by `escape_cell`."""
    if index and frame.shape[1] > len(frame) > 0 and (frame.dtypes == "float64").all():
        return _wide_csv(frame).encode()
    table = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            table.isetitem(position, table.iloc[:, position].map(escape_cell))
    table.columns = [escape_cell(name) for name in table.columns]
    return table.to_csv(index=False, lineterminator="\n").encode()


def _wide_csv(frame: pd.DataFrame) -> str:
    """The same text as pandas writes, which is slow for thousands of columns of numbers."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(escape_cell, [frame.index.name or "index", *frame.columns]))
    for name, row in zip(frame.index, frame.to_numpy(object, na_value=None), strict=True):
        writer.writerow([escape_cell(name), *row])
    return text.getvalue()


def escape_cell(cell: Any) -> Any:
    """Put a quote before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def unescape_cell(cell: str) -> str:
    """The inverse of `escape_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(path: Path, frame: pd.DataFrame, *, index: bool = True) -> None:
    write_atomic(path, csv_bytes(frame, index=index))
