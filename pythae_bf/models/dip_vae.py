"""DIP-VAE (Kumar, Sattigeri and Balakrishnan), as the bfVAE paper compares with it."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat
from pydantic.dataclasses import dataclass

from pythae_bf.models.base import BaseVAE
from pythae_bf.models.config import BaseVAEConfig
from pythae_bf.models.step import Step, Term


@dataclass
class DIPVAEConfig(BaseVAEConfig):
    """The options of `DIPVAE`."""

    variant: Literal["I", "II"] = "I"
    """I uses the covariance of the posterior means. II adds the mean posterior variance."""
    lambda_od: NonNegativeFloat = 1.0
    """Weight on the squared covariances between latents."""
    lambda_d: NonNegativeFloat = 1.0
    """Weight on the squared distance of each latent's variance from 1."""


class DIPVAE(BaseVAE):
    """A VAE that pulls the covariance of its latents towards the identity.

    loss = R + KL + lambda_od sum_{j != k} S_jk^2 + lambda_d sum_k (S_kk - 1)^2, where S is the
    covariance over the batch, divided by the number of rows.

    From Kumar, Sattigeri and Balakrishnan (2017), as bfVAE (arXiv:2603.11242) compares with it.

    Parameters
    ----------
    model_config : DIPVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: DIPVAEConfig
    stackable = True

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config = self.model_config
        centred = step.mean - step.mean.mean(dim=0)
        covariance = centred.T @ centred / len(centred)
        variance = covariance.diagonal()
        off_diagonal = covariance - torch.diag(variance)
        if config.variant == "II":
            variance = variance + step.log_var.exp().mean(dim=0)
        return {
            **super().loss_terms(step),
            "off_diagonal": Term(off_diagonal.square().sum(), config.lambda_od),
            "diagonal": Term((variance - 1).square().sum(), config.lambda_d),
        }
