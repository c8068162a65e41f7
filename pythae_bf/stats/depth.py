"""Sequencing depth."""

from typing import Any

import numpy as np

from pythae_bf.api import FloatArray


def size_factors(counts: Any, usual: Any, observed: Any = None) -> Any:
    """Each row's total count, relative to the usual total of the features that it has.

    Parameters
    ----------
    counts, usual : ndarray or Tensor
        (rows, features), and the mean count of each feature.
    observed : ndarray or Tensor, default=None
        Which of the counts are known.
    """
    if observed is not None:
        counts, usual = counts * observed, usual * observed
    # Half a count keeps an empty row's rate above 0, and gives an unseen row a factor of 1.
    return counts.sum(-1).clip(min=0.5) / usual.sum(-1).clip(min=0.5)


def depth_weights(usual: FloatArray) -> FloatArray:
    """How much each feature's count adds to a row's depth, given their means.

    The noise of a feature that is much of the total would otherwise become every other's.

    Parameters
    ----------
    usual : ndarray of shape (features,)
        The mean counts.
    """
    return (np.quantile(usual, 0.95) / usual.clip(1e-12)).clip(max=1)
