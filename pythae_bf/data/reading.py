"""From a source to a dataset: open it, name its rows, and give each column its role."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, quoted
from pythae_bf.api import Design, Factors
from pythae_bf.data.columns import (
    answers,
    codes,
    correlation_matrix,
    metadata,
    outliers,
    recognition,
    shapes,
    types,
    weights,
)
from pythae_bf.data.columns.annotation_file import join_annotations
from pythae_bf.data.columns.checks import blank_warning, gap_warning, timer_warning
from pythae_bf.data.columns.features import (
    Features,
    check_most_are_used,
    choose_features,
    feature_values,
)
from pythae_bf.data.columns.matching import match_columns, stored_features
from pythae_bf.data.columns.orientation import has_features_in_rows
from pythae_bf.data.columns.roles import Roles
from pythae_bf.data.columns.transposing import transposed
from pythae_bf.data.dataset import Dataset, pixel_names
from pythae_bf.data.preprocessing.images import model_images
from pythae_bf.data.preprocessing.scaling import Prepared, scale_like
from pythae_bf.data.schema import Schema
from pythae_bf.data.structure.examination import examined
from pythae_bf.errors import DataError
from pythae_bf.io.dispatch import open_source
from pythae_bf.io.factors import with_changed_observations
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.options import DataOptions as DataOptions
from pythae_bf.io.table import Table
from pythae_bf.io.views import ALL, require_views
from pythae_bf.notices import advise

_TABLE_OPTIONS = (
    "columns",
    "include",
    "include_categorical",
    "types",
    "log",
    "top_features",
    "levels",
)
_IMAGE_OPTIONS = ("image_size", "crop", "channels")
_OF_CORRELATIONS = {"dependence": "independent", "keep_outliers": True, "id": None}
_LIMIT_STREAM = 1  # keeps the subset independent of the split, which has the same seed


def read(source: Any, options: DataOptions) -> Dataset:
    """Read a table or images, and give each column its role.

    Parameters
    ----------
    source : str, path or object
        A file, a folder, a dataset's name, a DataFrame, an array, a tensor, an AnnData object or a
        torch Dataset.
    options : DataOptions
        How to read it. `options.source` is not used.

    Raises
    ------
    DataError
        If the data is broken or ambiguous. The message names the place and the cure.
    """
    geometry = Geometry.of(options.image_size, options.crop, options.channels)
    table = open_source(source, options, geometry)
    dataset, examine = _read(table.copy(), options, geometry)
    found = _codes(dataset, options, dataset.recognised | dataset.types)
    if clear := [one for one in found if one.clear]:
        # The columns are judged anew, as they would be in a file with those cells blank.
        applied: dict[str, list[str]] = {}
        for columns, own in (entry for one in clear for entry in one.option.items()):
            applied.setdefault(columns, []).extend(own)
        codes.apply_common_codes(table, applied.get("*", []))
        del dataset, examine
        dataset, examine = _read(table, options.with_codes(applied), geometry)
        dataset = replace(dataset, codes=applied)
        dataset.steps.extend(notices := [one.applied() for one in clear])
        dataset.warnings.extend(notice.prefixed(f"{dataset.source}: ") for notice in notices)
        found = _codes(dataset, options, dataset.recognised | dataset.types)
    dataset.warnings.extend(one.notice(dataset.source, stops=True) for one in found)
    return examine(dataset)


def _codes(
    dataset: Dataset, options: DataOptions, kinds: dict[str, str]
) -> list[codes.MissingCodes]:
    return [] if options.keep_codes or dataset.kind == "image" else codes.find_codes(dataset, kinds)


def _read(
    table: Table, options: DataOptions, geometry: Geometry
) -> tuple[Dataset, Callable[[Dataset], Dataset]]:
    """The dataset, and a function that adds its design once its values are settled."""
    table, inferred, options = _arranged(table, options)
    is_image = table.images is not None
    for name in _TABLE_OPTIONS if is_image else _IMAGE_OPTIONS:
        if getattr(options, name):
            holds = "images" if is_image else "a table"
            raise DataError(f"data.{name} does not apply: {table.source} holds {holds}.")
    roles = Roles.of(table, options, strict=True)
    if not options.as_is:
        weights.set_aside(table, inferred, roles)
    features = Features() if is_image else _features(table, inferred, roles, options)
    conditions = metadata.conditions(table, roles, {name: name for name in roles.conditions})
    dataset = _dataset(table, inferred, roles, features, conditions, geometry, options, {})
    return dataset, partial(examined, table=table, inferred=inferred, roles=roles, options=options)


def _features(
    table: Table, inferred: dict[str, str], roles: Roles, options: DataOptions
) -> Features:
    scored = answers.score_answers(table, inferred, roles, options)
    features = choose_features(table, inferred, roles, options)
    if not features.names:
        raise _nothing_to_model(table, features.dropped)
    if not options.as_is:
        check_most_are_used(table, features, roles)
    features.answers = {name: scored[name] for name in features.names if name in scored}
    return features


def prepare_like(source: Any, schema: Schema, options: DataOptions) -> Prepared:
    """Read new data with the columns, the image size and the scaling of a stored schema.

    Parameters
    ----------
    source : str, path or object
        As for `read`.
    schema : Schema
        That of the data on which the model was trained.
    options : DataOptions
        How to read and split it, as from `DataOptions.for_new_data`.
    """
    dataset = _read_like(source, schema, options)
    found = _codes(dataset, options, schema.recognised | schema.types)
    dataset.warnings.extend(one.notice(dataset.source, stops=False) for one in found)
    return scale_like(dataset, schema, options)


def _read_like(source: Any, schema: Schema, options: DataOptions) -> Dataset:
    """Read the columns, or images of the size, that a stored schema asks for."""
    stored = schema.na_values if isinstance(schema.na_values, dict) else {"*": schema.na_values}
    as_is = options.as_is or schema.as_is
    options = options.with_codes(stored).model_copy(update={"as_is": as_is})
    if not (options.views or options.key) and (schema.views or schema.format_version < 4):
        # Up to version 3, all features of an h5ad file were read.
        options = options.model_copy(update={"views": [ALL]})
    geometry = Geometry()
    if schema.kind == "image":
        geometry = Geometry.of(schema.shape[1:], options.crop or schema.crop, schema.shape[0])
        options = options.model_copy(update={"signals": False})
    table, inferred, options = _arranged(open_source(source, options, geometry), options, schema)
    if (table.images is not None) != (schema.kind == "image"):
        takes = "a table" if schema.kind == "table" else f"images of the shape {schema.shape}"
        holds = "images" if schema.kind == "table" else "a table"
        raise DataError(f"The model takes {takes}, and {table.source} holds {holds}.")
    columns = match_columns(table, schema)
    labelled = [columns[coding.name] for coding in schema.conditions if coding.levels is not None]
    roles = Roles.of(table, options, strict=False)
    roles = replace(roles, categorical=[*roles.categorical, *labelled])
    answers.score_like(table, inferred, schema, columns, options)
    features = stored_features(table, schema, columns)
    features.dropped |= {name: inferred[name] for name in features.dropped if name in inferred}
    wanted = {coding.name: columns[coding.name] for coding in schema.conditions}
    conditions = metadata.conditions(table, roles, wanted)
    fences = {} if options.keep_outliers else schema.fences
    dataset = _dataset(
        table, inferred, roles, features, conditions, geometry, options, columns, fences
    )
    return examined(dataset, table, inferred, roles, options)


def _arranged(
    table: Table, options: DataOptions, schema: Schema | None = None
) -> tuple[Table, dict[str, str], DataOptions]:
    """The rows to use, with `ids` set, the types of their columns, and the options still open."""
    given = table.names
    # New data may be wide already.
    if options.long and (schema is None or options.long[-1] in table):
        table, options = shapes.pivoted(table, options)
    elif has_features_in_rows(table, options, schema):
        table, options = transposed(table, options, schema)
    if schema is None:
        require_views(table, options)
        codes.require_columns(table.source, [*given, *table.names], options)
    codes.apply_column_codes(table, options)
    if not (options.as_is or table.is_matrix or table.images is not None):
        types.mark_row_names(table)
    flat = table.is_matrix and isinstance(table.numbers, np.ndarray)
    if flat and schema and schema.kind == "image" and len(table.names) == math.prod(schema.shape):
        table = Table.of_images(table.source, table.numbers.reshape(-1, *schema.shape))
    inferred = types.infer_types(table)
    table.ids = _ids(table, inferred, options.id, strict=schema is None)
    checked = schema is None and not (options.as_is or table.features_in)
    if table.images is None and (checked or options.observations):
        if (rows := correlation_matrix.stand_in(table, inferred, options)) is not None:
            table, inferred = rows, {}
            options = options.model_copy(update=_OF_CORRELATIONS)
        shapes.refuse_long(table, inferred, options)
    if options.annotation_file is not None:
        join_annotations(table, options)
    if table.ids is None:
        table.ids = pd.RangeIndex(1, len(table) + 1, name="row")
    if options.limit is not None and options.limit < len(table):
        rng = np.random.default_rng([options.split_seed, _LIMIT_STREAM])
        table.steps.append(
            f"A random sample of {options.limit:,} of the {len(table):,} rows was used."
        )
        table = table.take(np.sort(rng.choice(len(table), options.limit, replace=False)))
    return table, inferred, options


def _ids(
    table: Table, inferred: dict[str, str], wanted: str | None, *, strict: bool
) -> pd.Index | None:
    for name in Roles.of(table, DataOptions(id=wanted), strict=strict).id:
        ids = types.column_ids(table, name)
        if (bad := ids.duplicated() | ids.isna()).any():
            row = int(bad.argmax())
            fault = (
                "it is empty"
                if pd.isna(ids[row])
                else f"{quoted(ids[row])} appears in an earlier row"
            )
            raise DataError(
                f"{table.locations.cell(row, name)}: each row needs an identifier of its own, but "
                f"{fault}.",
                advise(
                    "If the column marks groups of related rows, pass it to {} instead.", group=None
                ),
            )
        return ids
    given = table.ids if table.ids is not None and table.ids.is_unique else None
    if given is not None and given.name != "row":
        return given
    if table.ids is not None and given is None:
        table.steps.append("The row names are not unique, so they were not used as identifiers.")
        table.repeated_ids = table.ids
    named = types.find_ids(table, inferred)
    return given if named is None else named


def _dataset(
    table: Table,
    inferred: dict[str, str],
    roles: Roles,
    features: Features,
    conditions: pd.DataFrame,
    geometry: Geometry,
    options: DataOptions,
    columns: dict[str, str],
    fences: outliers.Fences | None = None,
) -> Dataset:
    if table.images is not None:
        as_it_lies = list(table.images.shape[1:]) == options.row_shape
        values = model_images(
            table, geometry, options.channel_order or ("first" if as_it_lies else None)
        )
        names = pixel_names(values.shape[1:])
    else:
        values, names = feature_values(table, features, columns), tuple(features.names)
        table.factors = _with_selected_sampler(table, [columns.get(name, name) for name in names])
    factors = metadata.factors(table, roles)
    dataset = Dataset(
        source=table.source,
        values=values,
        features=names,
        ids=table.ids,
        annotations=metadata.annotations(table, inferred, roles, features.dropped).set_axis(
            table.ids
        ),
        conditions=conditions.set_axis(table.ids),
        groups=metadata.groups(table, roles),
        factors=factors,
        logged=tuple(features.logged),
        indicators=features.indicators,
        levels=features.levels,
        unnamed_width=None if table.named else len(table.names),
        dropped=features.dropped,
        types=features.types,
        labels=metadata.labels(table, roles),
        deep=table.deep,
        whole=table.whole,
        answers=features.answers,
        feature_labels={n: table.feature_labels[n] for n in names if n in table.feature_labels},
        steps=table.steps,
        warnings=table.warnings,
        design=Design(weights=weights.row_weights(table, roles)),
        correlations_only=options.observations is not None,
        views=_views(table, features),
    )
    if dataset.kind == "table":
        if fences is None:
            dataset = recognition.typed(dataset, roles.types, options, table)
        else:
            dataset = replace(dataset, fences=fences)
        dataset.warnings.extend(outliers.describe(values, names, dataset.fences, table.locations))
        dataset.warnings.extend(filter(None, [gap_warning(dataset), timer_warning(dataset)]))
    elif fences is None:
        dataset.warnings.extend(filter(None, [blank_warning(dataset)]))
    return dataset


def _views(table: Table, features: Features) -> tuple[str, ...] | None:
    sources = (features.indicators.get(name, (name,))[0] for name in features.names)
    views = tuple(table.views.get(name, "") for name in sources)
    return views if len(set(views)) > 1 else None


def _nothing_to_model(table: Table, dropped: dict[str, str]) -> DataError:
    reasons = ", ".join(f"{quoted(name)} ({reason})" for name, reason in [*dropped.items()][:8])
    if len(table.names) == 1 and not table.numeric:
        cures = [
            advise("If the file has several columns, name their separator with {}.", separator=None)
        ]
    elif types.CATEGORICAL in dropped.values():
        cures = [
            advise(
                "If it holds labels for another file's rows, give it to {}.", annotation_file=None
            ),
            advise("To model the categories themselves, pass {}.", include_categorical=True),
            advise("For answers that have an order, pass {}.", levels=None),
        ]
    else:
        cures = [advise("Pass a table of measurements, or name columns with {}.", include=None)]
    return DataError(
        f"{table.source} has nothing to model: of its {counted(len(table.names), 'column')}, none "
        f"holds numbers that vary. Set aside: {reasons}.",
        *cures,
    )


def _with_selected_sampler(table: Table, names: list[str]) -> Factors | None:
    if table.factors is None or table.factors.sampler is None:
        return table.factors
    if len(table.numeric) < len(table.names) or not all(name in table.numeric for name in names):
        return replace(table.factors, sampler=None)
    position = {name: j for j, name in enumerate(table.names)}
    select = partial(np.take, indices=[position[name] for name in names], axis=1)
    return with_changed_observations(table.factors, select)
