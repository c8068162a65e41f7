"""Renumbering and flipping a model's latents, so that they mean the same in every seed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pythae_bf.api import (
    Codes,
    FactorSolution,
    FloatArray,
    IntArray,
    LatentModel,
    LinearHead,
    Posterior,
    Rows,
)

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Alignment:
    """Latent k of the run is `signs[k]` times latent `order[k]` of the model."""

    order: IntArray
    signs: IntArray

    @classmethod
    def identity(cls, latent_dim: int) -> Alignment:
        return cls(np.arange(latent_dim), np.ones(latent_dim, dtype=int))

    def solution(self, own: FactorSolution) -> FactorSolution:
        """A model's own solution, with a row for every latent, in the new order."""
        return FactorSolution(
            own.loadings[self.order] * self.signs[:, None],
            own.correlations[np.ix_(self.order, self.order)] * np.outer(self.signs, self.signs),
            None if own.curved is None else own.curved[self.order],
            np.flatnonzero(np.isin(self.order, own.general)).tolist(),
        )

    def then(self, after: Alignment) -> Alignment:
        """This alignment, followed by `after`."""
        return Alignment(self.order[after.order], self.signs[after.order] * after.signs)

    def codes(self, codes: Codes) -> Codes:
        signs = self.signs.astype(codes.mean.dtype)
        return Codes(
            mean=codes.mean[:, self.order] * signs,
            sd=self.columns(codes.sd),
            kl=self.columns(codes.kl),
            origin=codes.origin[self.order] * signs,
            unit=codes.unit[self.order],
        )

    def columns(self, values: Any) -> Any:
        """Reorder the last axis of something that has no sign, if it is there."""
        return None if values is None else values[..., self.order.tolist()]


class AlignedModel(LatentModel):
    """`model` as seen through `alignment`."""

    def __init__(self, model: LatentModel, alignment: Alignment) -> None:
        self.latent_dim = model.latent_dim
        self.input_shape = model.input_shape
        self.device = model.device
        self.has_decoder = model.has_decoder
        self.conditional_decoder = model.conditional_decoder
        self.standard_prior = model.standard_prior
        self.own_prior = model.own_prior
        self.notes = model.notes
        self._model = model
        self._alignment = alignment
        self._signs = model.tensor(alignment.signs)
        self._inverse = model.tensor(np.argsort(alignment.order)).long()

    def encode(self, x: Tensor, conditions: Tensor | None = None) -> Posterior:
        own, columns = self._model.encode(x, conditions), self._alignment.columns
        return Posterior(columns(own.mean) * self._signs, columns(own.sd), columns(own.kl))

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        return self._model.decode(self._own(z), conditions)

    def expected_rows(self, z: Tensor, rows: Rows) -> Tensor:
        return self._model.expected_rows(self._own(z), rows)

    def codes(self, rows: Rows) -> Codes:
        return self._alignment.codes(self._model.codes(rows))

    def sample_prior(
        self, count: int, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> FloatArray:
        z = self._model.sample_prior(count, rng, conditions)
        return self._alignment.columns(z) * self._alignment.signs if self.own_prior else z

    def simulate(
        self, z: Tensor, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> Tensor:
        return self._model.simulate(self._own(z), rng, conditions)

    def linear_head(self) -> LinearHead | None:
        head = self._model.linear_head()
        if head is None:
            return None
        return replace(head, hidden=lambda z, conditions: head.hidden(self._own(z), conditions))

    def _own(self, z: Tensor) -> Tensor:
        return (z * self._signs).index_select(1, self._inverse)
