"""Rotation: the axes along which each feature depends on few factors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pythae_bf.api import FloatArray
from pythae_bf.models.additive_vae.factor_analysis.extraction import Extraction

_GEOMIN_OFFSET = 0.03


@dataclass(frozen=True)
class Axes:
    """An oblique solution: the table is about `factors @ loadings.T`, plus noise."""

    loadings: FloatArray
    correlations: FloatArray
    noise: FloatArray

    def scores(self, x: FloatArray) -> FloatArray:
        """Posterior means of the factors, (rows, factors)."""
        weighted = self.loadings / self.noise[:, None]
        precision = self.loadings.T @ weighted + linalg.inv(self.correlations)
        return x @ weighted @ linalg.inv(precision)

    def preserving_scores(self, x: FloatArray) -> FloatArray:
        """The scores nearest to the posterior means that correlate just as the factors do."""
        means, root = self.scores(x), _power(self.correlations, 0.5)
        return means @ root @ _power(root @ (means.T @ means / len(x)) @ root, -0.5) @ root


def _power(covariance: FloatArray, exponent: float) -> FloatArray:
    values, vectors = linalg.eigh(covariance)
    return vectors * values.clip(1e-9) ** exponent @ vectors.T


def rotate(extraction: Extraction, rng: np.random.Generator) -> Axes:
    """Oblique geomin axes (Yates, 1987), along which each feature depends on few factors."""
    loadings = extraction.loadings[:, : extraction.count]
    # Geomin has many local optima and varimax few, so varimax goes first.
    axes = _geomin(loadings, _varimax(loadings, rng))
    return Axes(loadings @ linalg.inv(axes).T, axes.T @ axes, extraction.noise)


def _varimax(loadings: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The orthogonal rotation, from a random start. scikit-learn's is private, and has no start."""
    count = loadings.shape[1]
    turn, reached = linalg.qr(rng.standard_normal((count, count)))[0], 0.0
    for _ in range(100):
        turned = loadings @ turn
        squares = turned * turned
        left, values, right = linalg.svd(loadings.T @ (turned * (squares - squares.mean(axis=0))))
        turn = left @ right
        if values.sum() <= reached * (1 + 1e-6):
            break
        reached = values.sum()
    return turn


def _geomin(loadings: FloatArray, axes: FloatArray) -> FloatArray:
    """Unit axes that minimise the sum of each feature's geometric mean squared loading.

    This is gradient projection (Jennrich, 2002): a descent in which the axes keep their length.
    """

    def criterion(axes: FloatArray) -> tuple[float, FloatArray]:
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        squares = pattern**2 + _GEOMIN_OFFSET
        means = np.exp(np.log(squares).mean(axis=1, keepdims=True))
        slope = -(pattern.T @ (2 / len(axes) * pattern / squares * means) @ inverse).T
        return float(means.sum()), slope - axes * (axes * slope).sum(axis=0)

    (value, slope), step = criterion(axes), 1.0
    for _ in range(200):
        steepness = (slope**2).sum()
        if steepness < 1e-7 * value**2:
            break
        step *= 2
        for _ in range(20):
            moved = axes - step * slope
            moved /= np.linalg.norm(moved, axis=0)
            new_value, new_slope = criterion(moved)
            if value - new_value > 0.5 * steepness * step:
                break
            step /= 2
        axes, value, slope = moved, new_value, new_slope
    return axes
