"""A description of an object's shape that does not change as it moves, turns or grows."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from pythae_bf.api import Description
from pythae_bf.nn.pixels import Shrink

_RINGS = 16
_TINY = 1e-8


class Outline(Description):
    """How far the edges lie from their centre, relative to their usual distance from it."""

    name = "outline"

    weight: NonNegativeFloat = 0.0

    def module(self, shape: tuple[int, int, int], side: int) -> nn.Module:
        return _Rings(Shrink(shape[1:], 4 * side))


class _Rings(nn.Module):
    def __init__(self, shrink: Shrink) -> None:
        super().__init__()
        self.shrink = shrink

    def forward(self, images: Tensor) -> Tensor:
        small = nn.functional.pad(self.shrink(images), (1, 1, 1, 1), mode="replicate")
        across = small[..., 1:-1, 2:] - small[..., 1:-1, :-2]
        down = small[..., 2:, 1:-1] - small[..., :-2, 1:-1]
        edges = (across.square() + down.square()).sum(dim=1).flatten(1).nan_to_num().sqrt()
        edges = edges / (edges.sum(dim=1, keepdim=True) + _TINY)
        places = torch.cartesian_prod(*map(torch.arange, self.shrink.size)).to(edges)
        distances = torch.cdist(edges @ places, places)
        usual = (edges * distances).sum(dim=1, keepdim=True) + _TINY
        # The rings reach to twice the usual distance, and each edge is shared between two.
        rings = (distances / usual * (_RINGS / 2)).clamp(max=_RINGS)
        inner, shares = rings.long(), edges.new_zeros(len(edges), _RINGS + 2)
        shares.scatter_add_(1, inner, edges * (1 - rings.frac()))
        return shares.scatter_add_(1, inner + 1, edges * rings.frac())
