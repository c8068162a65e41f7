"""The built-in likelihoods."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from scipy.special import logit
from torch import Tensor, distributions, nn
from torch.distributions import Distribution
from torch.nn import functional

from pythae_bf.api import Columns, Likelihood
from pythae_bf.api.columns import COUNT_MATRIX_COLUMNS
from pythae_bf.models.distributions import DiagonalNormal, Discrete
from pythae_bf.stats import size_factors

State = Mapping[str, Tensor]

_LEAST_VARIANCE = 1e-3
"""Under a learned variance, or a column that the latents can copy would have an endless gain."""
_TINY = 1e-6
_LARGEST_LOG_RATE = 30.0
_FAR = 1e4
"""A threshold that no output passes. Infinity would give NaN gradients."""
_LARGE_COUNT = 1e4
"""Past this, single precision gets a count's log-probability wrong by over 0.01."""


class Gaussian(Likelihood):
    """Normal noise on the scaled values, of a fixed variance or one learned for each column."""

    name = "gaussian"

    variance: PositiveFloat | Literal["learned"] = 1.0
    """In the model's units. At 1, the reconstruction term is half the squared error."""

    def describe(self, columns: Columns) -> str:
        size = "learned variances" if self.variance == "learned" else f"variance {self.variance:g}"
        return f"Gaussian, with {size}"

    def initial_state(self, columns: Columns) -> State:
        if self.variance != "learned":
            return {}
        # The variance starts at 0.2. At 1, no latent would be worth its KL early in training.
        return {"log_sd": nn.Parameter(torch.full((len(columns),), 0.5 * math.log(0.2)))}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Distribution:
        if self.variance != "learned":
            return _FixedNormal(output, torch.full_like(output, math.log(self.variance)))
        variance = (2 * state["log_sd"]).exp() + _LEAST_VARIANCE
        return DiagonalNormal(output, variance.log().expand_as(output))

    def link(self, mean: Tensor, state: State) -> Tensor:
        return mean


class _FixedNormal(DiagonalNormal):
    def error(self, value: Tensor) -> Tensor:
        return 0.5 * ((value - self.loc) / self.scale).square()


class Bernoulli(Likelihood):
    """For columns of two values, such as 0 and 1, and for grey values from 0 to 1."""

    name = "bernoulli"

    def unsuited(self, columns: Columns) -> Mapping[int, str]:
        if _are_shares(columns):
            return {}
        return _where(
            columns, "has more than two values", lambda j: 0 < len(columns.levels[j]) <= 2
        )

    def initial_state(self, columns: Columns) -> State:
        if _are_shares(columns):
            return {"offset": torch.tensor(columns.mean).logit(eps=0.01)}
        offset = torch.tensor([shares[-1] for shares in columns.shares]).logit(eps=0.01)
        return {"offset": offset, "levels": _padded_levels(columns)}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Distribution:
        logits = output + state["offset"]
        if "levels" not in state:
            return distributions.Bernoulli(logits=logits, validate_args=False)
        return Discrete(state["levels"], torch.stack([torch.zeros_like(logits), logits], dim=-1))

    def link(self, mean: Tensor, state: State) -> Tensor:
        if "levels" in state:
            low, high = state["levels"].unbind(dim=-1)
            mean = (mean - low) / (high - low).clamp(min=_TINY)
        return mean.logit(eps=_TINY) - state["offset"]


class Categorical(Likelihood):
    """One of several unordered levels, each of which is a feature: a softmax over them."""

    name = "categorical"

    def unsuited(self, columns: Columns) -> Mapping[int, str]:
        why = "is not read as a category"
        if None not in columns.category and len(columns) > 1 and sum(columns.mean) < 1 - _TINY:
            return {
                0: "is one level of a category whose other levels do not all have this likelihood"
            }
        return _where(columns, why, lambda j: columns.category[j] is not None)

    def initial_state(self, columns: Columns) -> State:
        if len(columns) == 1:  # A category of two levels has one feature, for the second.
            return Bernoulli().initial_state(columns)
        return {"offset": torch.tensor(columns.mean).clamp(min=1e-3).log()}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Distribution:
        if output.shape[1] == 1:
            return Bernoulli().distribution(output, state, target, observed)
        return _OneHot(logits=output + state["offset"], validate_args=False)

    def link(self, mean: Tensor, state: State) -> Tensor:
        if mean.shape[1] == 1:
            return Bernoulli().link(mean, state)
        return mean.clamp(min=_TINY).log() - state["offset"]


