"""What a paper on a factor analysis reports: intervals, reliability, communalities and fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pythae_bf.analysis.adequacy import adequacy, pairwise_correlations, residual_fit
from pythae_bf.api import BoolArray, FloatArray, IntArray
from pythae_bf.data import Prepared
from pythae_bf.data.preprocessing.resampling import across_parts
from pythae_bf.models.additive_vae.working_table import (
    WorkingTable,
    modelled_types,
    most_rows,
    working_table,
)
from pythae_bf.models.factor_analysis.jackknife import (
    FEWEST_FOLDS,
    Jackknife,
    assign_folds,
    jackknife,
    standard_error,
)
from pythae_bf.models.factor_analysis.refitting import omega
from pythae_bf.models.likelihoods import NegativeBinomial
from pythae_bf.nn.additive import Basis
from pythae_bf.results.format import SALIENT, Intervals, Psychometrics, Results

# The cost grows with the square of their number.
_MOST_FEATURES = 500
# Of a feature's variance. One that bends by more would pass for a factor of its own.
_CURVED = 0.1
_RESAMPLE = "For sampling error, run again with --set resample=rows, or resample=groups."


@dataclass(frozen=True)
class _Table:
    """A sample of all rows, centred and in the model's units, with NaN in the gaps."""

    whole: FloatArray
    rest: FloatArray
    """What the conditions leave of `whole`."""
    trains: BoolArray
    working: WorkingTable

    @classmethod
    def of(cls, prepared: Prepared) -> "_Table":
        plain = np.full(len(prepared.rows.features), "continuous")
        chosen = across_parts(len(prepared.rows), most_rows(prepared.rows))
        working = working_table(
            prepared.rows.take(chosen), plain, Basis(), np.random.default_rng(0)
        )
        rest = working.sample.x * working.scale
        whole = np.where(np.isnan(rest), np.nan, working.rows.flat())
        trains = prepared.split[chosen[working.positions]] == "train"
        return cls(whole - np.nanmean(whole, axis=0), rest, trains, working)

    @property
    def analysed(self) -> IntArray:
        """The features that vary, and are no copy or total of others."""
        features = self.working.features
        return features[np.nanstd(self.rest[:, features], axis=0) > 0]


def with_psychometrics(results: Results, prepared: Prepared) -> Results:
    """`results` with the classical statistics and the intervals, or why it has none."""
    if not results.informative:
        return results
    reason = _unsuited(prepared)
    fields = {"no_intervals": reason} if reason else _measure(results, _Table.of(prepared))
    if reason := fields.get("no_intervals"):
        cure = "The spread over seeds has sampling error in it." if results.resampled else _RESAMPLE
        fields["no_intervals"] = f"There are no confidence intervals, since {reason}. {cure}"
    return results.model_copy(update=fields)


def _unsuited(prepared: Prepared) -> str | None:
    rows = prepared.rows
    if rows.is_image:
        return "the data are images"
    if NegativeBinomial().has_size_factor(int((modelled_types(rows) == "count").sum())):
        return "each would need the model of the counts fitted anew"
    if len(rows.features) > _MOST_FEATURES:
        return f"they cost too much for more than {_MOST_FEATURES} features"
    return None


def _measure(results: Results, table: _Table) -> dict[str, Any]:
    kept, correlations = table.analysed, pairwise_correlations(table.rest)
    sd = np.sqrt(np.nanmean(table.whole[table.trains] ** 2, axis=0)).clip(1e-12)
    standardised = results.loadings / sd
    if results.is_additive:
        spreads = np.array([latent.score_sd for latent in results.latents])
        standardised = standardised / spreads.clip(0.1)[:, None]
    salient = np.zeros(standardised.shape, bool)
    own = np.ix_(np.array(results.informative), kept)
    salient[own] = np.abs(standardised[own]) >= SALIENT
    leads = np.where(salient.any(axis=0), np.abs(standardised * salient).argmax(axis=0), -1)
    independent = table.working.rows.dependence is None
    found = Psychometrics(
        leads=leads.tolist(),
        cross_loading=(salient.sum(axis=0) > 1).tolist(),
        omega=[_omega(correlations, row * (leads == k)) for k, row in enumerate(standardised)],
        adequacy=adequacy(correlations[np.ix_(kept, kept)], len(table.rest), independent),
    )
    refit = _refit(results, table, standardised, sd)
    if isinstance(refit, str):
        return {"psychometrics": found, "no_intervals": refit}

    used, fitted = refit
    share = np.nanvar(table.rest[table.trains], axis=0).clip(1e-12) / sd**2
    common = fitted.solution.loadings / np.sqrt(share)[:, None]
    held_out = not table.trains.all()
    judged = table.rest[~table.trains if held_out else table.trains][:, kept]
    names = [results.features[j] for j in kept]
    linear = {
        "communalities": (common**2).sum(axis=1).clip(max=1),
        "fit": residual_fit(judged, common[kept] @ common[kept].T, names, held_out),
    }
    return {
        "psychometrics": found.model_copy(update=linear),
        "intervals": _intervals(results, fitted, used, sd, table),
    }


