"""Directions that are products or other functions of the factors, and no factor themselves."""

from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from pythae_bf.api import FloatArray
from pythae_bf.stats import WINSOR_LIMIT, ranks, standardised

# The factors among which products are looked for.
_MOST_FACTORS = 20
_LEAST_Z = 5.0
_FAMILYWISE_ERROR = 0.001
# A share of the factor's true variance. If c = ab, then bc also explains a third of a's variance.
_PRODUCT_SHARE = 0.5
_PAIR_DEGREES = ((1, 1), (1, 2), (2, 1))
_CURVATURE_SIZE = 0.25


def product_shares(scores: FloatArray, targets: FloatArray) -> dict[tuple[int, int], FloatArray]:
    """For each pair of columns of `scores`, the share of each target that their product adds.

    It adds to the lines and squares of both. A share is 0 unless its robust t statistic passes 5,
    and Bonferroni's bound for all pairs and targets.
    """
    scores, targets = (standardised(a).clip(-WINSOR_LIMIT, WINSOR_LIMIT) for a in (scores, targets))
    variance, shares = targets.var(axis=0).clip(1e-12), {}
    pairs = list(combinations(range(min(scores.shape[1], _MOST_FACTORS)), 2))
    tests, freedom = max(len(pairs) * targets.shape[1], 1), max(len(scores) - 6, 1)
    least = max(_LEAST_Z, -stdtrit(freedom, _FAMILYWISE_ERROR / (2 * tests)))
    for a, b in pairs:
        pair = scores[:, [a, b]]
        axes = np.linalg.qr(np.column_stack([np.ones(len(pair)), pair, pair**2, pair.prod(1)]))[0]
        weights = axes.T @ targets
        # White's standard error, since a spread that grows with a factor is common. It rests on
        # the few rows with a large product, so it may not fall below the ordinary one.
        squares = (targets - axes @ weights) ** 2
        error = np.sqrt(np.maximum(axes[:, -1] ** 2 @ squares, squares.sum(axis=0) / freedom))
        share = weights[-1] ** 2 / len(pair) / variance
        shares[a, b] = np.where(np.abs(weights[-1]) > least * error, share, 0)
    return shares


def before_curvature(scores: FloatArray, sizes: FloatArray, least: float) -> int:
    """The fewest leading directions, of which all later ones are mostly smooth functions.

    A curved surface sticks out of its plane in many small directions. `scores` are uncorrelated,
    and `sizes` are their falling shared variances. The later directions must together be under a
    quarter of the kept ones, and `least` of their variance must follow the kept ones.
    """
    rows, count = scores.shape
    degrees = np.polynomial.legendre.legvander(2 * ranks(scores) / (rows + 1) - 1, 4)
    terms = [np.ones(rows)]
    for k in range(1, min(count, _MOST_FACTORS + 1)):
        new = degrees[:, k - 1]
        terms += [*new[:, 1:].T]
        terms += [degrees[:, a, i] * new[:, j] for a in range(k - 1) for i, j in _PAIR_DEGREES]
        if 2 * len(terms) > rows:
            break
        if sizes[k:].sum() < _CURVATURE_SIZE * sizes[:k].sum():
            later = standardised(scores[:, k:])
            left = later - (design := np.transpose(terms)) @ np.linalg.lstsq(design, later, None)[0]
            unexplained = (left**2).sum(axis=0) / (rows - len(terms))
            if (
                unexplained[0] < 1 - least
                and np.average(unexplained, weights=sizes[k:]) < 1 - least
            ):
                return k
    return count


def without_products(scores: FloatArray) -> list[int]:
    """The columns to keep, of posterior means whose variances are their reliabilities."""
    kept = list(range(scores.shape[1]))
    while len(kept) > 2:
        own = scores[:, kept]
        reliability = own.var(axis=0).clip(0.5, 1)
        share, product = max(
            (shares[c] / reliability[[a, b, c]].prod(), c)
            for (a, b), shares in product_shares(own, own).items()
            for c in range(len(kept))
            if c not in (a, b)
        )
        if share < _PRODUCT_SHARE:
            break
        del kept[product]
    return kept
