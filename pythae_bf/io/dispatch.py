"""Choosing the reader for a source. A file's content decides, not its name."""

import os
import sys
import tempfile
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.messages import counted, did_you_mean, listed, suggest
from pythae_bf._utils.options import parse_options
from pythae_bf.errors import ConfigError, DataError, PluginError
from pythae_bf.io import containers, streams
from pythae_bf.io.cache import file_key
from pythae_bf.io.formats import array_files, arrays, frames, idx, labelled, r_objects
from pythae_bf.io.formats.loaders import read_loader
from pythae_bf.io.formats.pictures import is_picture, read_pictures
from pythae_bf.io.formats.single_cell import read_anndata, read_mudata
from pythae_bf.io.formats.workbook import read_workbook
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.options import DataOptions, is_named
from pythae_bf.io.readers import interpreted, read_by_plugin
from pythae_bf.io.table import Table, metadata_columns
from pythae_bf.io.text.delimited import read_delimited, text_encoding
from pythae_bf.notices import Notice, advise

_FORMATS = (
    "CSV, Excel, SPSS, Stata, SAS, rds, Parquet, Feather, npy, npz, HDF5, h5ad, h5mu, loom, Matrix "
    "Market, idx, or a folder of images"
)
_READ_IN_PLACE = (
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"\x89HDF",
    b"\x93NUMPY",
    b"PAR1\x15",
    b"ARROW1\0",
)
_NOT_DATA = {"", ".md", ".names", ".pdf", ".html"}


def open_source(source: Any, options: DataOptions, geometry: Geometry) -> Table:
    """Read a dataset's name, a path or an object."""
    if isinstance(source, str) and is_named(source):
        return _open_named(source, options, geometry)
    if options.options:
        raise ConfigError(
            "only a named dataset has options, and this is none.", path="data.options"
        )
    table = _open(source, options, geometry)
    return table if options.as_is or not table.names else interpreted(table, options)


def _open(source: Any, options: DataOptions, geometry: Geometry) -> Table:
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source).expanduser(), options, geometry)
    # An object of these libraries can exist only if they have been imported.
    anndata, torch = sys.modules.get("anndata"), sys.modules.get("torch")
    if isinstance(source, pd.DataFrame | pd.Series):
        return frames.read_frame(pd.DataFrame(source), "the DataFrame", options)
    if (mudata := sys.modules.get("mudata")) and isinstance(source, mudata.MuData):
        return read_mudata(source, "the MuData object", options)
    if anndata and isinstance(source, anndata.AnnData):
        return read_anndata(source, "the AnnData object", options)
    if torch and isinstance(source, torch.utils.data.DataLoader):
        return read_loader(source, options)
    if torch and isinstance(source, torch.utils.data.Dataset):
        return arrays.read_items(source, "the Dataset", options)
    if torch and isinstance(source, torch.Tensor):
        return arrays.read_array(arrays.to_numpy(source), "the tensor", options)
    if hasattr(source, "to_pandas"):  # Arrow and Polars
        return _open(source.to_pandas(), options, geometry)
    if isinstance(source, list | tuple):
        try:
            source = np.array([arrays.to_numpy(row) for row in source])
        except ValueError:
            raise DataError("The rows of the list differ in length. Make them alike.") from None
    if hasattr(source, "shape") and not isinstance(source, Mapping):
        return arrays.read_array(source, "the array", options)
    raise DataError(
        f"Cannot read data from {type(source).__name__}. Pass a path, a dataset's name, a "
        "DataFrame, an array, a tensor, an AnnData object or a torch Dataset."
    )


def _open_named(name: str, options: DataOptions, geometry: Geometry) -> Table:
    dataset = registry.lookup("dataset", name).item
    found = parse_options(dataset, options.options, "data.options", name).load()
    table = _open(found.values, options, geometry)
    table.relabel(name)
    if isinstance(table.ids, pd.RangeIndex):
        table.ids = None  # pandas made it up
    for part, given in (("factors", found.factors), ("annotations", found.annotations)):
        if given is not None and len(given.values) != len(table):
            raise PluginError(
                f"The dataset {name} has {len(table):,} rows, but {part} for {len(given.values):,}."
            )
    table.factors = found.factors or table.factors
    if found.annotations is not None:
        table.metadata |= metadata_columns(found.annotations)
    if found.credit:
        table.steps.insert(0, found.credit)
    return table


def _open_path(path: Path, options: DataOptions, geometry: Geometry) -> Table:
    if not (path.is_dir() or path.is_file()):
        raise _not_found(path)
    if (table := _open_by_plugin(path.resolve() if path.is_dir() else path, options)) is not None:
        return table
    if path.is_dir():
        return _open_folder(path.resolve(), options, geometry)
    start = streams.first_bytes(path)
    if start.startswith(_READ_IN_PLACE):
        streams.refuse_compressed(path)
    if start.startswith(b"PK\x03\x04"):
        return _open_zip(path, options, geometry)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(path, options)
    if options.sheet is not None:
        raise DataError(
            f"{path.name} is no workbook, so it has no sheets.", advise("Leave out {}.", sheet=None)
        )
    if start[257:262] == b"ustar":
        return _open_archive(path, options, geometry)
    if start.startswith(b"\x89HDF") or array_files.is_hdf5(path):
        return array_files.read_hdf5(path, options)
    if r_objects.is_r_file(start):
        return r_objects.read_r(path, options)
    if options.key is not None:
        raise DataError(
            f"{path.name} holds one set of data only.", advise("Leave out {}.", key=None)
        )
    if start.startswith(b"\x93NUMPY"):
        return array_files.read_npy(path, options)
    if kind := labelled.package_format(start):
        return labelled.read_labelled(path, kind, options)
    if idx.is_idx(start):
        return idx.read_idx(path, options)
    if is_picture(path.name):
        files = {path.name: path.read_bytes}
        return read_pictures(files, path.name, geometry, file_key(path), options.pages)
    if start.startswith((b"PAR1\x15", b"ARROW1\0")):
        return frames.read_arrow(path, start.startswith(b"PAR1"), options)
    encoding = text_encoding(start)
    if encoding is None or start.startswith(b"%PDF"):
        raise DataError(f"{path.name} is in no format that can be read. Save it as {_FORMATS}.")
    return read_delimited(path, encoding, options)


