"""Batch samplers: what joins each row of a batch, for models that learn from pairs or groups."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from pythae_bf.api import IntArray, Rows


class BatchSampler(ABC):
    """Gives each row of a batch `size - 1` partners. It keeps no state, so resuming is exact.

    Parameters
    ----------
    rows : Rows
        The rows that the batches come from.
    size : int, default=2
        How many rows a group has, with the one that it starts from.
    """

    def __init__(self, rows: Rows, size: int = 2) -> None:
        self.rows, self.size = rows, size

    def lack(self) -> str | None:
        """What the training rows would need for this sampler, and how to give it, if anything."""
        return None

    @abstractmethod
    def partners(self, index: IntArray, rng: np.random.Generator) -> IntArray | Rows:
        """The positions of the partners, (len(index), size - 1), or new rows in that order.

        Parameters
        ----------
        index : array of int
            The positions in `rows` that the groups start from.
        rng : numpy.random.Generator
            The only source of random numbers. It follows from the seed, the epoch and the step.
        """


class Groups(BatchSampler):
    """Rows that share a value of `data.group`, such as a patient's visits or an object's views.

    Partners are distinct where the group is large enough. A lone row is its own partner.

    Parameters
    ----------
    rows : Rows
        The rows that the batches come from.
    size : int, default=2
        How many rows are drawn from a group.
    """

    def __init__(self, rows: Rows, size: int = 2) -> None:
        super().__init__(rows, size)
        groups = np.arange(len(rows)) if rows.groups is None else rows.groups
        _, self._group, self._count = np.unique(groups, return_inverse=True, return_counts=True)
        self._members = np.argsort(self._group, kind="stable")
        self._first = np.cumsum(self._count) - self._count
        self._place = np.argsort(self._members) - self._first[self._group]

    def lack(self) -> str | None:
        if self.rows.groups is None:
            return "groups of rows. Name the column that marks them in data.group"
        return (
            None
            if self._count.max() > 1
            else "groups of two or more rows, but every group has just one row"
        )

    def partners(self, index: IntArray, rng: np.random.Generator) -> IntArray:
        group = self._group[index, None]
        others = np.maximum(self._count[group] - 1, 1)
        steps = 1 + (rng.integers(others) + np.arange(self.size - 1)) % others
        place = (self._place[index, None] + steps) % self._count[group]
        return self._members[self._first[group] + place]


class FactorPairs(Groups):
    """Each row with a new one in which some true factors are drawn anew (Locatello et al. 2020).

    It needs data that can be made on demand, such as `sprites`. Other data is paired by its groups.

    Parameters
    ----------
    rows : Rows
        The rows that the batches come from.
    changed : int or None, default=1
        How many factors are drawn anew. With None, each pair takes from one to all but one.
    """

    def __init__(self, rows: Rows, changed: int | None = 1) -> None:
        super().__init__(rows)
        self.changed = changed

    def lack(self) -> str | None:
        factors = self.rows.factors
        if factors is None or factors.sampler is None:
            lack = super().lack()
            return (
                lack
                and "pairs of rows. These come from data that is generated on demand, such as "
                f"sprites, or {lack}"
            )
        if (self.changed or 1) >= len(factors.names):
            return (
                "pairs that share a factor, but the number of true factors is only "
                f"{len(factors.names)}"
            )
        return None

    def partners(self, index: IntArray, rng: np.random.Generator) -> IntArray | Rows:  # type: ignore[override]
        factors = self.rows.factors
        if factors is None or factors.sampler is None:
            return super().partners(index, rng)
        values = factors.values[index]
        changed = self.changed or rng.integers(1, values.shape[1], size=(len(index), 1))
        anew = rng.random(values.shape).argsort(axis=1) < changed
        values = np.where(anew, factors.sampler.sample_factors(len(index), rng), values)
        x = factors.sampler.observe(values, rng)
        return replace(self.rows.take(index), x=x, observed=None, labels=None, factors=None)


class Labelled(BatchSampler):
    """Each row with one that has a label, so that a few labels reach every step.

    Parameters
    ----------
    rows : Rows
        The rows that the batches come from.
    """

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        known = np.zeros((0, 1)) if rows.labels is None else ~np.isnan(rows.labels)
        self._labelled = np.flatnonzero(known.any(axis=1))

    def lack(self) -> str | None:
        return None if len(self._labelled) else "labels. Name their columns in data.labels"

    def partners(self, index: IntArray, rng: np.random.Generator) -> IntArray:
        if not len(self._labelled):  # Held-out rows may have none.
            return index[:, None]
        return rng.choice(self._labelled, (len(index), 1))
