"""Rows that depend on each other, rotated into rows that are uncorrelated.

The discrete cosine transform does that exactly for a random walk and for exchangeable repeated
measures, and nearly for any stationary series. What is left of the dependence is that the new rows
differ in variance: a group's mean from its contrasts, and slow waves from fast ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft

from pythae_bf.api import Dependence, FloatArray, IntArray

# Bands are half an octave wide, and the slowest holds about this many coefficients.
_SLOWEST_BAND = 2
_NIL = 1e-8


@dataclass(frozen=True)
class Spectrum:
    """A table's cosine coefficients, in bands of about equal variance."""

    coefficients: FloatArray
    """(rows, columns)."""
    bands: IntArray
    """For each row, a code from 0."""

    @classmethod
    def of(cls, x: FloatArray, dependence: Dependence | None) -> Self:
        """Transform each group of rows on its own.

        Parameters
        ----------
        x, dependence : ndarray and Dependence or None
            (rows, columns), and how the rows depend on each other.
        """
        if dependence is None:
            return cls(x, np.zeros(len(x), int))
        order, groups = arranged(dependence)
        x, sizes = x[order], np.bincount(groups)[groups]
        waves = np.arange(len(x)) - np.searchsorted(groups, groups)
        for size in np.unique(sizes):
            own = sizes == size
            stack = x[own].reshape(-1, size, x.shape[1])
            x[own] = fft.dct(stack, axis=1, norm="ortho").reshape(-1, x.shape[1])
        # A mean's variance goes by its group's size, and any other coefficient's by its frequency.
        rank = np.argsort(np.argsort(waves / sizes, kind="stable")) - (waves == 0).sum()
        octaves = np.where(
            waves, np.log2(1 + rank.clip(0) / _SLOWEST_BAND / 2), -np.log2(sizes + 1)
        )
        return cls(x, np.unique(np.floor(2 * octaves), return_inverse=True)[1])

    def variances(self) -> FloatArray:
        """(bands, columns): each band's variance, over that of the whole column."""
        members = self.bands == np.arange(self.bands.max() + 1)[:, None]
        squares = self.coefficients**2
        return members @ squares / members.sum(axis=1)[:, None] / squares.mean(axis=0).clip(1e-30)

    def whitened(self) -> Self:
        """With each column's bands at one variance, so that all rows count alike.

        The scaling depends on no coefficient's sign, so flipping signs stays an exact test.
        """
        variances = self.variances()
        scales = np.where(variances > _NIL, variances, np.inf) ** -0.5
        return replace(self, coefficients=self.coefficients * scales[self.bands])


def arranged(dependence: Dependence) -> tuple[IntArray, IntArray]:
    """The rows by group and then in the order of time, and their groups, numbered from 0."""
    apart = dependence.kind == "groups"
    groups = np.unique(dependence.groups * apart, return_inverse=True)[1]
    order = np.lexsort((dependence.order, groups))
    return order, groups[order]


def interpolated(x: FloatArray, dependence: Dependence | None) -> FloatArray:
    """Centred columns with each NaN bridged from its group's neighbours, or else at 0.

    A column's mean in a gap would be a jump, which columns with the same gaps would share.

    Parameters
    ----------
    x, dependence : ndarray and Dependence or None
        (rows, columns), and how the rows depend on each other.
    """
    if dependence is None or not np.isnan(x).any():
        return np.nan_to_num(x)
    order, groups = arranged(dependence)
    x, rows = x[order], np.arange(len(x))
    for column in x.T:
        if (known := np.flatnonzero(~np.isnan(column))).size:
            after = np.searchsorted(known, rows)
            ends = known[(after - 1).clip(0)], known[after.clip(max=len(known) - 1)]
            weights = [(groups[end] == groups) / (np.abs(end - rows) + 1e-9) for end in ends]
            bridge = sum(w * column[end] for w, end in zip(weights, ends, strict=True))
            column[:] = bridge / (weights[0] + weights[1]).clip(1e-30)
    return np.nan_to_num(x)[np.argsort(order)]
