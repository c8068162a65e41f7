"""AnnData objects and h5ad files."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from pythae_bf._utils.messages import listed, suggest
from pythae_bf.errors import DataError, import_extra
from pythae_bf.io.formats.arrays import read_matrix
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import reading
from pythae_bf.io.table import Table, metadata_columns, unique_names
from pythae_bf.notices import Notice, advise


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
        raise DataError(
            f"{source} has no X. {suggest('', keys[1:])}",
            advise("Name a matrix with {}.", key=None),
        )
    if hasattr(matrix, "to_memory"):  # a sparse matrix in a file that was opened as `backed`
        matrix = matrix.to_memory()
    table = read_matrix(matrix, source, options)
    table.rename(unique_names([str(name) for name in names], source, table.warnings))
    table.ids = pd.Index(data.obs_names.astype(str), name=data.obs_names.name or "id")
    table.metadata = metadata_columns(data.obs)
    if len(keys) > 1:
        finding = f"The matrix {key!r} was read, of {listed(keys, 30)}."
        table.steps.append(Notice(finding, advise("{} chooses another.", key=None), code="part"))
    return table
