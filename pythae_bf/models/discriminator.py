"""Total correlation, estimated by a classifier (Kim and Mnih's FactorVAE)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.models.step import Step
from pythae_bf.nn.dense import Dense


class TCDiscriminator(nn.Module):
    """Tells a batch of z from the same batch with each column shuffled.

    This is the density-ratio estimate of FactorVAE (Kim and Mnih, 2018). Hold one as an attribute
    of a model and call it on the step. Our trainer gives it an Adam optimizer of its own.

    Parameters
    ----------
    latent_dim : int
        How many latents there are.
    hidden : Sequence[int], default=(128, 128, 128)
        Units in each layer.
    learning_rate : float, default=None
        If None, the model's starting rate.
    """

    betas = (0.5, 0.9)

    def __init__(
        self,
        latent_dim: int,
        hidden: Sequence[int] = (128, 128, 128),
        learning_rate: float | None = None,
    ) -> None:
        super().__init__()
        self.dense = Dense(latent_dim, hidden, "leaky_relu")
        # One output stands for the difference of two class logits, which is all that is ever used.
        self.logit = nn.Linear(self.dense.width, 1)
        self.learning_rate = learning_rate

    def forward(self, step: Step, z: Tensor | None = None) -> Tensor:
        """The total correlation of `z`: its mean logit of being unshuffled.

        The result's gradient reaches `z` and not this network. The cross-entropy that trains this
        network goes to `step.side_losses`, and its gradient does not reach `z`.

        Parameters
        ----------
        step : Step
            The batch.
        z : Tensor of shape (rows, latents), default=None
            If None, `step.z`.
        """
        z = step.z if z is None else z
        with torch.set_grad_enabled(step.progress.training):
            codes = z.detach()
            logits = self.logit(self.dense(torch.cat([codes, shuffle_columns(codes)])))
            joint, shuffled = logits.chunk(2)
            loss = functional.softplus(torch.cat([-joint, shuffled])).mean()
        earlier = step.side_losses.get("discriminator_loss")
        step.side_losses["discriminator_loss"] = loss if earlier is None else earlier + loss
        h = self.dense(z, frozen=True)
        return functional.linear(h, self.logit.weight.detach(), self.logit.bias.detach()).mean()


def shuffle_columns(z: Tensor) -> Tensor:
    """Each column in an order of its own: draws from the product of the marginals."""
    return z.gather(0, torch.rand(z.shape, device=z.device).argsort(dim=0))
