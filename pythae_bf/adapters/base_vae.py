"""The adapter for any `BaseVAE`, which goes through the very methods that train it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import (
    Distribution,
    LowRankMultivariateNormal,
    MultivariateNormal,
    Normal,
    kl_divergence,
)

from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters.adapting import probe_conditions, probe_rows
from pythae_bf.adapters.encoder_decoder import DRAWS, EncoderDecoder
from pythae_bf.adapters.stock import FROM_CODES, normal_posterior, warn_of_own_forward
from pythae_bf.api import FloatArray, Posterior, Rows
from pythae_bf.models import BaseVAE, PointMass, contract
from pythae_bf.models.config import decoder_takes_conditions
from pythae_bf.models.contract import call, overrides
from pythae_bf.models.distributions import StandardNormal, cellwise, moments
from pythae_bf.models.observation import JointDistribution, scaled

_OWN_LIKELIHOOD = "This model defines its own likelihood, so the columns' types do not choose one."
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)


class BaseVAEAdapter(EncoderDecoder):
    """Any subclass of BaseVAE, with whatever posterior, prior and likelihood it has."""

    name = "base_vae"
    priority = -45
    model: BaseVAE

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, BaseVAE)

    def __init__(self, model: Any, input_shape: tuple[int, ...], device: str = "cpu") -> None:
        self.model, self.input_shape, self.device = model, input_shape, device
        self.conditional_decoder = decoder_takes_conditions(model.model_config)
        self._draws = False
        x = probe_rows(self)
        conditions = probe_conditions(self, len(x))
        state = torch.get_rng_state()
        batch = contract.to_batch(model, {"data": x, "conditions": conditions})
        q = call(model, "posterior", batch)
        scores, q = contract.scores(model, q), cellwise(q)
        self.latent_dim = scores.shape[1]
        self._transforms = not torch.allclose(scores, moments(q, scores)[0], atol=1e-5)
        self.decode(scores, conditions)
        if not torch.equal(state, torch.get_rng_state()):
            self._draws = True
            self.note(DRAWS)
        contract.require_one_mean(model, batch)

        self.own_prior = overrides(model, "prior") or self._transforms
        self.standard_prior = not (self._transforms or isinstance(q, PointMass)) and _is_standard(
            cellwise(call(model, "prior", batch))
        )
        if self.encode(x, conditions).kl is None:
            self.note(f"This model's KL cannot be split into a part for each latent. {FROM_CODES}")
        elif self._transforms:
            self.note(
                "The model transforms its latents before decoding. The scores are taken after that "
                "step, and each KL before it."
            )
        if blocks := model.observation_model:
            with self._quietly():
                used = isinstance(contract.likelihood_at(model, scores, batch), JointDistribution)
            self.notes += tuple(blocks.describe() if used else [_OWN_LIKELIHOOD])
        self.set_up()
        if type(model).forward is not BaseVAE.forward:
            warn_of_own_forward(self, scores)

    def encode(self, x: Tensor, conditions: Tensor | None = None) -> Posterior:
        return self._encode_whole(x, None, conditions)

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        with self._quietly():
            return call(self.model, "decode", z, conditions).flatten(1)

    def expected_rows(self, z: Tensor, rows: Rows) -> Tensor:
        model = self.model
        is_plain = model.observation_model is None and not overrides(model, "likelihood")
        if is_plain or overrides(model, "decode"):
            return super().expected_rows(z, rows)
        x = self.tensor(rows.flat()).reshape(len(z), *self.input_shape)
        observed = None if rows.observed is None else self.tensor(rows.observed).reshape_as(x) > 0
        inputs = {"data": x, "observed": observed, "conditions": self.conditions(rows)}
        with self._quietly():
            px = contract.likelihood_at(model, z, contract.to_batch(model, inputs))
            return scaled(px.mean, px, model._file_units).flatten(1)

    def sample_prior(
        self, count: int, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> FloatArray:
        if not self.own_prior:
            return super().sample_prior(count, rng, conditions)
        with torch.no_grad(), private_rng(int(rng.integers(2**32))):
            return contract.prior_draws(self.model, count, conditions).cpu().numpy()

    def simulate(
        self, z: Tensor, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> Tensor:
        with torch.no_grad(), private_rng(int(rng.integers(2**32))):
            px = contract.likelihood_at(
                self.model, z, contract.unseen(self.model, len(z), conditions, z)
            )
            return scaled(px.sample(), px, self.model._file_units).flatten(1)

    def _encode_whole(
        self, x: Tensor, observed: Tensor | None, conditions: Tensor | None
    ) -> Posterior:
        model, x = self.model, x.reshape(len(x), *self.input_shape)
        observed = None if observed is None else observed.reshape_as(x)
        with self._quietly():
            batch = contract.to_batch(
                model, {"data": x, "observed": observed, "conditions": conditions}
            )
            q = call(model, "posterior", batch)
            scores, q = contract.scores(model, q), cellwise(q)
            if isinstance(q, PointMass):
                return Posterior(scores)
            sd = (0.5 * moments(q, scores)[1]).exp()
            known = not self._transforms and bool(sd.isfinite().all())
            kl = _kl_by_latent(_marginals(q), _marginals(cellwise(call(model, "prior", batch))))
        return Posterior(scores, sd if known else None, kl)


def _marginals(distribution: Distribution) -> Distribution:
    if isinstance(distribution, MultivariateNormal | LowRankMultivariateNormal):
        return Normal(distribution.mean, distribution.stddev, validate_args=False)
    return distribution


def _is_standard(prior: Distribution) -> bool:
    prior = _marginals(prior)
    return isinstance(prior, Normal) and bool(
        (prior.loc.abs() < 1e-5).all() and ((prior.scale - 1).abs() < 1e-5).all()
    )


def _kl_by_latent(q: Distribution, prior: Distribution) -> Tensor | None:
    """(rows, latents), unless either distribution joins the latents or no rule is known."""
    if q.event_shape or prior.event_shape:
        return None
    if isinstance(q, Normal) and isinstance(prior, StandardNormal):
        return normal_posterior(*moments(q, q.loc)).kl
    try:
        return kl_divergence(q, prior)
    except NotImplementedError:
        if not isinstance(q, Normal):
            return None
    # Gauss-Hermite quadrature, since a random draw would depend on the row's place in its batch.
    weights = _WEIGHTS / _WEIGHTS.sum()
    cross = sum(
        w * prior.log_prob(q.loc + n * q.scale) for n, w in zip(_NODES, weights, strict=True)
    )
    return -q.entropy() - cross
