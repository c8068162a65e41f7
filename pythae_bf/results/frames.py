"""Results as labelled tables: what the CSV files hold and what Python users get."""

from typing import Any

import pandas as pd

from pythae_bf.results.format import EvaluatorResult, Results, latent_names


def by_latent(values: Any, columns: list[str]) -> pd.DataFrame:
    """Label a matrix that has a row per latent."""
    return pd.DataFrame(values, pd.Index(latent_names(len(values)), name="latent"), columns)


def study_frames(results: Results) -> dict[str, pd.DataFrame]:
    """The study's own tables, by the name of their CSV file."""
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
        }
        for k, latent in enumerate(results.latents)
    ]
    frames = {
        "factors": by_latent(factors, list(factors[0])),
        "loadings": by_latent(results.loadings, results.features),
        "loadings_sd": by_latent(results.loadings_sd, results.features),
        "correlations": by_latent(results.latent_correlations, latent_names(len(factors))),
        "features": pd.DataFrame(
            {"r2": results.feature_r2}, pd.Index(results.features, name="feature")
        ),
    }
    if results.annotations:
        effects = pd.DataFrame([effect.model_dump() for effect in results.annotations])
        frames["annotations"] = effects.set_index("annotation")
    return frames


def evaluator_frames(
    result: EvaluatorResult, features: list[str]
) -> tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]:
    """An evaluator's association matrix, and its other tables by title."""
    tables = {
        title: pd.DataFrame(table.values, pd.Index(table.rows, name="row"), table.columns)
        for title, table in result.tables.items()
    }
    if result.condition_rows:
        names = pd.Index(list(result.condition_rows), name="condition")
        tables["conditions"] = pd.DataFrame(list(result.condition_rows.values()), names, features)
    return None if result.matrix is None else by_latent(result.matrix, features), tables
