"""Statistics that evaluation and models share, as functions of arrays."""

from pythae_bf.stats.conditions import condition_effects
from pythae_bf.stats.correlations import (
    WINSOR_LIMIT,
    correlation_sizes,
    pairwise_correlations,
    ranks,
)
from pythae_bf.stats.depth import size_factors
from pythae_bf.stats.duplicates import repeats_by_chance, row_codes, tie_chances
from pythae_bf.stats.factor_model import FactorModel
from pythae_bf.stats.spectrum import Spectrum, interpolated

__all__ = [
    "WINSOR_LIMIT",
    "FactorModel",
    "Spectrum",
    "condition_effects",
    "correlation_sizes",
    "interpolated",
    "pairwise_correlations",
    "ranks",
    "repeats_by_chance",
    "row_codes",
    "size_factors",
    "tie_chances",
]
