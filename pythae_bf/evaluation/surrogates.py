"""Tables that keep everything of the data but the correlations between its columns.

The rows are rotated until they are uncorrelated, and each cell's sign is then drawn anew: the wild
bootstrap for independent rows, and surrogate data for a series or for groups. That keeps each
column's spectrum, each group's likeness, the gaps and the sizes of outliers. Tied columns form one
unit and share their signs, so their ties are kept too.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pythae_bf.api import Dependence, FloatArray, IntArray, Rows
from pythae_bf.stats import WINSOR_LIMIT, Spectrum, interpolated, size_factors

# A composition is cut into units of this many parts or more.
_FEWEST_PARTS, _MOST_UNITS = 3, 8
_FILLING_ROUNDS = 3
_DEPTH_DEGREE = 3
_USUAL_THETA = 4


def tied_units(rows: Rows) -> IntArray:
    """A code for each feature, which tied ones share. -1 for a copy or a total.

    Ratios within disjoint sets of a composition's parts are independent if the parts were before
    they were closed, so each such set is a unit (Aitchison, 1986).
    """
    units = np.arange(len(rows.features))
    if rows.columns is not None and not rows.is_image:
        first: dict[str, int] = {}
        for j, category in enumerate(rows.columns.category):
            units[j] = j if category is None else first.setdefault(category, j)
    for tie in rows.design.ties:
        own = np.array(tie.features)
        if tie.kind == "indicators":
            units[own] = units[own].min()
        elif tie.kind == "shares":
            count = np.clip(len(own) // _FEWEST_PARTS, 1, _MOST_UNITS)
            units[own] = own[np.arange(len(own)) % count]
    units[rows.design.derived] = -1
    return units


@dataclass(frozen=True)
class View:
    """Uncorrelated rows, (rows, columns), over the root of their number: X'X is a covariance."""

    x: FloatArray
    units: IntArray
    """Numbered from 0."""
    known: FloatArray
    """Orthonormal columns that were regressed out: the mean and the conditions."""

    def surrogate(self, rng: np.random.Generator) -> FloatArray:
        signs = 2 * rng.integers(2, size=(len(self.x), self.units.max() + 1), dtype=np.int8) - 1
        flipped = self.x * signs.take(self.units, axis=1)
        # The data has lost these degrees of freedom, which matters where rows are few.
        flipped -= self.known @ (self.known.T @ flipped)
        flipped *= self._lengths / _norms(flipped).clip(1e-12)
        return flipped

    @cached_property
    def _lengths(self) -> FloatArray:
        return _norms(self.x)

    def within_units(self, weights: FloatArray) -> FloatArray:
        """For (columns, directions), the part of X'X @ `weights` that stays inside each unit."""
        product = weights * self._lengths[:, None] ** 2
        for unit in np.flatnonzero(np.bincount(self.units) > 1):
            own = self.units == unit
            product[own] = self.x[:, own].T @ (self.x[:, own] @ weights[own])
        return product

    def shared(self, weights: FloatArray) -> FloatArray:
        """(columns, directions): each column's part of the covariance between different units."""
        return weights * (self.x.T @ (self.x @ weights) - self.within_units(weights))


