"""Pythae's own ResNets, by name."""

from pythae.models import BaseAEConfig
from pythae.models.nn.benchmarks import celeba, cifar, mnist
from torch import nn

from pythae_bf.api import Network
from pythae_bf.errors import ConfigError
from pythae_bf.nn.parts import image_shape

_PAIRS = {
    (1, 28, 28): (mnist.Encoder_ResNet_VAE_MNIST, mnist.Decoder_ResNet_AE_MNIST),
    (3, 32, 32): (cifar.Encoder_ResNet_VAE_CIFAR, cifar.Decoder_ResNet_AE_CIFAR),
    (3, 64, 64): (celeba.Encoder_ResNet_VAE_CELEBA, celeba.Decoder_ResNet_AE_CELEBA),
}


class ResNetNetwork(Network):
    """Pythae's ResNets for MNIST (1 x 28 x 28), CIFAR (3 x 32 x 32) and CelebA (3 x 64 x 64)."""

    name = "resnet"

    def encoder(self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0) -> nn.Module:
        return self._build(0, shape, latent_dim, condition_dim)

    def decoder(self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0) -> nn.Module:
        return self._build(1, shape, latent_dim, condition_dim)

    def _build(
        self, half: int, shape: tuple[int, ...], latent_dim: int, condition_dim: int
    ) -> nn.Module:
        pair = _PAIRS.get(image_shape(self, shape))
        if pair is None:
            raise ConfigError(
                "Pythae's ResNets take images of shape "
                f"{' or '.join(map(str, _PAIRS))}, and these are {tuple(shape)}. "
                "Resize the images, or use the network 'conv', which takes any size.",
                path="network.name",
            )
        if condition_dim:
            raise ConfigError(
                "Pythae's ResNets take no conditions. Use the network 'conv'.",
                path="network.name",
            )
        module = pair[half](BaseAEConfig(input_dim=shape, latent_dim=latent_dim))
        module.network = self
        return module
