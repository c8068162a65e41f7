"""Choosing the latents to keep, and the axes on which they are independent.

A VAE is content with any rotation of equally strong factors, and it bends them: the range of a
position's code grows with the object's size. Both are undone by a nonlinear ICA of the codes.
Independence alone does not settle that (Hyvärinen and Pajunen, 1999), so the map is kept nearly
linear, and each axis should change the image in its own way, as in independent mechanism analysis
(Gresele et al., 2021).

Where the factors are not independent, as in most photographs, such a map only mixes them. So it is
used only if it succeeds, and is invertible on the data. Otherwise the VAE's own axes are kept.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor
from torch.nn import functional

from pythae_bf.models.staged_vae.independence import FEWEST_ROWS, total_correlation
from pythae_bf.models.staged_vae.rings import find_rings
from pythae_bf.models.staged_vae.unmixing import (
    STEPS,
    Unmixing,
    expand,
    highest_degree,
    monomials,
    warp,
)

_LEAST_VARIANCE = 0.35
"""Of a latent's means. The prior's is 1, and the rest is the posterior's noise."""
_REDUNDANT = 0.8
"""A latent is dropped if the others explain this share of it."""
_INDEPENDENT = 0.2
"""The most total correlation, in nats, that new axes may leave."""
_ROWS_PER_TERM = 8
_ROUNDS = ((1.0, False), (0.3, True))
"""The weight on the mechanisms' overlap, and whether the marginal densities are learnt."""
_ITERATIONS = 50
_CUBIC = 0.5
"""The penalty on cubic terms."""
_WALL, _WALL_SLOPE = 1.7, 15.0
"""The warped latents are to fill a box, of about the variance 1."""
_LEAST_VOLUME = 0.05
_ANGLES = torch.arange(-15, 15) * math.pi / 60
_SWEEPS = 3


def choose_axes(mean: Tensor, slopes: Tensor, features: Tensor) -> Unmixing:
    """The map from a VAE's codes to the latents that are reported, the best determined first.

    `slopes`, (rows, latents, features), are the decoder's, in units of its noise. `features` are
    the same for every seed, and settle where a ring is cut.
    """
    unmixing = Unmixing(mean.shape[1])
    in_use = (mean.var(dim=0) > _LEAST_VARIANCE).nonzero()[:, 0].tolist()
    for ring in find_rings(mean, in_use, features):
        unmixing.rings.add(*ring)
    polar, turned = unmixing.rings(mean)
    if len(kept := distinct_latents(polar)):
        own = torch.linalg.solve(turned, slopes)[:, kept].double()
        problem = _Problem.of(polar[:, kept], own @ own.mT + torch.eye(len(kept)))
        weight, shape = _independent_axes(problem) or (problem.identity, _first_shape(len(kept)))
        unmixing.set(kept, *problem.in_order(weight, shape))
    return unmixing


def distinct_latents(mean: Tensor) -> Tensor:
    """The latents that are in use, and are no function of the others."""
    kept = (mean.var(dim=0) > _LEAST_VARIANCE).nonzero()[:, 0].tolist()
    while len(kept) > 1:
        explained = [_explained(mean[:, k], mean[:, [j for j in kept if j != k]]) for k in kept]
        if max(explained) < _REDUNDANT:
            break
        # Of two that explain each other, the less certain goes.
        ties = [
            k for k, share in zip(kept, explained, strict=True) if share > max(explained) - 0.02
        ]
        kept.remove(min(ties, key=lambda k: float(mean[:, k].var())))
    return torch.tensor(kept, dtype=torch.long)


def _independent_axes(problem: "_Problem") -> tuple[Tensor, Tensor] | None:
    """The weight and shape that make the codes independent, if some do so without a fold."""
    if len(problem.values) < FEWEST_ROWS:
        return None
    weight, found = problem.identity, None
    for overlap, learns_marginals in _ROUNDS:
        turned = weight @ _rotation(problem.values @ problem.standardised(weight))
        solved = problem.solve(turned, overlap, learns_marginals)
        for one in ((turned, _first_shape(weight.shape[1])), solved):
            found = one if problem.is_invertible(one[0]) else found
        weight = solved[0]
    return found if found and total_correlation(problem.values @ found[0]) < _INDEPENDENT else None


def _terms(rows: int, latents: int) -> Tensor:
    """The products of the highest degree that so many rows can pin down."""
    options = (monomials(latents, degree) for degree in range(highest_degree(latents), 0, -1))
    return next(terms for terms in options if _ROWS_PER_TERM * len(terms) <= rows)


def _explained(one: Tensor, others: Tensor) -> float:
    values = expand(others, _terms(*others.shape))[0].double()
    values, target = values - values.mean(dim=0), (one - one.mean()).double()
    gram = values.T @ values + 1e-3 * torch.eye(values.shape[1])
    residual = target - values @ torch.linalg.solve(gram, values.T @ target)
    return 1 - float(residual.var() / target.var())


