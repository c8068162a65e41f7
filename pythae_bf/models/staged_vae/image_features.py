"""A short description of each image, in which its factors lie nearly flat."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.nn import principal_axes

_SHARES = (1.0, 1.25, 0.25, 0.07)
"""The variance given to the pixels, the edges' places, the spectrum and the edges' length."""
_PIXEL_BLUR, _EDGE_BLUR = 0.4, 1.75
"""Spatial frequencies are damped by these powers."""
_FAINT_EDGE = 0.01
"""An edge counts half at this share of a typical edge's energy."""
_HARMLESS_NOISE = 3e-4
_TINY = 1e-12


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
    """Averages images of `size` down to about `side` squared pixels."""

    down: Tensor
    across: Tensor

    def __init__(self, size: tuple[int, ...], side: int) -> None:
        super().__init__()
        self.size = reduced_size(size, side)
        for name, length, reduced in zip(("down", "across"), size, self.size, strict=True):
            self.register_buffer(name, area_weights(length, reduced), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.down @ (images @ self.across.T)

    def noise_gain(self) -> float:
        """The sd that white noise of sd 1 is left with."""
        return float(self.down.norm(dim=1).mean() * self.across.norm(dim=1).mean())


def pixel_noise(images: Tensor) -> float:
    """The sd of white noise, from the finest Haar details as in Donoho and Johnstone (1994).

    The median is over images, so that an edge at some of them does not count.
    """
    for axis in (2, 3):
        if images.shape[axis] > 1:
            images = images.diff(dim=axis) / math.sqrt(2)
    return float(images.abs().median(dim=0).values.square().mean().sqrt()) / 0.6745


class ImageFeatures(nn.Module):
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
    variances: Tensor
    """Of each component, the first being 1."""
    noise: Tensor
    """The largest variance that the pixels' noise gives to any direction."""
    cosines_down: Tensor
    cosines_across: Tensor
    frequencies: Tensor

    def __init__(self, shape: tuple[int, int, int], side: int, components: int) -> None:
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
        self.width = min(components, total)
        self.register_buffer("mean", torch.zeros(total))
        self.register_buffer("basis", torch.eye(total, self.width))
        self.register_buffer("variances", torch.ones(self.width))
        self.register_buffer("noise", torch.zeros(()))

    def forward(self, images: Tensor) -> Tensor:
        return self.of_small(self.shrink(images))

    def of_small(self, small: Tensor) -> Tensor:
        """The same for images that `shrink` has given."""
        return (torch.cat(self._views(small), dim=1) - self.mean) @ self.basis

    @torch.no_grad()
    def fit(self, small: Tensor, noise: float) -> None:
        """Learn the components from shrunk images, whose pixels had noise of the sd `noise`."""
        self.unit.fill_(float(small.var(dim=0).mean().sqrt()) or 1.0)
        energy = _edge_energy(small / self.unit)
        usual, typical = energy.median(), energy.square().sum() / energy.sum().clamp(min=_TINY)
        self.edge_levels.copy_(torch.stack([3 * usual, _FAINT_EDGE * typical + 4 * usual + _TINY]))
        views = self._views(small)
        noisier = self._views(small + noise * self.shrink.noise_gain() * torch.randn_like(small))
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
        variances, axes = principal_axes(whole * scale, self.width)
        first, count = float(variances[0]) or 1.0, len(variances)
        self.basis.zero_()[:, :count] = scale[:, None] * axes / math.sqrt(first)
        self.variances.zero_()[:count] = variances / first
        self.variances.clamp_(min=1e-8)
        self.noise.copy_(principal_axes(torch.cat(errors, dim=1) * scale, 1)[0][0] / first)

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
