"""Cropping, resizing and colouring images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from pythae_bf.api import FloatArray
from pythae_bf.errors import DataError
from pythae_bf.notices import advise

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # as in Pillow's grey conversion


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
                    f"of {height} by {width}.",
                    advise("Pass a smaller {}.", crop=None),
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
                raise DataError(
                    f"Images with {have} channels cannot be converted to the {shape[0]} that are "
                    "needed."
                )
            colours = images[:, :3] if have > 1 else images.repeat(3, axis=1)
            images = colours if shape[0] == 3 else np.einsum("nchw,c->nhw", colours, _LUMA)[:, None]
        if images.shape[2:] == shape[1:] and self.crop in ((), shape[1:]):
            return images
        planes = images.reshape(-1, *images.shape[2:])
        fitted = [np.asarray(self.fit(Image.fromarray(plane))) for plane in planes]
        return np.array(fitted, dtype=np.float32).reshape(len(images), *shape)
