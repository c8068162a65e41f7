"""Finding which cells of an evaluator's tables change sign when a latent is turned round."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from pythae_bf.api import Evaluator, FloatArray, IntArray, Rows
from pythae_bf.results.format import LatentAxes, latent_names

Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class TableSigns:
    """The fields of a `Table` that a new name or a flip goes by."""

    latents_in: LatentAxes | None = None
    signed: bool | list[bool] = False


def table_signs(
    evaluator: Evaluator,
    tables: Tables,
    rows: Rows,
    latent_dim: int,
    with_signs: Callable[[IntArray], Tables],
) -> dict[str, TableSigns]:
    """By title. Unless the evaluator says, `with_signs` runs it again on latents times these."""
    names = latent_names(latent_dim)

    @cache
    def turned(step: Literal[1, 2]) -> tuple[pd.Series, Tables]:
        signs = np.where(np.arange(latent_dim) % step, 1, -1)
        return pd.Series(signs, names), with_signs(signs)

    def judge(title: str, table: pd.DataFrame) -> TableSigns:
        axes = _latent_axes(table, names, rows)
        if axes is None:
            return TableSigns()
        if evaluator.signed_tables is not None:
            return TableSigns(axes, title in evaluator.signed_tables)
        # A product of two latents keeps its sign when both turn, so there only every other does.
        signs, others = turned(2 if axes == "both" else 1)
        other = others.get(title)
        if other is None or not all(map(pd.Index.equals, table.axes, other.axes)):
            return TableSigns(axes)
        products = np.nan_to_num(table.to_numpy() * other.to_numpy(), posinf=0, neginf=0)
        if axes == "both":
            mixed = np.outer(signs[table.index], signs[table.columns]) < 0
            return TableSigns(axes, bool(products[mixed].sum() < 0))
        return TableSigns(axes, _reversed(products.sum(axis=0 if axes == "rows" else 1)))

    return {title: judge(title, table) for title, table in tables.items()}


def _latent_axes(table: pd.DataFrame, names: list[str], rows: Rows) -> LatentAxes | None:
    down, across = (len(axis) > 0 and set(axis) <= set(names) for axis in table.axes)
    if down and across:  # Features and true factors may be called z1, z2, ... too.
        namesakes = {*rows.features, *(rows.factors.names if rows.factors else ())}
        if set(table.columns) <= namesakes:
            return "rows"
        return "columns" if set(table.index) <= namesakes else "both"
    return "rows" if down else "columns" if across else None


def _reversed(products: FloatArray) -> bool | list[bool]:
    """Which are negative. A column of zeros goes with the rest, since other seeds may fill it."""
    negative = products < 0
    if negative.any() and (products > 0).any():
        return negative.tolist()
    return bool(negative.any())
