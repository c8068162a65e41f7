"""A table of very many features, such as genes: counts at equal depth, and the informative ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows
from pythae_bf.stats.depth import depth_weights

_MOST_ROWS, _FEWEST_ROWS, _MOST_ENTRIES = 10_000, 500, 2e7
_FEWEST_FOR_DEPTH = 5
"""The total of fewer counts is mostly their signal."""
_GENES, _GENE_CELLS = 2000, 4_000_000
"""So many counts of a view are analysed, and more while they make no more cells than that."""
_USUAL_OVERDISPERSION = 0.1
_FEWEST_DETECTIONS = 5
_ROWS_PER_BIN, _MOST_BINS = 50, 50
_ROWS_PER_POWER = 20
"""In fewer rows, depth may well follow a real factor by chance."""


@dataclass(frozen=True)
class WideTable:
    """A sample of the rows, stored sparsely. Each view's counts are divided by its own depth."""

    LIMIT: ClassVar[float] = 5.0
    """Values are clipped at so many standard deviations. Further out, a few cells would make a
    component of their own. Further in, a rare kind of cell would be lost."""

    rows: Rows
    """The rows, in random order."""
    positions: IntArray
    """Theirs among all that were given."""
    values: sparse.csr_array
    """(rows, features): counts at the usual depth, and other features in the model's units."""
    counts: BoolArray
    """Marks the features that are counts."""
    views: IntArray
    """Each feature's view, numbered from 0."""
    depths: FloatArray
    """(features, views): a row's size factor in a view is its counts times these."""
    sizes: FloatArray
    """(rows, views): the size factors, which are 1 where a view has no depth."""

    @classmethod
    def of(cls, rows: Rows, typed: bool = True) -> Self:
        """Read the rows, a few at a time.

        Parameters
        ----------
        rows : Rows
            Of more than 10,000, or of more than 20 million values above 0, a sample is taken.
        typed : bool, default=True
            Whether counts are taken as such.
        """
        columns, width = rows.columns, len(rows.features)
        counts, views = np.zeros(width, bool), np.zeros(width, int)
        scale, centre = np.ones(width, np.float32), np.zeros(width, np.float32)
        if columns is not None and not rows.is_image:
            counts = (np.array(columns.modelled) == "count") & typed & ~np.array(columns.logged)
            scale[counts], centre[counts] = np.array([columns.scale, columns.center])[:, counts]
            views = pd.factorize(np.array(columns.views))[0] if columns.views else views
        positions = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
        pieces, taken, entries = [], 0, 0
        for chunk in rows.take(positions).chunks():
            x = chunk.flat() * scale + centre
            pieces.append(_compressed(np.rint(x, out=x, where=counts)))
            taken, entries = taken + len(x), entries + pieces[-1].nnz
            if entries > _MOST_ENTRIES and taken >= _FEWEST_ROWS:
                break
        values = sparse.vstack(pieces, format="csr")
        depths = np.zeros((width, views.max() + 1), np.float32)
        for view, weights in enumerate(depths.T):
            own = counts & (views == view)
            if columns is not None and columns.is_count_matrix and own.sum() >= _FEWEST_FOR_DEPTH:
                usual = values.mean(axis=0)[own]
                weights[own] = depth_weights(usual) / max(depth_weights(usual) @ usual, 1e-12)
        sizes = np.where(depths.any(axis=0), (values @ depths).clip(least_size(depths)), 1)
        lines = np.repeat(np.arange(taken, dtype=np.int32), np.diff(values.indptr))
        values.data /= np.where(counts[values.indices], sizes[lines, views[values.indices]], 1)
        return cls(
            rows.take(positions[:taken]), positions[:taken], values, counts, views, depths, sizes
        )

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the variance of each column of `values`."""
        places, size, cells = self.values.indices, self.values.shape, self.values.data.astype(float)
        mean, square = (np.bincount(places, own, size[1]) / size[0] for own in (cells, cells**2))
        variance = square - mean**2
        return mean, np.where(variance > 1e-9 * square, variance, 0)

    @cached_property
    def usable(self) -> BoolArray:
        """Marks the features that vary, are no copy or total, and if counts are not too rare."""
        seen = np.bincount(self.values.indices, minlength=len(self.counts))
        usable = ~self.counts | (seen >= min(_FEWEST_DETECTIONS, len(self.rows) // 4))
        usable[self.rows.design.derived] = False
        return usable & (self.moments[1] > 0)

    @cached_property
    def depth_bins(self) -> IntArray:
        """Numbers the groups of rows that have about one depth. Without depth there is one."""
        bins = np.clip(len(self.rows) // _ROWS_PER_BIN * self.depths.any(), 1, _MOST_BINS)
        return np.argsort(np.argsort(self.sizes.prod(axis=1))) * bins // len(self.rows)

    def overdispersed(self) -> IntArray:
        """The `informative` features, by how much more they vary than counts of their mean do."""
        values, sizes, width = self.values, self.sizes, len(self.counts)
        lines = np.repeat(np.arange(len(sizes), dtype=np.int32), np.diff(values.indptr))
        counts = values.data * sizes[lines, self.views[values.indices]].astype(np.float32)
        mean = np.bincount(values.indices, counts, width) / sizes.sum(axis=0)[self.views]
        # The factorial moment leaves out Poisson's noise, and gives deep rows more weight.
        pairs = np.bincount(values.indices, counts * (counts - 1), width)
        variance = pairs / (sizes**2).sum(axis=0)[self.views] - mean**2 + mean
        return self.informative(variance / (mean + _USUAL_OVERDISPERSION * mean**2).clip(1e-12))

    def informative(self, merit: FloatArray) -> IntArray:
        """In each view, the usable counts of most merit, and all other usable features.

        Parameters
        ----------
        merit : ndarray of shape (features,)
            Higher is better.
        """
        ranks = pd.Series(np.where(self.usable & self.counts, -merit, np.inf)).groupby(self.views)
        most = max(_GENES, _GENE_CELLS // len(self.rows))
        is_kept = ~self.counts | (ranks.rank(method="first").to_numpy() <= most)
        return np.flatnonzero(self.usable & is_kept)

    def logs(self, features: IntArray) -> FloatArray:
        """Some columns as a dense array, with log(1 + x) of those that are counts.

        Parameters
        ----------
        features : ndarray
            Their positions.
        """
        part = self.values[:, features]
        np.log1p(part.data, out=part.data, where=self.counts[features][part.indices])
        return part.toarray()

    def without_depth(self) -> Rows:
        """The overdispersed features as measurements, with depth among the conditions.

        Zeros stay zeros whatever the depth, so dividing by it leaves a trace.
        """
        powers = np.arange(1, min(3, len(self.rows) // _ROWS_PER_POWER) + 1)
        logs = np.log(self.sizes[:, self.depths.any(axis=0)])
        known: list[np.ndarray] = [(logs[:, :, None] ** powers).reshape(len(logs), -1)]
        known.append(self.depth_bins[:, None] == np.arange(1, self.depth_bins.max() + 1))
        known += [] if self.rows.conditions is None else [self.rows.conditions]
        conditions = np.hstack(known).astype(np.float32)
        return replace(
            Rows.from_array(self.logs(self.overdispersed())),
            design=replace(self.rows.design, ties=()),
            conditions=conditions if conditions.size else None,
        )


def least_size(depths: FloatArray) -> FloatArray:
    """The size factor of half a count, which keeps that of an empty row above 0.

    Parameters
    ----------
    depths : ndarray of shape (features, views)
        As in `WideTable`.
    """
    return depths.max(axis=0) / 2


def _compressed(x: FloatArray) -> sparse.csr_array:
    """Several times as fast as SciPy's own conversion."""
    places = np.flatnonzero(x != 0)
    starts = np.searchsorted(places, np.arange(len(x) + 1) * x.shape[1]).astype(np.int32)
    return sparse.csr_array(
        (x.take(places), (places % x.shape[1]).astype(np.int32), starts), x.shape
    )
