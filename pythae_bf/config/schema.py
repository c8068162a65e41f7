"""The config of a study, checked in full before any data is read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, Literal

from pydantic import Field, PrivateAttr, field_validator

from pythae_bf import registry
from pythae_bf._utils.messages import likeness, suggest
from pythae_bf._utils.options import Options, all_mistakes, join_path, option_fields, parse_options
from pythae_bf.api import Aligner, Evaluator, Logger, ModelSpec, Network, Rotation
from pythae_bf.config.informative import InformativeRule
from pythae_bf.config.merging import spelled_out
from pythae_bf.errors import ConfigError, notice_of
from pythae_bf.io.options import DataOptions, Names
from pythae_bf.results.store import RESERVED_LABELS

FORMAT_VERSION = 1
MAX_SEEDS = 10_000

_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,60}")
TRAINING_SECTIONS = ("model", "network", "training")
JOB_SECTIONS = ("compare", "sweep", "tune")
"""Left for the commands that read them."""


@dataclass(frozen=True)
class Origin:
    """What came with a config's values: their YAML `file`, and `data` that is in memory."""

    file: str | None = field(default=None, compare=False)
    data: Any = field(default=None, compare=False)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the file's name on any `ConfigError` from the block."""
        try:
            yield
        except ConfigError as error:
            if self.file not in (None, error.file):
                error.file = error.file or self.file
                error.args = (notice_of(error).prefixed(f"{self.file}, "),)
            raise


class ReferenceOptions(Options):
    """The `reference` section."""

    runs: int | None = Field(None, ge=0, le=1000)
    """How many models to train on the permutation null. Default: 2 for tables, 1 for those of over
    500 features, and 0 for images."""


class MonitorOptions(Options):
    """The `monitor` section."""

    evaluators: Names = []
    """What to run during training: labels of the `evaluators` section, or evaluators' names."""
    every: int = Field(10, ge=1)
    """The epochs between two such evaluations."""


