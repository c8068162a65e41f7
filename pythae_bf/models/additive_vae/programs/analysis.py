"""From a wide table to its programs: which features to read, how many factors, and their axes."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.models.additive_vae.factor_analysis.counting import Plan
from pythae_bf.models.additive_vae.programs.batches import batch_offsets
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
    directions = min(given or count, most or count)
    independent = False
    if directions > 1:
        sizes, axes = source.leading(directions)
        squares = _geomin(axes * np.sqrt(sizes))[1] ** 2
        independent = bool(squares.max(axis=1).sum() < _SIMPLE * squares.sum())
    return Plan(
        directions,
        criterion="parallel analysis",
        counts={"parallel analysis": count},
        eigenvalues=tuple(variances.tolist()),
        edge=tuple(bounds.tolist()),
        independent=independent,
    )


def fit_programs(table: WideTable, plan: Plan) -> Programs:
    """The features that vary most give a first fit, and those that follow it best join them."""
    source, count = Standardised.of(table, table.overdispersed()), plan.directions
    variances, directions = source.leading(count + 1)
    if len(source.features) < table.usable.sum():
        first = source.x @ (directions[:, :count] / np.sqrt(variances[:count].clip(1e-9)))
        shares = ((table.values.T @ first) ** 2).sum(axis=1) / table.moments[1].clip(1e-12)
        features = np.union1d(source.features, table.informative(shares))
        del source
        source = Standardised.of(table, features)
        variances, directions = source.leading(count + 1)
    directions, spreads = directions[:, :count], np.sqrt(variances[:count].clip(1e-6))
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
    kept = 1 - _SHRINKAGE * variances[count] / spreads**2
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


def _geomin(loadings: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The axes, and on them the loadings of the features that have most in common."""
    own = loadings[np.argsort(-(loadings**2).sum(axis=1))[:_GEOMIN_FEATURES]]
    own = own / np.sqrt((own**2).sum(axis=1).mean())
    axes = geomin_axes(own, _GEOMIN_OFFSET, starts=1)
    return axes, own @ np.linalg.inv(axes).T
