"""Data that has been read, in its own units, with a role for every column."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from pythae_bf.api import Design, Factors, FloatArray, RowStore
from pythae_bf.data.sparse import dense_columns
from pythae_bf.io.stores import slabs, spread_rows
from pythae_bf.io.table import WholeMatrix
from pythae_bf.notices import Notice, advise


@dataclass(frozen=True)
class Dataset:
    """A table or a set of images, in input order and in its own units. `read` makes it.

    Parameters
    ----------
    source : str
        What messages call the data.
    values : RowStore
        (rows, features) with NaN for missing cells, or float32 images of (rows, channels, height,
        width), which may be lazy. 8-bit pixels run from 0 to 1. A large sparse table is lazy too.
    features : tuple of str
        The name of each column or pixel.
    ids : pd.Index
        The name of each row.
    annotations, conditions : pd.DataFrame
        Columns of floats or of categories, indexed by `ids`.
    groups : ndarray of shape (rows,), default=None
        A code from 0 for each row's group.
    factors : Factors, default=None
        The true factors.
    logged : tuple of str, default=()
        The features of which the model is to see log(1 + x).
    indicators : dict, default={}
        The column and the level of each feature that marks a category.
    levels : dict, default={}
        All levels of each column that has indicators.
    unnamed_width : int, default=None
        The number of columns in a source that had no names for them.
    dropped : dict, default={}
        Why each other column is no feature.
    steps, warnings : list of str, default=[]
        What was done to the data, and what the user should check, in sentences.
    types, recognised, fences : dict, default={}
        By feature: its given type, the type that its values suggest, and its outliers' bounds.
    labels : pd.DataFrame, default=empty
        The columns of `data.labels`.
    deep : bool, default=False
        Whether the images come from files of more than 8 bits a pixel.
    answers, feature_labels : dict, default={}
        By feature: the score of each answer in words, and its question or other label.
    design : Design, default=Design()
        How the rows depend on each other, and which features are tied.
    codes : dict, default={}
        The clear codes for missing that nobody named, as `data.na_values` would have them.
    depth : bool, default=True
        Whether the total of a row of 30 or more counts is its depth.
    correlations_only : bool, default=False
        Whether the rows only stand in for a matrix of correlations.
    views : tuple of str, default=None
        The view of each feature, or None where all are of one view.
    rounded : bool, default=False
        Whether the counts are estimates with fractions, which a model is to see rounded.
    whole : WholeMatrix, default=None
        Where these rows are a sample of a matrix too large to hold, the way to all its rows.
    """

    source: str
    values: RowStore
    features: tuple[str, ...]
    ids: pd.Index
    annotations: pd.DataFrame
    conditions: pd.DataFrame
    groups: np.ndarray | None = None
    factors: Factors | None = None
    logged: tuple[str, ...] = ()
    indicators: dict[str, tuple[str, str]] = field(default_factory=dict)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unnamed_width: int | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    recognised: dict[str, str] = field(default_factory=dict)
    fences: dict[str, tuple[float, float]] = field(default_factory=dict)
    deep: bool = False
    answers: dict[str, dict[str, float]] = field(default_factory=dict)
    feature_labels: dict[str, str] = field(default_factory=dict)
    design: Design = field(default_factory=Design)
    codes: dict[str, list[str]] = field(default_factory=dict)
    depth: bool = True
    correlations_only: bool = False
    views: tuple[str, ...] | None = None
    rounded: bool = False
    whole: WholeMatrix | None = None

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row."""
        return tuple(self.values.shape[1:])

    @property
    def kind(self) -> Literal["table", "image"]:
        """Whether a row is a vector or an image."""
        return "table" if len(self.shape) == 1 else "image"

    def lack(self) -> str | None:
        """Why it cannot be modelled as it is, if that is so."""
        if len(self.features) > 1:
            notices = map(Notice.of, self.warnings)
            return next((one for one in notices if one.code == "unclear_codes"), None)
        return Notice(
            f"{self.source} has nothing to model: its only feature is {self.features[0]!r}, and "
            "finding factors takes two or more.",
            advise(
                "If it holds labels for another file's rows, give it to {}.", annotation_file=None
            ),
        )

    def missing(self) -> dict[str, int]:
        """The number of missing cells in each feature that has some."""
        if self.kind == "image":
            return {}
        counts = np.concatenate([np.isnan(b).sum(axis=0) for _, b in dense_columns(self.values)])
        return {self.features[j]: int(counts[j]) for j in np.flatnonzero(counts)}

    def means(self) -> FloatArray:
        """The mean of each feature, over the cells that are there."""
        if self.kind == "image":
            total = sum(slab.sum(axis=0, dtype=np.float64) for slab in slabs(self.values))
            return np.ravel(total) / len(self)
        blocks = (block for _, block in dense_columns(self.values))
        return np.concatenate([np.nanmean(block, axis=0, dtype=np.float64) for block in blocks])

    def fingerprint(self) -> dict[str, Any]:
        """The number of rows, and a hash of each part that training depends on.

        Of images that stay on disk, an evenly spaced sample is hashed.
        """
        conditions = pd.util.hash_pandas_object(self.conditions.reset_index(drop=True))
        weights = self.design.weights
        return {
            "rows": len(self),
            "features": _digest([json.dumps([self.shape, self.features]).encode()]),
            "values": _digest(self._value_bytes()),
            "conditions": _digest([conditions.to_numpy().tobytes()] * self.conditions.shape[1]),
            "groups": _digest([] if self.groups is None else [self.groups.tobytes()]),
            **({"labels": _digest([self.labels.to_csv().encode()])} if self.labels.size else {}),
            **({} if weights is None else {"weights": _digest([weights.tobytes()])}),
            **({"views": _digest([json.dumps(self.views).encode()])} if self.views else {}),
            **({"outliers": [*self.fences]} if self.fences else {}),
        }

    def _value_bytes(self) -> Iterator[bytes]:
        if self.kind == "table":
            for _, stored in dense_columns(self.values):
                block = stored.astype(np.float64)
                yield np.where(np.isnan(block), np.nan, block).tobytes("F")  # NaN has many forms
            return
        rows = None if isinstance(self.values, np.ndarray) else spread_rows(self.values)
        yield from (slab.tobytes() for slab in slabs(self.values, rows))


def _digest(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:16]


def pixel_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    """Names for the values of an image in flattened order: `y3x7`, or `c0y3x7` with colour."""
    return tuple(f"c{c}y{y}x{x}" if shape[0] > 1 else f"y{y}x{x}" for c, y, x in np.ndindex(*shape))
