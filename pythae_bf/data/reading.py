"""From a source to a dataset: open it, name its rows, and give each column its role."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, quoted
from pythae_bf.api import Factors
from pythae_bf.data import kinds, side
from pythae_bf.data.advice import advise
from pythae_bf.data.dataset import Dataset, pixel_names
from pythae_bf.data.factors import with_changed_observations
from pythae_bf.data.features import Features, choose_features, feature_values
from pythae_bf.data.images import Geometry, model_images
from pythae_bf.data.matching import match_columns, stored_features
from pythae_bf.data.options import DataOptions
from pythae_bf.data.raw import Raw
from pythae_bf.data.readers.dispatch import open_source
from pythae_bf.data.reshaping import join_annotations, transposed
from pythae_bf.data.roles import Roles
from pythae_bf.data.schema import Schema
from pythae_bf.errors import DataError

_TABLE_OPTIONS = ("columns", "include", "include_categorical", "log", "top_features")
_IMAGE_OPTIONS = ("image_size", "crop", "channels")
_LIMIT_STREAM = 1  # keeps the subset independent of the split, which has the same seed


def read(source: Any, options: DataOptions) -> Dataset:
    """Read a path, a dataset's name or an object in memory."""
    geometry = Geometry.of(options.image_size, options.crop, options.channels)
    raw, found, options = _open(source, options, geometry)
    is_image = raw.images is not None
    for name in _TABLE_OPTIONS if is_image else _IMAGE_OPTIONS:
        if getattr(options, name):
            holds = "images" if is_image else "a table"
            raise DataError(f"data.{name} does not apply: {raw.source} holds {holds}.")
    roles = Roles.of(raw, options, strict=True)
    features = Features() if is_image else choose_features(raw, found, roles, options)
    if not is_image and not features.names:
        raise _nothing_to_model(raw, features.dropped)
    conditions = side.conditions(raw, roles, {name: name for name in roles.conditions})
    return _dataset(raw, found, roles, features, conditions, geometry, options, {})


def read_like(source: Any, schema: Schema, options: DataOptions) -> Dataset:
    """Read the columns, or images of the size, that a stored schema asks for."""
    na_values = list(dict.fromkeys([*schema.na_values, *options.na_values]))
    options = options.model_copy(update={"na_values": na_values})
    geometry = Geometry()
    if schema.kind == "image":
        geometry = Geometry.of(schema.shape[1:], options.crop or schema.crop, schema.shape[0])
    raw, found, options = _open(source, options, geometry, schema)
    if (raw.images is not None) != (schema.kind == "image"):
        takes = "a table" if schema.kind == "table" else f"images of the shape {schema.shape}"
        holds = "images" if schema.kind == "table" else "a table"
        raise DataError(f"The model takes {takes}, and {raw.source} holds {holds}.")
    columns = match_columns(raw, schema)
    labelled = [columns[coding.name] for coding in schema.conditions if coding.levels is not None]
    roles = Roles.of(raw, options, strict=False)
    roles = replace(roles, categorical=[*roles.categorical, *labelled])
    features = stored_features(raw, schema, columns)
    features.dropped |= {name: found[name] for name in features.dropped if name in found}
    wanted = {coding.name: columns[coding.name] for coding in schema.conditions}
    conditions = side.conditions(raw, roles, wanted)
    return _dataset(raw, found, roles, features, conditions, geometry, options, columns)


def _open(
    source: Any, options: DataOptions, geometry: Geometry, schema: Schema | None = None
) -> tuple[Raw, dict[str, str], DataOptions]:
    """The rows to use, with `ids` set, the kinds of their columns, and the options still open."""
    raw = open_source(source, options, geometry)
    if options.features_in_rows:
        raw, options = transposed(raw, options)
    flat = raw.is_matrix and isinstance(raw.numbers, np.ndarray)
    if flat and schema and schema.kind == "image" and len(raw.names) == math.prod(schema.shape):
        raw = Raw.of_images(raw.source, raw.numbers.reshape(-1, *schema.shape))
    found = kinds.classify(raw)
    raw.ids = _ids(raw, found, options.id, strict=schema is None)
    if options.annotation_file is not None:
        join_annotations(raw, options)
    if raw.ids is None:
        raw.ids = pd.RangeIndex(1, len(raw) + 1, name="row")
    if options.limit is not None and options.limit < len(raw):
        rng = np.random.default_rng([options.split_seed, _LIMIT_STREAM])
        raw.steps.append(f"A random {options.limit:,} of the {len(raw):,} rows were used.")
        raw = raw.take(np.sort(rng.choice(len(raw), options.limit, replace=False)))
    return raw, found, options


