"""ADMM (Boyd et al., 2011) with Anderson acceleration, on a growing set of features.

It suits a sparse answer with little or no ridge: a strong factor gives X'X a large eigenvalue,
which slows gradient steps and not linear solves.
"""

from dataclasses import replace

import numpy as np

from pythae_bf.api import FloatArray, IntArray
from pythae_bf_plugins.dbsr_ls.anderson import Anderson
from pythae_bf_plugins.dbsr_ls.objective import LinearMap, Objective, Solution

_SPARE_FEATURES = 200
_CHECK_EVERY = 10
_OVER_RELAXATION = 1.8


def admm(
    x: FloatArray, y: FloatArray, whole: Objective, step: float, tolerance: float, most: int
) -> Solution:
    """Iterate until the solution is within `tolerance`, or `most` times."""
    coefficients, descent, iterations = np.zeros(whole.covariances.shape), whole.covariances, 0
    while True:
        found = whole.assess(coefficients, descent, iterations)
        if found.within(tolerance) or iterations >= most:
            return found
        chosen, complete = _working_set(coefficients, whole.penalty.dual_norm(descent))
        columns = x.take(chosen, axis=1)
        part = replace(whole, covariances=whole.covariances[chosen])
        # While the working set still grows, a rough solution is enough to choose the next features.
        goal = tolerance / 2 if complete else max(tolerance / 2, found.gap / 10)
        inner = _iterate(columns, part, coefficients[chosen], step, goal, most - iterations)
        coefficients[chosen] = inner.coefficients
        iterations += inner.iterations
        descent = ((y - columns @ inner.coefficients).T @ x).T


def _working_set(coefficients: FloatArray, dual_norm: FloatArray) -> tuple[IntArray, bool]:
    """The features in use and the best of the rest; and whether no other is waiting to join."""
    used = np.count_nonzero(coefficients, axis=1) > 0
    n_used, n_waiting = int(used.sum()), int(((dual_norm > 1) & ~used).sum())
    size = n_used + max(_SPARE_FEATURES, min(n_used, n_waiting))
    if size >= len(used):
        return np.arange(len(used)), True
    best = np.argpartition(np.where(used, np.inf, dual_norm), -size)[-size:]
    return np.sort(best), n_waiting == 0


def _iterate(
    x: FloatArray, part: Objective, start: FloatArray, step: float, goal: float, most: int
) -> Solution:
    gram, resolvent = _operators(x, step)
    pull, descent = step * part.covariances, part.covariances - gram(start)
    # One array is ADMM's whole state: the sparse iterate plus the scaled dual variable.
    state: FloatArray = (
        start + step * descent / np.maximum(1, part.penalty.dual_norm(descent))[:, None]
    )
    anderson, iterations = Anderson(state.size), 0
    while True:
        iterations += 1
        sparse = part.prox(state, step)
        if iterations % _CHECK_EVERY == 0 or iterations == most:
            found = part.assess(sparse, part.covariances - gram(sparse), iterations)
            if found.within(goal) or iterations == most:
                return found
        move = _OVER_RELAXATION * (resolvent(pull + 2 * sparse - state) - sparse)
        state = anderson.advance(state, move)


def _operators(x: FloatArray, step: float) -> tuple[LinearMap, LinearMap]:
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
