"""Gathering what speaks for and against each latent of the aligned seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray, IntArray, Rows
from pythae_bf.api.columns import WIDE_TABLE_COLUMNS
from pythae_bf.evaluation.consensus import Consensus, stability
from pythae_bf.evaluation.nuisance import Nuisance, nuisances
from pythae_bf.evaluation.profile import Profile
from pythae_bf.evaluation.significance import held_out_p_values, p_values
from pythae_bf.evaluation.verdict import Evidence
from pythae_bf.stats import correlation_sizes

_SAME_SCORES = 0.95
_EVERY_SEED = 0.7
"""On images one seed can find other factors altogether, which a mean over seeds would hide."""


@dataclass(frozen=True)
class EvidenceInputs:
    """What the latents are tested with."""

    rows: Rows
    """Those of the seeds' codes."""
    conditional: bool
    """Whether the model describes only what the conditions leave."""
    held_out: bool = False
    """Whether the shares of variance are of rows that the model never saw."""


@dataclass(frozen=True)
class LatentTests:
    """For each latent, in the order of the consensus."""

    evidence: list[Evidence]
    twins: list[int | None]
    """The stronger latent that has nearly the same scores."""
    nuisances: list[Nuisance | None]

    def reordered(self, order: IntArray) -> "LatentTests":
        place = np.argsort(order).tolist()
        return LatentTests(
            [self.evidence[k] for k in order],
            [None if (twin := self.twins[k]) is None else place[twin] for k in order],
            [self.nuisances[k] for k in order],
        )


def gather(
    consensus: Consensus,
    profiles: Sequence[Profile],
    scores: Sequence[FloatArray],
    tested_with: EvidenceInputs | None,
) -> LatentTests:
    """`profiles` and `scores` are aligned, and have an item for each seed."""
    chosen, informative = consensus.reference, consensus.informative
    reference, count = profiles[chosen], informative.shape[1]
    in_use = informative[chosen] & (informative.mean(axis=0) >= 0.5)
    is_wide = tested_with is not None and _is_wide_table(tested_with.rows)
    lowest = _EVERY_SEED if tested_with is not None and tested_with.rows.is_image else 0
    steady = stability(chosen, scores, [profile.patterns for profile in profiles], is_wide, lowest)
    evidence = [Evidence(*own) for own in zip(in_use.tolist(), steady.tolist(), strict=True)]
    twins: list[int | None] = [None] * count
    follows: list[Nuisance | None] = [None] * count
    active = np.flatnonzero(in_use)[np.argsort(-reference.explained[in_use], kind="stable")]
    if tested_with is not None and len(active):
        rows, own, squares = tested_with.rows, scores[chosen][:, active], reference.responses**2
        tied = squares[:, _tied_features(rows)].sum(axis=1) > 0.5 * squares.sum(axis=1)
        chances = p_values(own, rows, tested_with.conditional)
        if tested_with.held_out:
            chances = np.minimum(chances, held_out_p_values(reference.explained[active], rows))
        # Even an untrained encoder's scores follow the factors, so its decoder must beat the means.
        chances = np.ones_like(chances) if (reference.r2 or 0) < 0 else chances
        tests = chances, nuisances(rows, own), _twins(own)
        for k, p_value, nuisance, stronger in zip(active, *tests, strict=True):
            follows[k], twins[k] = nuisance, None if stronger < 0 else int(active[stronger])
            is_artefact = nuisance is not None and nuisance.is_artefact
            evidence[k] = Evidence(True, steady[k], p_value, stronger >= 0, tied[k], is_artefact)
    return LatentTests(evidence, twins, follows)


def _is_wide_table(rows: Rows) -> bool:
    return not rows.is_image and len(rows.features) > WIDE_TABLE_COLUMNS


def _tied_features(rows: Rows) -> list[int]:
    categories = () if rows.columns is None or rows.is_image else rows.columns.category
    marks = [j for j, own in enumerate(categories) if own and categories.count(own) > 1]
    return sorted({*marks, *(j for tie in rows.design.ties for j in tie.features)})


def _twins(scores: FloatArray) -> IntArray:
    """For each column, the earlier one that has nearly its ranks, or -1."""
    closeness = np.tril(correlation_sizes(scores, scores, by_rank=True), -1)
    return np.where(closeness.max(axis=1) > _SAME_SCORES, closeness.argmax(axis=1), -1)
