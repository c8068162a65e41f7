"""How often the 95% intervals hold the population's loadings and factor correlations.

    python benchmarks/intervals.py [--tables N] [DESIGN ...]

The population's loadings are the standardised pattern, and an item's are those of its normal
variable. The design "diffuse" has no loading of 0 to pin the axes, so its truth is what a study of
20,000 rows gives.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

import pythae_bf as bf
from pythae_bf.errors import StudyWarning

ROWS, FACTORS, EACH = 600, 3, 6
CORRELATIONS = 0.3 + 0.7 * np.eye(FACTORS)
PATTERN = np.kron(np.eye(FACTORS), np.linspace(0.8, 0.5, EACH)[:, None])
PATTERN[[4, 10, 16], [1, 2, 0]] = 0.3, 0.15, -0.2
NOISE = 1 - np.diag(PATTERN @ CORRELATIONS @ PATTERN.T)
DIFFUSE = np.where(PATTERN == 0, np.random.default_rng(0).uniform(-0.15, 0.25, PATTERN.shape), 0)
CUTS = {"ordinal": [-1.3, -0.5, 0.3, 1.1], "binary": [0.0]}
EASE = np.resize([-0.5, 0, 0.5, 0.2], len(NOISE))
DESIGNS = (
    "normal",
    "large",
    "skewed",
    "missing",
    "groups",
    "series",
    "ordinal",
    "binary",
    "diffuse",
)
QUICK = {"seeds": 1, "reference": {"runs": 0}, "evaluators": {"fvh_lt": {"steps": 5}}, "jobs": 1}


def draw(design, rows, rng):
    """Standard normal columns, or skewed ones, with the design's dependence between rows."""
    size = rows, FACTORS + len(NOISE)
    values = (rng.chisquare(4, size) - 4) / 8**0.5 if design == "skewed" else rng.normal(size=size)
    if design == "groups":
        values = (values + rng.normal(size=size)[np.arange(rows) // 6]) / 2**0.5
    if design == "series":
        values = lfilter([0.8], [1, -0.6], values, axis=0)
    return values[:, :FACTORS], values[:, FACTORS:]


def study_of(design, rows, seed):
    rng = np.random.default_rng(seed)
    z, noise = draw(design, rows, rng)
    pattern = PATTERN + DIFFUSE * (design == "diffuse")
    x = z @ np.linalg.cholesky(CORRELATIONS).T @ pattern.T + noise * NOISE**0.5
    if design in CUTS:
        x = np.digitize(x + EASE, CUTS[design])
    if design == "missing":
        x[rng.random(x.shape) < 0.1] = np.nan
    table, data = pd.DataFrame(x).add_prefix("q"), {}
    if design == "groups":
        table, data = table.assign(person=np.arange(rows) // 6), {"group": "person"}
    return bf.run(table, data=data, **QUICK)


def matched(study):
    """The study's names of the design's factors, and their signs."""
    loadings = study.loadings.iloc[study.informative]
    products = PATTERN.T @ loadings.to_numpy().T
    order = linear_sum_assignment(-np.abs(products))[1]
    return loadings.index[order], np.sign(products[range(FACTORS), order])


def estimand(design):
    """The loadings as (factors, features), and the factors' correlations."""
    if design != "diffuse":
        return PATTERN.T, CORRELATIONS
    study = study_of(design, 20_000, seed=10**6)
    names, signs = matched(study)
    order = study.factors.index.get_indexer(names)
    correlations = study.results.intervals.correlations[np.ix_(order, order)]
    loadings = study.loadings.loc[names].to_numpy()
    return loadings * signs[:, None], correlations * np.outer(signs, signs)


def coverage(design, tables):
    (truth, phi), loadings, correlations, widths = estimand(design), [], [], []
    for seed in range(tables):
        study = study_of(design, 5000 if design == "large" else ROWS, seed)
        if len(study.informative) != FACTORS or study.loading_intervals is None:
            continue
        names, signs = matched(study)
        low, high = (
            study.loading_intervals.pivot(index="latent", columns="feature", values=end)
            .loc[names, study.features]
            .to_numpy()
            for end in ("low", "high")
        )
        loadings.append((low <= truth * signs[:, None]) & (truth * signs[:, None] <= high))
        widths.append((high - low).mean())
        true = pd.DataFrame(phi * np.outer(signs, signs), names, names)
        for pair in study.correlation_intervals.itertuples():
            correlations.append(pair.low <= true.at[pair.latent, pair.other] <= pair.high)
    held, size = np.mean(loadings, axis=0), np.abs(PATTERN.T)
    return {
        "tables": len(loadings),
        "all": held.mean(),
        "main": held[size >= 0.5].mean(),
        "cross": held[(size > 0) & (size < 0.5)].mean(),
        "zero": held[size == 0].mean(),
        "correlations": np.mean(correlations),
        "width": np.mean(widths),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=DESIGNS)
    parser.add_argument("--tables", type=int, default=30)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", StudyWarning)
    for name in arguments.designs:
        found = coverage(name, arguments.tables)
        print(name, *(f"{key} {value:.3g}" for key, value in found.items()), sep="  ", flush=True)
