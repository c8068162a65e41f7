"""The latents of all seeds as one set of factors: aligned, judged, and ordered by importance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pythae_bf.analysis.aligned import Alignment
from pythae_bf.analysis.consensus import Consensus, Unaligned, agreement, align, stability
from pythae_bf.analysis.informative import InformativeRule
from pythae_bf.analysis.profile import Profile
from pythae_bf.analysis.verdict import NULL_RULE, TRUSTED, Evidence, noise_levels, verdicts
from pythae_bf.api import Aligner, FloatArray, IntArray, row_correlations
from pythae_bf.results.format import (
    LatentSummary,
    NoiseReference,
    SeedSummary,
    Spread,
    Verdict,
    latent_names,
)

_CATEGORY_MARGIN = 1.25


@dataclass(frozen=True)
class FactorSet:
    """Everything here is in the run's order: trusted latents first, by falling importance."""

    consensus: Consensus
    profiles: list[Profile]
    evidence: Evidence
    verdicts: list[Verdict]
    rule: str

    @property
    def informative(self) -> list[int]:
        return [k for k, verdict in enumerate(self.verdicts) if verdict in TRUSTED]

    @property
    def k_max(self) -> int:
        return int(self.consensus.informative.sum(axis=1).max())

    @property
    def responses(self) -> FloatArray:
        return np.mean([profile.responses for profile in self.profiles], axis=0)

    def result_fields(
        self, names: Sequence[str], scores: FloatArray, posterior_sd: FloatArray | None
    ) -> dict[str, Any]:
        """The fields of `Results` that describe latents and seeds.

        `names` are the seeds'. The other two are the reference seed's posteriors of all rows.
        """
        profiles, loadings = self.profiles, self.evidence.loadings
        sample = scores[:: len(scores) // 200_000 + 1].T
        return {
            "informative": self.informative,
            "informative_rule": self.rule,
            "k_max": self.k_max,
            "reconstruction_l2": _spread_if_known([p.reconstruction_l2 for p in profiles]),
            "baseline_l2": profiles[0].baseline_l2,
            "r2": _spread_if_known([p.r2 for p in profiles]),
            "latents": [self._latent(k, scores, posterior_sd) for k in range(len(self.verdicts))],
            "loadings": loadings.mean(axis=0),
            "loadings_sd": loadings.std(axis=0, ddof=min(1, len(loadings) - 1)),
            "responses": self.responses,
            "feature_r2": np.mean([p.feature_r2 for p in profiles], axis=0),
            "latent_correlations": row_correlations(sample, sample),
            "reference_seed": names[self.consensus.reference],
            "seeds": [self._seed(position, name) for position, name in enumerate(names)],
            "noise_reference": self.evidence.null,
        }

    def _latent(self, k: int, scores: FloatArray, sd: FloatArray | None) -> LatentSummary:
        evidence, levels = self.evidence, noise_levels(self.evidence)
        return LatentSummary(
            name=latent_names(k + 1)[k],
            verdict=self.verdicts[k],
            kl=None if evidence.kl is None else Spread.of(evidence.kl[:, k]),
            explained=Spread.of(evidence.explained[:, k]),
            noise_level=None if levels is None else np.median(levels[:, k]),
            found_in=int(evidence.matched[:, k].sum()),
            stability=None if np.isnan(evidence.stability[k]) else evidence.stability[k],
            score_sd=scores[:, k].std(dtype=float),
            posterior_sd=None if sd is None else np.sqrt(np.mean(sd[:, k] ** 2, dtype=float)),
        )

    def _seed(self, position: int, name: str) -> SeedSummary:
        consensus, profile = self.consensus, self.profiles[position]
        informative, matrices = consensus.informative[position], self.evidence.matrices
        return SeedSummary(
            name=name,
            order=consensus.alignments[position].order.tolist(),
            signs=consensus.alignments[position].signs.tolist(),
            informative=np.flatnonzero(informative).tolist(),
            unmatched=np.flatnonzero(informative & ~consensus.matched[position]).tolist(),
            agreement=agreement(matrices[consensus.reference], matrices[position]),
            kl=profile.kl,
            explained=profile.explained,
            reconstruction_l2=profile.reconstruction_l2,
        )


def find_factors(
    profiles: Sequence[Profile],
    matrices: Sequence[FloatArray],
    codes: Sequence[FloatArray],
    null_profiles: Sequence[Profile],
    rule: InformativeRule,
    aligner: Aligner,
    columns: IntArray,
) -> FactorSet:
    """The first three arguments have an item per seed, with latents in that seed's own order.

    `null_profiles` are of the permutation null: models trained on independently shuffled columns.
    `columns` numbers the input column of each feature; a category's indicators share one.
    """
    has_kl = all(profile.kl is not None for profile in profiles)
    seeds = [
        Unaligned(matrix, scores, rule.select(p.kl, p.explained), p.explained)
        for p, matrix, scores in zip(profiles, matrices, codes, strict=True)
    ]
    null = _permutation_null(null_profiles)

    def gather(consensus: Consensus) -> tuple[list[Profile], Evidence]:
        alignments = consensus.alignments
        aligned = [p.aligned(a) for p, a in zip(profiles, alignments, strict=True)]
        stack = np.array([m[a.order] for m, a in zip(matrices, alignments, strict=True)])
        return aligned, Evidence(
            informative=consensus.informative,
            matched=consensus.matched,
            kl=np.array([p.kl for p in aligned]) if has_kl else None,
            explained=np.array([p.explained for p in aligned]),
            single_column_share=np.array([_single_column_share(p, columns) for p in aligned]),
            matrices=stack,
            loadings=np.array([p.loadings for p in aligned]),
            stability=stability(stack),
            null=null,
        )

    consensus = align(seeds, aligner)
    _, evidence = gather(consensus)
    judged = verdicts(evidence)
    presentation = _by_importance(evidence, judged)
    consensus = consensus.then(presentation)
    words = rule.describe(has_kl) + (f", and {NULL_RULE}" if null else "")
    return FactorSet(consensus, *gather(consensus), [judged[k] for k in presentation.order], words)


def _single_column_share(profile: Profile, columns: IntArray) -> FloatArray:
    """Per latent, the share of variance in the input column that it moves most.

    A latent with under half of its response in that column is that much less like a copy of it.
    """
    # A curve through a category's levels copies it in full, so chance alone would decide a tie.
    margins = np.where(np.bincount(columns) > 1, _CATEGORY_MARGIN, 1)
    shares = np.bincount(columns, profile.feature_shares) * margins
    squares, leading = profile.responses**2, columns[profile.responses.argmax(axis=1)]
    inside = (squares * (columns == leading[:, None])).sum(axis=1)
    whole = squares.sum(axis=1)
    part = np.divide(2 * inside, whole, out=np.ones(len(whole)), where=whole > 0)
    return shares[leading] * part.clip(max=1)


def _by_importance(evidence: Evidence, judged: Sequence[Verdict]) -> Alignment:
    """Each latent points the way in which its leading feature rises."""
    rank = [0 if verdict in TRUSTED else 1 if verdict == "noise" else 2 for verdict in judged]
    order = np.lexsort((-evidence.explained.mean(axis=0), rank))
    loadings = evidence.loadings.mean(axis=0)[order]
    leading = loadings[np.arange(len(order)), np.abs(loadings).argmax(axis=1)]
    return Alignment(order, np.where(leading < 0, -1, 1))


def _permutation_null(null_profiles: Sequence[Profile]) -> NoiseReference | None:
    if not null_profiles:
        return None
    explained = np.array([p.explained for p in null_profiles])
    order = np.argsort(-explained, axis=1)
    kl = None if null_profiles[0].kl is None else np.array([p.kl for p in null_profiles])
    return NoiseReference(
        runs=len(explained),
        kl=None if kl is None else np.take_along_axis(kl, order, axis=1),
        explained=np.take_along_axis(explained, order, axis=1),
    )


def _spread_if_known(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread.of(known) if len(known) == len(values) else None
