"""Gathering what speaks for and against each latent of the aligned seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FactorCounts, FloatArray, IntArray, Rows
from pythae_bf.evaluation.consensus import Consensus, stability
from pythae_bf.evaluation.nuisance import Nuisance, nuisances
from pythae_bf.evaluation.profile import Profile
from pythae_bf.evaluation.significance import significance
from pythae_bf.evaluation.surrogates import tied_units
from pythae_bf.evaluation.verdict import Evidence
from pythae_bf.stats import correlation_sizes

_CATEGORY_MARGIN = 1.25
_SAME_SCORES = 0.95


@dataclass(frozen=True)
class EvidenceInputs:
    """What the latents are tested with."""

    rows: Rows
    """Those of the seeds' codes."""
    unseen: Rows | None
    """Rows that no seed is known to have seen, nor any row that they depend on."""
    conditional: bool
    nulls: Sequence[Profile]
    """Of models that were trained on independently shuffled columns."""
    counts: FactorCounts | None = None


@dataclass(frozen=True)
class LatentTests:
    """For each latent, in the order of the consensus."""

    evidence: list[Evidence]
    twins: list[int | None]
    """The stronger latent that has nearly the same scores."""
    nuisances: list[Nuisance | None]
    held_out_rows: int

    def reordered(self, order: IntArray) -> "LatentTests":
        place = np.argsort(order).tolist()
        return LatentTests(
            [self.evidence[k] for k in order],
            [None if (twin := self.twins[k]) is None else place[twin] for k in order],
            [self.nuisances[k] for k in order],
            self.held_out_rows,
        )


def gather(
    consensus: Consensus,
    profiles: Sequence[Profile],
    matrices: FloatArray,
    scores: FloatArray,
    tested_with: EvidenceInputs | None,
) -> LatentTests:
    """All arguments are aligned. `scores` are the reference seed's, (rows, latents)."""
    explained = np.array([profile.explained for profile in profiles])
    count, reference = explained.shape[1], profiles[consensus.reference]
    active = np.flatnonzero(consensus.informative.mean(axis=0) >= 0.5)
    own: list[dict] = [{"level": None} for _ in range(count)]
    twins: list[int | None] = [None] * count
    follows: list[Nuisance | None] = [None] * count
    held_out = 0
    if tested_with is not None and len(active):
        rows, scores = tested_with.rows, scores[:, active]
        chance = _chance_share(tested_with.nulls)
        levels = _copy_levels(profiles, tested_with) + chance
        tested = significance(
            reference.patterns[active], rows, tested_with.unseen, tested_with.conditional
        )
        replication = np.minimum(tested.replication, _refitted(scores, tested_with))
        squares, held_out = reference.responses**2, tested.held_out_rows
        tied = squares[:, _tied_features(rows)].sum(axis=1) > 0.5 * squares.sum(axis=1)
        stronger = _twins(scores, explained.mean(axis=0)[active])
        for place, (k, nuisance) in enumerate(zip(active, nuisances(rows, scores), strict=True)):
            follows[k], twins[k] = (
                nuisance,
                None if stronger[place] < 0 else active[stronger[place]],
            )
            own[k] = {
                "level": levels[:, k],
                "chance": chance,
                "p_value": tested.p_values[place],
                "replication": replication[place],
                "duplicate": twins[k] is not None,
                "tied": tied[k],
                "nuisance": nuisance is not None and nuisance.is_artefact,
            }
    by_latent = zip(consensus.informative.T, consensus.matched.T, explained.T, strict=True)
    evidence = [
        Evidence(*seeds, stability=steady, **rest)
        for seeds, steady, rest in zip(by_latent, stability(matrices), own, strict=True)
    ]
    return LatentTests(evidence, twins, follows, held_out)


def _chance_share(nulls: Sequence[Profile]) -> float:
    """The most held-out variance that any latent of a null model explains beyond a whole column."""
    beyond = (null.explained - null.feature_shares[null.responses.argmax(axis=1)] for null in nulls)
    return max([0.0, *(float(shares.max()) for shares in beyond)])


def _copy_levels(profiles: Sequence[Profile], tested_with: EvidenceInputs) -> FloatArray:
    """(seeds, latents): the share of held-out variance that a copy of the leading column explains.

    KL is no test: a copy of one column has a large KL in any table.
    """
    units = np.unique(tied_units(tested_with.rows), return_inverse=True)[1]
    for tie in tested_with.rows.design.ties:
        if tie.kind == "shares":  # The whole has no variance for one part to copy.
            units[[*tie.features]] = units.max() + 1 + np.arange(len(tie.features))
    return np.array([_copy_share(one, units) for one in profiles])


def _copy_share(profile: Profile, units: IntArray) -> FloatArray:
    """Per latent, the share of variance in the column, or the category, that it moves most.

    A latent with only a part of its response there is only that much of a copy.
    """
    # A curve through a category's levels copies it in full, so chance alone would decide a tie.
    margins = np.where(np.bincount(units) > 1, _CATEGORY_MARGIN, 1)
    shares = np.bincount(units, profile.feature_shares) * margins
    squares = profile.responses**2 * (profile.feature_shares > 0)
    leading = units[squares.argmax(axis=1)]
    inside, whole = (squares * (units == leading[:, None])).sum(axis=1), squares.sum(axis=1)
    part = np.divide(inside, whole, out=np.ones(len(whole)), where=whole > 0)
    return shares[leading] * part


def _refitted(scores: FloatArray, tested_with: EvidenceInputs) -> FloatArray:
    """Per latent, the mean over the refits of its best correlation with one of their factors."""
    if (counts := tested_with.counts) is None or not counts.halves:
        return np.ones(scores.shape[1])
    own = scores[counts.positions]
    return np.mean([correlation_sizes(own, half).max(axis=1) for half in counts.halves], axis=0)


def _tied_features(rows: Rows) -> list[int]:
    units = tied_units(rows) + 1
    several = np.flatnonzero(np.bincount(units)[units] > 1).tolist()
    return sorted({*several, *(j for tie in rows.design.ties for j in tie.features)})


def _twins(scores: FloatArray, strength: FloatArray) -> IntArray:
    place = np.argsort(np.argsort(-strength, kind="stable"))
    closeness = correlation_sizes(scores, scores, by_rank=True) * (place < place[:, None])
    return np.where(closeness.max(axis=1) > _SAME_SCORES, closeness.argmax(axis=1), -1)
