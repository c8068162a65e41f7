"""The folder that keeps downloads, and unpacked copies of sets too large for memory."""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from pythae_bf._utils.files import atomic_writer
from pythae_bf._utils.paths import CACHE_VARIABLE, cache_folder
from pythae_bf.errors import DataError
from pythae_bf.io.stores import MappedArray


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Hold the lock of a file in the cache, so that one process makes it while others wait."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            yield
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror or error}. Set {CACHE_VARIABLE} to a folder "
            "that has room and can be written."
        ) from None


def file_key(path: Path, part: str = "") -> str:
    """Text that changes when the file does."""
    try:
        status = path.stat()
    except OSError:  # a broken link, which its reader will name
        return str(path)
    return f"{path.absolute()}|{status.st_size}|{status.st_mtime_ns}|{part}\n"


def unpacked(
    key: str, shape: tuple[int, ...], dtype: np.dtype, slabs: Callable[[], Iterable[np.ndarray]]
) -> MappedArray:
    """An array on disk, written from `slabs` of its rows unless `key` is there already."""
    name = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:24]
    path = cache_folder() / "unpacked" / f"{name}.npy"
    with writing(path):
        if not path.is_file():
            size = math.prod(shape) * dtype.itemsize
            if size > shutil.disk_usage(path.parent).free:
                raise DataError(
                    f"The data unpacks to {size / 1e9:,.1f} GB, for which {path.parent} "
                    f"has no room. Set {CACHE_VARIABLE} to a folder with more space."
                )
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            with atomic_writer(path) as stream:
                np.lib.format.write_array_header_1_0(stream, header)
                if sum(stream.write(slab.tobytes()) for slab in slabs()) != size:
                    raise DataError(
                        "The file holds less data than its header declares. Copy the file again."
                    )
    return MappedArray(path)
