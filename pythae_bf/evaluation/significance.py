"""Whether the features that a latent moves do vary together, by more than chance would have it.

The statistic is the covariance between different columns along the latent's pattern. A copy of one
column has none, and neither has a tie. No model is trained for it, so it serves any checkpoint.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows
from pythae_bf.data.structure.dependence import gumbel_tail
from pythae_bf.evaluation.surrogates import Cells, View, tied_units
from pythae_bf.results.format import SOLID_P

LEAST_P = 1e-4
"""No smaller p-value is reported, since it would rest on a fitted tail alone."""

_FEWEST_ROWS = 6
_MOST_DRAWS, _FEWEST_DRAWS, _WORK = 199, 19, 3e9
_MOST_ROWS, _FEWEST_SAMPLED, _MOST_CELLS, _MOST_COLUMNS = 4000, 400, 400_000, 4000
_CLEAR_LOADING = 0.5
_LEADING_FEATURES, _MOST_HELD_OUT_CELLS = 40, 100_000


@dataclass(frozen=True)
class Significance:
    """The arrays are (latents,), with NaN for a latent that was not tested."""

    p_values: FloatArray
    """Each allows for all the latents and all the tests."""
    replication: FloatArray
    """How alike its features' parts of the statistic are in two disjoint halves of the rows."""
    held_out_rows: int
    """How many rows that the model never saw were tested on their own."""


