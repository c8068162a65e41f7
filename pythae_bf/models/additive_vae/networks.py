"""A decoder that adds one smooth curve per latent, and the encoder that inverts it."""

import math
from typing import Any

import torch
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.api import Network
from pythae_bf.stats import LEAST_UNIQUENESS

CURVES = 6
"""How many curves each latent has beside its straight line."""
LOGISTIC_SD = 1.702
"""The sd of the normal distribution that is nearest to the standard logistic one."""

_OPTIONAL = ("derived", "general", "shares")
_NODES = 13
_ROUNDS = 2
_LONGEST_STEP = 1.5
# For each step, whether the likelihood's slopes are averaged over the posterior so far.
_NEWTON_STEPS, _VARIATIONAL_STEPS = (False,) * 6, (False,) * 2 + (True,) * 3
"""Training takes the second. A few items leave the posterior skewed, and its mode would shrink
their slopes at every step, until a short scale had no factor."""
# One outlier should not throw a row's scores. In standard deviations.
ENCODER_LIMIT = 10.0


class AdditiveNetwork(Network):
    """For tables: each feature is a sum of smooth curves, one for each latent."""

    name = "additive"

    def encoder(
        self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0
    ) -> "InvertingEncoder":
        return InvertingEncoder(self.decoder(shape, latent_dim, condition_dim))

    def decoder(
        self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0
    ) -> "AdditiveDecoder":
        return AdditiveDecoder(self, shape, latent_dim, condition_dim)


class Basis(nn.Module):
    """z and `CURVES` bounded curves of it, all of mean 0 and orthonormal for a standard normal z.

    So a squared weight is the variance that its term contributes.
    """

    centres: Tensor
    mix: Tensor
    line: Tensor
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.linspace(-2.8, 2.8, CURVES + 2))
        z = torch.linspace(-5, 5, 401)
        mass = torch.softmax(-(z**2) / 2, dim=0)
        bumps = _bumps(z[:, None] - self.centres)
        level, slope = mass @ bumps, (mass * z) @ bumps
        rest = bumps - level - z[:, None] * slope
        values, vectors = torch.linalg.eigh(rest.T @ (rest * mass[:, None]))
        mix = functional.pad((vectors / values.abs().sqrt())[:, -CURVES:], (1, 0))
        # Stored with the weights, since another machine may find eigenvectors of other signs.
        self.register_buffer("mix", mix)
        self.register_buffer("line", torch.eye(CURVES + 1)[0] - slope @ mix)
        self.register_buffer("offset", -level @ mix)

    def forward(self, z: Tensor) -> Tensor:
        """The terms of `z`, along a new last axis. The first is z itself."""
        return self.along_lines(z.flatten()[None])[0].T.reshape(*z.shape, CURVES + 1)

    def along_lines(self, z: Tensor) -> Tensor:
        """The terms of (lines, points), as (lines, terms, points)."""
        z = z[:, None]
        terms = torch.bmm(self.mix.T.expand(len(z), -1, -1), _bumps(z - self.centres[:, None]))
        return terms.add_(self.offset[:, None]).addcmul_(z, self.line[:, None])


def _bumps(distances: Tensor) -> Tensor:
    # The clamp keeps subnormal numbers, which are very slow, out of the products that follow.
    return distances.square().div_(-1.28).clamp_min_(-20).exp_()


