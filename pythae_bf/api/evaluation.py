"""Evaluators: what they are given and what they return."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from pythae_bf.api.arrays import FloatArray
from pythae_bf.api.component import Component
from pythae_bf.api.latent import Codes, LatentModel
from pythae_bf.api.rows import Rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Need = Literal["decoder", "variances", "kl", "factors", "factor_sampler", "several_seeds"]


class Skipped(Exception):
    """Raised by an evaluator that does not apply. The message is the reason that users see."""


@dataclass(frozen=True)
class Seed:
    """One trained model, with the rows to evaluate it on and their codes.

    Parameters
    ----------
    model : LatentModel
        The model, frozen.
    rows : Rows
        The same for every seed and in random order, so `rows.take(slice(n))` is a fair sample.
    codes : Codes
        The posteriors of `rows`.
    rng : np.random.Generator
        Draw random numbers from this alone.
    """

    model: LatentModel
    rows: Rows
    codes: Codes
    rng: np.random.Generator

    @classmethod
    def of(cls, model: LatentModel, rows: Rows, random_seed: int = 0) -> Seed:
        """Encode `rows` with `model`, for calling an evaluator by hand.

        Parameters
        ----------
        model : LatentModel
            The model, as `pythae_bf.checkpoints.adapt` gives it.
        rows : Rows
            The rows to evaluate on.
        random_seed : int, default=0
            Seeds `rng`.
        """
        return cls(model, rows, model.codes(rows), np.random.default_rng(random_seed))


@dataclass(frozen=True)
class AlignedSeeds:
    """All seeds of a study, with latent k the same latent in each.

    Parameters
    ----------
    rows : Rows
        The rows that every seed was evaluated on.
    codes : Sequence[Codes]
        Each seed's posteriors of `rows`.
    matrices : Mapping[str, ndarray]
        By label, each evaluator's association matrix, (latents, features), averaged over seeds.
    informative : Sequence[int]
        The informative latents, counted from 0.
    reference : int
        The position in `codes` of the seed that the others were aligned to.
    rng : np.random.Generator
        Draw random numbers from this alone.
    """

    rows: Rows
    codes: Sequence[Codes]
    matrices: Mapping[str, FloatArray]
    informative: Sequence[int]
    reference: int
    rng: np.random.Generator


@dataclass(frozen=True)
class Evaluation:
    """What an evaluator found. Every part is optional.

    Scores, matrices and tables are averaged over seeds. Figures and details are kept from the
    reference seed.

    Parameters
    ----------
    scores : Mapping[str, float], default={}
        Single numbers, by name.
    matrix : ndarray of shape (latents, features), default=None
        How strongly each latent is tied to each feature. No entry is below 0.
    condition_rows : Mapping[str, ndarray], default={}
        A row like those of `matrix` for each condition. No part of alignment or of LSSI.
    tables : Mapping[str, pd.DataFrame], default={}
        Other labelled matrices of numbers. Label latents `z1`, `z2`, ..., and the table follows
        the names and signs that a user gives them.
    figures : Mapping[str, Figure], default={}
        Figures for the report, by title.
    details : mapping, default={}
        Settings chosen while running, and how it converged. Plain JSON values.
    warnings : Sequence[str], default=()
        Sentences for the user.
    """

    scores: Mapping[str, float] = field(default_factory=dict)
    matrix: FloatArray | None = None
    condition_rows: Mapping[str, FloatArray] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()


class Evaluator(Component):
    """Measures a trained model. Override `evaluate`, `evaluate_seeds` or both.

    A study skips an evaluator whose `needs` it cannot meet, and says why.
    """

    title: ClassVar[str] = ""
    """The heading in the report, where `name` is not a good one."""
    needs: ClassVar[tuple[Need, ...]] = ()
    signed_tables: ClassVar[tuple[str | tuple[str, str], ...] | None] = None
    """The titles of the tables whose cells change sign with their latents, or (title, column) where
    only some columns do. With None, a flip leaves the tables as they are, and warns of that."""

    def evaluate(self, seed: Seed) -> Evaluation:
        """Measure one seed.

        Parameters
        ----------
        seed : Seed
            The model, with the rows and their codes.
        """
        return Evaluation()

    def evaluate_seeds(self, seeds: AlignedSeeds) -> Evaluation:
        """Measure all seeds together, after `evaluate` has run on each.

        Parameters
        ----------
        seeds : AlignedSeeds
            The codes and matrices of all seeds, aligned.
        """
        return Evaluation()
