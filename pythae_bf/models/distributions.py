"""Distributions that torch lacks or builds too slowly, and the KL divergence of any two."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.distributions import (
    Bernoulli,
    Categorical,
    Distribution,
    Independent,
    MultivariateNormal,
    Normal,
    constraints,
    kl_divergence,
)
from torch.distributions.utils import lazy_property
from torch.nn import functional


class DiagonalNormal(Normal):
    """A normal distribution given by its log-variance, as Pythae's encoders give it.

    Parameters
    ----------
    mean, log_var : Tensor
        Of one shape.
    """

    def __init__(self, mean: Tensor, log_var: Tensor) -> None:
        # Normal's own constructor would broadcast and validate, in every training step.
        self.loc, self.log_var = mean, log_var
        Distribution.__init__(self, mean.shape, validate_args=False)

    @lazy_property
    def scale(self) -> Tensor:
        return (0.5 * self.log_var).exp()

    def expand(self, batch_shape: Any, _instance: Any = None) -> Normal:
        """The same distribution with a larger `batch_shape`, as in torch."""
        return DiagonalNormal(self.loc.expand(batch_shape), self.log_var.expand(batch_shape))


class UnitNormal(DiagonalNormal):
    """N(mean, 1), whose error is Pythae's `mse`: half the squared difference."""

    def __init__(self, mean: Tensor) -> None:
        self.loc = mean
        Distribution.__init__(self, mean.shape, validate_args=False)

    @lazy_property
    def log_var(self) -> Tensor:
        return torch.zeros_like(self.loc)

    def error(self, value: Tensor) -> Tensor:
        return 0.5 * functional.mse_loss(self.loc, value, reduction="none")


class StandardNormal(UnitNormal):
    """N(0, 1) in every cell. The type tells that a KL from it has a short formula."""

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        self._device = device
        Distribution.__init__(self, torch.Size(shape), validate_args=False)

    @lazy_property
    def loc(self) -> Tensor:
        return torch.zeros(self.batch_shape, device=self._device)


class CrossEntropy(Bernoulli):
    """A Bernoulli distribution over the model's units, whose error is Pythae's `bce`."""

    support: Any = constraints.real

    def __init__(self, probs: Tensor) -> None:
        self.probs = self._param = probs
        Distribution.__init__(self, probs.shape, validate_args=False)

    def error(self, value: Tensor) -> Tensor:
        # Torch's own refuses NaN, which would hide which term of a diverged model failed.
        cells = functional.binary_cross_entropy(self.probs.nan_to_num(), value, reduction="none")
        return cells + 0 * self.probs.detach()


