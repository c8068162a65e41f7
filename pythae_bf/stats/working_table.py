"""The table that factors are fitted to and tested on: the rows, with what is known taken out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows
from pythae_bf.stats.conditions import condition_effects
from pythae_bf.stats.correlations import WINSOR_LIMIT
from pythae_bf.stats.depth import depth_weights, size_factors

# A larger table is sampled, since the cost of a fit grows with its values.
_MOST_VALUES, _ROWS_KEPT = 8_000_000, (500, 20_000)

Curves = Callable[[FloatArray], FloatArray]


def _powers(x: FloatArray) -> FloatArray:
    return x.clip(-WINSOR_LIMIT, WINSOR_LIMIT)[..., None] ** [1, 2, 3]


@dataclass(frozen=True)
class WorkingTable:
    """Standardised values, without what conditions, depth and the closure of shares add to them.

    But for counts and shares, `x` is (`rows.x` - the conditions' `effects` - `centre`) / `scale`.
    """

    rows: Rows
    """The rows, in random order."""
    positions: IntArray
    """Theirs among all that were given."""
    x: FloatArray
    """(rows, features), with NaN in the gaps. All but items are winsorised."""
    types: np.ndarray
    """Each feature's type. The levels of a category count as continuous."""
    centre: FloatArray
    """(features,)."""
    scale: FloatArray
    """(features,)."""
    effects: FloatArray | None
    """(conditions, terms, features), or None without conditions."""

    @classmethod
    def of(
        cls, rows: Rows, typed: bool = True, curves: Curves = _powers, limit: float = WINSOR_LIMIT
    ) -> Self:
        """Counts become logarithms of their share of the row, and shares centred log-ratios.

        Parameters
        ----------
        rows : Rows
            Of more than 20,000, or of more than 8 million values, a sample is taken.
        typed : bool, default=True
            Whether items and counts are taken as such.
        curves : callable, default=the first three powers
            From conditions to their terms, along a new last axis. The first term is the line.
        limit : float, default=3.0
            The standard deviations at which values are winsorised.
        """
        most = cls.most_rows(len(rows.features))
        rows = rows.take(positions := np.random.default_rng(0).permutation(len(rows))[:most])
        x, columns = rows.flat().astype(float), None if rows.is_image else rows.columns
        seen = np.ones(x.shape, bool) if rows.observed is None else rows.observed.reshape(x.shape)
        types = np.array(columns.modelled if columns and typed else ["continuous"] * x.shape[1])
        types = np.where(types == "categorical", "continuous", types)
        if columns is not None and (counts := np.flatnonzero(types == "count")).size:
            values = columns.take(counts.tolist()).to_units(x[:, counts]).clip(0)
            x[:, counts] = _log_counts(values, seen[:, counts], columns.is_count_matrix, curves)
        for parts, units in closures(rows):
            logs = x[:, parts] * units
            x[:, parts] = (logs - logs.mean(axis=1, keepdims=True)) / units
        effects = None
        if rows.conditions is not None:
            x, effects = _residuals(x, seen, rows.conditions, curves)
        weights = seen * rows.design.row_weights(len(x))[:, None]
        centre, scale = _moments(x, weights)
        reach = np.where(np.isin(types, ["binary", "ordinal"]), np.inf, limit * scale.clip(1e-30))
        centre, scale = _moments(x.clip(centre - reach, centre + reach, out=x), weights)
        varies = scale > 1e-6 * np.maximum(np.abs(centre), scale.max())
        x -= centre
        x /= np.where(varies, scale, np.inf)
        x[~seen] = np.nan
        return cls(rows, positions, x, types, centre, np.where(varies, scale, 1), effects)

    @staticmethod
    def most_rows(features: int) -> int:
        """How many rows a table has room for.

        Parameters
        ----------
        features : int
            Its width.
        """
        return int(np.clip(_MOST_VALUES // features, *_ROWS_KEPT))

    @cached_property
    def features(self) -> IntArray:
        """Those that the factors are found from: all that vary, but for copies and totals."""
        varying = np.flatnonzero(np.nan_to_num(self.x).any(axis=0))
        return np.setdiff1d(varying, self.rows.design.derived)

    @property
    def spent(self) -> int:
        """The degrees of freedom that the regression on conditions has taken."""
        return 0 if self.effects is None else int(self.effects.any(axis=2).sum())

    @property
    def items(self) -> BoolArray:
        """Marks the features that are yes/no or rated items."""
        return np.isin(self.types, ["binary", "ordinal"])


def closures(rows: Rows) -> list[tuple[IntArray, FloatArray]]:
    """For each set of shares, their positions, and the factors that put them on one scale.

    Parameters
    ----------
    rows : Rows
        Their design names the shares.
    """
    units = np.ones(len(rows.features)) if rows.columns is None else np.array(rows.columns.scale)
    sets = (np.array(tie.features) for tie in rows.design.ties if tie.kind == "shares")
    return [(parts, units[parts]) for parts in sets]


def _moments(x: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    total = weights.sum(axis=0).clip(1e-12)
    mean = np.einsum("ij,ij->j", weights, x) / total
    return mean, np.sqrt(np.einsum("ij,ij->j", weights, (x - mean) ** 2) / total)


def _log_counts(counts: FloatArray, seen: BoolArray, has_depth: bool, curves: Curves) -> FloatArray:
    """log(1 + count / size factor), less what the depth predicts of that."""
    if not has_depth:
        return np.log1p(counts)
    usual = (counts * seen).sum(axis=0) / seen.sum(axis=0).clip(1)
    weights = depth_weights(usual)
    size = size_factors(counts * weights, usual * weights, seen)[:, None]
    # Zeros stay zeros whatever the depth, so its trace must be regressed out too.
    depth = (np.log(size) - np.log(size).mean()) / (np.log(size).std() or 1)
    return _residuals(np.log1p(counts / size), seen, depth, curves, evidence=0)[0]


def _residuals(
    x: FloatArray, seen: BoolArray, known: FloatArray, curves: Curves, **options: float
) -> tuple[FloatArray, FloatArray]:
    bends = ((known > known.min(axis=0)) & (known < known.max(axis=0))).any(axis=0)
    own = curves(known[:, bends].astype(float))
    terms = np.zeros((*known.shape, own.shape[-1]), np.float32)
    terms[:, bends] = own
    terms[..., 0] = known
    return condition_effects(x, seen, known, terms, **options)
