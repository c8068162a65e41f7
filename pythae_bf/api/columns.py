"""What a model knows of its data's columns: their types, their scaling and their values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from pythae_bf.api.arrays import FloatArray

ColumnType = Literal["continuous", "binary", "ordinal", "count", "categorical"]
MOST_LEVELS = 50
COUNT_MATRIX_COLUMNS = 30
"""So many columns of counts are a matrix, as of genes, whose rows each have a depth."""
WIDE_TABLE_COLUMNS = 500
"""With more, a table is wide: statistics of all pairs of its features would cost too much."""


@dataclass(frozen=True)
class Columns:
    """Facts about some features, with an entry for each. One entry stands for all pixels.

    A value in the model's units is (v - center) / scale, where v is the value in the file's
    units, or log(1 + that / `log_unit`) if `logged`. The facts from `mean` to `shares` are in
    the file's units. They are measured on the training rows before a model is built.

    Parameters
    ----------
    names, types : tuple
        Each feature's name, and its `ColumnType`.
    center, scale, logged : tuple
        The scaling.
    mean, low, high : tuple of float, default=()
        The mean, the least value and the greatest.
    """

    names: tuple[str, ...]
    types: tuple[ColumnType, ...]
    center: tuple[float, ...]
    scale: tuple[float, ...]
    logged: tuple[bool, ...]
    category: tuple[str | None, ...]
    """For a feature that marks one level of a category, the column that it came from."""
    mean: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    whole: tuple[bool, ...] = ()
    """Whether every value is a whole number."""
    levels: tuple[tuple[float, ...], ...] = ()
    """The distinct values in rising order. Empty for a count, and where there are over 50."""
    shares: tuple[tuple[float, ...], ...] = ()
    """The share of rows at each of `levels`."""

    recognised: tuple[ColumnType, ...] = ()
    """As `types`, but where the user gave none, the type that the values suggest."""
    log_unit: tuple[float, ...] = ()
    """What a logged value is divided by first. Empty where that is 1 for all."""
    depth: bool = True
    """False where the total of a row's counts may be a trait, however many they are."""
    views: tuple[str, ...] = ()
    """The kind of measurement that each feature is, such as RNA or protein. Empty for one kind."""

    @classmethod
    def unscaled(cls, names: Sequence[str]) -> Self:
        """Continuous features whose units are the model's.

        Parameters
        ----------
        names : sequence of str
            The features.
        """
        n = len(names)
        types: Any = ("continuous",) * n
        return cls(tuple(names), types, (0.0,) * n, (1.0,) * n, (False,) * n, (None,) * n)

    @property
    def modelled(self) -> tuple[ColumnType, ...]:
        """Each feature's type, as given or else as recognised."""
        return self.recognised or self.types

    @property
    def is_count_matrix(self) -> bool:
        """Whether so many features are counts that a row's total is taken as its depth."""
        return self.depth and self.modelled.count("count") >= COUNT_MATRIX_COLUMNS

    def __len__(self) -> int:
        return len(self.names)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # It cannot change, and for thousands of features a copy takes a second.

    def take(self, positions: Sequence[int]) -> Self:
        """The facts of some of the features.

        Parameters
        ----------
        positions : sequence of int
            Which features, counted from 0.
        """
        facts = {name: fact for name, fact in vars(self).items() if isinstance(fact, tuple)}
        taken: Any = {name: own and tuple(own[j] for j in positions) for name, own in facts.items()}
        return replace(self, **taken)

    def to_units(self, x: FloatArray) -> FloatArray:
        """Values in the file's units, as a new array of the precision of `x`.

        Parameters
        ----------
        x : ndarray of shape (rows, features)
            Floats in the model's units.
        """
        values = x * np.array(self.scale, x.dtype) + np.array(self.center, x.dtype)
        if any(self.logged):
            finite = np.minimum(values, np.log(np.finfo(x.dtype).max) - 8)
            np.expm1(finite, out=values, where=np.array(self.logged))
            values *= np.array(self.log_unit or 1, x.dtype)
        return values
