"""Rows that are read on demand."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pythae_bf.api import IntArray, Rows, RowStore

_SLAB_VALUES = 2**22
_SAMPLED_ROWS = 2048


@dataclass(frozen=True)
class MappedArray:
    """An npy file, memory-mapped. Unlike a `numpy.memmap`, it pickles without its data."""

    path: Path

    @functools.cached_property
    def array(self) -> np.ndarray:
        return np.asarray(np.load(self.path, mmap_mode="r"))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __getitem__(self, index: Any, /) -> np.ndarray:
        return np.array(self.array[index])


@dataclass(frozen=True)
class LazyRows:
    """Rows of `row_shape`, which `transform` makes from those of `store` when asked."""

    store: Any
    transform: Callable[[Any], np.ndarray]
    row_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.store.shape[0], *self.row_shape)

    def __getitem__(self, index: Any, /) -> np.ndarray:
        rows = np.arange(*index.indices(self.shape[0])) if isinstance(index, slice) else index
        if np.ndim(rows) == 0:
            return self[np.array([rows])][0]
        if len(rows) == 0:
            return np.empty((0, *self.row_shape), dtype=np.float32)
        return self.transform(self.store[rows])


class Decoded(ABC):
    """Images that are slow to get and may be broken, so are all decoded once, before any use."""

    key: str
    """Changes whenever the decoded images would."""

    @abstractmethod
    def take(self, rows: IntArray) -> "Decoded":
        """Some of the images."""


def subset(store: Any, rows: Any) -> Any:
    """Some rows of a store. A lazy one stays lazy."""
    return store.take(rows) if isinstance(store, Decoded) else Rows(store, ()).take(rows).x


def slabs(store: RowStore, rows: IntArray | None = None) -> Iterator[np.ndarray]:
    """The rows of a store in order, all by default, in pieces of a few megabytes."""
    rows = np.arange(store.shape[0]) if rows is None else rows
    step = max(1, _SLAB_VALUES // int(np.prod(store.shape[1:])))
    for start in range(0, len(rows), step):
        yield np.asarray(store[rows[start : start + step]])


def spread_rows(store: RowStore, among: IntArray | None = None) -> IntArray:
    """Evenly spaced positions, of all or of those `among`, so few that their rows fit in memory."""
    among = np.arange(store.shape[0]) if among is None else among
    fitting = max(2, 8 * _SLAB_VALUES // int(np.prod(store.shape[1:])))
    count = min(len(among), _SAMPLED_ROWS, fitting)
    return among[np.linspace(0, len(among) - 1, count).astype(np.intp)]


def gathered(store: RowStore) -> np.ndarray:
    """All rows of a store in one array."""
    array = np.empty(store.shape, np.asarray(store[np.arange(1)]).dtype)
    start = 0
    for slab in slabs(store):
        array[start : start + len(slab)] = slab
        start += len(slab)
    return array
