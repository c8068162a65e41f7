"""How far some scores are from being independent."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata
from torch import Tensor

FEWEST_ROWS = 500
"""With fewer, dependence is not measured."""
_NEIGHBOUR = 3


def total_correlation(scores: Tensor) -> float:
    """In nats: the entropy of the ranks with each column shuffled, less that of the ranks.

    Each entropy comes from the distances to near neighbours (Kozachenko and Leonenko, 1987).
    """
    ranks = rankdata(scores.numpy(), "ordinal", axis=0)
    before, after = (
        np.log(KDTree(points).query(points, [_NEIGHBOUR + 1])[0]).mean()
        for points in (ranks, np.random.default_rng(0).permuted(ranks, axis=0))
    )
    return float(scores.shape[1] * (after - before))
