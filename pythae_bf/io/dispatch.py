"""Choosing the reader for a source. A file's content decides, not its name."""

import os
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.messages import did_you_mean
from pythae_bf._utils.options import parse_options
from pythae_bf.errors import ConfigError, DataError, PluginError
from pythae_bf.io import containers, folders, streams
from pythae_bf.io.cache import file_key
from pythae_bf.io.formats import array_files, arrays, frames, idx, labelled, r_objects
from pythae_bf.io.formats.loaders import read_loader
from pythae_bf.io.formats.pictures import read_pictures
from pythae_bf.io.formats.single_cell import is_zarr, read_anndata, read_mudata, read_zarr
from pythae_bf.io.formats.workbook import read_workbook
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.options import DataOptions, is_named
from pythae_bf.io.readers import interpreted, read_by_plugin
from pythae_bf.io.table import Table, metadata_columns
from pythae_bf.io.text.delimited import read_text
from pythae_bf.notices import advise

_READ_IN_PLACE = (
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"\x89HDF",
    b"\x93NUMPY",
    b"PAR1\x15",
    b"ARROW1\0",
)


def open_source(source: Any, options: DataOptions, geometry: Geometry) -> Table:
    """Read a dataset's name, a path or an object."""
    if isinstance(source, str) and is_named(source):
        return _open_named(source, options, geometry)
    if options.options:
        raise ConfigError(
            "only a named dataset has options, and this source is not one.", path="data.options"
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
            raise DataError(
                "The rows of the list differ in length. Give every row the same number of values."
            ) from None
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
    if path.is_dir():
        return _open_folder(path.resolve(), options, geometry)
    if (table := _open_by_plugin(path, options)) is not None:
        return table
    start = streams.first_bytes(path)
    if start.startswith(_READ_IN_PLACE):
        streams.refuse_compressed(path)
    if start.startswith(b"PK\x03\x04"):
        return _open_zip(path, options, geometry)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(path, options)
    if options.sheet is not None:
        raise DataError(
            f"{path.name} is not a workbook, so it has no sheets.",
            advise("Leave out {}.", sheet=None),
        )
    if start[257:262] == b"ustar":
        return _open_archive(path, options, geometry)
    if start.startswith(b"\x89HDF") or array_files.is_hdf5(path):
        return array_files.read_hdf5(path, options)
    if r_objects.is_r_file(start):
        return r_objects.read_r(path, options)
    if options.key is not None:
        raise DataError(
            f"{path.name} holds only one dataset, so there is nothing to choose.",
            advise("Leave out {}.", key=None),
        )
    if start.startswith(b"\x93NUMPY"):
        return array_files.read_npy(path, options)
    if kind := labelled.package_format(start):
        return labelled.read_labelled(path, kind, options)
    if idx.is_idx(start):
        return idx.read_idx(path, options)
    if folders.is_picture(path.name):
        files = {path.name: path.read_bytes}
        return read_pictures(files, path.name, geometry, file_key(path), options.pages)
    if start.startswith((b"PAR1\x15", b"ARROW1\0")):
        return frames.read_arrow(path, start.startswith(b"PAR1"), options)
    return read_text(path, options)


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
    if is_zarr(folder):
        return read_zarr(folder, options)
    if idx.image_files(folder):
        return idx.read_idx_folder(folder, options)
    paths = containers.folder_files(folder)
    # Spark leaves _SUCCESS and its like beside the parts, and Hive gives those no suffix.
    parts = [path for path in paths.values() if not path.name.startswith("_")]
    if options.key is None and (
        folder.suffix == ".parquet" or (parts and all(map(_is_parquet, parts)))
    ):
        return frames.read_arrow(folder, True, options)
    files = {name: path.read_bytes for name, path in paths.items()}
    return _open_files(folder, files, options, geometry)


def _open_files(
    path: Path, files: folders.Loaders, options: DataOptions, geometry: Geometry
) -> Table:
    """Read a folder or an archive: as a plugin does, as images, or as the one table in it."""
    named = folders.named_by(options.key, files)
    chosen = {name: files[name] for name in named} or files
    options = options.model_copy(update={"key": None}) if named else options
    with ExitStack() as stack:

        def on_disk(some: folders.Loaders) -> Path:
            if path.is_dir() and len(some) == len(files):
                return path
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            return containers.unpack(some, Path(scratch, path.name))

        # Images are read from an archive in memory, so they are not unpacked for a plugin.
        is_whole_folder = path.is_dir() and len(chosen) == len(files)
        is_offered = is_whole_folder or (len(chosen) > 1 and not folders.are_images(chosen))
        if is_offered and (table := _open_by_plugin(on_disk(chosen), options)) is not None:
            return table
        if options.key is None and (pictures := folders.pictures_to_read(chosen, path.name)):
            return _open_pictures(path, chosen, pictures, options, geometry)
        if options.key is not None and (path.is_file() or len(folders.data_files(files)) != 1):
            raise folders.no_such_file(options.key, files, path.name)
        name = folders.only_file(chosen, path.name)
        root = on_disk(files)
        inner = root / name if root == path else containers.unpacked_path(root, name)
        start = streams.first_bytes(inner)
        is_lazy = start.startswith(b"\x93NUMPY") or (start[:2] == b"PK" and inner.suffix != ".xlsx")
        if is_lazy and path.is_file():
            raise DataError(f"{path.name} holds {name}. Unpack it, and pass that file.")
        table = _open_path(inner, options, geometry)
    if plots := [*filter(folders.is_picture, chosen.keys() - {name})]:
        table.warnings += folders.left_out(path.name, "of images", sorted(plots), "other_files")
    return table


def _open_pictures(
    path: Path, files: folders.Loaders, names: list[str], options: DataOptions, geometry: Geometry
) -> Table:
    masks = folders.masks_among(names)
    pictures = {name: files[name] for name in sorted({*names} - {*masks})}
    key = "".join(file_key(path / n) if path.is_dir() else file_key(path, n) for n in pictures)
    table = read_pictures(pictures, path.name, geometry, key, options.pages)
    others = [name for name in files if not folders.is_picture(name)]
    kinds = "in formats other than PNG, JPEG, BMP, GIF, TIFF, WebP and PPM"
    table.warnings += folders.left_out(
        path.name, "that seem to be masks of the images", masks, "masks"
    )
    table.warnings += folders.left_out(path.name, kinds, others, "other_files")
    return table


def _is_parquet(path: Path) -> bool:
    return path.suffix == ".parquet" or (
        path.is_file() and streams.first_bytes(path)[:4] == b"PAR1"
    )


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
    return _open_files(path, containers.archive_files(path), options, geometry)
