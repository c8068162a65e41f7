"""The networks of `StagedVAE`."""

import math
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf.api import ConfigError, Network
from pythae_bf.models.staged_vae.features import ImageFeatures
from pythae_bf.models.staged_vae.levels import Levels
from pythae_bf.models.staged_vae.unmixing import Unmixing
from pythae_bf.nn import Dense, Shrink, image_shape, make_descriptions

_INPUT_NORM = 5.0
_WAVES = (1.5, 3.0)
"""Sines of the latents let a small decoder learn sharp edges in few steps."""
_REACH = 2.5
_MARGIN = 0.05
"""The sigmoid reaches this far past black and white, so that neither saturates it."""

Layers = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class StagedNetwork(Network):
    """For `StagedVAE`: small dense networks on a description of each image, of any size."""

    name = "staged"

    descriptions: dict[str, dict[str, Any] | bool] = Field({"layout": {}}, validate_default=True)
    """For each description of the images its options, or true for its defaults, or false to leave
    it out. A study uses `gradients`, `layout` and `colours`."""
    levels: NonNegativeInt = 0
    """The most levels of all categories together. At 0 none is sought. A study allows 64."""
    side: PositiveInt = 16
    """The descriptions see copies of once or twice this side. Raise it for fine detail."""
    components: PositiveInt = 64
    """How many principal components of the descriptions the encoder sees."""
    hidden: Layers = (128, 128)
    """Units in each layer of the encoder, and of the first stage's decoder."""
    picture_side: PositiveInt = 32
    """The decoder draws about this many pixels squared, and enlarges them smoothly."""
    picture_hidden: Layers = (128, 128, 192)
    """Units in each layer of the decoder."""

    @field_validator("descriptions")
    @classmethod
    def _with_all_options(cls, section: dict[str, Any]) -> dict[str, Any]:
        """Checkpoints then do not depend on the defaults of a later release."""
        try:
            made = make_descriptions(section)
        except ConfigError:
            return section  # The encoder raises it, once it is clear that this network is meant.
        return {name: name in made and made[name].model_dump(mode="json") for name in section}

    def encoder(
        self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0
    ) -> "FeatureEncoder":
        return FeatureEncoder(self, image_shape(self, shape), latent_dim)

    def decoder(
        self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0
    ) -> "PictureDecoder":
        return PictureDecoder(self, image_shape(self, shape), latent_dim, condition_dim)


class FeatureEncoder(BaseEncoder):
    """`ImageFeatures`, then dense layers, then once it has `settled` an `Unmixing`."""

    settled: Tensor

    def __init__(self, network: StagedNetwork, shape: tuple[int, int, int], latents: int) -> None:
        super().__init__()
        self.network, descriptions = network, make_descriptions(network.descriptions)
        if not any(one.weight for one in descriptions.values()):
            problem = "at least one description must have a weight above 0."
            raise ConfigError(problem, path="network.descriptions")
        self.features = ImageFeatures(
            descriptions,
            shape,
            network.side,
            network.components,
            Levels(latents, network.levels),
        )
        self.dense = Dense(self.features.width, network.hidden, "silu")
        self.gaussian = nn.Linear(self.dense.width, 2 * latents)
        self.unmixing = Unmixing(latents)
        self.register_buffer("settled", torch.tensor(False))

    def forward(self, x: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        known = x.new_zeros(len(x), 0) if conditions is None else conditions
        mean, log_var = self.of_features(*self.features(x, known))
        return ModelOutput(embedding=mean, log_covariance=log_var)

    def of_features(self, features: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and log-variance, given what `ImageFeatures` gives."""
        levels, (mean, log_var) = self.features.levels, self.continuous(features)
        if self.settled:
            mean, log_var = self.unmixing(mean, log_var)
        return mean + levels.scores(context[:, : levels.room]), log_var + levels.log_variances

    def continuous(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The same before any unmixing, with the latents of categories left at the prior."""
        # Half whitened, so that weak components are heard and the strong still lead.
        spread = self.features.variances.sqrt()
        inputs = features * (_INPUT_NORM * (spread * spread.sum()).rsqrt())
        mean, log_var = self.gaussian(self.dense(inputs)).chunk(2, dim=1)
        free = ~self.features.levels.taken
        return mean * free, log_var * free


class PictureDecoder(BaseDecoder):
    """Draws a picture of modest size from the `used` latents and the context, and enlarges it."""

    used: Tensor
    ends: Tensor
    """Black and white. Until data is seen, they do not confine it to 0 to 1."""

    def __init__(
        self, network: StagedNetwork, shape: tuple[int, int, int], latents: int, conditions: int
    ) -> None:
        super().__init__()
        self.network, self.shape, self.levels = network, shape, Levels(latents, network.levels)
        self.shrink = Shrink(shape[1:], network.picture_side)
        self.picture_shape = (shape[0], *self.shrink.size)
        inputs = latents * (1 + 2 * len(_WAVES)) + network.levels + conditions
        self.dense = Dense(inputs, network.picture_hidden, "silu")
        self.logits = nn.Linear(self.dense.width, math.prod(self.picture_shape))
        self.register_buffer("used", torch.ones(latents, dtype=torch.bool))
        self.register_buffer("ends", torch.tensor([-2.0, 2.0]))

    def forward(self, z: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        logits = self._logits(z, conditions).unflatten(1, self.picture_shape)
        if self.picture_shape != self.shape:
            # Before the sigmoid, which keeps edges sharp.
            logits = functional.interpolate(logits, self.shape[1:], mode="bilinear")
        return ModelOutput(reconstruction=self._pixels(logits).clamp(*self.ends.tolist()))

    def picture(self, z: Tensor, conditions: Tensor | None) -> Tensor:
        """(rows, values): the picture before it is enlarged, which is what is trained."""
        return self._pixels(self._logits(z, conditions))

    @torch.no_grad()
    def start_at(self, pictures: Tensor) -> None:
        """Take black, white and the first output from the training images, shrunk."""
        low, high = pictures.aminmax()
        self.ends.copy_(torch.stack([low, high]))
        mean = (pictures.mean(dim=0).flatten() - low) / (float(high - low) or 1.0)
        self.logits.bias.copy_(((mean + _MARGIN) / (1 + 2 * _MARGIN)).logit())
        self.logits.weight.zero_()

    def _logits(self, z: Tensor, conditions: Tensor | None) -> Tensor:
        context = [self.levels.nearest(z), *([] if conditions is None else [conditions])]
        # Not a product with the mask, which would pass a NaN on: evaluators test with one.
        z = _REACH * (z.where(self.used, 0) / _REACH).tanh()
        phases = torch.cat([wave * z for wave in _WAVES], dim=1)
        return self.logits(self.dense(torch.cat([z, phases.sin(), phases.cos(), *context], dim=1)))

    def _pixels(self, logits: Tensor) -> Tensor:
        low, high = self.ends
        span = high - low
        return torch.addcmul(low - _MARGIN * span, logits.sigmoid(), (1 + 2 * _MARGIN) * span)
