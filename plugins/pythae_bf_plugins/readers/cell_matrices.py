"""Sparse matrices of genes by cells: Matrix Market, 10x's folders and HDF5 files, and loom."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from pythae_bf.api import DataError, Notice, Reader, advise, import_extra, listed, quoted, suggest
from pythae_bf.io import (
    DataOptions,
    Table,
    check_size,
    decode,
    first_bytes,
    folder_files,
    is_hdf5,
    metadata_columns,
    open_bytes,
    read_matrix,
    read_views,
    reading,
)

_MATRIX = re.compile(r"(.*?)(matrix)?\.mtx(\.\w+)?", re.IGNORECASE)
_CELL_RANGER = re.compile(r".*_bc_matri(x|ces_h5)\.h5")
_LIST = r".*(?<![a-z])({})(?![a-z]).*\.(tsv|txt|csv)(\.\w+)?"
_LOOM_GENES = ("Gene", "gene_name", "gene_names", "var_names", "Accession")
_LOOM_CELLS = ("CellID", "cell_id", "cell_names", "obs_names")
_SLAB_VALUES = 2**23


class MatrixMarket(Reader):
    """A Matrix Market file, or a folder with a matrix, as Cell Ranger and Space Ranger write it."""

    name = "matrix_market"

    def accepts(self, path: Path) -> bool:
        if path.is_dir():
            return bool(_matrices(path))
        return first_bytes(path).lower().startswith(b"%%matrixmarket")

    def read(self, path: Path, options: DataOptions) -> Table | None:
        if not path.is_dir():
            return _read_matrix_market(path, path.name, options)
        (name, matrix), *others = _matrices(path).items()
        if others:
            raise DataError(
                f"{path.name} holds several matrices: {listed([name, *dict(others)])}.",
                advise("Choose one, as in {}.", key=name),
            )
        if is_hdf5(matrix):
            table = CellHdf5().read(matrix, options)
        else:
            table = _read_matrix_market(matrix, path.name, options)
        if table is not None:
            table.steps.insert(0, f"The file {quoted(name)} was read.")
        return table


class CellHdf5(Reader):
    """Loom files, and the HDF5 files of Cell Ranger."""

    name = "cell_hdf5"

    def accepts(self, path: Path) -> bool:
        return path.is_file() and is_hdf5(path)

    def read(self, path: Path, options: DataOptions) -> Table | None:
        h5py = import_extra("h5py", "formats", "Reading HDF5 and h5ad files")
        errors = (OSError, KeyError, ValueError, RuntimeError, TypeError)
        with reading(path, *errors), h5py.File(path, "r") as file:
            if {"matrix", "row_attrs", "col_attrs"} <= file.keys():
                # A loom file can also be read as a plain array.
                return None if options.as_is else _read_loom(file, path.name, options)
            return _read_cell_ranger(file, path.name, options)


def _matrices(folder: Path) -> dict[str, Path]:
    """Those of a folder. Cell Ranger writes each twice, and also with its empty droplets."""
    files = folder_files(folder)
    names = [name for name in files if _MATRIX.fullmatch(name) or _CELL_RANGER.fullmatch(name)]
    names = [
        name for name in names if not re.search("raw_(feature|gene|peak|probe)", name)
    ] or names
    stems = tuple(f"{name.removesuffix('.h5')}/" for name in names if name.endswith(".h5"))
    return {name: files[name] for name in names if not name.startswith(stems)}


def _read_matrix_market(path: Path, source: str, options: DataOptions) -> Table:
    """Read a matrix, with the genes and barcodes that lie beside it if it is one of 10x's."""
    from scipy.io import mminfo, mmread

    with open_bytes(path) as stream:
        content = stream.read()
    with reading(path, ValueError, OverflowError, IndexError, RuntimeError):
        rows, columns, entries, _, _, symmetry = mminfo(io.BytesIO(content))
        check_size(source, max(rows, columns), min(rows, columns), dense=False)
        # A file that is truncated within a number would still parse, so check how it ends.
        if not content.endswith(b"\n") or b"\0" in content:
            raise ValueError("its last line is incomplete")
        if entries > len(content) and symmetry == "general":
            raise ValueError(f"it has fewer than the {entries:,} entries that it declares")
        matrix = mmread(io.BytesIO(content))
    genes, cells = (
        _beside(path, kinds, matrix.shape) for kinds in ("features|genes", "barcodes|cells")
    )
    if genes is None and cells is None and b"%metadata_json" not in content[:200]:
        table = read_matrix(matrix, source, options)
        if not options.features_in_rows:
            finding = (
                f"{source} has no features.tsv or barcodes.tsv beside it, so its rows were read "
                "as observations."
            )
            advice = advise("If they are genes, pass {}.", features_in_rows=True)
            table.warnings.append(Notice(finding, advice, code="orientation"))
        return table

    def fits(shape: tuple[int, ...]) -> bool:
        return all(
            n is None or len(n) == size for n, size in zip((genes, cells), shape, strict=True)
        )

    if not fits(matrix.shape):
        if not fits(matrix.shape[::-1]):
            raise DataError(
                f"{source} is {rows:,} by {columns:,}, and the files beside it name "
                f"{len(genes or ()):,} genes and {len(cells or ()):,} barcodes. Check that the "
                "files are complete, and come from the same run."
            )
        matrix = matrix.T  # other programs write a row for each cell
    return _cells_by_genes(
        matrix,
        [line[:2][-1] for line in genes or ()],
        [line[0] for line in cells or ()],
        [line[2] for line in genes or () if len(line) > 2],
        source,
        options,
    )


