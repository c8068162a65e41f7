"""A default training of a given length, whatever the number of rows."""

import math
from typing import Any

from pythae_bf.api import DataShape

_FEWEST_EPOCHS, _MOST_EPOCHS = 20, 300


def annealed(data: DataShape, steps: int, batch: int, rate: float) -> dict[str, Any]:
    """Training options for about `steps` steps, with a rate that falls along a cosine."""
    batch = min(batch, 32) if data.rows < 1000 else batch
    per_epoch = min(math.ceil(data.rows / batch), steps // _FEWEST_EPOCHS)
    return {
        # A few rows would be learnt by heart in the full number of steps.
        "num_epochs": min(round(steps / per_epoch), _MOST_EPOCHS),
        "max_steps_per_epoch": steps // _FEWEST_EPOCHS,
        "per_device_train_batch_size": batch,
        "per_device_eval_batch_size": 256,
        "learning_rate": rate,
        "scheduler_cls": "CosineAnnealingLR",
    }
