"""The smooth functions of one latent."""

import numpy as np

from pythae_bf.api import FloatArray

_TAIL = 0.01


def spline_basis(values: FloatArray, df: int) -> FloatArray:
    """An orthonormal, centred basis of natural cubic splines in `values`, as (rows, df).

    The first column is the straight line. The knots are at even quantiles, and the splines are
    level beyond the outer ones, so that no extreme row gets a curve of its own. Where the values
    are too few to bend so often, the last columns are 0.
    """
    from scipy.interpolate import CubicSpline  # Listing the plugins must not wait for it.

    basis = np.zeros((len(values), df))
    knots = _distinct(np.quantile(values, np.linspace(_TAIL, 1 - _TAIL, df + 1)))
    if len(knots) < 2:
        knots = _distinct(np.array([values.min(), values.max()]))
    if len(knots) < 2:
        return basis
    inside = values.clip(knots[0], knots[-1])
    line = inside - inside.mean()
    basis[:, 0] = line = line / np.linalg.norm(line)
    splines = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(inside)
    splines -= splines.mean(axis=0)
    bends, sizes, _ = np.linalg.svd(splines - np.outer(line, line @ splines), full_matrices=False)
    rank = min(int((sizes > 1e-8 * np.linalg.norm(splines)).sum()), df - 1)
    basis[:, 1 : 1 + rank] = bends[:, :rank]
    return basis


def _distinct(knots: FloatArray) -> FloatArray:
    """Without knots that differ by rounding alone, between which a spline would leap."""
    return knots[np.diff(knots, prepend=-np.inf) > 1e-4 * (knots[-1] - knots[0])]