def _ids(raw: Raw, found: dict[str, str], wanted: str | None, *, strict: bool) -> pd.Index | None:
    for name in Roles.of(raw, DataOptions(id=wanted), strict=strict).id:
        ids = kinds.column_ids(raw, name)
        if (bad := ids.duplicated() | ids.isna()).any():
            row = int(bad.argmax())
            fault = "it is empty" if pd.isna(ids[row]) else f"{quoted(ids[row])} came before"
            raise DataError(
                f"{raw.places.cell(row, name)}: an identifier names each row once, and {fault}. "
                "For a column whose rows belong together, pass --group."
            )
        return ids
    given = raw.ids if raw.ids is not None and raw.ids.is_unique else None
    if given is not None and given.name != "row":
        return given
    if raw.ids is not None and given is None:
        raw.steps.append("The rows' own names repeat, so they were not used.")
    named = kinds.find_ids(raw, found)
    return given if named is None else named


def _dataset(
    raw: Raw,
    found: dict[str, str],
    roles: Roles,
    features: Features,
    conditions: pd.DataFrame,
    geometry: Geometry,
    options: DataOptions,
    columns: dict[str, str],
) -> Dataset:
    if raw.images is not None:
        values = model_images(raw, geometry, options.channel_order)
        names = pixel_names(values.shape[1:])
    else:
        values, names = feature_values(raw, features, columns), tuple(features.names)
        raw.factors = _with_selected_sampler(raw, [columns.get(name, name) for name in names])
    factors = side.factors(raw, roles)
    dataset = Dataset(
        source=raw.source,
        values=values,
        features=names,
        ids=raw.ids,
        annotations=side.annotations(raw, found, roles, features.dropped).set_axis(raw.ids),
        conditions=conditions.set_axis(raw.ids),
        groups=side.groups(raw, roles),
        factors=factors,
        logged=tuple(features.logged),
        indicators=features.indicators,
        levels=features.levels,
        unnamed_width=None if raw.named else len(raw.names),
        dropped=features.dropped,
        steps=raw.steps,
        warnings=raw.warnings,
    )
    if dataset.kind == "table":
        dataset.warnings.extend(advise(dataset, trained=bool(columns)))
    return dataset


def _nothing_to_model(raw: Raw, dropped: dict[str, str]) -> DataError:
    reasons = ", ".join(f"{quoted(name)} ({reason})" for name, reason in [*dropped.items()][:8])
    if len(raw.names) == 1 and not raw.numeric:
        cure = "If its cells were not told apart, pass --separator."
    elif kinds.CATEGORICAL in dropped.values():
        cure = (
            "If it holds labels for another file's rows, give it to --annotation-file. To model "
            "the categories themselves, pass --include-categorical."
        )
    else:
        cure = "Pass a table of measurements, or name columns to use with --include."
    return DataError(
        f"{raw.source} has nothing to model: of its {counted(len(raw.names), 'column')}, none "
        f"holds numbers that vary. Set aside: {reasons}. {cure}"
    )


def _with_selected_sampler(raw: Raw, names: list[str]) -> Factors | None:
    if raw.factors is None or raw.factors.sampler is None:
        return raw.factors
    if len(raw.numeric) < len(raw.names) or not all(name in raw.numeric for name in names):
        return replace(raw.factors, sampler=None)
    position = {name: j for j, name in enumerate(raw.names)}
    select = partial(np.take, indices=[position[name] for name in names], axis=1)
    return with_changed_observations(raw.factors, select)
