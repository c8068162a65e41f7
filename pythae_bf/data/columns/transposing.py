"""Turning a table with features in rows into one with features in columns."""

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, listed, suggest
from pythae_bf.data.columns import feature_names, types
from pythae_bf.data.columns.features import raise_parse_errors
from pythae_bf.data.columns.orientation import naming_column, unlike_samples
from pythae_bf.data.schema import Schema
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.io.table import Locations, Table, label_of, metadata_columns
from pythae_bf.io.text.cells import numbers_in
from pythae_bf.io.views import ALL, read_views
from pythae_bf.notices import Notice, advise

_MOST_FACTS = 10
_LEAST_DETECTED = 10
"""Counts and shares that reach 0 also have values below this."""


def transposed(
    table: Table, options: DataOptions, schema: Schema | None = None
) -> tuple[Table, DataOptions]:
    """The transposed table, and the options that are left to apply to it.

    `id` is the column that names the features. `exclude` and `include` may name columns of either
    table. Columns that describe the features become no samples, and rows that describe the samples
    become annotations.
    """
    if table.images is not None:
        raise DataError(
            f"{table.source} holds images, which cannot be transposed.",
            advise("Leave out {}.", features_in_rows=True),
        )
    known = dict.fromkeys(table.names)
    inferred = types.infer_types(table)
    naming = _column(table, options, "id") or naming_column(table, inferred, schema)
    names = _cells(table, naming) if naming else [*map(label_of, _own_names(table))]
    table, names, facts = _without_facts(table, names)
    samples = _samples(table, {*inferred, *filter(None, [naming])}, options)
    everything = samples == [*table.numeric]
    numbers = table.numbers if everything else table.numbers[:, [table.numeric[n] for n in samples]]
    view_column = None if table.is_matrix else _column(table, options, "view_column")
    views = _cells(table, view_column) if view_column else []
    chosen = options.model_copy(update={"views": options.views or [ALL]})
    result = read_views(numbers.T, names, views, table.source, chosen)
    result.locations = Locations(table.source, "observation")
    ids = [table.sample_names.get(name, name) for name in samples]
    result.ids = pd.Index(ids, name="id") if table.named else None
    result.missing_codes, result.intensities = table.missing_codes, table.intensities
    result.metadata = metadata_columns(facts.reindex(samples).apply(_as_numbers))
    labelling = next((n for n in table.labels if n != naming and feature_names.heads_labels(n)), "")
    pairs = zip(names, _cells(table, labelling) if labelling else (), strict=False)
    result.feature_labels = {name: text for name, text in [*pairs][::-1] if text not in ("", name)}
    result.warnings = [
        _of_observations(warning)
        for warning in table.warnings
        if Notice.of(warning).code != "second_heading"
    ]
    result.steps[:0] = [
        *map(_of_observations, table.steps),
        "Each row was read as a feature, and each column as an observation.",
    ]
    if not (options.as_is or options.keep_codes or table.is_matrix or 0 in table.missing_codes):
        _mark_undetected(result)
    used = {*samples, naming}
    if unused := [name for name in table.names if name not in used]:
        finding = f"{counted(len(unused), 'column')} of the file did not become observations"
        advice = advise("If one is an observation, pass it to {}.", include=None)
        result.steps.append(Notice(finding, advice, code="left_out", cells=f": {listed(unused)}."))
    left = {
        role: [wanted for wanted in getattr(options, role) if not find_columns(wanted, known)]
        for role in ("exclude", "include")
    }
    return result, options.model_copy(update={**left, "id": None})


def _mark_undetected(table: Table) -> None:
    """Have 0 count as missing if no other value comes near it, as among intensities."""
    cells = table.numbers
    if (cells == 0).any() and np.fmin.reduce(cells[cells != 0], initial=np.inf) >= _LEAST_DETECTED:
        table.missing_codes, table.intensities = [*table.missing_codes, 0], True
        finding = (
            f"{table.source}: 0 lies far below all other values, so it was taken to mean not "
            "detected, and counts as missing."
        )
        advice = advise("To keep the zeros, pass {}.", keep_codes=True)
        table.warnings.append(Notice(finding, advice, code="zeros"))


