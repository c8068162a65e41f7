"""Which labels of an evaluator's tables are latents, and which cells change sign with them."""

import pandas as pd

from pythae_bf.api import Evaluator, Rows
from pythae_bf.results.format import LatentAxes, latent_names


def latent_axes(table: pd.DataFrame, latent_dim: int, rows: Rows) -> LatentAxes | None:
    names = set(latent_names(latent_dim))
    down, across = (len(axis) > 0 and set(axis) <= names for axis in table.axes)
    if down and across:  # Features and true factors may be called z1, z2, ... too.
        namesakes = {*rows.features, *(rows.factors.names if rows.factors else ())}
        if set(table.columns) <= namesakes:
            return "rows"
        return "columns" if set(table.index) <= namesakes else "both"
    return "rows" if down else "columns" if across else None


def declared_signs(
    evaluator: Evaluator, title: str, table: pd.DataFrame, axes: LatentAxes | None
) -> bool | list[bool] | None:
    """`Table.signed`, from the evaluator's `signed_tables`."""
    if axes is None or (declared := evaluator.signed_tables) is None:
        return False if axes is None else None
    some = [(title, label) in declared for label in table.axes[axes == "rows"]]
    return title in declared or (any(some) and some)
