"""What `results.json` holds.

Latents are in the run's order everywhere: row k of any matrix is the latent `z{k+1}`.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    computed_field,
)

from pythae_bf.api import FloatArray
from pythae_bf.notices import Advice, Notice, as_flags

FORMAT_VERSION = 3
"""Every change of the format raises it, and `migrations` converts the earlier ones."""

_LARGE_ARRAY = 50_000
_DIGITS = 7


def _as_stored(value: Any) -> FloatArray:
    """A large array keeps the digits that a float32 model can give, which halves its files."""
    array = np.asarray(value, dtype=np.float64)
    if array.size < _LARGE_ARRAY:
        return array
    size = np.log10(
        np.abs(array), out=np.zeros_like(array), where=np.isfinite(array) & (array != 0)
    )
    scale = 10.0 ** np.clip(_DIGITS - 1 - np.floor(size), 0, 22)  # the powers that are exact
    return np.round(array * scale) / scale


Array = Annotated[
    FloatArray,
    PlainValidator(_as_stored),
    PlainSerializer(lambda value: value.tolist()),
]
"""An array in memory and nested lists in JSON, where NaN is null."""


def _as_notice(value: Any) -> Notice:
    if not isinstance(value, dict):
        return Notice.of(value)
    advice = [Advice(*one) for one in value.get("advice", ())]
    parts = {key: value[key] for key in ("code", "columns", "cells") if key in value}
    return Notice(value["finding"], *advice, **parts)


StoredNotice = Annotated[
    Notice,
    PlainValidator(_as_notice),
    PlainSerializer(lambda notice: {key: part for key, part in vars(notice).items() if part}),
]
"""A `Notice` in memory, and in JSON those of its parts that are not empty."""

Verdict = Literal["solid", "weak", "artefact", "noise", "inactive", "not tested"]
"""`artefact`: made by how the table was built. `noise`: no better than the null. `inactive`: the
model does not use it."""
LatentAxes = Literal["rows", "columns", "both"]
SOLID_P, WEAK_P = 0.01, 0.05
"""The largest p-value of a latent with each of these verdicts."""
SOLID_STABILITY = 0.8
"""The least `stability` of a solid latent."""
SALIENT = 0.3
"""The standardised loading from which a feature belongs to a factor's scale."""
LEAST_DIFFERENCE = 0.1
"""Standardised loadings that are closer than this in all groups are never said to differ."""


