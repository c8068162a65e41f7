"""The classical checks of a correlation matrix: whether it suits factors, and what they leave."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from pythae_bf.api import FloatArray
from pythae_bf.results.format import Adequacy, Residual, ResidualFit
from pythae_bf.stats import general_loadings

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
    # Two items do not identify a factor, and are taken to load alike.
    own = general_loadings(keyed) if size > 2 else np.full(2, np.sqrt(keyed[0, 1]))
    return float(1 - (1 - own**2).sum() / keyed.sum())


def residual_fit(matrix: FloatArray, features: Sequence[str], rows: int) -> ResidualFit | None:
    """The size of the residual correlations, and the largest of them."""
    pairs = np.triu_indices(len(matrix), 1)
    if not len(residuals := matrix[pairs]):
        return None
    largest = np.argsort(-np.abs(residuals), kind="stable")[:_MOST_RESIDUALS]
    return ResidualFit(
        rows=rows,
        held_out=False,
        rms=np.sqrt(np.mean(residuals**2)),
        largest=[
            Residual(first=features[pairs[0][i]], second=features[pairs[1][i]], value=residuals[i])
            for i in largest
        ],
    )
