"""Scores that hold one true factor fixed, and ask whether the latents tell which."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from pythae_bf.api import (
    Evaluation,
    Evaluator,
    FactorSampler,
    FloatArray,
    IntArray,
    Rows,
    Seed,
    Skipped,
)
from pythae_bf_plugins.metrics.truth import GroundTruth


@dataclass(frozen=True)
class _Source:
    """New observations of a dataset, as one model encodes them."""

    seed: Seed
    sampler: FactorSampler
    batch_size: int

    def factors(self) -> FloatArray:
        return np.array(self.sampler.sample_factors(self.batch_size, self.seed.rng))

    def encode(self, factors: FloatArray) -> FloatArray:
        rows = Rows(self.sampler.observe(factors, self.seed.rng), self.seed.rows.features)
        return self.seed.model.codes(rows).mean


class _Intervention(Evaluator):
    needs = ("factors", "factor_sampler")

    batch_size: int = Field(64, ge=2)
    """How many observations, or pairs of them, share the fixed factor."""
    train_batches: int = Field(800, ge=1)
    """How many batches the classifier learns from."""
    test_batches: int = Field(400, ge=1)
    """How many more batches measure its accuracy."""

    def evaluate(self, seed: Seed) -> Evaluation:
        sampler = seed.rows.factors.sampler if seed.rows.factors else None
        if sampler is None:
            raise Skipped(
                "it needs a dataset that can generate observations with one factor held fixed."
            )
        if seed.rows.conditions is not None:
            raise Skipped(
                "it generates new observations, and these would lack the conditions that the model "
                "needs."
            )
        truth = GroundTruth.of(seed.rows, fewest=2)
        if self.train_batches < len(truth.names):
            raise Skipped(
                f"train_batches must be at least {len(truth.names)}, the number of true factors."
            )
        fixed = np.resize(truth.columns, self.train_batches + self.test_batches)
        named = self._name_factors(_Source(seed, sampler, self.batch_size), fixed)
        accuracy = float(np.mean(named == fixed[self.train_batches :]))
        return Evaluation(scores={self.name: accuracy}, details={"factors": list(truth.names)})

    @abstractmethod
    def _name_factors(self, source: _Source, fixed: IntArray) -> IntArray:
        """Learn from the first `train_batches` of `fixed`, and guess the factors of the rest."""


class Higgins(_Intervention):
    """How often the latents that differ least within pairs reveal the factor that they share.

    The accuracy of a logistic regression on mean absolute differences (Higgins et al., 2017).
    """

    name = "higgins"
    title = "Higgins (β-VAE) score"

    def _name_factors(self, source: _Source, fixed: IntArray) -> IntArray:
        from sklearn.linear_model import LogisticRegression

        def difference(factor: int) -> FloatArray:
            first, second = source.factors(), source.factors()
            second[:, factor] = first[:, factor]
            return np.abs(source.encode(first) - source.encode(second)).mean(axis=0)

        differences, n = np.array([difference(factor) for factor in fixed]), self.train_batches
        classifier = LogisticRegression(max_iter=1000, random_state=0)
        return classifier.fit(differences[:n], fixed[:n]).predict(differences[n:])


class KimMnih(_Intervention):
    """How often the latent that varies least in a batch reveals the factor that was held fixed.

    The accuracy of a majority vote by the latent of least normalised variance (Kim and Mnih, 2018).
    """

    name = "kim_mnih"
    title = "Kim and Mnih (FactorVAE) score"

    min_sd: float = Field(0.05, gt=0)
    """Latents whose posterior mean has a smaller standard deviation do not vote."""

    def _name_factors(self, source: _Source, fixed: IntArray) -> IntArray:
        spread = source.seed.codes.mean.std(axis=0, ddof=1)
        active = spread >= self.min_sd
        if not active.any():
            return np.full(self.test_batches, -1)

        def vote(factor: int) -> int:
            factors = source.factors()
            factors[:, factor] = factors[0, factor]
            return int((source.encode(factors).std(axis=0)[active] / spread[active]).argmin())

        votes, n = np.array([vote(factor) for factor in fixed]), self.train_batches
        counts = np.zeros((active.sum(), fixed.max() + 1))
        np.add.at(counts, (votes[:n], fixed[:n]), 1)
        return counts.argmax(axis=1)[votes[n:]]
