"""Families of synthetic tables whose true factors are known."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from pythae_bf._utils.messages import suggest
from pythae_bf.api import FloatArray, IntArray
from pythae_bf.errors import ConfigError
from pythae_bf.recovery.designs import CountFamily, ItemFamily, Sample
from pythae_bf.recovery.interactions import InteractingFamily

_CURVES = (np.tanh, np.square, np.sin)
_GRID = 500


@dataclass(frozen=True)
class Family:
    """How to draw a table. A pair is a range, ends included, from which each draw takes its own.

    Each factor has a block of features, which load on it with +-U(0.7, 1), plus Gaussian noise.
    """

    factors: tuple[int, int] = (2, 8)
    block: tuple[int, int] = (5, 10)
    equal_blocks: bool = True
    rows: tuple[int, int] = (500, 5000)
    noise: tuple[float, float] = (0.1, 0.7)
    correlation: tuple[float, float] = (0, 0)
    """Between any two factors."""
    crossed: tuple[float, float] = (0, 0)
    """The share of features with a second loading, of +-U(0.3, 0.6)."""
    curved: bool = False
    """Features are tanh(a z), (a z)^2 and sin(a z) in turn, at variance 1, with a in U(1, 2)."""
    skewed: bool = False
    """Factors and noise columns are log-normal, with a shape in U(0.5, 1)."""
    noise_columns: tuple[int, int] = (0, 0)
    missing: float = 0


AnyFamily = Family | ItemFamily | CountFamily | InteractingFamily

FAMILIES: dict[str, AnyFamily] = {
    "equal": Family(),
    "unequal": Family(block=(3, 25), equal_blocks=False),
    "narrow": Family(factors=(2, 3), block=(4, 5)),
    "wide": Family(factors=(5, 10), block=(100, 200), rows=(500, 2000)),
    "many_factors": Family(factors=(12, 15), block=(3, 8), equal_blocks=False),
    "few_rows": Family(factors=(2, 15), block=(4, 8), rows=(200, 200)),
    "many_rows": Family(rows=(50_000, 50_000)),
    "noisy": Family(block=(4, 8), noise=(0.7, 0.7)),
    "correlated": Family(correlation=(0.3, 0.6)),
    "cross_loadings": Family(crossed=(0.25, 0.5)),
    "non_linear": Family(curved=True),
    "interacting": InteractingFamily(),
    "skewed": Family(skewed=True),
    "noise_columns": Family(noise_columns=(10, 60)),
    "missing": Family(missing=0.1),
    "gaussian_noise": Family(factors=(0, 0), rows=(200, 5000), noise_columns=(10, 100)),
    "skewed_noise": Family(factors=(0, 0), rows=(200, 5000), noise_columns=(10, 100), skewed=True),
    "binary": ItemFamily(("binary",), block=(8, 15), general=(0.45, 0.7)),
    "ordinal": ItemFamily(("ordinal",)),
    "counts": CountFamily(),
    "mixed": ItemFamily(("continuous", "binary", "ordinal", "count")),
    "planned_gaps": ItemFamily(block=(8, 16), planned_gaps=True),
    "outliers": ItemFamily(outliers=True),
    "weak_loadings": ItemFamily(loading=(0.3, 0.5)),
    "hierarchy": ItemFamily(factors=(3, 8), block=(5, 8), general=(0.6, 0.85)),
}
"""The kinds of table, by name."""


@dataclass(frozen=True)
class Draw:
    """One synthetic table, with its truth.

    Attributes
    ----------
    table : ndarray of shape (rows, features)
        With NaN in its missing cells.
    factors : ndarray of shape (rows, factors)
        The values that it was made from.
    best_scores : ndarray of shape (rows, factors)
        Posterior means under the true model, which no method can expect to beat.
    conditions : DataFrame or None, default=None
        What each method is told about the rows, such as their batch.
    types : tuple of str, default=()
        For each feature, "continuous", "binary", "ordinal" or "count". Empty means all continuous.
    """

    table: FloatArray
    factors: FloatArray
    best_scores: FloatArray
    conditions: pd.DataFrame | None = None
    types: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Truth:
    """How the features that have a factor were made."""

    owners: IntArray
    loadings: FloatArray
    noise: float
    skew: float
    bends: FloatArray | None

    def factors(self, normal: FloatArray) -> FloatArray:
        """Standard normal values, in the factors' own distribution."""
        if not self.skew:
            return normal
        shape = stats.lognorm(self.skew)
        return (np.exp(self.skew * normal) - shape.mean()) / shape.std()

    def signal(self, factors: FloatArray) -> FloatArray:
        if self.bends is None:
            return factors @ self.loadings
        grid = np.repeat(_normal_grid()[:, None], len(self.loadings), axis=1)
        usual, bent = (self._bent(values, self.bends) for values in (grid, factors))
        return (bent - usual.mean(axis=0)) / usual.std(axis=0) * self.loadings.sum(axis=0)

    def _bent(self, factors: FloatArray, bends: FloatArray) -> FloatArray:
        inputs = (factors[:, self.owners] * bends).T
        return np.column_stack([_CURVES[j % len(_CURVES)](z) for j, z in enumerate(inputs)])


