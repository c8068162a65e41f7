"""What a paper on a factor analysis reports: intervals, reliability, communalities and fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pythae_bf.api import BoolArray, FactorSolution, FloatArray, IntArray, Rows, Skipped
from pythae_bf.data import Prepared
from pythae_bf.data.preprocessing.resampling import across_parts
from pythae_bf.evaluation.adequacy import adequacy, omega, residual_fit
from pythae_bf.evaluation.intervals import intervals, jackknife
from pythae_bf.results.format import SALIENT, Psychometrics, Results
from pythae_bf.stats import condition_effects, pairwise_correlations

Refit = Callable[..., Sequence[FactorSolution] | None]
"""`Capabilities.refit`, with the model already given."""

# The cost grows with the square of the number of features.
_MOST_FEATURES, _MOST_ROWS, _MOST_CELLS = 500, 20_000, 8_000_000
# Of a feature's variance. One that bends by more would pass for a factor of its own.
_CURVED = 0.1


@dataclass(frozen=True)
class _Table:
    """A sample of all rows in random order, centred, in the model's units, with NaN in the gaps."""

    rows: Rows
    whole: FloatArray
    rest: FloatArray
    """What the conditions leave of `whole`."""
    trains: BoolArray
    analysed: IntArray
    """The features that vary, and are no copy or total of others."""

    @classmethod
    def of(cls, prepared: Prepared) -> "_Table":
        most = min(_MOST_ROWS, _MOST_CELLS // len(prepared.rows.features))
        chosen = np.random.default_rng(0).permutation(across_parts(len(prepared.rows), most))
        rows = prepared.rows.take(chosen)
        whole = rest = rows.flat().astype(float)
        seen = np.ones(whole.shape, bool) if rows.observed is None else np.asarray(rows.observed)
        if rows.conditions is not None:
            powers = rows.conditions.clip(-3, 3).astype(float)[..., None] ** [1, 2, 3]
            powers[..., 0] = rows.conditions
            rest = condition_effects(whole, seen, rows.conditions, powers)[0]
        whole, rest = (np.where(seen, x, np.nan) for x in (whole, rest))
        whole, rest = (x - np.nanmean(x, axis=0) for x in (whole, rest))
        varies = np.nanstd(rest, axis=0) > 1e-6 * np.nanstd(whole, axis=0)
        analysed = np.setdiff1d(np.flatnonzero(varies), rows.design.derived)
        return cls(rows, whole, rest, prepared.split[chosen] == "train", analysed)


def with_psychometrics(results: Results, prepared: Prepared, refit: Refit) -> Results:
    """`results` with the classical statistics and the intervals, or why it has none."""
    fields: dict[str, Any] = {}
    try:
        if results.informative:
            _measure(results, prepared, refit, fields)
    except Skipped as reason:
        cure = "For sampling error, run again with the option resample, as rows or groups."
        cure = "The spread over seeds has sampling error in it." if results.resampled else cure
        fields["no_intervals"] = f"There are no confidence intervals, since {reason}. {cure}"
    return results.model_copy(update=fields)


def _measure(results: Results, prepared: Prepared, refit: Refit, fields: dict[str, Any]) -> None:
    """Fill in `fields` of the results, as far as the data and the model allow."""
    if (rows := prepared.rows).is_image:
        raise Skipped("the data are images")
    if rows.columns is not None and rows.columns.is_count_matrix:
        raise Skipped("each would need the model of the counts fitted anew")
    if len(rows.features) > _MOST_FEATURES:
        raise Skipped(f"they cost too much for more than {_MOST_FEATURES} features")
    table, loadings = _Table.of(prepared), results.loadings
    sd = np.sqrt(np.nanmean(table.whole[table.trains] ** 2, axis=0)).clip(1e-12)
    if results.model.can("calibrated"):
        loadings = loadings / np.clip([[latent.score_sd] for latent in results.latents], 0.1, None)
    found = fields["psychometrics"] = _scales(results, table, loadings / sd)
    if not results.model.can("refit"):
        raise Skipped(f"each would need {results.model.name} trained anew")

    straight = np.isin(np.arange(len(sd)), table.analysed)
    straight &= (results.responses**2 - results.loadings**2).sum(axis=0) < _CURVED * sd**2
    marked = (np.abs(loadings / sd)[:, straight] >= SALIENT / 2).sum(axis=1) >= 2
    if not marked[results.informative].all():
        raise Skipped("some factor moves fewer than two features along a straight line")
    used = [k for k, z in enumerate(results.latents) if marked[k] and z.verdict != "inactive"]
    train = table.rows.take(np.flatnonzero(table.trains))
    whole, rest = (
        x[table.trains] - np.nanmean(x[table.trains], axis=0) for x in (table.whole, table.rest)
    )
    fitted = jackknife(
        lambda samples: refit(train, samples, loadings[used], straight),
        *(loadings[used], used, whole, rest, train.design),
    )
    linear = straight & [results.data.types.get(name) != "count" for name in results.features]
    fields["intervals"] = intervals(results, fitted, linear)

    solution, kept, held_out = fitted.solutions[0], table.analysed, not table.trains.all()
    pattern = solution.loadings / np.nanstd(rest, axis=0).clip(1e-6 * sd)
    implied = pattern.T @ solution.correlations @ pattern
    judged = table.rest[~table.trains if held_out else table.trains][:, kept]
    names = [results.features[j] for j in kept]
    fit = residual_fit(judged, implied[np.ix_(kept, kept)], names, held_out)
    update = {"communalities": implied.diagonal().clip(max=1), "fit": fit}
    fields["psychometrics"] = found.model_copy(update=update)


def _scales(results: Results, table: _Table, standardised: FloatArray) -> Psychometrics:
    """Which factor each feature belongs to, and how reliable the sum of each factor's is."""
    kept, correlations = table.analysed, pairwise_correlations(table.rest)
    salient = np.zeros(standardised.shape, bool)
    own = np.ix_(np.array(results.informative), kept)
    salient[own] = np.abs(standardised[own]) >= SALIENT
    leads = np.where(salient.any(axis=0), np.abs(standardised * salient).argmax(axis=0), -1)
    independent = table.rows.design.dependence is None
    return Psychometrics(
        leads=leads.tolist(),
        cross_loading=(salient.sum(axis=0) > 1).tolist(),
        omega=[omega(correlations, row * (leads == k)) for k, row in enumerate(standardised)],
        adequacy=adequacy(correlations[np.ix_(kept, kept)], len(table.rest), independent),
    )
