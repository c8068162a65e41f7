"""The linear factor model: its one fitter, and how many factors stand out from noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import gammaincc, gammainccinv

from pythae_bf.api import FloatArray
from pythae_bf.stats.moments import Moments

LEAST_UNIQUENESS = 0.005
"""The floor under a feature's noise, as a share of its variance. R's factanal has the same."""

_MOST_ITERATIONS = 1000
_SPARE_DIRECTIONS = 8
# Up to so many features an eigenproblem is solved outright, and beyond by iterating a subspace.
_EXACT_SIZE = 120
# The shifted gamma law by which Chiani (2014) approximates Tracy and Widom's.
_GAMMA_SHAPE, _GAMMA_SCALE, _GAMMA_SHIFT = 46.446, 0.186054, -9.84801


@dataclass(frozen=True)
class FactorModel:
    """Uncorrelated factors of some `Moments`, on their scale, by falling size."""

    loadings: FloatArray
    """(features, factors)."""
    noise: FloatArray
    """(features,): the variance that the factors leave."""
    eigenvalues: FloatArray
    """Of the factors and a few more directions. By likelihood, features are in units of noise."""
    vectors: FloatArray
    """(features, directions): their eigenvectors."""
    converged: bool = True
    """Whether the noise had settled within the limit of 1,000 iterations."""

    @classmethod
    def fit(
        cls,
        moments: Moments,
        count: int,
        start: "FactorModel | None" = None,
        likelihood: bool = False,
        tolerance: float = 1e-4,
    ) -> Self:
        """Fit by unweighted least squares (minres), or by maximum likelihood.

        Least squares gives the better loadings where the model is only nearly true. Likelihood
        would rather spend a factor on two items that are worded alike, but is the sharper test.

        Parameters
        ----------
        moments, count : Moments and int
            The correlations, and the number of factors.
        start : FactorModel, default=None
            An earlier fit to the same features, with any number of factors.
        likelihood : bool, default=False
            Whether each feature is weighted by the inverse of its noise.
        tolerance : float, default=0.0001
            It stops once no feature's noise changes by more than this.
        """
        start = start or cls._first(moments)
        loadings, noise, vectors = start.loadings, start.noise, start.vectors
        width = min(count + _SPARE_DIRECTIONS, len(noise))
        fresh = np.random.default_rng(0).standard_normal((len(noise), width))
        vectors = np.hstack([vectors, fresh])[:, :width]
        floor = 1 - moments.attenuation**2 * (1 - LEAST_UNIQUENESS)
        for done in range(_MOST_ITERATIONS):
            if done < 3 or done % 4 == 0:
                matrix = moments.matrix(loadings) if moments.paired else None
            root = np.sqrt(noise) if likelihood else np.ones(len(noise))
            values, vectors = _leading(matrix, moments.x, noise, root, vectors)
            loadings = root[:, None] * vectors[:, :count] * np.sqrt(values[:count].clip(0))
            # Dividing by the share of a feature that lies outside the factors' space gives the
            # longest step that is safe, and reaches a Heywood case in a few.
            outside = (1 - (vectors[:, :count] ** 2).sum(axis=1)).clip(1e-3)
            step = (1 - (loadings**2).sum(axis=1) - noise) / outside
            before, noise = noise, (noise + step.clip(-noise / 2, noise)).clip(floor, 1)
            if converged := done > 2 and np.abs(noise - before).max() < tolerance:
                break
        return cls(loadings, noise, values + likelihood, vectors, bool(converged))

    @classmethod
    def counted(cls, moments: Moments, alpha: float, most: int | None = None) -> Self:
        """The maximum-likelihood fit with as many factors as pass the edge of noise.

        Directions are admitted while their eigenvalues, with each feature in units of its own
        noise, pass the Tracy-Widom bound. Plain ones would hide correlated factors in their sum.

        Parameters
        ----------
        moments : Moments
            The correlations.
        alpha : float
            The most chance that a direction of noise passes.
        most : int, default=None
            The most factors. There is never more than one for two features or for six rows.
        """
        rows, features = moments.x.shape
        most = min(most or features, max(rows // 6, 1), (features + 1) // 2, features - 1)
        found = cls._first(moments)
        # A rarely observed pair can create a spurious eigenvalue of this share of an unfitted
        # factor.
        feigned = moments.lacking.max(initial=0) * (moments.seen.min() < 1) if moments.paired else 0
        while (count := found.loadings.shape[1]) < most:
            spare = found.eigenvalues[count:]
            bounds = found.edge(moments, alpha)[count:]
            passed = (spare > bounds) & (spare - 1 >= feigned * (spare[0] - 1))
            if not passed[0]:
                break
            more = (int(np.argmin([*passed, False])) + 1) // 2 if not passed.all() else len(spare)
            found = cls.fit(moments, min(count + more, most), found, True, 1e-3)
        return found

    def edge(self, moments: Moments, alpha: float) -> FloatArray:
        """What noise would reach at each of the `eigenvalues`, once those before are taken out.

        Parameters
        ----------
        moments, alpha : Moments and float
            What was fitted, and the chance that noise passes.
        """
        rows, taken = self.effective_rows(moments), np.arange(len(self.eigenvalues))
        left = (rows * (1 - taken / len(moments.x))).clip(2)
        centre, scale = _tracy_widom(left, len(self.noise) - taken)
        margin = gammainccinv(_GAMMA_SHAPE, alpha) * _GAMMA_SCALE + _GAMMA_SHIFT
        return (centre + margin * scale) * rows / left

    def effective_rows(self, moments: Moments) -> float:
        """How many independent rows the residuals are worth, less what the conditions have taken.

        Parameters
        ----------
        moments : Moments
            What was fitted.
        """
        components = self.components(moments)
        rows = effective_rows(moments.x - components @ (components.T @ moments.x))
        return max(min(rows, len(moments.x) - moments.table.spent), 3)

    def components(self, moments: Moments) -> FloatArray:
        """(rows, factors): orthonormal scores of the rows of `moments.x`.

        Parameters
        ----------
        moments : Moments
            What was fitted.
        """
        weights = (self.loadings / self.noise[:, None]).astype(np.float32)
        return np.linalg.qr(moments.x @ weights)[0]

    @classmethod
    def _first(cls, moments: Moments) -> Self:
        """No factor, and as noise 1 less each feature's largest correlation, if that is no chance.

        Starting from there, a factor of three features is not lost among hundreds of others.
        """
        x, size = moments.x, len(moments.features)
        none = np.zeros((size, 0))
        noise: FloatArray = np.ones(size)
        matrix = moments.matrix(none) if moments.paired else None
        if size**2 * len(x) < 1e10:
            sizes = np.abs(x.T @ x if matrix is None else matrix) - np.eye(size)
            largest, partner = sizes.max(axis=1), sizes.argmax(axis=1)
            error = np.linalg.norm(x * x[:, partner], axis=0)
            noise = np.where(largest > (2 * np.sqrt(np.log(size)) + 1) * error, 1 - largest, 1)
        noise = np.maximum(noise, 1 - moments.attenuation**2 * (1 - LEAST_UNIQUENESS))
        width = min(size, _SPARE_DIRECTIONS)
        vectors: FloatArray = np.random.default_rng(0).standard_normal((size, width))
        for _ in range(4):
            values, vectors = _leading(matrix, x, noise, np.sqrt(noise), vectors)
        return cls(none, noise, values + 1, vectors)


def effective_rows(x: FloatArray) -> float:
    """So many rows of one variance would give independent columns as much chance correlation.

    Weights, heavy tails and the slow waves of a series all make some rows count for more.

    Parameters
    ----------
    x : ndarray of shape (rows, features)
        Rows that are independent of each other.
    """
    squares = x**2
    squares /= squares.sum(axis=0).clip(1e-30)
    pairs = (squares.sum(axis=1, dtype=float) ** 2).sum() - np.einsum("ij,ij->", squares, squares)
    return float(x.shape[1] * (x.shape[1] - 1) / max(pairs, 1e-30))


def tracy_widom_tail(eigenvalue: FloatArray, rows: float, features: int) -> FloatArray:
    """The chance that the correlations of independent columns have so large an eigenvalue."""
    centre, scale = _tracy_widom(np.array(rows), np.array(features))
    standard = ((eigenvalue - centre) / scale - _GAMMA_SHIFT) / _GAMMA_SCALE
    return gammaincc(_GAMMA_SHAPE, standard.clip(0))


def _tracy_widom(rows: np.ndarray, features: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """The centre and the scale of the largest eigenvalue (Johnstone, 2001)."""
    a, b = np.sqrt(rows - 1), np.sqrt(features)
    return (a + b) ** 2 / rows, (a + b) * (1 / a + 1 / b) ** (1 / 3) / rows


def _leading(
    matrix: FloatArray | None, x: FloatArray, noise: FloatArray, root: FloatArray, near: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The largest eigenpairs of the correlations less `noise`, with each feature over `root`.

    Without a `matrix` the correlations are x'x. For many features this takes one step from the
    vectors `near` the answer, so it is exact only once they have settled.
    """

    def times(vectors: FloatArray) -> FloatArray:
        scaled = vectors / root[:, None]
        product = x.T @ (x @ scaled.astype(x.dtype)) if matrix is None else matrix @ scaled
        return (product - noise[:, None] * scaled) / root[:, None]

    size, width = near.shape
    if size <= max(_EXACT_SIZE, 2 * width):
        basis = np.eye(size)
    else:
        basis = linalg.qr(np.hstack([near, times(near)]), mode="economic")[0]
    values, turn = np.linalg.eigh(basis.T @ times(basis))
    return values[::-1][:width], basis @ turn[:, ::-1][:, :width]
