"""The columns beside the features: conditions, labels, groups, true factors and annotations."""

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, quoted
from pythae_bf.api import Factors
from pythae_bf.data.columns import types
from pythae_bf.data.columns.features import (
    raise_parse_errors,
    refuse_bad_values,
    refuse_many_levels,
)
from pythae_bf.data.columns.roles import Roles
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.factors import factors_of
from pythae_bf.io.table import ANNOTATION, Table, group_codes
from pythae_bf.notices import Notice, advise

_MOST_ANNOTATIONS = 200
_FEW_CODES = 10
_LABEL_WORDS = ("batch", "site", "plate", "center", "centre", "cohort", "group", "class", "lab")


def conditions(table: Table, roles: Roles, columns: dict[str, str]) -> pd.DataFrame:
    """Each condition, from the column of `table` that `columns` gives for it."""
    frame = pd.DataFrame(index=pd.RangeIndex(len(table)))
    for name, column in columns.items():
        frame[name] = cells = _cells(table, column, roles)
        is_number = cells.dtype.kind == "f"
        if not is_number:
            refuse_many_levels(table, column, len(cells.cat.categories))
        elif 2 < cells.nunique() <= _FEW_CODES and any(w in name.lower() for w in _LABEL_WORDS):
            finding = f"The condition {quoted(name)} was read as a numeric variable."
            advice = advise("If its numbers stand for categories, pass {}.", categorical=[column])
            table.warnings.append(Notice(finding, advice, code="quantity", columns=[name]))
        if gaps := int(cells.isna().sum()):
            table.warnings.append(
                f"The condition {quoted(name)} is missing in {counted(gaps, 'row')}, which get "
                + ("its mean." if is_number else "a category of their own.")
            )
    return frame


def labels(table: Table, roles: Roles) -> pd.DataFrame:
    """What a semi-supervised model learns from: categories or floats, with gaps."""
    columns = {name: _cells(table, name, roles) for name in roles.labels}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))


def groups(table: Table, roles: Roles) -> np.ndarray | None:
    """A code for each row's group. A row without one is a group of its own."""
    if not roles.group:
        return None
    names = types.column_ids(table, roles.group[0])
    codes, alone = group_codes(names), names.isna()
    table.steps.append(
        f"Rows with the same {quoted(roles.group[0])} were kept together. There are "
        f"{counted(int(codes.max()) + 1, 'group')}."
    )
    if alone.any():
        table.warnings.append(
            f"The group {quoted(roles.group[0])} is missing in {counted(int(alone.sum()), 'row')}, "
            "each of which counts as a group of its own."
        )
    return codes


def factors(table: Table, roles: Roles) -> Factors | None:
    """The true factors: the columns that the user named, or else those that came with the data."""
    if not roles.factors:
        return table.factors
    columns = {name: _cells(table, name, roles) for name in roles.factors}
    for name, cells in columns.items():
        if cells.isna().any():
            raise DataError(
                f"{table.locations.cell(int(cells.isna().argmax()), name)}: a true factor must be "
                "known in every row.",
                advise("Fill the cell, or pass {} instead.", annotations=[name]),
            )
    return factors_of(columns)


def annotations(
    table: Table, inferred: dict[str, str], roles: Roles, dropped: dict[str, str]
) -> pd.DataFrame:
    """What the latents are compared with: all that was asked for, then other numbers and labels."""
    asked = [*roles.annotations, *roles.conditions, *roles.factors, *roles.labels]
    columns = {name: _cells(table, name, roles) for name in asked}
    excluded, unwanted = set(roles.exclude), {*roles.id, *roles.group, *roles.weights}
    labelled = set(roles.categorical)
    offered = [name for name in table.metadata if name not in excluded]
    offered += [
        name
        for name in dropped
        if name in labelled
        or inferred.get(name) == types.CATEGORICAL
        or inferred.get(name) == ANNOTATION
        or (name in excluded and name not in inferred and name not in table.errors)
    ]
    offered = [name for name in offered if name not in columns and name not in unwanted]
    if len(offered) > _MOST_ANNOTATIONS:
        table.steps.append(
            f"The first {_MOST_ANNOTATIONS} of {len(offered):,} possible annotations were kept."
        )
    for name in offered[:_MOST_ANNOTATIONS]:
        cells = (
            table.as_labels(name)
            if name in labelled or name in table.labels or inferred.get(name) == types.CATEGORICAL
            else table.column(name)
        )
        levels = cells.nunique()
        if cells.dtype.kind == "f":
            cells = cells.where(np.isfinite(cells))
        elif levels > min(limits.MAX_ANNOTATION_LEVELS, cells.count() - 1) or (
            name not in labelled and types.names_individuals(name, cells)
        ):
            continue
        if levels > 1:
            columns[name] = cells
    if table.factors is not None:
        for name, values in zip(table.factors.names, table.factors.values.T, strict=True):
            own = table.metadata.get(name)
            is_short = own is not None and own.nunique() <= limits.MAX_ANNOTATION_LEVELS
            columns.setdefault(name, own if is_short else pd.Series(values))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))


def _cells(table: Table, name: str, roles: Roles) -> pd.Series:
    """A column that must be usable: categories, or finite floats."""
    if name in roles.categorical:
        return table.as_labels(name)
    raise_parse_errors(table, [name])
    cells = table.as_labels(name) if name in table.labels else table.column(name)
    if cells.dtype.kind == "f":
        refuse_bad_values(table, [name], cells.to_numpy()[:, None], set())
    return cells