class AdditiveDecoder(BaseDecoder):
    """x_j = centre_j + scale_j (bias_j + sum_k f_jk(z_k) + noise_j), with correlated latents.

    Only the first `used` latents have weights, and the others change nothing. `weight` is
    (used, 1 + CURVES, features), and like the noise it is in units of `scale`.
    """

    centre: Tensor
    scale: Tensor
    filling: Tensor
    """What stands in a feature's missing cells. Infinite where training saw none."""
    effects: Tensor
    """(conditions, 1 + CURVES, features): what conditions add to x, or None without any."""
    typed: Tensor | None
    """Marks the features whose output is on the scale of a link, and straight in each latent."""
    derived: Tensor | None
    """Marks the copies and totals of other features, which say nothing new of the latents."""
    general: Tensor | None
    """Marks the used latents that are general factors."""
    shares: Tensor | None
    """(sets, features): what puts the parts of each set of shares on one scale; 0 elsewhere."""

    full_precision = True

    def __init__(
        self, network: Network, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0
    ) -> None:
        super().__init__()
        self.network, self.shape, self.latent_dim = network, tuple(shape), latent_dim
        features = math.prod(shape)
        self.basis = Basis()
        self.weight = nn.Parameter(torch.zeros(latent_dim, CURVES + 1, features))
        self.weight.data[:, 0].normal_(std=0.1)
        self.bias = nn.Parameter(torch.zeros(features))
        self.log_noise = nn.Parameter(torch.zeros(features))
        # `prior_cholesky` below its diagonal, before scaling. The name is a key of the state_dict.
        self.links = nn.Parameter(torch.zeros(latent_dim, latent_dim))
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("filling", torch.full((features,), torch.inf))
        effects = torch.zeros(condition_dim, CURVES + 1, features) if condition_dim else None
        self.register_parameter("effects", None if effects is None else nn.Parameter(effects))
        self.register_buffer("typed", None, persistent=False)
        for name in _OPTIONAL:
            self.register_buffer(name, None)

    @property
    def used(self) -> int:
        return self.weight.shape[0]

    def use(self, count: int) -> None:
        """Keep `count` latents, with all their weights at 0."""
        self.weight.data = self.weight.new_zeros(count, *self.weight.shape[1:])
        self.links.data = self.links.new_zeros(count, count)

    def straighten(self) -> None:
        """Keep the straight lines alone."""
        self.weight.data = self.weight.data[:, :1].clone()

    def noise(self) -> Tensor:
        """(features,): the noise variance."""
        return (2 * self.log_noise).exp() + LEAST_UNIQUENESS

    def weights(self) -> Tensor:
        """`weight`, without the curves of typed features, which so get no gradient."""
        weight: Tensor = self.weight
        if self.typed is None:
            return weight
        return torch.cat([weight[:, :1], weight[:, 1:] * ~self.typed], dim=1)

    def shift(self, conditions: Tensor | None) -> Tensor | float:
        """What the conditions add. Least squares has settled that for all but typed features."""
        if conditions is None:
            return 0.0
        effects = self.effects.detach()
        if self.typed is not None:
            effects = self.effects.where(self.typed & (effects != 0), effects)
        bends = self.bending()
        curves = self.basis(conditions[:, bends])[..., 1:].flatten(1)
        return torch.addmm(conditions @ effects[:, 0], curves, effects[bends, 1:].flatten(0, 1))

    def centred_shares(self, x: Tensor) -> Tensor:
        """Flat rows, with each set of shares less its mean. Of logarithms, those are log-ratios."""
        for units in () if self.shares is None else self.shares:
            x = x - (x @ units / units.count_nonzero())[:, None] * (1 / units).where(units > 0, 0)
        return x

    def winsorize(self, x: Tensor) -> Tensor:
        """Flat rows in units of `scale`, with outliers clipped."""
        return ((x - self.centre) / self.scale).clamp(-ENCODER_LIMIT, ENCODER_LIMIT)

    def prior_cholesky(self, size: int | None = None) -> Tensor:
        """The Cholesky factor of the prior's correlations: of `size` latents, or of those used."""
        links: Tensor = self.links
        if size is not None:
            links = functional.pad(links, (0, size - self.used) * 2)
        root = links.tril(-1) + torch.eye(links.shape[0], device=links.device)
        return root / torch.linalg.vector_norm(root, dim=1, keepdim=True)

    def prior_precision(self) -> Tensor:
        inverse = torch.linalg.inv(self.prior_cholesky())
        return inverse.T @ inverse

    def hidden(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The terms of the used latents and the conditions, in which the output is linear."""
        z = z[:, : self.used]
        terms = self.basis(z).flatten(1) if self.weight.shape[1] > 1 else z
        if conditions is None:
            return terms
        curves = self.basis(conditions[:, self.bending()])[..., 1:].flatten(1)
        return torch.cat([terms, conditions, curves], dim=1)

    def bending(self) -> Tensor:
        """Marks the conditions that some feature follows along a curve."""
        return self.effects[:, 1:].flatten(1).any(dim=1)

    def forward(self, z: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        if self.typed is not None and self.typed.all():
            scaled = torch.addmm(self.bias, z[:, : self.used], self.weight[:, 0])
        else:
            scaled = torch.addmm(self.bias, self.hidden(z), self.weights().flatten(0, 1))
        output = torch.addcmul(self.centre, scaled, self.scale)
        if conditions is not None:
            output = output + self.shift(conditions)
        return ModelOutput(reconstruction=output.reshape(len(z), *self.shape))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        stored = state_dict.get(f"{prefix}weight")
        if stored is not None and len(stored) != self.used and len(stored) <= self.latent_dim:
            self.use(len(stored))
        state_dict.pop(f"{prefix}effective_rows", None)  # Some stored models have it, for training.
        for name in _OPTIONAL:
            if (stored := state_dict.get(prefix + name)) is not None:
                setattr(self, name, torch.empty_like(stored, device=self.bias.device))
        super()._load_from_state_dict(state_dict, prefix, *rest)


class InvertingEncoder(BaseEncoder):
    """The posterior under `generator`, worked out rather than learned.

    It starts from the exact posterior means of the straight lines. Then each latent's posterior is
    summed on a small grid around its mean, with the others held at theirs. Unused latents get the
    prior. Missing cells are left out: those that are not `observed`, or that hold their filling.
    With typed features, Newton's method on the likelihood's `slopes` finds the mode to start from.
    """

    full_precision = True

    def __init__(self, generator: AdditiveDecoder) -> None:
        super().__init__()
        self.network = generator.network
        self.generator = generator
        self.projection: Any = None
        """For a wide table, the `Projection` that gives the posterior instead."""
        self.learns = True
        """Whether gradients pass through. They must, unless `generator` is the model's decoder."""

    def forward(
        self,
        x: Tensor,
        conditions: Tensor | None = None,
        observed: Tensor | None = None,
        slopes: Any = None,
    ) -> ModelOutput:
        with torch.set_grad_enabled(torch.is_grad_enabled() and (self.learns or x.requires_grad)):
            mean, sd, precision = self._posterior(x.flatten(1), conditions, observed, slopes)
        unused = (0, self.generator.latent_dim - self.generator.used)
        return ModelOutput(
            embedding=functional.pad(mean, unused),
            log_covariance=functional.pad(2 * sd.log(), unused),
            precision=precision,
        )

    def _posterior(
        self, x: Tensor, conditions: Tensor | None, observed: Tensor | None, slopes: Any
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The means, each sd with the others held, and with typed features the joint precision."""
        model = self.generator
        if not model.used:
            return x[:, :0], x[:, :0], None
        if (own := self.projection) is not None:
            if not own.is_fitted:
                return x.new_zeros(len(x), model.used), x.new_ones(len(x), model.used), None
            mean = own.components(x, conditions, None if observed is None else observed.flatten(1))
            return mean @ own.shrunken, own.sd.expand(len(x), -1), None
        seen = x != model.filling
        if observed is not None:
            seen = seen & observed.flatten(1).bool()
        seen = seen[:1] if seen.all() else seen
        if model.derived is not None:
            seen = seen & ~model.derived
        shift = model.shift(conditions)
        x = model.winsorize(model.centred_shares(x) - shift) - model.bias
        weight, noise, prior = model.weights(), model.noise(), model.prior_precision()

        # To the straight lines, whatever the curves add is more noise.
        lines = weight[:, 0]
        noise_precision = seen / (noise + weight[:, 1:].square().sum(dim=(0, 1)))
        if model.typed is None:
            precision = _gram(lines[None], noise_precision)[:, 0] + prior
            pull = (x * noise_precision) @ lines.T
            mean = (torch.linalg.inv(precision) @ pull[..., None])[..., 0]
            noise_precision = seen / noise
        else:
            mean = x.new_zeros(len(x), model.used)
            steps = _VARIATIONAL_STEPS if self.training else _NEWTON_STEPS
            precision = prior
            for averaged in steps:
                fitted = mean @ lines
                output = fitted + (model.bias + shift)
                if averaged:
                    sd = ((torch.linalg.inv(precision) @ lines) * lines).sum(dim=1).sqrt()
                    slope, curvature = _expected_slopes(slopes, output, sd)
                else:
                    slope, curvature = slopes(output)
                if model.derived is not None:
                    slope, curvature = slope * ~model.derived, curvature * ~model.derived
                if not model.typed.all():
                    slope = slope.where(model.typed, (x - fitted) * noise_precision)
                    curvature = curvature.where(model.typed, noise_precision)
                precision = _gram(lines[None], curvature)[:, 0] + prior
                step = torch.linalg.solve(precision, slope @ lines.T - mean @ prior)
                mean = mean + step / (step.abs().amax(dim=1, keepdim=True) / _LONGEST_STEP).clamp(
                    min=1
                )
            if model.typed.all():
                return mean, precision.diagonal(dim1=1, dim2=2).rsqrt(), precision
            # To the grid, a typed cell is the normal observation that has its slope and curvature.
            x = x.where(~model.typed, fitted + slope / curvature.clamp(min=1e-4))
            noise_precision = curvature.where(model.typed, seen / noise)
        sd = precision.diagonal(dim1=1, dim2=2).rsqrt().expand_as(mean)

        mean, sd = _on_grids(model.basis, x, weight, noise_precision, prior, mean, sd)
        if model.typed is None:
            return mean, sd, None
        unit = precision.diagonal(dim1=1, dim2=2).rsqrt() / sd
        return mean, sd, unit[:, :, None] * precision * unit[:, None]


def _on_grids(
    basis: Basis,
    x: Tensor,
    weight: Tensor,
    noise_precision: Tensor,
    prior: Tensor,
    mean: Tensor,
    sd: Tensor,
) -> tuple[Tensor, Tensor]:
    """Each latent's mean and sd from a grid around its `mean`, with the others held at theirs.

    Inside, rows are the last axis, since torch is slow along a short one.
    """
    flat, gram = weight.flatten(0, 1), _gram(weight, noise_precision)
    nodes = torch.linspace(-3, 3, _NODES, device=x.device)[:, None]
    half_prior = prior.diagonal()[:, None, None] / 2
    mean, sd = mean.T.contiguous()[:, None], sd.T.contiguous()[:, None]
    for _ in range(_ROUNDS):
        moves = sd * nodes  # (latents, nodes, rows)
        there = basis.along_lines((mean + moves).flatten(1)).unflatten(2, (_NODES, -1))
        here = there[:, :, _NODES // 2]
        left = torch.addmm(x, here.flatten(0, 1).T, flat, alpha=-1) * noise_precision
        pull = (flat @ left.T).view_as(here)
        change = there - here[:, :, None]
        pulled = torch.einsum("nkij,kjmn->kimn", gram, change).mul_(-0.5).add_(pull[:, :, None])
        slope = torch.addcmul((prior @ mean[:, 0])[:, None], half_prior, moves)
        mass = torch.addcmul(pulled.mul_(change).sum(dim=1), moves, slope, value=-1).softmax(dim=1)
        shift = (mass * moves).sum(dim=1, keepdim=True)
        variance = (mass * (moves - shift).square()).sum(dim=1, keepdim=True)
        # A grid cannot show a spread far below its spacing.
        mean, sd = mean + shift, torch.maximum(variance, (0.2 * sd).square()).sqrt()
    return mean[:, 0].T, sd[:, 0].T


def _expected_slopes(slopes: Any, output: Tensor, sd: Tensor) -> tuple[Tensor, Tensor]:
    """The means of `slopes` over normal outputs, by the Gauss-Hermite rule of two nodes."""
    (first, second), (third, fourth) = slopes(output - sd), slopes(output + sd)
    return (first + third) / 2, (second + fourth) / 2


def _gram(vectors: Tensor, noise_precision: Tensor) -> Tensor:
    """Inner products within each set of (sets, size, features), under each row of precisions."""
    sets, size, features = vectors.shape
    if len(noise_precision) <= size:
        return (vectors * noise_precision[:, None, None]) @ vectors.transpose(1, 2)
    products = (vectors[:, :, None] * vectors[:, None]).reshape(-1, features)
    return (noise_precision @ products.T).view(len(noise_precision), sets, size, size)
