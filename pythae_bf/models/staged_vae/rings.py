"""Finding pairs of latents that hold one angle, such as an orientation or a hue."""

import math
from collections.abc import Iterator
from itertools import combinations

import torch
from torch import Tensor

from pythae_bf.models.staged_vae.axes import FEWEST_ROWS, LEAST_VARIANCE, dependence, turn

_DEPENDENT = 0.1
_GAIN = 2.5
"""Polar coordinates must leave this many times less dependence than any rotation does."""
_THIN = 0.15
"""A radius that varies by much less than this share of itself says nothing."""


def find_rings(mean: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """For each ring among the codes, what `Rings.add` takes. No two share a latent."""
    used = (mean.var(dim=0) > LEAST_VARIANCE).nonzero()[:, 0].tolist()
    pairs = combinations(used, 2) if len(mean) >= FEWEST_ROWS else ()
    taken: set[int] = set()
    for pair in sorted(pairs, key=lambda pair: -dependence(*mean[:, pair].T)):
        centre = mean[:, pair].mean(dim=0)
        sizes, axes = torch.linalg.eigh(mean[:, pair].T.cov())
        if taken & {*pair} or sizes[0] < LEAST_VARIANCE:
            continue
        frame = axes / sizes.sqrt()
        points = (mean[:, pair] - centre) @ frame
        turns = (turn(angle * math.pi / 12) for angle in range(6))
        straight = min(dependence(*(points @ one).T) for one in turns)
        radius, angle = points.norm(dim=1), torch.atan2(points[:, 1], points[:, 0])
        slack = _THIN * radius.mean()
        polar = dependence(radius + slack * torch.randn_like(radius), angle)
        if straight > max(_DEPENDENT, _GAIN * polar):
            taken |= {*pair}
            radii = torch.stack([radius.mean(), torch.hypot(radius.std(), slack)])
            yield torch.tensor(pair), centre, frame @ turn(math.pi - _emptiest(angle)), radii


def _emptiest(angles: Tensor) -> float:
    """The middle of the widest gap."""
    ordered = angles.sort().values
    gaps = ordered.diff(append=ordered[:1] + 2 * math.pi)
    return float((ordered + gaps / 2)[gaps.argmax()])
