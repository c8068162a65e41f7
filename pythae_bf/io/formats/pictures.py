"""Image files, in a folder or an archive. Each one's folder is its class."""

import io
import statistics
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageFile, ImageOps

from pythae_bf._utils.messages import counted
from pythae_bf.api import IntArray
from pythae_bf.errors import DataError, notice_of
from pythae_bf.io.folders import Loaders, folder_classes, natural_order
from pythae_bf.io.formats.stacks import Frame, Pages, frames_of
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.stores import Decoded
from pythae_bf.io.table import Table
from pythae_bf.notices import Notice, advise

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_JUDGED_FILES, _JUDGED_GROUNDS = 2000, 50
_NEARLY_WHITE = 0.9
_LARGEST_KEPT_SIDE = 128
_DEFAULT_SIDE = 64
_FULL_SCALE = {"I;16": 65535, "I;16B": 65535, "I;16L": 65535, "I": 65535, "F": 1}
"""The modes that hold more than 8 bits a pixel."""


def read_pictures(
    files: Loaders, source: str, geometry: Geometry, key: str, pages: Pages = None
) -> Table:
    """Read files by their relative paths. `key` changes whenever any of them does."""
    names = sorted(files, key=natural_order)
    sizes: Counter[tuple[int, int]] = Counter()
    modes, cut, animated = set(), [], []
    for name in names[:: -(-len(names) // _JUDGED_FILES)]:
        with _opened(files, name, source) as image:
            sizes[image.size if _lies_on_its_side(image) else (image.height, image.width)] += 1
            if image.mode not in _FULL_SCALE and ";16" in str(image.tile) and image.format != "BMP":
                cut.append(name)
            if image.format not in ("TIFF", "MPO") and getattr(image, "is_animated", False):
                animated.append(name)
            modes.add("L" if image.mode == "P" and _has_grey_palette(image) else image.mode)
    frames = _frames(files, names, source, pages)
    grey = modes <= {"1", "L", "LA", *_FULL_SCALE}
    planes = len(frames[0].pages)
    settled = replace(
        geometry,
        size=geometry.size or geometry.crop or _usual_size(sizes),
        channels=geometry.channels or planes * (1 if grey else 3),
    )
    floats = planes > 1 or not modes.isdisjoint(_FULL_SCALE)
    ground = _ground(files, names, source)
    key = f"{key}{settled}{pages}{ground}"
    pictures = _Pictures(files, frames, source, settled, floats, grey, ground, key)
    ids = pd.Index([frame.label for frame in frames], name="file")
    deep = bool(cut) or not modes.isdisjoint(_FULL_SCALE)
    table = Table.of_images(source, pictures, ids=ids, deep=deep)
    if modes & (_FULL_SCALE.keys() - {"F"}):
        table.steps.append("Pixel values of 16 bits were divided by 65,535.")
    if planes > 1:
        table.steps.append(f"Every {planes} pages were read as the channels of one image.")
    elif len(frames) > len(names):
        table.steps.append("Each page of a file was read as an image.")
    if cut:
        finding = (
            f"{source}: some colour files have 16 bits per channel, and only the upper 8 bits are "
            "read. To keep all 16, save the channels as pages of a TIFF file, or the images as an "
            "npy file."
        )
        table.warnings.append(Notice(finding, code="bits_cut", cells=f" One is {cut[0]}."))
    if animated and pages is None and len(names) > 1:
        table.warnings.append(
            Notice(
                f"{source}: some files are animations, and only their first frame is read.",
                advise("To read every frame, pass {}.", pages="images"),
                code="animations",
                cells=f" One is {animated[0]}.",
            )
        )
    if len(sizes) > 1:
        table.steps.append("The images differ in size.")
    table.steps += settled.steps(None if len(sizes) > 1 else next(iter(sizes)))
    if ground == "black":
        table.steps.append("The shapes are white, so their transparent background became black.")
    table.metadata = folder_classes([frame.name for frame in frames])
    return table


def _frames(files: Loaders, names: list[str], source: str, pages: Pages) -> list[Frame]:
    """The images in the files. Only TIFF files are taken for stacks unasked, or a lone file."""
    frames, alone = [], len(names) == 1
    for name in names:
        if pages is False or not (pages or alone or name.lower().endswith((".tif", ".tiff"))):
            frames.append(Frame(name, (0,), name))
            continue
        with _opened(files, name, source) as image:
            frames += frames_of(image, name, pages, alone)
    if odd := next((one for one in frames if len(one.pages) != len(frames[0].pages)), None):
        raise DataError(
            f"{source}: {frames[0].name} has {counted(len(frames[0].pages), 'channel')} as pages, "
            f"and {odd.name} has {len(odd.pages)}.",
            advise(
                "Remove the files that differ, or pass {} to read each page as an image.",
                pages="images",
            ),
        )
    return frames


def _ground(files: Loaders, names: list[str], source: str) -> str:
    """White, unless what is drawn on a transparent ground would vanish against it."""
    light = covered = 0.0
    for name in names[:: -(-len(names) // _JUDGED_GROUNDS)]:
        with _opened(files, name, source) as image:
            if image.has_transparency_data and image.mode not in _FULL_SCALE:
                grey, alpha = np.asarray(image.convert("RGBA").convert("LA"), float).T / 255
                if alpha.min() < 1:
                    light, covered = light + (grey * alpha).sum(), covered + alpha.sum()
    return "black" if light > _NEARLY_WHITE * covered else "white"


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
def _opened(files: Loaders, name: str, source: str) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(io.BytesIO(files[name]()), formats=_FORMATS) as image:
            yield image
    except DataError as error:
        raise DataError(notice_of(error).prefixed(f"{source}, {name}: ")) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise DataError(
            f"{source}, {name}: this file cannot be read ({cause}). Replace or remove it."
        ) from None


@dataclass(frozen=True)
class _Pictures(Decoded):
    files: Loaders
    frames: list[Frame]
    source: str
    geometry: Geometry
    floats: bool
    """Whether all become floats, as where some files have more than 8 bits a pixel."""
    grey: bool
    ground: str
    """The colour that shows through transparent pixels."""
    key: str

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.frames), *self.geometry.shape((1, 1, 1)))

    def take(self, rows: IntArray) -> "_Pictures":
        frames = [self.frames[i] for i in rows]
        return replace(self, frames=frames, key=f"{self.key}{rows.tolist()}")

    def __getitem__(self, index: Any, /) -> np.ndarray:
        images = []
        for name, frames in groupby((self.frames[i] for i in index), lambda frame: frame.name):
            with _opened(self.files, name, self.source) as stored:
                images += [self._decode(stored, frame.pages) for frame in frames]
        return np.stack(images)

    def _decode(self, stored: Image.Image, pages: tuple[int, ...]) -> np.ndarray:
        if len(pages) == 1:
            return self._page(stored, pages[0], self.geometry)
        each = replace(self.geometry, channels=1 if self.grey else 3)
        planes = np.concatenate([self._page(stored, page, each) for page in pages])
        return Geometry(channels=self.geometry.channels).apply(planes[None])[0]

    def _page(self, stored: Image.Image, page: int, geometry: Geometry) -> np.ndarray:
        stored.seek(page)
        image = ImageOps.exif_transpose(stored)
        if image.mode in _FULL_SCALE:
            pixels = np.asarray(image, dtype=np.float32) / _FULL_SCALE[image.mode]
            pixels = geometry.apply(pixels[None, None])[0]
            return pixels if self.floats else np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)
        if image.has_transparency_data:
            ground = Image.new("RGBA", image.size, self.ground)
            image = Image.alpha_composite(ground, image.convert("RGBA"))
        if geometry.channels not in (1, 3):
            raise DataError(
                f"the model takes {geometry.channels} channels.",
                advise("If they are the file's pages, pass {}.", pages="channels"),
            )
        image = geometry.fit(image.convert("L" if geometry.channels == 1 else "RGB"))
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        return pixels / np.float32(255) if self.floats else pixels
