"""Initialisation: how many factors a table has, and a first score of each."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.models.additive_vae.curves import Group, join_curves, tie_chances
from pythae_bf.models.additive_vae.gaps import completed
from pythae_bf.models.additive_vae.linear_factors import Extraction, extract, rotate, standardised

_FEWEST_ROWS = 8
CLIP = 3.0
_SEED_SHARE = 0.8
_CURVE_ROWS = 1200
_LEADING_FEATURES = 12
_SALIENT = 0.25
_FEWEST_CARRIERS = 5
# With fewer features than this, pairs of them may be all the structure there is.
_NARROW = 20
# More factors than this are believed only where the spectrum shows their end.
_CROWDED = 15
# An elbow of the scree is a fall by this ratio, after directions that each hold the variance of
# three loadings of 0.5, and together hold this share of all that is shared.
_ELBOW, _MAJOR, _MAJOR_SHARE = 1.4, 0.75, 0.4


@dataclass(frozen=True)
class _Solution:
    groups: list[Group]
    tidy: bool
    """Whether every direction led some features, and every factor three or more."""


def first_scores(
    x: FloatArray, most: int, rng: np.random.Generator, count: int | None = None, spent: int = 0
) -> tuple[IntArray, FloatArray]:
    """Positions of some rows of `x`, and their standardised scores on 0 to `most` factors.

    `x` is standardised, with NaN in its gaps and its rows in random order. The number of directions
    is decided on all rows, unless `count` gives it. The axes come from a random part of them, so
    that seeds differ. `spent` is the degrees of freedom that conditions have taken.
    """
    distinct = _without_copies(np.nan_to_num(x))
    x, rows = x[distinct], distinct[:_CURVE_ROWS]
    none = np.empty((len(rows), 0))
    if len(x) - spent < _FEWEST_ROWS or x.shape[1] < 2:
        return rows, none
    # A few extreme cells could otherwise pass for a factor.
    clipped = standardised(completed(x.clip(-CLIP, CLIP), rng))
    whole = extract(clipped, rng, count, spent=spent)
    if whole.count == 0:
        return rows, none

    search = _Search(clipped, whole, rng)
    scores = None
    if count is None:
        groups = search.factors()
        if len(groups) <= most:
            scores = np.column_stack([none, *(group.scores for group in groups)])
    if scores is None:
        scores = search.axes(min(whole.count, most))[1]
    return rows, standardised(scores)


def scree_elbows(spectrum: FloatArray, or_steepest: bool = False) -> list[int]:
    """The counts after which `spectrum` falls steeply: the scree test of Cattell (1966).

    The last value of `spectrum` is a noise direction. With `or_steepest`, its steepest fall stands
    in where it has no elbow.
    """
    falls = {
        count: spectrum[count - 1] / max(spectrum[count], 1e-9)
        for count in range(2, len(spectrum))
        if spectrum[count - 1] > _MAJOR
        and spectrum[:count].sum() > _MAJOR_SHARE * spectrum[:-1].sum()
    }
    steep = min(_ELBOW, max(falls.values(), default=0)) if or_steepest else _ELBOW
    return [count for count, fall in falls.items() if fall >= steep]


class _Search:
    """One seed's solutions, for any number of directions."""

    def __init__(self, x: FloatArray, whole: Extraction, rng: np.random.Generator) -> None:
        self._whole, self._rng = whole, rng
        self._rows = x[:_CURVE_ROWS]
        self._own = standardised(x[rng.permutation(len(x))[: round(_SEED_SHARE * len(x))]])
        self._salient = max(_SALIENT, 3 / np.sqrt(len(x)))

    def factors(self) -> list[Group]:
        """All factors where the spectrum ends sharply, and the major ones where it fades.

        In a questionnaire any two items with similar wording share a direction that beats noise.
        Rotating those in would break the traits up.
        """
        solution = self._solve(self._whole.count)
        spectrum = self._whole.spectrum()
        crowded = len(solution.groups) > _CROWDED
        elbows = scree_elbows(spectrum, or_steepest=crowded)
        sharp = spectrum[-2] > 2 * spectrum[-1]
        settled = sharp or self._rows.shape[1] < _NARROW or (solution.tidy and not crowded)
        if settled or not elbows or len(solution.groups) <= elbows[-1]:
            return solution.groups
        solution = self._solve(elbows[-1])
        if not solution.tidy and elbows[-1] - 1 in elbows:
            solution = self._solve(elbows[-1] - 1)
        return solution.groups

    def axes(self, count: int) -> tuple[FloatArray, FloatArray]:
        """Rotated loadings, (features, count), and the scores of the first rows."""
        axes = rotate(extract(self._own, self._rng, count, self._whole.noise), self._rng)
        return axes.loadings, axes.scores(self._rows)

    def _solve(self, count: int) -> _Solution:
        """A direction is a factor if it is the strongest for two features, and spans many rows."""
        loadings, scores = self.axes(count)
        strength, owner = np.abs(loadings).max(axis=1), np.abs(loadings).argmax(axis=1)
        ranked = np.argsort(-strength)[: (strength > self._salient).sum()]
        led = [ranked[owner[ranked] == k][:_LEADING_FEATURES] for k in range(scores.shape[1])]
        groups = [Group(own, scores[:, k]) for k, own in enumerate(led) if len(own) >= 2]
        groups = [group for group in groups if not _rests_on_few_rows(group.scores)]
        joined = join_curves(self._rows, groups)
        tidy = len(groups) == len(led) and all(len(group.features) >= 3 for group in joined)
        return _Solution(joined, tidy)


def _rests_on_few_rows(scores: FloatArray) -> bool:
    """Whether a few rows hold most of the variance, as when rare genes fire in one cell.

    The effective number of rows is m where m rows share all of it, and a third of all rows for
    normal scores.
    """
    squares = (scores - scores.mean()) ** 2
    return bool(squares.sum() ** 2 < min(_FEWEST_CARRIERS, len(scores) / 12) * (squares**2).sum())


def _without_copies(x: FloatArray) -> IntArray:
    """Positions of the distinct rows, or of all if rows could repeat by chance.

    Copies, as in a bootstrap sample, make noise look more certain than it is.
    """
    _, first = np.unique(x @ np.sin(np.arange(1, x.shape[1] + 1)), return_index=True)
    if len(first) == len(x):
        return np.arange(len(x))
    by_chance = len(x) * tie_chances(x[:, :200]).prod() > 1e-3
    return np.arange(len(x)) if by_chance else np.sort(first)
