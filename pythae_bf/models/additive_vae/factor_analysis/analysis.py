"""From a plan and some rows to the factors of every feature, with their scores."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.models.additive_vae.factor_analysis.counting import CURVE_ROWS, Plan
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.curves import Group, join_curves
from pythae_bf.models.additive_vae.factor_analysis.products import without_products
from pythae_bf.models.additive_vae.factor_analysis.solution import Solution
from pythae_bf.stats import Moments, WorkingTable, effective_rows, standardised

_LEADING_FEATURES = 12
_FEWEST_ROWS_FOR_CURVES = 50
"""Rows that are worth fewer lie on some curve, whatever drives them."""


@dataclass(frozen=True)
class Analysis:
    """What the decoder is set to."""

    pattern: FloatArray
    """(features, factors), standardised."""
    correlations: FloatArray
    scores: FloatArray
    """Of the table's first rows, or of all."""
    may_bend: BoolArray
    """The features that may follow curves."""
    general: tuple[int, ...] = ()
    oblique: Solution | None = None
    """The linear fit that it comes from. None if its directions were joined or dropped."""


def analyse(
    table: WorkingTable, plan: Plan, criteria: Criteria, room: int, as_given: bool
) -> Analysis:
    """Fit and rotate. Unless `as_given`, curves of one factor are joined, and products dropped."""
    size, moments = table.x.shape[1], Moments(table, plan.whitened)
    may_bend = table.types == "continuous"
    if not (count := min(plan.directions, len(table.features))):
        return Analysis(np.zeros((size, 0)), np.eye(0), table.x[:, :0], may_bend)
    if may_bend.any() and table.rows.design.dependence is not None:
        may_bend &= effective_rows(Moments(table).x) >= _FEWEST_ROWS_FOR_CURVES
    oblique = Solution.fit(moments, count)
    if not (as_given or plan.straight) and may_bend.any():
        scores = _joined_scores(oblique, may_bend, criteria)
        if scores.shape[1] < count:
            scores = standardised(scores)
            pattern = _regression(table.x[: len(scores)], scores)
            return Analysis(pattern, scores.T @ scores / len(scores), scores, may_bend)
    solution = oblique.with_general(min(plan.joins, count - 1), room, criteria.salience)
    pattern, correlations, scores = extended(solution)
    return Analysis(pattern, correlations, scores, may_bend, solution.general, oblique)


def extended(
    solution: Solution, scores: FloatArray | None = None, kept: BoolArray | slice = slice(None)
) -> tuple[FloatArray, ...]:
    """The pattern of all features, the factors' correlations, and the scores.

    Copies and totals get that of their sources. Factors that were found in the changes between
    rows are scaled to the values. `kept` picks the rows for both.
    """
    moments = solution.moments
    x, scores = moments.table.x, (solution.scores() if scores is None else scores)[kept]
    pattern, correlations = np.zeros((x.shape[1], solution.count)), solution.correlations
    pattern[moments.features] = solution.pattern
    if moments.whitened:
        pattern[moments.features] *= moments.step_sizes()[:, None]
        noise = solution.uniqueness * moments.step_sizes() ** 2
        weights = np.linalg.pinv(pattern[moments.features] / np.sqrt(noise)[:, None])
        scores = np.nan_to_num(x[kept][:, moments.features]) / np.sqrt(noise) @ weights.T
        pattern, scores = pattern * scores.std(axis=0), standardised(scores)
        correlations = scores.T @ scores / len(scores)
    for tie in moments.table.rows.design.ties[::-1]:
        if tie.derived is not None:
            sources = [j for j in tie.features if j != tie.derived]
            known = x[kept][:, [tie.derived, *sources]]
            known = known[~np.isnan(known).any(axis=1)]
            pattern[tie.derived] = _regression(known[:, :1], known[:, 1:]) @ pattern[sources]
    return pattern, correlations, scores


def _regression(x: FloatArray, scores: FloatArray) -> FloatArray:
    share = (~np.isnan(x)).mean(axis=0).clip(1 / len(x))
    return (np.linalg.lstsq(scores, np.nan_to_num(x), rcond=1e-6)[0] / share).T


def _joined_scores(solution: Solution, may_bend: BoolArray, criteria: Criteria) -> FloatArray:
    """The scores of the first rows, without the directions that are no factors of their own."""
    features, scores = solution.moments.features, solution.scores()[:CURVE_ROWS]
    x = np.nan_to_num(solution.moments.table.x[:CURVE_ROWS, features])
    strength, owner = np.abs(solution.pattern).max(axis=1), np.abs(solution.pattern).argmax(axis=1)
    ranked = np.argsort(-strength)[: (strength > criteria.salience).sum()]
    # Normal scores are spread over a third of the rows, so a short table must not lose them.
    spread = solution.rows_behind() >= min(criteria.fewest_rows, len(x) / 12)
    groups = [
        Group(ranked[owner[ranked] == k][:_LEADING_FEATURES], z)
        for k, z in enumerate(scores.T)
        if spread[k]
    ]
    scores = scores[:, spread]
    bends = [2 * may_bend[features[one.features]].sum() > len(one.features) for one in groups]
    curved = [one for one, own in zip(groups, bends, strict=True) if own]
    # A feature that follows no straight factor may be all that says where a curve runs.
    lone = np.flatnonzero((strength <= criteria.salience) & may_bend[features])[:_LEADING_FEATURES]
    joined = join_curves(x, curved, [Group(np.array([j]), x[:, j]) for j in lone])
    if len(joined) < len(curved):
        joined += [one for one, own in zip(groups, bends, strict=True) if not own]
        scores = np.column_stack([one.scores for one in joined if len(one.features) > 1])
    return scores[:, without_products(scores)]
