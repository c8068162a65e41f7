"""Recognising binary, ordinal and count columns by their values."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.api.columns import COUNT_MATRIX_COLUMNS
from pythae_bf.data.columns.outliers import find_fences, without
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.sparse import dense_columns
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table
from pythae_bf.notices import Notice, advise

_MOST_ANSWERS = 11
"""As on a scale from 0 to 10."""
_FEWEST_ROWS, _FEWEST_MATRIX_ROWS = 30, 4
_SAMPLED_CELLS, _FEWEST_SAMPLED = 500_000, 300
_DISTINCT_MAXIMA = 8
_CEILING_SHARE = 0.2
_LEAST_SKEW = 0.5
_SEQUENCED, _SPREAD = 100, 10
_SMALL_COUNT = 100
"""A matrix of counts has some below this. Intensities that were rounded have none."""


def typed(
    dataset: Dataset, declared: Mapping[str, str], options: DataOptions, table: Table
) -> Dataset:
    """`dataset` with the types that its values suggest, its depth, and its outliers' fences.

    Sequencing counts are known first, since a large one is no outlier. Outliers come next, since a
    mistyped answer must not hide that its column is an item. An instrument's intensities have no
    types and no typing errors.
    """
    if table.intensities:
        return dataset
    size = min(len(dataset), max(_FEWEST_SAMPLED, _SAMPLED_CELLS // len(dataset.features)))
    sample = np.asarray(dataset.values[np.arange(size) * len(dataset) // size])
    views = np.array(dataset.views or [""] * len(dataset.features))
    counts = np.zeros(len(views), bool)
    for view in set(views):
        counts[views == view] = matrix_counts(sample[:, views == view], bool(table.views))
    counted = dict.fromkeys(compress(dataset.features, counts), "count")
    if not options.keep_outliers:
        has_depth = table.views or _has_depth(sample[:, counts], options.depth)
        exempt = set(counted if has_depth else ())
        if table.is_matrix and table.named and _are_abundances(sample):
            exempt = set(dataset.features)
        fences = find_fences(dataset.values, dataset.features, dataset.logged, exempt)
        dataset = replace(dataset, fences=fences)
        sample = np.asarray(without(sample, dataset.features, fences))
    others = compress(dataset.features, ~counts)
    found = dict(zip(others, recognise_types(sample[:, ~counts]), strict=True)) | counted
    found = _undeclared(found, dataset, declared)
    rounded = "count" in found.values() and not _are_whole(sample[:, counts]).all()
    if rounded:
        dataset.steps.append(
            "The values are estimated counts, so they were rounded to whole numbers for the model."
        )
    if found and size < len(dataset):
        found = _confirmed(found, dataset, rounded)
    # Answers are items, however few the rows are.
    items = {
        name: "binary" if len(set(scores.values())) == 2 else "ordinal"
        for name, scores in dataset.answers.items()
        if name not in declared
    }
    dataset = replace(dataset, recognised=items | found, rounded=rounded)
    return _with_depth(dataset, sample, options.depth)


def sequenced_counts(dataset: Dataset, types: Mapping[str, str]) -> set[str]:
    """The counts of a matrix whose rows have a depth, as of genes or taxa."""
    counts = {name for name, kind in types.items() if kind == "count"}
    return counts if dataset.depth and len(counts) >= COUNT_MATRIX_COLUMNS else set()


def _undeclared(
    found: dict[str, str], dataset: Dataset, declared: Mapping[str, str]
) -> dict[str, str]:
    """The types of those discrete features of which the user has said nothing."""
    # A category's levels are tied to each other, which a likelihood for each would not know.
    for name, (column, _) in dataset.indicators.items():
        if column in declared or len(dataset.levels[column]) > 2:
            del found[name]
    # A column that the user log-transformed is modelled on that scale, not as counts.
    for name in dataset.logged:
        if found.get(name) == "count":
            del found[name]
    kinds = ((name, found.get(name, "continuous")) for name in dataset.features)
    return {name: kind for name, kind in kinds if kind != "continuous" and name not in declared}


def _has_depth(counts: FloatArray, stated: bool | None) -> bool:
    """Whether the total of a row's counts is its depth.

    Sequencing and the like give very many counts, or some that are common and others that are rare.
    Symptoms or errors are counted on a few like scales, and their total is the trait.
    """
    if stated is not None or counts.shape[1] < COUNT_MATRIX_COLUMNS:
        return bool(stated)
    return counts.shape[1] >= _SEQUENCED or _are_uneven(counts)


def _are_abundances(sample: FloatArray) -> bool:
    """Whether these are intensities or the like, of which a few are huge by nature."""
    return sample.shape[1] >= _SEQUENCED and not (sample < 0).any() and _are_uneven(sample)


def _are_uneven(counts: FloatArray) -> bool:
    means = np.nansum(counts, axis=0) / (~np.isnan(counts)).sum(axis=0).clip(1)
    rare, common = np.quantile(means, [0.05, 0.95])
    return bool(common > _SPREAD * rare)


def _with_depth(dataset: Dataset, sample: FloatArray, stated: bool | None) -> Dataset:
    kinds = dataset.recognised | dataset.types
    counts = np.array([kinds.get(name) == "count" for name in dataset.features])
    if counts.sum() < COUNT_MATRIX_COLUMNS:
        return dataset
    depth = _has_depth(sample[:, counts], stated)
    finding = (
        "Each row's total count was treated as sequencing depth, so it cannot become a factor."
        if depth
        else "Each row's total count may be a real trait, so it was not treated as sequencing "
        "depth."
    )
    advice = advise("If that is wrong, pass {}.", depth=not depth)
    dataset.steps.append(Notice(finding, advice, code="depth"))
    return replace(dataset, depth=depth)


def _confirmed(found: dict[str, str], dataset: Dataset, are_estimated: bool) -> dict[str, str]:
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
            if kind == "count" and (whole[j] or are_estimated) and low[j] >= 0:
                kept[name] = kind
            elif kind in ("binary", "ordinal") and (two[j] or scale[j]):
                kept[name] = "binary" if two[j] else "ordinal"
    return kept


def matrix_counts(sample: FloatArray, is_view: bool = False) -> BoolArray:
    """Which columns of some rows belong to a matrix of counts, such as of genes or taxa.

    Its columns are whole and not negative, and most vary at least about as much as Poisson's. They
    share no ceiling, which tells them from a long questionnaire. Most are skewed to the right, or
    else some are rare and others common, which shows even in a few rows. The rare ones are counts
    too, however few values they have. A view is of one kind, so it may have any number of columns.
    """
    low, high = np.fmin.reduce(sample, axis=0), np.fmax.reduce(sample, axis=0)
    natural = (_are_whole(sample) | _are_estimated(sample)) & (low >= 0)
    varying, none = natural & (low < high), np.zeros_like(natural)
    cells, maxima = sample[:, varying].astype(np.float32), high[varying]
    is_view = is_view and natural.all() and maxima.max(initial=0) > _MOST_ANSWERS
    # Shallow sequencing gives thousands of columns, mostly of zeros, that never reach 8.
    is_shallow = len(maxima) >= _SEQUENCED and np.count_nonzero(cells) < cells.size / 4
    distinct = _DISTINCT_MAXIMA // 2 if is_shallow else _DISTINCT_MAXIMA
    is_wide = len(maxima) >= COUNT_MATRIX_COLUMNS and len(np.unique(maxima)) >= distinct
    if len(sample) < _FEWEST_MATRIX_ROWS or not (is_wide or is_view):
        return none
    has_ceiling = (maxima == maxima.max()).sum() >= max(2, _CEILING_SHARE * len(maxima))
    if has_ceiling or not ((cells > 0) & (cells < _SMALL_COUNT)).any():
        return none
    dispersed, skewed = _shapes(cells)
    is_sequenced = (
        natural.mean() > 0.9
        and (len(maxima) >= _SEQUENCED or (low[varying] == 0).mean() > _CEILING_SHARE)
        and _are_uneven(cells)
    )
    shaped = dispersed if is_view or is_sequenced else dispersed & skewed
    return natural & ((low < high) | (high == 0)) if shaped.mean() > 0.5 else none


def recognise_types(sample: FloatArray) -> list[str]:
    """The type of each column of some rows, judged alone. Gaps are NaN.

    Two values are binary, and up to 11 whole numbers ordinal. A count is whole, starts at 0, is
    skewed to the right, and varies at least about as much as Poisson's.
    """
    types = np.full(sample.shape[1], "continuous", dtype=object)
    if len(sample) < _FEWEST_ROWS:
        return types.tolist()
    ranked = np.sort(sample, axis=0)  # NaN comes last
    levels = 1 + (np.diff(ranked, axis=0) > 0).sum(axis=0)
    low, high = ranked[0], np.fmax.reduce(sample, axis=0)
    whole = _are_whole(sample) & (high < 2**24)
    types[whole & (levels > 2) & (levels <= _MOST_ANSWERS) & (high - low < 2 * _MOST_ANSWERS)] = (
        "ordinal"
    )
    types[levels == 2] = "binary"
    natural = np.flatnonzero(whole & (low == 0) & (levels > _MOST_ANSWERS))
    types[natural[np.logical_and(*_shapes(sample[:, natural].astype(np.float32)))]] = "count"
    return types.tolist()


def _are_whole(sample: FloatArray) -> BoolArray:
    return np.count_nonzero(np.abs(sample - np.rint(sample)) > 0, axis=0) == 0


def _are_estimated(sample: FloatArray) -> bool:
    """Whether these are counts in which some reads were shared out, as salmon and RSEM do.

    Most cells are whole then, and so are many in the columns that have fractions.
    """
    if sample.shape[1] < _SEQUENCED:
        return False
    positive, whole = (sample > 0).sum(axis=0), ((sample > 0) & (sample % 1 == 0)).sum(axis=0)
    mixed = whole < positive
    return bool(2 * whole.sum() > positive.sum() and 4 * whole[mixed].sum() > positive[mixed].sum())


def _shapes(cells: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Whether each column varies about as much as Poisson's or more, and whether it is skewed."""
    mean = np.nanmean(cells, axis=0)
    dispersed = np.nanvar(cells, axis=0) > 0.8 * mean
    return dispersed, _skewness(np.where(np.isnan(cells), mean, cells)) > _LEAST_SKEW


def _skewness(cells: FloatArray) -> FloatArray:
    """Of each column, which must vary."""
    centred = cells - cells.mean(axis=0)
    squares = centred * centred
    return (squares * centred).mean(axis=0) / squares.mean(axis=0) ** 1.5
