"""Recognising binary, ordinal and count columns by their values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.api.columns import COUNT_MATRIX_COLUMNS
from pythae_bf.data.columns.outliers import without
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.sparse import dense_columns
from pythae_bf.notices import Notice, advise

_MOST_ANSWERS = 11
"""As on a scale from 0 to 10."""
_FEWEST_ROWS = 30
_SAMPLED_CELLS, _FEWEST_SAMPLED = 500_000, 300
_DISTINCT_MAXIMA = 8
_CEILING_SHARE = 0.2
_LEAST_SKEW = 0.5
_SEQUENCED, _SPREAD = 100, 10


def undeclared_types(dataset: Dataset, declared: Mapping[str, str]) -> dict[str, str]:
    """The type of each discrete feature that the user gave none, judged on evenly spaced rows."""
    size = min(len(dataset), max(_FEWEST_SAMPLED, _SAMPLED_CELLS // len(dataset.features)))
    sample = dataset.values[np.arange(size) * len(dataset) // size]
    sample = np.asarray(without(sample, dataset.features, dataset.fences))
    found = dict(zip(dataset.features, recognise_types(sample), strict=True))
    # A category's levels are tied to each other, which a likelihood for each would not know.
    for name, (column, _) in dataset.indicators.items():
        if column in declared or len(dataset.levels[column]) > 2:
            del found[name]
    # Whoever asks for logarithms wants those modelled.
    for name in dataset.logged:
        if found.get(name) == "count":
            del found[name]
    found = {n: kind for n, kind in found.items() if kind != "continuous" and n not in declared}
    return _confirmed(found, dataset) if found and size < len(dataset) else found


def with_depth(dataset: Dataset, depth: bool | None) -> Dataset:
    """`dataset`, which now says whether the total of a row's counts is its depth.

    Sequencing and the like give very many counts, or some that are common and others that are rare.
    Symptoms or errors are counted on a few like scales, and their total is the trait.
    """
    kinds = dataset.recognised | dataset.types
    counts = np.array([kinds.get(name) == "count" for name in dataset.features])
    if counts.sum() < COUNT_MATRIX_COLUMNS:
        return dataset
    if depth is None and not (depth := bool(counts.sum() >= _SEQUENCED)):
        rare, common = np.quantile(dataset.means()[counts], [0.05, 0.95])
        depth = bool(common > _SPREAD * rare)
    finding = (
        "The total of a row's counts was taken as its depth, which is no factor."
        if depth
        else "The total of a row's counts may be a trait, so it was not taken as a depth."
    )
    advice = advise("Otherwise pass {}.", depth=not depth)
    dataset.steps.append(Notice(finding, advice, code="depth"))
    return replace(dataset, depth=depth)


def _confirmed(found: dict[str, str], dataset: Dataset) -> dict[str, str]:
    """Those of the types that no cell outside the sample contradicts."""
    kept = {}
    for part, block in dense_columns(dataset.values):
        names = dataset.features[part]
        if dataset.fences:
            block = np.asarray(without(block, names, dataset.fences))
        low, high = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)
        whole = ~(np.floor(block) < block).any(axis=0)
        two = ~((block > low) & (block < high)).any(axis=0)
        scale = whole & (high - low < 2 * _MOST_ANSWERS)
        for j, name in enumerate(names):
            kind = found.get(name)
            if kind == "count" and whole[j] and low[j] >= 0:
                kept[name] = kind
            elif kind in ("binary", "ordinal") and (two[j] or scale[j]):
                kept[name] = "binary" if two[j] else "ordinal"
    return kept


def recognise_types(sample: FloatArray) -> list[str]:
    """The type of each column of some rows, with NaN in their gaps.

    Two values are binary, and up to 11 whole numbers ordinal. A count is whole and not negative,
    skewed to the right, and varies at least about as much as Poisson's. A lone one must also reach
    0. In a matrix of counts, such as of genes, the rare columns are counts too, however few values
    they have: it is told from a long questionnaire by having no ceiling that its columns share.
    """
    types = np.full(sample.shape[1], "continuous", dtype=object)
    if len(sample) < _FEWEST_ROWS:
        return types.tolist()
    ranked = np.sort(sample, axis=0)  # NaN comes last
    levels = 1 + (np.diff(ranked, axis=0) > 0).sum(axis=0)
    low, high = ranked[0], np.fmax.reduce(sample, axis=0)
    whole = ~(np.abs(sample - np.rint(sample)) > 0).any(axis=0) & (high < 2**24)
    types[whole & (levels > 2) & (levels <= _MOST_ANSWERS) & (high - low < 2 * _MOST_ANSWERS)] = (
        "ordinal"
    )
    types[levels == 2] = "binary"

    natural = np.flatnonzero(whole & (low >= 0) & (levels > 1))
    cells = sample[:, natural].astype(np.float32)
    mean = np.nanmean(cells, axis=0)
    cells = np.where(np.isnan(cells), mean, cells)
    spread = (_skewness(cells) > _LEAST_SKEW) & (np.nanvar(sample[:, natural], axis=0) > 0.8 * mean)
    maxima = high[natural]
    if (
        len(natural) >= COUNT_MATRIX_COLUMNS
        and spread.mean() > 0.5
        and len(np.unique(maxima)) >= _DISTINCT_MAXIMA
        and (maxima == maxima.max()).mean() < _CEILING_SHARE
    ):
        types[natural] = "count"
        types[whole & (high == 0)] = "count"  # silent in these rows
    else:
        types[natural[spread & (low[natural] == 0) & (levels[natural] > _MOST_ANSWERS)]] = "count"
    return types.tolist()


def _skewness(cells: FloatArray) -> FloatArray:
    """Of each column, which must vary."""
    centred = cells - cells.mean(axis=0)
    squares = centred * centred
    return (squares * centred).mean(axis=0) / squares.mean(axis=0) ** 1.5