class PointMass(Distribution):
    """All probability on one value: the posterior of a deterministic encoder. It has no KL.

    Parameters
    ----------
    value : Tensor of shape (rows, latents)
        The codes. Gradients pass through a draw.
    """

    arg_constraints = {}
    support: Any = constraints.real
    has_rsample = True

    def __init__(self, value: Tensor) -> None:
        self.value = value
        super().__init__(value.shape, validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self.value

    @property
    def variance(self) -> Tensor:
        return torch.zeros_like(self.value)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """The value itself, repeated `sample_shape` times (default: once)."""
        return self.value.expand(*sample_shape, *self.batch_shape)


class Discrete(Distribution):
    """A distribution over a few given numbers, such as an item's answers or a codebook.

    Parameters
    ----------
    values : Tensor of shape (..., levels)
        The numbers. Their leading axes broadcast against those of `logits`.
    logits : Tensor of shape (..., levels)
        Their log-probabilities, up to a constant.
    """

    arg_constraints = {}
    support: Any = constraints.dependent(is_discrete=True, event_dim=0)

    def __init__(self, values: Tensor, logits: Tensor) -> None:
        self.values, self.logits = torch.broadcast_tensors(values, logits.log_softmax(dim=-1))
        super().__init__(self.logits.shape[:-1], validate_args=False)

    @property
    def mean(self) -> Tensor:
        return (self.logits.exp() * self.values).sum(dim=-1)

    @property
    def variance(self) -> Tensor:
        return (self.logits.exp() * (self.values - self.mean[..., None]).square()).sum(dim=-1)

    def expand(self, batch_shape: Any, _instance: Any = None) -> "Discrete":
        """The same distribution with a larger `batch_shape`, as in torch."""
        return Discrete(self.values, self.logits.expand(*batch_shape, -1))

    def log_prob(self, value: Tensor) -> Tensor:
        """The log-probability of the level that is nearest to `value`."""
        nearest = (self.values - value[..., None]).abs().argmin(dim=-1, keepdim=True)
        return self.logits.expand(*nearest.shape[:-1], -1).gather(-1, nearest)[..., 0]

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draws of shape `sample_shape` (default: one draw) and then the batch's shape."""
        drawn = Categorical(logits=self.logits).sample(sample_shape)[..., None]
        return self.values.detach().expand(*drawn.shape[:-1], -1).gather(-1, drawn)[..., 0]


def cellwise(distribution: Distribution) -> Distribution:
    """The distribution inside any `Independent`, which would sum over cells."""
    while isinstance(distribution, Independent):
        distribution = distribution.base_dist
    return distribution


def on_real_line(distribution: Distribution) -> bool:
    """Whether it can take any real value, and so is over the model's units and not the file's."""
    support: Any = distribution.support
    while hasattr(support, "base_constraint"):
        support = support.base_constraint
    return support is constraints.real


def moments(q: Distribution, z: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and log-variance of `q`. Where torch knows neither, the draw `z` stands in."""
    q = cellwise(q)
    if isinstance(q, DiagonalNormal):
        return q.loc, q.log_var
    try:
        return q.mean, q.variance.log()
    except NotImplementedError:
        return z, torch.full_like(z, math.nan)


def gaussian_kl(mean: Tensor, log_var: Tensor) -> Tensor:
    """KL(N(mean, exp(log_var)) || N(0, I)) for each row."""
    return 0.5 * torch.addcmul(log_var.expm1() - log_var, mean, mean).sum(dim=-1)


def kl_per_row(q: Distribution, prior: Distribution) -> Tensor:
    """KL(q || prior), (rows,): exact where a formula is known, or else from one draw of `q`."""
    q, prior = cellwise(q), cellwise(prior)
    if isinstance(q, PointMass):
        return q.value.new_zeros(len(q.value))
    if isinstance(q, Normal) and isinstance(prior, StandardNormal):
        return gaussian_kl(*moments(q, q.loc))
    if isinstance(q, Normal) and isinstance(prior, MultivariateNormal):
        return _correlated_kl(*moments(q, q.loc), prior)
    if isinstance(q, MultivariateNormal) and isinstance(prior, Normal):
        spread = (q.variance + (q.loc - prior.loc).square()) / prior.variance
        narrowing = (prior.scale / q.scale_tril.diagonal(dim1=-2, dim2=-1)).log()
        return (0.5 * (spread - 1) + narrowing).sum(dim=-1)
    joint = bool(q.event_shape or prior.event_shape)
    try:
        whole = [d if d.event_shape or not joint else Independent(d, 1) for d in (q, prior)]
        return _row_sums(kl_divergence(*whole))
    except (NotImplementedError, ValueError):
        z = draw(q)
        return _row_sums(q.log_prob(z)) - _row_sums(prior.log_prob(z))


def draw(q: Distribution) -> Tensor:
    """One draw, through which gradients pass if `q` allows it."""
    q = cellwise(q)
    if isinstance(q, Normal):  # With randn_like, which a stack of seeds can intercept.
        return torch.addcmul(q.loc, q.scale, torch.randn_like(q.loc))
    if isinstance(q, MultivariateNormal):
        return q.loc + (q.scale_tril * torch.randn_like(q.loc)[..., None, :]).sum(dim=-1)
    return q.rsample() if q.has_rsample else q.sample()


def _row_sums(values: Tensor) -> Tensor:
    return values.reshape(len(values), -1).sum(dim=1)


def _correlated_kl(mean: Tensor, log_var: Tensor, prior: MultivariateNormal) -> Tensor:
    """Torch's rule would need a full covariance matrix for each row."""
    root = prior._unbroadcasted_scale_tril
    inverse = torch.linalg.inv(root)
    whitened = ((mean - prior.loc)[..., None, :] @ inverse.mT)[..., 0, :]
    spread = whitened.square() + log_var.exp() * inverse.square().sum(dim=-2)
    return (0.5 * (spread - log_var - 1) + root.diagonal(dim1=-2, dim2=-1).log()).sum(dim=-1)
