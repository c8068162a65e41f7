"""Statistics that evaluation and models share, as functions of arrays."""

from pythae_bf.stats.conditions import CURVE_EVIDENCE, condition_effects
from pythae_bf.stats.correlations import (
    WINSOR_LIMIT,
    correlation_sizes,
    pairwise_correlations,
    ranks,
    standardised,
)
from pythae_bf.stats.depth import size_factors
from pythae_bf.stats.duplicates import repeats_by_chance, row_codes, tie_chances
from pythae_bf.stats.factor_model import LEAST_UNIQUENESS, FactorModel, effective_rows
from pythae_bf.stats.moments import Moments
from pythae_bf.stats.rotation import (
    general_loadings,
    geomin,
    geomin_axes,
    independent_axes,
    inverse_root,
    negentropy,
    varimax_axes,
)
from pythae_bf.stats.spectrum import Spectrum, interpolated
from pythae_bf.stats.wide_table import WideTable, least_size
from pythae_bf.stats.working_table import WorkingTable, closures

__all__ = [
    "CURVE_EVIDENCE",
    "LEAST_UNIQUENESS",
    "WINSOR_LIMIT",
    "FactorModel",
    "Moments",
    "Spectrum",
    "WideTable",
    "WorkingTable",
    "closures",
    "condition_effects",
    "correlation_sizes",
    "effective_rows",
    "general_loadings",
    "geomin",
    "geomin_axes",
    "independent_axes",
    "interpolated",
    "inverse_root",
    "least_size",
    "negentropy",
    "pairwise_correlations",
    "ranks",
    "repeats_by_chance",
    "row_codes",
    "size_factors",
    "standardised",
    "tie_chances",
    "varimax_axes",
]
