"""Which pages of a multi-page image file make up each image."""

import re
from typing import Literal, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from pythae_bf.errors import DataError
from pythae_bf.notices import advise

Pages = Literal["images", "channels", False] | None


class Frame(NamedTuple):
    """One image: its file, the page of each of its channels, and the name of its row."""

    name: str
    pages: tuple[int, ...]
    label: str


def frames_of(image: Image.Image, name: str, pages: Pages, alone: bool) -> list[Frame]:
    """The images in a file, which is `alone` if the data has no other."""
    size = image.size
    described = str(getattr(image, "tag_v2", {}).get(ExifTags.Base.ImageDescription, ""))
    # Pages of another size are thumbnails, or the levels of a pyramid.
    found = [k for k, page in enumerate(ImageSequence.Iterator(image)) if page.size == size]
    if image.format == "MPO":  # a photo with its preview
        found = [0]
    if (told := _number(described, r"^images=(\d+)")) > len(found):
        raise DataError(
            f"ImageJ saved {told:,} images in this file, but only {len(found):,} can be read as "
            "TIFF pages. Export it as an image sequence, or as OME-TIFF."
        )
    channels, stride = _channel_layout(described)
    if len(found) % (channels * stride):  # the description is of a set of several files
        channels, stride = 1, 1
    if pages == "images":
        channels, stride = 1, 1
    elif pages == "channels" and channels == 1:
        channels, stride = len(found), 1
    elif pages is None and not alone and channels == 1 < len(found):
        raise DataError(
            f"this file has {len(found):,} pages, which may be separate images or the channels of "
            "one image.",
            advise("Pass {}.", pages="images"),
            advise("Or pass {}.", pages="channels"),
            advise("To read only the first page, pass {}.", pages=False),
        )
    groups = np.reshape(found, (-1, channels, stride)).swapaxes(1, 2).reshape(-1, channels)
    return [
        Frame(name, tuple(own), f"{name}#{number}" if len(groups) > 1 else name)
        for number, own in enumerate(groups.tolist(), start=1)
    ]


def _channel_layout(described: str) -> tuple[int, int]:
    """The channels in ImageJ's or OME's description, and the pages from one to the next."""
    order = re.search(r'DimensionOrder="XY([ZT]*)C', described)
    if order is None:
        return _number(described, r"^channels=(\d+)"), 1
    sizes = [_number(described, rf'\bSize{axis}="(\d+)"') for axis in order[1]]
    colours = _number(described, r'SamplesPerPixel="(\d+)"')
    return max(1, _number(described, r'\bSizeC="(\d+)"') // colours), int(np.prod(sizes))


def _number(described: str, pattern: str) -> int:
    found = re.search(pattern, described, re.MULTILINE)
    return max(1, int(found[1])) if found else 1
