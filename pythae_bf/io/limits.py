"""How much data is taken. Past these sizes, reading stops at once."""

from pythae_bf._utils import memory
from pythae_bf.errors import DataError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 1_000_000_000
"""Of a table, which is held in memory at 8 bytes a cell. Images are not held."""
SPARSE_CELLS = 2**25
"""A sparse matrix with more cells stays sparse. A smaller one is faster to work on when dense."""
MAX_LINE_CHARACTERS = 2**26
MAX_IMAGE_VALUES = 2**22
"""Channels times height times width of one image, after resizing."""
MAX_LEVELS = 1_000
"""Of a categorical feature or condition."""
MAX_ANNOTATION_LEVELS = 100
"""Text with more levels than this is no annotation, unless the user asks for it."""

IN_MEMORY_BYTES = 2**29
"""Images that take more than this stay on disk."""
_SCALED_BYTES = 4


def check_size(source: str, rows: int, columns: int, *, dense: bool = True) -> None:
    """Refuse a table that is past the limits.

    Parameters
    ----------
    source, rows, columns : str, int and int
        Its name for messages, and its size.
    dense : bool, default=True
        Whether it is to be held dense, so that the number of its values counts too.
    """
    if columns > MAX_COLUMNS:
        raise DataError(
            f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save a copy with fewer columns."
        )
    if rows > MAX_ROWS:
        raise DataError(
            f"{source} has more than {MAX_ROWS:,} rows, which is the limit. Save a sample of them."
        )
    if dense and rows * columns > MAX_CELLS:
        raise DataError(
            f"{source} has more than {MAX_CELLS:,} values, which is the limit. Save a part of it, "
            "or save it as an npy file, which can be read in part.",
            *memory.LESS_DATA,
        )


def check_memory(source: str, rows: int, features: int, cell_bytes: int) -> None:
    """Refuse a dense table that does not fit in memory beside its scaled copy."""
    needed, limit = rows * features * (cell_bytes + _SCALED_BYTES), memory.memory_limit()
    if needed > limit:
        raise DataError(
            f"{source}: {rows:,} rows of {features:,} features need "
            f"{memory.shortage(needed, limit)}.",
            *memory.LESS_DATA,
        )
