"""Minimises |Y - X C|^2 / 2 + penalty(C), by accelerated ADMM on a working set of features.

X is (rows, features) with columns of length 1 or 0, Y is (rows, latents), and C is (features,
latents). ADMM (Boyd et al., 2011) suits such data: a strong factor gives X'X a large eigenvalue,
which slows gradient steps and not ridge solves.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf_plugins.dbsr_ls.anderson import Anderson
from pythae_bf_plugins.dbsr_ls.penalty import Penalty

_SPARE_FEATURES = 200
_CHECK_EVERY = 10
_OVER_RELAXATION = 1.8

_Map = Callable[[FloatArray], FloatArray]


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


def solve(
    x: FloatArray, y: FloatArray, penalty: Penalty, tolerance: float, max_iterations: int
) -> Solution:
    """Iterate until the solution is within `tolerance`, or the iterations run out."""
    whole = _Objective((y.T @ x).T, float(np.vdot(y, y)), penalty)
    # The best step of ADMM grows as the penalty shrinks, over data sets of very different shapes.
    step = float(np.clip(np.abs(whole.covariances).max() / (4 * penalty.lambda_d), 0.5, 1e4))
    coefficients, descent, iterations = np.zeros(whole.covariances.shape), whole.covariances, 0
    while True:
        found = whole.assess(coefficients, descent, iterations)
        if found.within(tolerance) or iterations >= max_iterations:
            return found
        chosen, complete = _working_set(coefficients, penalty.dual_norm(descent))
        columns = x.take(chosen, axis=1)
        part = _Objective(whole.covariances[chosen], whole.total, penalty)
        # While features are still joining, a rough answer tells well enough which.
        goal = tolerance / 2 if complete else max(tolerance / 2, found.gap / 10)
        inner = _admm(columns, part, coefficients[chosen], step, goal, max_iterations - iterations)
        coefficients[chosen] = inner.coefficients
        iterations += inner.iterations
        descent = ((y - columns @ inner.coefficients).T @ x).T


@dataclass(frozen=True)
class _Objective:
    """`covariances` is X'Y, and `total` is |Y|^2."""

    covariances: FloatArray
    total: float
    penalty: Penalty

    def assess(self, coefficients: FloatArray, descent: FloatArray, iterations: int) -> Solution:
        """The objective and duality gap at C. `descent` is the negative gradient, X'(Y - X C)."""
        error = max(0.0, self.total - float(np.vdot(coefficients, self.covariances + descent)))
        cost = self.penalty.value(coefficients)
        # Scaled down until no feature's dual norm is above 1, the residual is dual feasible.
        top = max(1.0, float(self.penalty.dual_norm(descent).max()))
        gap = (1 - 1 / top) ** 2 * error / 2 + cost - float(np.vdot(descent, coefficients)) / top
        objective = error / 2 + cost
        share = max(0.0, gap) / (objective or 1)
        return Solution(coefficients, objective, share, top - 1, error, iterations)


def _working_set(coefficients: FloatArray, dual_norm: FloatArray) -> tuple[IntArray, bool]:
    """The features in use and the best of the rest; and whether no other is waiting to join."""
    used = np.count_nonzero(coefficients, axis=1) > 0
    n_used, n_waiting = int(used.sum()), int(((dual_norm > 1) & ~used).sum())
    size = n_used + max(_SPARE_FEATURES, min(n_used, n_waiting))
    if size >= len(used):
        return np.arange(len(used)), True
    best = np.argpartition(np.where(used, np.inf, dual_norm), -size)[-size:]
    return np.sort(best), n_waiting == 0


def _admm(
    x: FloatArray, part: _Objective, start: FloatArray, step: float, goal: float, most: int
) -> Solution:
    gram, ridge = _operators(x, step)
    pull, descent = step * part.covariances, part.covariances - gram(start)
    # One array is ADMM's whole state: the sparse iterate plus the scaled dual variable.
    state: FloatArray = (
        start + step * descent / np.maximum(1, part.penalty.dual_norm(descent))[:, None]
    )
    anderson, iterations = Anderson(state.size), 0
    while True:
        iterations += 1
        sparse = part.penalty.prox(state, step)
        if iterations % _CHECK_EVERY == 0 or iterations == most:
            found = part.assess(sparse, part.covariances - gram(sparse), iterations)
            if found.within(goal) or iterations == most:
                return found
        move = _OVER_RELAXATION * (ridge(pull + 2 * sparse - state) - sparse)
        state = anderson.advance(state, move)


def _operators(x: FloatArray, step: float) -> tuple[_Map, _Map]:
    """Multiplication by X'X and by the inverse of I + step X'X, through X's shorter side."""
    n_rows, n_features = x.shape
    if n_features <= n_rows:
        gram = x.T @ x
        inverse = _inverse(np.eye(n_features) + step * gram)
        return gram.dot, inverse.dot
    inverse = _inverse(np.eye(n_rows) / step + x @ x.T)
    return lambda c: x.T @ (x @ c), lambda c: c - x.T @ (inverse @ (x @ c))


def _inverse(positive_definite: FloatArray) -> FloatArray:
    """By Cholesky's factor, which is a third of the work of a general inverse."""
    from scipy.linalg import lapack  # Listing the plugins must not wait for it.

    upper = lapack.dpotri(lapack.dpotrf(positive_definite)[0], overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T
