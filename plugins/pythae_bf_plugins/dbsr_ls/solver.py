"""Chooses the method that minimises DBSR-LS's objective.

X is (rows, features) with columns of length 1 or 0, Y is (rows, latents), and the coefficients are
(features, latents).
"""

from dataclasses import replace

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf_plugins.dbsr_ls.admm import admm
from pythae_bf_plugins.dbsr_ls.fista import fista
from pythae_bf_plugins.dbsr_ls.objective import LinearMap, Objective, Solution
from pythae_bf_plugins.dbsr_ls.penalty import Penalty

# Up to this condition number, gradient steps converge in a few dozen iterations.
_WELL_CONDITIONED = 100
# Forming X'X costs as much as one step for every four features per latent.
_FEATURES_PER_LATENT = 100


def solve(
    x: FloatArray,
    y: FloatArray,
    covariances: FloatArray,
    penalty: Penalty,
    ridge: float,
    tolerance: float,
    most: int,
) -> Solution:
    """Iterate until the solution is within `tolerance`, or `most` times. `covariances` is X'Y."""
    varies = y.any(axis=0)
    if varies.any() and not varies.all():  # a constant latent's coefficients are 0
        found = solve(x, y[:, varies], covariances[:, varies], penalty, ridge, tolerance, most)
        coefficients = np.zeros(covariances.shape)
        coefficients[:, varies] = found.coefficients
        return replace(found, coefficients=coefficients)
    objective = Objective(covariances, float(np.vdot(y, y)), penalty, ridge)
    curvature = max(1.0, explained_features(covariances, y))
    if curvature <= _WELL_CONDITIONED * ridge:
        return fista(_gram(x, y.shape[1]), objective, curvature, tolerance, most)
    # The best step of ADMM grows as the penalty shrinks, over data sets of very different shapes.
    step = float(np.clip(np.abs(covariances).max() / (4 * penalty.lambda_d), 0.5, 1e4))
    return admm(x, y, objective, step, tolerance, most)


def explained_features(covariances: FloatArray, y: FloatArray) -> float:
    """The largest sum of a latent's squared correlations with the features.

    For a latent that follows the strongest factor, it is near the largest eigenvalue of X'X. Each
    is measured against the widest latent's variance, so that one out of use counts for nothing.
    """
    widest = float(np.einsum("ik,ik->k", y, y).max())
    return float(np.einsum("jk,jk->k", covariances, covariances).max()) / (widest or 1)


def _gram(x: FloatArray, n_latents: int) -> LinearMap:
    if x.shape[1] <= min(len(x), _FEATURES_PER_LATENT * n_latents):
        return (x.T @ x).dot
    return lambda c: ((c.T @ x.T) @ x).T
