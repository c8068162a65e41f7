"""GCVAE (Ezukwoke, Hoayek, Batton-Hubert and Boucher)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from pythae.models.nn import BaseDecoder, BaseEncoder

from pythae_bf.models import divergences
from pythae_bf.models.base import BaseVAE
from pythae_bf.models.control_vae import GainsConfig
from pythae_bf.models.controller import PIDController
from pythae_bf.models.step import Step, Term

_DIVERGENCES = {
    "I": divergences.squared_mmd,
    "II": divergences.squared_mahalanobis,
    "III": divergences.scaled_mmd,
}
_ROOM = 0.99
"""The most that controlled alpha and beta add up to, which leaves reconstruction some weight."""
_NEAR = 0.1
"""KL is near its set point within this share of it."""


@dataclass
class GCVAEConfig(GainsConfig):
    """The options of `GCVAE`."""

    variant: Literal["I", "II", "III"] = "I"
    """The divergence: I is MMD, II Mahalanobis, III MMD scaled by the inverse variance."""
    reconstruction_target: NonNegativeFloat = 10.0
    """Set point of the reconstruction error, which alpha watches."""
    kl_target: PositiveFloat = 30.0
    """Set point of the mean KL in nats, which beta watches."""
    divergence_target: NonNegativeFloat = 0.1
    """Set point of the divergence, which gamma watches."""
    alpha: float | None = None
    """A fixed alpha, in place of its controller."""
    beta: NonNegativeFloat | None = None
    """A fixed beta, in place of its controller."""
    gamma: NonNegativeFloat | None = None
    """A fixed gamma, in place of its controller."""
    stop_patience: PositiveInt | None = None
    """If given, stop once alpha and beta have been settled for this many epochs in a row."""
    stop_alpha: PositiveFloat = 1e-5
    """Alpha counts as settled while its epoch mean changes by less than this."""
    stop_beta: PositiveFloat = 1e-4
    """Beta counts as settled while its epoch mean changes by less than this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None and self.beta is None and self.alpha >= _ROOM:
            raise ValueError(f"a fixed alpha must be below {_ROOM}, to leave room for beta")
        if self.alpha is not None and self.beta is not None and self.alpha + self.beta >= 1:
            raise ValueError("alpha + beta must be below 1, or reconstruction has no weight")
        if self.stop_patience and self.alpha is not None and self.beta is not None:
            raise ValueError(
                "stop_patience waits for alpha and beta to settle, so at least one of them must "
                "not be fixed"
            )


class GCVAE(BaseVAE):
    """A VAE in which three controllers trade off reconstruction, KL and distance from the prior.

    loss = (1 - alpha_t - beta_t) R + beta_t KL + gamma_t D(q(z), p(z))

    From Ezukwoke, Hoayek, Batton-Hubert and Boucher, HAL emse-03712594.

    Parameters
    ----------
    model_config : GCVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: GCVAEConfig

    def __init__(
        self,
        model_config: GCVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        super().__init__(model_config, encoder, decoder)
        gains = model_config.kp, model_config.ki, model_config.kd
        # A poor reconstruction must gain weight, so it has to lower alpha.
        self.alpha = PIDController(*gains, reverse=True)
        self.beta = PIDController(*gains, maximum=_ROOM - (model_config.alpha or 0.0))
        self.gamma = PIDController(*gains)
        if model_config.variant == "II":
            self.min_batch_size = model_config.latent_dim + divergences.SPARE_ROWS

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config = self.model_config
        error, divergence = step.reconstruction_error, _DIVERGENCES[config.variant](step.z)
        alpha, beta, gamma = config.alpha, config.beta, config.gamma
        error_target = kl_target = divergence_target = None
        if beta is None:
            kl_target = config.kl_target
            beta = self.beta(step, step.kl, kl_target)
        if alpha is None:
            error_target = config.reconstruction_target
            alpha = self.alpha(step, error, error_target, maximum=_ROOM - beta)
        if gamma is None:
            divergence_target = config.divergence_target
            gamma = self.gamma(step, divergence, divergence_target)
        step.logged["alpha"] = alpha
        return {
            "reconstruction": Term(error, 1 - alpha - beta, error_target),
            "kl": Term(step.kl, beta, kl_target),
            "divergence": Term(divergence, gamma, divergence_target),
        }

    def should_stop(self, history: Sequence[Mapping[str, float]]) -> bool:
        config = self.model_config
        if config.stop_patience is None or len(history) <= config.stop_patience:
            return False
        return all(
            abs(now["alpha"] - before["alpha"]) < config.stop_alpha
            and abs(now["kl_weight"] - before["kl_weight"]) < config.stop_beta
            # A weight that rests on its bound also stops changing, so KL must be near its target
            # too.
            and (config.beta is not None or abs(now["kl"] / config.kl_target - 1) <= _NEAR)
            for before, now in pairwise(history[-config.stop_patience - 1 :])
        )
