"""The options that both kinds of DBSR have."""

from typing import Self

from pydantic import Field, model_validator

from pythae_bf.api import Evaluator, FloatArray
from pythae_bf_plugins.dbsr_ls.objective import Solution
from pythae_bf_plugins.dbsr_ls.penalty import Penalty

USUAL_RATIO = 1.5
"""Between 1 and 2, a feature can be specific to one latent only, and the split is unique."""


def halfway_ratio(in_use: int) -> float:
    """lambda_b / lambda_d, between 1, where D vanishes, and the latents in use, where B does."""
    return max(USUAL_RATIO, (1 + in_use) / 2)


class DirtyRegression(Evaluator):
    """A regression whose coefficients are split into a specific part D and a shared part B."""

    lambda_d: float | None = Field(None, gt=0)
    """The penalty on coefficients specific to a latent. By default it is chosen from the data."""
    lambda_b: float | None = Field(None, gt=0)
    """The penalty on coefficients shared by latents. By default 1.5 `lambda_d` or more."""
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
                f"with lambda_b ({self.lambda_b:g}) below lambda_d ({self.lambda_d:g}), the "
                "latent-specific part D is always 0. Set lambda_b to between 1 and 2 times lambda_d"
            )
        return self

    def _has_penalties(self) -> bool:
        return self.lambda_d is not None or self.lambda_b is not None

    def _penalty(self, lambda_d: float, ratio: float) -> Penalty:
        """The penalties that are set, and the given defaults for those that are not."""
        if self.lambda_d is None and self.lambda_b is not None:
            return Penalty(self.lambda_b / ratio, self.lambda_b)
        # The default is 0 if no latent varies, and then any penalty gives the same answer.
        lambda_d = self.lambda_d or lambda_d or 1.0
        return Penalty(lambda_d, self.lambda_b or ratio * lambda_d)

    def _warnings(self, solution: Solution, specific: FloatArray, collapsed: bool) -> list[str]:
        if not solution.within(self.tolerance):
            return [
                f"The regression did not reach its tolerance in {self.max_iterations:,} "
                "iterations, so its matrix is approximate. Raise max_iterations, or raise lambda_d "
                "and lambda_b."
            ]
        if specific.any() or collapsed:
            return []
        if solution.coefficients.any():
            return [
                "No feature is specific to a latent: all coefficients are in the shared part B, so "
                "the matrix is 0. Raise lambda_b relative to lambda_d to move them to D."
            ]
        if self._has_penalties():
            return [
                "The regression kept no feature. Lower the penalties, or leave them out to have "
                "them chosen from the data."
            ]
        return ["No feature follows a latent more closely than by chance, so the matrix is 0."]


def convergence(penalty: Penalty, solution: Solution) -> dict[str, float]:
    """The `details` of an evaluation."""
    return {
        "lambda_d": penalty.lambda_d,
        "lambda_b": penalty.lambda_b,
        "objective": solution.objective,
        "duality_gap": solution.gap,
        "iterations": solution.iterations,
    }
