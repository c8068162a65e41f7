"""Rows that are equal, and whether chance explains that."""

import numpy as np

from pythae_bf.api import FloatArray, IntArray

_CHANCE = 1e-3
_MOST_CELLS = 2**22


def row_codes(x: FloatArray) -> IntArray:
    """A code for each distinct row, in the order in which they first appear.

    Parameters
    ----------
    x : ndarray
        (rows, columns).
    """
    import pandas as pd

    weights = np.sin(np.arange(1, x.shape[1] + 1))
    parts = np.array_split(x, x.size // _MOST_CELLS + 1)
    return pd.factorize(np.concatenate([(np.nan_to_num(p) * weights).sum(1) for p in parts]))[0]


def tie_chances(x: FloatArray) -> FloatArray:
    """For each column, the chance that two rows drawn at random have the same value.

    Parameters
    ----------
    x : ndarray
        (rows, columns).
    """
    return np.array([((np.unique(c, return_counts=True)[1] / len(x)) ** 2).sum() for c in x.T])


def repeats_by_chance(x: FloatArray) -> bool:
    """Whether the columns have so few values that equal rows are no surprise.

    Parameters
    ----------
    x : ndarray
        (rows, columns).
    """
    return bool(len(x) * tie_chances(x[:, :200]).prod() > _CHANCE)
