"""Running evaluators on a model that is still training, for curves in its history."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pythae_bf._utils.rng import private_rng
from pythae_bf.api import Evaluator
from pythae_bf.config.informative import InformativeRule
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import CheckpointError, warn
from pythae_bf.evaluation.aligned import Alignment
from pythae_bf.evaluation.measure import TrainedSeed, evaluate_aligned, measure
from pythae_bf.evaluation.outcomes import AlignedStudy, merge_outcomes


@dataclass(frozen=True)
class Monitor:
    """Scores one model alone, on the rows that the study will score it on."""

    evaluators: Mapping[str, Evaluator]
    every: int
    rule: InformativeRule
    device: str

    def __call__(self, splits: Splits, model: Any, epoch: int) -> dict[str, float]:
        """The scores under their names in a comparison, or nothing between the chosen epochs."""
        if epoch % self.every:
            return {}
        rows = splits.for_evaluation()
        seed = TrainedSeed("in training", lambda: model, lambda: rows, self.device)
        with private_rng(0):
            try:
                found = measure(seed, self.evaluators, 1)
            except CheckpointError:  # it has diverged, which the trainer will say
                return {}
            informative = np.flatnonzero(
                self.rule.select(found.profile.kl, found.profile.explained)
            )
            as_it_is = Alignment.identity(found.codes.mean.shape[1])
            outcomes = evaluate_aligned(seed, found, as_it_is, self.evaluators, 1)
            study = AlignedStudy(
                rows[0], [found.codes], informative.tolist(), len(informative), 0, None
            )
            merged = merge_outcomes(self.evaluators, [outcomes], [], study)
        for label, reason in (merged.skipped | merged.failed).items():
            warn(f"monitor: {label} gives no curve. {reason}")
        scores: dict[str, float | None] = {}
        for label, result in merged.results.items():
            scores[f"lssi.{label}"] = result.lssi
            scores |= {f"{label}.{name}": score for name, score in result.scores.items()}
        return {name: float(score) for name, score in scores.items() if score is not None}
