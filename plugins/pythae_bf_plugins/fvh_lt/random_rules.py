"""Randomised quadrature: each row draws its own few nodes, so that the rows' errors average out.

A fine rule is written as a mixture of interpolatory rules of m nodes (a Carathéodory
decomposition). Every draw is then exact for polynomials of degree below m, and the mean of many
draws is the fine rule, however rough the integrand.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf_plugins.fvh_lt.quadrature import gauss

# A longer grid is replaced by a Gauss rule of this size, since the work grows with the nodes.
_FINE_NODES = 128
# Only rough decoders need several panels, and a Gauss rule stands in less well for their grid.
_FINE_NODES_PER_PANEL = 512
# Chebyshev spacing, moved this far towards even spacing, keeps the outer weights positive.
_EVENNESS = 0.1
_ROUNDING = 1e-9
# Rounding in the running sum must not put a draw in the next panel.
_EDGE = 1e-7


@dataclass(frozen=True)
class RandomRule:
    """Adjacent panels of a grid of `steps` points, each with a mixture of rules to draw one from.

    `nodes` and `weights` are (rules, order). `cumulative` is the running sum of the rules'
    probabilities, and so rises by 1 over each panel.
    """

    nodes: FloatArray
    weights: FloatArray
    cumulative: FloatArray
    panels: int
    steps: int

    def __len__(self) -> int:
        return self.panels * self.nodes.shape[1]

    def at(self, quantiles: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The nodes and the weights, each (nodes, rows), at a quantile of the mixtures per row."""
        inside = quantiles.clip(_EDGE, 1 - _EDGE)
        chosen = self.cumulative.searchsorted(inside[:, None] + np.arange(self.panels))
        shape = len(quantiles), len(self)
        return self.nodes[chosen].reshape(shape).T, self.weights[chosen].reshape(shape).T


def stratified(count: int, rng: np.random.Generator) -> FloatArray:
    """A uniform draw from each of `count` equal parts of [0, 1), in random order."""
    return (rng.permutation(count) + rng.random(count)) / count


@lru_cache(maxsize=64)
def random_rule(order: int, panels: int, steps: int) -> RandomRule | None:
    """`order` nodes in each of `panels`, or None if the grid is too short to give them."""
    fine = _FINE_NODES if panels == 1 else _FINE_NODES_PER_PANEL
    parts = []
    for points in np.array_split(np.linspace(-1, 1, steps), panels):
        if (mixture := _decompose(order, fine, len(points))) is None:
            return None
        nodes, weights, probabilities = mixture
        placed = points[0] + (nodes + 1) / 2 * (points[-1] - points[0])
        parts.append((placed, weights * len(points) / steps, probabilities))
    nodes, weights, probabilities = map(np.concatenate, zip(*parts, strict=True))
    return RandomRule(nodes, weights, probabilities.cumsum(), panels, steps)


@lru_cache(maxsize=64)
def _decompose(
    order: int, fine_nodes: int, steps: int
) -> tuple[FloatArray, FloatArray, FloatArray] | None:
    """The nodes, weights and probabilities of rules whose mixture is `gauss(fine_nodes, steps)`.

    The fine rule is cut into `order` strata, and a rule takes the first node with weight left in
    each. It gets the probability that uses one of these up. What is left still has the grid's
    moments, so the strata run out together, unless a weight turns negative.
    """
    if steps <= order:
        return None
    fine = gauss(fine_nodes, steps)
    even = np.arange(order + 1) / order
    cuts = _EVENNESS * even + (1 - _EVENNESS) * (1 - np.cos(np.pi * even)) / 2
    bounds = (fine.weights.cumsum() - fine.weights / 2).searchsorted(cuts)
    basis = np.polynomial.legendre.legvander(fine.nodes, order - 1).T
    moments, left = basis @ fine.weights, fine.weights.copy()
    current, rules = bounds[:-1], []
    while (current < bounds[1:]).all():
        weights = np.linalg.solve(basis[:, current], moments)
        if weights.min() <= 0:
            return None
        probability = (left[current] / weights).min()
        rules.append((fine.nodes[current], weights, probability))
        left[current] -= probability * weights
        current = current + (left[current] < _ROUNDING / len(fine))
    if left.sum() > _ROUNDING:
        return None
    nodes, weights, probabilities = map(np.array, zip(*rules, strict=True))
    return nodes, weights, probabilities
