"""A smooth change of coordinates for the latents, with its derivatives in closed form."""

import math
from itertools import combinations_with_replacement

import torch
from torch import Tensor, nn

MOST_CUBIC = 7
"""The most latents that get terms of the third degree, whose number grows with their cube."""
MOST_BENT = 16
"""The most latents that get more than linear terms."""
STEPS = 7
"""A warp is a sum of this many smooth steps."""

_BOUND = 2.5
_STEEPNESS = 1.2
_SLOPE = 0.1
_PER_RADIAN = math.sqrt(3) / math.pi


def monomials(latents: int, degree: int) -> Tensor:
    """(terms, 3): the factors of each product of 2 to `degree` latents. -1 stands for none."""
    terms = [
        (*factors, -1)[:3]
        for size in range(2, degree + 1)
        for factors in combinations_with_replacement(range(latents), size)
    ]
    return torch.tensor(terms, dtype=torch.long).reshape(-1, 3)


def highest_degree(latents: int) -> int:
    return 3 if latents <= MOST_CUBIC else 2 if latents <= MOST_BENT else 1


def expand(z: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
    """z and its products, (rows, width), and their derivatives, (rows, latents, width).

    The products are of bounded copies, so that an unusual row is mapped almost linearly.
    """
    (rows, latents), squashed = z.shape, (z / _BOUND).tanh()
    bounded = torch.cat([_BOUND * squashed, z.new_ones(rows, 1)], dim=1)
    first, second, third = (bounded[:, factor] for factor in terms.T)
    owners = (terms.T[:, None] == torch.arange(latents, device=z.device)[:, None]).to(z.dtype)
    others = second * third, first * third, first * second
    slopes = sum(rest[:, None] * own for rest, own in zip(others, owners, strict=True))
    identity = torch.eye(latents, device=z.device).expand(rows, -1, -1)
    return (
        torch.cat([z, first * others[0]], dim=1),
        torch.cat([identity, (1 - squashed.square())[..., None] * slopes], dim=2),
    )


def warp(u: Tensor, shape: Tensor) -> tuple[Tensor, Tensor]:
    """A rising function of each column, and its slope. `shape` is (columns, STEPS + 1)."""
    steps = (_STEEPNESS * (u[..., None] - torch.linspace(-2, 2, STEPS, device=u.device))).tanh()
    heights = shape[:, :STEPS].exp()
    return (
        (steps * heights).sum(dim=-1) + _SLOPE * u + shape[:, STEPS],
        _STEEPNESS * ((1 - steps.square()) * heights).sum(dim=-1) + _SLOPE,
    )


class Rings(nn.Module):
    """Puts some pairs of latents in polar coordinates: a radius, then an angle, of variance 1."""

    count: Tensor
    pairs: Tensor
    centres: Tensor
    frames: Tensor
    """Each maps its pair to a round ring, whose angle is cut on the negative first axis."""
    radii: Tensor
    """What is taken off each radius, and what it is then divided by."""

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("pairs", torch.zeros(latents // 2, 2, dtype=torch.long))
        self.register_buffer("centres", torch.zeros(latents // 2, 2))
        self.register_buffer("frames", torch.zeros(latents // 2, 2, 2))
        self.register_buffer("radii", torch.zeros(latents // 2, 2))

    def add(self, *parts: Tensor) -> None:
        """One more entry for each of `pairs`, `centres`, `frames` and `radii`."""
        for all_, part in zip(
            (self.pairs, self.centres, self.frames, self.radii), parts, strict=True
        ):
            all_[int(self.count)] = part
        self.count += 1

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The new coordinates, and their derivatives, (rows, old, new)."""
        new, slopes = z.clone(), torch.eye(z.shape[1], device=z.device).repeat(len(z), 1, 1)
        for k in range(int(self.count)):
            pair, frame, (mean, spread) = self.pairs[k], self.frames[k], self.radii[k]
            across, up = ((z[:, pair] - self.centres[k]) @ frame).T
            radius, angle = torch.hypot(across, up).clamp(min=1e-3), torch.atan2(up, across)
            new[:, pair] = torch.stack([(radius - mean) / spread, angle * _PER_RADIAN], dim=1)
            outward = torch.stack([angle.cos(), angle.sin()], dim=1) / spread
            around = torch.stack([-angle.sin(), angle.cos()], dim=1) * _PER_RADIAN / radius[:, None]
            slopes[:, pair[:, None], pair] = frame @ torch.stack([outward, around], dim=2)
        return new, slopes


class Unmixing(nn.Module):
    """Maps the posterior of the latents that are `kept` to one on new axes, which come first.

    Each is a warped polynomial of the old, after `rings`. The others are left at the prior.
    """

    count: Tensor
    kept: Tensor
    weight: Tensor
    bias: Tensor
    shape: Tensor

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.rings = Rings(latents)
        self.terms = [monomials(k, highest_degree(k)) for k in range(latents + 1)]
        width = latents + max(map(len, self.terms))
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("kept", torch.arange(latents))
        self.register_buffer("weight", torch.zeros(width, latents))
        self.register_buffer("bias", torch.zeros(latents))
        self.register_buffer("shape", torch.zeros(latents, STEPS + 1))

    def set(self, kept: Tensor, weight: Tensor, bias: Tensor, shape: Tensor) -> None:
        """`weight` has a row for each of the first terms of `expand`."""
        count = len(kept)
        self.count.fill_(count)
        self.kept[:count], self.bias[:count], self.shape[:count] = kept, bias, shape
        self.weight[: len(weight), :count] = weight

    def forward(self, mean: Tensor, log_var: Tensor) -> tuple[Tensor, Tensor]:
        count, (mean, turned) = int(self.count), self.rings(mean)
        kept, spare = self.kept[:count], (0, mean.shape[1] - count)
        values, slopes = expand(mean[:, kept], self.terms[count].to(mean.device))
        weight = self.weight[: values.shape[1], :count]
        scores, stretch = warp(values @ weight + self.bias[:count], self.shape[:count])
        variance = ((turned[:, :, kept] @ slopes @ weight).square() * log_var[..., None].exp()).sum(
            1
        )
        log_var = (variance * stretch.square()).clamp(1e-8, 1).log()
        return nn.functional.pad(scores, spare), nn.functional.pad(log_var, spare)
