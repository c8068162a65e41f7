"""Changes to a whole table: transposing it, and joining annotations to it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, listed, quoted
from pythae_bf.data.columns import types
from pythae_bf.data.columns.features import raise_parse_errors
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.dispatch import open_source
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.io.table import Locations, Table, made_up_names, metadata_columns, unique_names
from pythae_bf.notices import Notice, advise


def transposed(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """A table with features in rows as one with features in columns, and the options left.

    `id` is the column that names the features. `exclude` may name columns of either table.
    """
    if table.images is not None:
        raise DataError(
            f"{table.source} holds images.", advise("Leave out {}.", features_in_rows=True)
        )
    known = dict.fromkeys(table.names)
    excluded = {name for wanted in options.exclude for name in find_columns(wanted, known)}
    inferred = types.infer_types(table)
    naming = [name for name in table.names if name in inferred and inferred[name] != types.EMPTY]
    if table.features_in:
        naming = [name for name in naming if table.aside.get(name) == types.IDENTIFIER]
    if options.id is not None:
        naming = find_columns(options.id, known)
        if not naming:
            raise DataError(f"data.id: {table.source} has no column {options.id!r}.")
    if naming and (options.id or table.ids is None or table.ids.dtype.kind in "iu"):
        names = types.column_ids(table, naming[0]).fillna("")
    else:
        names = table.ids
    aside = {*excluded, *inferred, *naming[:1]}
    if not options.as_is:  # a separator at the end of each line makes no sample
        unnamed = (name for name in table.numeric if name.startswith("unnamed_"))
        aside.update(name for name in unnamed if table.column(name).isna().all())
    samples = [name for name in table.numeric if name not in aside]
    raise_parse_errors(table, samples)
    if not samples:
        raise DataError(f"{table.source} has no column of numbers, so there is nothing to model.")
    limits.check_size(table.source, len(samples), len(table), dense=False)
    everything = len(samples) == table.numbers.shape[1]
    numbers = table.numbers if everything else table.numbers[:, [table.numeric[n] for n in samples]]
    result = Table(
        Locations(table.source, "observation"),
        numbers.T.tocsc() if hasattr(numbers, "tocsc") else numbers.T,
        is_matrix=True,
        ids=pd.Index(samples, name="id") if table.named else None,
        missing_codes=table.missing_codes,
        feature_labels=table.feature_labels if table.features_in else {},
        steps=[
            *map(_of_observations, table.steps),
            "Each row was read as a feature, and each column as an observation.",
        ],
        warnings=[*map(_of_observations, table.warnings)],
    )
    if table.about_columns is not None:
        result.metadata = metadata_columns(table.about_columns.reindex(samples))
    if names is None:
        result.rename(made_up_names(len(table)))
        result.named = False
    else:
        given = [str(name) for name in names]
        result.rename(unique_names(given, table.source, result.warnings, as_scanpy=True))
    if unused := [name for name in table.names if name in aside and name not in naming[:1]]:
        finding = f"{counted(len(unused), 'column')} of the file became no observation"
        result.steps.append(Notice(finding, code="left_out", cells=f": {listed(unused)}."))
    left = [wanted for wanted in options.exclude if not find_columns(wanted, known)]
    return result, options.model_copy(update={"exclude": left, "id": None})


def _of_observations(message: str) -> str:
    """A notice that names columns of the file is about single rows once the table is transposed."""
    if not (notice := Notice.of(message)).columns:
        return message
    cells = f": {notice.finding}{notice.cells}"
    return Notice("Some observations needed care", *notice.advice, code=notice.code, cells=cells)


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
                finding = f"The annotation {quoted(name)} was read as labels"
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
                f"The identifiers in {other.source}, such as {quoted(theirs[0])}, are not those of "
                f"{table.source}, such as {quoted(table.ids[0])}. Make them agree, or remove that "
                "column to match the rows by position."
            )
    if len(other) != len(table):
        raise DataError(
            f"{other.source} has {counted(len(other), 'row')} and {table.source} has "
            f"{len(table):,}, with no identifiers in common. Give both a column of identifiers."
        )
    return None, np.arange(len(table))
