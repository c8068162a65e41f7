"""Rotation: the axes along which features or scores are simplest, and a general factor.

All criteria start from uncorrelated factors z. Their result is `axes`, whose unit columns give the
new factors as z @ axes. Loadings then become loadings @ inv(axes).T.

A feature's response to a non-linear decoder differs from row to row, so it can have several
loadings on each factor. `responses` is then (terms, features, factors), and the squared loading is
the sum over terms. A plain (features, factors) matrix is the case of one term.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
from scipy import linalg, optimize

from pythae_bf.api import FloatArray

_STARTS = 4
_SMOOTH_OFFSET = 0.03
"""With so large an offset geomin has few local optima, so every search starts there."""
_STEPS_OF_A_START, _MOST_STEPS, _TOLERANCE = 30, 1000, 1e-7
_MOST_INDEPENDENT_STEPS = 150
_MOST_LOADINGS = 500
"""Features follow each other, so the loadings of thousands count as no more values than this."""
_BANDWIDTH, _GRID_STEP = 0.2, 0.125
_KERNEL = linalg.toeplitz(
    np.exp(-0.5 * (np.arange(256) * _GRID_STEP / _BANDWIDTH).clip(0, 12) ** 2)
)
_KERNEL /= _KERNEL[len(_KERNEL) // 2].sum()
_LARGEST_LOADING = 0.99

_Optimum = tuple[float, FloatArray]
"""A criterion, of which less is better, and the axes that reach it."""


def geomin(
    loadings: FloatArray,
    offset: float,
    near: FloatArray | None = None,
    variants: Sequence[FloatArray] = (),
) -> tuple[FloatArray, FloatArray]:
    """The pattern, (features, factors), and the factors' correlations under `geomin_axes`.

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
    if loadings.shape[1] < 2:
        return loadings, np.eye(loadings.shape[1])

    def best(own: FloatArray) -> _Optimum:
        if near is None:
            return _geomin_search(own, offset, _STARTS)
        start = np.linalg.pinv(np.linalg.lstsq(loadings, near, rcond=None)[0]).T
        return _geomin_descent(own, offset, start)

    axes = min(map(best, variants or [loadings]), key=itemgetter(0))[1]
    return loadings @ np.linalg.inv(axes).T, axes.T @ axes


def geomin_axes(responses: FloatArray, offset: float, starts: int = _STARTS) -> FloatArray:
    """Oblique geomin (Yates, 1987), which lets factors correlate.

    It minimises the sum over features of the geometric mean of (squared loading + `offset`).

    Parameters
    ----------
    responses : ndarray of shape (features, factors) or (terms, features, factors)
        The loadings of uncorrelated factors.
    offset : float
        A loading whose square is well below this counts as 0.
    starts : int, default=4
        From how many random axes to search. The best optimum is kept.
    """
    return _geomin_search(responses, offset, starts)[1]


def varimax_axes(responses: FloatArray, starts: int = _STARTS) -> FloatArray:
    """Varimax (Kaiser, 1958): orthogonal axes whose squared loadings vary most over the features.

    Parameters
    ----------
    responses : ndarray of shape (features, factors) or (terms, features, factors)
        The loadings of uncorrelated factors.
    starts : int, default=4
        From how many random axes to search. The best optimum is kept.
    """
    turns = _random_axes(responses.shape[-1], starts)
    return min((_varimax(responses, turn, _MOST_STEPS) for turn in turns), key=itemgetter(0))[1]


def independent_axes(
    scores: FloatArray, loadings: FloatArray | None = None, starts: int = _STARTS
) -> FloatArray:
    """Orthogonal axes along which the scores are furthest from normal, as in ICA.

    The measure is negentropy (Comon, 1994), so a score with two peaks counts as well as one with a
    long tail. With `loadings`, theirs counts too, each side by its number of values. So a few rows
    can lean on many features, and factors with normal scores on their sparse loadings.

    Parameters
    ----------
    scores : ndarray of shape (rows, factors)
        Centred and about uncorrelated, with a variance of 1.
    loadings : ndarray of shape (features, factors), default=None
        If given, the one search starts from their varimax axes.
    starts : int, default=4
        Otherwise, from how many random axes to search. The best optimum is kept.
    """
    count = scores.shape[1]
    sides = [(scores, len(scores))]
    sides += [] if loadings is None else [(loadings, min(len(loadings), _MOST_LOADINGS))]

    def criterion(flat: FloatArray) -> tuple[float, FloatArray]:
        left, sizes, right = np.linalg.svd(flat.reshape(count, count))
        parts = [(weight, *_negentropy(side, left @ right)) for side, weight in sides]
        value = max(sum(weight * own for weight, own, _ in parts), 1e-12)
        # The gradient, through the nearest orthogonal matrix.
        slope = left.T @ sum(weight * own for weight, _, own in parts) @ right.T
        slope = left @ ((slope - slope.T) / (sizes[:, None] + sizes)) @ right
        return -np.log(value), -slope.ravel() / value

    def search(start: FloatArray) -> _Optimum:
        limit = {"maxiter": _MOST_INDEPENDENT_STEPS}
        found = optimize.minimize(
            criterion, start.ravel(), jac=True, method="L-BFGS-B", options=limit
        )
        return found.fun, linalg.polar(found.x.reshape(count, count))[0]

    begun = _random_axes(count, starts) if loadings is None else [varimax_axes(loadings, 1)]
    return min(map(search, begun), key=itemgetter(0))[1]


