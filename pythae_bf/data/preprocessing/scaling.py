"""Splitting a dataset and scaling it for a model."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import counted, listed, quoted
from pythae_bf.api import BoolArray, Condition, FloatArray, Rows, RowStore
from pythae_bf.data.columns import outliers
from pythae_bf.data.columns.checks import skew_warning
from pythae_bf.data.dataset import Dataset
from pythae_bf.data.preprocessing.split import PARTS, split_rows
from pythae_bf.data.preprocessing.transforms import log_units
from pythae_bf.data.schema import MISSING_LEVEL, ConditionCoding, Scaler, Schema
from pythae_bf.data.sparse import SparseRows, column_range, dense_columns
from pythae_bf.errors import DataError, warn
from pythae_bf.io import limits
from pythae_bf.io.factors import with_changed_observations
from pythae_bf.io.options import DataOptions
from pythae_bf.io.stores import LazyRows, slabs, spread_rows
from pythae_bf.io.table import column_moments
from pythae_bf.notices import Notice, advise

_FEWEST_TRAINING_ROWS = 2
_LEAST_BOUND = 20
_OTHER_SCALE = 20
_CHUNK_CELLS = 2**16
_SUMMED_CELLS = 2**21


@dataclass(frozen=True)
class Prepared:
    """A dataset that is split and scaled. `prepare` and `prepare_like` make it.

    Parameters
    ----------
    dataset : Dataset
        The data in its own units.
    schema : Schema
        The scaling.
    split : ndarray of shape (rows,)
        "train", "validation" or "test" for each row.
    rows : Rows
        All rows, in the model's units.
    steps : tuple of str, default=()
        What the scaling did, in sentences.
    """

    dataset: Dataset
    schema: Schema
    split: np.ndarray
    rows: Rows
    steps: tuple[str, ...] = ()

    def part(self, name: str) -> Rows:
        """The rows of one part of the split, in input order.

        Parameters
        ----------
        name : {"train", "validation", "test"}
            The part.
        """
        return self.rows.take(np.flatnonzero(self.split == name))

    def describe(self) -> dict[str, Any]:
        """What was read and what was done to it, as plain values."""
        return {
            "source": self.dataset.source,
            "kind": self.schema.kind,
            "shape": list(self.schema.shape),
            "n_rows": len(self.dataset),
            "split": {part: int((self.split == part).sum()) for part in PARTS},
            "dropped": dict(self.dataset.dropped),
            "missing": self.dataset.missing(),
            "outliers": outliers.by_feature(
                self.dataset.values, self.dataset.features, self.dataset.fences
            ),
            "feature_labels": dict(self.schema.feature_labels),
            "conditions": [coding.name for coding in self.schema.conditions],
            "steps": [*self.dataset.steps, *self.steps],
        }


def prepare(dataset: Dataset, options: DataOptions) -> Prepared:
    """Split the rows, and scale all of them as the training rows suggest.

    Parameters
    ----------
    dataset : Dataset
        What `read` gave.
    options : DataOptions
        Its fractions, `split_seed` and `standardize` apply here.
    """
    if lack := dataset.lack():
        raise DataError(lack)
    split = split_rows(dataset, options)
    train = split == "train"
    if train.sum() < _FEWEST_TRAINING_ROWS:
        raise DataError(
            f"{dataset.source} leaves {counted(int(train.sum()), 'row')} to train on, which is too "
            "few.",
            advise("If each row is a feature, pass {}.", features_in_rows=True),
        )
    modelled = _without_outliers(dataset)
    logs: list[Notice] = []
    if dataset.kind == "table":
        units, logs = log_units(modelled) if options.transform else ({}, [])
        if not options.transform and (skew := skew_warning(modelled)):
            dataset.warnings.extend({skew} - {*dataset.warnings})
            warn(skew)
        scaling, step = _fit_table(modelled, train, options.standardize, units)
    else:
        scaling, step = _fit_images(modelled, train, options.standardize, options.stretch)
    schema = Schema(
        kind=dataset.kind,
        shape=dataset.shape,
        views=dataset.views,
        rounded=dataset.rounded,
        logged=dataset.logged,
        indicators=dataset.indicators,
        levels=dataset.levels,
        types=dataset.types,
        recognised=dataset.recognised,
        fences=dataset.fences,
        unnamed_width=dataset.unnamed_width,
        na_values=_stored_codes(options.with_codes(dataset.codes)),
        depth=dataset.depth,
        as_is=options.as_is,
        answers=dataset.answers,
        feature_labels=dataset.feature_labels,
        crop=tuple(options.crop),
        conditions=tuple(_fit_condition(cells, train) for _, cells in dataset.conditions.items()),
        **scaling,
    )
    rows = _with_labels(_rows(modelled, schema), dataset.labels, train)
    return Prepared(dataset, schema, split, rows, (*logs, step, *_clipping(rows, schema)))


def _stored_codes(options: DataOptions) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
    if not options.missing_by_column:
        return tuple(options.missing_everywhere)
    codes = {"*": options.missing_everywhere, **options.missing_by_column}
    return {columns: tuple(values) for columns, values in codes.items() if values}


def scale_like(dataset: Dataset, schema: Schema, options: DataOptions) -> Prepared:
    """Scale new data as a stored schema says."""
    step = "Values were scaled as the model's training rows had been."
    rows = _rows(_without_outliers(dataset), schema)
    dataset.warnings.extend(
        f"{dataset.source}: {sentence} Check that the units are the same."
        for sentence in [*_clipping(rows, schema), *_other_range(dataset, schema)]
    )
    return Prepared(dataset, schema, split_rows(dataset, options), rows, (step,))


def _without_outliers(dataset: Dataset) -> Dataset:
    if not dataset.fences:
        return dataset
    return replace(
        dataset, values=outliers.without(dataset.values, dataset.features, dataset.fences)
    )


def _other_range(dataset: Dataset, schema: Schema) -> list[str]:
    """A sentence about pixels on another scale than the model's, as 0 to 255 is to 0 to 1."""
    if not schema.pixel_span:
        return []
    span = float(np.ptp(dataset.values[spread_rows(dataset.values)]))
    if span == 0 or 1 / _OTHER_SCALE < span / schema.pixel_span < _OTHER_SCALE:
        return []
    return [
        f"Its pixel values span a range of {span:.4g}, and those of the training images a range of "
        f"{schema.pixel_span:.4g}."
    ]


