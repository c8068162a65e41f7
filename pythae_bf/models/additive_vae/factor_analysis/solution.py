"""A rotated factor analysis, in which highly correlated factors are the parts of a general one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.cluster import hierarchy

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.stats import (
    LEAST_UNIQUENESS,
    FactorModel,
    Moments,
    closures,
    general_loadings,
    geomin,
)

WELL_DEFINED = 3
"""Thurstone's rule: so many features define a factor. Two may only be worded alike."""

# Geomin's offset biases the loadings, so it shrinks as their sampling variance does.
_OFFSET_ROWS, _OFFSET_RANGE = 10, (0.003, 0.03)
_MOST_BASES = 12
_HIGHER_EIGENVALUE = 1.6
"""That of three factors which correlate at 0.3."""


def geomin_offset(rows: int) -> float:
    return float(np.clip(_OFFSET_ROWS / rows, *_OFFSET_RANGE))


def _log_ratios(moments: Moments, loadings: FloatArray) -> list[FloatArray]:
    """The loadings of shares as log-ratios to a few like parts, for each choice of those.

    A factor that raises some parts lowers all others, so centred log-ratios have no zero loadings.
    """
    variants = []
    for parts, units in closures(moments.table.rows)[:1]:
        own = np.isin(moments.features, parts)
        sd = (units * moments.table.scale[parts])[np.isin(parts, moments.features), None]
        logs = loadings[own] * sd
        for part in logs[:: -(-len(logs) // _MOST_BASES)]:
            alike = np.argsort(np.linalg.norm(logs - part, axis=1))[:WELL_DEFINED]
            variants.append(loadings.copy())
            variants[-1][own] = (logs - logs[alike].mean(axis=0)) / sd
    return variants


@dataclass(frozen=True)
class Solution:
    """Factors of variance 1, for the features that `moments` analyses."""

    moments: Moments
    unrotated: FactorModel
    pattern: FloatArray
    """(features, factors), standardised. An item's is that of its underlying normal variable."""
    correlations: FloatArray
    general: tuple[int, ...] = ()
    """The positions of the general factors."""

    @classmethod
    def fit(
        cls,
        moments: Moments,
        count: int,
        start: FactorModel | None = None,
        near: FloatArray | None = None,
    ) -> Self:
        """Least squares, and then geomin. `start` and the pattern `near` are of an earlier fit.

        A refit from `near` has the offset that a whole population would get.
        """
        found = FactorModel.fit(moments, count, start, tolerance=1e-4 if near is None else 1e-5)
        # A direction without variance would leave the rotation without a solution.
        empty = np.eye(*found.loadings.shape) * 1e-3 * ~found.loadings.any(axis=0)
        loadings = (found.loadings + empty) / moments.attenuation[:, None]
        # In a Heywood case the fit gives a feature more than all its variance.
        loadings /= np.sqrt((loadings**2).sum(axis=1) + LEAST_UNIQUENESS).clip(1)[:, None]
        offset = geomin_offset(len(moments.table.x)) if near is None else _OFFSET_RANGE[0]
        variants = _log_ratios(moments, loadings)
        return cls(moments, found, *geomin(loadings, offset, near, variants))

    @property
    def count(self) -> int:
        return self.pattern.shape[1]

    @property
    def uniqueness(self) -> FloatArray:
        return (1 - (self.pattern @ self.correlations * self.pattern).sum(axis=1)).clip(
            LEAST_UNIQUENESS
        )

    def sizes(self) -> FloatArray:
        """Each factor's sum of squared loadings on the observed values."""
        return ((self.pattern * self.moments.attenuation[:, None]) ** 2).sum(axis=0)

    def leads(self, salience: float) -> IntArray:
        """For each factor, the number of features whose largest loading is on it, and salient."""
        strength = np.abs(self.pattern)
        leading = strength.argmax(axis=1)[strength.max(axis=1) > salience]
        return np.bincount(leading, minlength=self.count)

    def simplicity(self, salience: float) -> float:
        """The share of the squared loadings that leads a feature, on a well-defined factor."""
        squares = self.pattern**2
        defined = self.leads(salience)[squares.argmax(axis=1)] >= WELL_DEFINED
        return float(squares.max(axis=1) @ defined / squares.sum())

    def rows_behind(self) -> FloatArray:
        """Over how many rows each factor's variance is spread. Rare genes can fire in one cell."""
        squares = self.scores() ** 2
        return squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0).clip(1e-30)

    def scores(self) -> FloatArray:
        """The posterior means of the table's rows, with every feature taken as normal."""
        x = self.moments.table.x[:, self.moments.features]
        pattern = self.pattern * (self.moments.attenuation / self.moments.seen)[:, None]
        noise = (1 - (pattern @ self.correlations * pattern).sum(axis=1)).clip(LEAST_UNIQUENESS)
        weighted, seen = pattern / noise[:, None], ~np.isnan(x)
        if seen.all() or not self.moments.paired:
            information = (pattern.T @ weighted)[None]
        else:
            products = (pattern[:, :, None] * weighted[:, None]).reshape(len(noise), -1)
            information = (seen @ products).reshape(len(x), self.count, self.count)
        covariance = np.linalg.inv(information + np.linalg.inv(self.correlations))
        return (covariance @ (np.nan_to_num(x) @ weighted)[..., None])[..., 0]

    def higher_order(self) -> int:
        """How many factors the factors have in turn."""
        return int((np.linalg.eigvalsh(self.correlations) > _HIGHER_EIGENVALUE).sum())

    def close_pairs(self, least: float) -> int:
        """How many joins of the closest factors have a mean correlation of at least `least`."""
        return int((self._joins()[:, 2] <= 1 - least).sum()) if self.count > 1 else 0

    def with_general(self, joins: int, room: int, salience: float) -> Self:
        """With a general factor for each set that so many joins make, in `room` factors at most.

        Three or more well-defined parts keep what is their own (Schmid and Leiman, 1957). Other
        sets become their principal axes: the general factor, and the contrasts between its parts.
        """
        if not joins:
            return self._with_specifics_apart(salience)
        sets = hierarchy.fcluster(self._joins(), self.count - joins, "maxclust")
        pattern, correlations, general = self.pattern, self.correlations, []
        for own in (np.flatnonzero(sets == label) for label in np.unique(sets)):
            if len(own) < 2:
                continue
            within, count = correlations[np.ix_(own, own)], len(correlations)
            defined = min(len(own), *self.leads(salience)[own]) >= WELL_DEFINED
            if defined and count < room:
                shares = general_loadings(within)
                # The parts cannot predict more than all of the general factor.
                shares *= min(1.0, 0.99 / float(shares @ np.linalg.solve(within, shares)) ** 0.5)
                links = np.linalg.solve(within, shares) @ correlations[own]
                correlations = np.block([[correlations, links[:, None]], [links, 1]])
                pattern = np.column_stack([pattern, np.zeros(len(pattern))])
                mixing = np.eye(count + 1)
                mixing[own, own], mixing[own, -1] = np.sqrt(1 - shares**2), shares
                general.append(count)
            else:
                values, vectors = np.linalg.eigh(within)
                mixing = np.eye(count)
                mixing[np.ix_(own, own)] = vectors * np.sqrt(values.clip(1e-9))
                general.append(int(own[-1]))
            # The old factors are `mixing` times the new ones.
            inverse = np.linalg.inv(mixing)
            pattern, correlations = pattern @ mixing, inverse @ correlations @ inverse.T
        return replace(self, pattern=pattern, correlations=correlations, general=tuple(general))

    def _with_specifics_apart(self, salience: float) -> Self:
        """With each factor that only one feature loads on made uncorrelated with the others.

        Otherwise it would take that feature whole, with the part that belongs to a common factor.
        """
        lone = (np.abs(self.pattern) > salience).sum(axis=0) < 2
        if lone.all() or not lone.any():
            return self
        mixing, together = np.eye(self.count), self.correlations
        slopes = np.linalg.solve(together[np.ix_(~lone, ~lone)], together[np.ix_(~lone, lone)]).T
        mixing[np.ix_(lone, ~lone)] = slopes
        left = 1 - (slopes * together[np.ix_(lone, ~lone)]).sum(axis=1)
        mixing[lone, lone] = np.sqrt(left.clip(1e-9))
        inverse = np.linalg.inv(mixing)
        return replace(
            self, pattern=self.pattern @ mixing, correlations=inverse @ together @ inverse.T
        )

    def _joins(self) -> FloatArray:
        distances = 1 - np.abs(self.correlations[np.triu_indices(self.count, 1)])
        return hierarchy.linkage(distances.clip(0), "average")
