"""The encoder and decoder frames that the built-in networks fill."""

from typing import Literal

import torch
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn

from pythae_bf.api import Network
from pythae_bf.errors import ConfigError
from pythae_bf.nn.dense import Dense

Output = Literal["auto", "linear", "sigmoid"]

_DARK = 0.1
"""The mean pixel that is assumed until data is seen."""

_LARGEST_LOG_VARIANCE = 10.0
"""A row that lies a hundred standard deviations out could otherwise make the variance overflow."""


class Encoder(BaseEncoder):
    """Convolutions if any, then `dense` on their features and the conditions, then a Gaussian."""

    def __init__(
        self, network: Network, dense: Dense, latent_dim: int, convolutions: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.network = network
        self.convolutions = convolutions
        self.dense = dense
        self.gaussian = nn.Linear(dense.width, 2 * latent_dim)

    def forward(self, x: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        if self.convolutions is not None:
            x = self.convolutions(x)
        h = self.dense(_join(x.flatten(1), conditions))
        mean, log_var = self.gaussian(h).chunk(2, dim=1)
        return ModelOutput(embedding=mean, log_covariance=log_var.clamp(max=_LARGEST_LOG_VARIANCE))


class Decoder(BaseDecoder):
    """`dense` on the latents and the conditions, then `tail`, which gives rows of `shape`."""

    def __init__(
        self, network: Network, dense: Dense, tail: nn.Module, shape: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.network = network
        self.dense = dense
        self.tail = tail
        self.shape = tuple(shape)

    @property
    def head(self) -> nn.Linear | None:
        """The last layer if it is linear: the output is then `head(hidden(z, conditions))`."""
        return self.tail if isinstance(self.tail, nn.Linear) else None

    def hidden(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The output of the last fully connected hidden layer, (rows, units)."""
        return self.dense(_join(z, conditions))

    def forward(self, z: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        output = self.tail(self.hidden(z, conditions))
        if output.shape[1:] != self.shape:
            output = output.reshape(-1, *self.shape)
        return ModelOutput(reconstruction=output)


def with_output(tail: nn.Module, output: Output, shape: tuple[int, ...]) -> nn.Module:
    """`tail`, followed by a sigmoid where `output` asks for one: `auto` does for images."""
    if output == "linear" or (output == "auto" and len(shape) != 3):
        return tail
    squashed = nn.Sequential(tail, nn.Sigmoid())
    if len(shape) == 3:
        start_at_mean(squashed, torch.full(shape, _DARK))
    return squashed


@torch.no_grad()
def start_at_mean(decoder: nn.Module, mean: Tensor) -> None:
    """Set the last bias of a decoder that ends in a sigmoid, so that it starts near the row `mean`.

    From mid-grey, the squared error on a plain background drives the sigmoid so far into
    saturation that no gradient is left, and the model draws blank images for good.
    """
    modules = list(decoder.modules())
    layers = [m for m in modules if isinstance(m, nn.Linear | nn.Conv2d | nn.ConvTranspose2d)]
    bias = layers[-1].bias if layers and isinstance(modules[-1], nn.Sigmoid) else None
    if bias is not None and len(bias) in (len(mean), mean.numel()):
        bias.copy_(mean.reshape(len(bias), -1).mean(dim=1).logit(eps=0.02))


def image_shape(network: Network, shape: tuple[int, ...]) -> tuple[int, int, int]:
    """(channels, height, width), or an error where a network for images meets other data.

    Parameters
    ----------
    network, shape : Network and tuple of int
        The network, and the shape of a row.
    """
    if len(shape) != 3:
        raise ConfigError(
            f"{network.name!r} is for images, and the data has rows of shape "
            f"{tuple(shape)}. Use the network 'mlp'.",
            path="network.name",
        )
    return shape[0], shape[1], shape[2]


def _join(h: Tensor, conditions: Tensor | None) -> Tensor:
    return h if conditions is None else torch.cat([h, conditions], dim=1)


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest variances of some rows, and their axes as columns.

    Parameters
    ----------
    rows, count : Tensor and int
        (rows, columns), and the most axes to give.
    """
    rank = min(count + 16, *rows.shape)
    _, singular, axes = torch.svd_lowrank(rows - rows.mean(dim=0), rank, niter=3)
    return singular[:count].square() / len(rows), axes[:, :count]
