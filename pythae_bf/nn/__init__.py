"""Encoders and decoders that are rebuilt from their options, so are never pickled."""

from pythae_bf.nn.additive import AdditiveNetwork
from pythae_bf.nn.conv import ConvNetwork
from pythae_bf.nn.gcvae import GCVAENetwork
from pythae_bf.nn.mlp import MLPNetwork
from pythae_bf.nn.resnet import ResNetNetwork
from pythae_bf.nn.staged import StagedNetwork

__all__ = [
    "AdditiveNetwork",
    "ConvNetwork",
    "GCVAENetwork",
    "MLPNetwork",
    "ResNetNetwork",
    "StagedNetwork",
]
