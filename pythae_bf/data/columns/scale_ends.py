"""Codes for missing that continue a rating scale, as 0 does below 1 to 5, and 8 above 1 to 7.

No gap gives them away, but the other answers do. People who choose the true end of a scale are at
least as extreme on related items as those who choose the answer next to it. People who skip an item
are about average.
"""

import numpy as np

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.stats import pairwise_correlations

MOST_ITEMS, MOST_ROWS = 150, 4000
_FEWEST_ITEMS, _FEWEST_CELLS = 4, 10
_RARE = 0.2
"""A code fills less than this share of an item's cells."""
_RELATED = 0.25
_LEAST_Z, _FOLDS = 4.0, 4
_LEAST_LEANING = 0.3
"""In standard deviations: how far the neighbouring answer must lean for the test to tell."""


def find_end_codes(items: FloatArray) -> dict[float, BoolArray]:
    """Each code among the answers to some items, with the items that have it."""
    low, high = np.fmin.reduce(items, axis=0), np.fmax.reduce(items, axis=0)
    ends: list[tuple[tuple[float, ...], int, FloatArray]]
    ends = [((0,), -1, low)] if (low == 0).any() else []
    # Don't know and Refused may be 8 and 9.
    tops = [top for top in np.unique(high) if top > 4]
    ends += [(codes, 1, high) for top in tops for codes in ((top,), (top - 1, top))]
    found: dict[float, BoolArray] = {}
    for codes, sign, end in ends:
        marks = np.isin(items, codes) & np.isin(end, codes)
        having = marks.any(axis=0) & (marks.mean(axis=0) < _RARE * len(codes))
        having &= high - low > 1 + len(codes)
        # The items of a scale share its other end, and no count or cover class piles up at 0.
        other = high if sign < 0 else low
        having &= (other[:, None] == other[having]).sum(axis=1) >= _FEWEST_ITEMS
        having &= (items == 0).mean(axis=0) < 0.5
        if codes[-1] in found or having.sum() < _FEWEST_ITEMS:
            continue
        beside = (items == codes[0] - sign) & having
        if _are_codes(np.where(marks & having, np.nan, items), marks & having, beside, sign):
            found |= {code: having & (items == code).any(axis=0) for code in codes}
    return found


def _are_codes(answers: FloatArray, marks: BoolArray, beside: BoolArray, sign: int) -> bool:
    """Whether the `marks`, which are blank in `answers`, belong to no end of the scale."""
    having = marks.any(axis=0)
    whole_rows = marks[:, having].all(axis=1)
    if whole_rows.sum() > 2 and marks[whole_rows].sum() > 0.9 * marks.sum() and beside.any():
        return True  # whoever gives it once gives it throughout
    leaning = sign * _predicted(answers)
    marks, beside = marks & ~np.isnan(leaning), beside & ~np.isnan(leaning)
    leaning = np.nan_to_num(leaning)
    # Each item's neighbouring answer sets the expectation for that item's marks.
    usual = (leaning * beside).sum(axis=0) / beside.sum(axis=0).clip(1)
    marks &= beside.sum(axis=0) > 2
    counts = marks.sum(axis=1)
    if counts.sum() < _FEWEST_CELLS or (counts > 0).sum() < 5:
        return False
    # A row counts once, however many marks it has.
    own, expected = (
        ((x * marks).sum(axis=1) / counts.clip(1))[counts > 0] for x in (leaning, usual)
    )
    error = (expected - own).std(ddof=1) / np.sqrt(len(own))
    is_below = expected.mean() - own.mean() > _LEAST_Z * error
    return bool(is_below and own.mean() < expected.mean() / 2 and expected.mean() > _LEAST_LEANING)


def _predicted(answers: FloatArray) -> FloatArray:
    """For each cell, the row's mean standard score on related items, or NaN without any.

    The correlations come from other rows. Otherwise chance ones would favour the known answers.
    """
    z = (answers - np.nanmean(answers, 0)) / np.nanstd(answers, 0).clip(1e-9)
    predicted, folds = np.empty_like(z), np.arange(len(z)) % _FOLDS
    for own in (folds == fold for fold in range(_FOLDS)):
        related = np.nan_to_num(pairwise_correlations(z[~own]))
        related *= (np.abs(related) > _RELATED) & ~np.eye(len(related), dtype=bool)
        weight = ~np.isnan(z[own]) @ np.abs(related)
        predicted[own] = np.nan_to_num(z[own]) @ related / np.where(weight > 0, weight, np.nan)
    return predicted
