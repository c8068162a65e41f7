"""Changes to a whole table: turning it over, and joining annotations to it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, listed, quoted
from pythae_bf.data import kinds, limits
from pythae_bf.data.features import refuse_faults
from pythae_bf.data.images import Geometry
from pythae_bf.data.options import DataOptions
from pythae_bf.data.raw import Places, Raw, made_up_names, unique_names
from pythae_bf.data.readers.dispatch import open_source
from pythae_bf.data.roles import find_columns
from pythae_bf.errors import DataError


def transposed(raw: Raw, options: DataOptions) -> tuple[Raw, DataOptions]:
    """A table with features in rows as one with features in columns, and the options left.

    `id` is the column that names the features. `exclude` may name columns of either table.
    """
    if raw.images is not None:
        raise DataError(f"{raw.source} holds images, so --features-in-rows does not apply.")
    known = dict.fromkeys(raw.names)
    excluded = {name for wanted in options.exclude for name in find_columns(wanted, known)}
    found = kinds.classify(raw)
    naming = [name for name in raw.names if name in found and found[name] != kinds.EMPTY]
    if options.id is not None:
        naming = find_columns(options.id, known)
        if not naming:
            raise DataError(f"data.id: {raw.source} has no column {options.id!r}.")
    if naming and (options.id or raw.ids is None or raw.ids.dtype.kind in "iu"):
        names = kinds.column_ids(raw, naming[0]).fillna("")
    else:
        names = raw.ids
    aside = {*excluded, *found, *naming[:1]}
    samples = [name for name in raw.numeric if name not in aside]
    refuse_faults(raw, samples)
    if not samples:
        raise DataError(f"{raw.source} has no column of numbers, so there is nothing to model.")
    limits.check_size(raw.source, len(samples), len(raw), dense=False)
    everything = len(samples) == raw.numbers.shape[1]
    numbers = raw.numbers if everything else raw.numbers[:, [raw.numeric[n] for n in samples]]
    turned = Raw(
        Places(raw.source, "observation"),
        numbers.T.tocsc() if hasattr(numbers, "tocsc") else numbers.T,
        is_matrix=True,
        ids=pd.Index(samples, name="id") if raw.named else None,
        missing_codes=raw.missing_codes,
        steps=[*raw.steps, "Each row was read as a feature, and each column as an observation."],
        warnings=raw.warnings,
    )
    if names is None:
        turned.rename(made_up_names(len(raw)))
        turned.named = False
    else:
        turned.rename(unique_names([str(name) for name in names], raw.source, turned.warnings))
    if unused := [name for name in raw.names if name in aside and name not in naming[:1]]:
        turned.steps.append(f"The columns {listed(unused)} were left out.")
    left = [wanted for wanted in options.exclude if not find_columns(wanted, known)]
    return turned, options.model_copy(update={"exclude": left, "id": None})


def join_annotations(raw: Raw, options: DataOptions) -> None:
    """Add the columns of `annotation_file` to `raw.side`, by identifier or else by position."""
    own = DataOptions(na_values=options.na_values)
    other = open_source(Path(str(options.annotation_file)), own, Geometry())
    found = kinds.classify(other)
    key, rows = _matching_rows(raw, other, found)
    for name in other.names:
        if name != key:
            as_labels = name in other.labels or name in options.categorical
            if name in other.faults and name not in options.categorical:
                raw.warnings.append(f"This annotation was read as labels: {other.faults[name]}")
            cells = other.as_labels(name) if as_labels else other.column(name)
            joined_name = name if name not in raw else f"{name} ({other.source})"
            raw.side[joined_name] = cells.reindex(rows).reset_index(drop=True)
    how = f"by {quoted(key)}" if key else "by position"
    raw.steps.append(f"The annotations in {other.source} were matched to the rows {how}.")
    raw.warnings += other.warnings
    if absent := int((rows < 0).sum()):
        raw.warnings.append(f"{other.source} has no annotations for {counted(absent, 'row')}.")


def _matching_rows(raw: Raw, other: Raw, found: dict[str, str]) -> tuple[str | None, np.ndarray]:
    """The column of `other` that holds the identifiers of `raw`, and its row for each of them."""
    keys = {name: kinds.column_ids(other, name) for name in other.names if name in found}
    if other.ids is not None:
        keys[str(other.ids.name)] = other.ids.astype(str)
    if raw.ids is not None and keys:
        spellings = [raw.ids.astype(str)]
        if raw.ids.name == "file":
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
        theirs = kinds.find_ids(replace(other, ids=None), found)
        if theirs is not None and raw.ids.dtype.kind not in "iu":
            raise DataError(
                f"The identifiers in {other.source}, such as {quoted(theirs[0])}, are not those of "
                f"{raw.source}, such as {quoted(raw.ids[0])}. Make them agree, or remove that "
                "column to match the rows by position."
            )
    if len(other) != len(raw):
        raise DataError(
            f"{other.source} has {counted(len(other), 'row')} and {raw.source} has {len(raw):,}, "
            "with no identifiers in common. Give both a column of identifiers."
        )
    return None, np.arange(len(raw))
