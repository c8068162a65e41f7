"""Large arrays reach local workers as mapped files, so that memory holds them once for all."""

import mmap
from collections.abc import Sequence
from pathlib import Path
from pickle import PickleBuffer
from typing import Any

import cloudpickle
import numpy as np

_LARGE_BYTES = 2**23


class SharedArrays:
    """Writes each large array to `folder` once, however many pickles hold it.

    An array must not change between two of them.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Each array is kept, so that no other can take its address.
        self._written: dict[Path, np.ndarray] = {}

    def dumps(self, value: Any) -> tuple[bytes, list[Path]]:
        """The arguments of `loads`."""
        files = []

        def stays_inside(buffer: PickleBuffer) -> bool:
            content = np.frombuffer(buffer.raw(), np.uint8)
            if len(content) < _LARGE_BYTES:
                return True
            files.append(path := self._folder / f"{content.ctypes.data}-{len(content)}")
            if path not in self._written:
                path.write_bytes(content.data)
                self._written[path] = content
            return False

        return cloudpickle.dumps(value, buffer_callback=stays_inside), files


def loads(pickled: bytes, files: Sequence[Path]) -> Any:
    """The value. What this process writes to its arrays, no other sees."""

    def mapped(path: Path) -> mmap.mmap:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

    return cloudpickle.loads(pickled, buffers=map(mapped, files))
