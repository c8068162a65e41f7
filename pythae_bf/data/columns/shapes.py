"""Long tables, whose rows are single values and no observations."""

import re

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, listed, quoted, suggest
from pythae_bf.api import IntArray
from pythae_bf.data.columns import types
from pythae_bf.data.columns.codes import apply_column_codes
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.formats.frames import read_frame
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Locations, Table
from pythae_bf.io.text.cells import clean
from pythae_bf.notices import advise

_FEATURE_NAME = re.compile(
    r"(.* )?(items?|variable|var|question|frage|pregunta|feature|gene|measure|metric|analyte|"
    r"parameter|indicator|attribute|key)( (id|name|no|nr|number|code))?|name|field name"
)
_VALUE_NAME = re.compile(
    r"(.* )?(value|response|resp|answer|score|rating|count|wert|antwort|valor)s?"
)
_OCCASION_NAME = re.compile(
    r"(.* )?(visit|time|timepoint|wave|occasion|session|trial|round|period|phase|event|day|week|"
    r"month|quarter|year|condition|treatment|dose|rep|replicate)s?\d*( .*)?"
)
_OCCASION = re.compile(
    r"(v|t|w|visit|time|wave|day|week|month|year)[ _]?\d+|baseline|pre|post", re.I
)
_MOST_COLUMNS = 40
_FEWEST_FEATURES, _FEWEST_CASES = 3, 5
_CELLS_OF_A_CASE = 2.5


def refuse_long(table: Table, inferred: dict[str, str], options: DataOptions) -> None:
    """Raise for a long table, which could be read, but whose results would mean nothing."""
    if (
        table.named
        and not table.is_matrix
        and len(table.names) <= _MOST_COLUMNS
        and not options.group
    ):
        _refuse_long(table, inferred)


def _codes(table: Table, name: str) -> IntArray:
    return pd.factorize(table.labels[name] if name in table.labels else table.column(name))[0]


def _varies_within(groups: IntArray, codes: IntArray) -> bool:
    """Whether the known cells of any group differ."""
    known = (codes >= 0) & (groups >= 0)
    some = np.zeros(groups.max() + 1, codes.dtype)
    some[groups[known]] = codes[known]
    return bool((some[groups[known]] != codes[known]).any())


def _refuse_long(table: Table, inferred: dict[str, str]) -> None:
    """A long table has one column of values. Repeated measures have several, or an occasion."""
    occasions = [name for name in table.names if _is_occasion(table, name)]
    for case, feature in _keys(table, inferred, occasions):
        features = _codes(table, feature)
        waves = occasions if _names_features(feature) else []
        for keys in [[case], *([case, wave] for wave in waves)]:
            groups = _groups(table, keys)
            cases, size = groups.max() + 1, features.max() + 1
            # Some cells may be missing, and a few may be there twice.
            if not (
                0.9 * len(table) <= cases * size <= 10 * len(table)
                and cases <= len(table) / _CELLS_OF_A_CASE
                and len(pd.unique(groups * size + features)) >= 0.9 * len(table)
            ):
                continue
            if value := _value_column(table, inferred, keys, feature, groups):
                raise DataError(
                    f"{table.source} is in long format: each row holds one {quoted(feature)} of "
                    f"one {quoted(case)}.",
                    advise(
                        "Pass {} to give each feature a column of its own.",
                        long=[*keys, feature, value],
                    ),
                    advise("If the rows are repeated observations, pass {}.", group=case),
                )


def _names_features(name: str) -> bool:
    return _FEATURE_NAME.fullmatch(types.words_of(name)) is not None


def _is_occasion(table: Table, name: str) -> bool:
    first = "".join(table.labels[name].categories[:1]) if name in table.labels else ""
    is_numbered = _OCCASION.fullmatch(first) and not _names_features(name)
    return bool(is_numbered or _OCCASION_NAME.fullmatch(types.words_of(name)))


def _keys(table: Table, inferred: dict[str, str], occasions: list[str]) -> list[tuple[str, str]]:
    """The pairs of columns that could name a case and a feature, the likeliest first."""
    names = [name for name in table.names if name not in occasions]
    features = [
        name
        for name in names
        if (_names_features(name) or (name in table.labels and name in inferred))
        and inferred.get(name) not in (types.DATE, types.FREE_TEXT)
        and (_names_features(name) or not types.is_id_name(name))
        and name not in table.aside
    ]
    cases = [n for n in names if n in inferred or n in table.names[:1] or n in features]
    cases += [n for n in names[1:3] if n not in cases and any(map(_names_features, features))]
    sizes = {name: _codes(table, name).max() + 1 for name in cases if features}
    most = len(table) / _CELLS_OF_A_CASE
    pairs = [
        (case, feature)
        for case in cases
        for feature in features
        if case != feature
        and _FEWEST_CASES <= sizes[case] <= most
        and _FEWEST_FEATURES <= sizes[feature] <= most
        and 0.9 * len(table) <= sizes[case] * sizes[feature] * (100 if occasions else 1)
    ]

    def doubt(pair: tuple[str, str]) -> tuple[bool, bool, int]:
        case, feature = pair
        return not _names_features(feature), inferred.get(case) != types.IDENTIFIER, -sizes[case]

    return sorted(pairs, key=doubt)


