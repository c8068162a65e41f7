"""The rows to score: of a file too large to hold, or of data with other features or batches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pythae_bf._utils.messages import counted, listed
from pythae_bf.api import FloatArray, IntArray, Rows
from pythae_bf.api.columns import COUNT_MATRIX_COLUMNS
from pythae_bf.data.columns import outliers
from pythae_bf.data.columns.matching import MissingColumnsError
from pythae_bf.data.preprocessing.scaling import Prepared
from pythae_bf.data.reading import prepare_like
from pythae_bf.data.schema import ConditionCoding, Scaler, Schema
from pythae_bf.data.sparse import SparseRows
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.stores import LazyRows


class _OpenCoding(ConditionCoding):
    """A level that it does not know gets the mean of the known ones."""

    def encode(self, cells: pd.Series) -> FloatArray:
        if self.levels is None:
            return super().encode(cells)
        choices = np.vstack([np.eye(self.width), np.full(self.width, 1 / self.width)])
        return choices[self.positions(cells)].astype(np.float32)


def prepare_loosely(source: Any, schema: Schema, options: DataOptions) -> Prepared:
    """As `prepare_like`, but with any levels, and with those features that the data has."""
    codings = tuple(_OpenCoding(**dict(coding)) for coding in schema.conditions)
    schema = schema.model_copy(update={"conditions": codings})
    try:
        return prepare_like(source, schema, options)
    except MissingColumnsError as error:
        kept = np.flatnonzero(~pd.Index(schema.columns).isin(error.absent))
        if len(kept) < COUNT_MATRIX_COLUMNS or len(kept) + len(error.absent) > len(schema.columns):
            raise
        absent = error.absent
    lists = {
        name: getattr(schema, name) for name in ("columns", "center", "scale", "fill", "views")
    }
    fewer = {name: own and tuple(own[j] for j in kept) for name, own in lists.items()}
    prepared = prepare_like(
        source, Schema(**dict(schema) | fewer | {"shape": (len(kept),)}), options
    )
    prepared.dataset.warnings.append(
        f"{prepared.dataset.source} lacks {len(absent):,} of the model's "
        f"{counted(len(schema.columns), 'feature')}, such as {listed(absent, 3)}. The scores are "
        "computed from the other features. A factor whose features are all absent gets scores near "
        "0."
    )
    return prepared


def widened(rows: Rows, schema: Schema) -> Rows:
    """`rows` with all features of `schema`. Those that they lack are missing."""
    if rows.features == schema.features:
        return rows
    places = pd.Index(schema.features).get_indexer(rows.features)
    spread = partial(_spread, places=places, background=np.array(schema.fill, np.float32))
    unseen = partial(_spread, places=places, background=np.zeros(schema.shape, bool))
    seen = np.ones((len(rows), 1), bool) if rows.observed is None else rows.observed
    observed: Any = LazyRows(seen, unseen, schema.shape)
    x = LazyRows(rows.x, spread, schema.shape)
    return replace(
        rows, x=x, observed=observed, features=schema.features, columns=schema.column_facts
    )


def new_levels(prepared: Prepared) -> dict[str, pd.Series]:
    """For each condition that has any, every row's level where it is new, and otherwise NaN."""
    dataset, found = prepared.dataset, {}
    known = dataset.conditions if dataset.whole is None else dataset.whole.annotations
    for coding in (one for one in prepared.schema.conditions if one.levels is not None):
        if (is_new := coding.positions(known[coding.name]) < 0).any():
            found[coding.name] = known[coding.name].astype(str).where(is_new)
    return found


def pieces(prepared: Prepared) -> Iterator[slice]:
    """The rows of the large matrix that `prepared` is a sample of, a few at a time."""
    whole = prepared.dataset.whole
    assert whole is not None
    starts = range(0, len(whole.ids), whole.rows_at_once)
    return (slice(start, start + whole.rows_at_once) for start in starts)


def read_piece(prepared: Prepared, piece: slice) -> Rows:
    """One of the `pieces`, scaled as the sample is."""
    dataset, schema, whole = prepared.dataset, prepared.schema, prepared.dataset.whole
    assert whole is not None
    if ((places := whole.columns.get_indexer(schema.columns)) < 0).any():
        raise DataError(
            f"{dataset.source} is so large that it is scored in chunks, so the model's features "
            "must all be columns of its matrix. These are not: "
            f"{listed(np.array(schema.columns)[places < 0].tolist())}."
        )
    matrix = sparse.csr_matrix(whole.read(piece)[:, places])
    values: Any = SparseRows(matrix, np.zeros(len(places)))
    values = outliers.without(values, schema.columns, dataset.fences) if dataset.fences else values
    has_gaps = bool(dataset.fences) or np.isnan(matrix.data).any()
    given = whole.annotations.iloc[piece]
    return Rows(
        values.map(Scaler(schema)),
        schema.features,
        values.map(lambda cells, _: ~np.isnan(cells)) if has_gaps else None,
        schema.encode_conditions(given, len(given)) if schema.conditions else None,
        schema.condition_layout,
        columns=schema.column_facts,
    )


def _spread(part: np.ndarray, places: IntArray, background: np.ndarray) -> np.ndarray:
    whole = np.tile(background, (len(part), 1))
    whole[:, places] = part
    return whole
