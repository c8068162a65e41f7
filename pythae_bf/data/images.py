"""Bringing images to one layout: float32, (rows, channels, height, width)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from pythae_bf.api import FloatArray, RowStore
from pythae_bf.data import limits
from pythae_bf.data.cache import unpacked
from pythae_bf.data.factors import with_changed_observations
from pythae_bf.data.raw import Raw
from pythae_bf.data.stores import Decoded, gathered, slabs, spread_rows
from pythae_bf.errors import DataError

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # as in Pillow's grey conversion
_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Geometry:
    """How images are cut, resized and coloured. Sizes are (height, width); empty leaves them."""

    size: tuple[int, ...] = ()
    crop: tuple[int, ...] = ()
    channels: int | None = None

    @classmethod
    def of(cls, size: Any, crop: Any, channels: int | None) -> "Geometry":
        """From sizes in which one side may stand for a square."""
        return cls((*size, *size)[:2], (*crop, *crop)[:2], channels)

    def shape(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """What becomes of an image of (channels, height, width)."""
        return (self.channels or given[0], *(self.size or self.crop or given[1:]))

    def steps(self, given: tuple[int, ...] | None) -> list[str]:
        """What is done to images of (height, width), or of mixed sizes, in sentences."""
        steps = []
        if self.crop and self.crop != given:
            steps.append("The central {} by {} pixels of each image were kept.".format(*self.crop))
        if self.size and self.size != (self.crop or given):
            steps.append(
                "Images were resized to {} by {} pixels, trimmed evenly at the edges where their "
                "proportions differ.".format(*self.size)
            )
        return steps

    def fit(self, image: Image.Image) -> Image.Image:
        """Cut and resize one image, without stretching it."""
        if self.crop:
            height, width = self.crop
            if height > image.height or width > image.width:
                raise DataError(
                    f"An image of {image.height} by {image.width} pixels is smaller than the crop "
                    f"of {height} by {width}. Pass a smaller --crop."
                )
            left, top = (image.width - width) // 2, (image.height - height) // 2
            image = image.crop((left, top, left + width, top + height))
        if not self.size or self.size == (image.height, image.width):
            return image
        zoom = min(image.height / self.size[0], image.width / self.size[1])
        above = max(0, image.height - zoom * self.size[0]) / 2
        beside = max(0, image.width - zoom * self.size[1]) / 2
        box = (beside, above, image.width - beside, image.height - above)
        return image.resize((self.size[1], self.size[0]), Image.Resampling.BILINEAR, box)

    def apply(self, images: FloatArray) -> FloatArray:
        """Cut, resize and colour float32 images of (rows, channels, height, width)."""
        have, shape = images.shape[1], self.shape(images.shape[1:])
        if have != shape[0]:
            if not {have, shape[0]} <= {1, 3, 4} or shape[0] == 4:
                raise DataError(f"Images with {have} channels cannot be turned into {shape[0]}.")
            colours = images[:, :3] if have > 1 else images.repeat(3, axis=1)
            images = colours if shape[0] == 3 else np.einsum("nchw,c->nhw", colours, _LUMA)[:, None]
        if images.shape[2:] == shape[1:] and self.crop in ((), shape[1:]):
            return images
        planes = images.reshape(-1, *images.shape[2:])
        fitted = [np.asarray(self.fit(Image.fromarray(plane))) for plane in planes]
        return np.array(fitted, dtype=np.float32).reshape(len(images), *shape)


@dataclass(frozen=True)
class _Conversion:
    channels_last: bool
    full_scale: float
    geometry: Geometry

    def __call__(self, stored: Any) -> FloatArray:
        images = np.asarray(stored)
        if images.ndim == 3:
            images = images[:, None]
        elif self.channels_last:
            images = images.transpose(0, 3, 1, 2)
        images = images.astype(np.float32, order="C")
        images /= self.full_scale
        if not np.isfinite(images).all():
            raise DataError(
                "Some pixels are NaN or infinite. Replace them, as numpy.nan_to_num does."
            )
        return self.geometry.apply(images)


@dataclass(frozen=True)
class _Converted:
    store: RowStore
    convert: _Conversion
    shape: tuple[int, ...]

    def __getitem__(self, index: Any, /) -> FloatArray:
        rows = np.arange(*index.indices(self.shape[0])) if isinstance(index, slice) else index
        if np.ndim(rows) == 0:
            return self[np.array([rows])][0]
        if len(rows) == 0:
            return np.empty((0, *self.shape[1:]), dtype=np.float32)
        return self.convert(self.store[rows])


def model_images(raw: Raw, geometry: Geometry, channel_order: str | None) -> RowStore:
    """The images of `raw` in the one layout: an array if that is small, and otherwise lazy.

    A factor sampler in `raw` is changed to match.
    """
    store: Any = raw.images
    if isinstance(store, Decoded):
        store, geometry, channel_order = _decoded(store, raw), Geometry(), "first"
    last = len(store.shape) == 4 and _has_channels_last(raw.source, store.shape, channel_order)
    given = (1, *store.shape[1:])[-3:]
    given = (given[2], *given[:2]) if last else given
    shape = (store.shape[0], *geometry.shape(given))
    _check_image(raw.source, shape[1:])
    full_scale = _full_scale(store, raw.source)
    raw.steps += geometry.steps(given[1:])
    if given[0] != shape[1]:
        raw.steps.append(f"Images were turned {'grey' if shape[1] == 1 else 'into RGB'}.")
    if full_scale != 1:
        raw.steps.append(f"Pixel values were divided by {full_scale}.")
    convert = _Conversion(last, full_scale, geometry)
    raw.factors = with_changed_observations(raw.factors, convert)
    images = _Converted(store, convert, shape)
    return gathered(images) if 4 * math.prod(shape) <= limits.IN_MEMORY_BYTES else images


def _check_image(source: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > limits.MAX_IMAGE_VALUES:
        raise DataError(
            f"{source}: an image of the shape {shape} has more than {limits.MAX_IMAGE_VALUES:,} "
            "values, which is the limit. Pass a smaller size, as in --image-size 64."
        )


def _decoded(store: Any, raw: Raw) -> RowStore:
    _check_image(raw.source, store.shape[1:])
    dtype = store[np.arange(1)].dtype
    if math.prod(store.shape) * dtype.itemsize <= limits.IN_MEMORY_BYTES:
        return gathered(store)
    raw.steps.append("The images are many, so they were decoded into the cache and are read there.")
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
        f"{source} has the shape {shape}, in which the channels may come first or last. "
        "Pass --set data.channel_order=first or --set data.channel_order=last."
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
