"""What a model can do beyond encoding and decoding. Evaluation asks this, and never its class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from pythae_bf.api.arrays import FloatArray, IntArray
from pythae_bf.api.columns import Columns
from pythae_bf.api.rows import Rows


@dataclass(frozen=True)
class FactorSolution:
    """A model's own account of its factors, each of which has a variance of 1."""

    loadings: FloatArray
    """(factors, features): the standardised pattern, in sds of a feature per sd of a factor."""
    correlations: FloatArray
    """(factors, factors)."""
    curved: FloatArray | None = None
    """(factors, features): the share of each feature's variance that curves add to its line."""
    general: Sequence[int] = ()
    """The positions of any general factors."""
    rows: int | None = None
    """How many rows it was fitted to, if those were a sample."""

    def padded(self, latents: int) -> Self:
        """With further factors that have no loadings.

        Parameters
        ----------
        latents : int
            How many there are to be in all.
        """
        more, correlations = [(0, latents - len(self.loadings)), (0, 0)], np.eye(latents)
        correlations[: len(self.loadings), : len(self.loadings)] = self.correlations
        curved = None if self.curved is None else np.pad(self.curved, more)
        loadings = np.pad(self.loadings, more)
        return replace(self, loadings=loadings, correlations=correlations, curved=curved)


@dataclass(frozen=True)
class FactorCounts:
    """Every number of factors that some rows support."""

    positions: IntArray
    """Those of the rows that have scores here."""
    scores: Mapping[str, FloatArray]
    """For each criterion of counting, such as "Kaiser", the scores: (positions, its factors)."""
    chosen: str
    """The criterion that the model follows where it is not told the number."""
    scree: tuple[FloatArray, FloatArray] | None = None
    """Falling eigenvalues, and what noise would reach at each."""
    values: FloatArray | None = None
    """(positions, features), if the rows were transformed first. A column left out holds 0."""


@dataclass(frozen=True)
class Findings:
    """What a study has found with a model."""

    rows: Rows
    """Training rows."""
    scores: FloatArray
    """(rows, factors): those of the reference seed, on the factors that are reported."""
    verdicts: Sequence[str]
    """One for each of those factors, which are called z1, z2, ... in this order."""
    in_use: Sequence[int]
    """How many latents each seed uses."""
    relative_error: float | None
    """The reconstruction error, as a share of that of the column means."""
    counts: FactorCounts | None
    """What `Capabilities.count` gave."""
    training_rows: int = 0
    """How many rows the reference seed was trained on. `rows` may be a sample of them."""


class Capabilities:
    """Override what the model can do, and give an object of the class to its `ModelSpec`.

    A subclass of the model has the same capabilities, unless its own spec gives others.
    """

    count_option: ClassVar[str | None] = None
    """The option that makes the model fit exactly so many factors. `n_factors` sets it."""
    calibrated: ClassVar[bool] = False
    """Whether each factor has a variance of 1 and the scores are its posterior means. The study
    then reports determinacy."""
    cross_fitted: ClassVar[bool] = False
    """Whether a run's first seed gets all rows, and each other seed a half. See `resample`."""
    pins_axes: ClassVar[bool] = False
    """Whether it chooses its axes by a criterion of its own, so that no rotation is suggested."""
    takes_weights: ClassVar[bool] = False
    """Whether it follows the sampling weights in `rows.design`."""
    data_options: ClassVar[Mapping[str, Any]] = {}
    """Defaults for the config's data section in a run of this model alone."""
    encodes_gaps: ClassVar[bool] = False
    """Whether the encoder leaves missing cells out, where others are given them filled in."""
    linear_links: ClassVar[bool] = False
    """Whether items and counts follow straight lines on the scale of their link functions."""
    loss_levels_off: ClassVar[bool] = True
    """Whether a reconstruction term that still falls at the end means too little training."""
    no_factors: ClassVar[str] = ""
    """What to tell a user when no latent is in use, if that is a finding and no collapse."""
    citation: ClassVar[str] = ""
    """Such as "Lang et al., 2026"."""
    references: ClassVar[Mapping[str, str]] = {}
    """The full reference for each citation in `citation`, `methods` and `refit_method`."""
    refit_method: ClassVar[str] = "the model's own fit"
    """What `refit` does, as it follows "come from" in the methods paragraph."""

    def feature_types(self, config: Any, columns: Columns) -> tuple[str, ...] | None:
        """Each feature's type, if the model chooses types in its own way. Called before training.

        Parameters
        ----------
        config, columns : object and Columns
            The model's config, and the facts of the features.
        """
        return None

    def measures_columns(self, config: Any) -> bool:
        """Whether the model itself measures what its types need, and so takes no `training_data`.

        Parameters
        ----------
        config : object
            The model's config.
        """
        return False

    def shared_options(self, model: Any, rows: Rows) -> Mapping[str, Any]:
        """Options of the model that are settled once, on all training rows, before any seed trains.

        A count of factors belongs here, so that all seeds and the fits to shuffled columns have it.

        Parameters
        ----------
        model, rows : object and Rows
            An untrained model, which may be changed, and the training rows.
        """
        return {}

    def solution(self, model: Any) -> FactorSolution | None:
        """The loadings, correlations and shares to report, in place of those of the scores.

        Parameters
        ----------
        model : object
            A trained seed. The factors are its first latents, and any others are unused.
        """
        return None

    def takes_other_data(self, model: Any) -> bool:
        """Whether `encode` may be given data that lacks features, or has new levels of a condition.

        The absent features are then missing cells, and a new level is the mean of the known ones.

        Parameters
        ----------
        model : object
            A trained seed.
        """
        return False

    def shift_of_new_level(self, model: Any, rows: Rows) -> FloatArray | None:
        """What to add to the model's latents for the rows of a new level, such as a new batch.

        Parameters
        ----------
        model, rows : object and Rows
            A trained seed that `takes_other_data`, and those rows in random order.
        """
        return None

    def count(self, model: Any, rows: Rows) -> FactorCounts | None:
        """The numbers of factors that the rows support. It is called once, with the first seed.

        Parameters
        ----------
        model, rows : object and Rows
            A trained seed on the CPU, and training rows in random order.
        """
        return None

    def refit(self, model: Any, rows: Rows, folds: IntArray) -> Sequence[FactorSolution] | None:
        """The `solution` fitted anew without each fold in turn, in any order and sign of factors.

        The intervals come from these. It may raise `Skipped`, with a clause that says why not.

        Parameters
        ----------
        model, rows : object and Rows
            The reference seed, and the rows that it was trained on.
        folds : ndarray of shape (rows,)
            Each row's fold, numbered from 0.
        """
        return None

    def diagnose(self, model: Any, findings: Findings) -> Sequence[str]:
        """Warnings for the user, in whole sentences. It is called once the seeds are judged.

        Parameters
        ----------
        model, findings : object and Findings
            The reference seed, and what was found.
        """
        return ()

    def methods(self, model: Any, findings: Findings) -> str:
        """The sentences on the model in a paper's methods paragraph, in place of its bare name.

        Parameters
        ----------
        model, findings : object and Findings
            The reference seed, and what was found.
        """
        return ""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def offered(self) -> list[str]:
        """The names of the flags that are set and of the methods that are overridden."""
        flags = ["count_option", "calibrated", "encodes_gaps", "linear_links"]
        flags += ["cross_fitted", "takes_weights"]
        methods = ("shared_options", "solution", "count", "refit", "diagnose", "methods")
        own = [m for m in methods if getattr(type(self), m) is not getattr(Capabilities, m)]
        return [flag for flag in flags if getattr(self, flag)] + own