class StudyConfig(Options):
    """A study's settings, which `run` and the other jobs take as a config.

    The keyword arguments are the sections of the YAML file, and each is described under its
    field. Only those that are given are laid over another config.

    Parameters
    ----------
    format_version : int, default=1
    data : DataOptions or mapping, default=DataOptions()
    model, network, training, rotation, aligner : mapping, default={}
    n_factors : int, default=None
    seeds : int or list of int, default=5
    evaluators : mapping, default=None
    default_evaluators : bool, default=False
    feature_sets : str, default=None
    informative : mapping, default={"rule": "threshold", "min_kl": 0.1, "min_explained": 0.01}
    reference : mapping, default={"runs": None}
    resample : {"none", "rows", "groups", "halves"}, default=None
    plugins : list of str, default=[]
    loggers : list of str or mapping, default={}
    monitor : mapping, default={"evaluators": [], "every": 10}

    Examples
    --------
    >>> config = StudyConfig(model={"name": "BetaVAE", "beta": 0.5}, seeds=10)
    >>> config.seeds[:3]
    [0, 1, 2]
    """

    format_version: int = FORMAT_VERSION
    """The version of this format. Only stored configs need to give it."""
    data: DataOptions = DataOptions()
    """The data, and how to read, split and scale it."""
    model: dict[str, Any] = {}
    """`name`, and that model's options."""
    network: dict[str, Any] = {}
    """`name`, and that network's options."""
    training: dict[str, Any] = {}
    """The options of the model's trainer, under Pythae's names."""
    n_factors: int | None = Field(None, ge=1, le=10_000)
    """How many factors to fit: `model.factors` where the model has it, and else `latent_dim`."""
    seeds: list[int] = list(range(5))
    """A count, or a list of seeds. The split has its own seed, and is the same for all."""
    evaluators: dict[str, dict[str, Any] | Literal[False]] | None = None
    """Options by label, or false. A label is the evaluator's name, unless `name` says another."""
    default_evaluators: bool = False
    """Whether the default evaluators run beside those listed. With none listed, they always do."""
    rotation: dict[str, Any] = {}
    """`name`, and that rotation's options. Without it, or with the name `none`, each model is
    evaluated on the axes that it was trained to."""
    aligner: dict[str, Any] = {}
    """`name`, and that aligner's options."""
    feature_sets: str | None = None
    """A GMT file of gene sets, or a table of each item's scale, to test each factor against."""
    informative: InformativeRule = InformativeRule()
    """Which latents of one seed count as informative."""
    reference: ReferenceOptions = ReferenceOptions()
    """The permutation null, which gives LSSI's reference. Without it, a table is not tested."""
    resample: Literal["none", "rows", "groups", "halves"] | None = None
    """Train each seed on its own bootstrap sample of the training rows or of their groups, or
    every seed but the first on a half. By default the default for tables takes halves."""
    plugins: Names = []
    """Python files with plugin hooks, which are loaded when the config is passed to a job."""
    loggers: dict[str, dict[str, Any]] = {}
    """Where training is logged: loggers' names, or their options by name."""
    monitor: MonitorOptions = MonitorOptions()
    """The evaluators that run every few epochs, for curves in the history."""
    _origin: Origin = PrivateAttr(Origin())

    @property
    def origin(self) -> Origin:
        """The YAML file and the data in memory that this config was loaded with, if any."""
        return self._origin

    @field_validator("format_version")
    @classmethod
    def _not_from_the_future(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(
                f"this pythae-bf reads configs up to version {FORMAT_VERSION}. Upgrade pythae-bf"
            )
        return version

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, seeds: Any) -> Any:
        if isinstance(seeds, Integral) or (isinstance(seeds, str) and seeds.isdecimal()):
            seeds = range(min(int(seeds), MAX_SEEDS + 1))
        if not isinstance(seeds, list | tuple | range) or not 1 <= len(seeds) <= MAX_SEEDS:
            raise ValueError(f"expected a count from 1 to {MAX_SEEDS:,}, or a list of seeds")
        return list(seeds)

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
            raise ValueError(f"seeds must be distinct and from 0 to 2**32 - 1, found {seeds}")
        return sorted(seeds)

    @field_validator("model", "network", "training", "rotation", "aligner", mode="before")
    @classmethod
    def _empty_section(cls, section: Any) -> Any:
        return {} if section is None else section

    @field_validator("evaluators", mode="before")
    @classmethod
    def _bare_labels(cls, section: Any) -> Any:
        if not isinstance(section, Mapping):
            return section
        return {label: {} if options is None else options for label, options in section.items()}

    @field_validator("loggers", mode="before")
    @classmethod
    def _names_or_options(cls, section: Any) -> Any:
        return cls._bare_labels(spelled_out({"loggers": section or {}})["loggers"])

    def make_evaluators(self) -> dict[str, Evaluator]:
        """The listed evaluators that are not switched off, by label."""
        made = {}
        with all_mistakes() as noting:
            for label, options in (self.evaluators or {}).items():
                if options is not False:
                    with noting:
                        section = {"name": label, **options}
                        made[label] = _component("evaluator", section, f"evaluators.{label}")
        return made

    def make_rotation(self) -> Rotation | None:
        """The rotation of the `rotation` section, if there is one."""
        if not self.rotation or self.rotation.get("name") == "none":
            return None
        return _component("rotation", {"name": "geomin", **self.rotation}, "rotation")

    def make_aligner(self) -> Aligner:
        """The aligner of the `aligner` section."""
        return _component("aligner", {"name": "gas", **self.aligner}, "aligner")

    def make_loggers(self) -> dict[str, Logger]:
        """The loggers of the `loggers` section, by label."""
        return {
            label: _component("logger", {"name": label, **options}, f"loggers.{label}")
            for label, options in self.loggers.items()
        }

    def make_monitored(self) -> dict[str, Evaluator]:
        """The evaluators of the `monitor` section, with the options that `evaluators` gives."""
        listed = self.make_evaluators()
        return {
            label: listed.get(label)
            or _component("evaluator", {"name": label}, "monitor.evaluators")
            for label in self.monitor.evaluators
        }


_SECTIONS: dict[str, type[Options]] = {
    "data": DataOptions,
    "informative": InformativeRule,
    "reference": ReferenceOptions,
    "monitor": MonitorOptions,
}


