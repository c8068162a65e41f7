"""What holds between the rows or the columns of a table, and is no factor."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from pythae_bf.api.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Dependence:
    """How rows depend on each other.

    Parameters
    ----------
    kind : {"series", "groups"}
        Whether neighbours in time are alike, or the rows of one group.
    groups : ndarray of shape (rows,)
        A code for each row's group, or for its block of a series.
    order : ndarray of shape (rows,)
        Each row's position in time, or else in the file.
    """

    kind: Literal["series", "groups"]
    groups: IntArray
    order: IntArray

    def take(self, index: IntArray | slice) -> Self:
        """That of some of the rows.

        Parameters
        ----------
        index : ndarray or slice
            Their positions.
        """
        return replace(self, groups=self.groups[index], order=self.order[index])


@dataclass(frozen=True)
class Tie:
    """Features that determine each other by construction.

    Parameters
    ----------
    kind : {"copy", "total", "product", "indicators", "shares"}
        A copy on another scale; a total, mean or weighted sum; a product or ratio; the levels of
        one category; or the parts of a whole.
    features : tuple of int
        Their positions.
    derived : int, default=None
        The one of them that adds nothing to the others, such as the copy or the total.
    """

    kind: Literal["copy", "total", "product", "indicators", "shares"]
    features: tuple[int, ...]
    derived: int | None = None


@dataclass(frozen=True)
class Design:
    """How the rows depend on each other, and which columns are tied.

    Reading proposes it, and the user can state it. The split, the null and the intervals follow it.
    """

    dependence: Dependence | None = None
    """None for independent rows."""
    ties: tuple[Tie, ...] = ()
    """The features that determine each other by construction."""
    reason: str = ""
    """A clause that says why the rows are taken so."""
    weights: FloatArray | None = None
    """(rows,): sampling weights with a mean of 1, or None if all rows count alike."""

    @property
    def kind(self) -> Literal["independent", "series", "groups"]:
        """How the rows are taken."""
        return "independent" if self.dependence is None else self.dependence.kind

    @property
    def series(self) -> Dependence | None:
        """The dependence, if the rows are a series."""
        return self.dependence if self.kind == "series" else None

    @property
    def derived(self) -> list[int]:
        """The positions of the features that add nothing to others: copies and totals."""
        return [tie.derived for tie in self.ties if tie.derived is not None]

    def take(self, index: IntArray | slice) -> Self:
        """That of some of the rows.

        Parameters
        ----------
        index : ndarray or slice
            Their positions.
        """
        weights = None if self.weights is None else self.weights[index]
        dependence = self.dependence and self.dependence.take(index)
        return replace(self, dependence=dependence, weights=weights)

    def row_weights(self, rows: int) -> FloatArray:
        """The `weights`, or ones.

        Parameters
        ----------
        rows : int
            How many rows there are.
        """
        return np.ones(rows) if self.weights is None else self.weights

    def blocks(self, rows: int) -> IntArray:
        """A code from 0 for each row. Those with one code must stay together in any resampling.

        Parameters
        ----------
        rows : int
            How many rows there are.
        """
        codes = np.arange(rows) if self.dependence is None else self.dependence.groups
        return np.unique(codes, return_inverse=True)[1]
