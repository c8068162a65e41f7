"""FISTA (Beck and Teboulle, 2009), with the gradient restarts of O'Donoghue and Candès (2015).

It needs no inverse and no working set, and so suits a well-conditioned problem of any density.
"""

import numpy as np

from pythae_bf_plugins.dbsr_ls.objective import LinearMap, Objective, Solution

_HEADROOM = 1.1


def fista(
    gram: LinearMap, objective: Objective, curvature: float, tolerance: float, most: int
) -> Solution:
    """Iterate until the solution is within `tolerance`, or `most` times.

    `gram` multiplies by X'X. `curvature` is a guess at its largest eigenvalue, which is raised
    whenever a step meets a larger one.
    """
    point = ahead = np.zeros_like(objective.covariances)
    descent = descent_ahead = objective.covariances
    found, run = objective.assess(point, descent, 0), 0
    for iterations in range(1, most + 1):
        if found.within(tolerance):
            break
        new = objective.prox(ahead + descent_ahead / curvature, 1 / curvature)
        new_descent = objective.covariances - gram(new)
        found, step = objective.assess(new, new_descent, iterations), new - ahead
        met = float(np.vdot(step, descent_ahead - new_descent)) / (float(np.vdot(step, step)) or 1)
        if met > _HEADROOM * curvature:
            curvature = met
            continue
        run = 0 if np.vdot(step, new - point) < 0 else run + 1
        # With a ridge the problem is strongly convex, and more momentum than this overshoots.
        root = np.sqrt(objective.ridge / (objective.ridge + curvature))
        momentum = min(run / (run + 3), (1 - root) / (1 + root))
        ahead = new + momentum * (new - point)
        descent_ahead = new_descent + momentum * (new_descent - descent)
        point, descent = new, new_descent
    return found
