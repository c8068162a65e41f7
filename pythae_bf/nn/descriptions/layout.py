"""A description in which the position, size and colour of an object lie nearly flat."""

import math
from collections.abc import Iterable

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.api import Description
from pythae_bf.nn.fitted import Fitted
from pythae_bf.nn.parts import principal_axes
from pythae_bf.nn.pixels import Shrink, pixel_noise

_SHARES = (1.0, 1.25, 0.25, 0.07)
"""The variance given to the pixels, the edges' places, the spectrum and the edges' length."""
_PIXEL_BLUR, _EDGE_BLUR = 0.4, 1.75
"""Spatial frequencies are damped by these powers."""
_FAINT_EDGE = 0.01
"""An edge counts half at this share of a typical edge's energy."""
_HARMLESS_NOISE = 3e-4
_COMPONENTS = 64
_TINY = 1e-12


class Layout(Description):
    """Where things are, how large and of what colour: blurred pixels, edges and the spectrum."""

    name = "layout"

    weight: NonNegativeFloat = 0.55

    def module(self, shape: tuple[int, int, int], side: int) -> nn.Module:
        return LayoutComponents(shape, side)


class LayoutComponents(Fitted):
    """The leading principal components of four views of a small copy of each image.

    In pixels alone, an object's position shows as position times contrast, and its size shows
    somewhere else in each image. The map of edges, scaled to sum to 1, tells where things are
    whatever their colour. The amplitude spectrum and the edges' length tell what they are like,
    wherever they are.
    """

    unit: Tensor
    edge_levels: Tensor
    mean: Tensor
    basis: Tensor
    cosines_down: Tensor
    cosines_across: Tensor
    frequencies: Tensor

    def __init__(self, shape: tuple[int, int, int], side: int) -> None:
        super().__init__()
        self.shrink = Shrink(shape[1:], side)
        height, width = self.shrink.size
        squares = 1 + torch.arange(height)[:, None] ** 2 + torch.arange(width) ** 2
        self.register_buffer("frequencies", squares.sqrt(), persistent=False)
        self.register_buffer("cosines_down", _cosines(height), persistent=False)
        self.register_buffer("cosines_across", _cosines(width), persistent=False)
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("edge_levels", torch.tensor([0.0, 1.0]))
        total = sum(view.shape[1] for view in self._views(torch.zeros(1, shape[0], height, width)))
        self.register_buffer("mean", torch.zeros(total))
        self.register_buffer("basis", torch.eye(total, _COMPONENTS))

    def forward(self, images: Tensor) -> Tensor:
        return (torch.cat(self._views(self.shrink(images)), dim=1) - self.mean) @ self.basis

    def fit(self, batches: Iterable[Tensor]) -> None:
        """Learn the components, and how faint an edge may be."""
        shrunk, noise = [], None
        for images in batches:
            noise = pixel_noise(images) if noise is None else noise
            shrunk.append(self.shrink(images))
        small, noise = torch.cat(shrunk), (noise or 0.0) * self.shrink.noise_gain()
        self.unit.fill_(float(small.var(dim=0).mean().sqrt()) or 1.0)
        energy = _edge_energy(small / self.unit)
        usual, typical = energy.median(), energy.square().sum() / energy.sum().clamp(min=_TINY)
        self.edge_levels.copy_(torch.stack([3 * usual, _FAINT_EDGE * typical + 4 * usual + _TINY]))
        views = self._views(small)
        noisier = self._views(small + noise * torch.randn_like(small))
        errors = [after - view for after, view in zip(noisier, views, strict=True)]
        weights, allowed = [], None
        for share, view, error in zip(_SHARES, views, errors, strict=True):
            variance = float(view.var(dim=0).sum())
            weight = share / variance if variance > _TINY else 0.0
            own = weight * float(principal_axes(error, 1)[0][0])
            # No other view may bring more noise than the pixels have.
            allowed = allowed or max(own, _HARMLESS_NOISE)
            weights.append(
                view.new_full(view.shape[1:], math.sqrt(weight * allowed / max(own, allowed)))
            )
        scale, whole = torch.cat(weights), torch.cat(views, dim=1)
        self.mean.copy_(whole.mean(dim=0))
        self.basis = scale[:, None] * principal_axes(whole * scale, _COMPONENTS)[1]

    def _views(self, small: Tensor) -> list[Tensor]:
        small, (floor, half) = small / self.unit, self.edge_levels
        energy = (_edge_energy(small) - floor).clamp(min=0)
        edges = energy / (energy + half)
        length = edges.sum(dim=(1, 2, 3), keepdim=True) + 1
        power = torch.view_as_real(torch.fft.rfft2(small, norm="ortho")).square().sum(dim=-1)
        views = (
            self._blurred(small, _PIXEL_BLUR),
            self._blurred(edges / length, _EDGE_BLUR),
            (power + 0.01 * half).sqrt(),
            length.log(),
        )
        return [view.flatten(1) for view in views]

    def _blurred(self, images: Tensor, power: float) -> Tensor:
        return self.cosines_down @ images @ self.cosines_across.T * self.frequencies**-power


def _edge_energy(images: Tensor) -> Tensor:
    down = functional.pad(images.diff(dim=2), (0, 0, 0, 1))
    across = functional.pad(images.diff(dim=3), (0, 1))
    return (down.square() + across.square()).sum(dim=1, keepdim=True)


def _cosines(length: int) -> Tensor:
    """The orthonormal matrix of the discrete cosine transform."""
    k = torch.arange(length)
    return functional.normalize((math.pi * k[:, None] * (k + 0.5) / length).cos(), dim=1)
