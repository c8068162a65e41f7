"""The table that the factor analysis is given: a sample of rows, with what is known taken out."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows
from pythae_bf.models.additive_vae.factor_analysis.counting import Sample
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.items import (
    continuous_coefficients,
    hermite_coefficients,
)
from pythae_bf.models.additive_vae.networks import FEWEST_EFFECTIVE_ROWS, Basis
from pythae_bf.stats import Spectrum, condition_effects, size_factors

# It holds this many rows at most, and fewer of a wide table.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 8_000_000, 500
CURVE_EVIDENCE = 25.0
"""A curve starts above 0 only where its chi-squared, on 6 degrees of freedom, passes this."""


@dataclass(frozen=True)
class WorkingTable:
    """But for counts, `sample.x` is (`rows.x` - the conditions' `effects` - `centre`) / `scale`."""

    rows: Rows
    positions: IntArray
    """Of `rows`, among all that were given."""
    features: IntArray
    """Those that the factors are found from: all but the copies and the totals."""
    sample: Sample
    centre: FloatArray
    scale: FloatArray
    effects: FloatArray | None

    @property
    def analysed(self) -> Sample:
        return self.sample.columns(self.features)


def modelled_types(rows: Rows) -> np.ndarray:
    """Each feature's type, given or else recognised. A category's levels count as continuous."""
    if rows.columns is None or rows.is_image:
        return np.full(len(rows.features), "continuous")
    types = np.array(rows.columns.modelled)
    return np.where(types == "categorical", "continuous", types)


def most_rows(rows: Rows) -> int:
    """How many of them a working table has room for."""
    return max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(rows.features)))


def working_table(
    rows: Rows,
    types: np.ndarray,
    basis: Basis,
    rng: np.random.Generator,
    criteria: Criteria | None = None,
) -> WorkingTable:
    """Counts become logarithms of their share of the row, and conditions are regressed out."""
    rows = rows.take(positions := rng.permutation(len(rows))[: most_rows(rows)])
    x = rows.flat().astype(float)
    seen = np.ones(x.shape, bool) if rows.observed is None else rows.observed.reshape(x.shape)
    items, counts, hermite = np.isin(types, ["binary", "ordinal"]), types == "count", None
    if items.any():
        hermite = np.tile(continuous_coefficients(), (len(types), 1))
        hermite[items] = [hermite_coefficients(x[seen[:, j], j]) for j in np.flatnonzero(items)]
    if counts.any():
        _normalise(x, seen, rows, np.flatnonzero(counts), basis)
    effects = None
    if rows.conditions is not None:
        x, effects = _residuals(x, seen, rows.conditions, basis)

    centre, spread = x.mean(axis=0), x.std(axis=0)
    varies = spread > 1e-6 * np.abs(centre)
    # Filled cells add nothing to the spread, so it is scaled up to that of the observed ones.
    scale = np.where(varies, spread / np.sqrt(seen.mean(axis=0).clip(1e-6)), 1)
    x -= centre
    x /= np.where(varies, scale, np.inf)
    x[~seen] = np.nan
    spent = 0 if effects is None else int(effects.any(axis=2).sum())
    straight = items | counts
    if rows.design.dependence is not None:
        effective = Spectrum.of(np.nan_to_num(x), rows.design.dependence).effective_rows()
        straight |= effective < FEWEST_EFFECTIVE_ROWS
    criteria = criteria or Criteria()
    if criteria.level == "auto" and counts.any() and rows.columns and rows.columns.is_count_matrix:
        # Minor directions are rare kinds of cell here, and not items that are worded alike.
        criteria = replace(criteria, level="parallel analysis")
    sample = Sample(x, spent, hermite, straight, rows.design.dependence, criteria)
    features = np.setdiff1d(np.arange(len(types)), rows.design.derived)
    return WorkingTable(rows, positions, features, sample, centre, scale, effects)


def _normalise(x: FloatArray, seen: BoolArray, rows: Rows, counts: IntArray, basis: Basis) -> None:
    """Counts become log(1 + count / size factor), less what the depth predicts of that."""
    assert rows.columns is not None
    seen, size = seen[:, counts], np.ones((len(x), 1))
    values = rows.columns.take(counts.tolist()).to_units(x[:, counts]).clip(0) * seen
    if rows.columns.is_count_matrix:
        size = size_factors(values, values.sum(axis=0) / seen.sum(axis=0).clip(1), seen)[:, None]
    # Zeros stay zeros whatever the depth, so its trace must be regressed out too.
    depth = np.log(size) - np.log(size).mean()
    depth /= depth.std() or 1
    x[:, counts] = _residuals(np.log1p(values / size), seen, depth, basis, 0)[0]


def _residuals(
    x: FloatArray,
    seen: BoolArray,
    known: FloatArray,
    basis: Basis,
    evidence: float = CURVE_EVIDENCE,
) -> tuple[FloatArray, FloatArray]:
    terms = basis(torch.as_tensor(known).float()).double().numpy()
    return condition_effects(x, seen, known, terms, evidence)
