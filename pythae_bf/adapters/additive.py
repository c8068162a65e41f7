"""The adapter for the additive VAE."""

from typing import Any

import torch

from pythae_bf.adapters.base_vae import Contract
from pythae_bf.api import LinearHead
from pythae_bf.models import AdditiveVAE
from pythae_bf.models.overrides import overrides


class Additive(Contract):
    """A normal posterior under a prior whose latents are standard normal, and may correlate."""

    name = "additive"
    priority = -40

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, AdditiveVAE)

    def set_up(self) -> None:
        self.note(
            "The prior lets the latents correlate. Each latent's KL is from a standard normal, and "
            "its posterior sd holds the other latents fixed, so is low where they correlate."
        )

    def linear_head(self) -> LinearHead | None:
        model, decoder = self.model, self.model.decoder
        changed = any(overrides(model, name) for name in ("decode", "decoder_output"))
        if changed or type(model).likelihood is not AdditiveVAE.likelihood or not decoder.used:
            return None
        weight = decoder.weight.detach().flatten(0, 1) * decoder.scale
        if decoder.effects is not None:
            weight = torch.cat([weight, decoder.effects.flatten(0, 1)])
        bias = decoder.centre + decoder.bias.detach() * decoder.scale
        return LinearHead(decoder.hidden, weight.T, bias)
