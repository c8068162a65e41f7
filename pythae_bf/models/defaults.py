"""Settings that suit the data, for where a config gives none."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pythae_bf.api import DataShape, Defaults, FloatArray
from pythae_bf.stats import FactorModel, Moments, WorkingTable

_MOST_EPOCHS = 300
_SAMPLED_EPOCHS = 20
_USUAL_LATENTS, _SPARE_LATENTS = 10, 4
_TABLE_LAYERS = (256,)
"""Behind three ReLU layers, latents collapse early in training, and take their factors along."""


@dataclass(frozen=True)
class _Structure:
    """What a linear factor analysis says of a table."""

    data: DataShape

    @cached_property
    def eigenvalues(self) -> FloatArray:
        """Of the correlations: one for each factor, and then the largest of noise."""
        from sklearn.utils.extmath import randomized_svd

        table = self.data.training and WorkingTable.of(self.data.training)
        if not table or min(len(table.x), len(table.features)) < 3:
            return np.array([(1 + math.sqrt(math.prod(self.data.shape) / self.data.rows)) ** 2])
        moments = Moments(table)
        count = FactorModel.counted(moments, 0.025).loadings.shape[1]
        return randomized_svd(moments.x, count + 1, random_state=0)[1].astype(float) ** 2

    @property
    def latent_dim(self) -> int:
        return max(_USUAL_LATENTS, len(self.eigenvalues) - 1 + _SPARE_LATENTS)

    @property
    def beta(self) -> float:
        """A linear model keeps the directions whose variance exceeds beta.

        This is 1, as in the evidence bound, unless noise would pass that, as in a wide table.
        """
        return _rounded(max(self.eigenvalues[-1], 1))

    @property
    def kl(self) -> float:
        """The KL that a linear model has at `beta`, and at least enough for one weak latent."""
        return _rounded(max(0.5 * np.log(self.eigenvalues / self.beta).clip(0).sum(), 0.5))


def stock_defaults(data: DataShape) -> Defaults:
    """Whole epochs that come to about `_steps` Adam steps, and room for a table's factors."""
    return _defaults(_Structure(data))


def plain_defaults(data: DataShape, **model: Any) -> Defaults:
    """As for a stock model, but data too large for one whole epoch is sampled."""
    return _sampled(_Structure(data), model)


def bfvae_defaults(data: DataShape) -> Defaults:
    """Typed columns have noise of the right size in their likelihoods, so beta stays at 1 there."""
    found = _Structure(data)
    has_own_noise = _is_image(data) or 2 * data.typed > math.prod(data.shape)
    return _sampled(found, {} if has_own_noise else {"beta": found.beta})


def dip_vae_defaults(data: DataShape) -> Defaults:
    """A stronger pull towards a variance of 1 would fill a table's spare latents with noise."""
    return plain_defaults(data) if _is_image(data) else plain_defaults(data, lambda_d=0.1)


def control_vae_defaults(data: DataShape) -> Defaults:
    """The paper's set point for images. For a table, the KL that its factors need."""
    found = _Structure(data)
    return _sampled(found, {} if _is_image(data) else {"kl_target": found.kl})


def gcvae_defaults(data: DataShape) -> Defaults:
    """As for ControlVAE. For a table, alpha rises once 95% is explained."""
    if _is_image(data):
        return plain_defaults(data)
    found, unexplained = _Structure(data), round(0.5 * 0.05 * math.prod(data.shape), 3)
    return _sampled(found, {"kl_target": found.kl, "reconstruction_target": unexplained})


def _defaults(found: _Structure) -> Defaults:
    data = found.data
    batch = _batch_size(data)
    epochs = math.ceil(_steps(data) / math.ceil(data.rows / batch))
    training = {
        # A few rows would be learnt by heart in the full number of steps.
        "num_epochs": min(epochs, _MOST_EPOCHS),
        "per_device_train_batch_size": batch,
        "per_device_eval_batch_size": 256,
        "learning_rate": 5e-4 if _is_image(data) else 5e-3 / math.sqrt(_width(data)),
    }
    if _is_image(data):
        return Defaults(training=training)
    training["learning_rate"] = _rounded(training["learning_rate"], digits=1)
    return Defaults({"latent_dim": found.latent_dim}, {"hidden": _TABLE_LAYERS}, training)


def _sampled(found: _Structure, model: dict[str, Any]) -> Defaults:
    defaults, data = _defaults(found), found.data
    training = dict(defaults.training)
    if data.rows > _steps(data) * _batch_size(data):
        training["num_epochs"] = _SAMPLED_EPOCHS
        training["max_steps_per_epoch"] = _steps(data) // _SAMPLED_EPOCHS
    return replace(defaults, model={**defaults.model, **model}, training=training)


def _is_image(data: DataShape) -> bool:
    return len(data.shape) == 3


def _batch_size(data: DataShape) -> int:
    """A table's epoch has four steps or more, since large batches settle better."""
    if _is_image(data):
        return 32 if data.rows < 1000 else 64
    return int(np.clip(2 ** int(math.log2(max(data.rows, 1) / 4)), 32, 256))


def _width(data: DataShape) -> float:
    """1 for a narrow table. A wide one's steps cost more, and have more to learn from."""
    return 1 + math.prod(data.shape) / 2000


def _steps(data: DataShape) -> int:
    return 3000 if _is_image(data) else max(500, round(3000 / _width(data)))


def _rounded(value: float, digits: int = 2) -> float:
    """A default is stored in the config, where another machine's last digits must not differ."""
    return float(f"{value:.{digits}g}")
