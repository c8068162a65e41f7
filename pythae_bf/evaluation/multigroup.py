"""The linear factor model in several groups at once, and score tests of equal loadings.

Each group has its own factor covariances and its own noise, as in the model of metric invariance
(Meredith, 1993). The tests are scaled by the spread of the rows' own scores (Satorra and Bentler,
1994), so they hold for skewed, weighted and clustered rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, sparse, special

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.stats import LEAST_UNIQUENESS

FIXED = -1
"""The slot of a loading that is not estimated."""
_MOST_ITERATIONS = 500
_SINGULAR = 1e-8


@dataclass(frozen=True)
class Sample:
    """One group. Of a sample that was analysed earlier, the rows are not known."""

    covariance: FloatArray
    size: float
    """The sum of the rows' weights."""
    means: FloatArray
    x: FloatArray | None = None
    """(rows, features): centred, with NaN in the gaps."""
    weights: FloatArray | None = None
    clusters: IntArray | None = None
    unit_errors: FloatArray | None = None
    """(rows, features), where a feature was divided by a number that was estimated from these
    rows: each row's influence on the logarithm of that number."""

    @classmethod
    def of(cls, x: FloatArray, weights: FloatArray, clusters: IntArray) -> Self:
        """Each covariance comes from the rows that have both features."""
        seen = ~np.isnan(x)
        means = weights @ np.nan_to_num(x) / (weights @ seen).clip(1e-12)
        x, clusters = x - means, np.unique(clusters, return_inverse=True)[1]
        filled, counted = np.nan_to_num(x), seen * weights[:, None]
        covariance = filled.T @ (filled * weights[:, None]) / (seen.T @ counted).clip(1e-12)
        return cls(covariance, weights.sum(), means, x, weights, clusters)

    def take(self, features: IntArray, units: FloatArray) -> Self:
        """Some of the features, each divided by its unit."""
        covariance = self.covariance[np.ix_(features, features)] / np.outer(units, units)
        x = None if self.x is None else self.x[:, features] / units
        errors = None if self.unit_errors is None else self.unit_errors[:, features]
        means = self.means[features] / units
        return replace(self, covariance=covariance, means=means, x=x, unit_errors=errors)


@dataclass(frozen=True)
class GroupModel:
    """Loadings that have the same slot are one parameter, and so are equal."""

    loadings: FloatArray
    """(groups, features, factors)."""
    slots: IntArray
    """(groups, features, factors): numbers from 0, or `FIXED`."""
    roots: FloatArray
    """(groups, factors, factors): each times its transpose is the factors' covariance."""
    noise: FloatArray
    """(groups, features)."""

    @property
    def covariances(self) -> FloatArray:
        return self.roots @ self.roots.transpose(0, 2, 1)

    def disagreement(self, samples: Sequence[Sample]) -> FloatArray:
        """(features, factors): a rough χ² of each loading's differences, that is quick for all."""
        shared = self.loadings @ self.covariances
        noise = self.noise[..., None] * np.eye(self.noise.shape[1])
        precision = np.linalg.inv(shared @ self.loadings.transpose(0, 2, 1) + noise)
        weighted = precision @ shared
        sizes = np.array([sample.size for sample in samples])[:, None, None]
        observed = np.array([sample.covariance for sample in samples])
        score = sizes * (precision @ (observed @ weighted) - weighted)
        information = sizes * np.einsum("gjj,glk,glk->gjk", precision, shared, weighted).clip(1e-12)
        return (score**2 / information).sum(axis=0) - score.sum(axis=0) ** 2 / information.sum(
            axis=0
        )

    def fitted(self, samples: Sequence[Sample]) -> "GroupModel":
        """The maximum-likelihood estimate, from these values as the start."""
        observed = np.array([sample.covariance for sample in samples])
        shares = np.array([sample.size for sample in samples], float)[:, None, None]
        shares /= shares.mean()
        free = self.slots != FIXED
        _, first, slots = np.unique(self.slots[free], return_index=True, return_inverse=True)
        ends = np.cumsum([len(first), self.roots.size])

        def model(values: FloatArray) -> GroupModel:
            estimated, roots, noise = np.split(values, ends)
            loadings = self.loadings.copy()
            loadings[free] = estimated[slots]
            roots, noise = roots.reshape(self.roots.shape), noise.reshape(self.noise.shape)
            return replace(self, loadings=loadings, roots=roots, noise=noise)

        def discrepancy(values: FloatArray) -> tuple[float, FloatArray]:
            # Woodbury's identity keeps each step at features² times factors.
            now = model(values)
            common, noise = now.loadings @ now.roots, now.noise[..., None]
            scaled = common / noise
            core = np.eye(common.shape[2]) + common.transpose(0, 2, 1) @ scaled
            weighted = scaled @ np.linalg.inv(core)  # the inverse covariance times `common`
            spread = observed @ weighted
            inner = weighted.transpose(0, 2, 1) @ spread
            variances = observed.diagonal(axis1=1, axis2=2)[..., None]
            crossed = (spread * scaled).sum(axis=2, keepdims=True)
            each = (np.log(noise) + variances / noise - crossed).sum(axis=(1, 2))
            by_common = weighted - spread / noise + scaled @ inner
            by_noise = (
                1 / noise
                - (weighted * scaled).sum(axis=2, keepdims=True)
                - (variances / noise - 2 * crossed) / noise
                - (scaled @ inner * scaled).sum(axis=2, keepdims=True)
            )
            by_common *= 2 * shares
            gradient = [
                np.bincount(slots, (by_common @ now.roots.transpose(0, 2, 1))[free], len(first)),
                (now.loadings.transpose(0, 2, 1) @ by_common).ravel(),
                (shares * by_noise).ravel(),
            ]
            return shares.ravel() @ (each + np.linalg.slogdet(core)[1]), np.concatenate(gradient)

        floor = LEAST_UNIQUENESS * observed.diagonal(axis1=1, axis2=2).ravel()
        start = [self.loadings[free][first], self.roots.ravel(), self.noise.ravel().clip(floor)]
        found = optimize.minimize(
            discrepancy,
            np.concatenate(start),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(np.append(np.full(ends[-1], -np.inf), floor), np.inf),
            options={"maxiter": _MOST_ITERATIONS, "ftol": 1e-11},
        )
        return model(found.x)