def inverse_root(covariance: FloatArray) -> FloatArray:
    """The symmetric matrix that makes variables of this covariance uncorrelated, of variance 1.

    Parameters
    ----------
    covariance : ndarray of shape (variables, variables)
        It must have full rank.
    """
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(values) @ vectors.T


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


def _random_axes(count: int, starts: int) -> Iterator[FloatArray]:
    rng = np.random.default_rng(0)
    return (linalg.qr(rng.standard_normal((count, count)))[0] for _ in range(starts))


def _terms(responses: FloatArray) -> FloatArray:
    return responses.reshape(-1, *responses.shape[-2:])


def _products(first: FloatArray, second: FloatArray) -> FloatArray:
    """(factors, factors): the sum over terms and features."""
    return first.reshape(-1, first.shape[-1]).T @ second.reshape(-1, second.shape[-1])


def _varimax(responses: FloatArray, axes: FloatArray, steps: int) -> _Optimum:
    """scikit-learn's varimax is private, and takes neither a start nor several terms."""
    responses, spread = _terms(responses), 0.0
    for _ in range(steps):
        turned = responses @ axes
        squares = (turned * turned).sum(axis=0)
        before, spread = spread, float(squares.var(axis=0).sum())
        if abs(spread - before) <= _TOLERANCE * spread:
            break
        slope = _products(responses, turned * (squares - squares.mean(axis=0)))
        left, _, right = np.linalg.svd(slope)
        axes = left @ right
    return -spread, axes


def negentropy(scores: FloatArray) -> float:
    """How far from normal some scores are, in nats.

    Parameters
    ----------
    scores : ndarray of shape (rows,)
        Centred scores.
    """
    return _negentropy(scores[:, None], np.ones((1, 1)))[0]


def _negentropy(values: FloatArray, axes: FloatArray) -> tuple[float, FloatArray]:
    """Summed over the columns of values @ axes, each scaled to 1; and its gradient in the axes.

    The densities are kernel estimates on a grid, with each value shared between two of its points.
    """
    turned, count, size = values @ axes, len(axes), len(_KERNEL)
    spread = np.sqrt(np.einsum("ij,ij->j", turned, turned) / len(turned)).clip(1e-12)
    turned /= spread
    places = (turned / _GRID_STEP + size / 2).clip(0, size - 1.001)
    below = places.astype(int)
    share, below = (places - below).ravel(), (below + size * np.arange(count)).ravel()
    mass = np.bincount(below, 1 - share, size * count) + np.bincount(below + 1, share, size * count)
    mass = mass.reshape(count, size) @ _KERNEL / len(turned)
    logs = np.log(mass / _GRID_STEP + 1e-9)
    normal = 0.5 * np.log(2 * np.pi * np.e * (1 + _BANDWIDTH**2))
    slopes = np.diff((logs @ _KERNEL).ravel())[below].reshape(turned.shape) / _GRID_STEP
    slopes -= turned * np.einsum("ij,ij->j", slopes, turned) / len(turned)
    return float((mass * logs).sum() + count * normal), values.T @ slopes / spread / len(turned)


def _geomin_search(responses: FloatArray, offset: float, starts: int) -> _Optimum:
    turns = _random_axes(responses.shape[-1], starts)
    begun = (_varimax(responses, turn, _STEPS_OF_A_START)[1] for turn in turns)
    found = (_geomin_descent(responses, _SMOOTH_OFFSET, axes) for axes in begun)
    return _geomin_descent(responses, offset, min(found, key=itemgetter(0))[1])


def _geomin_descent(responses: FloatArray, offset: float, axes: FloatArray) -> _Optimum:
    """The nearest minimum, with the gradient of Jennrich (2002)."""
    responses = _terms(responses)

    def criterion(flat: FloatArray) -> tuple[float, FloatArray]:
        lengths = np.linalg.norm(given := flat.reshape(axes.shape), axis=0)
        inverse = np.linalg.inv(unit := given / lengths)
        pattern = responses @ inverse.T
        squares = (pattern * pattern).sum(axis=0) + offset
        means = np.exp(np.log(squares).mean(axis=1, keepdims=True))
        slope = -(_products(pattern, pattern * (2 / len(axes) * means / squares)) @ inverse).T
        slope = (slope - unit * (unit * slope).sum(axis=0)) / lengths / means.sum()
        return float(np.log(means.sum())), slope.ravel()

    start = (axes / np.linalg.norm(axes, axis=0)).ravel()
    found = optimize.minimize(criterion, start, jac=True, method="L-BFGS-B")
    best = found.x.reshape(axes.shape)
    return found.fun, best / np.linalg.norm(best, axis=0)
