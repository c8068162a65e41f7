"""Correlations of yes/no and rated items, freed of what their thresholds add.

An item is a step function of a normal variable. In Hermite polynomials, two items then correlate at
r = sum_k a_k b_k rho^k, where rho is their polychoric correlation. The first term has the factor
structure of rho. The others make items of like difficulty look like a factor of their own. As in
McDonald's (1967) harmonic factor analysis, they are worked out from the fitted rho, which a pair of
rare items could not give by itself.
"""

import numpy as np
from scipy.special import factorial, ndtri
from scipy.stats import norm

from pythae_bf.api import FloatArray

_TERMS = 10
_LARGEST_RHO = 0.95


def hermite_coefficients(cells: FloatArray) -> FloatArray:
    """(terms,): a standardised item's correlation with each Hermite polynomial of its variable."""
    levels, counts = np.unique(cells, return_counts=True)
    if len(levels) < 2:
        return continuous_coefficients()
    thresholds, degrees = ndtri(counts.cumsum()[:-1] / len(cells)), np.arange(1, _TERMS + 1)
    steps = np.diff(levels) / cells.std() * norm.pdf(thresholds)
    return (
        steps
        @ np.polynomial.hermite_e.hermevander(thresholds, _TERMS - 1)
        / factorial(degrees) ** 0.5
    )


def continuous_coefficients() -> FloatArray:
    """Those of a column that is the variable itself."""
    return np.eye(_TERMS)[0]


def threshold_effects(loadings: FloatArray, coefficients: FloatArray) -> FloatArray:
    """(features, features): the terms after the first, for features with these `loadings`.

    The loadings are orthogonal and of the items themselves. `coefficients` is (features, terms).
    """
    latent = loadings / coefficients[:, :1]
    rho = (latent @ latent.T).clip(-_LARGEST_RHO, _LARGEST_RHO)
    effects = np.zeros_like(rho)
    for a in coefficients.T[:0:-1]:
        effects = (effects + np.outer(a, a)) * rho
    np.fill_diagonal(effects, 0)
    return effects * rho
