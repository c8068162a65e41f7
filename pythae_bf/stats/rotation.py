"""Rotation: the axes along which each feature depends on few factors, and a general factor."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from scipy import linalg, optimize

from pythae_bf.api import FloatArray

_STARTS = 4
_SMOOTH_OFFSET = 0.03
"""With so large an offset geomin has few local optima, so every search starts there."""
_LARGEST_LOADING = 0.99


def geomin(
    loadings: FloatArray,
    offset: float,
    near: FloatArray | None = None,
    variants: Sequence[FloatArray] = (),
) -> tuple[FloatArray, FloatArray]:
    """Oblique geomin (Yates, 1987): the pattern, (features, factors), and the correlations.

    It minimises the sum over features of the geometric mean of (squared loading + `offset`).

    Parameters
    ----------
    loadings : ndarray of shape (features, factors)
        Of uncorrelated factors.
    offset : float
        A loading whose square is well below this counts as 0.
    near : ndarray of shape (features, factors), default=None
        A pattern to start from. By default the best of four varimax solutions is taken.
    variants : sequence of ndarray, default=()
        Loadings that mean the same. If there are any, the simplest of them decides the axes.
    """
    count, rng = loadings.shape[1], np.random.default_rng(0)
    if count < 2:
        return loadings, np.eye(count)

    def best(own: FloatArray) -> tuple[float, FloatArray]:
        if near is not None:
            axes = np.linalg.pinv(np.linalg.lstsq(loadings, near, rcond=None)[0]).T
            return _descend(own, offset, axes)
        turns = (linalg.qr(rng.standard_normal((count, count)))[0] for _ in range(_STARTS))
        found = (_descend(own, _SMOOTH_OFFSET, _varimax(own, turn)) for turn in turns)
        return _descend(own, offset, min(found, key=itemgetter(0))[1])

    axes = min(map(best, variants or [loadings]), key=itemgetter(0))[1]
    return loadings @ np.linalg.inv(axes).T, axes.T @ axes


def general_loadings(correlations: FloatArray) -> FloatArray:
    """The loadings of three or more variables on the one factor that best gives their correlations.

    Parameters
    ----------
    correlations : ndarray of shape (variables, variables)
        Such as those of oblique factors.
    """
    values, vectors = np.linalg.eigh(correlations)
    start = (vectors[:, -1] * np.sqrt(values[-1])).clip(-_LARGEST_LOADING, _LARGEST_LOADING)
    apart = 1 - np.eye(len(start))

    def error(own: FloatArray) -> tuple[float, FloatArray]:
        residuals = (np.outer(own, own) - correlations) * apart
        return (residuals**2).sum() / 4, residuals @ own

    bounds = [(-_LARGEST_LOADING, _LARGEST_LOADING)] * len(start)
    return optimize.minimize(error, start, jac=True, bounds=bounds).x


def _varimax(loadings: FloatArray, turn: FloatArray) -> FloatArray:
    """A start for geomin, so it need not converge. scikit-learn's is private, and has no start."""
    for _ in range(30):
        turned = loadings @ turn
        squares = turned * turned
        left, _, right = np.linalg.svd(loadings.T @ (turned * (squares - squares.mean(axis=0))))
        turn = left @ right
    return turn


def _descend(loadings: FloatArray, offset: float, axes: FloatArray) -> tuple[float, FloatArray]:
    """The criterion at its nearest minimum, and the unit axes there (Jennrich, 2002)."""

    def criterion(flat: FloatArray) -> tuple[float, FloatArray]:
        lengths = np.linalg.norm(given := flat.reshape(axes.shape), axis=0)
        inverse = np.linalg.inv(unit := given / lengths)
        pattern = loadings @ inverse.T
        squares = pattern**2 + offset
        means = np.exp(np.log(squares).mean(axis=1, keepdims=True))
        slope = -(pattern.T @ (2 / len(axes) * pattern / squares * means) @ inverse).T
        slope = (slope - unit * (unit * slope).sum(axis=0)) / lengths / means.sum()
        return float(np.log(means.sum())), slope.ravel()

    start = (axes / np.linalg.norm(axes, axis=0)).ravel()
    found = optimize.minimize(criterion, start, jac=True, method="L-BFGS-B")
    best = found.x.reshape(axes.shape)
    return found.fun, best / np.linalg.norm(best, axis=0)
