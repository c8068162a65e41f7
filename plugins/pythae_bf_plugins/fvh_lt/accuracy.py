"""The matrix to within a tolerance, which all sweeps measure against one largest entry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf_plugins.fvh_lt.pilot import FEWEST_NODES, Pilot
from pythae_bf_plugins.fvh_lt.quadrature import gauss
from pythae_bf_plugins.fvh_lt.traversal import Sweep, Traversal, Traverser

# The errors are estimates, so they have to come in under the tolerance with room to spare.
_QUADRATURE_MARGIN = 0.8
_TOTAL_MARGIN = 0.92
_WATCHED_FEATURES = 128
_SCOUTED_ROWS = 4
# The more features are watched, the less likely it is that all their errors are small by luck.
_SAMPLE_ROWS_NARROW = 128
_SAMPLE_ROWS_WIDE = 32
# If a traversal's variance exceeds its pilot's by this factor, the pilot missed influential rows.
_SURPRISE = 2


@dataclass(frozen=True)
class Estimate:
    """A matrix of (sweeps, features). Its `error` is a share of its largest entry."""

    matrix: FloatArray
    mean_nodes: float
    error: float


def estimate_within(
    tolerance: float,
    traverser: Traverser,
    sweeps: Sequence[Sweep],
    steps: int,
    rng: np.random.Generator,
) -> Estimate:
    """The variances along each sweep, to within `tolerance` of the largest of them all."""
    pilots = _pilots(traverser, sweeps, steps, rng)
    matrix, errors = np.zeros((len(sweeps), traverser.n_features)), np.zeros(len(sweeps))
    peak = max((pilot.peak for pilot in pilots.values()), default=0.0)
    unsettled = [*pilots]
    while unsettled:
        found = _measure(traverser, [pilots[k] for k in unsettled], tolerance * peak)
        matrix[unsettled], errors[unsettled] = found
        peak = float(matrix.max())
        # The pilots' largest entry may have been too large, and so the error that they allowed.
        unsettled = [k for k in pilots if errors[k] > tolerance * peak]
        for k, pilot in pilots.items():
            missed = matrix[k].max() - _SURPRISE * pilot.peak > tolerance * peak
            if missed and not pilot.has_all_rows and len(pilot.trial.rule) < steps:
                pilots[k] = pilot.on_all_rows(matrix[k])
                unsettled = sorted({*unsettled, k})
    ignored = min(FEWEST_NODES, steps)  # exact for an output that stands still
    nodes = [len(pilots[k].trial.rule) if k in pilots else ignored for k in range(len(sweeps))]
    return Estimate(matrix, float(np.mean(nodes)), float(errors.max()) / (peak or 1.0))


def _pilots(
    traverser: Traverser, sweeps: Sequence[Sweep], steps: int, rng: np.random.Generator
) -> dict[int, Pilot]:
    """A pilot for each sweep that the decoder reads, on one random sample of the rows."""
    narrow = traverser.n_features <= _WATCHED_FEATURES
    size = _SAMPLE_ROWS_NARROW if narrow else _SAMPLE_ROWS_WIDE
    sample = rng.choice(len(traverser.starts), min(size, len(traverser.starts)), replace=False)
    # With a generator each, no sweep's result depends on which of the others are skipped.
    generators = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(sweeps))]
    read = [k for k, sweep in enumerate(sweeps) if not traverser.ignores(sweep)]
    # The features that move most also err most.
    rough, scouted = gauss(FEWEST_NODES, steps), sample[:_SCOUTED_ROWS]
    scouts = [Traversal.fixed(sweeps[k], rough, scouted) for k in read]
    return {
        k: Pilot(traverser, sweeps[k], steps, sample, features, generators[k])
        for k, features in zip(read, traverser.most_moved(scouts, _WATCHED_FEATURES), strict=True)
    }


def _measure(
    traverser: Traverser, pilots: Sequence[Pilot], allowed: float
) -> tuple[FloatArray, FloatArray]:
    """The pilots' rows of the matrix, and their errors.

    What quadrature leaves of `allowed` goes to truncation. The two are independent, so their
    squares add.
    """
    for pilot in pilots:
        pilot.refine(_QUADRATURE_MARGIN * allowed)
    quadrature = np.array([pilot.trial.error for pilot in pilots])
    left = np.sqrt((_TOTAL_MARGIN * allowed) ** 2 - quadrature**2)
    known, shares, traversals = zip(*(pilot.remainder() for pilot in pilots), strict=True)
    rest, truncation = traverser.variances_within(traversals, left.tolist())
    matrix = [own + share * row for own, share, row in zip(known, shares, rest, strict=True)]
    return np.array(matrix), np.hypot(quadrature, truncation)
