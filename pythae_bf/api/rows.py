"""Data as models and evaluators see it: numbers in the model's units."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from pythae_bf.api.arrays import BoolArray, FloatArray, IntArray
from pythae_bf.api.columns import Columns
from pythae_bf.api.design import Design

# The most rows and cells. A table's likelihoods make many copies, which should fit in the cache.
_TABLE_CHUNK, _IMAGE_CHUNK = (4096, 2**19), (256, 2**21)
_MASK_CELLS = 2**25


class RowStore(Protocol):
    """A numpy array, or anything that reads rows on demand like one. It must pickle."""

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, features) or (rows, channels, height, width)."""

    def __getitem__(self, index: Any, /) -> Any:
        """The rows at an array of positions, as a numpy array."""


class FactorSampler(Protocol):
    """A source that can make an observation for any values of its true factors."""

    def sample_factors(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Independent draws of the factors, (count, factors).

        Parameters
        ----------
        count : int
            How many draws.
        rng : np.random.Generator
            The only source of chance.
        """

    def observe(self, factors: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One observation per row of `factors`, (count, *shape).

        Parameters
        ----------
        factors : ndarray of shape (count, factors)
            Values of the true factors.
        rng : np.random.Generator
            The only source of chance.
        """


@dataclass(frozen=True)
class Factors:
    """The true factors of some rows.

    Parameters
    ----------
    names : tuple[str, ...]
        One for each factor.
    values : ndarray of shape (rows, factors)
        Classes are coded 0, 1, ...
    discrete : tuple[bool, ...]
        Whether each factor is a class.
    sampler : FactorSampler, default=None
        Makes new observations, for metrics that intervene on a factor.
    """

    names: tuple[str, ...]
    values: FloatArray
    discrete: tuple[bool, ...]
    sampler: FactorSampler | None = None


@dataclass(frozen=True)
class Condition:
    """One condition, and the columns of `Rows.conditions` that hold it.

    Parameters
    ----------
    name : str
        The column's name in the data.
    columns : tuple of int
        One for a number. A category takes one per level, of which one is 1.
    levels : tuple[str, ...], default=None
        The levels of a category.
    """

    name: str
    columns: tuple[int, ...]
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Rows:
    """Rows of a table, or images, scaled as the model takes them.

    Parameters
    ----------
    x : RowStore of shape (rows, *shape)
        Float32, with missing cells filled with the column's mean. It may be read lazily: index it
        with an array of positions, or use `chunks`.
    features : tuple[str, ...]
        The names of the cells of a flattened row.
    observed : ndarray, default=None
        False at the missing cells. None if no cell is missing. For more than 33 million cells of
        a sparse table it is read lazily, like `x`; in a chunk it is always an array.
    conditions : ndarray of shape (rows, condition_dim), default=None
        What a conditional model is given.
    condition_layout : tuple[Condition, ...], default=()
        Which columns of `conditions` hold which condition.
    factors : Factors, default=None
        The true factors, where they are known.
    columns : Columns, default=None
        The features' types and scaling. With None they are continuous, in the file's units.
    groups : ndarray of shape (rows,), default=None
        A code for each row's value of `data.group`.
    labels : ndarray of shape (rows, labels), default=None
        The columns of `data.labels`: classes counted from 0, or standardised numbers, with NaN
        where a row has none.
    label_layout : tuple[Condition, ...], default=()
        The name of each column of `labels`, and its levels if it is a class.
    design : Design, default=Design()
        How the rows depend on each other, and which features are tied.
    """

    x: RowStore
    features: tuple[str, ...]
    observed: BoolArray | None = None
    conditions: FloatArray | None = None
    condition_layout: tuple[Condition, ...] = ()
    factors: Factors | None = None
    columns: Columns | None = None
    groups: IntArray | None = None
    labels: FloatArray | None = None
    label_layout: tuple[Condition, ...] = ()
    design: Design = field(default_factory=Design)

    @classmethod
    def from_array(cls, x: Any, **parts: Any) -> Rows:
        """Rows from an array that needs no scaling. Features are called x1, x2, ...

        Parameters
        ----------
        x : array-like of shape (rows, *shape)
            The values.
        **parts
            Any other fields of `Rows`.
        """
        values = np.asarray(x, dtype=np.float32)
        names = tuple(f"x{j + 1}" for j in range(math.prod(values.shape[1:])))
        return cls(values, **{"features": names, **parts})

    def __len__(self) -> int:
        return self.x.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row: (features,) or (channels, height, width)."""
        return tuple(self.x.shape[1:])

    @property
    def is_image(self) -> bool:
        """Whether a row is (channels, height, width)."""
        return len(self.shape) == 3

    def flat(self) -> FloatArray:
        """All of `x` in memory, as (rows, features)."""
        x = self.x if isinstance(self.x, np.ndarray) else self.x[np.arange(len(self))]
        return x.reshape(len(self), len(self.features))

    def take(self, index: IntArray | slice) -> Rows:
        """Some of the rows. Lazy rows stay lazy.

        Parameters
        ----------
        index : ndarray or slice
            Their positions.
        """
        lazy = not isinstance(self.x, np.ndarray)
        if lazy and isinstance(index, slice):
            index = np.arange(*index.indices(len(self)))
        observed: Any = self.observed
        if observed is not None:
            large = lazy and np.asarray(index).size * len(self.features) > _MASK_CELLS
            stays_lazy = large and not isinstance(observed, np.ndarray)
            observed = Subset(observed, np.asarray(index)) if stays_lazy else observed[index]
        return replace(
            self,
            x=Subset(self.x, np.asarray(index)) if lazy else self.x[index],
            observed=observed,
            conditions=None if self.conditions is None else self.conditions[index],
            groups=None if self.groups is None else self.groups[index],
            labels=None if self.labels is None else self.labels[index],
            design=self.design.take(index),
            factors=self.factors and replace(self.factors, values=self.factors.values[index]),
        )

    def chunks(self) -> Iterator[Rows]:
        """The rows in order, in pieces that are small enough for one forward pass."""
        most, cells = _IMAGE_CHUNK if self.is_image else _TABLE_CHUNK
        size = max(1, min(most, cells // len(self.features)))
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))


@dataclass(frozen=True)
class Subset:
    """Some rows of a store, read when they are asked for. It is a `RowStore` itself."""

    store: RowStore
    """All rows."""
    positions: IntArray
    """Those that are chosen."""

    @property
    def shape(self) -> tuple[int, ...]:
        """As that of an array."""
        return (len(self.positions), *self.store.shape[1:])

    def __getitem__(self, index: Any, /) -> Any:
        if isinstance(index, tuple):
            return np.asarray(self)[index]
        return self.store[self.positions[index]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.store[self.positions], dtype)
