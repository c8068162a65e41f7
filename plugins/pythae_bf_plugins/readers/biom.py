"""BIOM tables of taxa by samples: version 2 in HDF5, and version 1 in JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pythae_bf.api import Reader, import_extra
from pythae_bf.io import (
    DataOptions,
    Table,
    first_bytes,
    is_hdf5,
    metadata_columns,
    open_bytes,
    read_views,
    reading,
)

_ERRORS = (OSError, KeyError, IndexError, ValueError, TypeError)
_Parts = tuple[Any, pd.DataFrame, pd.DataFrame]
"""The matrix of (taxa, samples), and what is known of each taxon and of each sample."""


class Biom(Reader):
    """BIOM files, as QIIME and mothur write them."""

    name = "biom"

    def accepts(self, path: Path) -> bool:
        if not path.is_file():
            return False
        start = first_bytes(path).lstrip()
        is_named = b"biom-format.org" in start or ".biom" in path.suffixes
        return is_hdf5(path) or (start.startswith(b"{") and is_named)

    def read(self, path: Path, options: DataOptions) -> Table | None:
        with reading(path, *_ERRORS):
            parts = _from_hdf5(path) if is_hdf5(path) else _from_json(path)
            if parts is None:
                return None
            matrix, taxa, samples = parts
        table = read_views(matrix.T, [*taxa.index], [], path.name, options)
        table.ids, table.features_in = samples.index.rename("id"), "columns"
        table.metadata = metadata_columns(samples)
        lineages = zip(table.names, taxa.get("taxonomy", ()), strict=False)
        table.feature_labels = {name: lineage for name, lineage in lineages if lineage}
        table.steps.append("This is a BIOM table, so each of its samples is an observation.")
        return table


def _from_hdf5(path: Path) -> _Parts | None:
    with import_extra("h5py", "formats", "Reading HDF5 files").File(path, "r") as file:
        if "observation/ids" not in file or "sample/matrix" not in file:
            return None
        taxa, samples = (
            pd.DataFrame(
                {
                    name: [*map(_cell, stored[()].tolist())]
                    for name, stored in (file[axis].get("metadata") or {}).items()
                },
                [*map(_cell, file[axis]["ids"][()])],
            )
            for axis in ("observation", "sample")
        )
        stored = tuple(file["sample/matrix"][name][()] for name in ("data", "indices", "indptr"))
    matrix = sparse.csc_matrix(stored, shape=(len(taxa), len(samples)))
    matrix.check_format()
    return matrix, taxa, samples


def _from_json(path: Path) -> _Parts:
    with open_bytes(path) as stream:
        content = json.load(stream)
    taxa, samples = (
        pd.DataFrame(
            [{k: _cell(v) for k, v in (one["metadata"] or {}).items()} for one in content[axis]],
            [str(one["id"]) for one in content[axis]],
        )
        for axis in ("rows", "columns")
    )
    shape, cells = (len(taxa), len(samples)), np.array(content["data"], float)
    if content["matrix_type"] == "dense":
        return cells.reshape(shape), taxa.fillna(""), samples
    rows, columns, values = cells.reshape(-1, 3).T
    places = rows.astype(int), columns.astype(int)
    return sparse.coo_matrix((values, places), shape=shape), taxa.fillna(""), samples


def _cell(value: Any) -> Any:
    """A list, such as the ranks of a lineage, becomes one text."""
    if isinstance(value, list):
        return "; ".join(str(_cell(part)) for part in value if part)
    return value.decode(errors="replace") if isinstance(value, bytes) else value
