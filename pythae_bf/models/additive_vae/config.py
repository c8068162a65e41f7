"""The options of the additive VAE, and the settings that suit a table's size."""

import math
from dataclasses import field
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass

from pythae_bf.api import DataShape, Defaults
from pythae_bf.models.bf_vae import BfVAEConfig

_MOST_LATENTS = 30
_STEPS = 200
# The learning rate falls between epochs, so they are kept short.
_STEPS_PER_EPOCH = 20


@dataclass
class AdditiveVAEConfig(BfVAEConfig):
    """The options of `AdditiveVAE`."""

    latent_dim: PositiveInt = _MOST_LATENTS
    """The most factors that the model may find. Latents that it does not need stay unused."""
    reconstruction_loss: Literal["mse"] = "mse"
    """Always squared error, in units of each feature's noise."""
    likelihood: None = field(default=None, kw_only=True)
    """Always Gaussian, with a variance learned for each feature."""
    gamma: NonNegativeFloat = 0.0
    """Weight on the total correlation. Leave it at 0 if the factors may correlate."""
    factors: PositiveInt | None = None
    """Fit this many factors, in place of counting them."""
    overlap: NonNegativeFloat = 1.0
    """Strength of the penalty on features that follow several latents."""
    curvature: NonNegativeFloat = 1.0
    """Strength of the penalty on responses that are not straight."""
    condition_dim: NonNegativeInt = field(default=0, kw_only=True)
    """Columns of conditions: one for a number, and one for each level of a category."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.factors is not None and self.factors > self.latent_dim:
            raise ValueError(
                f"factors is {self.factors}, and latent_dim only {self.latent_dim}. "
                "Raise model.latent_dim"
            )


def additive_defaults(data: DataShape) -> Defaults:
    """About 200 steps at a falling rate, since training starts close to its end."""
    batch = min(max(64, data.rows // 100), 512)
    epochs = math.ceil(_STEPS / min(math.ceil(data.rows / batch), _STEPS_PER_EPOCH))
    return Defaults(
        # A factor needs two features.
        model={"latent_dim": min(math.prod(data.shape) // 2 + 1, _MOST_LATENTS)},
        network={"name": "additive"},
        training={
            "num_epochs": epochs,
            "per_device_train_batch_size": batch,
            "per_device_eval_batch_size": 1024,
            "max_steps_per_epoch": _STEPS_PER_EPOCH,
            "learning_rate": 0.02,
            "scheduler_cls": "CosineAnnealingLR",
        },
    )
