"""The variance of a decoder's output as one of its inputs moves, in chunks of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pythae_bf.api import FloatArray, IntArray, LatentModel, LinearHead
from pythae_bf_plugins.fvh_lt.quadrature import Rule, grid

if TYPE_CHECKING:
    from torch import Tensor

    _Output = Callable[[Tensor, Tensor | None], Tensor]

# Larger chunks fall out of the processor's cache and run slower.
_CHUNK_POINTS = 1024
_CHUNK_IMAGES = 64
_CHUNK_CELLS = 2**22
_BAND = 128
_PROBED_ROWS = 8
_PROBED_NODES = 4


@dataclass(frozen=True)
class Sweep:
    """One input moves over `centre` ± `half_width`, which hold a value per row."""

    column: int
    centre: FloatArray
    half_width: FloatArray

    def place(self, points: FloatArray, rows: slice, nodes: FloatArray) -> None:
        """Write the moving input into `points`, which is (nodes, rows, inputs)."""
        points[:, :, self.column] = self.centre[rows] + nodes[:, None] * self.half_width[rows]


@dataclass(frozen=True)
class Levels:
    """A category takes each of its levels in turn. Its rule is a grid with a point per level."""

    columns: tuple[int, ...]

    def place(self, points: FloatArray, rows: slice, nodes: FloatArray) -> None:
        count = len(self.columns)
        levels = np.rint((nodes + 1) / 2 * (count - 1)).astype(int)
        points[:, :, self.columns] = np.eye(count)[levels, None]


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

    def first(self, count: int) -> Traverser:
        """The same for the first `count` rows."""
        return replace(self, starts=self.starts[:count])

    def ignores(self, sweep: Sweep) -> bool:
        """Whether the decoder does not read the sweep's input at all.

        That a few rows stand still would not show it, since others might move. But arithmetic
        passes a NaN on, even through a weight of 0 or a ReLU that is off.
        """
        some, rule = self.first(_PROBED_ROWS), grid(_PROBED_NODES)
        if some.variance(sweep, rule).any():
            return False
        try:
            return not some.variance(replace(sweep, centre=sweep.centre * np.nan), rule).any()
        except (ValueError, IndexError, RuntimeError):  # it has read the NaN, and refuses it
            return False

    def variance(self, path: Sweep | Levels, rule: Rule) -> FloatArray:
        """Each feature's sample variance along `path`, averaged over rows: (features,)."""
        n_points = len(self.starts) * len(rule)
        if self.head is not None and _covariance_is_cheaper(n_points, *self.head.weight.shape):
            total = self._through_covariance(self.head, path, rule)
        else:
            total = np.zeros(self.n_features)
            for _, part in self._deviations(self._output(), self.n_features, path, rule):
                total += part.square_().sum(dim=(0, 1)).cpu().numpy()
        return total / len(self.starts)

    def variance_by_row(self, path: Sweep, rule: Rule, features: IntArray) -> FloatArray:
        """The same before averaging, for some features only: (rows, features)."""
        width = self.n_features if self.head is None else len(features)
        found = np.zeros((len(self.starts), len(features)))
        for rows, part in self._deviations(self._output(features.tolist()), width, path, rule):
            found[rows] += part.square_().sum(dim=0).cpu().numpy()
        return found

    def _output(self, features: list[int] | slice = slice(None)) -> _Output:
        head = self.head
        if head is None:
            return lambda z, conditions: self.model.decode(z, conditions)[:, features]
        weight = head.weight[features]
        return lambda z, conditions: head.hidden(z, conditions) @ weight.T  # a bias cannot vary

    def _through_covariance(self, head: LinearHead, path: Sweep | Levels, rule: Rule) -> FloatArray:
        """diag(W C W'), where C is the scatter of the last hidden layer, summed over rows."""
        width = head.weight.shape[1]
        # C is symmetric, so only its bands from the diagonal onwards are formed and used.
        bands = [(slice(at, at + _BAND), slice(at, None)) for at in range(0, width, _BAND)]
        scatter = np.zeros((width, width))
        for _, block in self._deviations(head.hidden, width, path, rule):
            part = block.reshape(-1, width)
            for own, rest in bands:
                scatter[own, rest] += (part[:, own].T @ part[:, rest]).cpu().numpy()
        upper = self.model.tensor(np.triu(scatter) + np.triu(scatter, 1))
        variances = []
        for w in head.weight.split(_CHUNK_POINTS):
            forms = [(w[:, rest] @ upper[own, rest].T * w[:, own]).sum(1) for own, rest in bands]
            variances.append(np.sum([form.cpu().numpy() for form in forms], axis=0, dtype=float))
        return np.concatenate(variances).clip(min=0)

    def _deviations(
        self, output: _Output, width: int, path: Sweep | Levels, rule: Rule
    ) -> Iterator[tuple[slice, Tensor]]:
        """Rows, and blocks of (any, rows, outputs) whose squares sum to their sample variances.

        `width` is how many numbers `output` makes for a point.
        """
        ddof = rule.steps / (rule.steps - 1)
        most = _CHUNK_IMAGES if self.is_image else _CHUNK_POINTS
        chunk = max(1, min(most, _CHUNK_CELLS // width))
        n_rows = max(1, chunk // len(rule))
        for first_row in range(0, len(self.starts), n_rows):
            rows = slice(first_row, min(first_row + n_rows, len(self.starts)))
            mean, seen = None, 0.0
            for first_node in range(0, len(rule), chunk):
                nodes = slice(first_node, first_node + chunk)
                values = output(*self._inputs(path, rows, rule.nodes[nodes]))
                weights = rule.weights[nodes]
                mass = float(weights.sum())
                values = values.reshape(len(weights), -1)
                # Measuring from the first node leaves an output that never moves at exactly 0.
                moved = values - values[0]
                shift = self.model.tensor(weights / mass) @ moved
                moved.sub_(shift).mul_(self.model.tensor(np.sqrt(ddof * weights)[:, None]))
                yield rows, moved.reshape(len(weights), rows.stop - rows.start, -1)
                if mean is None:
                    mean = values[0] + shift
                else:
                    # One row's traversal fills several chunks, and varies between them too.
                    gap = values[0] + shift - mean
                    mean += gap * (mass / (seen + mass))
                    yield rows, gap.reshape(1, 1, -1) * (ddof * seen * mass / (seen + mass)) ** 0.5
                seen += mass

    def _inputs(
        self, path: Sweep | Levels, rows: slice, nodes: FloatArray
    ) -> tuple[Tensor, Tensor | None]:
        points = np.tile(self.starts[rows], (len(nodes), 1, 1))
        path.place(points, rows, nodes)
        return self.decoder_inputs(points)

    def decoder_inputs(self, points: FloatArray) -> tuple[Tensor, Tensor | None]:
        """The latents and the conditions of `points`, which is (nodes, rows, inputs)."""
        z, conditions = np.hsplit(points.reshape(-1, points.shape[2]), [self.model.latent_dim])
        return self.model.tensor(z), self.model.tensor(conditions) if conditions.size else None


def _covariance_is_cheaper(n_points: int, n_features: int, width: int) -> bool:
    """Compare the multiplications that the two ways take, per unit of the last hidden layer."""
    return (n_points + n_features) * width < n_points * n_features
