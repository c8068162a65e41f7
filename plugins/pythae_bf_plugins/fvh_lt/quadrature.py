"""Quadrature rules: where along a traversal to decode, and how much each point counts."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray


@dataclass(frozen=True)
class Rule:
    """Nodes in [-1, 1] and weights that sum to 1, standing for `steps` evenly spaced points."""

    nodes: FloatArray
    weights: FloatArray
    steps: int
    error: float = 0.0
    """An estimate of its error, as a share of the matrix's largest entry."""

    def __len__(self) -> int:
        return len(self.nodes)


def grid(steps: int) -> Rule:
    """Every point, with equal weight."""
    return Rule(np.linspace(-1, 1, steps), np.full(steps, 1 / steps), steps)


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
