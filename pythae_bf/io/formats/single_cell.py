"""AnnData and MuData objects, and their h5ad files, zarr stores and h5mu files."""

import warnings
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pythae_bf._utils.messages import counted, listed, suggest
from pythae_bf.api import IntArray
from pythae_bf.errors import DataError, import_extra
from pythae_bf.io.formats.stored_matrices import (
    ENTRIES_AT_ONCE,
    entries,
    read_rows,
    sample_size,
    unread_anndata,
)
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import reading
from pythae_bf.io.table import Table, WholeMatrix, metadata_columns
from pythae_bf.io.views import ALL, choose_views, read_views
from pythae_bf.notices import Notice, advise

_FEATURE_TYPES = "feature_types"
_VIEW_COLUMNS = ("view", "modality", _FEATURE_TYPES)
_ERRORS = (OSError, KeyError, TypeError, ValueError)


def read_h5ad(path: Path, options: DataOptions) -> Table:
    anndata = import_extra("anndata", "formats", "Reading h5ad files")
    # The warnings are about the old layout and repeated names, and we deal with both.
    with warnings.catch_warnings(action="ignore"), reading(path, *_ERRORS):
        file = import_extra("h5py", "formats", "Reading h5ad files").File(path, "r")
        is_current = "encoding-type" in file.attrs  # The file closes with its last reference.
        data = unread_anndata(file) if is_current else anndata.read_h5ad(path)
    return read_anndata(data, path.name, options)


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("zarr.json", ".zgroup"))


def read_zarr(path: Path, options: DataOptions) -> Table:
    with warnings.catch_warnings(action="ignore"), reading(path, *_ERRORS):
        root = import_extra("zarr", "formats", "Reading zarr stores").open_group(path, mode="r")
        if root.attrs.get("encoding-type") != "anndata":
            raise DataError(f"{path.name} is a zarr store that AnnData did not write.")
        data = unread_anndata(root)
    return read_anndata(data, path.name, options)


def read_h5mu(path: Path, options: DataOptions) -> Table:
    with warnings.catch_warnings(action="ignore"), reading(path, *_ERRORS):
        data = import_extra("mudata", "formats", "Reading h5mu files").read_h5mu(path)
    return read_mudata(data, path.name, options)


