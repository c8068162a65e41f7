"""Scores built on Spearman correlations: with the true factors, or between seeds."""

from itertools import combinations

import numpy as np
from pydantic import Field

from pythae_bf.api import (
    AlignedSeeds,
    Codes,
    Evaluation,
    Evaluator,
    FloatArray,
    IntArray,
    Seed,
    Skipped,
    lssi,
)
from pythae_bf.stats import correlation_sizes, ranks
from pythae_bf_plugins.metrics.truth import GroundTruth
from pythae_bf_plugins.tables import latent_table


def _matched_latents(merit: FloatArray) -> tuple[IntArray, IntArray]:
    """The latents and factors of the best one-to-one matching, in order of factor."""
    from scipy.optimize import linear_sum_assignment

    factors, latents = linear_sum_assignment(merit.T, maximize=True)
    return latents, factors


class Mcc(Evaluator):
    """Mean rank correlation of each true factor with the latent matched to it, from 0 to 1.

    The matching is one to one, and maximises the sum of the table `correlation`: absolute Spearman
    correlations, (latents, factors). After Hyvärinen and Morioka (2016).
    """

    name = "mcc"
    title = "Mean correlation coefficient (MCC)"
    needs = ("factors",)
    signed_tables = ()

    def evaluate(self, seed: Seed) -> Evaluation:
        truth = GroundTruth.of(seed.rows)
        strengths = correlation_sizes(truth.means(seed.codes), truth.values, by_rank=True)
        # A factor that is left without a latent counts as 0.
        score = strengths[_matched_latents(strengths)].sum() / len(truth.names)
        return Evaluation(
            scores={self.name: float(score)},
            tables={"correlation": latent_table(strengths, truth.names)},
            details=truth.details(),
        )


class Lssi0(Evaluator):
    """How far the latents matched to true factors control separate features, from 0 to 1.

    `lssi_0` is for the first association matrix, and `lssi_0_<label>` for each one.

    From Lang, Rahman and Liu (arXiv:2603.11242).
    """

    name = "lssi_0"
    title = "LSSI of the true factors' latents"
    needs = ("factors",)

    def evaluate_seeds(self, seeds: AlignedSeeds) -> Evaluation:
        if not seeds.matrices:
            raise Skipped("it needs an association matrix. Add the evaluator fvh_lt or dbsr_ls.")
        truth = GroundTruth.of(seeds.rows, fewest=2)
        factors = ranks(truth.values)
        merit = np.mean(
            [correlation_sizes(ranks(truth.means(c)), factors) for c in seeds.codes], axis=0
        )
        # An unused latent's tiny mean can track a factor well, so informative latents go first.
        merit[list(seeds.informative)] += 2
        latents, matched = _matched_latents(merit)
        scores = {
            f"{self.name}_{label}": _lssi_0(matrix, latents, len(truth.names))
            for label, matrix in seeds.matrices.items()
        }
        pairs = {truth.names[j]: f"z{k + 1}" for k, j in zip(latents, matched, strict=True)}
        return Evaluation(
            scores={self.name: next(iter(scores.values())), **scores},
            details={**truth.details(), "matched": pairs},
        )


def _lssi_0(matrix: FloatArray, latents: IntArray, n_factors: int) -> float:
    whole = lssi(matrix, n_factors)
    if whole.value == 0:  # the two indices have the same degenerate cases
        return 0.0
    n_used = int(((matrix >= whole.tau) & (matrix > 0)).any(axis=1).sum())
    c2 = min((n_used - 1) / (n_factors - 1), 1)
    return whole.c1 * c2 * lssi(matrix, n_factors, rows=latents.tolist()).separation


class Udr(Evaluator):
    """How far different seeds find the same latents, from 0 to 1. It needs no true factors.

    For two seeds, the mean of largest^2 / sum over the rows and the columns of their latents'
    absolute Spearman correlations. A seed scores its median over the others (Duan et al., 2020).
    """

    name = "udr"
    title = "Unsupervised disentanglement ranking (UDR)"
    needs = ("several_seeds",)

    min_kl: float = Field(0.01, ge=0)
    """Latents count only if their mean KL is above this. Without a KL, all that vary count."""

    def evaluate_seeds(self, seeds: AlignedSeeds) -> Evaluation:
        if len(seeds.codes) < 2:
            raise Skipped("it needs 2 or more seeds.")
        ranked = [ranks(self._used(codes)) for codes in seeds.codes]
        pairs = np.full((len(ranked), len(ranked)), np.nan)
        for i, j in combinations(range(len(ranked)), 2):
            pairs[i, j] = pairs[j, i] = _relative_strength(ranked[i], ranked[j])
        by_seed = np.nanmedian(pairs, axis=1)
        return Evaluation(
            scores={self.name: float(by_seed.mean())}, details={"by_seed": by_seed.tolist()}
        )

    def _used(self, codes: Codes) -> FloatArray:
        if codes.kl is None:
            return codes.mean[:, np.ptp(codes.mean, axis=0) > 0]
        return codes.mean[:, codes.kl.mean(axis=0) > self.min_kl]


def _relative_strength(first: FloatArray, second: FloatArray) -> float:
    """Mean of largest^2 / sum over the rows of the correlation matrix, and over its columns."""
    if not (first.size and second.size):
        return 0.0
    strengths = correlation_sizes(first, second)
    sides = [(strengths.max(axis), strengths.sum(axis)) for axis in (0, 1)]
    return float(np.mean([np.mean(top**2 / np.where(top > 0, total, 1)) for top, total in sides]))
