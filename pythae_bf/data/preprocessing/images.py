"""Bringing images to one layout: float32, (rows, channels, height, width)."""

import math
from functools import partial
from typing import Any

import numpy as np

from pythae_bf.api import FloatArray, RowStore
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.cache import unpacked
from pythae_bf.io.factors import with_changed_observations
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.stores import Decoded, LazyRows, gathered, slabs, spread_rows
from pythae_bf.io.table import Table
from pythae_bf.notices import advise

_MOST_CHANNELS = 4


def _convert(stored: Any, channels_last: bool, full_scale: int, geometry: Geometry) -> FloatArray:
    images = np.asarray(stored)
    if images.ndim == 3:
        images = images[:, None]
    elif channels_last:
        images = images.transpose(0, 3, 1, 2)
    images = images.astype(np.float32, order="C")
    images /= full_scale
    if not np.isfinite(images).all():
        raise DataError("Some pixels are NaN or infinite. Replace them, as numpy.nan_to_num does.")
    return geometry.apply(images)


def model_images(table: Table, geometry: Geometry, channel_order: str | None) -> RowStore:
    """The images of `table` in the one layout: an array if that is small, and otherwise lazy.

    A factor sampler in `table` is changed to match.
    """
    store: Any = table.images
    if isinstance(store, Decoded):
        store, geometry, channel_order = _decoded(store, table), Geometry(), "first"
    last = len(store.shape) == 4 and _has_channels_last(table.source, store.shape, channel_order)
    given = (1, *store.shape[1:])[-3:]
    given = (given[2], *given[:2]) if last else given
    shape = (store.shape[0], *geometry.shape(given))
    _check_image(table.source, shape[1:])
    full_scale = _full_scale(store, table.source)
    table.steps += geometry.steps(given[1:])
    if given[0] != shape[1]:
        table.steps.append(f"Images were turned {'grey' if shape[1] == 1 else 'into RGB'}.")
    if full_scale != 1:
        table.steps.append(f"Pixel values were divided by {full_scale}.")
    convert = partial(_convert, channels_last=last, full_scale=full_scale, geometry=geometry)
    table.factors = with_changed_observations(table.factors, convert)
    images = LazyRows(store, convert, shape[1:])
    return gathered(images) if 4 * math.prod(shape) <= limits.IN_MEMORY_BYTES else images


def _check_image(source: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > limits.MAX_IMAGE_VALUES:
        raise DataError(
            f"{source}: an image of the shape {shape} has more than {limits.MAX_IMAGE_VALUES:,} "
            "values, which is the limit.",
            advise("Pass a smaller size, as in {}.", image_size=64),
        )


def _decoded(store: Any, table: Table) -> RowStore:
    _check_image(table.source, store.shape[1:])
    dtype = store[np.arange(1)].dtype
    if math.prod(store.shape) * dtype.itemsize <= limits.IN_MEMORY_BYTES:
        return gathered(store)
    table.steps.append(
        "There are many images, so they were decoded into the cache on disk, and are read from "
        "there."
    )
    return unpacked(store.key, store.shape, dtype, lambda: slabs(store))


def _has_channels_last(source: str, shape: tuple[int, ...], order: str | None) -> bool:
    if order is not None:
        return order == "last"
    first, middle, last = shape[1:]
    if (first <= _MOST_CHANNELS) != (last <= _MOST_CHANNELS):
        return last <= _MOST_CHANNELS
    if first != last and middle in (first, last):  # square images of many channels
        return first == middle
    raise DataError(
        f"{source} has the shape {shape}, in which the channels may come first or last.",
        advise("Pass {}.", channel_order="first"),
        advise("Or pass {}.", channel_order="last"),
    )


def _full_scale(store: RowStore, source: str) -> int:
    """The stored value of a white pixel, or 1 where the values are to stay as they are."""
    dtype = np.asarray(store[np.arange(1)]).dtype
    if dtype.kind not in "biuf":
        raise DataError(f"{source} holds {dtype} values, and pixels must be numbers.")
    if dtype.kind in "bf":
        return 1
    rows = None if isinstance(store, np.ndarray) else spread_rows(store)
    ranges = np.array([(slab.min(), slab.max()) for slab in slabs(store, rows)])
    if ranges.min() < 0 or ranges.max() <= 1:  # signed measurements, or black and white
        return 1
    return 255 if ranges.max() <= 255 else 1
