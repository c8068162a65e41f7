"""The adapter for any model that has an encoder. The others build on it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters.adapting import probe_conditions, probe_rows
from pythae_bf.adapters.linear_head import find_linear_head
from pythae_bf.api import Adapter, LinearHead, Posterior
from pythae_bf.errors import CheckpointError

DRAWS = "The networks draw random numbers even in evaluation mode, so a fixed random seed is used."


class EncoderDecoder(Adapter):
    """Calls a model's encoder and decoder directly, since Pythae's `embed` and `forward` sample.

    A subclass says what the encoder's output means (`posterior`), and how a point of R^latent_dim
    becomes the decoder's input (`to_decoder`).
    """

    def __init__(self, model: Any, input_shape: tuple[int, ...], device: str = "cpu") -> None:
        # Not the base constructor: with custom networks, the config's latent_dim may be wrong.
        self.model, self.input_shape, self.device = model, input_shape, device
        self.has_decoder = isinstance(getattr(model, "decoder", None), nn.Module)
        self._draws = False
        x = probe_rows(self)
        conditions = probe_conditions(self, len(x))
        state = torch.get_rng_state()
        self.probed = self._run(model.encoder, x, conditions)
        if not isinstance(self.probed, Mapping) or "embedding" not in self.probed:
            raise CheckpointError(
                f"The encoder of {type(model).__name__} returns no 'embedding'. Return a "
                "ModelOutput that has one, or register an Adapter for this model."
            )
        self.code_shape = tuple(self.probed["embedding"].shape[1:])
        self.latent_dim = math.prod(self.code_shape)
        self.set_up()
        if self.latent_dim != max(self.code_shape, default=1):
            self.note(
                f"The encoder gives a grid of shape {self.code_shape}, and each entry counts as "
                "one latent."
            )
        if self.has_decoder:
            self.decode(self.encode(x, conditions).mean, conditions)
        if not torch.equal(state, torch.get_rng_state()):
            self._draws = True
            self.note(DRAWS)

    def set_up(self) -> None:
        """Settle what depends on the model. `probed` is the encoder's output for a few rows."""

    def posterior(self, encoded: Mapping[str, Tensor]) -> Posterior:
        """The posterior that the encoder's output stands for.

        Parameters
        ----------
        encoded : mapping
            The encoder's output, flattened to (rows, values).
        """
        return Posterior(encoded["embedding"])

    def to_decoder(self, z: Tensor) -> Tensor:
        """The decoder's input for some latents.

        Parameters
        ----------
        z : Tensor
            (rows, *code_shape).
        """
        return z

    def note(self, sentence: str) -> None:
        """Say how the model was read.

        Parameters
        ----------
        sentence : str
            It is shown in the report.
        """
        self.notes = (*self.notes, sentence)

    def encode(self, x: Tensor, conditions: Tensor | None = None) -> Posterior:
        encoded = self._run(self.model.encoder, x.reshape(len(x), *self.input_shape), conditions)
        parts = [key for key in ("embedding", "log_covariance") if encoded.get(key) is not None]
        return self.posterior({key: encoded[key].reshape(len(encoded[key]), -1) for key in parts})

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        with self._quietly():
            given = self.to_decoder(z.reshape(len(z), *self.code_shape))
        return self._run(self.model.decoder, given, conditions)["reconstruction"].flatten(1)

    def linear_head(self) -> LinearHead | None:
        if not self.has_decoder:
            return None
        x = probe_rows(self)
        conditions = probe_conditions(self, len(x))
        z = self.encode(x, conditions).mean
        return find_linear_head(self.model.decoder, self.decode, z, conditions)

    def _run(self, network: nn.Module, values: Tensor, conditions: Tensor | None) -> Any:
        with self._quietly():
            return network(values) if conditions is None else network(values, conditions)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        with torch.no_grad(), private_rng(0) if self._draws else nullcontext():
            yield
