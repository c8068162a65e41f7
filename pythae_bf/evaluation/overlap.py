"""Weights under which groups have the same distribution of one factor.

A feature that follows the factor along a curve then has the same slope in all of them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.evaluation.multigroup import GroupModel, Sample

_STEEPEST = 50


def overlap_weights(
    model: GroupModel, samples: Sequence[Sample], factor: int, groups: IntArray
) -> dict[int, FloatArray]:
    """The rows' weights, for each of the `groups` whose rows are known.

    The scores are posterior means given the row's group. Scores that ignore the group regress to
    different means, so rows that are matched on those would still differ in the factor.
    """
    loadings, noise = model.loadings.mean(axis=0), model.noise.mean(axis=0)
    locations = np.array([samples[g].means for g in groups]).T / np.sqrt(noise)[:, None]
    means = np.linalg.lstsq(loadings / np.sqrt(noise)[:, None], locations, rcond=None)[0][factor]
    scores, spreads = {}, []
    for g, mean in zip(groups.tolist(), means, strict=True):
        shared = model.loadings[g] @ model.covariances[g]
        implied = shared @ model.loadings[g].T + np.diag(model.noise[g])
        regression = np.linalg.solve(implied, shared[:, factor])
        spreads.append(np.sqrt(regression @ shared[:, factor]))
        if (x := samples[g].x) is not None:
            scores[g] = mean + np.nan_to_num(x) @ regression
    if len(scores) < len(groups):  # The first sample has no rows to weigh, so it is the target.
        centre, spread = means[0], spreads[0]
    else:
        centre, spread = _overlap(means, np.array(spreads), [samples[g].size for g in groups])
    return {g: _balanced((own - centre) / spread, samples[g].weights) for g, own in scores.items()}


def _overlap(means: FloatArray, spreads: FloatArray, sizes: Sequence[float]) -> tuple[float, float]:
    """The mean and standard deviation of the harmonic mean of the groups' normal densities."""
    grid = np.linspace((means - 4 * spreads).min(), (means + 4 * spreads).max(), 400)
    logs = np.log(sizes / spreads) - ((grid[:, None] - means) / spreads) ** 2 / 2
    density = special.softmax(-special.logsumexp(-logs, axis=1))
    centre = density @ grid
    return centre, max(np.sqrt(density @ (grid - centre) ** 2), grid[1] - grid[0])


def _balanced(scores: FloatArray, weights: FloatArray | None) -> FloatArray:
    """The most even weights that give the scores mean 0 and variance 1 (entropy balancing).

    They multiply the rows' own `weights`. Where none can do that, a row or two get all the weight.
    """
    moments = np.column_stack([scores, scores**2 - 1])

    def dual(tilt: FloatArray) -> tuple[float, FloatArray]:
        logs = moments @ tilt
        shares = np.exp(logs - logs.max()) * weights
        return np.log(shares.sum()) + logs.max(), shares @ moments / shares.sum()

    bounds = [(-_STEEPEST, _STEEPEST)] * 2
    return special.softmax(
        moments @ optimize.minimize(dual, np.zeros(2), jac=True, bounds=bounds).x
    )
