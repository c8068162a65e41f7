"""Correlations of yes/no and rated items, freed of what their thresholds add.

An item is a step function of a normal variable. In Hermite polynomials, two items then correlate at
r = sum_k a_k b_k rho^k, where rho is their polychoric correlation. The first term has the factor
structure of rho. The others make items of like difficulty look like a factor of their own. As in
McDonald's (1967) harmonic factor analysis, they are worked out from the fitted rho, which a pair of
rare items could not give by itself.
"""

import numpy as np
from scipy.special import factorial, ndtri

from pythae_bf.api import FloatArray

_TERMS = 10
_LARGEST_RHO = 0.95
_FIRST_STEPS = 3


def hermite_coefficients(cells: FloatArray) -> FloatArray:
    """(terms,): a standardised item's correlation with each Hermite polynomial of its variable."""
    levels, counts = np.unique(cells, return_counts=True)
    if len(levels) < 2:
        return continuous_coefficients()
    thresholds, degrees = ndtri(counts.cumsum()[:-1] / len(cells)), np.arange(1, _TERMS + 1)
    density = np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)
    steps = np.diff(levels) / cells.std() * density
    return (
        steps
        @ np.polynomial.hermite_e.hermevander(thresholds, _TERMS - 1)
        / factorial(degrees) ** 0.5
    )


def continuous_coefficients() -> FloatArray:
    """Those of a column that is the variable itself."""
    return np.eye(_TERMS)[0]


def first_terms(
    correlations: FloatArray, loadings: FloatArray, coefficients: FloatArray, corrected: bool
) -> FloatArray:
    """The first terms of `correlations`, by a step of Newton's method from the fitted rho.

    The `loadings` are orthogonal, and were fitted to such terms if `corrected`, or else to the
    correlations themselves. `coefficients` is (features, terms).
    """
    first, fitted = np.outer(coefficients[:, 0], coefficients[:, 0]), loadings @ loadings.T

    def step(rho: FloatArray, target: FloatArray) -> FloatArray:
        rho = rho.clip(-_LARGEST_RHO, _LARGEST_RHO)
        series, slope = np.zeros((2, *rho.shape))
        for a in coefficients.T[::-1]:
            slope = slope * rho + (inner := series + np.outer(a, a))
            series = inner * rho
        # Where the series is flat, as for two rare items that are opposed, the data says little.
        return rho + (target - series) / np.maximum(slope, first)

    rho: FloatArray = fitted / first
    for _ in range(0 if corrected else _FIRST_STEPS):
        rho = step(rho, fitted)
    terms = first * step(rho, correlations)
    np.fill_diagonal(terms, correlations.diagonal())
    return terms