@dataclass(frozen=True)
class ScoreTest:
    """What would follow if some loadings were free to differ between groups."""

    chi_squared: float
    """As normal theory has it, and as lavaan's `lavTestScore` prints it."""
    degrees_of_freedom: int
    p_value: float
    """By Satterthwaite's approximation to the statistic's law, given the rows."""
    loadings: FloatArray
    """(groups, the loadings tested): their estimates, after one step of Fisher scoring."""
    standard_error: float
    """The largest of any difference between groups."""


class ScoreTests:
    """The score tests of a fitted model, for the loadings at (`features`, `factors`)."""

    def __init__(
        self, model: GroupModel, samples: Sequence[Sample], features: IntArray, factors: IntArray
    ) -> None:
        self._values = model.loadings[:, features, factors]
        groups = [_Scores.of(model, g, one, features, factors) for g, one in enumerate(samples)]
        self.variance_z = np.array([group.variance_z for group in groups])
        """(groups, factors): each factor's variance over its standard error."""
        self._freedom = np.array([group.freedom for group in groups])
        self._score = np.array([group.score for group in groups])
        self._information = np.array([group.information for group in groups])
        # A sample without rows is taken to be as far from normal theory as the last one is.
        last = groups[-1]
        assert last.spread is not None
        ratio = np.sqrt(last.spread.diagonal() / last.information.diagonal().clip(_SINGULAR))
        self._spread = np.array(
            [
                group.information * np.outer(ratio, ratio) if group.spread is None else group.spread
                for group in groups
            ]
        )
        slots = model.slots[:, features, factors]
        design = (slots[..., None] == np.unique(slots[slots != FIXED])).astype(float)
        self._crossed = self._information @ design
        self._steps = design @ _inverse((design.transpose(0, 2, 1) @ self._crossed).sum(axis=0))
        self._values += self._steps @ np.einsum("gl,glp->p", self._score, design)

    def test(self, loadings: IntArray, groups: IntArray) -> ScoreTest:
        """Free each of these `loadings` in each of these `groups` but the first."""
        group, loading = (one.ravel() for one in np.meshgrid(groups[1:], loadings))
        # How every loading moves with each freed one, once the others are estimated anew.
        moves = -self._steps @ self._crossed[group, loading].T
        moves[group, loading, np.arange(len(group))] += 1
        flat = moves.reshape(-1, len(group))
        score = self._score.ravel() @ flat
        information, spread = (
            flat.T @ (own @ moves).reshape(flat.shape) for own in (self._information, self._spread)
        )
        inverse = _inverse(information)
        step, ratio = inverse @ score, inverse @ spread
        statistic, scale = float(score @ step), np.sum(ratio * ratio.T) / max(ratio.trace(), 1e-30)
        # The spread is itself estimated, so the ratio follows an F distribution.
        freedom = ratio.trace() / max(scale, 1e-30), self._freedom[groups].sum()
        p = special.fdtrc(*freedom, statistic / ratio.trace()) if scale > 0 else 1.0
        return ScoreTest(
            statistic,
            round(np.sum(inverse * information)),
            float(p),
            (self._values + moves @ step)[:, loadings],
            float(np.sqrt((ratio @ inverse).diagonal().clip(0).max())),
        )


