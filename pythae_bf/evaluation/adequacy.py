"""The classical checks of a correlation matrix: whether it suits factors, and what they leave."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from pythae_bf.api import FloatArray
from pythae_bf.results.format import Adequacy, Residual, ResidualFit
from pythae_bf.stats import FactorModel, pairwise_correlations

_SINGULAR = 1e-8
_MOST_RESIDUALS = 10


def adequacy(correlations: FloatArray, rows: int, independent: bool) -> Adequacy | None:
    """The Kaiser-Meyer-Olkin index and Bartlett's test. None for a matrix that has no inverse."""
    size = len(correlations)
    if size < 2 or np.isnan(correlations).any():
        return None
    eigenvalues = np.linalg.eigvalsh(correlations)
    if eigenvalues[0] < _SINGULAR:
        return None
    inverse, others = np.linalg.inv(correlations), 1 - np.eye(size)
    partial = inverse**2 / np.outer(inverse.diagonal(), inverse.diagonal())
    shared, direct = ((squares * others).sum() for squares in (correlations**2, partial))
    statistic = -(rows - 1 - (2 * size + 5) / 6) * np.log(eigenvalues).sum()
    freedom = size * (size - 1) // 2
    return Adequacy(
        rows=rows,
        kmo=shared / ((shared + direct) or 1),
        chi_squared=statistic,
        degrees_of_freedom=freedom,
        p_value=chdtrc(freedom, max(statistic, 0)) if independent else None,
    )


def omega(correlations: FloatArray, loadings: FloatArray) -> float | None:
    """McDonald's omega total of the features whose `loadings` are not 0, all keyed one way."""
    size = len(items := np.flatnonzero(loadings))
    keys = np.sign(loadings[items])
    keyed = correlations[np.ix_(items, items)] * np.outer(keys, keys)
    if size < 2 or not keyed.sum() > size:
        return None
    typical = np.sqrt(max((keyed.sum() - size) / (size * (size - 1)), 0.01))
    start = FactorModel.starting_at(np.full((size, 1), typical), np.ones(size, bool))
    return float(1 - start.fitted(keyed).uniqueness.sum() / keyed.sum())


def residual_fit(
    x: FloatArray, implied: FloatArray, features: Sequence[str], held_out: bool
) -> ResidualFit | None:
    """How far the correlations of `x` are from the `implied` ones, over all pairs."""
    pairs = np.triu_indices(len(implied), 1)
    residuals = (pairwise_correlations(x) - implied)[pairs]
    known = np.flatnonzero(np.isfinite(residuals))
    if not len(known):
        return None
    largest = known[np.argsort(-np.abs(residuals[known]), kind="stable")[:_MOST_RESIDUALS]]
    return ResidualFit(
        rows=len(x),
        held_out=held_out,
        rms=np.sqrt(np.mean(residuals[known] ** 2)),
        largest=[
            Residual(first=features[pairs[0][i]], second=features[pairs[1][i]], value=residuals[i])
            for i in largest
        ],
    )
