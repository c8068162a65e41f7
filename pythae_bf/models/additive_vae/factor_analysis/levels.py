"""The numbers of factors that a table supports, from the broadest to the narrowest."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.models.additive_vae.factor_analysis.counting import (
    WELL_DEFINED,
    Sample,
    start_search,
)
from pythae_bf.models.additive_vae.factor_analysis.extraction import (
    Extraction,
    extract,
    standardised,
)
from pythae_bf.models.additive_vae.factor_analysis.rotation import rotate

# Scores share their errors, so a factor of factors needs loadings of this size.
_HIGHER_LOADING = 0.4
_SPLITS = 2


@dataclass(frozen=True)
class Hierarchy:
    """Solutions for the rows of a sample at `index`."""

    index: IntArray
    rows: FloatArray
    """(rows, features), standardised, with their gaps filled."""
    extraction: Extraction
    scores: dict[str, FloatArray]
    """By the criterion that supports a level, its scores: (rows, factors)."""
    chosen: str
    """The criterion of the level that is fitted by default."""
    refits: list[FloatArray]
    """For each of some halves of the rows, the scores of `rows` under a fit to that half."""


def hierarchy(sample: Sample, rng: np.random.Generator, fitted: int = 0) -> Hierarchy | None:
    """Every level that counting weighs, and any factors of the broadest one's factors.

    The refits have `fitted` factors, and where curves may have been joined also every direction.
    """
    index, search = start_search(sample, rng)
    if search is None:
        return None
    scores = {}
    if search.whole.count and (groups := search.factors()):
        for criterion, own in {search.criterion: groups, **search.others}.items():
            if own:
                scores[criterion] = np.column_stack([group.scores for group in own])
        higher = higher_order_scores(min(scores.values(), key=np.size), rng)
        if higher.size:
            scores["higher order"] = higher
    counts = {fitted, *[search.whole.count] * (search.criterion == "parallel analysis")} - {0}
    solutions = [[axes.scores(search.rows) for axes in search.halves(k, _SPLITS)] for k in counts]
    refits = [np.hstack(half) for half in zip(*solutions, strict=True)]
    return Hierarchy(index, search.rows, search.whole, scores, search.criterion, refits)


def higher_order_scores(scores: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Scores on the factors that account for the correlations between factors. May be none."""
    if scores.shape[1] < WELL_DEFINED:
        return scores[:, :0]
    found = extract(scores := standardised(scores), rng)
    if not found.count:
        return scores[:, :0]
    axes = rotate(found, rng)
    below = (np.abs(axes.loadings) > _HIGHER_LOADING).sum(axis=0)
    return axes.scores(scores)[:, below >= WELL_DEFINED]
