"""Finding pairs of latents that hold one angle, such as an orientation or a hue."""

import math
from collections.abc import Iterator
from itertools import combinations

import torch
from torch import Tensor

from pythae_bf.models.staged_vae.independence import FEWEST_ROWS

_HOLE = 0.25
"""A ring has at most a hundredth of its points within this share of the median radius. Without
such a hole an angle would tear similar images apart."""
_WIDEST_GAP = 0.5
"""In radians. Clusters and arcs surround a hole too, but leave wider gaps."""
_THIN = 0.22
"""A radius that varies by much less than this share of itself says nothing."""


def find_rings(mean: Tensor, latents: list[int], features: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """For each ring among some `latents`, what `Rings.add` takes. No two share a latent."""
    pairs = combinations(latents, 2) if len(mean) >= FEWEST_ROWS else ()
    taken: set[int] = set()
    for pair in pairs:
        centre = mean[:, pair].mean(dim=0)
        sizes, axes = torch.linalg.eigh(mean[:, pair].T.cov())
        frame = axes / sizes.clamp(min=1e-8).sqrt()
        points = (mean[:, pair] - centre) @ frame
        radius, angle = points.norm(dim=1), torch.atan2(points[:, 1], points[:, 0])
        ordered = angle.sort().values
        gaps = ordered.diff(append=ordered[:1] + 2 * math.pi)
        is_ring = radius.quantile(0.01) > _HOLE * radius.median() and gaps.max() < _WIDEST_GAP
        if is_ring and not taken & {*pair}:
            taken |= {*pair}
            turn = math.pi - _cut(angle, ordered + gaps / 2, gaps, features)
            cos, sin = math.cos(turn), math.sin(turn)
            radii = torch.stack([radius.mean(), torch.hypot(radius.std(), _THIN * radius.mean())])
            yield torch.tensor(pair), centre, frame @ torch.tensor([[cos, sin], [-sin, cos]]), radii


def _cut(angles: Tensor, middles: Tensor, gaps: Tensor, features: Tensor) -> float:
    """The middle of a gap near the angle at which the sum of the features is lowest.

    Every seed has the same features, so all cut the ring at the same images. Wide gaps are
    preferred, so that no cluster of like images is cut in two.
    """
    waves = torch.stack([angles.cos(), angles.sin()], dim=1)
    across, up = (waves - waves.mean(dim=0)).T @ features.sum(dim=1)
    apart = (middles - torch.atan2(-up, -across)).cos().clamp(-1, 1).acos()
    return float(middles[(apart - gaps).argmin()])