def read_anndata(data: Any, source: str, options: DataOptions) -> Table:
    """Read `X`, or the layer, `obsm` entry, `raw` or view that `key` names."""
    column = _view_column(data.var, source, options)
    is_view = column is not None and options.key in set(data.var[column].astype(str))
    matrix, var, steps = _matrix(data, None if is_view else options.key, source)
    if column != _FEATURE_TYPES or options.view_column:  # such views were put together on purpose
        options = options.model_copy(update={"views": options.views or [ALL] * (not is_view)})
    views = [*map(str, var[column])] if column in var else []
    sampled = _sample(data.obs, sample_size(matrix, options.limit), options)
    with reading(Path(source), *_ERRORS):
        values = read_rows(matrix, slice(None) if sampled is None else sampled)
    table = read_views(values, [*map(str, var.index)], views, source, options)
    table.steps += steps
    if sampled is None:
        return _with_rows(table, data.obs)
    finding = (
        f"The model was fitted to a random sample of {len(sampled):,} of the {len(data.obs):,} rows"
    )
    if options.limit is not None:
        table.steps.append(f"{finding}.")
        return _with_rows(table, data.obs.iloc[sampled])
    advice = advise(
        "To choose the size of the sample, and score only that sample, pass {}.", limit=None
    )
    table.steps.append(Notice(f"{finding}, and then scored all.", advice, code="sampled"))
    kept = np.flatnonzero(np.isin(views, [*{*table.views.values()}])) if views else slice(None)
    table.whole = WholeMatrix(
        lambda rows: read_rows(matrix, rows)[:, kept],
        pd.Index(table.names),
        _ids(data.obs),
        data.obs,
        sampled,
        max(1, ENTRIES_AT_ONCE * len(data.obs) // entries(matrix)),
    )
    return _with_rows(table, data.obs.iloc[sampled])


def _sample(obs: pd.DataFrame, size: int, options: DataOptions) -> IntArray | None:
    """The rising positions of random rows, with some of every batch; or None for all rows."""
    if size >= len(obs):
        return None
    order = np.random.default_rng(options.split_seed).permutation(len(obs))
    kept = np.arange(len(obs)) < size
    for name in obs.columns.intersection(options.conditions):
        if obs[name].dtype.kind != "f":
            levels = pd.Series(pd.factorize(obs[name])[0][order])
            kept |= (
                levels.groupby(levels).cumcount().to_numpy() < size // (4 * levels.nunique()) + 1
            )
    return np.sort(order[kept])


def _ids(obs: pd.DataFrame) -> pd.Index:
    return pd.Index(obs.index.astype(str), name=obs.index.name or "id")


def read_mudata(data: Any, source: str, options: DataOptions) -> Table:
    """Read the chosen modalities, on the rows that all have. `key` may be `MODALITY/LAYER`."""
    modality, _, layer = (options.key or "").partition("/")
    if modality not in data.mod:
        modality, layer = "", options.key or ""
        if layer and not any(layer in _keys(one) for one in data.mod.values()):
            raise DataError(f"{source} has no modality {layer!r}. {suggest(layer, data.mod)}")
    chosen, steps = choose_views(data.mod, source, options.model_copy(update={"key": modality}))
    parts = [data.mod[view] for view in chosen]
    if len(parts) > 1 and not all(part.obs_names.is_unique for part in parts):
        raise DataError(
            f"{source}: the names of its rows repeat, so its views cannot be matched. Call "
            "obs_names_make_unique() on it."
        )
    rows = reduce(lambda ours, part: ours[ours.isin(part.obs_names)], parts, parts[0].obs_names)
    if rows.empty:
        raise DataError(
            f"{source}: the views {listed(chosen)} have no rows in common.",
            advise("Choose one, as in {}.", views=chosen[:1]),
        )
    matrices, views, names = [], [], list[str]()
    obs = data.obs.reindex(rows) if data.obs_names.is_unique else pd.DataFrame(index=rows)
    for view, part in zip(chosen, parts, strict=True):
        matrix, var, notes = _matrix(part, layer, f"{source}, view {view!r}")
        at = slice(None) if part.obs_names.equals(rows) else part.obs_names.get_indexer(rows)
        matrices.append(read_rows(matrix, slice(None))[at])
        names += map(str, var.index)
        views += [view] * len(var)
        steps += [note.prefixed(f"View {view!r}: ") for note in notes]
        for name, cells in part.obs.iloc[at].items():
            if name not in obs and f"{view}:{name}" not in obs:
                obs[name] = cells.array
    is_sparse = any(map(sparse.issparse, matrices))
    joined = (
        sparse.hstack([*map(sparse.csc_matrix, matrices)]) if is_sparse else np.hstack(matrices)
    )
    table = read_views(joined, names, views, source, options.model_copy(update={"views": [ALL]}))
    table.steps = [*steps, *(step for step in table.steps if Notice.of(step).code != "part")]
    if lost := len(set().union(*(part.obs_names for part in parts))) - rows.nunique():
        finding = f"{source}: left out {counted(lost, 'row')} that some of the views lack."
        table.warnings.append(Notice(finding, code="rows_left_out"))
    return _with_rows(table, obs)


def _view_column(var: pd.DataFrame, source: str, options: DataOptions) -> str | None:
    wanted = options.view_column
    if wanted is not None and wanted not in var:
        raise DataError(f"{source} has no column {wanted!r} in var. {suggest(wanted, var.columns)}")
    if wanted is None and (options.views or not options.as_is):
        return next((name for name in _VIEW_COLUMNS if name in var), None)
    return wanted


def _keys(data: Any) -> list[str]:
    # From anndata 0.13 on, X is also the layer None.
    return ["X", *["raw"] * (data.raw is not None), *filter(None, data.layers), *data.obsm]


def _matrix(data: Any, key: str | None, source: str) -> tuple[Any, pd.DataFrame, list[Notice]]:
    """The matrix that `key` names, the table of its features, and a step if there was a choice."""
    keys, key, var = _keys(data), key or "X", data.var
    if key not in keys:
        raise DataError(f"{source} has no matrix {key!r}. {suggest(key, keys)}")
    if key == "X":
        matrix = data.X
    elif key == "raw" and data.raw is not None:
        matrix, var = data.raw.X, data.raw.var
    elif key in data.layers:
        matrix = data.layers[key]
    else:
        matrix = np.asarray(one) if isinstance(one := data.obsm[key], pd.DataFrame) else one
        var = pd.DataFrame(index=[f"{key}_{j + 1}" for j in range(matrix.shape[1])])
    if matrix is None:
        raise DataError(
            f"{source} has no X. {suggest('', keys[1:])}",
            advise("Name a matrix with {}.", key=None),
        )
    finding = f"The matrix {key!r} was read. The file has these matrices: {listed(keys, 30)}."
    step = Notice(finding, advise("To read another, pass {}.", key=None), code="part")
    return matrix, var, [step] * (len(keys) > 1)


def _with_rows(table: Table, obs: pd.DataFrame) -> Table:
    table.ids = _ids(obs)
    table.metadata = metadata_columns(obs)
    return table
