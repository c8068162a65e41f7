"""Encoders and decoders that are rebuilt from their options, so are never pickled."""

from importlib import import_module
from typing import Any

from pythae_bf.nn.conv import ConvNetwork
from pythae_bf.nn.dense import Dense
from pythae_bf.nn.descriptions import make_descriptions
from pythae_bf.nn.fitted import Affine
from pythae_bf.nn.gcvae import GCVAENetwork
from pythae_bf.nn.mlp import MLPNetwork
from pythae_bf.nn.parts import image_shape, principal_axes
from pythae_bf.nn.pixels import Shrink, pixel_noise
from pythae_bf.nn.resnet import ResNetNetwork

__all__ = [
    "AdditiveNetwork",
    "Affine",
    "ConvNetwork",
    "Dense",
    "GCVAENetwork",
    "MLPNetwork",
    "ResNetNetwork",
    "Shrink",
    "StagedNetwork",
    "image_shape",
    "make_descriptions",
    "pixel_noise",
    "principal_axes",
]

_OF_DEFAULTS = {"AdditiveNetwork": "additive_vae", "StagedNetwork": "staged_vae"}


def __getattr__(name: str) -> Any:
    """The defaults' networks lie in their models' folders, which import this package."""
    if name not in _OF_DEFAULTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"pythae_bf.models.{_OF_DEFAULTS[name]}.networks"), name)
