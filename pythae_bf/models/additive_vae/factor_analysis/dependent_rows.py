"""Factor analysis of a time series or of repeated measures."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pythae_bf.api import Dependence, FloatArray
from pythae_bf.models.additive_vae.factor_analysis.extraction import Extraction, standardised
from pythae_bf.stats import WINSOR_LIMIT, Spectrum, interpolated

_FEWEST_ROWS = 4
_ROUNDS = 3


def extract_dependent(
    filled: FloatArray,
    x: FloatArray,
    dependence: Dependence,
    spent: int,
    analyse: Callable[..., Extraction],
) -> tuple[FloatArray, Extraction]:
    """The view of the table that shows more factors, and its extraction. `x` has NaN in its gaps.

    The values themselves count for only so many independent rows, and show what is slow or differs
    between subjects. Whitened, all rows count, and show what changes from one row to the next.
    """
    # The held-out blocks of a series are missing, and a jump across one is no step.
    changes = Spectrum.of(interpolated(x, dependence), dependence, blocks=True).whitened()
    views = [(filled, Spectrum.of(filled, dependence))]
    if (changes.waves > 0).sum() > _FEWEST_ROWS:
        changes = changes.take(np.flatnonzero(changes.waves))
        clipped = standardised(changes.coefficients).clip(-WINSOR_LIMIT, WINSOR_LIMIT)
        views.append((standardised(clipped), changes))
    found = []
    for view, spectrum in views:
        rows = max(min(round(spectrum.effective_rows()), len(view) - spent), _FEWEST_ROWS)
        found.append((view, analyse(view, spent=len(view) - rows)))
    return max(found, key=lambda one: one[1].count)


def generalised_slopes(
    x: FloatArray, scores: FloatArray, dependence: Dependence
) -> tuple[FloatArray, float]:
    """(factors, features) by generalised least squares, and the design effect of the ordinary.

    Slow scores correlate by chance with any slow noise, which ordinary slopes would take up.
    """
    cells = Spectrum.of(interpolated(x, dependence), dependence)
    terms, weights = Spectrum.of(scores, dependence), np.ones((len(x), 1))
    for _ in range(_ROUNDS):
        slopes = np.linalg.lstsq(terms.coefficients * weights, cells.coefficients * weights, None)[
            0
        ]
        noise = replace(cells, coefficients=cells.coefficients - terms.coefficients @ slopes)
        variances = noise.variances().mean(axis=1)
        weights = variances.clip(1e-3)[cells.bands, None] ** -0.5
    effect = np.bincount(cells.bands) @ (variances * terms.variances().mean(axis=1)) / len(x)
    return slopes, max(float(effect), 1.0)
