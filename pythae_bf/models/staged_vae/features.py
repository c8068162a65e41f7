"""From images to their categories, and to the few numbers in which the other factors are sought."""

from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.api import Description
from pythae_bf.models.staged_vae.categories import find_categories, in_order
from pythae_bf.models.staged_vae.levels import Levels
from pythae_bf.nn import Affine, Shrink, pixel_noise, principal_axes

Batches = Callable[[], Iterator[Tensor]]
"""Gives the same images each time that it is called, a few at a time."""

_FAINTEST = 1e-8
"""The least variance of a component, as a share of the largest."""


class ImageFeatures(nn.Module):
    """The leading principal components of the descriptions, less what is known of each image.

    What is known is its `context`: a mark for its level of each category, and then its conditions.
    """

    ends: Tensor
    """Black and white."""
    variances: Tensor
    """Of each component, the first being 1."""
    noise: Tensor
    """The largest variance that noise gives the small images, as a share of their largest."""

    def __init__(
        self,
        descriptions: Mapping[str, Description],
        shape: tuple[int, int, int],
        side: int,
        width: int,
        levels: Levels,
    ) -> None:
        super().__init__()
        self.descriptions, self.width, self.levels = [*descriptions.values()], width, levels
        self.parts = nn.ModuleList(one.module(shape, side) for one in self.descriptions)
        self.shrink = Shrink(shape[1:], side)
        self.reduce, self.classify, self.combine = Affine(), Affine(), Affine()
        self.register_buffer("ends", torch.tensor([0.0, 1.0]))
        self.register_buffer("variances", torch.ones(width))
        self.register_buffer("noise", torch.zeros(()))

    def forward(self, images: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The components, and the context."""
        with torch.autocast(images.device.type, enabled=False):
            return self._of_described(self._describe(images), conditions)

    @torch.no_grad()
    def fit(self, batches: Batches, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from some images, and give what `forward` now gives for them.

        The result does not depend on the run's seed.
        """
        extremes = torch.stack([torch.stack(images.aminmax()) for images in batches()])
        self.ends.copy_(torch.stack(extremes.aminmax()))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            for part in self.parts:
                if hasattr(part, "fit"):
                    part.fit(map(self._scaled, batches()))  # type: ignore[operator]
            described = [*map(torch.cat, zip(*map(self._describe, batches()), strict=True))]
            views = self._fit_views(described, conditions)
            marks = self._fit_categories(views)
        self._fit_components(views, marks)
        features, context = self._of_described(described, conditions)
        self.noise.fill_(self._noise_share(batches, context))
        self.variances.copy_(features.var(dim=0, correction=0).clamp(min=_FAINTEST))
        return features, context

    def _scaled(self, images: Tensor) -> Tensor:
        black, white = self.ends.tolist()
        return (images - black) / (white - black or 1.0)

    def _reduced(self, described: list[Tensor], conditions: Tensor) -> Tensor:
        return self.reduce(torch.cat([*described, conditions], dim=1))

    def _of_described(self, described: list[Tensor], conditions: Tensor) -> tuple[Tensor, Tensor]:
        reduced = self._reduced(described, conditions)
        marks = self.levels.marks(self.classify(reduced))
        features = self.combine(torch.cat([reduced, marks], dim=1))
        features = functional.pad(features, (0, self.width - features.shape[1]))
        return features, torch.cat([marks, conditions], dim=1)

    def _describe(self, images: Tensor) -> list[Tensor]:
        scaled = self._scaled(images)
        return [part(scaled) for part in self.parts]

    def _noise_share(self, batches: Batches, context: Tensor) -> float:
        """The noise's largest variance is the edge of the law of Marchenko and Pastur."""
        small = torch.cat([self.shrink(images).flatten(1) for images in batches()])
        left = small - context @ _regression(context, small)
        noise = pixel_noise(next(batches())) * self.shrink.noise_gain()
        largest = float(principal_axes(left, 1)[0][0])
        edge = (noise * (1 + (left.shape[1] / len(left)) ** 0.5)) ** 2
        return (
            min(1.0, edge / largest) if largest > _FAINTEST * float(small.square().mean()) else 1.0
        )

    def _fit_views(self, described: list[Tensor], conditions: Tensor) -> list[Tensor]:
        """The components of what the conditions leave of each description, with a variance of 1."""
        bases, effects = [], []
        for values in described:
            effect = _regression(conditions, values)
            variances, axes = principal_axes(values - conditions @ effect, 2 * self.width)
            varies = variances > _FAINTEST * values.square().mean(dim=0).sum()
            bases.append(axes[:, varies] / variances.sum().sqrt())
            effects.append(effect @ bases[-1])
        weight = torch.cat([torch.block_diag(*bases), -torch.cat(effects, dim=1)])
        self.reduce.set(weight, torch.cat([one.mean(dim=0) for one in (*described, conditions)]))
        return [*self._reduced(described, conditions).split([b.shape[1] for b in bases], dim=1)]

    def _fit_categories(self, views: list[Tensor]) -> Tensor:
        """Find the categories, and learn to tell their levels. Gives the marks of these rows."""
        reduced = torch.cat(views, dim=1)
        found = find_categories(views) if self.levels.room else []
        # Ordered as a continuous factor would be, in case the levels are steps of one.
        weighted = reduced * self._scale(views)
        marks = self.levels.take([in_order(labels, weighted) for labels in found], len(reduced))
        self.classify.set(_regression(reduced, marks), reduced.mean(dim=0))
        self.classify.bias += marks.mean(dim=0)
        return self.levels.marks(self.classify(reduced))

    def _scale(self, views: list[Tensor]) -> Tensor:
        """For each component of the views, what gives its description its weight."""
        pairs = zip(self.descriptions, views, strict=True)
        return torch.cat([view.new_full(view.shape[1:], one.weight**0.5) for one, view in pairs])

    def _fit_components(self, views: list[Tensor], marks: Tensor) -> None:
        """The principal components of the weighted views, less the mean of each level."""
        scale, whole = self._scale(views), torch.cat([*views, marks], dim=1)
        weight = torch.cat([scale.diag(), -_regression(marks, whole[:, : len(scale)] * scale)])
        left = ((whole - whole.mean(dim=0)) @ weight).double()
        variances, axes = torch.linalg.eigh(left.T @ left / len(left))
        largest = max([_FAINTEST, *variances.tolist()])
        leading = axes.flip(1)[:, : self.width].float() / largest**0.5
        leading = functional.pad(weight @ leading, (0, self.width - leading.shape[1]))
        self.combine.set(leading, whole.mean(dim=0))


def _regression(inputs: Tensor, outputs: Tensor) -> Tensor:
    """The least-squares slopes, (inputs, outputs), also where inputs are redundant or absent."""
    inputs = (inputs - inputs.mean(dim=0)).double()
    return (torch.linalg.pinv(inputs.T @ inputs, rtol=_FAINTEST) @ inputs.T).float() @ (
        outputs - outputs.mean(dim=0)
    )
