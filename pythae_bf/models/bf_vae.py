"""bfVAE (Lang, Rahman and Liu)."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from pythae.models.nn import BaseDecoder, BaseEncoder

from pythae_bf.models.base import BaseVAE
from pythae_bf.models.config import BaseVAEConfig
from pythae_bf.models.discriminator import TCDiscriminator
from pythae_bf.models.step import Step, Term


@dataclass
class BfVAEConfig(BaseVAEConfig):
    """The options of `BfVAE`."""

    beta: NonNegativeFloat = 1.0
    """Weight on the distance of each row's KL from the capacity."""
    gamma: NonNegativeFloat = 1.0
    """Weight on the total correlation. With 0, no discriminator is built."""
    C: NonNegativeFloat = 0.0
    """The capacity: the KL, in nats, that each row should reach."""
    capacity_warmup: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Share of training over which the capacity rises from 0 to C."""
    discriminator_hidden: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (128, 128, 128)
    """Units in each layer of the discriminator. The paper has five layers of 1000."""
    discriminator_learning_rate: PositiveFloat | None = None
    """The discriminator's learning rate. By default, the model's."""


class BfVAE(BaseVAE):
    """A VAE with a KL capacity and a total correlation penalty: beta-VAE and FactorVAE in one.

    loss = mean(R + beta |KL - C_t|) + gamma TC

    From Lang, Rahman and Liu, arXiv:2603.11242.

    Parameters
    ----------
    model_config : BfVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: BfVAEConfig
    stackable = True

    def __init__(
        self,
        model_config: BfVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        super().__init__(model_config, encoder, decoder)
        if model_config.gamma:
            self.discriminator = TCDiscriminator(
                model_config.latent_dim,
                model_config.discriminator_hidden,
                model_config.discriminator_learning_rate,
            )

    @property
    def reads_total_steps(self) -> bool:  # type: ignore[override]
        """True where a capacity warms up."""
        return bool(self.model_config.C and self.model_config.capacity_warmup)

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config = self.model_config
        terms = {"reconstruction": Term(step.reconstruction_error)}
        if config.C:
            capacity = config.C * step.progress.ramp(config.capacity_warmup)
            terms["kl"] = Term(step.kl, 0.0, target=capacity)
            terms["capacity_gap"] = Term((step.kl - capacity).abs(), config.beta)
        else:
            terms["kl"] = Term(step.kl, config.beta)
        if config.gamma:
            terms["tc"] = Term(self.discriminator(step), config.gamma)
        return terms
