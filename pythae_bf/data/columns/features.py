"""Choosing the features of a table, and collecting their values."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pythae_bf._utils.messages import counted, listed, quoted
from pythae_bf.api import FloatArray, RowStore
from pythae_bf.data.columns import types
from pythae_bf.data.columns.declared import check_declared, require_used
from pythae_bf.data.columns.roles import Roles
from pythae_bf.data.sparse import SparseRows
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.io.table import Table, column_moments
from pythae_bf.notices import Notice, advise

_MOSTLY_EMPTY = 0.8
_ENOUGH_VALUES = 30
_FEW_FEATURES = 6


@dataclass
class Features:
    """The features in order, and why each other column is none."""

    names: list[str] = field(default_factory=list)
    indicators: dict[str, tuple[str, str]] = field(default_factory=dict)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    logged: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    answers: dict[str, dict[str, float]] = field(default_factory=dict)


def choose_features(
    table: Table, inferred: dict[str, str], roles: Roles, options: DataOptions
) -> Features:
    """Follow the user's roles, then the types that were `inferred`, then the values themselves."""
    dropped = roles.reasons()
    categorical, chosen = set(roles.categorical), set(roles.columns)
    known = dict.fromkeys(chosen)
    by_name = (find_columns(wanted, known) for wanted in options.columns if "*" not in wanted)
    forced = set(roles.include).union(*by_name)
    for name in forced:
        if name in table.metadata and name not in table.numeric and name not in table.labels:
            raise DataError(
                f"{table.source}: {quoted(name)} is an annotation, and cannot be a feature."
            )
    numeric, labelled = [], []
    for name in table.names:
        kind = types.CATEGORICAL if name in categorical else inferred.get(name)
        declared = roles.types.get(name)
        if declared == "categorical" and (kind is None or name in forced):
            kind = types.CATEGORICAL
        # Words can be a feature where their order does not matter.
        typed = kind == types.CATEGORICAL and (
            declared == "categorical"
            or (declared == "binary" and len(table.as_labels(name).cat.categories) == 2)
        )
        if name in dropped:
            continue
        if chosen and name not in chosen and name not in forced:
            dropped[name] = kind or "not among the chosen columns"
        elif typed:
            labelled.append(name)
        elif kind is None or (name in forced and name in table.numeric and name not in categorical):
            numeric.append(name)
        elif name in forced or (options.include_categorical and kind == types.CATEGORICAL):
            labelled.append(name)
        else:
            dropped[name] = kind
    raise_parse_errors(table, numeric)
    check_declared(table, roles.types, numeric)
    counts = (name for name in numeric if roles.types.get(name) == "count")
    logged = {*(numeric if options.log is True else roles.log), *counts}
    variances = _filter_by_variance(table, numeric, logged, forced, options.keep_constant, dropped)
    if options.top_features and len(variances) > options.top_features:
        ranked = sorted(variances, key=lambda name: (name not in roles.include, -variances[name]))
        reason = f"not among the {options.top_features:,} most variable"
        dropped |= dict.fromkeys(ranked[options.top_features :], reason)
        table.steps.append(f"The {options.top_features:,} features of largest variance were kept.")

    features = Features(dropped={name: dropped[name] for name in table.names if name in dropped})
    for name in table.names:
        if name in labelled:
            _add_indicators(table, name, features)
        elif name not in dropped:
            features.names.append(name)
            features.logged += [name] * (name in logged)
    require_used(table, options, dropped)
    for name in features.names:
        column, *indicator = features.indicators.get(name, (name,))
        declared = roles.types.get(column, "continuous")
        if declared != "continuous" and (not indicator or declared in ("binary", "categorical")):
            features.types[name] = declared
    if labelled:
        table.steps.append(f"Each category of {listed(labelled)} became a feature that is 0 or 1.")
    if features.logged:
        which = "every numeric feature" if options.log is True else listed(features.logged)
        table.steps.append(f"log(1 + x) was taken of {which}.")
    return features


def check_most_are_used(table: Table, features: Features, roles: Roles) -> None:
    """Raise or warn where most columns hold words, since "no factors" would then mislead."""
    words = [
        name
        for name, reason in features.dropped.items()
        if reason == types.CATEGORICAL and name not in roles.categorical
    ]
    count = len(features.names)
    if roles.columns or len(words) <= max(count, _FEW_FEATURES - 2):
        return
    stops = count < _FEW_FEATURES and len(words) > 2 * count
    notice = Notice(
        f"{table.source}: {len(words):,} columns hold words and {'would be' if stops else 'were'} "
        f"set aside ({listed(words, 4)}), which leaves {counted(count, 'feature')}.",
        advise(
            "Give the order of their answers with {}.",
            levels={"COLS": ["lowest", "...", "highest"]},
        ),
        advise("Or model them as categories with {}.", include_categorical=True),
        advise("Or name the features with {}.", columns=None),
        code="words",
        columns=words,
    )
    if stops:
        raise DataError(notice)
    table.warnings.append(notice)


