"""Image files, in a folder or an archive. Each one's folder is its class."""

import io
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps

from pythae_bf.api import IntArray
from pythae_bf.data.geometry import Geometry
from pythae_bf.data.stores import Decoded
from pythae_bf.data.table import Table, to_labels
from pythae_bf.errors import DataError

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_JUDGED_FILES = 2000
_LARGEST_KEPT_SIDE = 128
_DEFAULT_SIDE = 64
_FULL_SCALE = {"I;16": 65535, "I;16B": 65535, "I;16L": 65535, "I": 65535, "F": 1}
"""The modes that hold more than 8 bits a pixel."""

Loaders = Mapping[str, Callable[[], bytes]]


def is_picture(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _SUFFIXES


def read_pictures(files: Loaders, source: str, geometry: Geometry, key: str) -> Table:
    """Read files by their relative paths. `key` changes whenever any of them does."""
    names = sorted(files, key=_natural_order)
    sizes: Counter[tuple[int, int]] = Counter()
    modes = set()
    for name in names[:: -(-len(names) // _JUDGED_FILES)]:
        with _opened(files, name, source) as image:
            sizes[image.size if _lies_on_its_side(image) else (image.height, image.width)] += 1
            modes.add("L" if image.mode == "P" and _has_grey_palette(image) else image.mode)
    grey = modes <= {"1", "L", "LA", *_FULL_SCALE}
    settled = replace(
        geometry,
        size=geometry.size or geometry.crop or _usual_size(sizes),
        channels=geometry.channels or (1 if grey else 3),
    )
    deep = not modes.isdisjoint(_FULL_SCALE)
    pictures = _Pictures(files, names, source, settled, deep, f"{key}{settled}")
    table = Table.of_images(source, pictures, ids=pd.Index(names, name="file"))
    if len(sizes) > 1:
        table.steps.append("The images differ in size.")
    table.steps += settled.steps(None if len(sizes) > 1 else next(iter(sizes)))
    folders = [PurePosixPath(name).parent.parts for name in names]
    depth = max(map(len, folders))
    levels = [[parts[k] if k < len(parts) else None for parts in folders] for k in range(depth)]
    varying = [level for level in levels if len(set(level)) > 1]
    for k, level in enumerate(varying):
        name = "class" if k == len(varying) - 1 else f"folder{k + 1}"
        table.metadata[name] = pd.Series(to_labels(level))
    return table


def _natural_order(name: str) -> list[Any]:
    """Sorts 2.png before 10.png."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]


def _lies_on_its_side(image: Image.Image) -> bool:
    # Without the first test, Pillow would decode a whole PNG file to look for the tag.
    return "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def _has_grey_palette(image: Image.Image) -> bool:
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    return bool((colours == colours[:, :1]).all())


def _usual_size(sizes: Counter[tuple[int, int]]) -> tuple[int, int]:
    size, count = sizes.most_common(1)[0]
    if count * 2 > sizes.total() and max(size) <= _LARGEST_KEPT_SIDE:
        return size
    side = min(_DEFAULT_SIDE, statistics.median_low(map(min, sizes.elements())))
    return side, side


@contextmanager
def _opened(files: Loaders, name: str, source: str) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(files[name]()), formats=_FORMATS) as image:
            yield image
    except DataError as error:
        raise DataError(f"{source}, {name}: {error}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is no image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise DataError(
            f"{source}, {name}: this file cannot be read ({cause}). Replace or remove it."
        ) from None


@dataclass(frozen=True)
class _Pictures(Decoded):
    files: Loaders
    names: list[str]
    source: str
    geometry: Geometry
    deep: bool
    """Whether some files have more than 8 bits a pixel, so that all become floats."""
    key: str

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.names), *self.geometry.shape((1, 1, 1)))

    def take(self, rows: IntArray) -> "_Pictures":
        return replace(self, names=[self.names[i] for i in rows], key=f"{self.key}{rows.tolist()}")

    def __getitem__(self, index: Any, /) -> np.ndarray:
        return np.stack([self._decode(self.names[i]) for i in index])

    def _decode(self, name: str) -> np.ndarray:
        with _opened(self.files, name, self.source) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode in _FULL_SCALE:
                pixels = np.asarray(image, dtype=np.float32) / _FULL_SCALE[image.mode]
                pixels = self.geometry.apply(pixels[None, None])[0]
                return pixels if self.deep else np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            image = self.geometry.fit(image.convert("L" if self.geometry.channels == 1 else "RGB"))
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        return pixels / np.float32(255) if self.deep else pixels
