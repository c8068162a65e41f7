"""Alignment by unbalanced optimal transport (Chizat et al., 2018), as solved by POT."""

from importlib.util import find_spec
from types import ModuleType
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from pythae_bf.api import Aligner, FloatArray, Latents, hookimpl, import_extra, row_correlations

_ITERATIONS = 500


class Transport(Aligner):
    """Matches latents by their features, their scores and their strength, with optimal transport.

    A latent's mass is the norm of its row in the association matrix. Moving mass costs
    -log likeness, where likeness = (correlation of the rows)^(1 - w) |correlation of the scores|^w.
    The transport is unbalanced: mass may appear or vanish, at a price in Kullback-Leibler
    divergence, so a latent can split, merge or have no partner. The pairs are those that carry
    the most mass, one to one.
    """

    name = "ot"

    rho: float = Field(0.5, ge=0, le=1)
    """Mass moves only between latents whose likeness is above this."""
    score_weight: float = Field(0.5, ge=0, le=1)
    """The w in the likeness: 0 compares features alone, as `gas` does, and 1 scores alone."""
    mass_penalty: float = Field(0.1, ge=0.01, le=100)
    """The cost of creating or losing mass. The higher it is, the more a latent's strength
    counts."""

    @model_validator(mode="after")
    def _has_its_solver(self) -> Self:
        # Report a missing library before training, without the second that importing it takes.
        if find_spec("ot") is None:
            _pot()
        return self

    def match(self, reference: Latents, other: Latents) -> list[tuple[int, int]]:
        from scipy.optimize import linear_sum_assignment

        plan = self.plan(reference, other)
        pairs = zip(*linear_sum_assignment(plan, maximize=True), strict=True)
        return [(int(row), int(column)) for row, column in pairs if plan[row, column] > 0]

    def plan(self, reference: Latents, other: Latents) -> FloatArray:
        """The mass that goes from each latent of `reference` to each of `other`.

        A row with two large entries is a latent that `other` splits, and such a column one that it
        merges. Each seed's strongest latent has a mass of 1.
        """
        likeness = self._likeness(reference, other)
        allowed, plan = likeness > self.rho, np.zeros(likeness.shape)
        if not allowed.any():
            return plan
        rows, columns = allowed.any(axis=1), allowed.any(axis=0)
        cost = np.where(allowed, -np.log(np.where(allowed, likeness, 1)), np.inf)
        plan[np.ix_(rows, columns)] = _pot().unbalanced.mm_unbalanced(
            _masses(reference)[rows],
            _masses(other)[columns],
            cost[np.ix_(rows, columns)],
            reg_m=self.mass_penalty,
            div="kl",
            numItermax=_ITERATIONS,
            stopThr=1e-7,
        )
        # Two latents that are alike and both left over still match, however little they carry.
        return np.where(allowed, np.maximum(plan, 1e-12 * likeness), 0)

    def _likeness(self, reference: Latents, other: Latents) -> FloatArray:
        """A constant row is like nothing. Constant scores say nothing, and the features decide."""
        features = np.nan_to_num(row_correlations(reference.matrix, other.matrix)).clip(min=0)
        scores = np.abs(row_correlations(reference.codes.T, other.codes.T))
        scores = np.where(np.isnan(scores), features, scores)
        return features ** (1 - self.score_weight) * scores**self.score_weight


def _masses(latents: Latents) -> FloatArray:
    scaled = latents.matrix / (np.abs(latents.matrix).max() or 1)
    norms = np.linalg.norm(scaled, axis=1)
    return np.maximum(norms / (norms.max() or 1), 1e-6)


def _pot() -> ModuleType:
    return import_extra("ot", "ot", "The aligner ot")


@hookimpl
def register_aligners() -> list[type[Aligner]]:
    return [Transport]
