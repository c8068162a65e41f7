"""Linear factor analysis: how many directions the columns share.

Every table here is (rows, features), with columns of mean 0 and variance 1, or all 0.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import gammainccinv

from pythae_bf.api import FloatArray
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.items import first_terms

# So many are looked for at first, and twice as many whenever the last is well above noise.
_FIRST_DIRECTIONS = 64
_SPARE_DIRECTIONS = 8
_WELL_ABOVE = 1.5
# Up to this size an eigenproblem is solved outright, and beyond it by subspace iteration.
_EXACT_SIZE = 300
_MOST_PAIRED_FEATURES = 3000
LEAST_UNIQUENESS = 0.02
# The shifted gamma law by which Chiani (2014) approximates Tracy and Widom's.
_GAMMA_SHAPE, _GAMMA_SCALE, _GAMMA_SHIFT = 46.446, 0.186054, -9.84801
_ITEM_ROUNDS, _AXES_ROUNDS, _MOST_ITEMS = 3, 30, 1000


@dataclass(frozen=True)
class Extraction:
    """Unrotated loadings, (features, directions), of which the first `count` are fitted."""

    loadings: FloatArray
    noise: FloatArray
    """(features,): the variance that the fitted directions leave."""
    count: int
    eigenvalues: FloatArray
    """Those of the correlations, with each feature in units of its noise."""
    thresholds: FloatArray
    """What noise would reach at each, once the directions before it are taken out."""

    def spectrum(self) -> FloatArray:
        """The shared variance along each fitted direction and the next one, largest first."""
        loadings = self.loadings[:, : self.count + 3]
        return np.append(linalg.eigvalsh(loadings.T @ loadings)[::-1], 0)[: self.count + 1]


def standardised(x: FloatArray) -> FloatArray:
    """Columns of mean 0 and variance 1. A constant column becomes 0."""
    spread = x.std(axis=0)
    return (x - x.mean(axis=0)) / np.where(spread > 1e-8, spread, np.inf)


def tracy_widom_threshold(
    rows: FloatArray, features: FloatArray, alpha: float = Criteria.alpha
) -> FloatArray:
    """A bound on the largest eigenvalue of the correlations of independent columns.

    They pass it with a chance of `alpha` at most. It takes the Tracy-Widom centring and scaling of
    Johnstone (2001).
    """
    a, b = np.sqrt(rows - 1), np.sqrt(features)
    margin = gammainccinv(_GAMMA_SHAPE, alpha) * _GAMMA_SCALE + _GAMMA_SHIFT
    return ((a + b) ** 2 + margin * (a + b) * (1 / a + 1 / b) ** (1 / 3)) / rows


def most_directions(rows: int, features: int) -> int:
    """How many directions a table of this size can tell apart."""
    return min(rows // 6, features // 2)


def extract(
    x: FloatArray,
    rng: np.random.Generator,
    count: int | None = None,
    noise: FloatArray | None = None,
    spent: int = 0,
    hermite: FloatArray | None = None,
    alpha: float = Criteria.alpha,
    *,
    least_squares: bool = False,
) -> Extraction:
    """Maximum-likelihood factor analysis, from a first guess at the `noise` if there is one.

    Without a `count`, it fits the directions above the Tracy-Widom threshold once each feature is
    in units of its own noise. Plain eigenvalues would hide correlated factors behind their sum.
    `spent` is the degrees of freedom that a regression has taken from the rows. With the `hermite`
    coefficients of items, it is their polychoric correlations that are analysed, and
    `least_squares` then fits those directions anew with an equal weight on every item.
    """
    rows = len(x) - spent
    found = _extract(_covariance_root(x), rows, rng, count, noise, alpha)
    if hermite is not None and found.count and x.shape[1] <= _MOST_ITEMS:
        correlations = x.T @ x / len(x)
        for done in range(_ITEM_ROUNDS):
            terms = first_terms(correlations, found.loadings[:, : found.count], hermite, done > 0)
            found = _extract(_root(terms), rows, rng, count, found.noise, alpha)
        if least_squares and found.count:
            return _principal_axes(terms, found)
    return found


def _principal_axes(correlations: FloatArray, start: Extraction) -> Extraction:
    """Unweighted least squares (minres), by iterated principal axes.

    Likelihood gives most weight to the items with least noise, as two that are worded alike, and
    would spend a factor on such a pair before a whole scale of weaker items.
    """
    noise, size = start.noise, len(correlations)
    for _ in range(_AXES_ROUNDS):
        reduced = correlations - np.diag(noise)
        values, vectors = linalg.eigh(reduced, subset_by_index=[size - start.count, size - 1])
        loadings = (vectors * np.sqrt(values.clip(0)))[:, ::-1]
        before = noise
        noise = (correlations.diagonal() - (loadings**2).sum(1)).clip(LEAST_UNIQUENESS)
        if np.abs(noise - before).max() < 0.002:
            break
    return replace(start, loadings=loadings, noise=noise)


def _extract(
    root: FloatArray,
    rows: int,
    rng: np.random.Generator,
    count: int | None,
    noise: FloatArray | None,
    alpha: float,
    sought: int = _FIRST_DIRECTIONS,
) -> Extraction:
    features = root.shape[1]
    variance = np.einsum("ij,ij->j", root, root)
    if len(root) > _EXACT_SIZE:
        root = root.astype(np.float32)
    noise = _first_noise(root, rows) if noise is None else noise
    most = min(sought, most_directions(rows, features)) if count is None else count
    width = min(most + _SPARE_DIRECTIONS, rows - 1, features)
    taken = np.arange(width, dtype=float)
    threshold = tracy_widom_threshold(rows - taken, features - taken, alpha) * rows / (rows - taken)
    subspace: FloatArray = rng.standard_normal((len(root), width))
    fitted = -1
    for _ in range(40):
        scaled = root / np.sqrt(noise).astype(root.dtype)
        values, subspace, vectors = _leading(scaled, subspace, sweeps=1 if fitted >= 0 else 2)
        above = int(np.argmin(np.append(values > threshold, False)))
        before, fitted = fitted, min(most, above if count is None else width)
        loadings = vectors * np.sqrt(noise)[:, None] * np.sqrt(1 - 1 / values.clip(1))
        left = (variance - (loadings[:, :fitted] ** 2).sum(axis=1)).clip(LEAST_UNIQUENESS)
        change, noise = np.abs(np.log(left / noise)).mean(), left
        if fitted == before and change < 0.005:
            break
    if count is None and fitted == sought and (values > _WELL_ABOVE * threshold)[fitted - 1]:
        return _extract(root, rows, rng, count, noise, alpha, 2 * sought)
    return Extraction(loadings, noise, fitted, values, threshold)


def _covariance_root(x: FloatArray) -> FloatArray:
    """A matrix R with R'R equal to the covariance, and few rows where that comes cheaply."""
    rows, features = x.shape
    if features > min(rows, _EXACT_SIZE):
        return x / np.sqrt(rows)
    return _root(x.T @ x / rows)


def _root(covariance: FloatArray) -> FloatArray:
    values, vectors = linalg.eigh(covariance)
    return (vectors * np.sqrt(values.clip(0))).T


def _first_noise(root: FloatArray, rows: int) -> FloatArray:
    """One less each feature's largest correlation, where chance could not have given that.

    Starting from there, a factor of three features is not lost among hundreds of others.
    """
    features = root.shape[1]
    if features > _MOST_PAIRED_FEATURES:
        return np.ones(features)
    single = root.astype(np.float32, copy=False)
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
        subspace = subspace.astype(root.dtype)
        for _ in range(sweeps):
            subspace = linalg.qr(root @ (root.T @ subspace), mode="economic")[0]
    vectors = (root.T @ subspace).astype(float)
    values, turn = linalg.eigh(vectors.T @ vectors)
    return values[::-1], subspace, vectors @ turn[:, ::-1]
