"""LSSI of a study, with its interval and its level under the permutation null."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from pythae_bf.api import FloatArray, lssi
from pythae_bf.results.format import LssiParts

_RESAMPLES, _MOST_ENTRIES = (40, 200), 10_000_000


def separation_summary(
    matrices: FloatArray, informative: Sequence[int], k_max: int, null: Sequence[FloatArray]
) -> dict[str, Any]:
    """The LSSI fields of an `EvaluatorResult`, from aligned (seeds, latents, features).

    The `null` matrices are scored at the study's own `k_max`: at theirs, which is mostly 0,
    they would score 0 and say nothing about how far LSSI flatters.
    """
    mean = matrices.mean(axis=0)
    parts = asdict(lssi(mean, k_max))
    value = parts.pop("value")
    return {
        "matrix": mean,
        "k_max": k_max,
        "lssi": value,
        "lssi_parts": LssiParts(**parts),
        "lssi_info": lssi(mean, k_max, rows=informative).value,
        "lssi_interval": _bootstrap_interval(matrices, k_max, value) if len(matrices) > 1 else None,
        "lssi_reference": np.mean([lssi(m, k_max).value for m in null]) if null else None,
        "lssi_by_seed": [lssi(matrix, k_max).value for matrix in matrices],
    }


def _bootstrap_interval(matrices: FloatArray, k_max: int, value: float) -> tuple[float, float]:
    """The 95% percentile interval over bootstrap samples of the seeds, widened to hold `value`.

    A bootstrap sample averages fewer distinct seeds than the study does, which can put nearly all
    of them to one side of it.
    """
    count, resamples = len(matrices), np.clip(_MOST_ENTRIES // matrices[0].size, *_RESAMPLES)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    distinct, times = np.unique(draws, axis=0, return_counts=True)
    values = [lssi(np.tensordot(weights, matrices, axes=1), k_max).value for weights in distinct]
    low, high = np.quantile(np.repeat(values, times), [0.025, 0.975])
    return min(float(low), value), max(float(high), value)
