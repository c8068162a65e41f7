"""What a paper on a factor analysis reports: intervals, reliability, communalities and fit."""

from typing import Any

import numpy as np

from pythae_bf.api import FactorSolution, FloatArray, Rows, Skipped
from pythae_bf.evaluation.adequacy import adequacy, omega, residual_fit
from pythae_bf.evaluation.intervals import Refit, intervals
from pythae_bf.results.format import SALIENT, GeneralFactor, Psychometrics, Results
from pythae_bf.stats import (
    Moments,
    WorkingTable,
    general_loadings,
    pairwise_correlations,
)

_MOST_FEATURES = 500
"""The cost grows with the square of their number."""
_FEWEST_PARTS, _MOST, _HIGHER_LOADING = 3, 0.8, 0.4
"""A general factor needs so many factors under it, and this share of them so large a loading."""


def with_psychometrics(
    results: Results, rows: Rows, solution: FactorSolution | None, refit: Refit, fitted: bool = True
) -> Results:
    """`results` with the classical statistics and the intervals, or why it has none.

    `rows` are those of the reference seed, and `solution` is its own, in the run's order. `fitted`
    says whether the model was fitted to these rows.
    """
    fields: dict[str, Any] = {}
    try:
        if results.informative:
            table = _table(rows)
            fields["psychometrics"] = _statistics(results, table, solution)
            if results.rotation is not None and results.rotation.applied:
                raise Skipped("the model would have to be fitted and rotated many times")
            if solution is None or not results.model.can("refit"):
                raise Skipped(f"{results.model.name} would have to be trained many times")
            if not fitted:
                raise Skipped("the model was fitted to other rows, and their report has them")
            fields["intervals"] = intervals(results, rows, table, refit)
    except Skipped as reason:
        spread = " The spread over seeds includes sampling error." * bool(results.resampled)
        fields["no_intervals"] = f"There are no confidence intervals, since {reason}.{spread}"
    return results.model_copy(update=fields)


def _table(rows: Rows) -> WorkingTable:
    if rows.is_image:
        raise Skipped("the data are images")
    if rows.columns is not None and rows.columns.is_count_matrix:
        raise Skipped("the count model would have to be fitted many times")
    if len(rows.features) > _MOST_FEATURES:
        raise Skipped(f"they take too long for more than {_MOST_FEATURES} features")
    return WorkingTable.of(rows)


def _statistics(
    results: Results, table: WorkingTable, solution: FactorSolution | None
) -> Psychometrics:
    """Which factor each feature belongs to, how reliable each factor's sum is, and the fit."""
    # Not winsorised, so that they can be checked in any other program.
    kept, correlations = (
        table.features,
        pairwise_correlations(WorkingTable.of(table.rows, limit=np.inf).x),
    )
    loadings = results.loadings
    if solution is None:
        loadings = loadings / table.rows.flat().std(axis=0).clip(1e-12)
    salient = np.zeros(loadings.shape, bool)
    own = np.ix_(np.array(results.informative), kept)
    salient[own] = np.abs(loadings[own]) >= SALIENT
    leads = np.where(salient.any(axis=0), np.abs(loadings * salient).argmax(axis=0), -1)
    independent = table.rows.design.dependence is None and table.rows.design.weights is None
    found = Psychometrics(
        leads=leads.tolist(),
        cross_loading=(salient.sum(axis=0) > 1).tolist(),
        omega=[omega(correlations, row * (leads == k)) for k, row in enumerate(loadings)],
        adequacy=adequacy(correlations[np.ix_(kept, kept)], len(table.x), independent),
    )
    if solution is None:
        return found
    implied = solution.loadings.T @ solution.correlations @ solution.loadings
    curved = 0 if solution.curved is None else solution.curved.sum(axis=0)
    moments, names = Moments(table), [results.features[j] for j in kept]
    root = solution.loadings.T[kept] @ _root(solution.correlations) * moments.attenuation[:, None]
    residuals = (moments.matrix(root) - root @ root.T) / np.outer(*[moments.attenuation] * 2)
    parts = {
        "communalities": (implied.diagonal() + curved).clip(max=1),
        "fit": residual_fit(residuals, names, len(table.x)),
        "general": _general_factor(results, solution, implied, np.flatnonzero(leads >= 0)),
    }
    return found.model_copy(update=parts)


def _root(correlations: FloatArray) -> FloatArray:
    values, vectors = np.linalg.eigh(correlations)
    return vectors * np.sqrt(values.clip(0))


def _general_factor(
    results: Results, solution: FactorSolution, implied: FloatArray, scale: np.ndarray
) -> GeneralFactor | None:
    """The model's own general factor, or else one over its factors (Schmid and Leiman, 1957)."""
    shown = results.informative
    if own := sorted(set(solution.general) & set(shown)):
        latent, loadings, parts = results.names[own[0]], solution.loadings[own[0]], {}
    else:
        if len(shown) < _FEWEST_PARTS:
            return None
        shares = general_loadings(solution.correlations[np.ix_(shown, shown)])
        if (np.abs(shares) >= _HIGHER_LOADING).sum() < _MOST * len(shown):
            return None
        latent, loadings = None, shares @ solution.loadings[shown]
        sign = np.sign(loadings[np.abs(loadings).argmax()])
        loadings = sign * loadings
        parts = {results.names[k]: sign * share for k, share in zip(shown, shares, strict=True)}
    keys = np.sign(loadings[scale])
    total = keys @ implied[np.ix_(scale, scale)] @ keys + (1 - implied.diagonal()[scale]).sum()
    share = float((keys @ loadings[scale]) ** 2 / max(total, 1e-12))
    return GeneralFactor(latent=latent, loadings=loadings, parts=parts, omega_hierarchical=share)