@dataclass(frozen=True)
class _Scores:
    """One group's scores of the loadings, less what its covariances and noise account for."""

    score: FloatArray
    information: FloatArray
    spread: FloatArray | None
    """The variance of `score` as the rows show it."""
    freedom: float
    """The degrees of freedom of `spread`."""
    variance_z: FloatArray

    @classmethod
    def of(
        cls, model: GroupModel, g: int, sample: Sample, features: IntArray, factors: IntArray
    ) -> Self:
        loadings, covariance = model.loadings[g], model.covariances[g]
        (size, count), tested = loadings.shape, len(features)
        precision = np.linalg.inv(loadings @ covariance @ loadings.T + np.diag(model.noise[g]))
        # Every parameter changes the covariance by a b' + b a', with a and b from this basis.
        basis = np.hstack([np.eye(size), loadings, loadings @ covariance])
        first, second = np.triu_indices(count)
        a = np.concatenate([features, size + first, np.arange(size)])
        b = np.concatenate([size + count + factors, size + second, np.arange(size)])
        weighted = precision @ basis
        gram = basis.T @ weighted
        information = gram[np.ix_(a, a)] * gram[np.ix_(b, b)]
        information = sample.size * (information + gram[np.ix_(a, b)] * gram[np.ix_(b, a)])
        score = sample.size * (weighted.T @ sample.covariance @ weighted - gram)[a, b]

        others = _inverse(information[tested:, tested:])
        efficient = np.vstack([np.eye(tested), -others @ information[tested:, :tested]])
        errors = 2 * np.sqrt(others.diagonal()[: len(first)][first == second].clip(1e-30))
        spread, freedom = None, 0.0
        if sample.x is not None:
            rows = _cluster_scores(sample, weighted, a, b) @ efficient
            # As in a regression on the factors, the fit has used up some of the clusters.
            units = min(len(rows), sample.size)
            freedom = max(units - 1 - count, units / 2)
            spread = rows.T @ rows * units / freedom
        return cls(
            score @ efficient,
            information[:tested] @ efficient,
            spread,
            freedom,
            covariance.diagonal() / errors,
        )


def _cluster_scores(sample: Sample, weighted: FloatArray, a: IntArray, b: IntArray) -> FloatArray:
    """(clusters, parameters): each cluster's share of the error of the score."""
    assert sample.x is not None and sample.weights is not None and sample.clusters is not None
    x, gaps = np.nan_to_num(sample.x), np.isnan(sample.x)
    seen = 1 - gaps.mean(axis=0)
    projected = x / seen @ weighted
    scores = projected[:, a] * projected[:, b]
    if gaps.any():  # A square is seen more often than the product of two features is.
        scores -= x**2 * (1 - seen) / seen**2 @ (weighted[:, a] * weighted[:, b])
    if sample.unit_errors is not None:
        spread = sample.covariance @ weighted
        moved = weighted[:, a] * spread[:, b] + weighted[:, b] * spread[:, a]
        scores -= sample.unit_errors / seen @ moved
    scores -= sample.weights @ scores / sample.size
    return sparse.csr_array((sample.weights, (sample.clusters, np.arange(len(x))))) @ scores


def _inverse(matrix: FloatArray) -> FloatArray:
    """Of an information matrix, in which some directions may not be identified."""
    sizes = np.sqrt(matrix.diagonal().clip(1e-12))
    scale = np.outer(sizes, sizes)
    return np.linalg.pinv(matrix / scale, _SINGULAR, hermitian=True) / scale
