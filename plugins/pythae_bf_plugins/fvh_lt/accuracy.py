"""Choosing, for each traversal, the fewest nodes that meet a tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf_plugins.fvh_lt.quadrature import Rule, gauss, grid
from pythae_bf_plugins.fvh_lt.traversal import Sweep, Traverser

# Node counts to try, under the count of the finer rule that they are checked against.
_NODE_COUNTS = {32: (4, 6, 8, 10, 12), 64: (16, 20, 24), 128: (32, 48), 512: (64, 96, 128, 192)}
FEWEST_NODES = min(map(min, _NODE_COUNTS.values()))
# The error is an estimate, so it has to come in under the tolerance with room to spare.
_MARGIN = 0.8
_WATCHED_FEATURES = 128
# The more features are watched, the less likely it is that all their errors cancel by luck.
_SAMPLE_ROWS_NARROW = 128
_SAMPLE_ROWS_WIDE = 32


def choose_rules(
    traverser: Traverser, sweeps: Sequence[Sweep], steps: int, tolerance: float
) -> list[Rule]:
    """A rule for each sweep, tried on the first few rows. Sweeps share one largest entry."""
    pilots = [_Pilot.of(traverser, sweep, steps) for sweep in sweeps]
    references = [pilot.variances(min(_NODE_COUNTS)) for pilot in pilots]
    peak = max((float(own.mean(axis=0).max()) for own in references), default=0.0) or 1.0
    return [
        pilot.refine(reference, peak, tolerance)
        for pilot, reference in zip(pilots, references, strict=True)
    ]


@dataclass(frozen=True)
class _Pilot:
    """One sweep on a sample of rows. `unseen` is the share of all rows that the sample lacks."""

    sample: Traverser
    unseen: float
    sweep: Sweep
    steps: int
    features: IntArray

    @classmethod
    def of(cls, traverser: Traverser, sweep: Sweep, steps: int) -> "_Pilot":
        if traverser.n_features <= _WATCHED_FEATURES:
            sample, features = traverser.first(_SAMPLE_ROWS_NARROW), np.arange(traverser.n_features)
        else:
            # The features that move most also err most.
            rough = traverser.first(4).variance(sweep, gauss(4, steps))
            sample = traverser.first(_SAMPLE_ROWS_WIDE)
            features = np.argsort(rough)[-_WATCHED_FEATURES:]
        return cls(sample, 1 - len(sample.starts) / len(traverser.starts), sweep, steps, features)

    def variances(self, count: int) -> FloatArray:
        return self.sample.variance_by_row(self.sweep, gauss(count, self.steps), self.features)

    def refine(self, reference: FloatArray, peak: float, tolerance: float) -> Rule:
        """The rule with the fewest nodes that is good enough, or else the grid."""
        roughness = 0.0
        for finer, counts in _NODE_COUNTS.items():
            if counts[0] >= self.steps:
                break
            if finer > min(_NODE_COUNTS):
                reference = self.variances(finer)
            for count in counts:
                gap = self._largest_mean(self.variances(count) - reference) / peak
                # The reference errs too. At a kink, errors fall with the square of the count.
                roughness = max(roughness / 2, gap * count**2)
                error = gap + (roughness / finer**2 if finer < self.steps else 0)
                if error <= _MARGIN * tolerance:
                    return replace(gauss(count, self.steps), error=error)
        return grid(self.steps)

    def _largest_mean(self, errors: FloatArray) -> float:
        """Over features, the largest mean error of the sample plus its standard error."""
        sampling = errors.std(axis=0) * np.sqrt(self.unseen / len(errors))
        return float((np.abs(errors.mean(axis=0)) + sampling).max())
