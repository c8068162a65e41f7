"""Ranks and correlations of columns."""

import numpy as np

from pythae_bf.api import FloatArray, IntArray, row_correlations

WINSOR_LIMIT = 3.0
"""Analyses clip at so many standard deviations, or a few cells could pass for a factor."""

_FEWEST_PAIRED = 4


def standardised(x: FloatArray) -> FloatArray:
    """Columns of mean 0 and variance 1. A constant column becomes 0.

    Parameters
    ----------
    x : ndarray
        (rows, columns).
    """
    spread = x.std(axis=0)
    return (x - x.mean(axis=0)) / np.where(spread > 1e-8, spread, np.inf)


def ranks(x: FloatArray | IntArray) -> FloatArray:
    """Ranks from 1, within a vector or each column. Ties share their mean, and NaN stays NaN.

    Parameters
    ----------
    x : ndarray
        A vector, or (rows, columns).
    """
    import pandas as pd  # Each command imports every plugin, and few of them need pandas.

    return pd.DataFrame(x).rank().to_numpy().reshape(np.shape(x))


def correlation_sizes(first: FloatArray, second: FloatArray, by_rank: bool = False) -> FloatArray:
    """The absolute correlation of each column of `first` with each of `second`; 0 for a constant.

    Parameters
    ----------
    first, second : ndarray
        Each is (rows, its columns).
    by_rank : bool, default=False
        Whether to give Spearman's correlations in place of Pearson's.
    """
    first, second = (ranks(x) if by_rank else x for x in (first, second))
    return np.abs(np.nan_to_num(row_correlations(first.T, second.T)))


def pairwise_correlations(x: FloatArray) -> FloatArray:
    """Pearson's correlations of columns, each from the rows that have both.

    Parameters
    ----------
    x : ndarray
        (rows, columns), with NaN in the gaps.
    """
    seen, x = (~np.isnan(x)).astype(float), np.nan_to_num(x)
    together, sums = seen.T @ seen, x.T @ seen
    spread = (x**2).T @ seen * together - sums**2
    known = (spread > 1e-9) & (spread.T > 1e-9) & (together >= _FEWEST_PAIRED)
    scale = np.sqrt(np.where(known, spread * spread.T, np.nan))
    return (x.T @ x * together - sums * sums.T) / scale
