"""From a wide table to its programs: which features to read, how many factors, and their axes."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.models.additive_vae.factor_analysis.counting import Plan
from pythae_bf.models.additive_vae.programs.batches import batch_offsets
from pythae_bf.models.additive_vae.programs.bends import PREDICTED, bend_shares
from pythae_bf.models.additive_vae.programs.components import Standardised
from pythae_bf.stats import WideTable, geomin_axes, independent_axes

_SIMPLE = 0.8
"""Geomin's axes are kept where this share of the squared loadings goes to the leading factors."""
_GEOMIN_OFFSET, _GEOMIN_FEATURES = 0.03, 1000
_SHRINKAGE = 0.6
"""A component loses this share of its scores if it is no stronger than the first left out."""


@dataclass(frozen=True)
class Programs:
    """A row's components are x @ `directions` + conditions @ `offsets`."""

    source: Standardised
    directions: FloatArray
    offsets: FloatArray
    components: FloatArray
    """Those of the table's rows."""
    axes: FloatArray
    """From components to factors of variance 1."""
    shrunken: FloatArray
    """From components to the factors' posterior means."""


def plan_programs(table: WideTable, most: int | None = None, given: int | None = None) -> Plan:
    """Count the programs, `most` at most, and choose the criterion of their axes."""
    source = Standardised.of(table, table.overdispersed())
    if min(source.x.shape) < 3:
        return Plan(0)
    count, variances, bounds = source.count()
    sizes, axes = source.leading(max(given or 0, count, 1))
    is_bend = bend_shares(source.x @ axes.astype(np.float32)) >= PREDICTED
    is_bend &= given is None
    kept = np.flatnonzero(~is_bend[: given or count])[:most]
    independent = False
    if len(kept) > 1:
        squares = _geomin(axes[:, kept] * np.sqrt(sizes[kept]))[1] ** 2
        independent = bool(squares.max(axis=1).sum() < _SIMPLE * squares.sum())
    is_bend &= not independent  # A state within one cell type would look like curvature.
    kept = np.flatnonzero(~is_bend[: given or count])[:most]
    directions = len(kept)
    return Plan(
        directions,
        criterion="parallel analysis",
        counts={"parallel analysis": count - int(is_bend[:count].sum())},
        eigenvalues=tuple(variances.tolist()),
        edge=tuple(bounds.tolist()),
        independent=independent,
        bends=int(is_bend[: kept.max(initial=0) if directions == most else count].sum()),
    )


def fit_programs(table: WideTable, plan: Plan) -> Programs:
    """The features that vary most give a first fit, and those that follow it best join them."""
    source, count = Standardised.of(table, table.overdispersed()), plan.directions
    variances, directions, noise = _straight(source, plan)
    if len(source.features) < table.usable.sum():
        first = source.x @ (directions / np.sqrt(variances))
        shares = ((table.values.T @ first) ** 2).sum(axis=1) / table.moments[1].clip(1e-12)
        features = np.union1d(source.features, table.informative(shares))
        del source
        source = Standardised.of(table, features)
        variances, directions, noise = _straight(source, plan)
    spreads = np.sqrt(variances)
    weights = np.sqrt(table.rows.design.row_weights(len(table.rows)))[:, None]
    components = source.x @ directions.astype(np.float32) / weights.clip(1e-12)
    offsets = batch_offsets(components, table.rows)
    if table.rows.conditions is not None:
        components = components + table.rows.conditions @ offsets
    white, loadings = components / spreads, directions * spreads
    axes: FloatArray = np.eye(count)
    if count > 1:
        axes = independent_axes(white, loadings) if plan.independent else _geomin(loadings)[0]
    sizes = np.sqrt(np.mean((white @ axes) ** 2, axis=0)).clip(1e-9)
    axes = axes / sizes * np.where(((white @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    # Near the edge of noise a component is mostly noise, which would blur every program.
    kept = 1 - _SHRINKAGE * noise / variances
    shrunken = axes * (kept / spreads)[:, None]
    # A posterior mean's variance is its reliability, here the share of the factor that is kept.
    shrunken /= np.sqrt((components @ shrunken).std(axis=0).clip(1e-9))
    return Programs(
        source,
        directions,
        offsets,
        components,
        axes / spreads[:, None],
        shrunken,
    )


def _straight(source: Standardised, plan: Plan) -> tuple[FloatArray, FloatArray, float]:
    """The variances and directions of the components that are no bends, and the next variance."""
    variances, directions = source.leading(plan.directions + plan.bends + 1)
    kept = np.arange(plan.directions)
    if plan.bends:
        shares = bend_shares(source.x @ directions[:, :-1].astype(np.float32))
        kept = np.sort(np.argsort(shares, kind="stable")[: plan.directions])
    return variances[kept].clip(1e-6), directions[:, kept], variances[-1]


def _geomin(loadings: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The axes, and on them the loadings of the features that have most in common."""
    own = loadings[np.argsort(-(loadings**2).sum(axis=1))[:_GEOMIN_FEATURES]]
    own = own / np.sqrt((own**2).sum(axis=1).mean())
    axes = geomin_axes(own, _GEOMIN_OFFSET, starts=1)
    return axes, own @ np.linalg.inv(axes).T
