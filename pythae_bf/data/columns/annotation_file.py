"""Joining a separate table of annotations to the rows of the data."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pythae_bf._utils.messages import counted, quoted
from pythae_bf.data.columns import types
from pythae_bf.errors import DataError
from pythae_bf.io.dispatch import open_source
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table
from pythae_bf.notices import Notice


def join_annotations(table: Table, options: DataOptions) -> None:
    """Add the columns of `annotation_file` to `table.metadata`, by identifier or by position."""
    own = DataOptions(na_values=options.na_values, as_is=True)
    other = open_source(Path(str(options.annotation_file)), own, Geometry())
    inferred = types.infer_types(other)
    key, rows = _matching_rows(table, other, inferred)
    for name in other.names:
        if name != key:
            as_labels = name in other.labels or name in options.categorical
            if name in other.errors and name not in options.categorical:
                finding = f"The annotation {quoted(name)} was read as categories"
                cells = f": {Notice.of(other.errors[name]).finding}"
                table.warnings.append(Notice(finding, code="labels", cells=cells))
            cells = other.as_labels(name) if as_labels else other.column(name)
            joined_name = name if name not in table else f"{name} ({other.source})"
            table.metadata[joined_name] = cells.reindex(rows).reset_index(drop=True)
    how = f"by {quoted(key)}" if key else "by position"
    table.steps.append(f"The annotations in {other.source} were matched to the rows {how}.")
    table.warnings += other.warnings
    if absent := int((rows < 0).sum()):
        table.warnings.append(f"{other.source} has no annotations for {counted(absent, 'row')}.")


def _matching_rows(
    table: Table, other: Table, inferred: dict[str, str]
) -> tuple[str | None, np.ndarray]:
    """The column of `other` that holds the identifiers of `table`, and its row for each of them."""
    keys = {name: types.column_ids(other, name) for name in other.names if name in inferred}
    if other.ids is not None:
        keys[str(other.ids.name)] = other.ids.astype(str)
    if table.ids is not None and keys:
        spellings = [table.ids.astype(str)]
        if table.ids.name == "file":
            spellings += [
                spellings[0].map(lambda n, p=p: getattr(Path(n), p)) for p in ("name", "stem")
            ]
        for name, ids in keys.items():
            for own in spellings:
                if own.isin(ids).mean() >= 0.5:
                    if not ids.dropna().is_unique:
                        twice = ids[ids.duplicated() & ids.notna()][0]
                        raise DataError(
                            f"{other.source} has several rows for {quoted(twice)}. Keep one."
                        )
                    known = np.flatnonzero(ids.notna())
                    return name, np.append(known, -1)[ids[known].get_indexer(own)]
        theirs = types.find_ids(replace(other, ids=None), inferred)
        if theirs is not None and table.ids.dtype.kind not in "iu":
            raise DataError(
                f"The identifiers in {other.source}, such as {quoted(theirs[0])}, do not match "
                f"those of {table.source}, such as {quoted(table.ids[0])}. Make them agree, or "
                "remove that column to match the rows by position."
            )
    if len(other) != len(table):
        raise DataError(
            f"{other.source} has {counted(len(other), 'row')} and {table.source} has "
            f"{len(table):,}, with no identifiers in common. Give both a column of identifiers."
        )
    return None, np.arange(len(table))
