"""What known conditions add to each feature: a regression on its observed cells."""

from collections.abc import Iterator

import numpy as np

from pythae_bf.api import BoolArray, FloatArray, IntArray

_RIDGE = 1e-6
"""Per row. The indicators of a category add up to the intercept, so something must choose."""


CURVE_EVIDENCE = 25.0
"""A curve counts only where its chi-squared passes this."""


def condition_effects(
    x: FloatArray,
    seen: BoolArray,
    known: FloatArray,
    terms: FloatArray,
    evidence: float = CURVE_EVIDENCE,
) -> tuple[FloatArray, FloatArray]:
    """What the conditions leave of `x`, and their weights: (conditions, terms, features).

    Parameters
    ----------
    x, seen : ndarray
        (rows, features), and which values are known. The others get the mean.
    known : ndarray
        (rows, conditions).
    terms : ndarray
        (rows, conditions, terms). A condition's first term is itself, and the others are
        curves.
    evidence : float, default=25.0
        A feature gets the curves only where, for each condition, they lower its squared error
        by so many times its noise variance.
    """
    curved = np.array([len(np.unique(column)) > 2 for column in known.T])
    rows, count, width = terms.shape
    flat, straight = terms.reshape(rows, -1), np.arange(count * width) % width == 0
    effects, offset = np.zeros((count * width, x.shape[1])), np.zeros(x.shape[1])
    for present, own in _alike_in_gaps(seen):
        if not present.any():
            continue
        y, fits = x if present.all() and len(own) == x.shape[1] else x[np.ix_(present, own)], []
        variance = y.var(axis=0)
        for used in (straight, straight | curved.repeat(width)):
            design = flat[np.ix_(present, used)]
            design = design - design.mean(axis=0)
            gram = design.T @ design + _RIDGE * len(y) * np.eye(design.shape[1])
            weights, products = np.zeros((count * width, len(own))), design.T @ y
            weights[used] = slopes = np.linalg.solve(gram, products)
            left = variance - (slopes * products).sum(axis=0) / len(y)
            fits.append((weights, left.clip(0), len(y) - used.sum()))
        (lines, left, _), (curves, less, spare) = fits
        bends = (left - less) * spare > evidence * curved.sum() * less
        effects[:, own] = np.where(bends, curves, lines)
        offset[own] = y.mean(axis=0) - flat[present].mean(axis=0) @ effects[:, own]
    return np.where(seen, x - flat @ effects, offset), effects.reshape(count, width, -1)


def _alike_in_gaps(seen: BoolArray) -> Iterator[tuple[BoolArray, IntArray]]:
    """Each set of rows that some features were seen in, and those features: they share a solve."""
    sets: dict[bytes, list[int]] = {}
    for j, packed in enumerate(np.packbits(seen.T, axis=1)):
        sets.setdefault(packed.tobytes(), []).append(j)
    return ((seen[:, own[0]], np.array(own)) for own in sets.values())
