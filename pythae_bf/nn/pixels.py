"""Making images smaller, and measuring their noise."""

import math

import torch
from torch import Tensor, nn


def reduced_size(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """(height, width) of the same proportions, with about `side` squared pixels at most."""
    zoom = min(1.0, side / math.sqrt(math.prod(size)))
    height, width = (max(1, round(zoom * length)) for length in size)
    return height, width


def area_weights(length: int, reduced: int) -> Tensor:
    """(reduced, length): the matrix that averages a line of pixels down, by area."""
    ends = torch.arange(reduced + 1) * (length / reduced)
    covered = (ends[:, None] - torch.arange(length)).clamp(0, 1)
    return covered.diff(dim=0) * (reduced / length)


class Shrink(nn.Module):
    """Averages images down to about `side` squared pixels, in the same proportions.

    Parameters
    ----------
    size, side : tuple of int and int
        The images' height and width, and the side of a square of the area that is wanted.
    """

    down: Tensor
    across: Tensor

    def __init__(self, size: tuple[int, ...], side: int) -> None:
        super().__init__()
        self.size = reduced_size(size, side)
        for name, length, reduced in zip(("down", "across"), size, self.size, strict=True):
            self.register_buffer(name, area_weights(length, reduced), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """The small copies.

        Parameters
        ----------
        images : Tensor of shape (..., height, width)
            The images.
        """
        return self.down @ (images @ self.across.T)

    def noise_gain(self) -> float:
        """The sd that white noise of sd 1 is left with."""
        return float(self.down.norm(dim=1).mean() * self.across.norm(dim=1).mean())


def pixel_noise(images: Tensor) -> float:
    """The sd of white noise, from the finest Haar details as in Donoho and Johnstone (1994).

    The median is over images, so that an edge at some of them does not count.

    Parameters
    ----------
    images : Tensor of shape (rows, channels, height, width)
        The images.
    """
    for axis in (2, 3):
        if images.shape[axis] > 1:
            images = images.diff(dim=axis) / math.sqrt(2)
    return float(images.abs().median(dim=0).values.square().mean().sqrt()) / 0.6745
