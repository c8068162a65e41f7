"""Quadrature rules: where along a traversal to decode, and how much each point counts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pythae_bf.api import FloatArray


@dataclass(frozen=True)
class Rule:
    """Nodes in [-1, 1] and weights that sum to 1, standing for `steps` evenly spaced points."""

    nodes: FloatArray
    weights: FloatArray
    steps: int

    def __len__(self) -> int:
        return len(self.nodes)

    def at(self, quantiles: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The nodes and the weights, each (nodes, 1), since all rows share them."""
        return self.nodes[:, None], self.weights[:, None]


def grid(steps: int) -> Rule:
    """Every point, with equal weight."""
    return Rule(np.linspace(-1, 1, steps), np.full(steps, 1 / steps), steps)


@lru_cache(maxsize=64)
def gauss(count: int, steps: int) -> Rule:
    """The `count` nodes whose mean equals the grid's for any polynomial of degree below 2 `count`.

    They are the roots of a discrete Chebyshev polynomial, found as the eigenvalues of the matrix
    of its three-term recurrence (Golub and Welsch, 1969). With `count >= steps`, this is the grid.
    """
    if count >= steps:
        return grid(steps)
    k = np.arange(1.0, count)
    coupling = k * np.sqrt((steps**2 - k**2) / (4 * k**2 - 1)) / (steps - 1)
    nodes, vectors = np.linalg.eigh(np.diag(coupling, -1), UPLO="L")
    return Rule(nodes, vectors[0] ** 2, steps)
