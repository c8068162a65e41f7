"""Ranks, without `scipy.stats`, which takes nearly as long to import as torch."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def ranked(values: ArrayLike) -> NDArray[np.float64]:
    """Ranks from 1, within a vector or each column. Ties share their mean, and NaN stays NaN."""
    lines = np.ascontiguousarray(np.asarray(values).T)
    order = np.argsort(lines)
    rising = np.take_along_axis(lines, order, axis=-1)
    new = np.ones(lines.shape, bool)
    new[..., 1:] = rising[..., 1:] != rising[..., :-1]
    starts = np.flatnonzero(new)
    sizes = np.diff(starts, append=new.size)
    means = np.repeat(starts % lines.shape[-1] + (sizes + 1) / 2, sizes)
    ranks = np.empty(lines.shape)
    np.put_along_axis(ranks, order, means.reshape(lines.shape), axis=-1)
    ranks[np.isnan(lines)] = np.nan
    return ranks.T
