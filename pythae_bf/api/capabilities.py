"""What a model can do beyond encoding and decoding. Evaluation asks this, and never its class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pythae_bf.api.arrays import BoolArray, FloatArray, IntArray
from pythae_bf.api.columns import Columns
from pythae_bf.api.rows import Rows


@dataclass(frozen=True)
class FactorSolution:
    """The factors of one sample of rows. Each has a variance of 1."""

    loadings: FloatArray
    """(factors, features): the change in each feature, in the model's units, per sd of a factor."""
    correlations: FloatArray
    """(factors, factors)."""
    determinacy: FloatArray
    """(factors,): the standard deviation of the scores, which are posterior means."""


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
    halves: Sequence[FloatArray] = ()
    """The scores under fits to halves of the rows. A solid factor must then recur in these too."""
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


class Capabilities:
    """Override what the model can do, and give an object of the class to its `ModelSpec`.

    A subclass of the model has the same capabilities, unless its own spec gives others.
    """

    count_option: ClassVar[str | None] = None
    """The option that makes the model fit exactly so many factors. `n_factors` sets it."""
    calibrated: ClassVar[bool] = False
    """Whether each factor has a variance of 1 and the scores are its posterior means. The study
    then reports determinacy, and can give loadings per sd of the factor."""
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

    def null_options(self, model: Any, rows: Rows) -> Mapping[str, Mapping[str, Any]]:
        """Other ``model`` and ``training`` options for the fits to shuffled columns.

        A model that counts its factors would fit none there, and can be made to fit as many as the
        real rows have. It is called before each such fit.

        Parameters
        ----------
        model, rows : object and Rows
            An untrained model, and the real training rows.
        """
        return {}

    def correlations(self, model: Any) -> FloatArray | None:
        """The factors' own correlations, (latents, latents), reported in place of the scores'.

        Parameters
        ----------
        model : object
            A trained seed. The result has its order of latents, and NaN for one that is unused.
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

    def refit(
        self,
        model: Any,
        rows: Rows,
        samples: Sequence[IntArray],
        start: FloatArray,
        straight: BoolArray,
    ) -> Sequence[FactorSolution] | None:
        """The same factors fitted anew to each sample, in any order and sign, for the intervals.

        It may raise `Skipped`, with a clause that says why there are none.

        Parameters
        ----------
        model, rows : object and Rows
            The reference seed, and training rows.
        samples : sequence of ndarray
            Positions in `rows`. The first sample has all rows, and each other lacks a few.
        start : ndarray of shape (factors, features)
            The loadings that the study found, which say how many factors to fit and which.
        straight : ndarray of shape (features,)
            The features that follow straight lines, and are no copy or total of others.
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
        flags = ("count_option", "calibrated", "encodes_gaps", "linear_links")
        methods = ("null_options", "correlations", "count", "refit", "diagnose", "methods")
        own = [m for m in methods if getattr(type(self), m) is not getattr(Capabilities, m)]
        return [flag for flag in flags if getattr(self, flag)] + own
