"""The table that the factor analysis is given: a sample of rows, with what is known taken out."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows
from pythae_bf.data.structure.spectrum import Spectrum
from pythae_bf.data.table import column_blocks
from pythae_bf.models.factor_analysis.conditions import condition_effects
from pythae_bf.models.factor_analysis.counting import Sample
from pythae_bf.models.factor_analysis.criteria import Criteria
from pythae_bf.models.factor_analysis.items import continuous_coefficients, hermite_coefficients
from pythae_bf.models.likelihoods import NegativeBinomial
from pythae_bf.nn.additive import FEWEST_EFFECTIVE_ROWS, Basis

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
    if rows.dependence is not None:
        effective = Spectrum.of(np.nan_to_num(x), rows.dependence).effective_rows()
        straight |= effective < FEWEST_EFFECTIVE_ROWS
    criteria = criteria or Criteria()
    if criteria.level == "auto" and NegativeBinomial().has_size_factor(int(counts.sum())):
        # Minor directions are rare kinds of cell here, and not items that are worded alike.
        criteria = replace(criteria, level="parallel analysis")
    sample = Sample(x, spent, hermite, straight, rows.dependence, criteria)
    derived = [tie.derived for tie in rows.ties if tie.derived is not None]
    features = np.setdiff1d(np.arange(len(types)), derived)
    return WorkingTable(rows, positions, features, sample, centre, scale, effects)


def _normalise(x: FloatArray, seen: BoolArray, rows: Rows, counts: IntArray, basis: Basis) -> None:
    """In place, and a few columns at a time, since the table may be large."""
    assert rows.columns is not None
    blocks = [counts[part] for part in column_blocks(len(x), len(counts))]
    total, usual = np.zeros((2, len(x)))
    for own in blocks:
        values = rows.columns.take(own.tolist()).to_units(x[:, own])
        x[:, own] = values = values.clip(0) * seen[:, own]
        total += values.sum(axis=1)
        usual += seen[:, own] @ (values.sum(axis=0) / seen[:, own].sum(axis=0).clip(1))
    size = np.ones((len(x), 1))
    if NegativeBinomial().has_size_factor(len(counts)):
        size = (total.clip(0.5) / usual.clip(0.5))[:, None]
    # Zeros stay zeros whatever the depth, so its trace must be regressed out too.
    depth = np.log(size) - np.log(size).mean()
    depth /= depth.std() or 1
    for own in blocks:
        x[:, own] = _residuals(np.log1p(x[:, own] / size), seen[:, own], depth, basis, 0)[0]


def _residuals(
    x: FloatArray,
    seen: BoolArray,
    known: FloatArray,
    basis: Basis,
    evidence: float = CURVE_EVIDENCE,
) -> tuple[FloatArray, FloatArray]:
    """What the columns of `known` leave of `x`, with its means in the gaps, and their effects."""
    # Two values have no curve between them.
    curved = np.array([len(np.unique(column)) > 2 for column in known.T])
    terms = basis(torch.as_tensor(known).float()).double().numpy()
    effects, offset = condition_effects(x, seen, terms, curved, evidence)
    rest = x - terms.reshape(len(x), -1) @ effects.reshape(-1, x.shape[1])
    return np.where(seen, rest, offset), effects
