"""The usual tools. Each gives a draw's scores, for a count that it is told or, with None, finds."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.decomposition import NMF, FactorAnalysis, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize, scale

from pythae_bf.api import FloatArray
from pythae_bf.recovery.families import Draw
from pythae_bf.recovery.psych import factor_analysis

_PERMUTATIONS = 20


def varimax(drawn: Draw, count: int | None) -> FloatArray:
    return _linear(_varimax, _standardised(drawn.table, drawn), count)


def fastica(drawn: Draw, count: int | None) -> FloatArray:
    return _linear(_fastica, _standardised(drawn.table, drawn), count)


def oblimin(drawn: Draw, count: int | None) -> FloatArray:
    return _linear(_oblimin, _standardised(drawn.table, drawn), count)


def normalised_varimax(drawn: Draw, count: int | None) -> FloatArray:
    return _linear(_varimax, _standardised(np.log1p(_at_median_depth(drawn.table)), drawn), count)


def nmf(drawn: Draw, count: int | None) -> FloatArray:
    """With one more component than the count, for the level that all rows share."""
    x = _at_median_depth(drawn.table)
    x = np.log1p(x * x.mean(axis=0) / _batch_means(x, drawn).clip(1e-12))
    model = NMF((count or 0) + 1, init="nndsvda", max_iter=500, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit_transform(scale(x, with_mean=False))


def psych(drawn: Draw, count: int | None) -> FloatArray:
    x = drawn.table
    if drawn.conditions is not None:
        x = x - _batch_means(x, drawn)
    _, weights = factor_analysis(x, drawn.types or ["continuous"] * x.shape[1], count)
    return np.nan_to_num(scale(x)) @ weights


def parallel_analysis(x: FloatArray) -> int:
    """Horn's count: leading eigenvalues above their 95th percentile under the permutation null."""

    def spectrum(table: FloatArray) -> FloatArray:
        tall = table if len(table) >= table.shape[1] else table.T
        return np.linalg.eigvalsh(tall.T @ tall)[::-1]

    rng = np.random.default_rng(0)
    chance = np.quantile(
        [spectrum(rng.permuted(x, axis=0)) for _ in range(_PERMUTATIONS)], 0.95, axis=0
    )
    return int(np.argmin(np.append(spectrum(x) > chance, False)))


def oblimin_rotation(loadings: FloatArray) -> FloatArray:
    """Direct quartimin (Jennrich and Sampson, 1966): the oblique factors' axes, as columns."""
    count = loadings.shape[1]

    def criterion(flat: FloatArray) -> tuple[float, FloatArray]:
        lengths = np.linalg.norm(flat.reshape(count, count), axis=0)
        axes = flat.reshape(count, count) / lengths
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        gradient -= axes * (axes * gradient).sum(axis=0)
        return (pattern**2 * others).sum() / 4, (gradient / lengths).ravel()

    best = minimize(criterion, np.eye(count).ravel(), jac=True, method="BFGS").x
    return normalize(best.reshape(count, count), axis=0)


def _varimax(x: FloatArray, count: int) -> FloatArray:
    return FactorAnalysis(count, rotation="varimax", random_state=0).fit_transform(x)


def _fastica(x: FloatArray, count: int) -> FloatArray:
    return FastICA(count, random_state=0).fit_transform(x)


def _oblimin(x: FloatArray, count: int) -> FloatArray:
    model = FactorAnalysis(count, rotation="varimax", random_state=0).fit(x)
    return model.transform(x) @ oblimin_rotation(model.components_.T)


def _linear(fit: Callable[[FloatArray, int], Any], x: FloatArray, count: int | None) -> FloatArray:
    count = parallel_analysis(x) if count is None else count
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit(x, count) if count else x[:, :0]


def _standardised(x: FloatArray, drawn: Draw) -> FloatArray:
    return np.nan_to_num(scale(x if drawn.conditions is None else x - _batch_means(x, drawn)))


def _batch_means(x: FloatArray, drawn: Draw) -> FloatArray:
    """For each row, the mean of the rows that have its conditions."""
    given = drawn.conditions
    batches = np.zeros(len(x)) if given is None else [given[name] for name in given]
    return pd.DataFrame(x).groupby(batches, observed=True).transform("mean").to_numpy()


def _at_median_depth(counts: FloatArray) -> FloatArray:
    return normalize(counts, "l1") * np.median(counts.sum(axis=1))
