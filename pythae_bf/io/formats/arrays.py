"""Arrays in memory: numpy, scipy's sparse matrices, tensors and torch Datasets."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.formats.frames import read_frame
from pythae_bf.io.options import DataOptions
from pythae_bf.io.stores import LazyRows, MappedArray
from pythae_bf.io.table import Locations, Table, made_up_names, metadata_columns
from pythae_bf.io.text.cells import Missing

_DATA_KEYS = ("data", "image", "x", "pixel_values", "img")
_LABEL_KEYS = ("label", "labels", "target", "y")


def read_array(array: Any, source: str, options: DataOptions) -> Table:
    """Read an array or a `RowStore`: a table if it has two axes, images if three or four.

    Signals, which have only one axis longer than 1, and rows of more axes than an image has are
    flattened into a table.
    """
    shape = tuple(array.shape)
    if isinstance(array, np.ndarray) and array.dtype.names and array.ndim == 1:
        return replace(read_frame(pd.DataFrame(array), source, options), ids=None)
    if len(shape) < 2 or not math.prod(shape):
        raise DataError(
            f"{source} has the shape {shape}. A table is (rows, features), and images are "
            "(rows, height, width), with any channels before or after height and width."
        )
    if len(shape) == 2:
        return read_matrix(array, source, options)
    length, wanted = math.prod(shape[1:]), tuple(options.row_shape or ())
    if _long_axes(wanted) == _long_axes(shape[1:]) and len(wanted) == 3 and length > max(wanted):
        limits.check_size(source, shape[0], 1)
        if shape[1:] != wanted:
            array = LazyRows(array, partial(_reshaped, shape=wanted), wanted)
        return Table.of_images(source, array)
    is_signal = length == max(shape[1:]) and options.signals is None
    if is_signal or len(shape) > 4 or _long_axes(wanted) == _long_axes(shape[1:]):
        limits.check_size(source, shape[0], length)
        rows = array if isinstance(array, np.ndarray) else array[np.arange(shape[0])]
        table = read_matrix(rows.reshape(-1, length), source, options)
        how = "read as a signal, not an image" if is_signal else "flattened into a row of a table"
        table.steps.append(f"Each row of the shape {shape[1:]} was {how}.")
        return table
    limits.check_size(source, shape[0], 1)
    return Table.of_images(source, array)


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size > 1]


def _reshaped(rows: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.reshape(rows, (-1, *shape))


def read_matrix(matrix: Any, source: str, options: DataOptions) -> Table:
    """A table of a matrix, without a copy, so that a sparse or mapped one stays so.

    Parameters
    ----------
    matrix : array or sparse matrix
        (rows, features).
    source, options : str and DataOptions
        Its name for messages, and the data section.
    """
    limits.check_size(source, *matrix.shape, dense=False)
    if hasattr(matrix, "tocsc"):
        matrix = matrix.tocsc()
    elif isinstance(matrix, MappedArray):
        matrix = matrix.array
    elif np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    elif hasattr(matrix, "__array__"):
        matrix = np.asarray(matrix)
    else:
        limits.check_size(source, *matrix.shape)
        matrix = np.asarray(matrix[np.arange(matrix.shape[0])])
    if matrix.dtype.kind not in "biuf":
        return replace(read_frame(pd.DataFrame(matrix), source, options), ids=None)
    table = Table(
        Locations(source), matrix, missing_codes=Missing(options.missing_everywhere).codes
    )
    table.rename(made_up_names(matrix.shape[1]))
    table.named, table.is_matrix = False, True
    return table


def to_numpy(value: Any) -> np.ndarray:
    """A tensor, a PIL image or a nested list as an array."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # numpy has no bfloat16
        return np.asarray(value.numpy())
    return np.asarray(value)


def read_items(dataset: Any, source: str, options: DataOptions) -> Table:
    """Read a torch Dataset whose items are x, (x, label, ...) or a mapping with `data`."""
    if not hasattr(dataset, "__len__") or hasattr(type(dataset), "__iter__"):
        dataset = _drain(dataset, source)
    if len(dataset) == 0:
        raise DataError(f"{source} is empty.")
    first = unpack(dataset[0], source)[0]
    if first.ndim > 1 and len(dataset) * first.nbytes > limits.IN_MEMORY_BYTES:
        load = partial(_load_items, dataset, first.shape, source)
        table = read_array(LazyRows(np.arange(len(dataset)), load, first.shape), source, options)
        table.steps.append("The dataset is large, so its items are read as needed, without labels.")
        return table
    limits.check_size(source, len(dataset), first.size if first.ndim == 1 else 1)
    values, labels = zip(*(unpack(dataset[i], source) for i in range(len(dataset))), strict=True)
    table = read_array(_stacked(values, first.shape, source), source, options)
    if any(label is not None for label in labels):
        table.metadata = metadata_columns(pd.DataFrame({"label": labels}), classes=True)
    return table


def _drain(stream: Any, source: str) -> list[Any]:
    items, size = [], 0
    for item in stream:
        items.append(item)
        size += unpack(item, source)[0].nbytes
        if size > limits.IN_MEMORY_BYTES:
            raise DataError(
                f"{source} can only be iterated, and is too large to hold. Pass a Dataset that "
                "can be indexed, or save the data as an npy file."
            )
    return items


def unpack(item: Any, source: str) -> tuple[np.ndarray, Any]:
    """The observation in an item, and its label if that is a single value."""
    label = None
    if isinstance(item, Mapping):
        key = next((key for key in _DATA_KEYS if key in item), None)
        if key is None:
            raise DataError(f"{source}: its items have the keys {list(item)}, but no 'data'.")
        item, label = item[key], next((item[key] for key in _LABEL_KEYS if key in item), None)
    elif isinstance(item, tuple | list) and not np.isscalar(item[0]):
        item, label = item[0], item[1] if len(item) > 1 else None
    if isinstance(item, Mapping):
        raise DataError(
            f"{source}: the data of each item is a dict, with the keys {list(item)}. A model here "
            "has one input, so join the parts into one tensor, as torch.cat does."
        )
    label = None if label is None else to_numpy(label)
    return to_numpy(item), label.item() if label is not None and label.size == 1 else None


def _stacked(values: Any, shape: tuple[int, ...], source: str) -> np.ndarray:
    for value in values:
        if value.shape != shape:
            raise DataError(
                f"{source} has items of the shapes {shape} and {value.shape}. Give it a transform "
                "that gives all items the same shape."
            )
    return np.stack(values)


def _load_items(dataset: Any, shape: tuple[int, ...], source: str, rows: Any) -> np.ndarray:
    return _stacked([unpack(dataset[int(i)], source)[0] for i in rows], shape, source)
