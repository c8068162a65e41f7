"""The rule for all output: replace or remove only what we wrote, and nobody has changed since."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pythae_bf._utils.files import digest_of, remove, write_atomic
from pythae_bf._utils.messages import listed
from pythae_bf._utils.paths import cache_folder
from pythae_bf._utils.versioned import read_json
from pythae_bf.errors import FolderError
from pythae_bf.notices import Advice, Notice

FORMAT_VERSION = 1
RECORD = ".pythae-bf-files.json"
"""In a folder of output, the SHA-256 of each file as we wrote it."""

OVERWRITE = {"overwrite": True}

Files = Mapping[str, str | bytes]


def write_folder(
    folder: str | os.PathLike[str], files: Files, overwrite: bool, outdated: Iterable[str] = ()
) -> list[Path]:
    """Write `files`, by their relative paths, and remove those that are `outdated`."""
    root = Path(folder).expanduser()
    return _write(root, files, outdated, root / RECORD, overwrite)


def write_beside(path: Path, files: Files, overwrite: bool) -> None:
    """Write `files` in the folder of `path`. That is the user's, so the record is in the cache."""
    key = hashlib.sha256(bytes(path.parent.resolve() / path.name)).hexdigest()[:32]
    _write(path.parent, files, (), cache_folder() / "written" / f"{key}.json", overwrite)


def refuse_losses(folder: Path, foreign: Iterable[str], overwrite: bool) -> None:
    """Stop before files that are not ours, or no longer as we wrote them, are replaced."""
    there = sorted(name for name in foreign if os.path.lexists(folder / name))
    for path in (folder / name for name in there if (folder / name).is_dir()):
        raise FolderError(
            f"{path} is a folder, but a file of that name must be written. Move the folder, or "
            "write somewhere else."
        )
    if there and not overwrite:
        they = "it" if len(there) == 1 else "them"
        raise FolderError(
            Notice(
                f"{folder} holds {listed(there, 30)}, which this command did not write or which "
                f"someone has changed since. Nothing was replaced. Move {they} away, or write "
                "somewhere else.",
                Advice(f"To replace {they}, pass {{}}.", OVERWRITE),
                code="not_ours",
            )
        )


def _write(
    folder: Path, files: Files, outdated: Iterable[str], record: Path, overwrite: bool
) -> list[Path]:
    for home in {home for name in files for home in (folder / name).parents if home.is_file()}:
        raise FolderError(
            f"{home} is a file, but a folder of that name is needed. Move the file, or write "
            "somewhere else."
        )
    content = {name: own.encode() if isinstance(own, str) else own for name, own in files.items()}
    new = {name: [hashlib.sha256(own).hexdigest()] for name, own in content.items()}
    gone = [name for name in outdated if name not in files]
    known: dict[str, list[str]] = {}
    with suppress(FolderError):  # Without a record, no file counts as ours.
        known = read_json(record, FolderError, version=FORMAT_VERSION, parse=lambda r: r["files"])
    either = known | {name: [*known.get(name, ()), *own] for name, own in new.items()}

    def is_ours(name: str) -> bool:
        path = folder / name
        return path.is_file() and (
            not path.stat().st_size or digest_of(path) in either.get(name, ())
        )

    refuse_losses(folder, (name for name in [*files, *gone] if not is_ours(name)), overwrite)
    _note(record, either)  # If the writing is cut short, both the old and the new files are ours.
    for name, own in content.items():
        write_atomic(folder / name, own)
    for name in gone:
        remove(folder, name)
    _note(record, {name: own for name, own in (known | new).items() if name not in gone})
    return [folder / name for name in files]


def _note(record: Path, digests: Mapping[str, list[str]]) -> None:
    with suppress(OSError, FolderError):  # A cache may be read-only. The next write then asks.
        write_atomic(record, json.dumps({"format_version": FORMAT_VERSION, "files": digests}))
