"""The identifiable VAE (Khemakhem, Kingma, Monti and Hyvärinen)."""

from itertools import pairwise

from pydantic import PositiveInt
from pydantic.dataclasses import dataclass
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import nn
from torch.distributions import Distribution, MultivariateNormal

from pythae_bf.api import Capabilities, DataShape, Defaults
from pythae_bf.models import BaseVAE, BaseVAEConfig, Batch, DiagonalNormal
from pythae_bf_plugins.methods.schedule import annealed


@dataclass
class IVAEConfig(BaseVAEConfig):
    """The options of `IVAE`."""

    conditional_decoder = False

    condition_dim: PositiveInt = 1
    """Columns of the auxiliary variable: one for a number, and one for each level of a category."""
    prior_hidden: tuple[PositiveInt, ...] = (64,)
    """Units in each hidden layer of the networks for the prior and the posterior's covariance."""
    full_covariance: bool = True
    """Whether latents may be correlated in the posterior. The paper's is diagonal, which favours
    latents that move the features at right angles over the true factors."""


class IVAE(BaseVAE):
    """A VAE whose prior depends on a known variable, such as time or site, given as a condition.
    It finds factors that are independent given that variable, and whose spread changes with it.

    loss = R + KL(q(z | x, u) || N(m(u), diag v(u))). The decoder does not see u.

    From Khemakhem, Kingma, Monti and Hyvärinen (2020), arXiv:1907.04809.

    Parameters
    ----------
    model_config : IVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        Called as `encoder(x, u)` and `decoder(z)`. If None, built for `model_config.input_dim`.
    """

    model_config: IVAEConfig
    stackable = True

    def __init__(
        self,
        model_config: IVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        super().__init__(model_config, encoder, decoder)
        latents, hidden = self.latent_dim, model_config.prior_hidden
        self.prior_network = _mlp([model_config.condition_dim, *hidden], 2 * latents)
        if model_config.full_covariance:
            self.shear = _mlp([latents, *hidden], latents**2)

    def posterior(self, batch: Batch) -> Distribution:
        q = super().posterior(batch)
        if not self.model_config.full_covariance:
            return q
        # The posterior's correlations depend on the decoder's local slope, and so on the mean.
        below = self.shear(q.mean).unflatten(1, (self.latent_dim, -1)).tril(-1)
        root = q.stddev.diag_embed() + below * q.stddev[:, None, :]
        return MultivariateNormal(q.mean, scale_tril=root, validate_args=False)

    def prior(self, batch: Batch) -> DiagonalNormal:
        return DiagonalNormal(*self.prior_network(batch.conditions).chunk(2, dim=1))


def _mlp(widths: list[int], outputs: int) -> nn.Sequential:
    hidden = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*hidden, nn.Linear(widths[-1], outputs))


def defaults(data: DataShape) -> Defaults:
    """The theory needs a decoder that is nearly invertible, and so little noise in a table."""
    if len(data.shape) == 3:
        return Defaults(training=annealed(data, steps=3000, batch=64, rate=1e-3))
    return Defaults(
        model={
            "latent_dim": min(10, data.shape[0]),
            "likelihood": {"name": "gaussian", "variance": 0.01, "types": "continuous"},
        },
        network={"hidden": [64, 64], "activation": "silu"},
        training=annealed(data, steps=6000, batch=256, rate=1e-2),
    )


class IVAECapabilities(Capabilities):
    pins_axes = True  # The prior that depends on the condition identifies the axes.
    citation = "Khemakhem et al., 2020"
    references = {
        citation: "Khemakhem, I., Kingma, D. P., Monti, R. P., & Hyvärinen, A. (2020). "
        "Variational autoencoders and nonlinear ICA: A unifying framework. AISTATS 2020."
    }
