"""The correlations of a working table, on a scale where all have about the same sampling error.

A feature that is coarse, or often missing, says less. So each correlation is that of the underlying
variables times both features' `attenuation`, and the diagonal is 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.stats.polychoric import TERMS, hermite_coefficients, polychoric
from pythae_bf.stats.spectrum import Spectrum, interpolated
from pythae_bf.stats.working_table import WorkingTable, closures

_MOST_PAIRED = 1000
"""A wider table's correlations are never formed, so its items count as continuous."""


@dataclass(frozen=True)
class Moments:
    """One view of a table: its values, or for dependent rows also their whitened changes."""

    table: WorkingTable
    """The table."""
    whitened: bool = False
    """Whether slow and fast changes are brought to one scale, so that all rows count alike."""
    left_out: IntArray | None = None
    """Rows that the correlations are without, for a jackknife."""
    whole: "Moments | None" = None
    """With `left_out`, the moments of all rows."""

    @classmethod
    def views(cls, table: WorkingTable) -> list[Self]:
        """The values show what is slow or differs between subjects, and the changes the rest.

        Parameters
        ----------
        table : WorkingTable
            Its design says whether the rows are dependent.
        """
        return [cls(table), *[cls(table, True)] * (table.rows.design.dependence is not None)]

    def without(self, rows: IntArray) -> Self:
        """The same view, without some rows. Only `products` and `matrix` follow that.

        Parameters
        ----------
        rows : ndarray
            Their positions in the table.
        """
        return replace(self, left_out=rows, whole=self)

    def uncorrelated(self, x: FloatArray) -> FloatArray:
        """Centred columns as weighted rows that are independent of each other.

        Parameters
        ----------
        x : ndarray of shape (rows, any)
            With NaN in any gaps.
        """
        design = self.table.rows.design
        x = interpolated(x, design.dependence if self.whitened else None)
        x = x * np.sqrt(design.row_weights(len(x)))[:, None]
        spectrum = Spectrum.of(x, design.dependence)
        return (spectrum.whitened() if self.whitened else spectrum).coefficients

    def step_sizes(self) -> FloatArray:
        """(features,): the size of a whitened unit, as a share of the feature's sd."""
        dependence = self.table.rows.design.dependence
        spectrum = Spectrum.of(interpolated(self.table.x[:, self.features], dependence), dependence)
        return (1 / spectrum.variances().clip(1e-8))[spectrum.bands].mean(axis=0) ** -0.5

    @cached_property
    def features(self) -> IntArray:
        """Those of the table that are analysed."""
        return self.table.features if self.whole is None else self.whole.features

    @cached_property
    def x(self) -> FloatArray:
        """(rows, features): independent rows, with columns of length 1."""
        if self.whole is not None:
            return self.whole.x
        x = self.uncorrelated(self.table.x[:, self.features])
        return (x / np.linalg.norm(x, axis=0).clip(1e-12)).astype(np.float32)

    @property
    def paired(self) -> bool:
        """Whether the table is narrow enough for `matrix`."""
        return len(self.features) <= _MOST_PAIRED

    @cached_property
    def seen(self) -> FloatArray:
        """(features,): the root of the share of rows in which each was observed."""
        if self.whole is not None:
            return self.whole.seen
        known = ~np.isnan(self.table.x[:, self.features]) | self.whitened
        return np.sqrt(known.mean(axis=0))

    @cached_property
    def attenuation(self) -> FloatArray:
        """(features,): what gaps and thresholds leave of a feature's correlations."""
        return self.seen * (1 if self._hermite is None else self._hermite[:, 0])

    @cached_property
    def products(self) -> tuple[FloatArray, FloatArray]:
        """For each pair of features, the sum of their products, and the weight of its rows."""
        if self.whitened:
            x = self.table.x[:, self.features]
            x[[] if self.left_out is None else self.left_out] = np.nan
            x = self.uncorrelated(x)
            return x.T @ x, np.ones((x.shape[1],) * 2)
        own = slice(None) if self.left_out is None else self.left_out
        x = self.table.x[own][:, self.features]
        weights = self.table.rows.design.row_weights(len(self.table.x))[own, None]
        seen, x = ~np.isnan(x), np.nan_to_num(x)
        together = np.full((x.shape[1],) * 2, weights.sum())
        sums = x.T @ (x * weights), together if seen.all() else seen.T @ (seen * weights)
        if self.whole is None:
            return sums
        return self.whole.products[0] - sums[0], self.whole.products[1] - sums[1]

    @cached_property
    def lacking(self) -> FloatArray:
        """(features, features): how far the model must stand in for each correlation, from 0 to 1.

        It does where a pair was seen together less often than independent gaps would have it, as on
        two forms of a test, and between the indicators of one category.
        """
        if self.whole is not None:
            return self.whole.lacking
        together, rows = self.products[1], self.table.rows
        total = together.diagonal().max() / self.seen.max() ** 2
        lacking = (1 - together / total / np.outer(self.seen, self.seen) ** 2).clip(0)
        units = np.arange(len(rows.features))
        if rows.columns is not None and not rows.is_image:
            names = zip(rows.columns.category, rows.features, strict=True)
            units = np.unique([category or name for category, name in names], return_inverse=True)[
                1
            ]
        for tie in (tie for tie in rows.design.ties if tie.kind == "indicators"):
            units[[*tie.features]] = units[tie.features[0]]
        lacking[units[self.features, None] == units[self.features]] = 1
        np.fill_diagonal(lacking, 0)
        return lacking

    def matrix(self, loadings: FloatArray) -> FloatArray:
        """The correlations, corrected for thresholds, gaps and ties as far as a fit so far allows.

        Parameters
        ----------
        loadings : ndarray of shape (features, factors)
            Of uncorrelated factors, on this scale. There may be none yet.
        """
        sums, together = self.products
        found = sums / together.clip(1e-12)
        spread, fitted = np.sqrt(found.diagonal()).clip(1e-12), loadings @ loadings.T
        found = found / np.outer(spread, spread)
        scale = np.outer(self.attenuation, self.attenuation)
        if self._hermite is not None:
            found = polychoric(found, fitted / scale, self._hermite)
        for parts, units in closures(self.table.rows):
            own = np.flatnonzero(np.isin(self.features, parts))
            sd = (units * self.table.scale[parts])[np.isin(parts, self.features)]
            found[np.ix_(own, own)] -= _closure(1 - (fitted / scale).diagonal()[own], sd)
        found = found * scale
        found += self.lacking * (fitted - found)
        np.fill_diagonal(found, 1)
        return found

    @cached_property
    def _hermite(self) -> FloatArray | None:
        if self.whole is not None:
            return self.whole._hermite
        table = self.table
        if self.whitened or not self.paired or not table.items[self.features].any():
            return None
        found = np.tile(np.eye(TERMS)[0], (len(table.types), 1))
        weights, values = table.rows.design.row_weights(len(table.x)), table.rows.flat()
        for j in np.flatnonzero(table.items):
            known = ~np.isnan(table.x[:, j])
            found[j] = hermite_coefficients(values[known, j].astype(float), weights[known])
        return found[self.features]


def _closure(unique: FloatArray, sd: FloatArray) -> FloatArray:
    """The correlations that centring gives the independent noises of log shares (Aitchison, 1986).

    `unique` is the share of each centred part's variance that is noise, and `sd` its spread.
    """
    count, centred = len(sd), unique.clip(0) * sd**2
    if count < 3:
        return -np.sqrt(np.outer(unique, unique).clip(0))
    common = centred.sum() / (count * (count - 1))
    own = (centred - common) * count / (count - 2)
    return (common - (own[:, None] + own) / count) / np.outer(sd, sd)
