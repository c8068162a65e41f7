"""The columns beside the features: conditions, groups, true factors and annotations."""

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, flag, quoted
from pythae_bf.api import Factors
from pythae_bf.data import kinds, limits
from pythae_bf.data.factors import factors_of
from pythae_bf.data.features import refuse_bad_values, refuse_faults, refuse_many_levels
from pythae_bf.data.raw import Raw
from pythae_bf.data.roles import Roles
from pythae_bf.errors import DataError

_MOST_ANNOTATIONS = 200
_FEW_CODES = 10
_LABEL_WORDS = ("batch", "site", "plate", "center", "centre", "cohort", "group", "class", "lab")


def conditions(raw: Raw, roles: Roles, columns: dict[str, str]) -> pd.DataFrame:
    """Each condition, from the column of `raw` that `columns` gives for it."""
    frame = pd.DataFrame(index=pd.RangeIndex(len(raw)))
    for name, column in columns.items():
        frame[name] = cells = _cells(raw, column, roles)
        is_number = cells.dtype.kind == "f"
        if not is_number:
            refuse_many_levels(raw, column, len(cells.cat.categories))
        elif 2 < cells.nunique() <= _FEW_CODES and any(w in name.lower() for w in _LABEL_WORDS):
            raw.warnings.append(
                f"The condition {quoted(name)} was read as a quantity. If its numbers are labels, "
                f"pass {flag('categorical', column)}."
            )
        if gaps := int(cells.isna().sum()):
            raw.warnings.append(
                f"The condition {quoted(name)} is missing in {counted(gaps, 'row')}, which get "
                + ("its mean." if is_number else "a level of their own.")
            )
    return frame


def groups(raw: Raw, roles: Roles) -> np.ndarray | None:
    """A code for each row's group. A row without one is a group of its own."""
    if not roles.group:
        return None
    codes = pd.factorize(kinds.column_ids(raw, roles.group[0]))[0].astype(np.int64)
    alone = codes < 0
    codes[alone] = codes.max() + 1 + np.arange(alone.sum())
    raw.steps.append(
        f"Rows were split by {quoted(roles.group[0])}, which makes "
        f"{counted(int(codes.max()) + 1, 'group')}."
    )
    if alone.any():
        raw.warnings.append(
            f"The group {quoted(roles.group[0])} is missing in {counted(int(alone.sum()), 'row')}, "
            "each of which counts as a group of its own."
        )
    return codes


def factors(raw: Raw, roles: Roles) -> Factors | None:
    """The true factors: the columns that the user named, or else those that came with the data."""
    if not roles.factors:
        return raw.factors
    columns = {name: _cells(raw, name, roles) for name in roles.factors}
    for name, cells in columns.items():
        if cells.isna().any():
            raise DataError(
                f"{raw.places.cell(int(cells.isna().argmax()), name)}: a true factor must be known "
                f"in every row. Fill the cell, or pass {flag('annotation', name)} instead."
            )
    return factors_of(columns)


def annotations(
    raw: Raw, found: dict[str, str], roles: Roles, dropped: dict[str, str]
) -> pd.DataFrame:
    """What the latents are compared with: all that was asked for, then other numbers and labels."""
    asked = [*roles.annotations, *roles.conditions, *roles.factors]
    columns = {name: _cells(raw, name, roles) for name in asked}
    excluded, unwanted = set(roles.exclude), {*roles.id, *roles.group}
    labelled = set(roles.categorical)
    offered = [name for name in raw.side if name not in excluded]
    offered += [
        name
        for name in dropped
        if name in labelled
        or found.get(name) == kinds.CATEGORICAL
        or (name in excluded and name not in found and name not in raw.faults)
    ]
    offered = [name for name in offered if name not in columns and name not in unwanted]
    if len(offered) > _MOST_ANNOTATIONS:
        raw.steps.append(
            f"The first {_MOST_ANNOTATIONS} of {len(offered):,} possible annotations were kept."
        )
    for name in offered[:_MOST_ANNOTATIONS]:
        cells = raw.as_labels(name) if name in labelled or name in raw.labels else raw.column(name)
        levels = cells.nunique()
        if cells.dtype.kind == "f":
            cells = cells.where(np.isfinite(cells))
        elif levels > min(limits.MAX_ANNOTATION_LEVELS, cells.count() - 1):
            continue
        if levels > 1:
            columns[name] = cells
    if raw.factors is not None:
        for name, values in zip(raw.factors.names, raw.factors.values.T, strict=True):
            columns.setdefault(name, pd.Series(values))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(raw)))


def _cells(raw: Raw, name: str, roles: Roles) -> pd.Series:
    """A column that must be usable: categories, or finite floats."""
    if name in roles.categorical:
        return raw.as_labels(name)
    refuse_faults(raw, [name])
    cells = raw.as_labels(name) if name in raw.labels else raw.column(name)
    if cells.dtype.kind == "f":
        refuse_bad_values(raw, [name], cells.to_numpy()[:, None], set())
    return cells
