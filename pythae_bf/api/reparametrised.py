"""The base of the views that give a model other latents and the same decoder."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pythae_bf.api.latent import LatentModel, LinearHead
from pythae_bf.api.rows import Rows

if TYPE_CHECKING:
    from torch import Tensor


class Reparametrised(LatentModel):
    """Decodes through `original`. A subclass encodes, and says how its latents map back."""

    def __init__(self, original: LatentModel) -> None:
        self.original = original
        self.latent_dim = original.latent_dim
        self.input_shape = original.input_shape
        self.device = original.device
        self.has_decoder = original.has_decoder
        self.conditional_decoder = original.conditional_decoder
        self.standard_prior = original.standard_prior
        self.own_prior = original.own_prior
        self.log_linear = original.log_linear
        self.fixed_axes = original.fixed_axes
        self.notes = original.notes

    @abstractmethod
    def to_original(self, z: Tensor) -> Tensor:
        """The original's latents for each row of `z`."""

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        return self.original.decode(self.to_original(z), conditions)

    def expected_rows(self, z: Tensor, rows: Rows) -> Tensor:
        return self.original.expected_rows(self.to_original(z), rows)

    def simulate(
        self, z: Tensor, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> Tensor:
        return self.original.simulate(self.to_original(z), rng, conditions)

    def linear_head(self) -> LinearHead | None:
        if (head := self.original.linear_head()) is None:
            return None
        return replace(head, hidden=lambda z, given: head.hidden(self.to_original(z), given))
