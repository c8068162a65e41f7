"""Linear factor analysis: how many directions the columns share, and where their axes lie.

Every table here is (rows, features), with columns of mean 0 and variance 1, or all 0.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pythae_bf.api import FloatArray

_MOST_DIRECTIONS = 64
_SPARE_DIRECTIONS = 8
# Up to this size an eigenproblem is solved outright, and beyond it by subspace iteration.
_EXACT_SIZE = 300
_MOST_PAIRED_FEATURES = 3000
LEAST_NOISE = 0.02
# In Tracy-Widom units. Gaussian noise passes this in fewer than 1 table of 100.
_TRACY_WIDOM_MARGIN = 1.5
_GEOMIN_OFFSET = 0.03


@dataclass(frozen=True)
class Extraction:
    """Unrotated loadings, (features, directions), of which the first `count` are fitted."""

    loadings: FloatArray
    noise: FloatArray
    """(features,): the variance that the fitted directions leave."""
    count: int

    def spectrum(self) -> FloatArray:
        """The shared variance along each fitted direction and the next one, largest first."""
        loadings = self.loadings[:, : self.count + 3]
        return np.append(linalg.eigvalsh(loadings.T @ loadings)[::-1], 0)[: self.count + 1]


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


def standardised(x: FloatArray) -> FloatArray:
    """Columns of mean 0 and variance 1. A constant column becomes 0."""
    spread = x.std(axis=0)
    return (x - x.mean(axis=0)) / np.where(spread > 1e-8, spread, np.inf)


def tracy_widom_threshold(rows: FloatArray, features: FloatArray) -> FloatArray:
    """A bound on the largest eigenvalue of the correlations of independent columns.

    It takes the Tracy-Widom centring and scaling of Johnstone (2001).
    """
    a, b = np.sqrt(rows - 1), np.sqrt(features)
    return ((a + b) ** 2 + _TRACY_WIDOM_MARGIN * (a + b) * (1 / a + 1 / b) ** (1 / 3)) / rows


def most_directions(rows: int, features: int) -> int:
    """How many directions a table of this size can tell apart."""
    return min(_MOST_DIRECTIONS, rows // 6, features // 2)


def extract(
    x: FloatArray,
    rng: np.random.Generator,
    count: int | None = None,
    noise: FloatArray | None = None,
    spent: int = 0,
) -> Extraction:
    """Maximum-likelihood factor analysis, from a first guess at the `noise` if there is one.

    Without a `count`, it fits the directions above the Tracy-Widom threshold once each feature is
    in units of its own noise. Plain eigenvalues would hide correlated factors behind their sum.
    `spent` is the degrees of freedom that a regression has taken from the rows.
    """
    rows, features = len(x) - spent, x.shape[1]
    root = _covariance_root(x)
    variance = (root**2).sum(axis=0)
    noise = _first_noise(root, rows) if noise is None else noise
    most = most_directions(rows, features) if count is None else count
    width = min(most + _SPARE_DIRECTIONS, rows - 1, features)
    taken = np.arange(width)
    threshold = tracy_widom_threshold(rows - taken, features - taken) * rows / (rows - taken)
    subspace: FloatArray = rng.standard_normal((len(root), width))
    fitted = -1
    for _ in range(40):
        scaled = root / np.sqrt(noise)
        values, subspace, vectors = _leading(scaled, subspace, sweeps=1 if fitted >= 0 else 2)
        above = int(np.argmin(np.append(values > threshold, False)))
        before, fitted = fitted, min(most, above if count is None else width)
        loadings = vectors * np.sqrt(noise)[:, None] * np.sqrt(1 - 1 / values.clip(1))
        left = (variance - (loadings[:, :fitted] ** 2).sum(axis=1)).clip(LEAST_NOISE)
        change, noise = np.abs(np.log(left / noise)).mean(), left
        if fitted == before and change < 0.005:
            break
    return Extraction(loadings, noise, fitted)


def rotate(extraction: Extraction, rng: np.random.Generator) -> Axes:
    """Oblique geomin axes (Yates, 1987), along which each feature depends on few factors."""
    loadings = extraction.loadings[:, : extraction.count]
    # Geomin has many local optima and varimax few, so varimax goes first.
    axes = _geomin(loadings, _varimax(loadings, rng))
    return Axes(loadings @ linalg.inv(axes).T, axes.T @ axes, extraction.noise)


def _covariance_root(x: FloatArray) -> FloatArray:
    """A matrix R with R'R equal to the covariance, and few rows where that comes cheaply."""
    rows, features = x.shape
    if features > min(rows, _EXACT_SIZE):
        return x / np.sqrt(rows)
    values, vectors = linalg.eigh(x.T @ x / rows)
    return (vectors * np.sqrt(values.clip(0))).T


def _first_noise(root: FloatArray, rows: int) -> FloatArray:
    """One less each feature's largest correlation, where chance could not have given that.

    Starting from there, a factor of three features is not lost among hundreds of others.
    """
    features = root.shape[1]
    if features > _MOST_PAIRED_FEATURES:
        return np.ones(features)
    single = root.astype(np.float32)
    correlations = np.abs(single.T @ single)
    np.fill_diagonal(correlations, 0)
    largest = correlations.max(axis=1).astype(float)
    chance = np.tanh((np.sqrt(4 * np.log(features)) + 1.5) / np.sqrt(rows - 3))
    return np.where(largest > chance, 1 - largest, 1).clip(0.1)


def _leading(
    root: FloatArray, subspace: FloatArray, sweeps: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The largest eigenvalues of R'R, the left vectors, and the right ones times their norms."""
    if len(root) <= _EXACT_SIZE:
        subspace = linalg.eigh(root @ root.T)[1][:, -subspace.shape[1] :]
    else:
        for _ in range(sweeps):
            subspace = linalg.qr(root @ (root.T @ subspace), mode="economic")[0]
    vectors = root.T @ subspace
    values, turn = linalg.eigh(vectors.T @ vectors)
    return values[::-1], subspace, vectors @ turn[:, ::-1]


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