class _OneHot(distributions.OneHotCategorical):
    def error(self, value: Tensor) -> Tensor:
        # Cell by cell, which is also defined for the permutation null's rows.
        return -value * self.logits


class Ordinal(Likelihood):
    """Ordered answers, under Samejima's graded response model.

    P(x >= level k) = sigmoid(output - threshold k), with rising thresholds learned for each column.
    """

    name = "ordinal"

    def unsuited(self, columns: Columns) -> Mapping[int, str]:
        why = "has too many distinct values for a scale of answers"
        return _where(columns, why, lambda j: bool(columns.levels[j]))

    def describe(self, columns: Columns) -> str:
        binary = max(map(len, columns.levels)) <= 2
        return f"the {'two-parameter logistic' if binary else 'graded response'} model"

    def initial_state(self, columns: Columns) -> State:
        levels = _padded_levels(columns)
        sizes = torch.tensor([len(own) for own in columns.levels])
        steps = torch.zeros(len(columns), levels.shape[1] - 1)
        for j, shares in enumerate(columns.shares):
            # With an output of 0, each level starts at its share of the rows.
            thresholds = logit(np.cumsum(shares[:-1]))
            gaps = np.log(np.expm1(np.diff(thresholds)))
            steps[j, : len(thresholds)] = torch.tensor([*thresholds[:1], *gaps])
        unused = torch.arange(steps.shape[1]) >= sizes[:, None] - 1
        return {"levels": levels, "steps": nn.Parameter(steps), "beyond": _FAR * unused}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Distribution:
        cuts = self.thresholds(state)
        below = functional.pad(cuts, (1, 0), value=-_FAR)
        above = torch.cat([cuts, cuts[:, -1:] + _FAR], dim=1)
        # sigmoid(a) - sigmoid(b) as a product, whose logarithm is exact far into the tails.
        logits = (
            -functional.softplus(below - output[..., None])
            - functional.softplus(output[..., None] - above)
            + (-(below - above).clamp(max=-_TINY).expm1()).log()
        )
        return Discrete(state["levels"], logits)

    def link(self, mean: Tensor, state: State) -> Tensor:
        levels, cuts = state["levels"], self.thresholds(state)

        def expected(output: Tensor) -> tuple[Tensor, Tensor]:
            passed = (output[..., None] - cuts).sigmoid()
            parts = passed * levels.diff()
            return levels[:, 0] + parts.sum(dim=-1), (parts * (1 - passed)).sum(dim=-1)

        with torch.no_grad():
            output = torch.zeros_like(mean)
            for halvings in range(20):
                output = output + (mean - expected(output)[0]).sign() * 8 / 2**halvings
        # A last step of Newton's method, which carries the gradient of the inverse.
        reached, slope = expected(output)
        inside = mean.clamp(levels[:, 0], levels[:, -1])
        return output + (inside - reached) / slope.detach().clamp(min=1e-4)

    def slopes(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Each cell's first and negated second derivative of log p by the output."""
        cuts = functional.pad(self.thresholds(state), (1, 0), value=-_FAR)
        cuts = torch.cat([cuts, cuts[:, -1:] + _FAR], dim=1)
        level = (state["levels"] - target[..., None]).abs().argmin(dim=-1)
        a, b = ((output - cuts.T.gather(0, level + k)).sigmoid() for k in (0, 1))
        return 1 - a - b, a * (1 - a) + b * (1 - b)

    @staticmethod
    def thresholds(state: State) -> Tensor:
        """(columns, levels - 1), rising. Those past a column's last level are out of reach."""
        first, gaps = state["steps"][:, :1], functional.softplus(state["steps"][:, 1:])
        return (torch.cat([first, gaps], dim=1) + state["beyond"]).cumsum(dim=1)


class Poisson(Likelihood):
    """Counts whose variance equals their mean.

    The mean is the column's mean, times exp(output), times the row's size factor.
    """

    name = "poisson"

    size_factor: bool | Literal["auto"] = "auto"
    """Whether each row's total over these columns, such as sequencing depth, is taken as given and
    so is no factor. `auto` does for 30 columns or more: the total of a few is mostly signal."""

    def unsuited(self, columns: Columns) -> Mapping[int, str]:
        why = "has values that are negative or not whole"
        return _where(columns, why, lambda j: columns.whole[j] and columns.low[j] >= 0)

    def describe(self, columns: Columns) -> str:
        if not self.has_size_factor(len(columns)):
            return f"{super().describe(columns)}, with no size factor"
        return (
            f"{super().describe(columns)}, with each row's total as its size factor. Latents are "
            "decoded at the mean total"
        )

    def initial_state(self, columns: Columns) -> State:
        large = {"large": torch.tensor(True)} if max(columns.high) > _LARGE_COUNT else {}
        return {"mean": torch.tensor(columns.mean).clamp(min=1e-4), **large}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Distribution:
        rate = self._log_rate(output, state, target, observed).exp()
        kind = _PrecisePoisson if "large" in state else distributions.Poisson
        return kind(rate, validate_args=False)

    def link(self, mean: Tensor, state: State) -> Tensor:
        return (mean.clamp(min=_TINY) / state["mean"]).log()

    def has_size_factor(self, columns: int) -> bool:
        """Whether a block gets a size factor.

        Parameters
        ----------
        columns : int
            The size of the block.
        """
        return columns >= COUNT_MATRIX_COLUMNS if self.size_factor == "auto" else self.size_factor

    def _log_rate(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Tensor:
        mean = state["mean"]
        output = output + mean.log()
        if self.has_size_factor(len(mean)):
            output = output + size_factors(target, mean, observed).log()[..., None]
        return output.clamp(-_LARGEST_LOG_RATE, _LARGEST_LOG_RATE)


class NegativeBinomial(Poisson):
    """Counts that vary more than Poisson's: mean + mean² / θ, with a θ learned for each column.

    The mean is the column's mean, times exp(output), times the row's size factor.
    """

    name = "negative_binomial"

    def initial_state(self, columns: Columns) -> State:
        log_theta = nn.Parameter(torch.full((len(columns),), math.log(5)))
        return {**super().initial_state(columns), "log_theta": log_theta}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> Distribution:
        log_theta, logits = self._parameters(output, state, target, observed)
        kind = _PreciseNegativeBinomial if "large" in state else distributions.NegativeBinomial
        return kind(log_theta.exp(), logits=logits, validate_args=False)

    def slopes(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Each cell's first and negated second derivative of log p by the output.

        Parameters
        ----------
        output, state, target, observed : Tensor, mapping, Tensor and Tensor or None
            As in `distribution`.
        """
        log_theta, logits = self._parameters(output, state, target, observed)
        share = logits.sigmoid()
        expected = (target + log_theta.exp()) * share
        return target - expected, expected.addcmul(expected, share, value=-1)

    def _parameters(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        # Past this it is a Poisson, and the differences of lgamma lose their digits.
        log_theta = state["log_theta"].clamp(max=8)
        return log_theta, self._log_rate(output, state, target, observed) - log_theta


class _PrecisePoisson(distributions.Poisson):
    def log_prob(self, value: Tensor) -> Tensor:
        return distributions.Poisson(_precise(self.rate), False).log_prob(_precise(value)).to(value)


class _PreciseNegativeBinomial(distributions.NegativeBinomial):
    def log_prob(self, value: Tensor) -> Tensor:
        theta, logits = _precise(self.total_count), _precise(self.logits)
        own = distributions.NegativeBinomial(theta, logits=logits, validate_args=False)
        return own.log_prob(_precise(value)).to(value)


def _precise(values: Tensor) -> Tensor:
    return values.cpu().double()  # Apple's GPUs have no double precision.


def _where(columns: Columns, why: str, suits: Callable[[int], Any]) -> dict[int, str]:
    return {j: why for j in range(len(columns)) if not suits(j)}


def _are_shares(columns: Columns) -> bool:
    """Whether all values are 0 or 1, or are the probabilities of those."""
    if min(columns.low) < 0 or max(columns.high) > 1:
        return False
    return all(len(own) != 2 or own == (0, 1) for own in columns.levels)


def _padded_levels(columns: Columns) -> Tensor:
    """(columns, most levels), where a shorter scale repeats its last."""
    most = max(2, *map(len, columns.levels))
    return torch.tensor([[*own, *own[-1:] * (most - len(own))] for own in columns.levels])
