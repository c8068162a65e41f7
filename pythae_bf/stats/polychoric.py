"""Polychoric correlations of yes/no and rated items, from their Pearson correlations.

An item is a step function of a normal variable. In Hermite polynomials, two items then correlate at
r = sum_k a_k b_k rho^k, where rho is their polychoric correlation. The terms after the first make
items of like difficulty look like a factor of their own. As in McDonald's (1967) harmonic factor
analysis, they are worked out at the fitted rho, which a pair of rare items could not give alone.
"""

import numpy as np
from scipy.special import factorial, ndtri

from pythae_bf.api import FloatArray

TERMS = 10
_LARGEST_RHO = 0.95


def hermite_coefficients(cells: FloatArray, weights: FloatArray) -> FloatArray:
    """(terms,): a standardised item's correlation with each Hermite polynomial of its variable."""
    levels, codes = np.unique(cells, return_inverse=True)
    if len(levels) < 2:
        return np.eye(TERMS)[0]
    shares = np.bincount(codes, weights) / weights.sum()
    thresholds, degrees = ndtri(shares.cumsum()[:-1]), np.arange(1, TERMS + 1)
    density = np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)
    steps = np.diff(levels) / np.sqrt(shares @ (levels - shares @ levels) ** 2) * density
    polynomials = np.polynomial.hermite_e.hermevander(thresholds, TERMS - 1)
    return steps @ polynomials / factorial(degrees) ** 0.5


def polychoric(pearson: FloatArray, fitted: FloatArray, coefficients: FloatArray) -> FloatArray:
    """One step of Newton's method from the `fitted` rho. `coefficients` is (features, terms)."""
    rho = fitted.clip(-_LARGEST_RHO, _LARGEST_RHO)
    series, slope = np.zeros((2, *rho.shape))
    for a in coefficients.T[::-1]:
        slope = slope * rho + (inner := series + np.outer(a, a))
        series = inner * rho
    # Where the series is flat, as for two rare items that are opposed, the data says little.
    least = np.outer(coefficients[:, 0], coefficients[:, 0])
    return rho + (pearson - series) / np.maximum(slope, least)
