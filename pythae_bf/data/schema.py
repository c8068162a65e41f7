"""What a checkpoint must know about its data: names, order and scaling."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

from pythae_bf._utils.files import write_atomic
from pythae_bf._utils.messages import listed, quoted, suggest
from pythae_bf._utils.versioned import read_json
from pythae_bf.api import Columns, Condition, FloatArray
from pythae_bf.data.dataset import pixel_names
from pythae_bf.errors import CheckpointError, DataError
from pythae_bf.io.table import to_labels

FORMAT_VERSION = 4
"""Version 3 lacks `views` and `rounded`, 2 also `log_units` and `depth`, and 1 also the types."""
FILE_NAME = "schema.json"
MISSING_LEVEL = "(missing)"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def _number(cell: Any) -> float:
    """`pd.to_numeric` crashes on text such as 33e2147483648f."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _levels_of(cells: pd.Series) -> pd.Series:
    return pd.Series(to_labels(cells)).astype(object).fillna(MISSING_LEVEL)


class ConditionCoding(_Stored):
    """How one condition becomes numbers: standardised, or one indicator for each of `levels`."""

    name: str
    levels: tuple[str, ...] | None = None
    center: float = 0.0
    scale: PositiveFloat = 1.0

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    def positions(self, cells: pd.Series) -> np.ndarray:
        """Each cell's place among the `levels`, or -1."""
        return pd.Index(self.levels).get_indexer(_levels_of(cells))

    def encode(self, cells: pd.Series) -> FloatArray:
        """(rows, width). A missing number gets the training mean."""
        if self.levels is None:
            numbers = cells.astype(object).map(_number).astype(float)
            bad = (numbers.isna() & cells.notna()) | np.isinf(numbers)
            if bad.any():
                raise DataError(
                    f"The condition {self.name!r} must be a finite number, and "
                    f"{quoted(cells[bad].iloc[0])} is not."
                )
            return np.nan_to_num((numbers.to_numpy()[:, None] - self.center) / self.scale)
        if ((codes := self.positions(cells)) < 0).any():
            unknown = _levels_of(cells)[codes < 0].iloc[0]
            raise DataError(
                f"The model was not trained with {quoted(unknown)} as the condition "
                f"{self.name!r}. {suggest(unknown, self.levels)}"
            )
        return np.eye(self.width, dtype=np.float32)[codes]


