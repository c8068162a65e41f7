"""bf-CVAE, the conditional bfVAE (Lang, Rahman and Liu)."""

import torch
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from pythae_bf._utils.rng import private_rng
from pythae_bf.models import contract
from pythae_bf.models.bf_vae import BfVAE, BfVAEConfig
from pythae_bf.models.contract import call, overrides


@dataclass
class BfCVAEConfig(BfVAEConfig):
    """The options of `BfCVAE`."""

    condition_dim: PositiveInt = 1
    """Columns of conditions: one for a number, and one for each level of a category."""


class BfCVAE(BfVAE):
    """A conditional bfVAE: it adjusts for known conditions, such as batch or site.

    The encoder is called as `encoder(x, conditions)` and the decoder as `decoder(z, conditions)`.

    From Lang, Rahman and Liu, arXiv:2603.11242.

    Parameters
    ----------
    model_config : BfCVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: BfCVAEConfig
    stackable = True

    @torch.no_grad()
    def generate(self, conditions: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """One decoded draw from the prior for each row of `conditions`, in the model's units.

        Parameters
        ----------
        conditions : Tensor of shape (rows, condition_dim)
            In the model's units.
        generator : torch.Generator, default=None
            The source of the draws. If None, torch's global one.
        """
        if not (overrides(self, "prior") or overrides(self, "sample")):
            z = torch.randn(len(conditions), self.latent_dim, generator=generator)
        else:
            with private_rng(int(torch.randint(2**32, (), generator=generator))):
                z = contract.prior_draws(self, len(conditions), conditions)
        return call(self, "decode", z.to(conditions.device), conditions)
