"""ControlVAE (Shao et al.), as the GCVAE paper compares with it."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from pythae.models.nn import BaseDecoder, BaseEncoder

from pythae_bf.models.base import BaseVAE
from pythae_bf.models.config import BaseVAEConfig
from pythae_bf.models.controller import PIDController
from pythae_bf.models.step import Step, Term


@dataclass
class GainsConfig(BaseVAEConfig):
    """The options that all controllers of a model share."""

    kp: NonNegativeFloat = 0.01
    """Proportional gain."""
    ki: NonNegativeFloat = 0.001
    """Integral gain."""
    kd: NonNegativeFloat = 0.0
    """Derivative gain."""


@dataclass
class ControlVAEConfig(GainsConfig):
    """The options of `ControlVAE`."""

    kl_target: PositiveFloat = 10.0
    """The set point: the mean KL, in nats, at which the controller holds the model."""
    beta_min: NonNegativeFloat = 0.0
    """Lower bound of the weight on KL."""
    beta_max: PositiveFloat = 100.0
    """Upper bound of the weight on KL."""
    kl_start: NonNegativeFloat | None = None
    """If given, the set point starts here and rises in steps to kl_target."""
    kl_increment: PositiveFloat = 0.15
    """How much the set point rises at a time."""
    kl_interval: PositiveInt = 5000
    """Training steps between two rises."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta_min > self.beta_max:
            raise ValueError("beta_min must not be above beta_max")
        if self.kl_start is not None and self.kl_start > self.kl_target:
            raise ValueError("kl_start must not be above kl_target")


class ControlVAE(BaseVAE):
    """A beta-VAE whose beta is steered by a controller, to hold the KL at a set point.

    loss = R + beta_t KL

    From Shao et al. (2020), as GCVAE (Ezukwoke et al., HAL emse-03712594) compares with it.

    Parameters
    ----------
    model_config : ControlVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: ControlVAEConfig

    def __init__(
        self,
        model_config: ControlVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        super().__init__(model_config, encoder, decoder)
        config = model_config
        self.beta = PIDController(config.kp, config.ki, config.kd, config.beta_min, config.beta_max)

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config = self.model_config
        target = config.kl_target
        if config.kl_start is not None:
            rises = self.beta.steps // config.kl_interval
            target = min(target, config.kl_start + rises * config.kl_increment)
        return {
            "reconstruction": Term(step.reconstruction_error),
            "kl": Term(step.kl, self.beta(step, step.kl, target), target),
        }
