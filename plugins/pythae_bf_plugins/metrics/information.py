"""Scores built on the mutual information of binned latents and factors."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from pythae_bf.api import Evaluation, Evaluator, FloatArray, IntArray, Seed
from pythae_bf_plugins.metrics.truth import GroundTruth, top_two_gap
from pythae_bf_plugins.tables import latent_table


@dataclass(frozen=True)
class _Information:
    """In nats. `mutual` and `joint` are (latents, factors), and `entropy` is (factors,)."""

    mutual: FloatArray
    joint: FloatArray
    entropy: FloatArray


class _Binned(Evaluator):
    needs = ("factors",)
    signed_tables = ()

    bins: int = Field(20, ge=2, le=100_000)
    """How many bins of equal width each latent, and each continuous factor, is cut into."""

    def _information(self, truth: GroundTruth, seed: Seed) -> _Information:
        latents = [self._binned(column) for column in truth.means(seed.codes).T]
        factors = [
            np.unique(column, return_inverse=True)[1] if discrete else self._binned(column)
            for column, discrete in zip(truth.values.T, truth.discrete, strict=True)
        ]
        own = np.array([entropy(y) for y in factors])
        joint = np.array([[entropy(y * self.bins + z) for y in factors] for z in latents])
        mutual = np.array([[entropy(z)] for z in latents]) + own - joint
        # Modularity is a ratio of these, so rounding errors must not pass for information.
        return _Information(np.where(mutual > 1e-12, mutual, 0), joint, own)

    def _binned(self, values: FloatArray) -> IntArray:
        position = (values - values.min()) / (np.ptp(values) or 1)
        return np.minimum(position * self.bins, self.bins - 1).astype(np.int64)


def entropy(labels: IntArray) -> float:
    """In nats."""
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-shares @ np.log(shares))


class Mig(_Binned):
    """How much more the best latent says about each true factor than the next best, from 0 to 1.

    The mean over factors y of (I(y; z) - I(y; z')) / H(y), for the best latent z and the next z'
    (Chen et al., 2018). The table `mutual_information` is (latents, factors), in nats.
    """

    name = "mig"
    title = "Mutual information gap (MIG)"

    normalize: Literal["entropy", "sum"] = "entropy"
    """Divide by the factor's entropy, or by its summed mutual information (the GCVAE paper)."""

    def evaluate(self, seed: Seed) -> Evaluation:
        truth = GroundTruth.of(seed.rows)
        found = self._information(truth, seed)
        scale = found.entropy if self.normalize == "entropy" else found.mutual.sum(axis=0)
        gaps = top_two_gap(found.mutual) / np.where(scale > 0, scale, 1)
        return Evaluation(
            scores={self.name: float(gaps.mean())},
            tables={"mutual_information": latent_table(found.mutual, truth.names)},
            details=truth.details(),
        )


class Modularity(_Binned):
    """How far each latent carries information on one true factor only, from 0 to 1.

    The mean over latents of 1 - (sum of the other I^2) / (largest I^2 (factors - 1)), where I is
    the mutual information with a factor (Ridgeway and Mozer, 2018).
    """

    name = "modularity"
    title = "Modularity"

    def evaluate(self, seed: Seed) -> Evaluation:
        truth = GroundTruth.of(seed.rows, fewest=2)
        squared = self._information(truth, seed).mutual ** 2
        best = squared.max(axis=1)
        used = best > 0
        leak = (squared.sum(axis=1) - best)[used] / (best[used] * (len(truth.names) - 1))
        score = float((1 - leak).sum() / len(squared))
        return Evaluation(scores={self.name: score}, details=truth.details())


class Jemmig(_Binned):
    """Whether one latent holds all of each true factor and nothing else, from 0 to 1 (best).

    The mean over factors y of 1 - (H(y, z) - I(y; z) + I(y; z')) / (H(y) + ln bins), for the best
    latent z and the next z': 1 minus the normalised JEMMIG of Do and Tran (arXiv:1908.09961).
    """

    name = "jemmig"
    title = "1 − JEMMIG"

    def evaluate(self, seed: Seed) -> Evaluation:
        truth = GroundTruth.of(seed.rows)
        found = self._information(truth, seed)
        joint = found.joint[found.mutual.argmax(axis=0), np.arange(len(truth.names))]
        jemmig = (joint - top_two_gap(found.mutual)) / (found.entropy + np.log(self.bins))
        return Evaluation(scores={self.name: float(1 - jemmig.mean())}, details=truth.details())
