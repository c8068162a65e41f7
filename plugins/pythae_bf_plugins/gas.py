"""The greedy alignment strategy (Lang, Rahman and Liu, Algorithm 3)."""

import numpy as np
from pydantic import Field

from pythae_bf.api import Aligner, FloatArray, Latents, hookimpl, row_correlations


class Gas(Aligner):
    """Matches the two latents whose features agree best, then the best of the rest, and so on.

    Latents are compared by the Pearson correlation of their rows in the association matrices, which
    are (latents, features). This is Algorithm 3 of Lang, Rahman and Liu (arXiv:2603.11242).
    """

    name = "gas"

    rho: float = Field(0.5, ge=-1, le=1)
    """Two latents match only if their association rows correlate above this."""

    def match(self, reference: Latents, other: Latents) -> list[tuple[int, int]]:
        correlations = row_correlations(reference.matrix, other.matrix)
        # Every pair that may match gets a merit above 0. A constant row's NaN fails the test.
        merit = np.where(correlations > self.rho, correlations - min(self.rho, 0), 0)
        return sorted(self._assign(merit))

    def _assign(self, merit: FloatArray) -> list[tuple[int, int]]:
        """One-to-one pairs (row, column) among the entries of `merit` that are above 0."""
        pairs = []
        left = merit.copy()
        while left.any():
            row, column = divmod(int(left.argmax()), left.shape[1])
            pairs.append((row, column))
            left[row] = left[:, column] = 0
        return pairs


@hookimpl
def register_aligners() -> list[type[Aligner]]:
    return [Gas]
