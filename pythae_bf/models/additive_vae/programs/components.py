"""The principal components of a wide table, and how many stand out from noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.stats import WideTable

_FIRST_WIDTH, _SPARE_DIRECTIONS, _POWER_STEPS = 48, 10, 5
_SHUFFLES = 2
_LARGEST_LOG_SIZE = 3.0
_MAJOR_SHARE = 0.02
"""A direction with this share of all variance need only stand out from the directions after it."""
_ROWS_PER_FACTOR = 3


@dataclass(frozen=True)
class Standardised:
    """Some features of a table: x = (clipped logarithms - baseline - trace of depth) * `unit`."""

    features: IntArray
    x: FloatArray
    bounds: FloatArray
    """(2, features): where the logarithms are clipped."""
    baseline: FloatArray
    """(1 + conditions, features): the mean, and what each condition adds."""
    trace: FloatArray
    """(terms, features): what each of the `depth_terms` adds."""
    unit: FloatArray
    depth_bins: IntArray

    @classmethod
    def of(cls, table: WideTable, features: IntArray) -> Self:
        """Each view is scaled so that its noise reaches as far as any other's."""
        x, weights = table.logs(features), np.sqrt(table.rows.design.row_weights(len(table.rows)))
        bounds = x.mean(axis=0) + np.outer([-1, 1], table.LIMIT * x.std(axis=0)).astype(np.float32)
        terms = design(table)
        solve = (np.linalg.pinv(terms * weights[:, None], 1e-6) * weights).astype(np.float32)
        depth = depth_terms(torch.from_numpy(table.sizes).float()).numpy()
        trace = _trace(table, features, x.clip(*bounds, out=x), depth - terms @ (solve @ depth))
        x -= depth @ trace
        x -= terms @ (baseline := solve @ x)
        spread = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
        views = table.views[features]
        edges = 1 + np.sqrt(np.bincount(views)[views] / len(x))
        varies = spread > 1e-4 * np.ptp(bounds, axis=0)
        unit = (edges.max() / edges / np.where(varies, spread, np.inf)).astype(np.float32)
        x *= unit
        if table.rows.design.weights is not None:
            x *= weights[:, None].astype(np.float32)
        return cls(features, x, bounds, baseline, trace, unit, table.depth_bins)

    def leading(self, count: int) -> tuple[FloatArray, FloatArray]:
        """The `count` largest variances, and their axes as (features, count)."""
        return _leading(self.x, count)

    def count(self) -> tuple[int, FloatArray, FloatArray]:
        """How many variances pass noise (Horn, 1965); those variances; and what each must pass.

        With few rows the first directions hold most of the variance, which shuffling spreads over
        all. So the bound falls with what is left, but only for directions of some size.
        """
        rows, total = len(self.x), np.einsum("ij,ij->", self.x, self.x, dtype=float) / len(self.x)
        most = min(rows // _ROWS_PER_FACTOR, len(self.features) // 2)
        width = _FIRST_WIDTH
        while True:
            variances = self.leading(min(width, most + 1))[0]
            taken = np.arange(len(variances))
            left = total - np.r_[0, variances.cumsum()[:-1]]
            left = left / (rows - 1 - taken) / (len(self.features) - taken)
            lowered = self._edge * left / left[0]
            bounds = np.minimum(self._edge, np.maximum(lowered, _MAJOR_SHARE * total))
            passed = int(np.argmin([*(variances > bounds), False]))
            if passed < width or width > most:
                return min(passed, most), variances, bounds
            width *= 2

    @cached_property
    def _edge(self) -> float:
        """The largest variance of any direction, where each column is shuffled on its own.

        Some rows are noisier than others, shallow ones above all. So values move only between rows
        of about one depth. Where the rows are too few for that, each keeps its own size.
        """
        rng, bins = np.random.default_rng(0), self.depth_bins.max() + 1
        alike = [np.flatnonzero(self.depth_bins == own) for own in range(bins)]

        def shuffled(rows: IntArray) -> FloatArray:
            own = self.x[rows] - self.x[rows].mean(axis=0)
            sizes = np.linalg.norm(own, axis=1, keepdims=True).clip(1e-9) if bins == 1 else 1
            return rng.permuted(own / sizes, axis=0) * sizes

        return max(_leading(np.vstack([*map(shuffled, alike)]), 1)[0][0] for _ in range(_SHUFFLES))


def depth_terms(sizes: Tensor) -> Tensor:
    """(rows, 2 views): the logarithm of each size factor, and its square."""
    logs = sizes.log().clamp(-_LARGEST_LOG_SIZE, _LARGEST_LOG_SIZE)
    return torch.cat([logs, logs.square()], dim=1)


def _trace(table: WideTable, features: IntArray, x: FloatArray, depth: FloatArray) -> FloatArray:
    """What depth adds to the logarithms of counts by itself, since zeros stay zeros.

    That depends on a feature's mean alone. The rest of its slope on depth is kept, because some
    kinds of cell really are larger.
    """
    views, trace = table.sizes.shape[1], np.zeros((depth.shape[1], len(features)), np.float32)
    for view in np.flatnonzero(table.depths.any(axis=0)):
        own = np.flatnonzero((table.views[features] == view) & table.counts[features])
        # Rounding can leave a constant feature with a variance below 0.
        variances = np.einsum("ij,ij->j", x, x) / len(x) - x.mean(axis=0) ** 2
        spread = np.sqrt(variances[own].clip(0) + 1e-9)
        slopes = (np.linalg.pinv(depth[:, view::views], 1e-4) @ x)[:, own] / spread
        means = np.vander(np.log(table.moments[0][features[own]]), 4)
        trace[view::views, own] = (means @ np.linalg.lstsq(means, slopes.T, None)[0]).T * spread
    return trace


def design(table: WideTable) -> FloatArray:
    """(rows, 1 + conditions)."""
    known = [] if table.rows.conditions is None else [table.rows.conditions]
    return np.column_stack([np.ones(len(table.rows)), *known]).astype(np.float32)


def _leading(x: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """By a block Krylov method, which near the edge of noise is far closer than power iteration."""
    width = count + _SPARE_DIRECTIONS
    if len(x) <= _POWER_STEPS * width:
        basis = np.eye(len(x), dtype=x.dtype)
    else:
        blocks = [np.random.default_rng(0).standard_normal((len(x), width), dtype=x.dtype)]
        for _ in range(_POWER_STEPS):
            blocks.append(linalg.qr(x @ (x.T @ blocks[-1]), mode="economic")[0])
        basis = linalg.qr(np.hstack(blocks[1:]), mode="economic")[0]
    reduced = basis.T @ x
    values, turn = np.linalg.eigh((reduced @ reduced.T).astype(float))
    values, axes = values[::-1][:count].clip(1e-12), turn[:, ::-1][:, :count].T @ reduced
    more = count - len(values)  # There are no more directions than rows.
    return np.pad(values, (0, more)) / len(x), np.pad(axes.T / np.sqrt(values), [(0, 0), (0, more)])
