"""Factor analysis of a table with missing cells, from the observed ones alone.

Where items are missing by design, means in the gaps make each form look like a factor of its own.
So the factor model is fitted to the pairs of columns that were seen together, and the gaps are
drawn from it: one proper imputation (Rubin 1987), on which any method for whole tables can run.
"""

import numpy as np
from scipy import linalg

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.models.additive_vae.factor_analysis.extraction import (
    LEAST_UNIQUENESS,
    most_directions,
    tracy_widom_threshold,
)

MOST_FEATURES = 2000
"""Beyond this the pairs are too many, and gaps take their column's mean."""
_SPARE = 6
# Filling needs a square of this size for each row with a gap.
_MOST_DIRECTIONS = 64
_STEPS = 200
_TOLERANCE = 1e-3


def completed(x: FloatArray, rng: np.random.Generator) -> FloatArray:
    """`x` with a draw from the factor model in each NaN. Its columns are standardised."""
    seen = ~np.isnan(x)
    if seen.all():
        return x
    if x.shape[1] > MOST_FEATURES:
        return np.nan_to_num(x)
    x = np.nan_to_num(x)
    loadings = pairwise_loadings(x, seen, rng)
    variance = (x**2).sum(axis=0) / seen.sum(axis=0).clip(1)
    noise = (variance - (loadings**2).sum(axis=1)).clip(LEAST_UNIQUENESS)
    rows, count = np.flatnonzero(~seen.all(axis=1)), loadings.shape[1]

    weights = seen[rows] / noise
    products = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), count**2)
    covariance = np.linalg.inv(
        (weights @ products).reshape(len(rows), count, count) + np.eye(count)
    )
    z = covariance @ ((x[rows] * weights) @ loadings)[..., None]
    z += np.linalg.cholesky(covariance) @ rng.standard_normal(z.shape)
    drawn = z[..., 0] @ loadings.T + np.sqrt(noise) * rng.standard_normal(weights.shape)
    x[rows] = np.where(seen[rows], x[rows], drawn * (variance > 0))
    return x


def pairwise_loadings(x: FloatArray, seen: BoolArray, rng: np.random.Generator) -> FloatArray:
    """Unrotated loadings, (features, directions), of `x`, which is 0 where it is not `seen`.

    Each correlation is scaled as independent gaps would scale it, which leaves its sampling error
    that of a whole table. Where a pair was seen together less often than that, the model stands in
    for the rest. Directions are admitted in turn, since until the model has them, the pairs that
    it stands in for are too weak and show a direction that is not there.
    """
    rows, features = x.shape
    together = seen.T.astype(float) @ seen
    share = (together.diagonal() / rows).clip(1 / rows)
    independent = np.outer(share, share)
    scaled = x.T @ x / together.clip(1) * np.sqrt(independent)
    np.fill_diagonal(scaled, 1)
    lacking = (1 - together / (rows * independent)).clip(0)

    most = min(most_directions(rows, features), _MOST_DIRECTIONS)
    loadings, noise = np.zeros((features, 0)), np.ones(features)
    subspace, count = np.zeros((features, 0)), 0
    while True:
        width = min(count + _SPARE, features)
        subspace = np.hstack([subspace, rng.standard_normal((features, width - subspace.shape[1]))])
        for step in range(_STEPS):
            filled = scaled + lacking * (loadings @ loadings.T - scaled)
            whitened = filled / np.sqrt(np.outer(noise, noise))
            subspace = linalg.qr(whitened @ (whitened @ subspace), mode="economic")[0]
            values, turn = linalg.eigh(subspace.T @ whitened @ subspace)
            values, subspace = values[::-1], subspace @ turn[:, ::-1]
            loadings = (subspace * np.sqrt(noise[:, None] * (values - 1).clip(0)))[:, :count]
            # A column's gaps are noise on this scale.
            before = noise
            noise = (1 - (loadings**2).sum(axis=1)).clip(1 - share + LEAST_UNIQUENESS)
            if step > 2 and np.abs(noise - before).max() < _TOLERANCE:
                break
        taken, spare = np.arange(count, width), values[count:]
        if count >= most or not len(spare):
            break
        chance = tracy_widom_threshold(rows - taken, features - taken) * rows / (rows - taken)
        # What is lacking can feign a direction of at most this share of the next real one.
        admitted = (spare > chance) & (spare - 1 >= lacking.max() * (spare[0] - 1))
        if not admitted[0]:
            break
        count = min(count + int(np.argmin([*admitted, False])), most)
    return loadings / np.sqrt(share)[:, None]
