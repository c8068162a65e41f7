"""Renumbering and flipping a model's latents, so that they mean the same in every seed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pythae_bf.api import (
    Codes,
    FactorSolution,
    FloatArray,
    IntArray,
    LatentModel,
    Posterior,
    Rows,
)
from pythae_bf.api.reparametrised import Reparametrised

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


class AlignedModel(Reparametrised):
    """`model` as seen through `alignment`."""

    def __init__(self, model: LatentModel, alignment: Alignment) -> None:
        super().__init__(model)
        self._alignment = alignment
        self._signs = model.tensor(alignment.signs)
        self._inverse = model.tensor(np.argsort(alignment.order)).long()

    def encode(self, x: Tensor, conditions: Tensor | None = None) -> Posterior:
        own, columns = self.original.encode(x, conditions), self._alignment.columns
        return Posterior(columns(own.mean) * self._signs, columns(own.sd), columns(own.kl))

    def codes(self, rows: Rows) -> Codes:
        return self._alignment.codes(self.original.codes(rows))

    def sample_prior(
        self, count: int, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> FloatArray:
        z = self.original.sample_prior(count, rng, conditions)
        is_symmetric = not self.own_prior and self.original.prior_rotation is None
        return z if is_symmetric else self._alignment.columns(z) * self._alignment.signs

    def to_original(self, z: Tensor) -> Tensor:
        return (z * self._signs).index_select(1, self._inverse)
