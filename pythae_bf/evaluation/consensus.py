"""One order and one sign for each latent, shared by all seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pythae_bf.api import Aligner, BoolArray, FloatArray, IntArray, Latents, row_correlations
from pythae_bf.errors import PluginError
from pythae_bf.evaluation.aligned import Alignment
from pythae_bf.stats import correlation_sizes

# A row whose sd is below this share of its mean is flat: its latent moves all features alike.
_FLAT = 0.35
_SAME_SCORES = 0.9
_LEADING_FEATURES = 100
_COLLAPSED = 0.1
"""A seed has collapsed if its latents explain less than this share of what the best seed's do."""


@dataclass(frozen=True)
class Unaligned:
    """One seed in its own order. `codes` is (rows, latents); the rest has latents first."""

    matrix: FloatArray
    codes: FloatArray
    informative: BoolArray
    strength: FloatArray
    """The share of variance that each latent explains. It orders those that find no partner."""


@dataclass(frozen=True)
class Consensus:
    """Each seed's alignment to the reference seed.

    `informative` and `matched` are (seeds, latents), after aligning. A latent is matched if it is
    informative in the reference seed and the aligner found it in this one.
    """

    reference: int
    alignments: list[Alignment]
    informative: BoolArray
    matched: BoolArray

    def then(self, after: Alignment) -> "Consensus":
        """The same consensus with its latents renumbered and flipped."""
        return Consensus(
            self.reference,
            [alignment.then(after) for alignment in self.alignments],
            after.columns(self.informative),
            after.columns(self.matched),
        )


def align(seeds: Sequence[Unaligned], aligner: Aligner, position: int | None = None) -> Consensus:
    """Align all seeds to that at `position`, or to the first with the most informative latents.

    A seed that has collapsed is passed over. A capacity can give all its latents a high KL.
    """
    if position is None:
        strengths = np.array([seed.strength.clip(0).sum() for seed in seeds])
        counts = np.array([seed.informative.sum() for seed in seeds])
        position = int(np.where(strengths < _COLLAPSED * strengths.max(), -1, counts).argmax())
    reference = seeds[position]
    alignments, matched = [], []
    for index, seed in enumerate(seeds):
        if index == position:
            alignments.append(Alignment.identity(len(seed.matrix)))
            matched.append(seed.informative)
            continue
        order = _flat_partners(reference, seed)
        _add_partners(order, reference, seed, aligner)
        matched.append(order >= 0)
        _place_the_rest(order, reference, seed)
        together = np.diag(row_correlations(reference.codes.T, seed.codes[:, order].T))
        alignments.append(Alignment(order, np.where(together < 0, -1, 1)))
    informative = [seed.informative[a.order] for seed, a in zip(seeds, alignments, strict=True)]
    return Consensus(position, alignments, np.array(informative), np.array(matched))


def agreement(first: FloatArray, second: FloatArray) -> FloatArray:
    """Per latent, the correlation of its rows in two aligned matrices. NaN for a row of zeros."""
    return np.diag(_similarity(first, second)).copy()


def stability(
    reference: int,
    scores: Sequence[FloatArray],
    patterns: Sequence[FloatArray],
    is_wide: bool = False,
    lowest: float = 0,
) -> FloatArray:
    """Per latent, the mean agreement of the other seeds with the reference. NaN with one seed.

    A seed agrees as far as both its scores correlate and its pattern is congruent (Tucker's phi).
    If the table `is_wide`, the sampling noise of thousands of features would outweigh the pattern,
    so that is compared on each latent's leading features alone.
    Where the scores of any two seeds correlate below `lowest`, it is at most that correlation.
    """
    others = [place for place in range(len(scores)) if place != reference]
    if not others:
        return np.full(len(patterns[0]), np.nan)
    if is_wide:
        leading = np.argsort(-np.abs(patterns[reference]), axis=1)[:, :_LEADING_FEATURES]
        patterns = [np.take_along_axis(own, leading, axis=1) for own in patterns]
    unit = [own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-30) for own in patterns]
    alike = [correlation_sizes(scores[reference], scores[place]).diagonal() for place in others]
    congruent = [np.abs((unit[reference] * unit[place]).sum(axis=1)) for place in others]
    mean = np.minimum(alike, congruent).clip(max=1).mean(axis=0)
    pairs = combinations(scores, 2) if lowest else ()
    worst = np.min(
        [np.ones_like(mean), *(correlation_sizes(*pair).diagonal() for pair in pairs)], 0
    )
    return np.where(worst < lowest, np.minimum(mean, worst), mean)


def _is_flat(matrix: FloatArray) -> BoolArray:
    return matrix.std(axis=1) < _FLAT * matrix.mean(axis=1)


def _similarity(first: FloatArray, second: FloatArray) -> FloatArray:
    """The correlation of rows, or their cosine (Tucker's congruence) where both are flat.

    The one factor of a one-dimensional scale has a flat row, whose correlation with its twin in
    another seed would be that of their rounding errors.
    """
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    cosines = (first @ second.T / np.where(lengths > 0, lengths, 1)).clip(max=1)
    both_flat = np.outer(_is_flat(first), _is_flat(second))
    return np.where(both_flat, cosines, row_correlations(first, second))


def _flat_partners(reference: Unaligned, seed: Unaligned) -> IntArray:
    """For each latent of the reference, its partner in `seed`, or -1.

    Flat rows give an aligner no pattern to match, so they are matched first, by their scores.
    """
    order = np.full(len(reference.matrix), -1)
    for k in np.flatnonzero(reference.informative & _is_flat(reference.matrix)):
        if len(free := np.setdiff1d(np.flatnonzero(seed.informative), order)):
            alike = correlation_sizes(reference.codes[:, [k]], seed.codes[:, free])[0]
            order[k] = free[alike.argmax()] if alike.max() > _SAME_SCORES else -1
    return order


def _add_partners(order: IntArray, reference: Unaligned, seed: Unaligned, aligner: Aligner) -> None:
    theirs = np.flatnonzero(reference.informative & (order < 0))
    ours = np.setdiff1d(np.flatnonzero(seed.informative), order)
    if len(theirs) == 0 or len(ours) == 0:
        return
    pairs = list(
        aligner.match(
            Latents(reference.matrix[theirs], reference.codes[:, theirs]),
            Latents(seed.matrix[ours], seed.codes[:, ours]),
        )
    )
    for side, count in enumerate((len(theirs), len(ours))):
        used = [pair[side] for pair in pairs]
        if len(set(used)) < len(used) or not set(used) <= set(range(count)):
            raise PluginError(
                f"The aligner {aligner.name!r} gave the pairs {pairs} for {len(theirs)} and "
                f"{len(ours)} latents. Each must be in range, and in one pair at most."
            )
    for row, other_row in pairs:
        order[theirs[row]] = ours[other_row]


def _place_the_rest(order: IntArray, reference: Unaligned, seed: Unaligned) -> None:
    """Pair what is left by rank. The paper draws at random, which could not be repeated."""

    def ranked(side: Unaligned, latents: IntArray) -> IntArray:
        return latents[np.lexsort((-side.strength[latents], ~side.informative[latents]))]

    places = ranked(reference, np.flatnonzero(order < 0))
    order[places] = ranked(seed, np.setdiff1d(np.arange(len(order)), order))
