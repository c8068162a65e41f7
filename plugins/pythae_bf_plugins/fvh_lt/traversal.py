"""The variance of a decoder's output as one of its inputs moves, in chunks of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pythae_bf.api import FloatArray, IntArray, LatentModel, LinearHead
from pythae_bf_plugins.fvh_lt.projection import LowRank, Projection
from pythae_bf_plugins.fvh_lt.quadrature import Rule, grid
from pythae_bf_plugins.fvh_lt.random_rules import RandomRule

if TYPE_CHECKING:
    from torch import Tensor

    _Output = Callable[[Tensor, Tensor | None], Tensor]
    _Blocks = Iterator[tuple[slice, Tensor, Tensor]]

# Larger chunks fall out of the processor's cache and run slower.
_CHUNK_POINTS = 1024
_CHUNK_IMAGES = 64
_CHUNK_CELLS = 2**22
# Narrow outputs are gathered from several chunks, which spreads the cost of each call.
_BLOCK_CELLS = 2**17
_BLOCK_POINTS = 2**14
_PROBED_ROWS = 8
_PROBED_NODES = 4


@dataclass(frozen=True)
class Sweep:
    """One input moves over `centre` ± `half_width`, which hold a value per row."""

    column: int
    centre: FloatArray
    half_width: FloatArray

    def place(self, points: FloatArray, rows: IntArray, nodes: FloatArray) -> None:
        """Write the moving input into `points`, which is (nodes, rows, inputs)."""
        points[:, :, self.column] = self.centre[rows] + nodes * self.half_width[rows]


@dataclass(frozen=True)
class Levels:
    """A category takes each of its levels in turn. Its rule is a grid with a point per level."""

    columns: tuple[int, ...]

    def place(self, points: FloatArray, rows: IntArray, nodes: FloatArray) -> None:
        count = len(self.columns)
        levels = np.rint((nodes + 1) / 2 * (count - 1)).astype(int)
        points[:, :, self.columns] = np.eye(count)[levels]


@dataclass(frozen=True)
class Traversal:
    """A path, taken once from each of `rows`, which may repeat.

    `quantiles` says which of a random rule's draws each gets.
    """

    path: Sweep | Levels
    rule: Rule | RandomRule
    rows: IntArray
    quantiles: FloatArray

    @classmethod
    def fixed(cls, path: Sweep | Levels, rule: Rule, rows: IntArray) -> Traversal:
        """With the same nodes for every row."""
        return cls(path, rule, rows, np.zeros(len(rows)))


@dataclass(frozen=True)
class Traverser:
    """A decoder, and the points that traversals start from.

    `starts` is (rows, inputs): each row's latents, and then its conditions.
    """

    model: LatentModel
    starts: FloatArray
    n_features: int
    is_image: bool
    head: LinearHead | None

    def ignores(self, sweep: Sweep) -> bool:
        """Whether the decoder does not read the sweep's input at all.

        That a few rows stand still would not show it, since others might move. But arithmetic
        passes a NaN on, even through a weight of 0 or a ReLU that is off.
        """
        output = self.model.decode if self.head is None else self.head.hidden
        rows, nodes = np.arange(min(len(self.starts), _PROBED_ROWS)), grid(_PROBED_NODES).nodes

        def moves(path: Sweep) -> bool:
            values = output(*self._inputs(path, rows, nodes[:, None])).reshape(len(nodes), -1)
            return bool((values != values[0]).any())

        if moves(sweep):
            return False
        try:
            return not moves(replace(sweep, centre=sweep.centre * np.nan))
        except (ValueError, IndexError, RuntimeError):  # it has read the NaN, and refuses it
            return False

    def variances(self, traversals: Sequence[Traversal]) -> FloatArray:
        """Each feature's sample variance along each path, averaged over rows: (paths, features)."""
        return self.variances_within(traversals, [0.0] * len(traversals))[0]

    def variances_within(
        self, traversals: Sequence[Traversal], allowed: Sequence[float]
    ) -> tuple[FloatArray, FloatArray]:
        """The same, and the error of each path, where a linear head may trade some for speed."""
        matrix, errors = np.zeros((len(traversals), self.n_features)), np.zeros(len(traversals))
        truncated: dict[int, LowRank] = {}
        for k, traversal in enumerate(traversals):
            n_rows = len(traversal.rows)
            if self.head is None or not self._projection.is_cheaper(n_rows * len(traversal.rule)):
                for _, deviations, _ in self._deviations(traversal):
                    matrix[k] += deviations.square_().sum(dim=(0, 1)).cpu().numpy()
                matrix[k] /= max(n_rows, 1)
                continue
            scatter = self._projection.scatter(self._hidden_deviations(traversal), n_rows)
            if low_rank := self._projection.truncate(scatter, allowed[k]):
                truncated[k], errors[k] = low_rank, low_rank.error
            else:
                matrix[k] = self._projection.exact(scatter)
        if truncated:
            matrix[[*truncated]] = self._projection.low_rank([*truncated.values()])
        return matrix, errors

    def most_moved(self, traversals: Sequence[Traversal], count: int) -> list[IntArray | None]:
        """For each short traversal, the `count` features that vary most, or None for all.

        Only a linear head can decode some features alone.
        """
        import torch

        if self.head is None or self.n_features <= count or not traversals:
            return [None] * len(traversals)
        factors = [torch.cat([*self._hidden_deviations(one)]).T for one in traversals]
        variances = self._projection.low_rank([LowRank(f, f.new_zeros(len(f))) for f in factors])
        return list(variances.argpartition(-count)[:, -count:])

    def moments_by_row(
        self, traversal: Traversal, features: IntArray | None
    ) -> tuple[FloatArray, FloatArray]:
        """Means and sample variances along the path, each (rows, features).

        With a linear head, the means lack its bias, and `features` may select some.
        """
        width = self.n_features if features is None else len(features)
        means, variances = np.zeros((2, len(traversal.rows), width))
        for place, deviations, mean in self._deviations(traversal, features):
            variances[place] += deviations.square_().sum(dim=0).cpu().numpy()
            means[place] = mean.cpu().numpy()
        return means, variances

    @cached_property
    def _projection(self) -> Projection:
        assert self.head is not None
        return Projection(self.head.weight)

    def _hidden_deviations(self, traversal: Traversal) -> Iterator[Tensor]:
        """Blocks of (any, units), whose scatter is that of the last hidden layer."""
        assert self.head is not None
        for _, block, _ in self._centred(self.head.hidden, self.head.weight.shape[1], traversal):
            yield block.flatten(0, 1)

    def _deviations(self, traversal: Traversal, features: IntArray | None = None) -> _Blocks:
        """`_centred`, for the decoded features."""
        head = self.head
        if head is None:
            return self._centred(self.model.decode, self.n_features, traversal)
        weight = head.weight if features is None else head.weight[features.tolist()]
        # A bias cannot vary.
        return self._centred(lambda z, c: head.hidden(z, c) @ weight.T, len(weight), traversal)

    def _centred(self, output: _Output, width: int, traversal: Traversal) -> _Blocks:
        """Places in `traversal.rows`, blocks of (any, rows, outputs), and the means so far.

        The squares of a row's blocks sum to its sample variances. `width` is how many numbers
        `output` makes for a point.
        """
        rule = traversal.rule
        ddof = rule.steps / (rule.steps - 1)
        most = _CHUNK_IMAGES if self.is_image else _CHUNK_POINTS
        chunk = max(1, min(most, _CHUNK_CELLS // width))
        block = chunk * max(1, min(_BLOCK_POINTS, _BLOCK_CELLS // width) // chunk)
        n_rows = max(1, block // len(rule))
        for first_row in range(0, len(traversal.rows), n_rows):
            place = slice(first_row, first_row + n_rows)
            rows = traversal.rows[place]
            nodes, all_weights = rule.at(traversal.quantiles[place])
            mean, seen = None, 0.0
            for first_node in range(0, len(rule), block):
                some = slice(first_node, first_node + block)
                weights = all_weights[some]
                values = _in_chunks(output, chunk, *self._inputs(traversal.path, rows, nodes[some]))
                values = values.reshape(len(weights), len(rows), -1)
                deviations, own_mean = self._contrasts(values, ddof * weights)
                mass = float(weights[:, 0].sum())
                if mean is None:
                    mean = own_mean
                else:
                    # One row's traversal fills several blocks, and varies between them too.
                    gap = own_mean - mean
                    mean = mean + gap * (mass / (seen + mass))
                    yield place, gap[None] * (ddof * seen * mass / (seen + mass)) ** 0.5, mean
                yield place, deviations, mean
                seen += mass

    def _contrasts(self, values: Tensor, weights: FloatArray) -> tuple[Tensor, Tensor]:
        """m - 1 contrasts of m nodes, whose squares sum to the weighted scatter, and the mean.

        They are a Householder reflection of the weighted values. Measuring from the first node
        leaves an output that never moves at exactly 0.
        """
        roots, mass = np.sqrt(weights), weights.sum(axis=0)
        scales, shares, inverse_mass = (
            self.model.tensor(factor[..., None])
            for factor in (roots[1:], roots[1:] / (mass + np.sqrt(mass) * roots[0]), 1 / mass)
        )
        moved = (values[1:] - values[0]).mul_(scales)
        total = (moved * scales).sum(dim=0)
        return moved.addcmul_(shares, total, value=-1), values[0].addcmul(total, inverse_mass)

    def _inputs(
        self, path: Sweep | Levels, rows: IntArray, nodes: FloatArray
    ) -> tuple[Tensor, Tensor | None]:
        points = self.starts[None, rows].repeat(len(nodes), axis=0)
        path.place(points, rows, nodes)
        return self.decoder_inputs(points)

    def decoder_inputs(self, points: FloatArray) -> tuple[Tensor, Tensor | None]:
        """The latents and the conditions of `points`, which is (nodes, rows, inputs)."""
        flat, latents = points.reshape(-1, points.shape[2]), self.model.latent_dim
        z, conditions = flat[:, :latents], flat[:, latents:]
        return self.model.tensor(z), self.model.tensor(conditions) if conditions.size else None


def _in_chunks(output: _Output, chunk: int, z: Tensor, conditions: Tensor | None) -> Tensor:
    import torch

    parts = [
        output(z[at : at + chunk], None if conditions is None else conditions[at : at + chunk])
        for at in range(0, len(z), chunk)
    ]
    return torch.cat(parts) if len(parts) > 1 else parts[0]