def raise_parse_errors(table: Table, names: list[str]) -> None:
    """Raise the first fault in columns that are to be used as numbers."""
    if faulty := [name for name in names if name in table.errors]:
        first = Notice.of(table.errors[faulty[0]])
        others = (
            f" There are also unreadable values in {listed(faulty[1:], 4)}." if faulty[1:] else ""
        )
        raise DataError(first.finding + others, *first.advice)


def refuse_bad_values(table: Table, names: list[str], block: FloatArray, logged: set[str]) -> None:
    """Raise for an infinity in a block of columns, or a number that has no logarithm."""
    if np.isinf(block).any():
        row, j = np.argwhere(np.isinf(block))[0]
        raise DataError(
            f"{table.locations.cell(row, names[j])}: the value is infinite ({block[row, j]}).",
            advise("Fix it, or pass {} to treat infinities as missing.", na_values=["inf"]),
        )
    negative = (block < 0) & [name in logged for name in names] if logged else np.False_
    if negative.any():
        row, j = np.argwhere(negative)[0]
        value = f"{block[row, j]:g}"
        raise DataError(
            f"{table.locations.cell(row, names[j])}: the logarithm needs values of 0 or more, and "
            f"this one is {value}.",
            advise("If it marks a missing value, pass {}.", na_values=[str(value)]),
            advise("Or name the columns to take the log of, as in {}.", log=["a", "b"]),
        )


def _filter_by_variance(
    table: Table,
    names: list[str],
    logged: set[str],
    forced: set[str],
    keep_constant: bool,
    dropped: dict[str, str],
) -> dict[str, float]:
    """The variance of each column that is worth keeping. The others are added to `dropped`."""
    variances, rows = {}, len(table)
    for part, block in table.blocks(names):
        refuse_bad_values(table, names[part], block, logged)
        if logged:
            np.log1p(block, out=block, where=[name in logged for name in names[part]])
        for name, _, variance, count, varies in zip(
            names[part], *column_moments(block), strict=True
        ):
            sparse = count < min(_ENOUGH_VALUES, (1 - _MOSTLY_EMPTY) * len(table))
            if count == 0:
                dropped[name] = types.EMPTY
            elif sparse and name not in forced and not keep_constant:
                dropped[name] = f"mostly empty: {counted(int(count), 'value')} in {rows:,} rows"
            elif not varies and name not in forced and not keep_constant and len(table) > 1:
                dropped[name] = types.CONSTANT
            else:
                variances[name] = float(variance)
    return variances


def _add_indicators(table: Table, column: str, features: Features) -> None:
    levels = features.levels[column] = tuple(table.as_labels(column).cat.categories)
    refuse_many_levels(table, column, len(levels))
    # A column with two categories needs only one indicator.
    for level in levels[1:] if len(levels) == 2 else levels:
        name = f"{column}={level}"
        while name in table or name in features.indicators:
            name += "_"
        features.names.append(name)
        features.indicators[name] = (column, level)


def refuse_many_levels(table: Table, column: str, levels: int) -> None:
    if levels > limits.MAX_LEVELS:
        raise DataError(
            f"{table.source}: {quoted(column)} has {levels:,} different values, and a categorical "
            f"feature may have {limits.MAX_LEVELS:,} at most.",
            advise("Merge some, or pass {}.", exclude=[column]),
        )


def feature_values(table: Table, features: Features, columns: dict[str, str]) -> RowStore:
    """(rows, features) in the file's units. `columns` gives the file's own spellings."""
    shape = len(table), len(features.names)
    dtype = np.float32 if table.numbers.dtype == np.float32 else np.float64
    blocks = _feature_blocks(table, features, columns)
    if hasattr(table.numbers, "toarray") and shape[0] * shape[1] > limits.SPARSE_CELLS:
        zero = np.nan if 0 in table.missing_codes else 0
        return SparseRows.of(blocks, np.full(shape[1], zero, dtype))
    limits.check_size(table.source, *shape)
    limits.check_memory(table.source, *shape, np.dtype(dtype).itemsize)
    names = [columns.get(name, name) for name in features.names]
    has_codes = table.missing_codes or table.column_codes
    unchanged = names == [*table.numeric] and not (features.indicators or has_codes)
    shared = unchanged and table.owns_numbers and table.numbers.flags.f_contiguous
    values: FloatArray = table.numbers if shared else np.empty(shape, dtype, "F")
    for place, block in blocks:
        values[:, place] = block
    return values


def _feature_blocks(
    table: Table, features: Features, columns: dict[str, str]
) -> Iterator[tuple[list[int], FloatArray]]:
    """The features' checked values, a few columns at a time, each block with its positions."""
    positions = [j for j, name in enumerate(features.names) if name not in features.indicators]
    names = [columns.get(features.names[j], features.names[j]) for j in positions]
    logged = {columns.get(name, name) for name in features.logged}
    for part, block in table.blocks(names):
        refuse_bad_values(table, names[part], block, logged)
        yield positions[part], block
    labels = {
        column: table.as_labels(columns.get(column, column))
        for column in {column for column, _ in features.indicators.values()}
    }
    for j, name in enumerate(features.names):
        if name in features.indicators:
            column, level = features.indicators[name]
            yield [j], np.where(labels[column].isna(), np.nan, labels[column] == level)[:, None]
