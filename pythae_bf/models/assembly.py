"""Putting any Pythae model on one of our networks."""

from typing import Any

from pythae.models import SVAE, VAMP, BaseAE
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn

from pythae_bf.api import Network
from pythae_bf.errors import PluginError
from pythae_bf.models.config import decoder_takes_conditions
from pythae_bf.models.observation import observation_model
from pythae_bf.nn import ConvNetwork, MLPNetwork


def default_network(shape: tuple[int, ...], reconstruction_loss: str = "mse") -> Network:
    """Convolutions for images, and an MLP for anything else."""
    if len(shape) == 3:
        return ConvNetwork()
    return MLPNetwork(output="sigmoid" if reconstruction_loss == "bce" else "auto")


def new_networks(
    network: Network, config: Any, encoder: Any = None, decoder: Any = None
) -> tuple[Any, Any]:
    """The halves that are not given, with a decoder that has the outputs of the likelihoods."""
    shape = outputs = tuple(config.input_dim)
    if observation := observation_model(config):
        outputs = observation.output_shape
        if not observation.gaussian and getattr(network, "output", None) == "auto":
            network = network.model_copy(update={"output": "linear"})
    latents, conditions = config.latent_dim, getattr(config, "condition_dim", 0)
    decoded = conditions if decoder_takes_conditions(config) else 0
    return (
        network.encoder(shape, latents, conditions) if encoder is None else encoder,
        network.decoder(outputs, latents, decoded) if decoder is None else decoder,
    )


def assemble(model_class: type[BaseAE], config: Any, network: Network) -> Any:
    """A new model on new networks, each of which remembers `network` so that it can be saved."""
    encoder, decoder = new_networks(network, config)
    if not (isinstance(encoder, BaseEncoder) and isinstance(decoder, BaseDecoder)):
        raise PluginError(
            f"The network {network.name!r} must build subclasses of BaseEncoder and BaseDecoder, "
            "from pythae.models.nn."
        )
    riemannian = getattr(config, "posterior_distribution", "") == "riemannian_normal"
    if issubclass(model_class, SVAE) or riemannian:
        encoder = _Concentrated(encoder)
    encoder.network = decoder.network = network
    model = model_class(config, encoder=encoder, decoder=decoder)
    if isinstance(model, VAMP) and len(config.input_dim) != 3:
        # Pythae clips the pseudo-inputs to [0, 1], and half of a standardised table is negative.
        model.pseudo_inputs[-1] = nn.Identity()
    return model


class _Concentrated(BaseEncoder):
    """Turns a Gaussian encoder into one with a single spread per row."""

    def __init__(self, gaussian: nn.Module) -> None:
        super().__init__()
        self.gaussian = gaussian

    def forward(self, x: Tensor) -> ModelOutput:
        output = self.gaussian(x)
        spread = output.log_covariance.mean(dim=1, keepdim=True)
        return ModelOutput(embedding=output.embedding, log_concentration=spread)
