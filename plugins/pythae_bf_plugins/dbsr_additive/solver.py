"""Fits the curves. Each feature has a regression of its own, and all have one design matrix."""

from functools import partial

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf_plugins.dbsr_additive.penalty import CurvePenalty
from pythae_bf_plugins.dbsr_ls.fista import fista
from pythae_bf_plugins.dbsr_ls.objective import Objective, Solution

# Few enough for the arrays of a batch of features to stay in the processor's cache.
_COEFFICIENTS_AT_ONCE = 2**15


def fit_curves(
    gram: FloatArray,
    covariances: FloatArray,
    n_varying: int,
    penalty: CurvePenalty,
    tolerance: float,
    most: int,
) -> Solution:
    """`covariances` is (features, latents, splines), for features of length 1 or 0.

    The gap, the violation and the iterations are those of the worst batch.
    """
    # For the other features no curve outweighs its penalty, so their coefficients are all 0.
    fitted = np.flatnonzero(penalty.dual_norm(covariances) > 1)
    curvature = max(1.0, float(np.linalg.eigvalsh(gram)[-1]))
    curves, parts = np.zeros(covariances.shape), []
    for batch in np.array_split(fitted, 1 + len(fitted) * len(gram) // _COEFFICIENTS_AT_ONCE):
        objective = Objective(covariances[batch], len(batch), penalty)
        parts.append(fista(partial(times, gram), objective, curvature, tolerance, most))
        curves[batch] = parts[-1].coefficients
    n_empty = n_varying - len(fitted)
    return Solution(
        curves,
        objective=n_empty / 2 + sum(part.objective for part in parts),
        gap=max(part.gap for part in parts),
        violation=max(part.violation for part in parts),
        squared_error=n_empty + sum(part.squared_error for part in parts),
        iterations=max(part.iterations for part in parts),
    )


def times(gram: FloatArray, curves: FloatArray) -> FloatArray:
    return (curves.reshape(-1, len(gram)) @ gram).reshape(curves.shape)
