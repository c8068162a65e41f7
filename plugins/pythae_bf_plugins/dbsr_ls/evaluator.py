"""DBSR-LS's options, its default penalties and its results."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from pythae_bf.api import Evaluation, Evaluator, FloatArray, Rows, Seed, Skipped, UserError
from pythae_bf_plugins.dbsr_ls.penalty import Penalty
from pythae_bf_plugins.dbsr_ls.solver import Solution, solve
from pythae_bf_plugins.sampling import row_count
from pythae_bf_plugins.tables import latent_table

# Between 1 and 2, a feature can be specific to one latent only, and the split is unique.
_USUAL_RATIO = 1.5
_MOST_CELLS = 2**24
_FEWEST_SAMPLED_ROWS = 50


class DbsrLs(Evaluator):
    """Regresses the latents on the features, and keeps what is specific to a single latent.

    With M the centred posterior means and X the standardised features, it minimises
    |M - X (D + B)'|^2 / 2n + lambda_d sum|D| + lambda_b sum_j max_k |B_kj|. The matrix is |D|.
    The score `r2` is the share of the variance of M that the regression explains.

    D and B are (latents, features). This is Algorithm 2 of Lang, Rahman and Liu (arXiv:2603.11242),
    after the dirty model of Jalali et al. (2010).
    """

    name = "dbsr_ls"
    title = "DBSR-LS"

    lambda_d: float | None = Field(None, gt=0)
    """The penalty on coefficients specific to a latent. By default it is chosen from the data."""
    lambda_b: float | None = Field(None, gt=0)
    """The penalty on coefficients shared by latents. Default: 1.5 `lambda_d`, more on wide data."""
    tolerance: float = Field(1e-6, ge=1e-12, lt=1)
    """Stop when the relative duality gap, and the KKT violation, are at most this."""
    max_iterations: int = Field(20_000, ge=1)
    """Stop with a warning after this many iterations."""
    max_rows: int | None = Field(None, ge=2)
    """How many rows to use at most: all, or 1,000 for images, up to 17 million cells."""

    @model_validator(mode="after")
    def _leaves_room_for_d(self) -> Self:
        if self.lambda_d and self.lambda_b and self.lambda_b < self.lambda_d:
            raise ValueError(
                f"with lambda_b ({self.lambda_b:g}) below lambda_d ({self.lambda_d:g}), D is "
                "always 0. Set lambda_b to between 1 and 2 times lambda_d"
            )
        return self

    def evaluate(self, seed: Seed) -> Evaluation:
        count = self._row_count(seed.rows)
        x = _centred(_in_double(seed.rows.take(slice(count))))
        lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
        x /= np.where(lengths > 0, lengths, 1)
        y = _centred(seed.codes.mean[:count].astype(np.float64)) / np.sqrt(count)
        peak = float(np.abs(y.T @ x).max())
        if not np.isfinite(peak):
            raise UserError("DBSR-LS: the posterior means are not finite. Did training converge?")
        n_varying = int(np.count_nonzero(lengths))
        ratio = _default_ratio(y.std(axis=0), wide=seed.rows.is_image or n_varying > count)
        penalty = self._penalty(peak * _default_share(count, n_varying), ratio)
        solution = solve(x, y, penalty, self.tolerance, self.max_iterations)
        specific, shared = (part.T for part in penalty.split(solution.coefficients))
        total = float(np.vdot(y, y))
        return Evaluation(
            scores={"r2": 1 - solution.squared_error / total if total else 0.0},
            matrix=np.abs(specific),
            tables={
                "D": latent_table(specific, seed.rows.features),
                "B": latent_table(shared, seed.rows.features),
            },
            details={
                "rows": count,
                "lambda_d": penalty.lambda_d,
                "lambda_b": penalty.lambda_b,
                "objective": solution.objective,
                "duality_gap": solution.gap,
                "iterations": solution.iterations,
            },
            warnings=self._warnings(solution, specific, peak),
        )

    def _row_count(self, rows: Rows) -> int:
        count = row_count(rows, self.max_rows)
        if count < 2:
            raise Skipped("a regression needs 2 or more rows.")
        affordable = _MOST_CELLS // len(rows.features)
        if self.max_rows is not None or count <= affordable:
            return count
        if affordable < _FEWEST_SAMPLED_ROWS:
            raise Skipped(
                f"{len(rows.features):,} features take too much memory to regress on by default. "
                "Set its max_rows to run it anyway."
            )
        return affordable

    def _penalty(self, lambda_d: float, ratio: float) -> Penalty:
        """The penalties that are set, and the given defaults for those that are not."""
        if self.lambda_d is None and self.lambda_b is not None:
            return Penalty(self.lambda_b / ratio, self.lambda_b)
        # The default is 0 if no latent varies, and then any penalty gives the same answer.
        lambda_d = self.lambda_d or lambda_d or 1.0
        return Penalty(lambda_d, self.lambda_b or ratio * lambda_d)

    def _warnings(self, solution: Solution, specific: FloatArray, peak: float) -> list[str]:
        if not solution.within(self.tolerance):
            return [
                f"The regression did not reach its tolerance in {self.max_iterations:,} "
                "iterations, so its matrix is approximate. Raise max_iterations, or the penalties."
            ]
        if specific.any() or peak == 0:
            return []
        if solution.coefficients.any():
            return [
                "No feature is specific to a latent: all coefficients are in the shared part B, so "
                "the matrix is 0. Raise lambda_b relative to lambda_d to move them to D."
            ]
        return [
            "The regression kept no feature. Lower the penalties, or leave them out to have them "
            "chosen from the data."
        ]


def _default_share(n_rows: int, n_features: int) -> float:
    """lambda_d as a share of the largest covariance of a latent with a standardised feature."""
    # About the largest correlation that chance gives one of so many features on so few rows.
    chance = np.sqrt(2 * np.log(max(n_features, 1)) / n_rows)
    return float(np.clip(chance / 2, 0.01, 0.5))


def _default_ratio(spreads: FloatArray, wide: bool) -> float:
    """lambda_b / lambda_d. D vanishes below 1, and B above the number of latents in use.

    Among very many features, some suit every latent at once, and a cheap B would leave D empty.
    """
    in_use = int((spreads > spreads.max() / 10).sum())
    return max(_USUAL_RATIO, (1 + in_use) / 2) if wide else _USUAL_RATIO


def _in_double(rows: Rows) -> FloatArray:
    """Chunk by chunk, so that lazy rows are not held in single precision as well."""
    x, start = np.empty((len(rows), len(rows.features))), 0
    for chunk in rows.chunks():
        x[start : start + len(chunk)] = chunk.flat()
        start += len(chunk)
    return x


def _centred(values: FloatArray) -> FloatArray:
    """Columns less their means, in place. A constant column becomes exactly 0."""
    values -= values[0].copy()
    values -= values.mean(axis=0)
    return values
