"""Folders and archives: the files in them."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from pythae_bf.errors import DataError
from pythae_bf.io.streams import first_bytes, open_bytes, reading

MAX_ARCHIVE_BYTES = 2**31
"""What an archive may unpack to, since that is held in memory."""


def is_hidden(name: str) -> bool:
    """Whether a path is one that a system or an editor left behind."""
    parts = [part for part in PurePosixPath(name).parts if part != ".."]
    return any(p.startswith(".") or p in ("__MACOSX", "Thumbs.db", "desktop.ini") for p in parts)


def folder_files(folder: Path) -> dict[str, Path]:
    """The files below a folder, by relative path. Links are followed, each folder once.

    Parameters
    ----------
    folder : Path
        Its hidden files are left out.
    """
    files: dict[str, Path] = {}
    seen = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        here = Path(root)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        files |= {prefix + name: here / name for name in sorted(names) if not is_hidden(name)}
    return files


def archive_files(path: Path) -> dict[str, Callable[[], bytes]]:
    """A reader for each file in a zip or tar archive. Nothing is written to disk."""
    files: dict[str, Callable[[], bytes]] = {}
    total = 0
    with reading(path, tarfile.TarError, zipfile.BadZipFile, zlib.error, RuntimeError):
        for name, size, read in _members(path):
            total += size
            if total > MAX_ARCHIVE_BYTES:
                raise DataError(
                    f"{path.name} unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GB. Unpack it, "
                    "and pass the folder or the file."
                )
            if not is_hidden(name):
                files[PurePosixPath(name).as_posix()] = partial(bytes, read())
    return files


def unpack(files: Mapping[str, Callable[[], bytes]], folder: Path) -> Path:
    """Write an archive's files into a new folder."""
    folder.mkdir()
    for name, read in files.items():
        path = unpacked_path(folder, name)
        with reading(path, OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(read())
    return folder


def unpacked_path(folder: Path, name: str) -> Path:
    """Where `unpack` puts a file. No name can lead out of the folder."""
    return folder.joinpath(*(re.sub(r"^\.\.$|[\\:]", "_", part) for part in name.split("/")))


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    if first_bytes(path).startswith(b"PK"):
        with zipfile.ZipFile(path) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, partial(zipped.read, info)
        return
    with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, member.size, content.read