@dataclass(frozen=True)
class Cells:
    """Some columns of some rows, with NaN in the gaps."""

    x: FloatArray
    units: IntArray
    conditions: FloatArray
    dependence: Dependence | None
    is_image: bool

    @classmethod
    def of(cls, rows: Rows, columns: IntArray, conditional: bool) -> Self:
        """Depth is left out, and so is what the conditions of a `conditional` model explain."""
        units = tied_units(rows)
        pieces = [
            _without_depth(chunk, _reclosed(chunk, units), columns) for chunk in rows.chunks()
        ]
        x, depth = (np.concatenate(part) for part in zip(*pieces, strict=True))
        depth = (depth - depth.mean()) / (depth.std() or 1)
        given = rows.conditions if conditional else None
        known = np.vander(depth, _DEPTH_DEGREE + 1)
        conditions = known if given is None else np.hstack([known, given])
        own = np.unique(units[columns], return_inverse=True)[1]
        return cls(x, own, conditions, rows.design.dependence, rows.is_image)

    def halves(self) -> list[Self]:
        """Every other row, group or block."""
        parts = np.arange(len(self.x)) if self.dependence is None else self.dependence.groups
        odd = np.unique(parts, return_inverse=True)[1] % 2
        return [
            replace(
                self,
                x=self.x[own],
                conditions=self.conditions[own],
                dependence=self.dependence and self.dependence.take(own),
            )
            for own in (np.flatnonzero(odd == side) for side in (0, 1))
        ]

    def views(self, blocks: bool = False) -> list[View]:
        """The values themselves, and for dependent rows also the whitened ones."""
        x = self._residuals(self.x)
        if not self.is_image:  # A few extreme cells could otherwise pass for a factor.
            x = self._residuals(x.clip(*np.outer([-WINSOR_LIMIT, WINSOR_LIMIT], _spread(x))))
        spectrum = Spectrum.of(interpolated(x, self.dependence), self.dependence, blocks)
        known = _basis(Spectrum.of(self.conditions, self.dependence, blocks).coefficients)
        spectra = [spectrum] if self.dependence is None else [spectrum, spectrum.whitened()]
        views = []
        for one in spectra:
            rest = one.coefficients - known @ (known.T @ one.coefficients)
            norms = _norms(rest)
            # Pixels share one scale, or a corner that is nearly always black would count in full.
            scale = np.sqrt(np.mean(norms**2)) if self.is_image else norms
            rest /= np.where(scale > 1e-6 * norms.max(), scale, np.inf)
            views.append(View(rest.astype(np.float32), self.units, known.astype(np.float32)))
        return views

    def _residuals(self, x: FloatArray) -> FloatArray:
        gaps, basis = np.isnan(x), _basis(self.conditions)
        fitted = np.nansum(x, axis=0, dtype=float) / (~gaps).sum(axis=0).clip(1)
        for _ in range(_FILLING_ROUNDS if gaps.any() and basis.shape[1] > 1 else 1):
            fitted = basis @ (basis.T @ np.where(gaps, fitted, x))
        return x - fitted


def _without_depth(rows: Rows, x: FloatArray, columns: IntArray) -> tuple[FloatArray, FloatArray]:
    """The `columns` of `x`, with a matrix of counts as Pearson residuals; and log depth."""
    facts = rows.columns
    shares = any(tie.kind == "shares" for tie in rows.design.ties)
    if facts is None or shares or not facts.is_count_matrix:
        return x[:, columns], np.zeros(len(x))
    counts, center = np.array(facts.modelled) == "count", np.array(facts.center, np.float32)
    values, logged = facts.to_units(x), np.array(facts.logged)
    usual = np.expm1(center, out=center.copy(), where=logged).clip(1e-3) * counts
    # In a plain total, the noise of one abundant feature would move all the others.
    weights = counts / (1 + usual / _USUAL_THETA)
    size = size_factors(np.nan_to_num(values) * weights, usual * weights, ~np.isnan(x))
    expected = np.outer(size, usual[columns].clip(1e-3))
    pearson = (values[:, columns] - expected) / np.sqrt(expected + expected**2 / _USUAL_THETA)
    return np.where(counts[columns], pearson, x[:, columns]), np.log(size)


def _reclosed(rows: Rows, units: IntArray) -> FloatArray:
    """The rows with NaN in their gaps, and with each unit of a composition as its own whole."""
    x = rows.flat()
    x = x if rows.observed is None else np.where(rows.observed.reshape(x.shape), x, np.nan)
    for tie in (tie for tie in rows.design.ties if tie.kind == "shares"):
        x, own = x.copy(), np.array(tie.features)
        parts = x[:, own].astype(float)
        if rows.columns is not None:
            parts = rows.columns.take(tie.features).to_units(parts)
        # Scores that were centred on their row's mean add up to a constant too.
        centred = np.nansum(parts.clip(max=0)) < -1e-3 * np.nansum(np.abs(parts))
        for unit in np.unique(units[own]):
            block = parts[:, units[own] == unit]
            total = block.sum(axis=1, keepdims=True)
            if centred:
                x[:, own[units[own] == unit]] = block - total / block.shape[1]
            else:
                whole = np.where(total > 1e-6 * np.nanmax(parts, initial=0), total, np.nan)
                x[:, own[units[own] == unit]] = np.sqrt(block.clip(0) / whole)
    return x


def _basis(columns: FloatArray) -> FloatArray:
    vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, values > 1e-6 * values[0]]


def _norms(x: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("ij,ij->j", x, x))


def _spread(centred: FloatArray) -> FloatArray:
    return np.sqrt(np.nansum(centred**2, axis=0) / (~np.isnan(centred)).sum(axis=0).clip(1))
