"""What `comparison.json` holds: several models or the cells of a sweep, side by side."""

from typing import Any, Literal

from pythae_bf.results.format import DataSummary, Record, Spread, WithWarnings

FORMAT_VERSION = 2
COMPARISON = "comparison.json"


class Measure(Record):
    """One figure of one model."""

    value: float
    """The study's own figure. For LSSI that is of the averaged matrix, not the seeds' mean."""
    by_seed: list[float]
    sd: float

    @property
    def mean(self) -> float:
        """The mean of the seeds' own figures, where they have any."""
        return sum(self.by_seed) / len(self.by_seed) if self.by_seed else self.value


class ComparedModel(Record):
    label: str
    model: str
    report: str
    """Path of its own report, from the comparison's folder."""
    latent_dim: int
    k_max: int
    n_informative: int
    reconstruction_l2: Spread | None
    measures: dict[str, Measure]
    """`reconstruction_l2`, `lssi.<evaluator>`, `lssi_info.<evaluator>`, `<evaluator>.<score>`.

    A measure that exists only for the study as a whole has an empty `by_seed`.
    """
    seeds: list[str] = []
    """The names of its seeds, or of its checkpoints."""
    trained_here: bool = True
    variant: str = ""
    """The label of the compared model that it is a cell of. Empty if no models were listed."""
    setting: dict[str, int | float | str] = {}
    """By swept key that applies to it, the value: a number, or else as text."""
    group: int = 0
    """Rows of one group were measured on the same rows of data, in the same units."""

    @property
    def data_setting(self) -> str:
        """The swept values of the data section, in words."""
        own = {key: value for key, value in self.setting.items() if key.split(".")[0] == "data"}
        return ", ".join(f"{key} = {value}" for key, value in own.items())


class PairedDifference(Record):
    """`label` less the `baseline`, seed by seed, with a 95% t interval (None with one seed)."""

    label: str
    measure: str
    mean: float
    interval: tuple[float, float] | None
    baseline: str | None = None
    """The first row of the same group and seeds. None stands for the first of all."""


class RankCorrelation(Record):
    """Spearman's correlation of two measures, over `n` rows of one group or over their seeds."""

    group: int
    over: Literal["cells", "seeds"]
    first: str
    second: str
    spearman: float
    n: int


class Comparison(WithWarnings):
    format_version: int = FORMAT_VERSION
    data: DataSummary
    seeds: list[int]
    true_factors: int | None
    models: list[ComparedModel]
    differences: list[PairedDifference]
    failed: dict[str, str] = {}
    """Models that did not train, and why."""
    unread: list[str] = []
    """Those of them whose data could not be read. The reason may quote a row."""
    versions: dict[str, Any]
    sweep: dict[str, list[int | float | str]] = {}
    """The swept values by key. `data` and `seeds` are then those of the first cell."""
    datasets: list[DataSummary] = []
    """The data of each group."""
    rank_correlations: list[RankCorrelation] = []
