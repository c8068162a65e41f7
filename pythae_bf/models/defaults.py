"""Settings that suit the size of the data, for where a config gives none."""

import math
from typing import Any

from pythae_bf.api import DataShape, Defaults

_MOST_EPOCHS = 300
_SAMPLED_EPOCHS = 20


def stock_defaults(data: DataShape) -> Defaults:
    """Whole epochs that come to about `_steps` Adam steps, and at least one."""
    batch = _batch_size(data)
    epochs = math.ceil(_steps(data) / math.ceil(data.rows / batch))
    training = {
        # A few rows would be learnt by heart in the full number of steps.
        "num_epochs": min(epochs, _MOST_EPOCHS),
        "per_device_train_batch_size": batch,
        "per_device_eval_batch_size": 256,
        "learning_rate": 5e-4 if _is_image(data) else 1e-3,
    }
    return Defaults(training=training)


def plain_defaults(data: DataShape, **model: Any) -> Defaults:
    """As for a stock model, but data too large for one whole epoch is sampled."""
    training = dict(stock_defaults(data).training)
    if data.rows > _steps(data) * _batch_size(data):
        training["num_epochs"] = _SAMPLED_EPOCHS
        training["max_steps_per_epoch"] = _steps(data) // _SAMPLED_EPOCHS
    return Defaults(model=model, training=training)


def bfvae_defaults(data: DataShape) -> Defaults:
    """For a table, beta is half the largest variance that noise of its size has in any direction.

    A linear model keeps the directions whose variance exceeds beta. Typed columns have noise of
    the right size in their likelihoods, so where they are most, beta stays at 1.
    """
    if _is_image(data) or 2 * data.typed > math.prod(data.shape):
        return plain_defaults(data)
    noise = (1 + math.sqrt(math.prod(data.shape) / data.rows)) ** 2
    return plain_defaults(data, beta=float(f"{noise / 2:.2g}"))


def control_vae_defaults(data: DataShape) -> Defaults:
    """A narrow table cannot fill the paper's set point."""
    return plain_defaults(data, kl_target=_kl_target(data))


def gcvae_defaults(data: DataShape) -> Defaults:
    """The paper's set points for images. For a table, alpha rises once 95% is explained."""
    if _is_image(data):
        return plain_defaults(data)
    unexplained = round(0.5 * 0.05 * math.prod(data.shape), 3)
    return plain_defaults(data, kl_target=_kl_target(data), reconstruction_target=unexplained)


def _is_image(data: DataShape) -> bool:
    return len(data.shape) == 3


def _batch_size(data: DataShape) -> int:
    if data.rows < 1000:
        return 32
    return 64 if _is_image(data) or data.rows < 20_000 else 256


def _steps(data: DataShape) -> int:
    """Fewer for a wide table, where a step costs more and has more to learn from."""
    if _is_image(data):
        return 3000
    return max(500, round(4000 / (1 + math.prod(data.shape) / 2000)))


def _kl_target(data: DataShape) -> float:
    return min(10.0, math.prod(data.shape) / 2)
