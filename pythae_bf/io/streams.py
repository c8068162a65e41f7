"""Opening a file that may be compressed, whatever its name."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from pythae_bf._utils.text import decode as decode
from pythae_bf.errors import DataError

_HEAD_BYTES = 4096
# pandas and pyarrow go by the suffix, and browsers unpack a download without renaming it.
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(pa.input_stream(file, "zstd")),
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, and decompress it if it is compressed.

    Parameters
    ----------
    path : Path
        It may be compressed by gzip, bzip2, xz or zstd, whatever its name.
    """
    with reading(path, OSError, EOFError, zlib.error, lzma.LZMAError), path.open("rb") as file:
        opener = next((o for m, o in _DECOMPRESSORS.items() if file.peek().startswith(m)), None)
        with file if opener is None else opener(file) as stream:
            yield stream


def refuse_compressed(path: Path) -> None:
    """For a format whose reader must seek in the file itself."""
    with path.open("rb") as file:
        if file.peek().startswith(tuple(_DECOMPRESSORS)):
            raise DataError(
                f"{path.name} is compressed, and its format cannot be read that way. Unpack "
                "it, and pass that file."
            )


def first_bytes(path: Path) -> bytes:
    """The first 4,096 bytes of a file.

    Parameters
    ----------
    path : Path
        As for `open_bytes`.
    """
    with open_bytes(path) as stream:
        return stream.read(_HEAD_BYTES)


@contextmanager
def reading(path: Path, *errors: type[BaseException]) -> Iterator[None]:
    """Turn the errors of a library that cannot read a file into a `DataError`.

    Parameters
    ----------
    path : Path
        The file that the block reads.
    *errors : type
        What the library raises for a damaged file.
    """
    try:
        yield
    except DataError:
        raise
    except PermissionError:
        raise DataError(f"{path}: you have no permission to read this file.") from None
    except errors as error:
        if getattr(error, "errno", None):  # the system's fault, such as a full disk
            raise DataError(f"{path} cannot be read: {error}.") from None
        raise DataError(
            f"{path.name} is damaged or cut short ({str(error).strip().rstrip('.'):.200}). "
            "Copy or export it again."
        ) from None
