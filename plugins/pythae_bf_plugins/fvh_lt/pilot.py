"""Finding, on a sample of rows, the fewest nodes with which one sweep meets an error."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf_plugins.fvh_lt.quadrature import Rule, grid
from pythae_bf_plugins.fvh_lt.random_rules import RandomRule, random_rule, stratified
from pythae_bf_plugins.fvh_lt.traversal import Sweep, Traversal, Traverser

FEWEST_NODES = 3
"""The fewest nodes with which every draw is exact for a linear decoder."""

# The rules to try, as nodes in a panel and panels.
_SHAPES = [
    *((order, 1) for order in (3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16)),
    *((7, panels) for panels in (3, 4, 5, 7, 10, 14, 20, 28)),
]
_STANDARD_ERRORS = 3
# Errors fall as about this power of the nodes. Guessing it high keeps from skipping a good rule.
_CONVERGENCE = 3
_MOST_GROWTH = 3
_FEWEST_DRAWS = 16
_FEWEST_STRATA = 3
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Trial:
    """A rule, and the watched features' variances by it on the sample.

    `error` is the most that the rule is expected to put a variance off by, on all rows.
    """

    rule: Rule | RandomRule
    variances: FloatArray
    error: float


class Pilot:
    """One sweep on the rows in `sample`, watching `features` or else all.

    Each row is traversed more than once, and the spread of its replicates gives the error.
    `trial` is the rule that has been reached.
    """

    def __init__(
        self,
        traverser: Traverser,
        sweep: Sweep,
        steps: int,
        sample: IntArray,
        features: IntArray | None,
        rng: np.random.Generator,
    ) -> None:
        self.traverser, self.sweep, self.steps = traverser, sweep, steps
        self.sample, self.features, self.rng = sample, features, rng
        self.n_rows = len(traverser.starts)
        self.has_all_rows = len(sample) == self.n_rows
        # One row among few can make most of the error, so each then has its own stratified draws.
        strata = max(_FEWEST_STRATA, -(-_FEWEST_DRAWS // self.n_rows))
        self.replicates, self.repeats = (strata, strata) if self.has_all_rows else (2, 1)
        self.trial = self._try(FEWEST_NODES)
        self.peak = float(self.trial.variances.max())

    def refine(self, allowed: float) -> None:
        """Go on to the smallest rule whose error is `allowed`, or else to the grid."""
        while self.trial.error > allowed:
            excess = self.trial.error / allowed if allowed else np.inf
            nodes, growth = len(self.trial.rule), min(excess ** (1 / _CONVERGENCE), _MOST_GROWTH)
            self.trial = self._try(max(nodes + 1, round(nodes * growth)))

    def remainder(self) -> tuple[FloatArray | float, float, Traversal]:
        """What the pilot adds to the mean over all rows, the share left, and its traversal.

        A pilot that watched only some features adds nothing.
        """
        rule, rows = self.trial.rule, np.arange(self.n_rows)
        if isinstance(rule, Rule):
            return 0.0, 1.0, Traversal.fixed(self.sweep, rule, rows)
        if self.features is not None:
            return 0.0, 1.0, self._traversal(rule, rows, self.repeats)
        done, others = len(self.sample) / self.n_rows, np.delete(rows, self.sample)
        return done * self.trial.variances, 1 - done, self._traversal(rule, others, 1)

    def on_all_rows(self, variances: FloatArray) -> "Pilot":
        """A pilot that leaves no row out, and watches the features with the largest `variances`."""
        features = None if self.features is None else variances.argsort()[-len(self.features) :]
        rows = np.arange(self.n_rows)
        return Pilot(self.traverser, self.sweep, self.steps, rows, features, self.rng)

    def _traversal(self, rule: RandomRule, rows: IntArray, repeats: int) -> Traversal:
        quantiles = np.array([stratified(len(rows), self.rng) for _ in range(repeats)])
        if self.has_all_rows:
            quantiles = (np.arange(repeats)[:, None] + quantiles) / repeats
        return Traversal(self.sweep, rule, np.tile(rows, repeats), quantiles.ravel())

    @np.errstate(invalid="ignore")  # the evaluator reports an output that is not finite
    def _try(self, nodes: int) -> Trial:
        """The smallest rule with that many nodes, or the grid if that costs no more."""
        shapes = (s for s in _SHAPES if nodes <= s[0] * s[1] < self.steps / self.repeats)
        rule = next(filter(None, (random_rule(*shape, self.steps) for shape in shapes)), None)
        if rule is None:
            return Trial(grid(self.steps), np.zeros(1), 0.0)
        width = self.traverser.n_features if self.features is None else len(self.features)
        sums, size = np.zeros((3, width)), max(1, _BLOCK_CELLS // (width * self.replicates))
        for first in range(0, len(self.sample), size):
            traversal = self._traversal(rule, self.sample[first : first + size], self.replicates)
            means, variances = (
                moment.reshape(self.replicates, -1, width)
                for moment in self.traverser.moments_by_row(traversal, self.features)
            )
            by_row = (
                variances.mean(axis=0),
                variances.var(axis=0, ddof=1),
                means.var(axis=0, ddof=1),
            )
            sums += np.sum(by_row, axis=1)
        # A variance about an estimated mean falls short by the variance of that mean.
        variances, noise, bias = sums / len(self.sample)
        standard_error = np.sqrt(noise / (self.repeats * self.n_rows))
        return Trial(rule, variances, float((_STANDARD_ERRORS * standard_error + bias).max()))
