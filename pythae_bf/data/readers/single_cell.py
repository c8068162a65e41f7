"""AnnData objects and h5ad files."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from pythae_bf._utils.messages import suggest
from pythae_bf.data.options import DataOptions
from pythae_bf.data.readers.arrays import read_matrix
from pythae_bf.data.readers.streams import reading
from pythae_bf.data.table import Table, metadata_columns, unique_names
from pythae_bf.errors import DataError, import_extra


def read_h5ad(path: Path, options: DataOptions) -> Table:
    anndata = import_extra("anndata", "formats", "Reading h5ad files")
    # The warnings are about the old layout and repeated names, and we deal with both.
    with (
        warnings.catch_warnings(action="ignore"),
        reading(path, OSError, KeyError, TypeError, ValueError),
    ):
        data = anndata.read_h5ad(path)
    return read_anndata(data, path.name, options)


def read_anndata(data: Any, source: str, options: DataOptions) -> Table:
    """Read `X`, or the layer, `obsm` entry or `raw` that `key` names. `obs` become annotations."""
    holders = {"X": data} | ({} if data.raw is None else {"raw": data.raw})
    # From anndata 0.13 on, X is also the layer None.
    keys = [*holders, *filter(None, data.layers), *data.obsm]
    key = options.key or "X"
    if key not in keys:
        raise DataError(f"{source} has no matrix {key!r}. {suggest(key, keys)}")
    names = holders.get(key, data).var_names
    if key in holders:
        matrix = holders[key].X
    elif key in data.layers:
        matrix = data.layers[key]
    else:
        matrix = data.obsm[key]
        names = [f"{key}_{j + 1}" for j in range(matrix.shape[1])]
    if matrix is None:
        raise DataError(f"{source} has no X. Name a matrix with --key. {suggest('', keys[1:])}")
    if hasattr(matrix, "to_memory"):  # a sparse matrix in a file that was opened as `backed`
        matrix = matrix.to_memory()
    table = read_matrix(matrix, source, options)
    table.rename(unique_names([str(name) for name in names], source, table.warnings))
    table.ids = pd.Index(data.obs_names.astype(str), name=data.obs_names.name or "id")
    table.metadata = metadata_columns(data.obs)
    if len(keys) > 1:
        table.steps.append(f"The matrix {key!r} was read; --key chooses from {', '.join(keys)}.")
    return table
