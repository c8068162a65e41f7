"""Results as labelled tables: what the CSV files hold and what Python users get."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf.results.format import EvaluatorResult, Intervals, Results


def by_latent(values: Any, results: Results, columns: list[str]) -> pd.DataFrame:
    """Label a matrix that has a row per latent."""
    return pd.DataFrame(values, pd.Index(results.names, name="latent"), columns)


def study_frames(results: Results) -> dict[str, pd.DataFrame]:
    """The study's own tables, by the name of their CSV file. An index without a name is no data."""
    frames = {
        "factors": factor_frame(results),
        "loadings": by_latent(results.loadings, results, results.features),
        "loadings_sd": by_latent(results.loadings_sd, results, results.features),
        "correlations": by_latent(results.latent_correlations, results, results.names),
        "features": feature_frame(results),
    }
    if results.intervals is not None:
        frames["loading_intervals"] = _loading_intervals(results, results.intervals)
        frames["correlation_intervals"] = correlation_intervals(results, results.intervals)
    if (general := general_frame(results)) is not None:
        frames["general_factor"] = general
    if results.annotations:
        effects = pd.DataFrame([effect.model_dump() for effect in results.annotations])
        frames["annotations"] = effects.set_index("annotation")
    if results.annotation_groups:
        frames["annotation_groups"] = _group_frame(results)
    if any(one.factors for one in results.invariance):
        frames["invariance"], frames["invariance_loadings"] = _invariance_frames(results)
    if results.enrichment:
        frames["enrichment"] = enrichment_frame(results)
    return frames


def _group_frame(results: Results) -> pd.DataFrame:
    rows = [
        {
            "annotation": one.annotation,
            "latent": results.names[k],
            "group": one.groups[g],
            "rows": one.rows[g],
            "mean": one.means[i, g],
            "sd": one.sds[i, g],
            "end": {1: "high", -1: "low", 0: None}[int(one.ends[i, g])],
        }
        for one in results.annotation_groups
        for i, k in enumerate(results.informative)
        for g in np.argsort(-one.means[i], kind="stable")
    ]
    return pd.DataFrame(rows).set_index("annotation")


def _invariance_frames(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each factor of each comparison, and one for each loading in each group."""
    factors, loadings = [], []
    for one in results.invariance:
        for factor in one.factors:
            key = {"across": one.annotation or "samples", "latent": results.names[factor.latent]}
            factors.append(
                key
                | factor.model_dump(exclude={"latent", "absent_in", "loadings"})
                | {"absent_in": ", ".join(one.groups[g] for g in factor.absent_in)}
                | {"differing": ", ".join(own.feature for own in factor.loadings if own.differs)}
            )
            loadings += [
                [*key.values(), own.feature, group, value, own.p_value, own.differs]
                for own in factor.loadings
                for group, value in zip(one.groups, own.values, strict=True)
            ]
    columns = ["across", "latent", "feature", "group", "loading", "p_value", "differs"]
    frames = pd.DataFrame(factors), pd.DataFrame(loadings, columns=columns)
    return frames[0].set_index("across"), frames[1].set_index("across")


def enrichment_frame(results: Results) -> pd.DataFrame:
    rows = [
        one.model_dump()
        | {"latent": results.names[one.latent], "overlap": len(one.higher) + len(one.lower)}
        | {end: ", ".join(getattr(one, end)) for end in ("higher", "lower")}
        for one in results.enrichment
    ]
    numbers = ["size", "leading", "overlap", "fold", "p_value", "p_adjusted"]
    return pd.DataFrame(rows).set_index("latent")[["set", *numbers, "higher", "lower"]]


def factor_frame(results: Results) -> pd.DataFrame:
    found = results.psychometrics
    factors = [
        {
            "informative": k in results.informative,
            "verdict": latent.verdict,
            "explained": latent.explained.mean,
            "explained_sd": latent.explained.sd,
            "kl": latent.kl and latent.kl.mean,
            "stability": latent.stability,
            "found_in": latent.found_in,
            "score_sd": latent.score_sd,
            "posterior_sd": latent.posterior_sd,
            "p_value": latent.p_value,
            "replication": latent.replication,
            "omega": found and found.omega[k],
            "determinacy": _determinacy(results, k),
            **{f"explained_in_{view}": share for view, share in latent.by_view.items()},
        }
        for k, latent in enumerate(results.latents)
    ]
    frame = by_latent(factors, results, list(factors[0]))
    return frame.astype({"omega": float, "determinacy": float})


def general_frame(results: Results) -> pd.DataFrame | None:
    """Each feature's loading on the general factor, and on what is each other factor's own."""
    if results.psychometrics is None or (general := results.psychometrics.general) is None:
        return None
    own = {
        name: results.loadings[k] * math.sqrt(1 - general.parts.get(name, 0) ** 2)
        for k in results.informative
        if (name := results.names[k]) != general.latent
    }
    columns = [general.latent or "general factor", *own]
    features = pd.Index(results.features, name="feature")
    return pd.DataFrame(np.column_stack([general.loadings, *own.values()]), features, columns)


def feature_frame(results: Results) -> pd.DataFrame:
    frame = pd.DataFrame({"r2": results.feature_r2}, pd.Index(results.features, name="feature"))
    if (found := results.psychometrics) is None:
        return frame
    leads = np.array(found.leads)
    return frame.assign(
        communality=np.nan if found.communalities is None else found.communalities,
        factor=[results.names[k] if k >= 0 else None for k in leads],
        reverse_keyed=(leads >= 0) & (results.loadings[leads, np.arange(len(leads))] < 0),
        cross_loading=found.cross_loading,
    )


def evaluator_frames(
    result: EvaluatorResult, results: Results
) -> tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]:
    """An evaluator's association matrix, and its other tables by title."""
    features = results.features
    tables = {
        title: pd.DataFrame(table.values, pd.Index(table.rows, name="row"), table.columns)
        for title, table in result.tables.items()
    }
    if result.condition_rows:
        names = pd.Index(list(result.condition_rows), name="condition")
        tables["conditions"] = pd.DataFrame(list(result.condition_rows.values()), names, features)
    return None if result.matrix is None else by_latent(result.matrix, results, features), tables


def _determinacy(results: Results, k: int) -> float | None:
    """The correlation of scores and factor. Other models' posteriors are not calibrated."""
    latent = results.latents[k]
    if (
        not results.model.can("calibrated")
        or k not in results.informative
        or latent.posterior_sd is None
    ):
        return None
    return latent.score_sd / math.hypot(latent.score_sd, latent.posterior_sd)


def _loading_intervals(results: Results, intervals: Intervals) -> pd.DataFrame:
    shown, (low, high) = results.informative, intervals.loadings
    return pd.DataFrame(
        {
            "latent": [results.names[k] for k in shown for _ in results.features],
            "feature": results.features * len(shown),
            "estimate": results.loadings[shown].ravel(),
            "low": low.ravel(),
            "high": high.ravel(),
        }
    )


def correlation_intervals(results: Results, intervals: Intervals) -> pd.DataFrame:
    names = np.array(results.names, dtype=object)[results.informative]
    pairs, (low, high) = np.triu_indices(len(names), 1), intervals.correlation_bounds
    return pd.DataFrame(
        {
            "latent": names[pairs[0]],
            "other": names[pairs[1]],
            "estimate": intervals.correlations[pairs],
            "low": low[pairs],
            "high": high[pairs],
        }
    )
