"""A histogram of each image's colours."""

import math
from itertools import product

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from pythae_bf.api import Description

_STEPS = 8
"""From black to white in each channel of a colour image. Other images get four times as many."""


class Colours(Description):
    """How much of each colour the image has, wherever it is. It tells who or what is shown."""

    name = "colours"

    weight: NonNegativeFloat = 0.0

    def module(self, shape: tuple[int, int, int], side: int) -> nn.Module:
        return _Histogram(max(1, round(math.sqrt(shape[1] * shape[2]) / (2 * side))))


class _Histogram(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, images: Tensor) -> Tensor:
        # Not averaged, which would make colours that no pixel has.
        pixels = images[..., :: self.stride, :: self.stride].flatten(2).nan_to_num().clamp(0, 1)
        if pixels.shape[1] == 3:
            return _root_shares(pixels, _STEPS)
        return torch.cat([_root_shares(one, 4 * _STEPS) for one in pixels.split(1, 1)], dim=1)


def _root_shares(pixels: Tensor, steps: int) -> Tensor:
    """(rows, channels, pixels) as the roots of their shares in a grid of colours."""
    rows, channels, count = pixels.shape
    below = (pixels * steps).floor().clamp(max=steps - 1)
    # The root of a squared sine has no steep part, which would pass for a gap between categories.
    upper = ((pixels * steps - below) * (math.pi / 2)).sin().square()
    shares, places = (1 - upper, upper), [(steps + 1) ** k for k in range(channels)]
    first = sum(place * below[:, k].long() for k, place in enumerate(places))
    counts = pixels.new_zeros(rows, (steps + 1) ** channels)
    for corner in product((0, 1), repeat=channels):
        weights = math.prod(shares[side][:, k] for k, side in enumerate(corner))
        offset = sum(side * place for side, place in zip(corner, places, strict=True))
        counts.scatter_add_(1, first + offset, weights)  # type: ignore[arg-type]
    return (counts / count).sqrt()