def _beside(path: Path, kinds: str, shape: tuple[int, int]) -> list[list[str]] | None:
    """The lines of the list that goes with a matrix.

    GEO adds accessions and the names of samples to all three files, and not always the same. So
    it is the list whose name is most like the matrix's, among those of a length that fits.
    """

    def words(file: Path) -> set[str]:
        stem = re.sub(rf"{kinds}|matrix|\.(mtx|tsv|txt|csv).*", " ", file.name.lower())
        return set(re.findall(r"[^\W_]+", stem))

    own, pattern = words(path), re.compile(_LIST.format(kinds), re.IGNORECASE)
    found = [other for other in sorted(path.parent.iterdir()) if pattern.fullmatch(other.name)]
    for other in sorted(found, key=lambda one: (-len(words(one) & own), len(words(one) - own))):
        with open_bytes(other) as stream:
            lines = [line for line in decode(stream.read()).splitlines() if line.strip()]
        if len(lines) in shape or len(lines) - 1 in shape or words(other) <= own:
            rows = csv.reader(lines, delimiter="," if ".csv" in other.suffixes else "\t")
            return [*rows][len(lines) not in shape and len(lines) - 1 in shape :]
    return None


def _read_cell_ranger(file: Any, source: str, options: DataOptions) -> Table | None:
    # Before version 3, Cell Ranger wrote a group for each genome.
    groups = [name for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]
    if not groups:
        return None
    if len(groups) > 1:
        if options.key not in groups:
            raise DataError(
                f"{source} holds several genomes: {listed(groups)}.",
                advise("Choose one, as in {}.", key=groups[0]),
            )
        groups, options = [options.key], options.model_copy(update={"key": None})
    group = file[groups[0]]
    parts = tuple(group[name][()] for name in ("data", "indices", "indptr"))
    matrix = sparse.csc_matrix(parts, shape=tuple(group["shape"][()]))
    matrix.check_format()
    genes = _texts(group["features/name" if "features" in group else "gene_names"])
    kinds = _texts(group["features/feature_type"]) if "features/feature_type" in group else []
    return _cells_by_genes(matrix, genes, _texts(group["barcodes"]), kinds, source, options)


def _texts(stored: Any) -> list[str]:
    cells = stored[()].tolist()
    return [
        cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells
    ]


def _read_loom(file: Any, source: str, options: DataOptions) -> Table:
    layers = {"matrix": file["matrix"], **file.get("layers", {})}
    key = (options.key or "matrix").removeprefix("layers/")
    if key not in layers:
        raise DataError(f"{source} has no layer {key!r}. {suggest(key, layers)}")
    stored, about_cells = layers[key], file["col_attrs"]
    check_size(source, *stored.shape[::-1], dense=False)
    step = max(1, _SLAB_VALUES // max(stored.shape[0], 1))
    slabs = (stored[:, start : start + step] for start in range(0, stored.shape[1], step))
    matrix = sparse.hstack([*map(sparse.csc_matrix, slabs)])
    genes = next(
        (_texts(file["row_attrs"][k]) for k in _LOOM_GENES if k in file["row_attrs"]), None
    )
    naming = next((name for name in _LOOM_CELLS if name in about_cells), None)
    cells = None if naming is None else _texts(about_cells[naming])
    table = _cells_by_genes(
        matrix, genes, cells, [], source, options.model_copy(update={"key": None})
    )
    facts = {
        name: values[()] if values.dtype.kind in "biuf" else _texts(values)
        for name, values in about_cells.items()
        if name != naming and values.shape == (len(table),) and not values.dtype.names
    }
    table.metadata = metadata_columns(pd.DataFrame(facts))
    if len(layers) > 1:
        finding = f"The layer {key!r} was read. The file has these layers: {listed([*layers])}."
        table.steps.append(
            Notice(finding, advise("To read another, pass {}.", key=None), code="part")
        )
    return table


def _cells_by_genes(
    matrix: Any,
    genes: Sequence[str] | None,
    cells: Sequence[str] | None,
    kinds: Sequence[str],
    source: str,
    options: DataOptions,
) -> Table:
    """From (genes, cells). `kinds` tells genes from antibodies and peaks, where there are those."""
    if any(n and len(n) != size for n, size in zip((genes, cells), matrix.shape, strict=True)):
        raise DataError(
            f"{source} is damaged: the numbers of gene and cell names do not match the size of its "
            "matrix. Copy it again."
        )
    kinds = kinds if genes and len(kinds) == len(genes) else []
    if options.key is not None and options.key not in kinds:
        hint = suggest(options.key, dict.fromkeys(kinds))
        raise DataError(f"{source} has no features {options.key!r}. {hint}")
    table = read_views(matrix.T, genes or [], kinds, source, options)
    table.steps.insert(
        0, "The file has a row for each gene, so each of its columns is an observation."
    )
    table.ids = pd.Index(cells, name="id") if cells else None
    table.features_in = "columns"
    return table
