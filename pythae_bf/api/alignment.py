"""Aligners: they say which latent of one seed is which latent of another."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from pythae_bf.api.arrays import FloatArray
from pythae_bf.api.component import Component


@dataclass(frozen=True)
class Latents:
    """The informative latents of one seed.

    Parameters
    ----------
    matrix : ndarray of shape (latents, features)
        Their rows of the association matrix.
    codes : ndarray of shape (rows, latents)
        Their posterior means, on rows that all seeds share.
    """

    matrix: FloatArray
    codes: FloatArray


class Aligner(Component):
    """Matches latents between seeds.

    The study picks the reference seed, places the latents left unmatched, and fixes signs.
    """

    @abstractmethod
    def match(self, reference: Latents, other: Latents) -> list[tuple[int, int]]:
        """Pairs (row of `reference`, row of `other`), each row in one pair at most.

        Parameters
        ----------
        reference, other : Latents
            The seed that all are aligned to, and the seed to align.
        """


def row_correlations(first: FloatArray, second: FloatArray) -> FloatArray:
    """Pearson correlation of each row of `first` with each of `second`; NaN for a constant row.

    Parameters
    ----------
    first, second : ndarray of shape (m, n) and (k, n)
        The rows to correlate. The result is (m, k).
    """

    def unit_rows(matrix: FloatArray) -> FloatArray:
        rows = np.asarray(matrix, dtype=np.float64)
        peak = np.abs(rows).max(axis=1, keepdims=True)
        # Scaling first keeps tiny rows from underflowing, and makes a constant row exactly so.
        scaled = rows / np.where(peak > 0, peak, 1)
        centred = scaled - scaled.mean(axis=1, keepdims=True)
        length = np.linalg.norm(centred, axis=1, keepdims=True)
        return centred / np.where(length > 1e-12, length, np.nan)

    return np.clip(unit_rows(first) @ unit_rows(second).T, -1, 1)
