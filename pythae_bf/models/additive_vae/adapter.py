"""The adapter for the additive VAE."""

from typing import Any

import torch

from pythae_bf.adapters import BaseVAEAdapter
from pythae_bf.api import LinearHead
from pythae_bf.models import overrides
from pythae_bf.models.additive_vae.model import AdditiveVAE


class Additive(BaseVAEAdapter):
    """A normal posterior under a prior whose latents are standard normal, and may correlate."""

    name = "additive"
    priority = -40

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, AdditiveVAE)

    def set_up(self) -> None:
        if (own := self.model.encoder.projection) is not None:
            if own.counts.any():
                self.note(
                    "Counts are modelled as negative binomial, at each row's own sequencing depth. "
                    "Latents are decoded at a typical depth. FVH-LT uses each feature's linear "
                    "response, even where that falls below 0."
                )
        elif self.model.decoder.typed is None:
            self.note(
                "The prior lets the latents correlate. Each latent's KL is measured from a "
                "standard normal. Its posterior standard deviation holds the other latents fixed, "
                "so it is too low where the latents correlate."
            )
        else:
            assert self.model.model_config.training_data is not None
            columns = self.model.model_config.training_data.columns
            self.log_linear = tuple(j for j, kind in enumerate(columns.modelled) if kind == "count")
            self.note(
                "The correlations between factors are those that the prior learned. The scores "
                "correlate more strongly, because each score also draws on the other factors' "
                "features. Each latent's KL is measured from a standard normal."
            )

    def linear_head(self) -> LinearHead | None:
        model, decoder = self.model, self.model.decoder
        changed = any(overrides(model, name) for name in ("decode", "decoder_output"))
        changed = changed or decoder.typed is not None
        if changed or type(model).likelihood is not AdditiveVAE.likelihood or not decoder.used:
            return None
        weight = decoder.weight.detach().flatten(0, 1) * decoder.scale
        if decoder.effects is not None:
            effects = decoder.effects.detach()
            weight = torch.cat(
                [weight, effects[:, 0], effects[decoder.bending(), 1:].flatten(0, 1)]
            )
        bias = decoder.centre + decoder.bias.detach() * decoder.scale
        return LinearHead(decoder.hidden, weight.T, bias)
