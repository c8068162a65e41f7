"""How many factors a table has, and a first score of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pythae_bf.api import BoolArray, Dependence, FloatArray, IntArray
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.curves import Group, join_curves
from pythae_bf.models.additive_vae.factor_analysis.dependent_rows import extract_dependent
from pythae_bf.models.additive_vae.factor_analysis.extraction import (
    Extraction,
    extract,
    standardised,
)
from pythae_bf.models.additive_vae.factor_analysis.gaps import completed
from pythae_bf.models.additive_vae.factor_analysis.products import without_products
from pythae_bf.models.additive_vae.factor_analysis.rotation import Axes, rotate
from pythae_bf.stats import WINSOR_LIMIT, repeats_by_chance, row_codes

_FEWEST_ROWS = 8
_SEED_SHARE = 0.8
_CURVE_ROWS = 1200
_LEADING_FEATURES = 12
WELL_DEFINED = 3
"""Thurstone's rule: so many features define a factor. Two may only be worded alike."""


@dataclass(frozen=True)
class Sample:
    """A table to analyse, with its rows in random order."""

    x: FloatArray
    """(rows, features), standardised, with NaN in the gaps."""
    spent: int = 0
    """The degrees of freedom that a regression on conditions has taken."""
    hermite: FloatArray | None = None
    """(features, terms), where some features are items: see `items`."""
    straight: BoolArray | None = None
    """The features that are to follow no curve."""
    dependence: Dependence | None = None
    criteria: Criteria = field(default_factory=Criteria)

    def columns(self, chosen: IntArray) -> "Sample":
        if len(chosen) == self.x.shape[1]:
            return self
        hermite = None if self.hermite is None else self.hermite[chosen]
        straight = None if self.straight is None else self.straight[chosen]
        return replace(self, x=self.x[:, chosen], hermite=hermite, straight=straight)


@dataclass(frozen=True)
class _Solution:
    groups: list[Group]
    tidy: bool
    """Whether every direction led some features, and every factor three or more."""


def first_scores(
    sample: Sample, most: int, rng: np.random.Generator, count: int | None = None
) -> tuple[IntArray, FloatArray]:
    """Positions of some rows of the sample, and their standardised scores on 0 to `most` factors.

    The number of directions is decided on all rows, unless `count` gives it. The axes come from a
    random part of them, so that seeds differ.
    """
    rows, search = start_search(sample, rng, count)
    scores: FloatArray = np.empty((len(rows), 0))
    if search is None or search.whole.count == 0:
        return rows, scores
    if count is None and len(groups := search.factors()) <= most:
        scores = np.column_stack([scores, *(group.scores for group in groups)])
    else:
        scores = search.scores(search.axes(min(search.whole.count, most)))
    return rows, standardised(scores)


def start_search(
    sample: Sample, rng: np.random.Generator, count: int | None = None
) -> tuple[IntArray, "Search | None"]:
    """Positions of the rows that get scores, and the search, unless the table is too small."""
    distinct = _without_copies(sample.x)
    x, rows = sample.x[distinct], distinct[:_CURVE_ROWS]
    if len(x) - sample.spent < _FEWEST_ROWS or x.shape[1] < 2:
        return rows, None
    clipped = standardised(completed(x.clip(-WINSOR_LIMIT, WINSOR_LIMIT), rng))
    analyse = partial(
        extract, rng=rng, count=count, hermite=sample.hermite, alpha=sample.criteria.alpha
    )
    dependence = sample.dependence and sample.dependence.take(distinct)
    if dependence is None:
        analysed, whole = clipped, analyse(clipped, spent=sample.spent)
    else:
        analysed, whole = extract_dependent(clipped, x, dependence, sample.spent, analyse)
    sample = replace(sample, x=analysed, dependence=dependence if analysed is clipped else None)
    return rows, Search(sample, clipped[:_CURVE_ROWS], whole, rng)


