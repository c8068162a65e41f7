"""Files of arrays: npy, npz and HDF5, with the factors of dSprites and 3D Shapes."""

import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import listed, quoted, suggest
from pythae_bf.errors import DataError, import_extra
from pythae_bf.io import limits
from pythae_bf.io.cache import file_key, unpacked
from pythae_bf.io.factors import stored_columns, stored_factors
from pythae_bf.io.formats.arrays import read_array, read_matrix
from pythae_bf.io.formats.single_cell import read_h5ad, read_h5mu
from pythae_bf.io.options import DataOptions
from pythae_bf.io.stores import MappedArray
from pythae_bf.io.streams import reading
from pythae_bf.io.table import Table, metadata_columns, unique_names
from pythae_bf.notices import advise

_USUAL_KEYS = ("imgs", "images", "x", "data", "x_train", "train_images")
_NAME_KEYS = ("feature_names", "features", "columns", "genes")
_SLAB_BYTES = 2**26
# Whole words, since `strain` and `pval_adj` name no part of a split.
_PART = re.compile(r"(?<![a-z])[xy]?(train|test|val(?=_))(?:ing)?(?:[xy]|set|labels?)?(?![a-z])")


@dataclass(frozen=True)
class _Entry:
    """One array of a file, not yet read. `slabs` gives its rows in order, some at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], np.ndarray]
    slabs: Callable[[], Iterator[np.ndarray]] | None


def read_npy(path: Path, options: DataOptions) -> Table:
    with reading(path, ValueError, EOFError):
        with path.open("rb") as stream:
            shape, _, dtype = _npy_header(stream)
        if dtype.hasobject:
            raise _pickled(path.name)
        array = MappedArray(path.resolve()) if len(shape) > 1 and all(shape) else np.load(path)
        return read_array(array, path.name, options)


def read_npz(path: Path, options: DataOptions) -> Table:
    errors = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)
    with reading(path, *errors), zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        if {"format.npy", "shape.npy", "data.npy"} <= set(members):
            from scipy.sparse import load_npz

            return read_matrix(load_npz(path), path.name, options)
        entries = {name.removesuffix(".npy"): _npz_entry(archive, name) for name in members}
        return _read_entries(entries, path, options)


def is_hdf5(path: Path) -> bool:
    """Whether HDF5's signature stands at the start, or after a user block such as MATLAB's.

    Parameters
    ----------
    path : Path
        A file.
    """
    with path.open("rb") as stream:
        for offset in (0, *(2**power for power in range(9, path.stat().st_size.bit_length()))):
            stream.seek(offset)
            if stream.read(8) == b"\x89HDF\r\n\x1a\n":
                return True
    return False


def read_hdf5(path: Path, options: DataOptions) -> Table:
    h5py = import_extra("h5py", "formats", "Reading HDF5 and h5ad files")
    entries = {}

    def visit(name: str, item: Any) -> None:
        is_other = name.startswith("#refs#") or item.attrs.get("MATLAB_class") in (b"char", b"cell")
        if isinstance(item, h5py.Dataset) and item.shape and not is_other:
            entries[name] = _hdf5_entry(item, h5py)

    errors = (OSError, KeyError, ValueError, RuntimeError, TypeError)
    with reading(path, *errors), h5py.File(path, "r") as file:
        if "obs" not in file or "var" not in file:
            file.visititems(visit)
            return _read_entries(entries, path, options)
        read = read_h5mu if "mod" in file else read_h5ad
    return read(path, options)


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _npz_entry(archive: zipfile.ZipFile, member: str) -> _Entry:
    with archive.open(member) as stream:
        shape, by_column, dtype = _npy_header(stream)

    def read() -> np.ndarray:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def slabs() -> Iterator[np.ndarray]:
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        with archive.open(member) as stream:
            _npy_header(stream)
            while content := stream.read(max(1, _SLAB_BYTES // row_bytes) * row_bytes):
                yield np.frombuffer(content, dtype).reshape(-1, *shape[1:])

    return _Entry(shape, dtype, read, None if by_column else slabs)


def _hdf5_entry(stored: Any, h5py: Any) -> _Entry:
    if h5py.check_string_dtype(stored.dtype):
        return _Entry(stored.shape, np.dtype(str), lambda: stored.asstr()[()], None)
    if "MATLAB_class" in stored.attrs:  # MATLAB stores its axes in reverse
        return _Entry(stored.shape[::-1], stored.dtype, lambda: stored[()].T, None)

    def slabs() -> Iterator[np.ndarray]:
        # Whole chunks at a time, or each would be decompressed many times over.
        chunk = stored.chunks[0] if stored.chunks else 1
        step = chunk * max(1, _SLAB_BYTES * len(stored) // (stored.nbytes * chunk))
        return (stored[start : start + step] for start in range(0, len(stored), step))

    return _Entry(stored.shape, stored.dtype, partial(stored.__getitem__, ()), slabs)


def _read_entries(entries: Mapping[str, _Entry], path: Path, options: DataOptions) -> Table:
    key = _choose(entries, path.name, options.key)
    main = entries[key]
    if len(main.shape) == 2:
        limits.check_size(path.name, *main.shape, dense=main.slabs is None)
    large = math.prod(main.shape) * main.dtype.itemsize > limits.IN_MEMORY_BYTES
    if large and main.slabs:
        array: Any = unpacked(file_key(path, key), main.shape, main.dtype, main.slabs)
    else:
        array = main.read()
    table = read_array(array, path.name, options)
    if len(entries) > 1:
        table.steps.append(f"The array {quoted(key)} was read.")
    if isinstance(array, MappedArray):
        table.steps.append(
            "The data is large, so it was unpacked into the cache on disk, and is read from there."
        )
    others = {k: entry for k, entry in entries.items() if k != key and not entry.dtype.hasobject}
    vectors = (len(table),), (len(table), 1)  # In `factors`, one column is one factor.
    for name, entry in others.items():
        if name in _NAME_KEYS and entry.shape == main.shape[1:] and entry.dtype.kind in "SU":
            given = entry.read().astype(str).tolist()
            table.rename(unique_names(given, path.name, table.warnings, as_scanpy=True))
        elif entry.shape in vectors[: 1 if name == "factors" else 2] and _same_part(name, key):
            table.metadata |= metadata_columns(
                pd.DataFrame({name: entry.read().ravel()}), classes=True
            )
        elif len(entry.shape) == 2 and entry.shape[0] == len(table) and table.factors is None:
            names, kinds = (
                others[key].read() if key in others else None
                for key in ("factor_names", "factor_kinds")
            )
            known = stored_columns(name, entry.shape[1], entry.read, table.images, names, kinds)
            if known is not None:
                table.factors = stored_factors(known, table.images)
                table.metadata |= metadata_columns(known[[n for n in known if n not in table]])
    unused = [name for name in entries if name.lower() == "factors" and name != key]
    if unused and table.factors is None:
        table.warnings.append(
            f"{path.name}: the array {quoted(unused[0])}, of shape {entries[unused[0]].shape}, was "
            "not read as true factors. For that it must be called 'factors', have the shape "
            f"({len(table)}, number of factors), and hold numbers that vary, with none missing."
        )
    elif "factor_names" in entries and table.factors and "factor1" in table.factors.names:
        table.warnings.append(
            f"{path.name}: the array 'factor_names' was not used. It must hold a different name "
            "for each factor, saved as text and not as Python objects."
        )
    return table


def _same_part(name: str, key: str) -> bool:
    """False for `y_test` beside `x_train`, even if their lengths agree."""
    return {*_PART.findall(name.lower())} <= {*_PART.findall(key.lower())}


def _choose(entries: Mapping[str, _Entry], source: str, wanted: str | None) -> str:
    if wanted is not None and wanted not in entries:
        raise DataError(f"{source} has no array {wanted!r}. {suggest(wanted, entries)}")
    usable = [
        key
        for key, entry in entries.items()
        if (len(entry.shape) > 1 and entry.shape[1:] != (1,)) or entry.dtype.names
    ]
    usual = [key for key in usable if key.lower() in _USUAL_KEYS]
    choices = [wanted] if wanted else usual or usable
    if len(choices) == 1 and not entries[choices[0]].dtype.hasobject:
        return choices[0]
    if any(entries[key].dtype.hasobject for key in choices or entries):
        raise _pickled(source)
    if not choices:
        raise DataError(f"{source} holds no table and no images, only {listed([*entries])}.")
    raise DataError(
        f"{source} holds several arrays: {listed(choices)}.",
        advise("Choose one, as in {}.", key=choices[0]),
    )


def _pickled(source: str) -> DataError:
    return DataError(
        f"{source} holds pickled Python objects, which could run code, so it is not loaded. "
        "Save it again as numbers, with array.astype(float)."
    )
