"""FVH-LT's options, and the traversals that they ask for."""

from typing import Literal

import numpy as np
from pydantic import Field

from pythae_bf.api import (
    Codes,
    Condition,
    Evaluation,
    Evaluator,
    FloatArray,
    Rows,
    Seed,
    Skipped,
    UserError,
)
from pythae_bf_plugins.fvh_lt.accuracy import Estimate, estimate_within
from pythae_bf_plugins.fvh_lt.monte_carlo import sampled_matrix
from pythae_bf_plugins.fvh_lt.quadrature import grid
from pythae_bf_plugins.fvh_lt.traversal import Levels, Sweep, Traversal, Traverser
from pythae_bf_plugins.sampling import row_count

_LEVEL_POINTS = 40_000
"""A category of many levels is traversed from fewer rows, for about so many points in all."""
_WIDE = 500
_LARGE_IMAGE = 1024
_MOST_CELLS = 2**21
_FEWEST_ROWS = 256


class FvhLt(Evaluator):
    """Moves one latent at a time and measures how much each decoded feature varies.

    Entry (k, j) is the sample variance of feature j over `steps` evenly spaced values of latent k,
    with the other latents held at one draw from a row's posterior, averaged over rows.

    The matrix is (latents, features). This is Algorithm 1 of Lang, Rahman and Liu
    (arXiv:2603.11242), with randomised quadrature in place of decoding every point.
    """

    name = "fvh_lt"
    title = "FVH-LT"
    needs = ("decoder",)

    range: Literal["fixed", "mean", "posterior_sd"] = "fixed"
    """Traverse 0 ± w, the posterior mean ± w, or the mean ± w posterior standard deviations."""
    half_width: float = Field(2.0, gt=0)
    """The w of `range`. The default spans 95% of a standard normal latent."""
    steps: int = Field(1000, ge=2)
    """How many evenly spaced points a traversal has."""
    exact: bool = False
    """Decode every point, in place of the few that quadrature needs."""
    tolerance: float | None = Field(None, gt=0, lt=1)
    """Quadrature error allowed, as a share of the largest entry: 0.001, or 0.01 for images.
    Unless it is given, images of 1,024 values or more are sampled in place of quadrature."""
    max_rows: int | None = Field(None, ge=1)
    """The most rows to average over. By default that is all rows of a table, fewer if it is very
    wide, and 1,000 images."""

    def evaluate(self, seed: Seed) -> Evaluation:
        rows, head = seed.rows, seed.model.linear_head()
        count = row_count(rows, self.max_rows)
        costly = head is None and not rows.is_image and len(rows.features) > _WIDE
        if costly and self.max_rows is None and not self.exact:
            # Without a linear head, every feature is decoded at every node.
            count = min(count, max(_FEWEST_ROWS, _MOST_CELLS // len(rows.features)))
        sweeps = self._latent_sweeps(seed.codes, count)
        traverser = Traverser(
            seed.model, _starts(seed, count), len(rows.features), rows.is_image, head
        )
        large = rows.is_image and len(rows.features) >= _LARGE_IMAGE
        if large and self.tolerance is None and not self.exact:
            matrix, details = sampled_matrix(traverser, sweeps, self.steps, seed.rng)
            self._require_finite(matrix)
        else:
            found = self._measure(traverser, sweeps, seed.rng)
            matrix = found.matrix
            details = {
                "rows": count,
                "mean_nodes": found.mean_nodes,
                "tolerance": 0.0 if self.exact else self._tolerance(rows.is_image),
                "error": found.error,
            }
        return Evaluation(
            matrix=matrix,
            condition_rows={
                condition.name: self._condition_row(traverser, rows, condition, seed.rng)
                for condition in rows.condition_layout
                if seed.model.conditional_decoder
            },
            details=details,
        )

    def _tolerance(self, is_image: bool) -> float:
        return self.tolerance or (1e-2 if is_image else 1e-3)

    def _latent_sweeps(self, codes: Codes, count: int) -> list[Sweep]:
        centre = codes.origin if self.range == "fixed" else codes.mean[:count]
        unit = codes.unit
        if self.range == "posterior_sd":
            if codes.sd is None:
                raise Skipped(
                    "range 'posterior_sd' needs posterior variances, and this model has none. Set "
                    "range to 'fixed' or 'mean'."
                )
            unit = codes.sd[:count]
        shape = (count, codes.mean.shape[1])
        centres, widths = (np.broadcast_to(a, shape).T for a in (centre, self.half_width * unit))
        return [Sweep(k, centres[k], widths[k]) for k in range(shape[1])]

    def _measure(
        self, traverser: Traverser, sweeps: list[Sweep], rng: np.random.Generator
    ) -> Estimate:
        if self.exact:
            rule, rows = grid(self.steps), np.arange(len(traverser.starts))
            matrix = traverser.variances([Traversal.fixed(sweep, rule, rows) for sweep in sweeps])
            found = Estimate(matrix, float(self.steps), 0.0)
        else:
            tolerance = self._tolerance(traverser.is_image)
            found = estimate_within(tolerance, traverser, sweeps, self.steps, rng)
        self._require_finite(found.matrix)
        return found

    def _require_finite(self, matrix: FloatArray) -> None:
        if not np.isfinite(matrix).all():
            raise UserError(
                "FVH-LT: the decoder's output is not finite along the traversal. Check that "
                f"training converged, or lower half_width from {self.half_width:g}."
            )

    def _condition_row(
        self, traverser: Traverser, rows: Rows, condition: Condition, rng: np.random.Generator
    ) -> FloatArray:
        """The variances as a condition runs over its observed range, or through its levels."""
        assert rows.conditions is not None  # there is a layout
        columns = tuple(traverser.model.latent_dim + column for column in condition.columns)
        if condition.levels is not None:
            if len(columns) < 2:
                return np.zeros(traverser.n_features)
            some = np.arange(len(traverser.starts))
            some = some if self.exact else some[: max(_FEWEST_ROWS, _LEVEL_POINTS // len(columns))]
            traversal = Traversal.fixed(Levels(columns), grid(len(columns)), some)
            return traverser.variances([traversal])[0]
        observed = rows.conditions[:, condition.columns[0]]
        half = np.full(len(traverser.starts), np.ptp(observed) / 2)
        sweep = Sweep(columns[0], observed.min() + half, half)
        return self._measure(traverser, [sweep], rng).matrix[0]


def _starts(seed: Seed, count: int) -> FloatArray:
    """One draw from each row's posterior, followed by the row's conditions."""
    z = seed.codes.mean[:count]
    if seed.codes.sd is not None:
        z = z + seed.codes.sd[:count] * seed.rng.standard_normal(z.shape)
    conditions = [] if seed.rows.conditions is None else [seed.rows.conditions[:count]]
    return np.hstack([z, *conditions], dtype=np.float32)