def _omega(correlations: FloatArray, loadings: FloatArray) -> float | None:
    """Of the features whose `loadings` are not 0, with the negative ones reversed."""
    items = np.flatnonzero(loadings)
    keys = np.sign(loadings[items])
    keyed = correlations[np.ix_(items, items)] * np.outer(keys, keys)
    usable = len(items) > 1 and np.isfinite(keyed).all() and keyed.sum() > len(items)
    return omega(keyed) if usable else None


def _refit(
    results: Results, table: _Table, standardised: FloatArray, sd: FloatArray
) -> tuple[list[int], Jackknife] | str:
    """The latents in use and their linear solution, or why there is none."""
    if not results.is_additive:
        return f"each would need {results.model.name} trained anew"
    active = np.isin(np.arange(len(sd)), table.analysed)
    active &= (results.responses**2 - results.loadings**2).sum(axis=0) < _CURVED * sd**2
    marked = (np.abs(standardised[:, active]) >= SALIENT / 2).sum(axis=1) >= 2
    if not marked[results.informative].all():
        return "some factor moves fewer than two features along a straight line"
    used = [k for k, z in enumerate(results.latents) if marked[k] and z.verdict != "inactive"]
    rest, whole = (x[table.trains] for x in (table.rest, table.whole))
    rest, whole = (x - np.nanmean(x, axis=0) for x in (rest, whole))
    dependence = table.working.rows.take(np.flatnonzero(table.trains)).dependence
    folds = assign_folds(rest / sd, dependence)
    if folds.max() + 1 < FEWEST_FOLDS:
        return "the rows are worth too few independent ones"
    try:
        with np.errstate(divide="raise", invalid="raise"):
            return used, jackknife(rest, whole, folds, standardised[used].T, active)
    except (np.linalg.LinAlgError, FloatingPointError):
        return "the correlations of the features do not identify these factors"


def _intervals(
    results: Results, fitted: Jackknife, used: list[int], sd: FloatArray, table: _Table
) -> Intervals:
    """In the units of `results.loadings`, which are per sd of the scores."""
    shown, places = results.informative, [used.index(k) for k in results.informative]
    whole, refits, reach = fitted.whole, fitted.refits, fitted.critical_value
    if results.settings["data"].get("standardize") is False:
        refits = replace(refits, pattern=refits.pattern * fitted.spread[..., None])
    free = (whole.pattern * whole.determinacy).T[places] * sd
    errors = standard_error(refits.pattern * refits.determinacy[:, None]).T[places] * sd
    estimate, margin = results.loadings[shown], reach * errors
    # The overlap penalty shrinks small loadings, and intervals around those would be too sure of 0.
    # So they are centred on the fit that has none, wherever that fit is of the same quantity.
    linear = fitted.solution.active & [
        results.data.types.get(n) != "count" for n in results.features
    ]
    centre = np.where(linear, free, estimate)

    pairs = np.ix_(places, places)
    fisher = np.arctanh(whole.correlations.clip(-0.9999, 0.9999))[pairs]
    width = reach * standard_error(np.arctanh(refits.correlations.clip(-0.9999, 0.9999)))[pairs]
    low, high = np.tanh([fisher - width, fisher + width])
    if results.data.types:  # The model then gives the factors' correlations too, on its own axes.
        own = results.latent_correlations[np.ix_(shown, shown)]
        low, high = np.minimum(low, own), np.maximum(high, own)
    dependence = table.working.rows.dependence
    return Intervals(
        unit="rows" if dependence is None else dependence.kind,
        folds=len(fitted.spread),
        rows=int(table.trains.sum()),
        loadings=[np.minimum(centre - margin, estimate), np.maximum(centre + margin, estimate)],
        correlations=whole.correlations[pairs],
        correlation_bounds=[low, high],
    )