def _clipping(rows: Rows, schema: Schema) -> list[str]:
    """A sentence about the values that were held at the schema's bound, if any were."""
    if schema.bound is None:
        return []
    (low, high), bound = column_range(rows.x), schema.bound
    capped = np.flatnonzero((high >= bound) | (low <= -bound))
    if not len(capped):
        return []
    return [
        f"Values of {listed([rows.features[j] for j in capped], 3)} that lie more than {bound:g} "
        "standard deviations from the training mean were clipped to that distance."
    ]


def _fit_table(
    dataset: Dataset, train: BoolArray, standardize: bool | None, units: dict[str, float]
) -> tuple[dict[str, Any], str]:
    logged = np.isin(dataset.features, [*dataset.logged, *units])
    unit = np.array([units.get(name, 1.0) for name in dataset.features])
    mean, sd = np.zeros((2, len(logged)))
    for part, stored in dense_columns(dataset.values, _SUMMED_CELLS):
        block = stored.T.compress(train, axis=1).T.astype(np.float64, copy=False)
        if logged.any():
            np.log1p(block / unit[part], out=block, where=logged[part])
        mean[part], variance, _, varies = column_moments(block, _sum_in_order)
        # Rounding gives a constant column a tiny deviation, which must not be divided by.
        sd[part] = np.where(varies, np.sqrt(variance), 0)
    _refuse_overflow(dataset, np.isfinite(mean + sd))
    bound = None
    if standardize is False:
        center, scale, step = np.zeros_like(mean), np.ones_like(sd), "Values were not scaled."
    else:
        center, scale = mean, np.where(sd > 0, sd, 1)
        step = "Each feature was scaled to mean 0 and standard deviation 1 on the training rows."
        # No training value is further than sqrt(n) deviations out. A held-out one can be, by any
        # amount, where a gene is all but silent in the training rows.
        bound = max(_LEAST_BOUND, math.ceil(math.sqrt(train.sum())))
    arrays = {"center": center, "scale": scale, "fill": (mean - center) / scale}
    lists = {name: array.tolist() for name, array in arrays.items()}
    return {"columns": dataset.features, "bound": bound, "log_units": units, **lists}, step


def _sum_in_order(block: FloatArray, axis: int) -> FloatArray:
    """Seeds that a stored run adds must share its scaling to the last bit, so this is fixed."""
    return block.sum(axis) if block.shape[1] == 1 else block.cumsum(axis)[-1] + 0.0


