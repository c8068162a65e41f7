"""The adaptive group VAE (Locatello, Poole, Rätsch, Schölkopf, Bachem and Tschannen)."""

import math
from typing import cast

import torch
from pydantic import NonNegativeFloat, PositiveInt
from pydantic.dataclasses import dataclass
from torch.distributions import kl_divergence

from pythae_bf.api import Capabilities, DataShape, Defaults, Rows
from pythae_bf.models import (
    BaseVAE,
    BaseVAEConfig,
    Batch,
    BatchSampler,
    DiagonalNormal,
    FactorPairs,
    Groups,
    Step,
    Term,
)
from pythae_bf_plugins.methods.schedule import annealed


@dataclass
class AdaGVAEConfig(BaseVAEConfig):
    """The options of `AdaGVAE`."""

    beta: NonNegativeFloat = 1.0
    """Weight on the KL."""
    changed: PositiveInt | None = 1
    """Where pairs are made on demand, how many true factors differ. With null, it is random."""


class AdaGVAE(BaseVAE):
    """A VAE that learns from pairs of rows which share some factors, without being told which.
    Pairs come from `--group`, or from a dataset that is made on demand.

    With d_k = KL(q(z_k | x) || q(z_k | x')), latent k is taken as shared if d_k is below
    (min d + max d) / 2. Both rows then get the mean of their means, and of their variances, for it.
    The loss is that of a beta-VAE on these posteriors. Rows are encoded singly after training.

    From Locatello et al. (2020), arXiv:2002.02886.

    Parameters
    ----------
    model_config : AdaGVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: AdaGVAEConfig
    stackable = True

    def batch_sampler(self, rows: Rows) -> BatchSampler:
        if rows.groups is not None:
            return Groups(rows)
        return FactorPairs(rows, self.model_config.changed)

    def posterior(self, batch: Batch) -> DiagonalNormal:
        q = cast(DiagonalNormal, super().posterior(batch))
        if batch.group_size == 1:
            return q
        mean, log_var = batch.grouped(q.mean), batch.grouped(q.log_var)
        first, second = (DiagonalNormal(mean[:, j], log_var[:, j]) for j in range(2))
        distance = kl_divergence(first, second).detach()[:, None]
        threshold = (distance.amin(dim=2, keepdim=True) + distance.amax(dim=2, keepdim=True)) / 2
        shared = distance < threshold
        mean = torch.where(shared, mean.mean(dim=1, keepdim=True), mean)
        log_var = torch.where(shared, log_var.logsumexp(dim=1, keepdim=True) - math.log(2), log_var)
        return DiagonalNormal(mean.flatten(0, 1), log_var.flatten(0, 1))

    def loss_terms(self, step: Step) -> dict[str, Term]:
        return {**super().loss_terms(step), "kl": Term(step.kl, self.model_config.beta)}


def defaults(data: DataShape) -> Defaults:
    """A small MLP, which is quick on a CPU. An image's R grows with its size, so beta does too."""
    pixels = {"reconstruction_loss": "bce", "beta": max(1, math.prod(data.shape) // 400)}
    return Defaults(
        model=pixels if len(data.shape) == 3 else {},
        network={"name": "mlp", "hidden": [96, 192], "activation": "silu"},
        training=annealed(data, steps=3000, batch=32, rate=2e-3),
    )


class AdaGVAECapabilities(Capabilities):
    pins_axes = True  # The pairs of rows identify the axes.
    citation = "Locatello et al., 2020"
    references = {
        citation: "Locatello, F., Poole, B., Rätsch, G., Schölkopf, B., Bachem, O., & Tschannen, "
        "M. (2020). Weakly-supervised disentanglement without compromises. ICML 2020."
    }
