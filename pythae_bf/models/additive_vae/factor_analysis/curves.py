"""Joining linear directions that are curves of one factor.

Features that follow z, z squared and sin z are three directions to linear factor analysis. Two
groups of features are joined when a single curve through both fits better than one through each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.stats import LEAST_UNIQUENESS, ranks, standardised, tie_chances

_GRID = np.linspace(-3.5, 3.5, 41)
_LOG_PRIOR = -(_GRID**2) / 2 - np.log(np.exp(-(_GRID**2) / 2).sum())
_BUMPS = np.exp(-0.5 * ((_GRID[:, None] - np.linspace(-2.8, 2.8, 8)) / 0.8) ** 2)
_BASIS = np.column_stack([np.ones_like(_GRID), _GRID, _BUMPS])
_LEAST_KEPT = 0.8
_MOST_TIES = 0.08
# Real tables can have dependence everywhere, so the search ends after this many refusals.
_PATIENCE = 30


@dataclass(frozen=True)
class Group:
    """The leading features of one factor, strongest first, and the factor's score in each row."""

    features: IntArray
    scores: FloatArray


@dataclass(frozen=True)
class _Curve:
    log_likelihood: float
    """Per row, up to a constant per feature."""
    scores: FloatArray
    covariance: FloatArray
    """The covariance of the features that the curve accounts for."""


def join_curves(x: FloatArray, groups: list[Group], spare: list[Group]) -> list[Group]:
    """`groups`, with those that follow one factor joined. `x` is standardised.

    A `spare` one may join any of them, and is otherwise left out.
    """
    groups, count = [*groups, *spare], len(groups)
    refused: set[frozenset[int]] = set()
    while count > 1:
        # The scores of a fit weight the features very unequally, and may show only one curve.
        means = [x[:, g.features] @ np.sign(g.scores @ x[:, g.features]) for g in groups]
        for first, second in _dependent_pairs(np.column_stack(means)):
            pair = frozenset([*groups[first].features, *groups[second].features])
            if first >= count or pair in refused or len(refused) >= _PATIENCE:
                continue
            joined = _joined(x, groups[first], groups[second])
            if joined is not None:
                groups[first] = joined
                del groups[second]
                count -= second < count
                break
            refused.add(pair)
        else:
            break
    return groups[:count]


def _dependent_pairs(scores: FloatArray) -> list[tuple[int, int]]:
    """Pairs of columns that depend on each other in more than a correlation, strongest first.

    Between polynomials of the ranks, a plain correlation links mostly those of equal degree.
    """
    rows, count = scores.shape
    places = 2 * ranks(scores) / (rows + 1) - 1
    powers = standardised(np.polynomial.legendre.legvander(places, 4)[..., 1:].reshape(rows, -1))
    squares = ((powers.T @ powers / rows) ** 2).reshape(count, 4, count, 4)
    straight = squares[:, 0, :, 0]
    curved = squares.sum(axis=(1, 3)) - np.einsum("aibi->ab", squares)
    suspects = np.argwhere(np.triu((curved > 0.02 + 30 / rows) | (straight > 0.6), 1))
    strength = curved + straight
    return sorted(((int(a), int(b)) for a, b in suspects), key=lambda pair: -strength[pair])


def _joined(x: FloatArray, first: Group, second: Group) -> Group | None:
    """The two groups as one, if one curve does for both."""
    features = np.concatenate([first.features, second.features])
    both = x[:, features]
    # A curve can thread a few clusters, however many factors they came from.
    if np.median(tie_chances(both)) > _MOST_TIES:
        return None
    # A score that mixes z with sin z folds back on itself, so single features are tried too.
    starts = [s for g in (first, second) for s in (g.scores, *x[:, g.features[:3]].T)]
    best = max((_fit(both, s, steps=3) for s in starts), key=lambda curve: curve.log_likelihood)
    curve = _fit(both, best.scores, steps=15)

    # A curve can win by fitting odd margins, while it loses the correlations that made the groups.
    observed = both.T @ both / len(both)
    np.fill_diagonal(observed, 0)
    sides = slice(len(first.features)), slice(len(first.features), None)
    for side in sides:
        within = observed[side, side]
        if (curve.covariance[side, side] * within).sum() < _LEAST_KEPT * (within**2).sum():
            return None

    apart = sum(
        max(_fit(x[:, g.features], s, steps=8).log_likelihood for s in (g.scores, curve.scores))
        for g in (first, second)
    )
    # Two factors may correlate and share features, so they are credited with what the groups tell
    # of each other linearly.
    padded = observed + (1 + LEAST_UNIQUENESS) * np.eye(len(features))
    volumes = [np.linalg.slogdet(padded[side, side])[1] for side in (*sides, slice(None))]
    shared = 0.5 * (volumes[0] + volumes[1] - volumes[2])
    return Group(features, curve.scores) if curve.log_likelihood > apart + shared else None


def _fit(x: FloatArray, start: FloatArray, steps: int) -> _Curve:
    """Fit x = f(z) + noise by EM, with a standard normal z on a grid, from the order of `start`."""
    rows, power = len(x), (x**2).mean(axis=0)
    guess = ndtri(ranks(start) / (rows + 1))
    weights, _ = _posterior(-0.5 * ((guess - _GRID[:, None]) / 0.3) ** 2)
    for _ in range(steps):
        mass, sums = weights.sum(axis=1), weights @ x
        gram = _BASIS.T @ (_BASIS * mass[:, None]) + 0.01 * np.eye(_BASIS.shape[1])
        curve = _BASIS @ np.linalg.solve(gram, _BASIS.T @ sums)
        noise = (power + (mass @ curve**2 - 2 * (curve * sums).sum(axis=0)) / rows).clip(
            LEAST_UNIQUENESS
        )
        fits = (curve / noise) @ x.T
        fits -= 0.5 * (curve**2 / noise).sum(axis=1, keepdims=True)
        weights, evidence = _posterior(fits)
    share = weights.mean(axis=1)
    centred = curve - share @ curve
    return _Curve(
        evidence - 0.5 * float((power / noise + np.log(noise)).sum()),
        _GRID @ weights,
        centred.T @ (centred * share[:, None]),
    )


def _posterior(log_likelihoods: FloatArray) -> tuple[FloatArray, float]:
    """Each row's posterior, in place of its (grid, rows) argument, and the mean log evidence."""
    weights = log_likelihoods
    weights += _LOG_PRIOR[:, None]
    weights -= (peak := weights.max(axis=0))
    # The floor keeps subnormal numbers, which are very slow, out of the products that follow.
    np.exp(np.maximum(weights, -30, out=weights), out=weights)
    weights *= 1 / (total := weights.sum(axis=0))
    return weights, float((peak + np.log(total)).mean())
