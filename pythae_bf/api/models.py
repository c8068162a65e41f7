"""How models and networks are described to the registry."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pythae_bf.api.capabilities import Capabilities
from pythae_bf.api.component import Component
from pythae_bf.api.rows import Rows

if TYPE_CHECKING:
    from torch.nn import Module


@dataclass(frozen=True)
class DataShape:
    """The size of the training data.

    Parameters
    ----------
    rows : int
        How many there are.
    shape : tuple of int
        (features,) or (channels, height, width).
    typed : int, default=0
        How many of the features have another type than continuous.
    training : Rows, default=None
        The rows themselves, where a study has them.
    """

    rows: int
    shape: tuple[int, ...]
    typed: int = 0
    training: Rows | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Defaults:
    """Values that are used where the user gives none.

    Parameters
    ----------
    model, network, training : mapping, default={}
        Options for the config sections of these names.
    """

    model: Mapping[str, Any] = field(default_factory=dict)
    network: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelSpec:
    """A Pythae model class with its config class, and optionally how to train it.

    Parameters
    ----------
    model, config : type
        The two classes.
    trainer, trainer_config : type, default=None
        Leave them out unless the model needs its own.
    name : str, default=''
        The name in configs. If empty, the class's name.
    defaults : callable, default=None
        From a `DataShape` to the `Defaults` that suit data of that size.
    capabilities : Capabilities, default=None
        What it can do beyond encoding and decoding. By default, what its nearest registered base
        class can.
    reads_training_data : bool, default=True
        If False, `model_config.training_data` is filled in only where likelihoods need it, which
        spares a pass over wide data.
    default_for : {"table", "image"}, default=None
        The kind of data for which it is trained when no model is named. One model may claim each.
    """

    model: type[Any]
    config: type[Any]
    trainer: type[Any] | None = None
    trainer_config: type[Any] | None = None
    name: str = ""
    defaults: Callable[[DataShape], Defaults] | None = None
    capabilities: Capabilities | None = None
    reads_training_data: bool = True
    default_for: Literal["table", "image"] | None = None

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", self.model.__name__)


class Network(Component):
    """An encoder and a decoder that can be rebuilt from their options, so are never pickled.

    Both follow Pythae: the encoder returns `embedding` and `log_covariance`, and the decoder
    returns `reconstruction`. With `condition_dim` above 0, both take conditions as a second
    argument.
    """

    @abstractmethod
    def encoder(self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0) -> Module:
        """A new encoder.

        Parameters
        ----------
        shape : tuple of int
            The shape of one row.
        latent_dim : int
            How many latents there are.
        condition_dim : int, default=0
            How many columns of conditions there are.
        """

    @abstractmethod
    def decoder(self, shape: tuple[int, ...], latent_dim: int, condition_dim: int = 0) -> Module:
        """A new decoder.

        Parameters
        ----------
        shape : tuple of int
            The shape of one row.
        latent_dim : int
            How many latents there are.
        condition_dim : int, default=0
            How many columns of conditions there are.
        """