def _fit_images(
    dataset: Dataset, train: BoolArray, standardize: bool | None, stretch: bool | None
) -> tuple[dict[str, Any], str]:
    sample = dataset.values[spread_rows(dataset.values, np.flatnonzero(train))]
    low, high = float(sample.min()), float(sample.max())
    center, scale, step = 0.0, 1.0, "Pixels were not scaled further."
    # A camera of 12 bits fills a sixteenth of a 16-bit file's range.
    narrow = dataset.deep and stretch is None and high - low < 1
    if standardize and high > low:
        center, scale = float(sample.mean(dtype=np.float64)), float(sample.std(dtype=np.float64))
        step = "Pixels were scaled to mean 0 and standard deviation 1, all by the same amount."
    elif high > low and (stretch or (standardize is None and (narrow or low < 0 or high > 1))):
        if stretch is not False:
            # A pixel beyond the sample's range would be out of a sigmoid's reach.
            ends = np.array([(slab.min(), slab.max()) for slab in slabs(dataset.values)])
            low, high = float(ends.min()), float(ends.max())
        center, scale = low, high - low
        step = f"Pixels were mapped from the range {low:.4g} to {high:.4g} onto 0 to 1."
    return {"center": [center], "scale": [scale], "pixel_span": high - low}, step


def _fit_condition(cells: pd.Series, train: BoolArray) -> ConditionCoding:
    name = str(cells.name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        # Levels come from all rows: a held-out row must be encodable too.
        levels = [*cells.cat.categories, *[MISSING_LEVEL] * bool(cells.isna().any())]
        return ConditionCoding(name=name, levels=tuple(dict.fromkeys(levels)))
    known = cells[train].dropna()
    if known.nunique() < 2:
        return ConditionCoding(name=name, center=known.iloc[0] if len(known) else 0.0)
    return ConditionCoding(name=name, center=known.mean(), scale=known.std(ddof=0))


def _rows(dataset: Dataset, schema: Schema) -> Rows:
    x: RowStore
    observed: Any = None
    if dataset.kind == "image":
        unscaled = schema.center == (0,) and schema.scale == (1,)
        x = dataset.values if unscaled else LazyRows(dataset.values, schema.to_model, schema.shape)
    elif isinstance(dataset.values, SparseRows):
        x = dataset.values.map(Scaler(schema))
        _refuse_overflow(dataset, np.isfinite(column_range(x)).all(axis=0))
        if dataset.missing():
            observed = dataset.values.map(_is_known)
    else:
        values = np.asarray(dataset.values)
        x = scaled = np.empty(values.shape, dtype=np.float32)
        step, scale = max(1, _CHUNK_CELLS // values.shape[1]), Scaler(schema)
        for start in range(0, len(values), step):
            scaled[start : start + step] = scale(values[start : start + step])
        _refuse_overflow(dataset, np.isfinite(scaled).all(axis=0))
        missing = np.isnan(values)
        observed = np.ascontiguousarray(~missing) if missing.any() else None
    factors = with_changed_observations(dataset.factors, schema.to_model)
    conditions = None
    if schema.conditions:
        limits.check_size(f"{dataset.source}, as conditions,", len(dataset), schema.condition_dim)
        conditions = schema.encode_conditions(dataset.conditions, len(dataset))
    return Rows(
        x,
        schema.features,
        observed,
        conditions,
        schema.condition_layout,
        factors,
        schema.column_facts,
        dataset.groups,
        design=dataset.design,
    )


def _is_known(cells: FloatArray, columns: Any) -> BoolArray:
    return ~np.isnan(cells)


def _with_labels(rows: Rows, labels: pd.DataFrame, train: BoolArray) -> Rows:
    values, layout = [], []
    for j, (name, cells) in enumerate(labels.items()):
        if cells[train].isna().all():
            raise DataError(f"data.labels: no training row has a value for {quoted(name)}.")
        coding = _fit_condition(cells.dropna(), train[cells.notna()])
        known = cells.cat.codes if coding.levels else (cells - coding.center) / coding.scale
        values.append(known.where(cells.notna()).to_numpy(np.float32))
        layout.append(Condition(str(name), (j,), coding.levels))
    if not values:
        return rows
    return replace(rows, labels=np.column_stack(values), label_layout=tuple(layout))


def _refuse_overflow(dataset: Dataset, finite: Any) -> None:
    if not finite.all():
        names = [dataset.features[j] for j in np.flatnonzero(~finite)]
        raise DataError(
            f"{dataset.source}: the numbers in {listed(names)} are too large to compute with.",
            advise("Rescale them, or pass {}.", exclude=names[:1]),
        )
