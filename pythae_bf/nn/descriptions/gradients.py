"""Histograms of oriented gradients (Dalal and Triggs, 2005), with signs and soft cells."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.api import Description
from pythae_bf.nn.pixels import Shrink

_DIRECTIONS = 8
_CELLS_PER_PIXEL = 3 / 16
_OPPONENTS = ((1.0, 1.0, 1.0), (1.0, 0.0, -1.0), (1.0, -2.0, 1.0))
_COLOUR_GAIN = 3.0
"""An edge of colour is fainter than one of brightness, and less often a mere shadow."""
_TINY = 1e-8


class Gradients(Description):
    """Which way the edges face in each part of the image, whatever its brightness and contrast."""

    name = "gradients"

    def module(self, shape: tuple[int, int, int], side: int) -> nn.Module:
        return _Histograms(shape, 2 * side)


class _Histograms(nn.Module):
    channels: Tensor
    cells_down: Tensor
    cells_across: Tensor

    def __init__(self, shape: tuple[int, int, int], side: int) -> None:
        super().__init__()
        self.shrink, channels = Shrink(shape[1:], side), torch.eye(shape[0])
        if shape[0] == 3:
            channels = functional.normalize(torch.tensor(_OPPONENTS), dim=1)
            channels[1:] *= _COLOUR_GAIN
        self.register_buffer("channels", channels, persistent=False)
        count = math.ceil(_CELLS_PER_PIXEL * side)
        for name, length in zip(("cells_down", "cells_across"), self.shrink.size, strict=True):
            apart = (torch.arange(length) + 0.5) * count / length - torch.arange(count)[:, None]
            self.register_buffer(name, (-2 * (apart - 0.5).square()).exp(), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        small = torch.einsum("ij,njhw->nihw", self.channels, self.shrink(images))
        small = functional.pad(small, (1, 1, 1, 1), mode="replicate")
        across = small[..., 1:-1, 2:] - small[..., 1:-1, :-2]
        down = small[..., 2:, 1:-1] - small[..., :-2, 1:-1]
        squares, counts = across.square() + down.square() + _TINY, []
        for angle in (2 * math.pi * k / _DIRECTIONS for k in range(_DIRECTIONS)):
            along = (math.cos(angle) * across + math.sin(angle) * down).relu()
            counts.append(self.cells_down @ (along**3 / squares @ self.cells_across.T))
        whole = torch.cat(counts, dim=1).flatten(1)
        return (whole / (whole.sum(dim=1, keepdim=True) + _TINY)).sqrt()