def _open_by_plugin(path: Path, options: DataOptions) -> Table | None:
    if (found := read_by_plugin(path, options)) is None or isinstance(found, Table):
        return found
    if isinstance(found, pd.DataFrame):
        table = frames.read_frame(found, path.name, options)
    else:
        table = arrays.read_array(found, path.name, options)
    if isinstance(table.ids, pd.RangeIndex):
        table.ids = None  # pandas made it up
    return table


def _not_found(path: Path) -> DataError:
    if scheme := next((p for p in path.parts if p in ("http:", "https:", "ftp:", "s3:")), None):
        return DataError(f"Data is not read from {scheme}// addresses. Download the file first.")
    try:
        beside = [other.name for other in path.parent.iterdir()]
    except OSError:
        beside = []
    hint = did_you_mean(path.name, [*beside, *registry.entries("dataset")]) or "Check the path."
    return DataError(f"{path}: there is no such file, folder or dataset. {hint}")


def _open_folder(folder: Path, options: DataOptions, geometry: Geometry) -> Table:
    if idx.image_files(folder):
        return idx.read_idx_folder(folder, options)
    files = containers.folder_files(folder)
    if pictures := {name: path for name, path in files.items() if is_picture(name)}:
        loaders = {name: path.read_bytes for name, path in pictures.items()}
        key = "".join(file_key(path) for path in pictures.values())
        return _noting_others(
            read_pictures(loaders, folder.name, geometry, key, options.pages), files
        )
    # Spark leaves _SUCCESS and its like beside the parts, and Hive gives those no suffix.
    parts = [path for path in files.values() if not path.name.startswith("_")]
    if folder.suffix == ".parquet" or (parts and all(map(_is_parquet, parts))):
        return frames.read_arrow(folder, True, options)
    holds = f"It holds {listed([*files])}: pass one of them." if files else "It is empty."
    raise DataError(f"{folder} is a folder without images. {holds}")


def _is_parquet(path: Path) -> bool:
    return path.suffix == ".parquet" or (
        path.is_file() and streams.first_bytes(path)[:4] == b"PAR1"
    )


def _noting_others(table: Table, names: Collection[str]) -> Table:
    if others := [name for name in names if not is_picture(name)]:
        finding = (
            f"{table.source}: left out {counted(len(others), 'file')} of other kinds than PNG, "
            "JPEG, BMP, GIF, TIFF, WebP and PPM"
        )
        table.warnings.append(Notice(finding, code="other_files", cells=f": {listed(others, 3)}."))
    return table


def _open_zip(path: Path, options: DataOptions, geometry: Geometry) -> Table:
    with streams.reading(path, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if "content.xml" in names or any(name.startswith("xl/") for name in names):
        return read_workbook(path, options)
    if names and all(name.endswith(".npy") for name in names):
        return array_files.read_npz(path, options)
    if any(name.endswith("data.pkl") for name in names):
        raise DataError(
            f"{path.name} is a PyTorch file, which is a pickle. Save the data with numpy.save, or "
            "load it yourself and pass the tensor in Python."
        )
    return _open_archive(path, options, geometry)


def _open_archive(path: Path, options: DataOptions, geometry: Geometry) -> Table:
    files = containers.archive_files(path)
    pictures = {name: load for name, load in files.items() if is_picture(name)}
    if options.key is None and len(pictures) * 2 > len(files):
        table = read_pictures(pictures, path.name, geometry, file_key(path), options.pages)
        return _noting_others(table, files)
    if options.key is None:
        choices = [name for name in files if PurePosixPath(name).suffix.lower() not in _NOT_DATA]
    else:
        choices = [name for name in files if f"/{name}".endswith(f"/{options.key}")]
    if len(choices) != 1:
        with tempfile.TemporaryDirectory() as folder:
            unpacked = containers.unpack(files, Path(folder, path.name))
            if (whole := _open_by_plugin(unpacked, options)) is not None:
                return whole
    if not choices:
        raise DataError(f"{path.name} holds no such data. {suggest(options.key or '', files)}")
    if len(choices) > 1:
        raise DataError(
            f"{path.name} holds several files: {listed(choices)}.",
            advise("Choose one, as in {}.", key=choices[0]),
        )
    with tempfile.TemporaryDirectory() as folder:
        inner = Path(folder, PurePosixPath(choices[0]).name)
        inner.write_bytes(files[choices[0]]())
        start = streams.first_bytes(inner)
        if start.startswith(b"\x93NUMPY") or (start[:2] == b"PK" and inner.suffix != ".xlsx"):
            raise DataError(f"{path.name} holds {choices[0]}. Unpack it, and pass that file.")
        return _open_path(inner, options.model_copy(update={"key": None}), geometry)
