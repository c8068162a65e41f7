"""The options of the staged VAE, and the training that suits a number of images."""

import math
from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt
from pydantic.dataclasses import dataclass

from pythae_bf.api import DataShape, Defaults
from pythae_bf.models import BaseVAEConfig

_STEPS = 4500
_BATCH = 128
_STEPS_PER_EPOCH = 100
_MOST_EPOCHS = 500

USUAL_NETWORK: dict[str, Any] = {
    "descriptions": {"gradients": {}, "layout": {}, "colours": {}, "outline": {}},
    "levels": 64,
}
"""What a study sets. The network's own defaults are those of the first checkpoints."""


@dataclass
class StagedVAEConfig(BaseVAEConfig):
    """The options of `StagedVAE`."""

    reconstruction_loss: Literal["mse"] = "mse"
    """Always squared error."""
    likelihood: None = field(default=None, kw_only=True)
    """Always normal."""
    falling_beta: None = field(default=None, kw_only=True)
    """It always falls, as the spectrum of the images' features says."""
    lowest_beta: Annotated[float, Field(gt=0, le=1)] | None = None
    """Where beta stops, as a share of the features' largest variance. Lower values admit fainter
    factors. By default the images' noise and number decide."""
    first_stage: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """Share of training in which the factors are sought. In the rest, the decoder learns."""
    condition_dim: NonNegativeInt = field(default=0, kw_only=True)
    """Columns of conditions: one for a number, and one for each level of a category."""


def staged_defaults(data: DataShape) -> Defaults:
    """About 4,500 steps. Few images get smaller batches, and fewer steps."""
    batch = min(_BATCH, max(16, data.rows // 8))
    epochs = math.ceil(_STEPS / min(math.ceil(data.rows / batch), _STEPS_PER_EPOCH))
    return Defaults(
        network={"name": "staged", **USUAL_NETWORK},
        training={
            "num_epochs": min(epochs, _MOST_EPOCHS),
            "per_device_train_batch_size": batch,
            "per_device_eval_batch_size": 1024,
            "max_steps_per_epoch": _STEPS_PER_EPOCH,
            "learning_rate": 3e-3,
            "optimizer_params": {"betas": [0.9, 0.99]},
        },
    )