class Schema(_Stored):
    """Maps the data's units to the model's and back: model = (log(1 + x) or x - center) / scale.

    `center` and `scale` have an entry for each feature of a table, and one for all of an image.
    """

    format_version: int = FORMAT_VERSION
    """The version of `schema.json`."""
    kind: Literal["table", "image"]
    """Whether a row is a vector or an image."""
    shape: tuple[PositiveInt, ...]
    """Of one row: (features,) or (channels, height, width)."""
    columns: tuple[str, ...] = ()
    """The features of a table."""
    views: tuple[str, ...] | None = None
    """The view of each feature, or None where all are of one view."""
    center: tuple[float, ...]
    """What is subtracted."""
    scale: tuple[PositiveFloat, ...]
    """What the difference is divided by."""
    fill: tuple[float, ...] = ()
    """What stands in for a missing cell: the training mean, in the model's units."""
    bound: PositiveFloat | None = None
    """Scaled values are held within plus and minus this. No training value reaches it."""
    logged: tuple[str, ...] = ()
    """The features of which log(1 + x) is taken."""
    log_units: dict[str, PositiveFloat] = {}
    """For each further feature of which log(1 + x / c) is taken, its c. Below 0, x counts as 0."""
    depth: bool = True
    """Whether the total of a row of 30 or more counts is its depth."""
    rounded: bool = False
    """Whether the recognised counts are estimates with fractions, and are rounded first."""
    indicators: dict[str, tuple[str, str]] = {}
    """The column and the level of each feature that marks a category."""
    levels: dict[str, tuple[str, ...]] = {}
    """All levels of each column that has indicators."""
    unnamed_width: int | None = None
    """The number of columns in the data, if it had no names for them."""
    na_values: tuple[str, ...] | dict[str, tuple[str, ...]] = ()
    """The option of that name, which carries over to new data."""
    as_is: bool = True
    """The option of that name. A schema that lacks it is of data that was read so."""
    answers: dict[str, dict[str, float]] = {}
    """For each feature that was given in words, the score of each answer, in lower case."""
    feature_labels: dict[str, str] = {}
    """The question's text or the variable's label, for each feature that has one."""
    crop: tuple[PositiveInt, ...] = ()
    """The option of that name, which carries over too."""
    pixel_span: float | None = None
    """The brightest pixel less the darkest, in a sample of the training images."""
    conditions: tuple[ConditionCoding, ...] = ()
    """How each condition becomes numbers."""
    types: dict[str, str] = {}
    """The type of each feature that is not continuous."""
    recognised: dict[str, str] = {}
    """The type that its values suggest, for each feature that was given none and is discrete."""
    fences: dict[str, tuple[float, float]] = {}
    """For each feature that had gross outliers, the bounds past which a cell is left out."""

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.kind == "table":
            parts = (self.columns, self.center, self.scale, self.fill, self.views or self.columns)
            agree = all((len(part),) == self.shape for part in parts)
        else:
            agree = len(self.shape) == 3 and len(self.center) == len(self.scale) == 1
        if not agree:
            raise ValueError("its lists differ in length")
        return self

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The names of the cells of a flattened row."""
        return self.columns if self.kind == "table" else pixel_names(self.shape)

    @cached_property
    def column_facts(self) -> Columns:
        """The types and the scaling, as a model is told of them."""
        names = self.columns if self.kind == "table" else ("pixels",)
        types: Any = tuple(self.types.get(name, "continuous") for name in names)
        logged = {*self.logged, *self.log_units}
        category = tuple(self.indicators.get(name, (None,))[0] for name in names)
        is_logged = tuple(name in logged for name in names)
        either: Any = tuple(self.recognised.get(n, t) for n, t in zip(names, types, strict=True))
        units = tuple(self.log_units.get(name, 1.0) for name in names) if self.log_units else ()
        facts: dict[str, Any] = {"recognised": either, "log_unit": units, "depth": self.depth}
        facts["views"] = self.views or ()
        return Columns(names, types, self.center, self.scale, is_logged, category, **facts)

    @property
    def condition_dim(self) -> int:
        """The number of columns that the encoded conditions take."""
        return sum(coding.width for coding in self.conditions)

    @property
    def condition_layout(self) -> tuple[Condition, ...]:
        """Which columns of the encoded conditions hold each condition."""
        ends = np.cumsum([coding.width for coding in self.conditions], dtype=int)
        return tuple(
            Condition(coding.name, tuple(range(end - coding.width, end)), coding.levels)
            for coding, end in zip(self.conditions, ends, strict=True)
        )

    def save(self, folder: Path) -> None:
        """Write `schema.json`.

        Parameters
        ----------
        folder : Path
            A checkpoint folder.
        """
        write_atomic(Path(folder) / FILE_NAME, self.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Schema | None:
        """The stored schema, or None if there is none.

        Parameters
        ----------
        folder : Path
            A checkpoint folder.
        """
        path = Path(folder) / FILE_NAME
        if not path.is_file():
            return None
        cure = "Restore it from another seed of the same run, or train again."
        return read_json(
            path, CheckpointError, cure, version=FORMAT_VERSION, parse=cls.model_validate
        )

    def to_model(self, values: FloatArray) -> FloatArray:
        """Rows as float32 in the model's units, with missing cells filled.

        Parameters
        ----------
        values : ndarray of shape (rows, *shape)
            In the data's units.
        """
        return Scaler(self)(values)

    def to_units(self, x: Any) -> FloatArray:
        """Rows in the data's units. Pixels run from 0 to 1.

        Parameters
        ----------
        x : array-like of shape (..., features)
            In the model's units.
        """
        return self.column_facts.to_units(np.asarray(x, dtype=np.float64))

    def encode_conditions(self, values: Mapping[str, Any] | pd.DataFrame, count: int) -> FloatArray:
        """Conditions as the model takes them, (count, condition_dim).

        Parameters
        ----------
        values : mapping or DataFrame
            For each condition by name, one value or `count` of them.
        count : int
            The number of rows.
        """
        names = [coding.name for coding in self.conditions]
        if absent := [name for name in names if name not in values]:
            raise DataError(f"The model needs a value for the condition {listed(absent)}.")
        # A table may hold other columns too, but a stray key is a typing error.
        for name in () if isinstance(values, pd.DataFrame) else values:
            if name not in names:
                raise DataError(f"The model has no condition {name!r}. {suggest(name, names)}")
        parts = [np.empty((count, 0))]
        for coding in self.conditions:
            given = values[coding.name]
            cells = pd.Series([given] if np.ndim(given) == 0 else given).reset_index(drop=True)
            if len(cells) not in (1, count):
                raise DataError(
                    f"The condition {coding.name!r} has {len(cells):,} values for {count:,} rows. "
                    "Give one value, or one for each row."
                )
            parts.append(np.broadcast_to(coding.encode(cells), (count, coding.width)))
        return np.hstack(parts).astype(np.float32)

    def conditions_to_units(self, name: str, values: Any) -> np.ndarray:
        """One condition's encoded values as the user knows them.

        Parameters
        ----------
        name : str
            The condition.
        values : array-like
            Numbers keep their shape. For a category, (rows, levels) becomes a label for each row.
        """
        coding = next(coding for coding in self.conditions if coding.name == name)
        if coding.levels is None:
            return np.asarray(values, dtype=np.float64) * coding.scale + coding.center
        return np.array(coding.levels)[np.argmax(values, axis=-1)]


class Scaler:
    """`Schema.to_model` with its lists as arrays, which can also scale single cells."""

    def __init__(self, schema: Schema) -> None:
        self.center, self.scale = np.array(schema.center), np.array(schema.scale)
        self.fill = np.array(schema.fill) if schema.kind == "table" else None
        facts = schema.column_facts
        self.logged = np.array(facts.logged) if any(facts.logged) else None
        self.log_unit = np.array(facts.log_unit or [1.0] * len(facts))
        self.bound = schema.bound
        self.rounded = np.array(facts.recognised) == "count" if schema.rounded else None

    def __call__(self, values: FloatArray, columns: Any = slice(None)) -> FloatArray:
        """`columns` picks the feature of each position on the last axis."""
        x = np.array(values, dtype=np.float64)
        if self.rounded is not None:
            np.rint(x, out=x, where=self.rounded[columns])
        if self.logged is not None:
            np.log1p(x.clip(0) / self.log_unit[columns], out=x, where=self.logged[columns])
        x -= self.center[columns]
        x /= self.scale[columns]
        if self.fill is not None and (gaps := np.isnan(x)).any():
            np.copyto(x, self.fill[columns], where=gaps)
        if self.bound is not None:
            np.clip(x, -self.bound, self.bound, out=x)
        with np.errstate(over="ignore"):
            return x.astype(np.float32, order="C")
