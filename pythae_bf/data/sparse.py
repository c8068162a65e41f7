"""Large sparse tables, of which only a few rows or columns at a time are made dense."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from pythae_bf.api import IntArray, RowStore
from pythae_bf.api.rows import Subset
from pythae_bf.io.stores import slabs
from pythae_bf.io.table import column_blocks

_BAND_ENTRIES = 2**21

Transform = Callable[[np.ndarray, Any], np.ndarray]
"""Maps cells one by one, given them and an index that picks their columns. It must pickle."""


@dataclass(frozen=True)
class SparseRows:
    """A table in which each cell that `matrix` does not store holds its column's `background`.

    Cells pass through `transforms` as they are read. Scaling moves all zeros of a column to one
    value, so it need only be applied to that and to the stored cells.
    """

    matrix: sparse.csr_matrix
    background: np.ndarray
    transforms: tuple[Transform, ...] = ()

    @classmethod
    def of(
        cls, blocks: Iterable[tuple[slice | list[int], np.ndarray]], background: np.ndarray
    ) -> SparseRows:
        """From dense blocks of columns, each with its place in the table."""
        columns, places, counts = np.arange(len(background)), [], [np.zeros(1, int)]
        # These grow in place. Joining pieces would take twice the memory, and leave holes in it.
        data, rows, kind = bytearray(), bytearray(), np.dtype(np.uint16)
        for place, block in blocks:
            usual, cells = background[place, None], block.T
            # NaN may be the background, and is not equal to itself.
            stored = (cells != usual) & ~(np.isnan(cells) & np.isnan(usual))
            found = np.flatnonzero(stored)
            values = cells.take(found)
            with np.errstate(invalid="ignore"):  # counts fit in two bytes, and most else does not
                if kind == np.uint16 and (values.astype(kind) != values).any():
                    data = bytearray(np.frombuffer(data, kind).astype(background.dtype).data)
                    kind = background.dtype
            data += values.astype(kind).tobytes()
            rows += (found % len(block)).astype(np.int32).tobytes()
            counts.append(np.count_nonzero(stored, axis=1))
            places.append(columns[place])
        entries = np.frombuffer(data, kind), np.frombuffer(rows, np.int32)
        starts, order = np.concatenate(counts).cumsum(), np.concatenate(places)
        matrix = sparse.csc_matrix((*entries, starts), (len(block), len(columns)))
        if (order != columns).any():
            matrix = matrix[:, np.argsort(order)]
        return cls(matrix.tocsr(), background)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.matrix.shape)

    @property
    def dtype(self) -> np.dtype:
        return self[:0].dtype

    @property
    def nbytes(self) -> int:
        return int(self.matrix.data.nbytes + self.matrix.indices.nbytes)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any, /) -> Any:
        """What an array would give. Of (slice, columns), only those columns are made dense."""
        rows, columns = index if isinstance(index, tuple) else (index, None)
        if columns is None:
            wanted = np.arange(len(self))[rows] if isinstance(rows, slice) else np.asarray(rows)
            if wanted.ndim == 0:
                return self[wanted[None]][0]
            return self._dense(self.matrix[wanted], np.arange(self.shape[1]))
        if not isinstance(rows, slice):
            return self[rows][(np.arange(len(rows)), columns) if np.ndim(rows) else columns]
        wanted = np.arange(self.shape[1])[columns]
        found = self._dense(self.matrix[:, wanted.ravel()][rows], wanted.ravel())
        return found if wanted.ndim else found[:, 0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def map(self, transform: Transform) -> SparseRows:
        """The table that `transform` makes of this one. They share their memory."""
        return replace(self, transforms=(*self.transforms, transform))

    def columns(self, parts: list[slice], rows: IntArray | None) -> Iterator[np.ndarray]:
        """Each of `parts`, which follow one another, as a dense block of `rows` or of all rows."""
        # Cutting columns out of rows takes a pass over all entries, so many are cut at once.
        step = max(1, len(parts) * _BAND_ENTRIES // max(self.matrix.nnz, 1))
        for at in range(0, len(parts), step):
            own = parts[at : at + step]
            first = own[0].start
            band = self.matrix[:, first : own[-1].stop]
            band = (band if rows is None else band[rows]).tocsc()
            for part in own:
                block = band[:, part.start - first : part.stop - first]
                yield self._dense(block, np.arange(part.start, part.stop))

    def _dense(self, piece: sparse.csr_matrix | sparse.csc_matrix, columns: IntArray) -> np.ndarray:
        """A piece of `matrix` that holds `columns`, as an array in the piece's own order."""
        lines = np.repeat(np.arange(len(piece.indptr) - 1), np.diff(piece.indptr))
        by_row = piece.format == "csr"
        own = columns.take(piece.indices if by_row else lines)
        usual, cells = self.background[columns], piece.data.astype(self.background.dtype)
        for transform in self.transforms:
            usual, cells = transform(usual, columns), transform(cells, own)
        dense = np.empty(piece.shape, usual.dtype, "C" if by_row else "F")
        dense[:] = usual
        dense.ravel("K")[lines * piece.shape[by_row] + piece.indices] = cells
        return dense


def sparse_source(store: Any) -> tuple[SparseRows | None, IntArray | None]:
    """The sparse table whose rows `store` reads, if any, and their positions unless it is all."""
    rows = None
    while isinstance(store, Subset):
        store, rows = store.store, store.positions if rows is None else store.positions[rows]
    return (store, rows) if isinstance(store, SparseRows) else (None, None)


def rearranged(store: RowStore, change: Callable[[np.ndarray], np.ndarray]) -> SparseRows:
    """Sparse rows after `change` has moved cells within their columns, block by block in order."""
    source, rows = sparse_source(store)
    assert source is not None
    plain = replace(source, transforms=())
    blocks = dense_columns(plain if rows is None else Subset(plain, rows))
    moved = SparseRows.of(((part, change(block)) for part, block in blocks), source.background)
    return replace(moved, transforms=source.transforms)


def dense_columns(store: RowStore, cells: int = 2**18) -> Iterator[tuple[slice, np.ndarray]]:
    """A table's columns in blocks of about so many `cells`. Those of an array are views."""
    parts = list(column_blocks(store.shape[0], store.shape[1], cells))
    source, rows = sparse_source(store)
    if source is not None:
        return zip(parts, source.columns(parts, rows), strict=True)
    array = store if isinstance(store, np.ndarray) else store[np.arange(store.shape[0])]
    return ((part, array[:, part]) for part in parts)


def column_range(store: RowStore) -> tuple[np.ndarray, np.ndarray]:
    """The least and the largest value of each column. NaN only where a column has nothing else."""
    low = high = np.asarray(store[np.arange(1)])[0]
    for slab in [store] if isinstance(store, np.ndarray) else slabs(store):
        low, high = np.fmin(low, np.fmin.reduce(slab)), np.fmax(high, np.fmax.reduce(slab))
    return low, high