def _column(table: Table, options: DataOptions, option: str) -> str | None:
    if (wanted := getattr(options, option)) is None:
        return None
    if not (found := find_columns(wanted, dict.fromkeys(table.names))):
        hint = suggest(wanted, table.names)
        raise DataError(f"data.{option}: {table.source} has no column {wanted!r}. {hint}")
    return found[0]


def _cells(table: Table, name: str) -> list[str]:
    return [*types.column_ids(table, name).fillna("")]


def _own_names(table: Table) -> list[object]:
    return [] if table.ids is None else [*table.ids]


def _without_facts(table: Table, names: list[str]) -> tuple[Table, list[str], pd.DataFrame]:
    """The table and its names without the rows that describe the samples, and those as columns."""
    facts = pd.DataFrame(table.about_columns, index=table.names)
    edges = [*range(len(names))[:_MOST_FACTS], *range(len(names))[_MOST_FACTS:][-_MOST_FACTS:]]
    rows = [i for i in edges if feature_names.names_sample_fact(names[i])]
    if not rows:
        return table, names, facts
    taken = table.take(np.array(rows)).without_codes()
    cells = {name: taken.as_labels(name).astype(object) for name in table.names}
    facts[[names[i] for i in rows]] = pd.DataFrame(cells).T
    kept = np.delete(np.arange(len(table)), rows)
    table = table.take(kept)
    for name in [*table.errors]:  # the labels may have been the only words among the numbers
        if (table.as_labels(name).isna() >= table.without_codes().column(name).isna()).all():
            del table.errors[name], table.labels[name]
    return table, [names[i] for i in kept], facts


def _as_numbers(cells: pd.Series) -> pd.Series:
    """Floats if all are numbers. Under a name such as `batch`, numbers are labels."""
    if cells.dtype != object:
        return cells
    numbers = pd.Series(numbers_in(cells), cells.index)
    is_label = feature_names.names_sample_fact(str(cells.name)) and not numbers.is_unique
    return cells if numbers.count() < cells.count() or is_label else numbers


def _samples(table: Table, others: set[str], options: DataOptions) -> list[str]:
    """The columns of numbers that are observations."""
    known = dict.fromkeys(table.names)
    excluded, included = (
        {name for wanted in given for name in find_columns(wanted, known)}
        for given in (options.exclude, options.include)
    )
    numeric = [name for name in table.names if name in table.numeric and name not in excluded]
    samples = [name for name in numeric if name not in others]
    if not options.as_is:  # a separator at the end of each line makes no sample
        unnamed = (name for name in samples if name.startswith("unnamed_"))
        others = others | {name for name in unnamed if table.column(name).isna().all()}
    if not (options.as_is or table.features_in or table.is_matrix):
        others = others | {*filter(feature_names.heads_descriptor, samples)}
        samples = [name for name in samples if name not in others and name not in included]
        if unlike := unlike_samples(table, samples):
            others = others | {*unlike}
            finding = (
                f"{table.source}: left out {counted(len(unlike), 'column')} that seemed to "
                "describe the features rather than hold an observation"
            )
            advice = advise("If one is an observation, pass it to {}.", include=None)
            cells = f": {listed(unlike)}."
            table.warnings.append(Notice(finding, advice, code="descriptors", cells=cells))
    samples = [name for name in numeric if name not in others or name in included]
    raise_parse_errors(table, samples)
    if not samples:
        raise DataError(f"{table.source} has no column of numbers, so there is nothing to model.")
    return samples


def _of_observations(message: str) -> str:
    """A notice that names columns of the file is about single rows once the table is transposed."""
    if not (notice := Notice.of(message)).columns:
        return message
    cells = f": {notice.finding}{notice.cells}"
    finding = "A note on some of the observations"
    return Notice(finding, *notice.advice, code=notice.code, cells=cells)
