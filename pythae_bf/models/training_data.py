"""What a model is told of its training rows when it is built. Checkpoints store it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pythae_bf.api import Columns, Condition, FloatArray, Rows, RowStore
from pythae_bf.api.columns import MOST_LEVELS
from pythae_bf.data.sparse import dense_columns

_IMAGES = 256
_DIGITS = 5
"""Of a value that has been scaled in single precision and back, this many digits are right."""


@dataclass(frozen=True)
class TrainingData:
    """The facts that the size of a model's parts may depend on: `model_config.training_data`."""

    rows: int
    """How many rows it is trained on, which bounds `batch.index`."""
    columns: Columns
    """The type, scaling and range of each feature."""
    labels: tuple[Condition, ...] = ()
    """The name of each column of `batch.labels`, and its levels if it is a class."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Measure the training rows.

        Parameters
        ----------
        rows : Rows
            For an array that needs no scaling, `Rows.from_array(x)`.
        """
        columns = rows.columns or Columns.unscaled(["pixels"] if rows.is_image else rows.features)
        if rows.is_image:
            spaced = np.linspace(0, len(rows) - 1, min(len(rows), _IMAGES)).astype(int)
            cells = iter([rows.take(spaced).flat().ravel()])
        else:
            cells = _each_column(rows.x)
            if rows.observed is not None:
                cells = map(np.compress, _each_column(rows.observed), cells)
        facts = [_measure(x, columns, j) for j, x in enumerate(cells)]
        measured: Any = {key: tuple(own[key] for own in facts) for key in facts[0]}
        return cls(len(rows), replace(columns, **measured), rows.label_layout)


def _each_column(store: RowStore) -> Iterator[Any]:
    return (column for _, block in dense_columns(store) for column in block.T)


def _measure(x: FloatArray, columns: Columns, j: int) -> dict[str, Any]:
    distinct, counts = np.unique(x if len(x) else 0.0, return_counts=True)
    values = columns.take([j]).to_units(distinct.astype(float))
    unit = columns.log_unit[j] if columns.log_unit else 1
    size = np.abs(np.log1p(values / unit) if columns.logged[j] else values).max()
    size += abs(columns.center[j])
    error = 2 * np.finfo(np.float32).eps * size * (unit + values if columns.logged[j] else 1)
    whole = bool((np.abs(values - values.round()) <= error).all())
    digits = 0 if whole else _DIGITS - int(np.log10(size))
    values, shares = values.round(digits) + 0.0, counts / counts.sum()
    few = len(values) <= MOST_LEVELS and columns.types[j] != "count"
    return {
        "mean": float(values @ shares),
        "low": float(values[0]),
        "high": float(values[-1]),
        "whole": whole,
        "levels": tuple(values.tolist()) if few else (),
        "shares": tuple(shares.tolist()) if few else (),
    }
