"""The latents of all seeds as one set of factors: aligned, judged, and ordered by importance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from pythae_bf.api import Aligner, FloatArray, row_correlations
from pythae_bf.config.informative import InformativeRule
from pythae_bf.evaluation.aligned import Alignment
from pythae_bf.evaluation.consensus import Consensus, Unaligned, agreement, align
from pythae_bf.evaluation.evidence import EvidenceInputs, LatentTests, gather
from pythae_bf.evaluation.profile import Profile
from pythae_bf.evaluation.verdict import NULL_RULE, TRUSTED, verdict
from pythae_bf.results.format import (
    LatentSummary,
    NoiseReference,
    SeedSummary,
    Spread,
    Verdict,
    latent_names,
)


@dataclass(frozen=True)
class FactorSet:
    """Everything here is in the run's order: trusted latents first, by falling importance."""

    consensus: Consensus
    profiles: list[Profile]
    matrices: FloatArray
    """(seeds, latents, features): the association matrices that the seeds were aligned on."""
    findings: LatentTests
    null: NoiseReference | None
    rule: str

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return [verdict(evidence) for evidence in self.findings.evidence]

    @property
    def informative(self) -> list[int]:
        return [k for k, verdict in enumerate(self.verdicts) if verdict in TRUSTED]

    @property
    def k_max(self) -> int:
        return int(self.consensus.informative.sum(axis=1).max())

    @property
    def responses(self) -> FloatArray:
        return self.profiles[self.consensus.reference].responses

    def warnings(self) -> list[str]:
        """On the latents that follow a nuisance, or another latent."""
        names, said = latent_names(len(self.verdicts)), []
        for k, (nuisance, twin) in enumerate(
            zip(self.findings.nuisances, self.findings.twins, strict=True)
        ):
            if nuisance is not None and self.verdicts[k] != "noise":
                said.append(nuisance.warning(names[k]))
            if twin is not None and k in self.informative:
                said.append(
                    f"{names[k]} has nearly the same scores as {names[twin]}, so treat the two as "
                    "one factor."
                )
        return said

    def result_fields(
        self,
        names: Sequence[str],
        scores: FloatArray,
        posterior_sd: FloatArray | None,
        judged: Sequence[int],
    ) -> dict[str, Any]:
        """The fields of `Results` that describe latents and seeds.

        `names` are the seeds'. The next two are the reference seed's posteriors of all rows, and
        `judged` has the positions of the seeds whose reconstruction errors count.
        """
        profiles = [self.profiles[position] for position in judged]
        loadings = np.array([p.loadings for p in self.profiles])
        sample = scores[:: len(scores) // 200_000 + 1].T
        return {
            "informative": self.informative,
            "informative_rule": self.rule,
            "k_max": self.k_max,
            "reconstruction_l2": _spread_if_known([p.reconstruction_l2 for p in profiles]),
            "baseline_l2": float(np.mean([p.baseline_l2 for p in profiles])),
            "r2": _spread_if_known([p.r2 for p in profiles]),
            "latents": [self._latent(k, scores, posterior_sd) for k in range(len(self.verdicts))],
            "loadings": loadings[self.consensus.reference],
            "loadings_sd": loadings.std(axis=0, ddof=min(1, len(loadings) - 1)),
            "responses": self.responses,
            "feature_r2": np.mean([p.feature_r2 for p in profiles], axis=0),
            "latent_correlations": row_correlations(sample, sample),
            "reference_seed": names[self.consensus.reference],
            "seeds": [self._seed(position, name) for position, name in enumerate(names)],
            "noise_reference": self.null,
        }

    def _latent(self, k: int, scores: FloatArray, sd: FloatArray | None) -> LatentSummary:
        evidence, twin = self.findings.evidence[k], self.findings.twins[k]
        kl = [p.kl[k] for p in self.profiles if p.kl is not None]
        explained = Spread.of([p.explained[k] for p in self.profiles])
        reference = self.profiles[self.consensus.reference]
        own = {"mean": float(reference.explained[k])}
        return LatentSummary(
            name=latent_names(k + 1)[k],
            verdict=self.verdicts[k],
            kl=Spread.of(kl) if len(kl) == len(self.profiles) else None,
            explained=explained.model_copy(update=own),
            by_view={view: shares[k] for view, shares in reference.by_view.items()},
            p_value=evidence.p_value,
            duplicate_of=None if twin is None else latent_names(twin + 1)[twin],
            found_in=int(self.consensus.matched[:, k].sum()),
            stability=None if np.isnan(evidence.stability) else evidence.stability,
            score_sd=scores[:, k].std(dtype=float),
            posterior_sd=None if sd is None else np.sqrt(np.mean(sd[:, k] ** 2, dtype=float)),
        )

    def _seed(self, position: int, name: str) -> SeedSummary:
        consensus, profile = self.consensus, self.profiles[position]
        informative, matrices = consensus.informative[position], self.matrices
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
    rule: InformativeRule,
    aligner: Aligner,
    tested_with: EvidenceInputs | None,
    nulls: Sequence[Profile] = (),
    reference: int | None = None,
    earlier: FloatArray | None = None,
) -> FactorSet:
    """The first three arguments have an item per seed, with latents in that seed's own order.

    Without `tested_with`, no latent is tested. `nulls` are of models that were trained on
    shuffled columns, and `reference` is the position of the seed to report, if that is settled.
    With the `earlier` loadings of the same models, the latents keep that order and those signs.
    """
    seeds = [
        Unaligned(matrix, scores, rule.select(p.kl, p.explained), p.explained)
        for p, matrix, scores in zip(profiles, matrices, codes, strict=True)
    ]

    def aligned(consensus: Consensus) -> tuple[list[Profile], FloatArray]:
        alignments = consensus.alignments
        stack = np.array([m[a.order] for m, a in zip(matrices, alignments, strict=True)])
        return [p.aligned(a) for p, a in zip(profiles, alignments, strict=True)], stack

    consensus = align(seeds, aligner, reference)
    own = aligned(consensus)[0]
    scores = [z[:, one.order] for z, one in zip(codes, consensus.alignments, strict=True)]
    findings = gather(consensus, own, scores, tested_with)
    presentation = by_importance(own[consensus.reference], [*map(verdict, findings.evidence)])
    if earlier is not None and earlier.shape == own[0].loadings.shape:
        alike = earlier @ own[consensus.reference].loadings.T
        places, order = linear_sum_assignment(np.abs(alike), maximize=True)
        presentation = Alignment(order, np.where(alike[places, order] < 0, -1, 1))
    consensus = consensus.then(presentation)
    words = rule.describe(all(profile.kl is not None for profile in profiles))
    return FactorSet(
        consensus,
        *aligned(consensus),
        findings.reordered(presentation.order),
        _permutation_null(nulls),
        words + (f", and {NULL_RULE}" if tested_with else ""),
    )


def by_importance(profile: Profile, judged: Sequence[Verdict]) -> Alignment:
    """Each latent points the way in which its leading feature rises."""
    rank = [0 if verdict in TRUSTED else 2 if verdict == "inactive" else 1 for verdict in judged]
    order = np.lexsort((-profile.explained, np.array(rank)))
    loadings = profile.loadings[order]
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
