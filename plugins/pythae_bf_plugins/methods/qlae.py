"""The quantised-latent autoencoder (Hsu, Dorrell, Whittington, Wu and Finn)."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from pydantic.dataclasses import dataclass
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn
from torch.distributions import Distribution

from pythae_bf.api import Capabilities, DataShape, Defaults
from pythae_bf.models import BaseVAE, BaseVAEConfig, Batch, Discrete, PointMass, Step, Term
from pythae_bf_plugins.methods.schedule import annealed


@dataclass
class QLAEConfig(BaseVAEConfig):
    """The options of `QLAE`."""

    levels: Annotated[int, Field(ge=2, le=100)] = 10
    """How many values each latent can take."""
    lambda_quantize: NonNegativeFloat = 0.01
    """Weight on pulling the codebook towards the encoder's output."""
    lambda_commit: NonNegativeFloat = 0.01
    """Weight on pulling the encoder's output towards the codebook."""


class QLAE(BaseVAE):
    """An autoencoder in which each latent takes one of a few learned values. It has no KL: the
    rounding, and weight decay on the networks, keep its codes simple.

    With c the encoder's output, z its nearest values in the codebook, and sg a stopped gradient,
    loss = R + features (lambda_quantize mean (sg(c) - z)^2 + lambda_commit mean (c - sg(z))^2).
    The paper averages R over the features, hence that factor. Gradients pass from z straight to c.

    From Hsu, Dorrell, Whittington, Wu and Finn (2023), arXiv:2305.18378.

    Parameters
    ----------
    model_config : QLAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: QLAEConfig
    stackable = True

    def __init__(
        self,
        model_config: QLAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        super().__init__(model_config, encoder, decoder)
        values = torch.linspace(-0.5, 0.5, model_config.levels)
        self.codebook = nn.Parameter(values.repeat(self.latent_dim, 1))
        self.usage_logits = nn.Parameter(torch.zeros_like(self.codebook))

    def posterior(self, batch: Batch) -> PointMass:
        return PointMass(super().posterior(batch).mean)

    def sample(self, q: Distribution) -> Tensor:
        code = super().sample(q)
        # In this order the sum is the codebook's value exactly, with no rounding error.
        return self.quantize(code).detach() + (code - code.detach())

    def prior(self, batch: Batch) -> Discrete:
        return Discrete(self.codebook, self.usage_logits)

    def quantize(self, code: Tensor) -> Tensor:
        """Each latent's nearest value. Its gradient reaches the codebook alone.

        Parameters
        ----------
        code : Tensor of shape (rows, latents)
        """
        nearest = (code.detach()[..., None] - self.codebook.detach()).abs().argmin(dim=-1)
        return self.codebook.gather(1, nearest.T).T

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config, features = self.model_config, step.x[0].numel()
        code, nearest = step.mean, self.quantize(step.mean)
        return {
            "reconstruction": Term(step.reconstruction_error),
            "quantize": Term((code.detach() - nearest).square(), features * config.lambda_quantize),
            "commit": Term((code - nearest.detach()).square(), features * config.lambda_commit),
            # This moves nothing but `usage_logits`, so that `generate` passes over unused values.
            "usage": Term(-step.prior.log_prob(step.z.detach()), 1e-3),
        }

    def without_weight_decay(self) -> list[nn.Parameter]:
        networks = (*self.encoder.parameters(), *self.decoder.parameters())
        weights = {id(parameter) for parameter in networks if parameter.ndim > 1}
        return [parameter for parameter in self.parameters() if id(parameter) not in weights]


def defaults(data: DataShape) -> Defaults:
    """Far fewer steps than the paper's, and so a stronger decay in each."""
    image = len(data.shape) == 3
    decay = {"optimizer_cls": "AdamW", "optimizer_params": {"weight_decay": 2.0}}
    return Defaults(
        model={"reconstruction_loss": "bce"} if image else {},
        network={"name": "mlp", "hidden": [96, 192] if image else [64, 64]},
        training=annealed(data, steps=3000, batch=64, rate=2e-3 if image else 5e-3) | decay,
    )


class Cited(Capabilities):
    citation = "Hsu et al., 2023"
    references = {
        citation: "Hsu, K., Dorrell, W., Whittington, J. C. R., Wu, J., & Finn, C. (2023). "
        "Disentanglement via latent quantization. NeurIPS 2023."
    }