def family(name: str) -> AnyFamily:
    if name not in FAMILIES:
        raise ConfigError(
            f"There is no family of tables called {name!r}. {suggest(name, FAMILIES)}"
        )
    return FAMILIES[name]


def draw(name: str, number: int) -> Draw:
    """Make one table of a family. The same arguments give the same table.

    Parameters
    ----------
    name : str
        A key of `FAMILIES`.
    number : int
        Which table, from 0.

    Returns
    -------
    Draw
    """
    kind, rng = family(name), np.random.default_rng([zlib.crc32(name.encode()), number])
    rows = round(np.exp(rng.uniform(*np.log(kind.rows))))
    if isinstance(kind, InteractingFamily):
        return Draw(*kind.sample(rows, rng))
    if not isinstance(kind, Family):
        return _shuffled(kind.sample(rows, rng), rng)
    truth = _draw_truth(kind, rng)
    count, correlation = len(truth.loadings), rng.uniform(*kind.correlation)
    prior = np.full((count, count), correlation) + (1 - correlation) * np.eye(count)
    factors = truth.factors(rng.standard_normal((rows, count)) @ np.linalg.cholesky(prior).T)

    x = truth.signal(factors) + truth.noise * rng.standard_normal((rows, len(truth.owners)))
    x[rng.random(x.shape) < kind.missing] = np.nan
    if correlation or kind.crossed[1]:
        precision = truth.loadings @ truth.loadings.T + truth.noise**2 * np.linalg.inv(prior)
        best = x @ truth.loadings.T @ np.linalg.inv(precision)
    else:
        best = _block_by_block(x, truth)
    extra = rng.standard_normal((rows, rng.integers(*kind.noise_columns, endpoint=True)))
    table = np.column_stack([x, truth.factors(extra)])
    return Draw(table[:, rng.permutation(table.shape[1])], factors, best)


def _shuffled(sample: Sample, rng: np.random.Generator) -> Draw:
    best = sample.model.posterior_mean(sample.clean)[:, : sample.factors.shape[1]]
    order = rng.permutation(len(sample.types))
    types = tuple(sample.types[j] for j in order)
    return Draw(sample.table[:, order], sample.factors, best, sample.conditions, types)


def _draw_truth(kind: Family, rng: np.random.Generator) -> _Truth:
    count = int(rng.integers(*kind.factors, endpoint=True))
    sizes = rng.integers(*kind.block, size=1 if kind.equal_blocks else count, endpoint=True)
    owners = np.repeat(np.arange(count), sizes)
    width = len(owners)
    loadings = np.zeros((count, width))
    loadings[owners, np.arange(width)] = rng.uniform(0.7, 1, width) * rng.choice([-1, 1], width)
    for j in np.flatnonzero(rng.random(width) < rng.uniform(*kind.crossed)):
        other = (owners[j] + rng.integers(1, count)) % count
        loadings[other, j] = rng.uniform(0.3, 0.6) * rng.choice([-1, 1])
    return _Truth(
        owners,
        loadings,
        noise=rng.uniform(*kind.noise),
        skew=rng.uniform(0.5, 1) if kind.skewed else 0.0,
        bends=rng.uniform(1, 2, width) if kind.curved else None,
    )


def _normal_grid() -> FloatArray:
    """Equally likely values of a standard normal."""
    return special.ndtri((np.arange(_GRID) + 0.5) / _GRID)


def _block_by_block(x: FloatArray, truth: _Truth) -> FloatArray:
    """Posterior means of independent factors that share no feature, as ranks from 0 to 1."""
    count = len(truth.loadings)
    signal = truth.signal(np.repeat(truth.factors(_normal_grid())[:, None], count, axis=1))
    best = np.empty((len(x), count))
    for k in range(count):
        block, curve = x[:, truth.owners == k], signal[:, truth.owners == k]
        fit = (
            np.nan_to_num(block) @ curve.T - 0.5 * ~np.isnan(block) @ curve.T**2
        ) / truth.noise**2
        weights = np.exp((fit - fit.max(axis=1, keepdims=True)).clip(-50))
        best[:, k] = weights @ np.linspace(0, 1, _GRID) / weights.sum(axis=1)
    return best