def latent_names(count: int) -> list[str]:
    return [f"z{k + 1}" for k in range(count)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class WithWarnings(Record):
    notices: list[StoredNotice] = []
    """What to know before relying on the results."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """The `notices` as the command line words them."""
        return [notice.worded(as_flags) for notice in self.notices]


class Spread(Record):
    """Mean and standard deviation over seeds. With one seed, `sd` is 0."""

    mean: float
    sd: float

    @classmethod
    def of(cls, values: Sequence[float] | FloatArray) -> Self:
        sd = np.std(values, ddof=1) if len(values) > 1 else 0.0
        return cls(mean=float(np.mean(values)), sd=float(sd))


class Table(Record):
    """A labelled matrix."""

    rows: list[str]
    columns: list[str]
    values: Array
    latents_in: LatentAxes | None = None
    """Which labels are the names of latents."""
    signed: bool | list[bool] | None = False
    """Whether a cell changes sign with its latents: for all, or by label of the other axis. None if
    the evaluator has not said."""


class DataSummary(Record):
    """How the data was read and prepared."""

    source: str
    kind: Literal["table", "image"]
    shape: list[int]
    n_rows: int
    split: dict[str, int]
    """Rows in `train`, `validation` and `test`; or in `all`, for checkpoints trained elsewhere."""
    dropped: dict[str, str] = {}
    """Columns set aside, and why."""
    missing: dict[str, int] = {}
    """Missing cells in each feature that has some."""
    outliers: dict[str, int] = {}
    """Likewise the gross outliers, which were taken as missing and are not among `missing`."""
    feature_labels: dict[str, str] = {}
    """The question's text or the variable's label, for each feature that has one."""
    conditions: list[str] = []
    types: dict[str, str] = {}
    """The type of each feature that the model did not take as continuous."""
    notices: list[StoredNotice] = []
    """What was done to the data."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def steps(self) -> list[str]:
        """The `notices` as the command line words them."""
        return [notice.worded(as_flags) for notice in self.notices]


class ModelSummary(Record):
    name: str
    adapter: str
    notes: list[str] = []
    """What the adapter approximates."""
    trained_here: bool = True
    conditional_decoder: bool = True
    """Whether the data's conditions, if there are any, reach the decoder."""
    capabilities: list[str] = []
    """What it could do, as `Capabilities.offered` names that."""
    citation: str = ""
    methods: str = ""
    refit_method: str = ""
    references: dict[str, str] = {}
    """These four are its words for the methods paragraph, as in `Capabilities`."""

    def can(self, capability: str) -> bool:
        return capability in self.capabilities


class LatentSummary(Record):
    """One latent, over all seeds."""

    name: str
    """`z1`, `z2`, ... unless the user has given it another."""
    flipped: bool = False
    """Whether the user has turned it round. Every stored number has the new sign."""
    verdict: Verdict
    kl: Spread | None
    """Mean KL from the prior, in nats. None for models that have none."""
    explained: Spread
    """Its share of the variance in the reference seed, and the sd of that over seeds. Unless the
    model gives its own solution, it is the held-out share that is lost when it is averaged out."""
    by_view: dict[str, float] = {}
    """Where the features are of several views, its share of each view's variance."""
    noise_level: float | None = None
    """Only in results of format version 2 or earlier: the share that `explained` had to pass."""
    p_value: float | None = None
    """That its features vary together only by chance, allowing for all the latents tested."""
    replication: float | None = None
    """Only in results of version 2 or earlier: how alike it was in two halves of the rows."""
    duplicate_of: str | None = None
    """A stronger latent that has nearly the same scores."""
    found_in: int
    """In how many seeds it is informative and matched to the reference seed's."""
    stability: float | None
    """How alike the other seeds' scores and patterns are, from 0 to 1. None with one seed."""
    score_sd: float
    """Standard deviation of its column in `latents.csv`."""
    posterior_sd: float | None
    """How uncertain one row's score is: the root mean posterior variance in the reference seed."""


class SeedSummary(Record):
    """One seed. Latent k of the run is `signs[k]` times latent `order[k]`, after any `rotation`."""

    name: str
    order: list[int]
    signs: list[int]
    informative: list[int]
    unmatched: list[int]
    """Informative latents that found no partner in the reference seed."""
    agreement: Array
    """Per latent, the correlation of its association row with the reference seed's."""
    kl: Array | None
    explained: Array
    reconstruction_l2: float | None
    rotation: Array | None = None
    """(latents, latents): the rotated latents are this matrix times the checkpoint's."""


class RotationTarget(Record):
    """Something that the user knows, and the latent that a rotation aimed at it."""

    name: str
    latent: int
    """Counted from 0."""
    correlation: float


class RotationSummary(Record):
    """The rotation of the reference seed: one that was `applied`, or one that was only tried."""

    name: str
    applied: bool
    simplicity: tuple[float, float]
    """Before and after: the share of the features' responses that goes to their leading latents."""
    targets: list[RotationTarget] = []


class NoiseReference(Record):
    """The permutation null: what the same training finds on independently shuffled columns."""

    runs: int
    kl: Array | None
    """(runs, latents), each run in falling order of `explained`."""
    explained: Array
    """(runs, latents)."""


class NullTest(Record):
    """The surrogate data that the p-values rest on."""

    dependence: Literal["independent", "series", "groups"]
    """What they keep of the rows."""
    reason: str
    """Why the rows were taken so."""
    ties: int
    """How many ties between columns they keep."""


class LssiParts(Record):
    c1: float
    c2: float
    separation: float
    tau: float
    k_eff: float


class EvaluatorResult(Record):
    """One evaluator's findings, averaged over seeds."""

    evaluator: str
    title: str
    description: str
    settings: dict[str, Any]
    details: dict[str, Any] = {}
    scores: dict[str, float | None] = {}
    score_sd: dict[str, float | None] = {}
    scores_by_seed: dict[str, list[float | None]] = {}
    matrix: Array | None = None
    condition_rows: dict[str, Array] = {}
    k_max: int | None = None
    lssi: float | None = None
    lssi_parts: LssiParts | None = None
    lssi_info: float | None = None
    lssi_interval: tuple[float, float] | None = None
    """The central 95% of LSSI when seeds are resampled, widened to hold it. Not sampling error."""
    lssi_reference: float | None = None
    """LSSI under the permutation null."""
    lssi_by_seed: list[float] = []
    agreement: Array | None = None
    """Per latent, the correlation of this matrix's row with that of the `aligned_on` matrix."""
    tables: dict[str, Table] = {}
    figures: dict[str, str] = {}
    """The evaluator's own figures: title, and path within the run folder."""


class AnnotationEffect(Record):
    """How closely one latent tracks one annotation column."""

    annotation: str
    latent: str
    measure: Literal["spearman", "epsilon_squared"]
    effect: float
    share: float
    """The effect as a share of rank variance, so that both measures compare."""
    p_adjusted: float
    n: int


class GroupScores(Record):
    """The scores in each group of one annotation. Very small groups are left out."""

    annotation: str
    groups: list[str]
    rows: list[int]
    means: Array
    """(informative, groups), in standard deviations of all rows' scores, from their mean."""
    sds: Array
    """(informative, groups), in the same unit."""
    ends: Array
    """(informative, groups): 1 for the groups at a factor's high end, and -1 at its low end."""


class GroupLoadings(Record):
    """One feature's standardised loading on one factor, in each group."""

    feature: str
    values: Array
    """(groups,). NaN where the factor is absent."""
    p_value: float | None
    """That they are equal, with no correction for the number of tests."""
    differs: bool


class FactorInvariance(Record):
    """Whether one factor has the same loadings in each group."""

    latent: int
    """Counted from 0."""
    verdict: Literal["same", "nearly the same", "differs", "unclear", "absent", "not tested"]
    """Of the groups in which it is detected. With fewer than two of those, it is `absent`.

    It is `unclear` where the slopes differ, but not among rows with similar scores.
    """
    absent_in: list[int] = []
    """The positions of the groups in which its variance cannot be told from 0."""
    chi_squared: float | None = None
    degrees_of_freedom: int | None = None
    """These two are of the score test of all its loadings, under normal theory."""
    p_value: float | None = None
    """Of that test, allowing for the rows' tails, weights and clusters."""
    margin: float | None = None
    """The usual 95% margin of error of the difference in one loading."""
    loadings: list[GroupLoadings] = []


class Invariance(Record):
    """A comparison of the loadings between groups of rows."""

    annotation: str | None
    """None where the groups are the sample that the model was fitted to, and the one evaluated."""
    groups: list[str] = []
    rows: list[int] = []
    matched: bool = False
    """Whether cells were weighted to be alike. If so, `rows` are their effective numbers."""
    groups_left_out: int = 0
    features_left_out: list[str] = []
    """Those that are constant or mostly missing in some group."""
    factors: list[FactorInvariance] = []
    skipped: str | None = None
    """A clause that says why nothing was compared."""


class Enrichment(Record):
    """Whether one factor's leading features are in a known set more often than by chance."""

    latent: int
    """Counted from 0."""
    set: str
    size: int
    """The set's members among the features."""
    leading: int
    """How many leading features the factor has."""
    higher: list[str]
    lower: list[str]
    """The leading features in the set that rise with the factor, and those that fall."""
    fold: float
    """Their number, over that expected by chance."""
    p_value: float
    p_adjusted: float
    """By Benjamini and Hochberg's method, over all factors and sets."""


class LevelFactor(Record):
    """One factor of a level."""

    latent: str | None
    """Its name, on the level that was fitted."""
    leading: list[str]
    """The features that correlate most with it."""
    parent: int | None = None
    """Position of the factor, on the level before, that it correlates most with."""
    correlation: float | None = None
    """The size of that correlation."""


class FactorLevel(Record):
    """A solution with one number of factors."""

    criterion: str
    """`parallel analysis`, `scree`, `Kaiser`, `higher order`, or `given` by the user."""
    factors: list[LevelFactor]


class Scree(Record):
    eigenvalues: Array
    """Of the features' correlations, with each feature in units of its own noise."""
    null: Array
    """What noise would reach at each."""


class Intervals(Record):
    """95% confidence intervals of the informative latents, from a jackknife."""

    unit: Literal["rows", "groups", "series"]
    """What was left out in turn: some rows, some whole groups, or a stretch of a series."""
    folds: int
    rows: int
    loadings: Array
    """(2, informative, features): the low and the high ends."""
    correlations: Array
    """(informative, informative): the estimates."""
    correlation_bounds: Array
    """(2, informative, informative)."""


class Adequacy(Record):
    """The Kaiser-Meyer-Olkin index, and Bartlett's test of sphericity."""

    rows: int
    kmo: float
    chi_squared: float
    degrees_of_freedom: int
    p_value: float | None
    """None where the rows depend on each other."""


class Residual(Record):
    """Two features' correlation, less what the factors imply."""

    first: str
    second: str
    value: float


class ResidualFit(Record):
    rows: int
    held_out: bool
    rms: float
    """The root mean square of the residual correlations, over all pairs."""
    largest: list[Residual]


class GeneralFactor(Record):
    """What several factors have in common."""

    latent: str | None
    """Its name, if it is one of the model's latents."""
    loadings: Array
    """(features,), standardised."""
    parts: dict[str, float]
    """If it is no latent, each factor's loading on it."""
    omega_hierarchical: float
    """The share that it explains of the variance of the sum of the features that have a factor."""


class Psychometrics(Record):
    """The classical statistics, from Pearson's correlations of what any conditions leave."""

    leads: list[int]
    """For each feature, the informative latent of its largest salient loading, or -1."""
    cross_loading: list[bool]
    """For each feature, whether it has several salient loadings."""
    omega: list[float | None]
    """For each latent, the reliability of the sum of the features that it leads."""
    adequacy: Adequacy | None = None
    communalities: Array | None = None
    """Of a model that gives its own solution."""
    fit: ResidualFit | None = None
    """Of the same solution."""
    general: GeneralFactor | None = None


class Results(WithWarnings):
    format_version: int = FORMAT_VERSION
    features: list[str]
    informative: list[int]
    informative_rule: str
    """The rule that chose `informative`, in words."""
    k_max: int
    reconstruction_l2: Spread | None
    """None for a model without a decoder."""
    baseline_l2: float
    """Reconstruction l2 of the column means."""
    r2: Spread | None
    """Share of all held-out variance that the reconstruction explains."""
    of_changes: bool = False
    """Whether that, and each latent's share, is of a series' changes from row to row."""
    latents: list[LatentSummary]
    loadings: Array
    """(latents, features): change in the scaled feature per standard deviation of the latent."""
    loadings_per: Literal["scores", "factor"] = "scores"
    """Whose standard deviation that is. Per factor, they are the standardised pattern."""
    loadings_sd: Array
    """Their standard deviation over seeds."""
    responses: Array
    """(latents, features): sd of the scaled feature as the latent runs over its scores.

    It equals |loading| where the response is straight, and is far above it where it is U-shaped.
    """
    feature_r2: Array
    latent_correlations: Array
    """Those of the scores. Where the model gives its own solution, those of the factors."""
    reference_seed: str
    aligned_on: str | None
    """Label of the evaluator whose matrices aligned the seeds. None: the `responses` did."""
    seeds: list[SeedSummary]
    rotation: RotationSummary | None = None
    noise_reference: NoiseReference | None = None
    null_test: NullTest | None = None
    factor_counts: list[int] = []
    """Every number of factors that the data supports, the reported one first. Empty for a model
    that does not count."""
    levels: list[FactorLevel] = []
    """From the fewest factors to the most."""
    scree: Scree | None = None
    psychometrics: Psychometrics | None = None
    intervals: Intervals | None = None
    no_intervals: str | None = None
    """Why there are none, in sentences."""
    resampled: Literal["rows", "groups", "halves"] | None = None
    """Set where each seed had its own bootstrap sample, or all but the first a half of the rows."""
    evaluators: dict[str, EvaluatorResult]
    skipped: dict[str, str] = {}
    """Evaluators that do not apply, and why."""
    failed: dict[str, str] = {}
    """Evaluators that raised, and the error."""
    annotations: list[AnnotationEffect] = []
    annotation_groups: list[GroupScores] = []
    invariance: list[Invariance] = []
    enrichment: list[Enrichment] = []
    """By factor, from the smallest p-value up."""
    data: DataSummary
    model: ModelSummary
    settings: dict[str, Any]
    versions: dict[str, str]
    plugins: dict[str, str]
    """The origin of each thing used, keyed like `evaluator:fvh_lt`."""

    @property
    def names(self) -> list[str]:
        """The latents' names."""
        return [latent.name for latent in self.latents]
