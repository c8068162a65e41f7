"""The matrices of an h5ad file or a zarr store, which stay on disk until rows are asked for."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from pythae_bf.api import IntArray
from pythae_bf.errors import import_extra

ENTRIES_AT_ONCE = 20_000_000
_LARGE = 100_000_000
"""A matrix with more stored values is fitted on a sample of its rows."""
_SAMPLED_ROWS = (5_000, 20_000)


def unread_anndata(root: Any) -> Any:
    """What `read_anndata` needs of an open file or store. Only the annotations are read."""
    anndata = import_extra("anndata.io", "formats", "Reading h5ad files and zarr stores")

    def matrix(node: Any) -> Any:
        kind = None if node is None else node.attrs.get("encoding-type")
        if kind in ("csr_matrix", "csc_matrix"):
            return anndata.sparse_dataset(node)
        return node if kind in ("array", None) else anndata.read_elem(node)

    def matrices(name: str) -> Mapping[str, Any]:
        return {key: matrix(root[name][key]) for key in root.get(name, ())}

    raw, stored = None, root.get("raw")
    if stored is not None and stored.attrs.get("encoding-type") == "raw":
        raw = SimpleNamespace(X=matrix(stored["X"]), var=anndata.read_elem(stored["var"]))
    tables = {name: anndata.read_elem(root[name]) for name in ("obs", "var")}
    others = {name: matrices(name) for name in ("layers", "obsm")}
    return SimpleNamespace(X=matrix(root.get("X")), raw=raw, **tables, **others)


def entries(matrix: Any) -> int:
    """How many values a matrix stores."""
    if hasattr(matrix, "group"):
        return int(matrix.group["data"].shape[0])
    return int(getattr(matrix, "nnz", np.prod(matrix.shape)))


def sample_size(matrix: Any, limit: int | None) -> int:
    """How many rows to read at first, which is all of them unless the matrix is large."""
    rows, stored = matrix.shape[0], entries(matrix)
    if stored <= _LARGE:
        return int(rows)
    return int(min(rows, limit or np.clip(ENTRIES_AT_ONCE * rows // stored, *_SAMPLED_ROWS)))


def read_rows(matrix: Any, rows: IntArray | slice) -> Any:
    """Some rows, in rising order, as an array or a sparse matrix in memory."""
    if hasattr(matrix, "group") and matrix.format == "csc":
        step = max(1, ENTRIES_AT_ONCE * matrix.shape[1] // max(entries(matrix), 1))
        starts = range(0, matrix.shape[1], step)
        return sparse.hstack([matrix[:, start : start + step][rows] for start in starts])
    is_all = isinstance(rows, slice) and rows == slice(None)
    in_memory = isinstance(matrix, np.ndarray) or sparse.issparse(matrix)
    return matrix if is_all and in_memory else matrix[rows, :]
