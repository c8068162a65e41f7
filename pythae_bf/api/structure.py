"""What holds between the rows or the columns of a table, and is no factor."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from pythae_bf.api.arrays import IntArray


@dataclass(frozen=True)
class Dependence:
    """How rows depend on each other.

    Parameters
    ----------
    kind : {"series", "groups"}
        Whether neighbours in the file are alike, or the rows of one group.
    groups : ndarray of shape (rows,)
        A code for each row's group, or for its block of a series.
    order : ndarray of shape (rows,)
        Each row's position in the file.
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
    kind : {"copy", "total", "indicators", "shares"}
        A copy on another scale; a total, mean or weighted sum; the levels of one category; or the
        parts of a constant sum.
    features : tuple of int
        Their positions.
    derived : int, default=None
        The one of them that adds nothing to the others, such as the copy or the total.
    """

    kind: Literal["copy", "total", "indicators", "shares"]
    features: tuple[int, ...]
    derived: int | None = None