def parse_config(values: Mapping[str, Any], origin: Origin | None = None) -> StudyConfig:
    """Check a config, with the options of every plugin that it names.

    `compare`, `sweep` and `tune` are left for the commands that read them.
    """
    origin = origin or Origin()
    own = {key: value for key, value in values.items() if key not in JOB_SECTIONS}
    with origin.located(), all_mistakes() as noting:
        for key in [key for key in own if key not in StudyConfig.model_fields]:
            hint = suggest(str(key), [*StudyConfig.model_fields, *JOB_SECTIONS, "extends"])
            with noting:
                del own[key]
                raise ConfigError(f"a config has no such option. {hint}", path=str(key))
        for key in list(own):
            with noting:  # A section with a mistake is left out, so that the others are checked.
                value = own.pop(key)
                if key in _SECTIONS:
                    value = parse_options(_SECTIONS[key], value, key, f"the {key} section")
                parse_options(StudyConfig, {key: value}, "", "a config")
                own[key] = value
        config = StudyConfig(**own)
        for check in _checks(config):
            with noting:
                check()
    config._origin = origin
    return config


def _checks(config: StudyConfig) -> Iterator[Callable[[], object]]:
    yield partial(check_labels, config.evaluators or {}, "evaluators", RESERVED_LABELS)
    yield from (config.make_evaluators, config.make_rotation, config.make_aligner)
    yield from (config.make_loggers, config.make_monitored, partial(_check_together, config))
    if config.model or config.network or config.training:
        yield from (partial(_check_training, config), partial(_check_network, config))


def _check_together(config: StudyConfig) -> None:
    if not config.monitor.evaluators and config.monitor.every != MonitorOptions().every:
        raise ConfigError("name the evaluators to run.", path="monitor.evaluators")
    if config.resample == "groups" and config.data.group is None:
        raise ConfigError("to resample groups, name their column in data.group.", path="resample")


def check_labels(labels: Iterable[str], path: str, reserved: Iterable[str] = ()) -> None:
    """Labels become file names, also on systems that ignore case."""
    taken = set(reserved)
    for label in labels:
        if not _LABEL.fullmatch(str(label)):
            raise ConfigError(
                "a label becomes a file name, so it may hold only letters, digits, '-' and '_', "
                "and must start with a letter or a digit.",
                path=join_path(path, label),
            )
        if str(label).lower() in taken:
            raise ConfigError("this label is taken. Choose another.", path=join_path(path, label))
        taken.add(str(label).lower())


def model_spec(section: Mapping[str, Any], kind: str) -> ModelSpec:
    """The model that a `model` section names, or the default for that kind of data."""
    name = section.get("name", "BfVAE" if kind == "either" else registry.default_model(kind))
    return registry.lookup("model", name, "model.name").item


def make_network(section: Mapping[str, Any]) -> Network:
    return _component("network", section, "network")


def without_name(section: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if key != "name"}


def _component(kind: registry.Kind, section: Mapping[str, Any], path: str) -> Any:
    named = path if kind in ("evaluator", "logger") else f"{path}.name"
    entry = registry.lookup(kind, section["name"], named)
    return parse_options(entry.item, without_name(section), path, entry.name)


def _check_training(config: StudyConfig) -> None:
    # This imports torch, which reading data and results does not need.
    from pythae_bf.config.model_options import check_model_options, check_training_options

    def check_model(spec: ModelSpec) -> None:
        with all_mistakes() as noting:
            with noting:
                check_model_options(spec, without_name(config.model))
            with noting:
                check_training_options(spec, config.training)

    specs = [model_spec(config.model, kind) for kind in ("table", "image", "either")]
    _suits_one(config.model, [(spec.config, partial(check_model, spec)) for spec in specs])


def _check_network(config: StudyConfig) -> None:
    candidates = [
        (entry.item, partial(make_network, {"name": name, **config.network}))
        for name, entry in registry.entries("network").items()
    ]
    _suits_one(config.network, candidates)


def _suits_one(
    given: Iterable[str], candidates: Iterable[tuple[type, Callable[[], object]]]
) -> None:
    """Where the data is to choose a model or a network, the options must pass one's check.

    Each candidate is a class of options, with its check. If all fail, the error is that of the
    candidate that the user most likely meant: the first whose options are most like those `given`.
    """
    errors = []
    for options, check in candidates:
        try:
            check()
        except ConfigError as error:
            errors.append((sum(likeness(str(key), option_fields(options)) for key in given), error))
        else:
            return
    raise max(errors, key=lambda one: one[0])[1]