def _first_shape(latents: int) -> Tensor:
    """A warp that makes a normal variable about uniform."""
    heights = math.log(0.45) - torch.linspace(-2, 2, STEPS).square() / 3
    return functional.pad(heights, (0, 1)).repeat(latents, 1)


@dataclass(frozen=True)
class _Problem:
    """The terms at each row, in a basis in which the objective is well conditioned."""

    values: Tensor
    slopes: Tensor
    roots: Tensor
    """Of each row's posterior covariance."""
    centre: Tensor
    whitening: Tensor
    identity: Tensor
    """The weight that changes nothing."""

    @classmethod
    def of(cls, mean: Tensor, precision: Tensor) -> "_Problem":
        rows, latents = mean.shape
        values, slopes = expand(mean, _terms(rows, latents))
        centre, flat = values.mean(dim=0), slopes.flatten(0, 1)
        values = values - centre
        sizes, axes = torch.linalg.eigh((flat.T @ flat + 3 * values.T @ values) / rows)
        sizes = (sizes.clamp(min=0) + 1e-3).sqrt()
        whitening, identity = axes / sizes, (axes * sizes).T[:, :latents]
        roots = torch.linalg.inv(torch.linalg.cholesky(precision.double())).float()
        return cls(values @ whitening, slopes @ whitening, roots, centre, whitening, identity)

    def is_invertible(self, weight: Tensor) -> bool:
        """A map that folds the codes turns the space over at some of them."""
        return bool((torch.linalg.det(self.slopes @ weight) > 0).all())

    def in_order(self, weight: Tensor, shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The weight, bias and shape of an `Unmixing`, with the best determined latent first."""
        weight = self.standardised(weight)
        order = self._log_widths(self.slopes @ weight).mean(dim=0).argsort()
        weight = self.whitening @ weight[:, order]
        return weight, -self.centre @ weight, shape[order]

    def solve(self, weight: Tensor, overlap: float, marginals: bool) -> tuple[Tensor, Tensor]:
        start = self.standardised(weight), _first_shape(weight.shape[1])
        weight, shape = (part.contiguous().clone().requires_grad_() for part in start)
        optimizer = torch.optim.LBFGS(
            [weight, shape], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def closure() -> Tensor:
            optimizer.zero_grad()
            loss = self._loss(self.standardised(weight), shape if marginals else None, overlap)
            loss.backward()
            return loss

        optimizer.step(closure)
        found = self.standardised(weight.detach()), shape.detach()
        return found if all(part.isfinite().all() for part in found) else start

    def standardised(self, weight: Tensor) -> Tensor:
        return weight / (self.values @ weight).std(dim=0)

    def _log_widths(self, jacobians: Tensor) -> Tensor:
        """(rows, latents): the log of each posterior's standard deviation on the new axes."""
        return (self.roots @ jacobians).square().sum(dim=1).log() / 2

    def _loss(self, weight: Tensor, shape: Tensor | None, overlap: float) -> Tensor:
        """The codes' negative log-likelihood under independent marginals, and the penalties."""
        jacobians, latents = self.slopes @ weight, weight.shape[1]
        volume = torch.linalg.det(jacobians)
        # Straight below the floor, so that a step that folds the space is led back.
        log_volume = volume.clamp(min=_LEAST_VOLUME).log() + (volume / _LEAST_VOLUME - 1).clamp(
            max=0
        )
        widths = self._log_widths(jacobians).sum(dim=1)
        loss = (
            overlap * (widths - volume.abs().clamp(min=_LEAST_VOLUME).log()) - log_volume
        ).mean()
        if shape is not None:
            scores, stretch = warp(self.values @ weight, shape)
            outside = functional.softplus(_WALL_SLOPE * (scores.abs() - _WALL))
            loss = loss + (outside - stretch.log()).sum(dim=1).mean()
        cubic = (self.whitening @ weight)[latents * (latents + 3) // 2 :]
        return loss + _CUBIC * cubic.square().sum()


def _rotation(scores: Tensor) -> Tensor:
    """Jacobi sweeps towards the smallest box around the scores: ICA for bounded sources.

    A VAE makes the bulk of its codes round, so only their corners show the axes.
    """
    latents, cos, sin = scores.shape[1], _ANGLES.cos(), _ANGLES.sin()
    rotation = torch.eye(latents)
    for i, j in [*combinations(range(latents), 2)] * _SWEEPS:
        first, second = (scores @ rotation[:, [i, j]]).T
        sizes = _log_range(cos.outer(first) + sin.outer(second))
        best = (sizes + _log_range(cos.outer(second) - sin.outer(first))).argmin()
        turn = torch.tensor([[cos[best], -sin[best]], [sin[best], cos[best]]])
        rotation[:, [i, j]] = rotation[:, [i, j]] @ turn
    return rotation


def _log_range(scores: Tensor) -> Tensor:
    """From the mean of the lowest hundredth of each row to that of the highest."""
    count = max(1, scores.shape[1] // 100)
    return (scores.topk(count).values + (-scores).topk(count).values).mean(dim=1).log()
