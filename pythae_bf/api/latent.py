"""The one view of a trained model that evaluation uses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pythae_bf.api.arrays import FloatArray
from pythae_bf.api.imputation import impute
from pythae_bf.api.rows import Rows
from pythae_bf.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Posterior:
    """What the encoder says of a batch.

    Parameters
    ----------
    mean : Tensor of shape (rows, latents)
        The posterior means.
    sd : Tensor of shape (rows, latents), default=None
        The standard deviations. None for a deterministic encoder.
    kl : Tensor of shape (rows, latents), default=None
        The KL from the prior. None where it does not split by latent, or was not trained for.
    """

    mean: Tensor
    sd: Tensor | None = None
    kl: Tensor | None = None


@dataclass(frozen=True)
class Codes:
    """The posteriors of many rows, as arrays.

    Parameters
    ----------
    mean, sd, kl : ndarray of shape (rows, latents)
        As in `Posterior`, so `sd` and `kl` may be None.
    origin, unit : ndarray of shape (latents,)
        Where each latent lives: 0 and 1 under a standard normal prior, and otherwise the mean and
        standard deviation of the codes.
    """

    mean: FloatArray
    sd: FloatArray | None
    kl: FloatArray | None
    origin: FloatArray
    unit: FloatArray


@dataclass(frozen=True)
class LinearHead:
    """A decoder split at its last layer: `decode(z, c) == hidden(z, c) @ weight.T + bias`.

    Parameters
    ----------
    hidden : callable
        From latents and conditions to the last layer's input, (rows, units).
    weight, bias : Tensor of shape (features, units) and (features,)
        The last layer.
    """

    hidden: Callable[[Tensor, Tensor | None], Tensor]
    weight: Tensor
    bias: Tensor


class LatentModel(ABC):
    """A trained model, frozen: a deterministic encoder and decoder that track no gradients.

    Any point of R^latent_dim can be decoded; an adapter maps it onto the model's own space.
    """

    latent_dim: int
    input_shape: tuple[int, ...]
    device: str = "cpu"
    has_decoder: bool = True
    conditional_decoder: bool = True
    """Whether conditions, where the model has any, reach the decoder."""
    standard_prior: bool = True
    """Whether the codes are meant to follow a standard normal distribution."""
    own_prior: bool = False
    """Whether `sample_prior` draws from another distribution than N(0, I)."""
    log_linear: tuple[int, ...] = ()
    """The features whose expected value is the exponential of a straight line in the latents."""
    fixed_axes: str = ""
    """Why its latent space cannot be rotated, as a clause. Empty if it can."""
    prior_rotation: FloatArray | None = None
    """For a model that was rotated: its prior is that of this matrix times N(0, I)."""
    notes: tuple[str, ...] = ()
    """What this view approximates, in sentences for the report."""

    @abstractmethod
    def encode(self, x: Tensor, conditions: Tensor | None = None) -> Posterior:
        """The posterior of each row.

        Parameters
        ----------
        x : Tensor of shape (rows, *input_shape)
            Rows in the model's units.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """

    @abstractmethod
    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The expected row for `z`, in the model's units, flattened to (rows, features).

        Parameters
        ----------
        z : Tensor of shape (rows, latent_dim)
            Points of the latent space.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """

    def expected_rows(self, z: Tensor, rows: Rows) -> Tensor:
        """As `decode`, given what the model takes as known of each row, such as its size factor.

        Parameters
        ----------
        z : Tensor of shape (rows, latent_dim)
            Points of the latent space.
        rows : Rows
            The row that each stands for.
        """
        return self.decode(z, self.conditions(rows))

    def sample_prior(
        self, count: int, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> FloatArray:
        """Draws from the prior, (count, latent_dim).

        Parameters
        ----------
        count : int
            How many.
        rng : np.random.Generator
            The only source of chance.
        conditions : Tensor of shape (count, condition_dim), default=None
            For a conditional model.
        """
        if not self.standard_prior:
            raise UserError(
                "This model's latents do not follow a standard normal prior. To generate rows, use "
                "one of Pythae's samplers on the result of model()."
            )
        draws = rng.standard_normal((count, self.latent_dim))
        return draws if self.prior_rotation is None else draws @ self.prior_rotation.T

    def simulate(
        self, z: Tensor, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> Tensor:
        """As `decode`, but one draw from the likelihood in place of its mean.

        Parameters
        ----------
        z : Tensor of shape (rows, latent_dim)
            Points of the latent space.
        rng : np.random.Generator
            The only source of chance.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """
        raise UserError(
            "Only a BaseVAE has a likelihood to draw from. Leave out the argument noise."
        )

    def linear_head(self) -> LinearHead | None:
        """The decoder's split, where it ends in a linear layer."""
        return None

    def tensor(self, array: Any) -> Tensor:
        """A float32 copy of `array` on the model's device.

        Parameters
        ----------
        array : array-like
            Numbers of any shape.
        """
        import torch

        return torch.from_numpy(np.array(array, dtype=np.float32)).to(self.device)

    def conditions(self, rows: Rows) -> Tensor | None:
        """The conditions of `rows` as `encode` and `decode` take them.

        Parameters
        ----------
        rows : Rows
            Without conditions, they give None.
        """
        return None if rows.conditions is None else self.tensor(rows.conditions)

    def codes(self, rows: Rows) -> Codes:
        """Encode any number of rows, a chunk at a time, each from its observed cells alone.

        Parameters
        ----------
        rows : Rows
            The rows, which may be read lazily.
        """
        # Filled in place: small pieces kept among a chunk's large ones would fragment the heap.
        parts: dict[str, Any] = {}
        start = 0
        for chunk in rows.chunks():
            posterior, place = self._encode_chunk(chunk), slice(start, start := start + len(chunk))
            for name in ("mean", "sd", "kl"):
                if (piece := getattr(posterior, name)) is None:
                    parts[name] = None
                    continue
                piece = piece.detach().cpu().numpy()
                if name not in parts:
                    parts[name] = np.empty((len(rows), *piece.shape[1:]), piece.dtype)
                if parts[name] is not None:
                    parts[name][place] = piece
        mean = parts["mean"]
        if self.standard_prior:
            origin, unit = np.zeros(self.latent_dim), np.ones(self.latent_dim)
        else:
            origin, unit = mean.mean(axis=0), mean.std(axis=0)
        return Codes(mean, parts["sd"], parts["kl"], origin, unit)

    def _encode_chunk(self, rows: Rows) -> Posterior:
        x, conditions = self.tensor(rows.flat()), self.conditions(rows)
        if rows.observed is None:
            return self._encode_whole(x, None, conditions)
        observed = self.tensor(rows.observed).reshape_as(x).bool()

        def reconstruct(filled: Tensor, index: Tensor) -> Tensor:
            own = None if conditions is None else conditions[index]
            return self.decode(self._encode_whole(filled, observed[index], own).mean, own)

        filled = impute(x, observed, reconstruct) if self.has_decoder else x
        return self._encode_whole(filled, observed, conditions)

    def _encode_whole(
        self, x: Tensor, observed: Tensor | None, conditions: Tensor | None
    ) -> Posterior:
        """`encode` for flat rows whose gaps are filled, which an encoder may be told of."""
        return self.encode(x.reshape(-1, *self.input_shape), conditions)


class Adapter(LatentModel):
    """A `LatentModel` for one kind of Pythae model.

    Of the adapters that accept a model, the one with the highest `priority` is used. Built-in
    adapters have priorities below 0.

    Parameters
    ----------
    model : object
        A private copy in evaluation mode, already on `device`.
    input_shape : tuple of int
        The shape of one row.
    device : str, default='cpu'
        Where the model is.
    """

    name: ClassVar[str]
    priority: ClassVar[int] = 0

    def __init__(self, model: Any, input_shape: tuple[int, ...], device: str = "cpu") -> None:
        """`model` is a private copy in evaluation mode, already on `device`."""
        self.model = model
        self.input_shape = input_shape
        self.device = device
        self.latent_dim = model.latent_dim

    @classmethod
    @abstractmethod
    def accepts(cls, model: Any) -> bool:
        """Whether this adapter is right for `model`.

        Parameters
        ----------
        model : object
            Any trained model.
        """
