"""FVH-LT on images: a few random points for each row, and rows until the matrix has settled.

Which rows are taken matters far more than how finely each is traversed. A variance is half the
mean squared difference of two independent points, so two stratified draws from the grid estimate
it without bias, however rough the decoder is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf_plugins.fvh_lt.traversal import Sweep, Traverser

STANDARD_ERROR = 0.04
"""Rows are added until no entry has a larger one, as a share of the largest entry."""

_STRATA = 3
_BLOCK = 16
_FEWEST_DRAWS = 32
_MOST_DRAWS = 1024
_CHUNK_CELLS = 2**19
_ERRORS = 3
"""Among thousands of pixels, the worst is off by about this many standard errors."""


def sampled_matrix(
    traverser: Traverser, sweeps: Sequence[Sweep], steps: int, rng: np.random.Generator
) -> tuple[FloatArray, dict[str, Any]]:
    """The matrix, and the details of its cost and error."""
    sums = {k: _Sums(traverser, s, steps) for k, s in enumerate(sweeps) if not traverser.ignores(s)}
    matrix, worst, unsettled = np.zeros((len(sweeps), traverser.n_features)), 0.0, [*sums]
    while unsettled:
        for k in unsettled:
            matrix[k] = sums[k].add(rng)
        peak = float(matrix.max()) or 1.0
        errors = {k: own.standard_error / peak for k, own in sums.items()}
        worst = max(errors.values())
        unsettled = [
            k
            for k, own in sums.items()
            if own.draws < (_MOST_DRAWS if errors[k] > STANDARD_ERROR else _FEWEST_DRAWS)
        ]
    draws = [own.draws for own in sums.values()]
    return matrix, {
        "rows": min(len(traverser.starts), max(draws, default=0)),
        "mean_nodes": 2.0 * _STRATA,
        "decoded": 2 * _STRATA * sum(draws),
        "tolerance": _ERRORS * STANDARD_ERROR,
        "error": _ERRORS * worst,
    }


class _Sums:
    """One sweep's estimates so far. The rows take turns, and a short list is gone over again."""

    def __init__(self, traverser: Traverser, sweep: Sweep, steps: int) -> None:
        self.traverser, self.sweep, self.steps = traverser, sweep, steps
        self.total, self.squares = np.zeros((2, traverser.n_features))
        self.draws, self.standard_error = 0, 0.0

    def add(self, rng: np.random.Generator) -> FloatArray:
        """Take a block of rows more, and give the mean."""
        count = len(self.traverser.starts)
        # A short list is used whole, so that each of its rows counts alike.
        size = count * -(-_BLOCK // count) if count < 4 * _BLOCK else _BLOCK
        rows = np.arange(self.draws, self.draws + size) % count
        chunks = -(-size * 2 * _STRATA * self.traverser.n_features // _CHUNK_CELLS)
        for chunk in np.array_split(rows, min(chunks, size)):
            estimates = self._estimates(chunk, rng)
            self.total += estimates.sum(axis=0)
            self.squares += np.einsum("ij,ij->j", estimates, estimates)
        self.draws += size
        mean = self.total / self.draws
        variance = (self.squares / self.draws - mean**2).max()
        self.standard_error = float(np.sqrt(max(variance, 0) / (self.draws - 1)))
        return mean

    def _estimates(self, rows: np.ndarray, rng: np.random.Generator) -> FloatArray:
        """(rows, features): an unbiased estimate of each sample variance."""
        sweep, traverser = self.sweep, self.traverser
        shares = (np.arange(_STRATA)[:, None] + rng.random((2, _STRATA, len(rows)))) / _STRATA
        nodes = 2 * np.floor(shares.reshape(2 * _STRATA, -1) * self.steps) / (self.steps - 1) - 1
        points = np.tile(traverser.starts[rows], (2 * _STRATA, 1, 1))
        points[:, :, sweep.column] = sweep.centre[rows] + nodes * sweep.half_width[rows]
        decoded = traverser.model.decode(*traverser.decoder_inputs(points))
        values = decoded.reshape(2, _STRATA, len(rows), -1)
        values = values - values[0, 0]
        first, second = values.mean(dim=1)
        variances = (values.square_().mean(dim=(0, 1)) - first * second).clamp_(min=0)
        return variances.cpu().numpy() * (self.steps / (self.steps - 1))
