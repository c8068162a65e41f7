"""|Y - X C|^2 / 2 + ridge |C|^2 / 2 + penalty(C), and how far a given C is from its minimum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pythae_bf.api import FloatArray

LinearMap = Callable[[FloatArray], FloatArray]


class Norm(Protocol):
    """A penalty that is a sum of norms, one for each feature's coefficients."""

    def value(self, coefficients: FloatArray) -> float: ...

    def dual_norm(self, covariances: FloatArray) -> FloatArray: ...

    def prox(self, values: FloatArray, step: float) -> FloatArray: ...


@dataclass(frozen=True)
class Solution:
    """`gap` bounds how far `objective` is above its minimum, as a share of `objective`.

    `violation` is how far the largest dual norm is above 1, which the optimum's is not.
    """

    coefficients: FloatArray
    objective: float
    gap: float
    violation: float
    squared_error: float
    iterations: int

    def within(self, tolerance: float) -> bool:
        return max(self.gap, self.violation) <= tolerance


@dataclass(frozen=True)
class Objective:
    """`covariances` is X'Y, and `total` is |Y|^2."""

    covariances: FloatArray
    total: float
    penalty: Norm
    ridge: float = 0.0

    def assess(self, coefficients: FloatArray, descent: FloatArray, iterations: int) -> Solution:
        """The objective and duality gap at C, where `descent` is X'(Y - X C)."""
        error = max(0.0, self.total - float(np.vdot(coefficients, self.covariances + descent)))
        # The ridge is the squared error of further rows: sqrt(ridge) I in X, and 0 in Y.
        smooth = error + self.ridge * float(np.vdot(coefficients, coefficients))
        descent = descent - self.ridge * coefficients
        cost = self.penalty.value(coefficients)
        # Scaled down until no feature's dual norm is above 1, the residual is dual feasible.
        top = float(self.penalty.dual_norm(descent).max(initial=1))
        gap = (1 - 1 / top) ** 2 * smooth / 2 + cost - float(np.vdot(descent, coefficients)) / top
        objective = smooth / 2 + cost
        share = max(0.0, gap) / (objective or 1)
        return Solution(coefficients, objective, share, top - 1, error, iterations)

    def prox(self, values: FloatArray, step: float) -> FloatArray:
        """The proximal operator of the penalty and the ridge together."""
        return self.penalty.prox(values, step) / (1 + step * self.ridge)