def _value_column(
    table: Table,
    inferred: dict[str, str],
    keys: list[str],
    feature: str,
    groups: IntArray,
) -> str | None:
    """The column that belongs neither to the case nor to the feature, if there is just one."""
    varying, features = [], _codes(table, feature)
    for name in table.names:
        if name in (*keys, feature) or inferred.get(name, types.CATEGORICAL) != types.CATEGORICAL:
            continue
        cells = _codes(table, name)
        if _varies_within(groups, cells) and _varies_within(features, cells):
            varying.append(name)
    named = [name for name in varying if _VALUE_NAME.fullmatch(types.words_of(name))]
    is_named = _names_features(feature)
    if is_named and named and len(varying) <= 3:  # a response time may stand beside the response
        return named[0]
    return (
        varying[0]
        if len(varying) == 1 and (is_named or varying[0] not in inferred or named)
        else None
    )


def _groups(table: Table, keys: list[str]) -> IntArray:
    cells = pd.DataFrame({name: _codes(table.without_codes(), name) for name in keys})
    return cells.groupby(keys, sort=False).ngroup().to_numpy()


def long_columns(table: Table, options: DataOptions) -> list[str]:
    """The columns that `data.long` names."""
    names = [*map(clean, options.long)]
    for name in names:
        if name not in table.names:
            raise DataError(
                f"data.long: {table.source} has no column {name!r}. {suggest(name, table.names)}"
            )
    return names


def pivoted(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """A long table as a wide one, and the options left. A case's facts become annotations."""
    *keys, feature, value = long_columns(table, options)
    spelled = {name: types.column_ids(table, name) for name in (*keys, feature)}
    for name, cells in spelled.items():
        if cells.hasnans:
            raise DataError(
                f"{table.locations.cell(int(cells.isna().argmax()), name)}: the cell is empty, so "
                "the row has no place in the wide table. Fill the cell, or delete the row."
            )
    rows, (columns, names) = _groups(table, keys), pd.factorize(spelled[feature])
    firsts = np.unique(rows, return_index=True)[1]
    limits.check_size(table.source, len(firsts), len(names))
    places = pd.Index(rows * len(names) + columns)
    if (again := places.duplicated()).any():
        row = int(again.argmax())
        case = " ".join(spelled[name][row] for name in keys)
        raise DataError(
            f"{table.locations.cell(row, feature)}: the pair of {quoted(case)} and "
            f"{quoted(spelled[feature][row])} is repeated, but the wide table has room for only "
            f"one value. Remove the {counted(int(again.sum()), 'duplicate')}.",
            advise(
                "Or add the column that tells them apart, as in {}.",
                long=[*keys, "WAVE", feature, value],
            ),
        )
    apply_column_codes(table, options)
    is_number = value in table.numeric and value not in table.errors
    cells = table.column(value) if is_number else table.as_labels(value).astype(object)
    wide = np.full((len(firsts), len(names)), np.nan, float if is_number else object)
    wide[rows, columns] = cells
    result = read_frame(pd.DataFrame(wide, columns=names), table.source, options)
    lines = firsts + 1 if table.locations.numbers is None else table.locations.numbers[firsts]
    result.locations = Locations(table.source, f"the case from {table.locations.unit}", lines)
    if value in table.errors:  # this names the cell's own line
        result.errors = dict.fromkeys(result.errors, table.errors[value])
    if value in table.codes and not is_number:
        result.codes = dict.fromkeys(result.labels, table.codes[value])
    ids = [" ".join(parts) for parts in zip(*(spelled[name][firsts] for name in keys), strict=True)]
    result.ids, result.features_in = pd.Index(ids, name=" ".join(keys)), "columns"
    result.steps = [
        *table.steps,
        f"The long table was pivoted: a row for each {listed(keys)}, a column for each "
        f"{quoted(feature)}, and {quoted(value)} in the cells.",
        *result.steps,
    ]
    result.warnings += table.warnings
    left_out = []
    for name in table.names:
        if name in (feature, value) or name in result or keys == [name]:
            continue
        if _varies_within(rows, _codes(table, name)):
            left_out.append(name)
        else:
            cells = table.as_labels(name) if name in table.labels else table.column(name)
            result.metadata[name] = cells.groupby(rows).first().reset_index(drop=True)
    if left_out:
        result.steps.append(f"{listed(left_out)} vary within a case, and were left out.")
    levels = {"*" if clean(k) == value else k: v for k, v in options.levels.items()}
    left = {"levels": levels, "id": None if options.id in keys else options.id}
    return result, options.model_copy(update=left)