def significance(
    patterns: FloatArray, rows: Rows, unseen: Rows | None, conditional: bool
) -> Significance:
    """Test each row of `patterns`, (latents, features), which were learnt from `rows`.

    On `unseen` rows a pattern is fixed, and is held against the best of all the patterns in each
    surrogate. On `rows` it may have been fitted to chance, so it is held against the strongest
    direction that each surrogate has at all. The first test finds a small factor among many
    columns, and the second needs no rows to spare. Bonferroni's correction joins them.
    """
    rng, usable = np.random.default_rng(0), tied_units(rows) >= 0
    size = int(np.clip(_MOST_CELLS // usable.sum(), _FEWEST_SAMPLED, _MOST_ROWS))
    rows = rows.take(slice(size))
    directions = _Directions.of(patterns, rows, usable)
    weights = directions.weights
    if len(rows) < _FEWEST_ROWS:
        return Significance(np.ones(len(patterns)), np.zeros(len(patterns)), 0)
    # What makes two independent series alike, such as a drift or a season, lasts into later rows.
    in_series = rows.design.kind == "series"
    leading = _leading(weights, usable)

    views = 1 if rows.design.dependence is None else 2
    p_values: FloatArray = np.ones(len(patterns))
    held_out = 0
    if unseen is not None and len(unseen) >= _FEWEST_ROWS and not in_series:
        fresh = unseen.take(slice(max(_FEWEST_SAMPLED, _MOST_HELD_OUT_CELLS // len(leading))))
        view, held_out = Cells.of(fresh, leading, conditional).views()[-1], len(fresh)
        p_values = (views + 1) * _against_the_same_patterns(view, directions.take(leading), rng)
    tests, open_ = views + bool(held_out), p_values > LEAST_P
    # A step-down test: the features of a factor that is certain no longer count against the rest.
    while open_.any():
        left = usable & (np.abs(weights[:, ~open_]).max(axis=1, initial=0) < _CLEAR_LOADING)
        columns = np.sort(rng.permutation(np.flatnonzero(left))[:_MOST_COLUMNS])
        for view in Cells.of(rows, columns, conditional).views()[::-1] if len(columns) else ():
            if p_values[open_].max() > LEAST_P:
                own = tests * _against_the_strongest(view, directions.take(columns, open_), rng)
                p_values[open_] = np.minimum(p_values[open_], own)
        if not (open_ & (p_values <= SOLID_P)).any():
            break
        open_ &= p_values > SOLID_P
    replication = _replication(Cells.of(rows, leading, conditional), weights[leading])
    return Significance(p_values.clip(LEAST_P, 1), replication, held_out)


@dataclass(frozen=True)
class _Directions:
    """The latents' standardised `loadings`, and the `weights` to test. Both are (features, any)."""

    loadings: FloatArray
    weights: FloatArray
    tested: IntArray
    """The latent of each column of `weights`."""

    @classmethod
    def of(cls, patterns: FloatArray, rows: Rows, usable: BoolArray) -> Self:
        """A feature counts for the latents that lead it."""
        spread = rows.flat().std(axis=0, dtype=float)[:, None]
        if rows.is_image:
            loadings = patterns.T / (np.sqrt(np.mean(spread**2)) or 1)
        else:
            loadings = (patterns.T / np.where(spread > 0, spread, np.inf)).clip(-1, 1)
        shares = loadings**2 / (loadings**2).sum(axis=1, keepdims=True).clip(1e-30)
        return cls(loadings, loadings * shares * usable[:, None], np.arange(len(patterns)))

    def take(self, features: IntArray, latents: BoolArray | slice = slice(None)) -> Self:
        weights = _unit_length(self.weights[features][:, latents])
        return type(self)(self.loadings[features], weights, self.tested[latents])

    def statistics(self, view: View) -> FloatArray:
        """The covariance between columns, less what the other latents' loadings account for."""
        others = (self.weights.T @ self.loadings) ** 2 - self.weights.T**2 @ self.loadings**2
        others[np.arange(len(others)), self.tested] = 0
        return view.shared(self.weights).sum(axis=0) - others.sum(axis=1).clip(0)


def _leading(weights: FloatArray, usable: BoolArray) -> IntArray:
    ranked = np.argsort(np.where(usable[:, None], -np.abs(weights), np.inf), axis=0, kind="stable")
    return np.unique(ranked[: min(_LEADING_FEATURES, usable.sum())])


def _against_the_same_patterns(
    view: View, directions: _Directions, rng: np.random.Generator
) -> FloatArray:
    """The max-T test of Westfall and Young (1993)."""
    weights = directions.weights
    inside = (weights * view.within_units(weights)).sum(axis=0)
    tables = (view.surrogate(rng) for _ in range(_MOST_DRAWS))
    null = np.array([((x @ weights) ** 2).sum(axis=0) for x in tables]) - inside
    spread = null.std(axis=0).clip(1e-4)
    return _p_values(directions.statistics(view) / spread, (null / spread).max(axis=1))


def _against_the_strongest(
    view: View, directions: _Directions, rng: np.random.Generator
) -> FloatArray:
    """Parallel analysis (Horn, 1965), with a latent's pattern in place of an eigenvector."""
    (rows, columns), side = view.x.shape, min(view.x.shape)
    apart = view.units[:, None] != view.units if columns <= rows else None
    alone = view.units.max() + 1 == columns
    least = (view.x**2).sum(axis=0)[view.x.any(axis=0)].min(initial=1) * alone

    def strongest(x: FloatArray) -> float:
        # Of a wide table, a bound on it comes from the smaller matrix.
        matrix, less = (x @ x.T, least) if apart is None else (x.T @ x * apart, 0)
        return linalg.eigvalsh(matrix, subset_by_index=[side - 1] * 2)[0] - less

    draws = np.clip(
        _WORK // (rows * columns * (side + 200) + 10 * side**3), _FEWEST_DRAWS, _MOST_DRAWS
    )
    null = np.array([strongest(view.surrogate(rng)) for _ in range(int(draws))])
    return _p_values(directions.statistics(view), null)


def _p_values(statistics: FloatArray, null: FloatArray) -> FloatArray:
    """The Monte Carlo p-values. Past the last draw, the law of maxima takes over."""
    passed = (null[:, None] >= statistics - 1e-5).sum(axis=0)
    tails = [1.0 if n else gumbel_tail(s, null) for s, n in zip(statistics, passed, strict=True)]
    return np.minimum((passed + 1) / (len(null) + 1), tails)


def _replication(cells: Cells, weights: FloatArray) -> FloatArray:
    """Tucker's congruence, in the view where it is higher."""
    halves = cells.halves()
    if min(len(half.x) for half in halves) < _FEWEST_ROWS // 2:
        return np.zeros(weights.shape[1])
    first, second = (
        [_unit_length(view.shared(_unit_length(weights))) for view in half.views(blocks=True)]
        for half in halves
    )
    return np.max([(a * b).sum(axis=0) for a, b in zip(first, second, strict=True)], 0).clip(0, 1)


def _unit_length(weights: FloatArray) -> FloatArray:
    return (weights / np.linalg.norm(weights, axis=0).clip(1e-30)).astype(np.float32)