def scree_elbow(spectrum: FloatArray, criteria: Criteria) -> int | None:
    """The count after which `spectrum` falls most steeply: the scree test of Cattell (1966)."""
    falls = {
        count: spectrum[count - 1] / max(spectrum[count], 1e-9)
        for count in range(2, len(spectrum))
        if spectrum[count - 1] > criteria.major
    }
    steepest = max(falls, key=falls.__getitem__, default=None)
    return steepest if steepest and falls[steepest] >= criteria.elbow else None


class Search:
    """One seed's solutions, for any number of directions."""

    def __init__(
        self, sample: Sample, rows: FloatArray, whole: Extraction, rng: np.random.Generator
    ) -> None:
        x, self._sample, self.whole, self._rng = sample.x, sample, whole, rng
        self.rows = rows
        """The rows that get scores."""
        self._own = standardised(x[rng.permutation(len(x))[: round(_SEED_SHARE * len(x))]])
        # An item's loading is that of its normal variable, times its correlation with that.
        attenuation = 1 if sample.hermite is None else sample.hermite[:, 0]
        self._salient = np.maximum(sample.criteria.salience * attenuation, 3 / np.sqrt(len(x)))
        self.others: dict[str, list[Group]] = {}
        """By criterion, the solutions that `factors` weighed and did not choose."""
        self.criterion = "parallel analysis"

    def factors(self) -> list[Group]:
        """Those of the level that the criteria name. By default all, unless many are minor.

        In a questionnaire any two items with similar wording share a direction that beats noise.
        Rotating those in would break the traits up, so then the scree's broad factors are taken,
        or Kaiser's narrow ones where the traits are made of facets.
        """
        criteria, whole = self._sample.criteria, self.whole
        solution, level = self._solve(whole.count), criteria.level
        last, after = np.append(whole.eigenvalues, 1)[whole.count - 1 : whole.count + 1]
        clear = solution.tidy or last > criteria.elbow * after
        if level == "parallel analysis" or (level == "auto" and clear):
            return solution.groups
        broad = scree_elbow(whole.spectrum(), criteria) or len(solution.groups)
        narrow = self._major_count(self._common_axes(whole.count))
        counts = {"scree": broad, "Kaiser": narrow}
        self.others = {
            name: self._solve(count).groups
            for name, count in counts.items()
            if 0 < count < len(solution.groups) and (count > broad or name in ("scree", level))
        }
        if level == "auto" and "scree" in self.others and narrow < len(solution.groups):
            simpler = "Kaiser" in self.others and (
                self._simplicity(narrow) > self._simplicity(broad) + criteria.parsimony
            )
            level = "Kaiser" if simpler else "scree"
        if level not in self.others:
            return solution.groups
        self.criterion = level
        return self.others.pop(level)

    def axes(self, count: int) -> Axes:
        """The rotated solution of this seed's part of the rows."""
        return self._refit(self._own, count)

    def scores(self, axes: Axes) -> FloatArray:
        """Of `rows`. Items say little each, so their posterior means correlate far too much.

        Training would keep that excess, and make up for it with negative cross-loadings.
        """
        if self._sample.hermite is None:
            return axes.scores(self.rows)
        return axes.preserving_scores(self.rows)

    def halves(self, count: int, splits: int) -> Iterator[Axes]:
        """The rotated solutions of disjoint halves of the rows, or of their groups."""
        x, dependence, rng = self._sample.x, self._sample.dependence, np.random.default_rng(0)
        units = np.arange(len(x)) if dependence is None else dependence.groups
        units = np.unique(units, return_inverse=True)[1]
        for _ in range(splits if units.max() else 0):
            first = rng.permutation(units.max() + 1)[units] % 2 == 0
            for half in (first, ~first):
                yield self._refit(standardised(x[half]), count)

    def _refit(self, x: FloatArray, count: int) -> Axes:
        noise, hermite = self.whole.noise, self._sample.hermite
        own = extract(x, self._rng, count, noise, hermite=hermite, least_squares=True)
        return rotate(own, self._rng)

    def _common_axes(self, count: int) -> Axes:
        """The solution of all rows, from one start, so that seeds agree on what follows from it."""
        rng, sample = np.random.default_rng(0), self._sample
        return rotate(extract(sample.x, rng, count, self.whole.noise, hermite=sample.hermite), rng)

    def _leaders(self, axes: Axes) -> tuple[IntArray, IntArray]:
        """Each feature's strongest factor, and how many features each factor is salient for."""
        strength = np.abs(axes.loadings)
        owner, salient = strength.argmax(axis=1), strength.max(axis=1) > self._salient
        return owner, np.bincount(owner[salient], minlength=strength.shape[1])

    def _major_count(self, axes: Axes) -> int:
        """Kaiser's rule, after rotation: the factors that hold more variance than one feature."""
        return int((((axes.loadings**2).sum(axis=0) > 1) & (self._leaders(axes)[1] >= 2)).sum())

    def _simplicity(self, count: int) -> float:
        """The share of the squared loadings that leads a feature, on a factor of three or more."""
        axes = self._common_axes(count)
        (owner, sizes), squares = self._leaders(axes), axes.loadings**2
        return float(squares.max(axis=1) @ (sizes[owner] >= WELL_DEFINED) / squares.sum())

    def _solve(self, count: int) -> _Solution:
        """A direction is a factor if it is the strongest for two features, and spans many rows."""
        axes = self.axes(count)
        loadings, scores = axes.loadings, self.scores(axes)
        strength, owner = np.abs(loadings).max(axis=1), np.abs(loadings).argmax(axis=1)
        ranked = np.argsort(-strength)
        ranked = ranked[(strength > self._salient)[ranked]]
        led = [ranked[owner[ranked] == k][:_LEADING_FEATURES] for k in range(scores.shape[1])]
        groups = [Group(own, scores[:, k]) for k, own in enumerate(led) if len(own) >= 2]
        fewest = self._sample.criteria.fewest_rows
        groups = [group for group in groups if not _rests_on_few_rows(group.scores, fewest)]
        straight = self._sample.straight
        lines = [g for g in groups if straight is not None and straight[g.features].mean() > 0.5]
        others = [g for g in groups if all(g is not line for line in lines)]
        # A direction of one feature is no factor, but may be all that says where a curve runs.
        lone = [own[0] for own in led if len(own) == 1]
        lone = [j for j in lone if straight is None or not straight[j]]
        curves = join_curves(self.rows, others + [Group(np.r_[j], self.rows[:, j]) for j in lone])
        joined = [*lines, *(group for group in curves if not np.isin(group.features, lone).all())]
        tidy = len(groups) == len(led) and all(
            len(group.features) >= WELL_DEFINED for group in joined
        )
        if len(joined) > 2 and (straight is None or not straight.all()):
            kept = without_products(np.column_stack([group.scores for group in joined]))
            joined = [joined[k] for k in kept]
        return _Solution(joined, tidy)


def _rests_on_few_rows(scores: FloatArray, fewest: int) -> bool:
    """Whether a few rows hold most of the variance, as when rare genes fire in one cell.

    The effective number of rows is m where m rows share all of it, and a third of all rows for
    normal scores.
    """
    squares = (scores - scores.mean()) ** 2
    return bool(squares.sum() ** 2 < min(fewest, len(scores) / 12) * (squares**2).sum())


def _without_copies(x: FloatArray) -> IntArray:
    """Positions of the distinct rows, or of all if rows could repeat by chance.

    Copies, as in a bootstrap sample, make noise look more certain than it is.
    """
    first = np.unique(row_codes(x), return_index=True)[1]
    return np.arange(len(x)) if len(first) == len(x) or repeats_by_chance(x) else first
