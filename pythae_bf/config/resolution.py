"""Resolving a config for its data: every default is filled in, and every part is built."""

from dataclasses import dataclass, field, replace
from typing import Any

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf.api import (
    WIDE_TABLE_COLUMNS,
    Aligner,
    Component,
    DataShape,
    Defaults,
    Evaluator,
    IntArray,
    Logger,
    ModelSpec,
    Rotation,
    Rows,
)
from pythae_bf.config.merging import merge
from pythae_bf.config.model_options import check_model_options, check_training_options
from pythae_bf.config.schema import (
    TRAINING_SECTIONS,
    ReferenceOptions,
    StudyConfig,
    make_network,
    model_spec,
    without_name,
)
from pythae_bf.data import Dataset, Prepared, prepare, read
from pythae_bf.errors import ConfigError, warn
from pythae_bf.io.feature_sets import matched_sets
from pythae_bf.models.assembly import default_network
from pythae_bf.models.config import takes_likelihoods
from pythae_bf.models.defaults import stock_defaults
from pythae_bf.models.falling_beta import levels_for
from pythae_bf.notices import Advice, Notice, advise
from pythae_bf.trainers.pythae_compat import spread_options
from pythae_bf.trainers.recipe import Recipe

ONLY_FOR_TRAINING = (
    *TRAINING_SECTIONS,
    "n_factors",
    "seeds",
    "reference",
    "resample",
    "loggers",
    "monitor",
)

_ALWAYS = ("fvh_lt", "dbsr_ls")
_WITH_FACTORS = ("mig", "modularity", "jemmig", "sap", "mcc", "lssi_0")
_WITHOUT_FACTORS = ("udr",)
_NULL_RUNS = 2
_LIKELIHOOD_OPTIONS = frozenset({"likelihood", "reconstruction_loss"})
"""These exclude each other, so the user's choice of one replaces a default for either."""


@dataclass(frozen=True)
class EvaluationConfig:
    """All that evaluation needs. `settings` spells out every value, and is what gets stored."""

    settings: StudyConfig
    evaluators: dict[str, Evaluator]
    aligner: Aligner
    rotation: Rotation | None
    feature_sets: dict[str, IntArray]
    """The positions of each set's members among the features."""

    def stored(self) -> dict[str, Any]:
        """The content of config.yaml."""
        return self._stored(*ONLY_FOR_TRAINING)

    def _stored(self, *left_out: str) -> dict[str, Any]:
        settings = self.settings
        used = {
            "plugins": settings.plugins,
            "rotation": settings.rotation,
            "feature_sets": settings.feature_sets,
            "loggers": settings.loggers,
            "monitor": settings.monitor.evaluators,
        }
        unused = {key for key, value in used.items() if not value}
        return settings.model_dump(mode="json", exclude={*left_out, *unused})


@dataclass(frozen=True)
class ResolvedConfig(Recipe, EvaluationConfig):
    """All that training and evaluation need, built and checked. This is what workers receive."""

    loggers: dict[str, Logger] = field(default_factory=dict)
    monitored: dict[str, Evaluator] = field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        return self._stored("n_factors")

    def schedules_of_the_total(self, train: Rows) -> list[str]:
        """In words, each schedule that would be another one if there were more epochs."""
        kind, training = type(self.trainer_config), self.settings.training
        now, longer = (
            spread_options(kind, training | {"num_epochs": training["num_epochs"] + more})
            for more in (0, 1)
        )
        found = {
            f"the learning rate's {now[key.replace('_params', '_cls')]}"
            for key in now
            if key.endswith("scheduler_params") and now[key] != longer[key]
        }
        model = self.build(train, seed=0)
        in_loss = getattr(model, "reads_total_steps", False)
        in_loss = in_loss or getattr(model.model_config, "falling_beta", None)
        return sorted(found) + [f"a schedule in {self.spec.name}'s loss"] * bool(in_loss)


def read_data(config: StudyConfig) -> Dataset:
    """The data that a config names, or was loaded with."""
    source = config.data.source if config.origin.data is None else config.origin.data
    with config.origin.located():
        if source is None:
            raise ConfigError(
                "this option is required. If the data came from Python, pass it again: "
                "pythae_bf.run(data, config=...).",
                path="data.source",
            )
        dataset = read(source, config.data)
    refusal = dataset.lack()  # `prepare` raises it, so it is not given as a warning too.
    for message in dataset.warnings:
        if message is not refusal:
            warn(message)
    return dataset


def prepared_for_model(config: StudyConfig) -> tuple[StudyConfig, Prepared]:
    """The data of a study of one model, and the config with the data options that it suggests."""
    dataset = read_data(config)
    with config.origin.located():
        spec = _choose_model(config, dataset.kind, not dataset.conditions.empty, quiet=True)
    suggested = registry.capabilities_of(spec).data_options if dataset.kind == "table" else {}
    unset = {
        key: value for key, value in suggested.items() if key not in config.data.model_fields_set
    }
    config = config.model_copy(update={"data": config.data.model_copy(update=unset)})
    return config, prepare(dataset, config.data)


def resolve(config: StudyConfig, data: Prepared) -> ResolvedConfig:
    """Fill in the defaults that suit the data's schema and size, and try the model on a batch."""
    train = data.part("train")
    with config.origin.located():
        spec = _choose_model(config, data.schema.kind, data.rows.conditions is not None)
        config, capabilities = _with_count(config, spec), registry.capabilities_of(spec)
        if train.design.weights is not None and not capabilities.takes_weights:
            problem = f"{spec.name} cannot use sampling weights. Use the default model for tables."
            raise ConfigError(problem, path="data.weights")
        sections = _over_defaults(config, spec, _defaults(spec, data, train), train.shape)
        model = check_model_options(spec, without_name(sections["model"]))
        if model.get("falling_beta") == "auto":
            model["falling_beta"] = levels_for(train, model["reconstruction_loss"])
        network = make_network(sections["network"])
        training = check_training_options(spec, sections["training"])
        takes_labels = getattr(spec.model, "takes_labels", False)
        if train.labels is not None and not (takes_labels or config.make_rotation()):
            cure = advise("To compare the latents with a column, pass it to {}.", annotations=None)
            aim = Advice("To rotate the latents towards it, pass {}.", {"rotation": "target"})
            raise ConfigError(
                Notice(f"{spec.name} takes no labels.", cure, aim), path="data.labels"
            )
        recipe = Recipe.of(spec, model, network, training)
        recipe = replace(recipe, model_config=recipe.model_config_for(train))
        recipe.check(train)
        _warn_of_types(recipe, train)
        runs = config.reference.runs
        if runs and train.is_image:
            problem = (
                "reference models are trained on shuffled columns, which is possible only for "
                "tables. Set this to 0."
            )
            raise ConfigError(problem, path="reference.runs")
    if runs is None:
        runs = (
            0 if train.is_image else 1 if len(train.features) > WIDE_TABLE_COLUMNS else _NULL_RUNS
        )
    filled = {
        "model": {"name": spec.name, **model},
        "network": _section(network),
        "training": training,
        "reference": ReferenceOptions(runs=runs),
        "resample": config.resample or ("halves" if capabilities.cross_fitted else "none"),
    }
    evaluation = resolve_evaluation(config.model_copy(update=filled), data)
    loggers, monitored = config.make_loggers(), config.make_monitored()
    return ResolvedConfig(**vars(evaluation), **vars(recipe), loggers=loggers, monitored=monitored)


def resolve_evaluation(config: StudyConfig, data: Prepared) -> EvaluationConfig:
    """Build the evaluators, with the default ones for the data, and the other plugins."""
    listed = config.evaluators
    only_switched_off = listed and all(options is False for options in listed.values())
    if listed is None or config.default_evaluators or only_switched_off:
        names = (*_ALWAYS, *(_WITH_FACTORS if data.rows.factors else _WITHOUT_FACTORS))
        defaults: dict[str, Any] = {n: {} for n in names if n in registry.entries("evaluator")}
        both = merge({"evaluators": defaults}, {"evaluators": listed or {}}, ["evaluators"])
        config = config.model_copy(update=both)
    evaluators, aligner = config.make_evaluators(), config.make_aligner()
    rotation = config.make_rotation()
    filled: dict[str, Any] = {
        "rotation": {} if rotation is None else _section(rotation),
        "evaluators": {label: _section(made) for label, made in evaluators.items()},
        "default_evaluators": False,
        "aligner": _section(aligner),
    }
    # Made anew, to leave behind the data that came with the config.
    settings = StudyConfig.model_construct(**dict(config) | filled)
    sets = {}
    if config.feature_sets is not None:
        sets = matched_sets(config.feature_sets, data.schema.features, data.schema.feature_labels)
    return EvaluationConfig(settings, evaluators, aligner, rotation, sets)


def _section(component: Component) -> dict[str, Any]:
    return {"name": component.name, **component.model_dump(mode="json")}


def _with_count(config: StudyConfig, spec: ModelSpec) -> StudyConfig:
    """`n_factors` becomes the model's own option, and is stored as that."""
    if config.n_factors is None:
        return config
    key = registry.capabilities_of(spec).count_option or "latent_dim"
    model = {**config.model, key: config.n_factors}
    return config.model_copy(update={"model": model, "n_factors": None})


def _over_defaults(
    config: StudyConfig, spec: ModelSpec, defaults: Defaults, shape: tuple[int, ...]
) -> dict[str, Any]:
    training = dict(defaults.training)
    for kind in ("optimizer", "scheduler"):
        # Parameters that were meant for another class would be refused.
        if config.training.get(f"{kind}_cls", chosen := training.get(f"{kind}_cls")) != chosen:
            training.pop(f"{kind}_params", None)
    network = {"name": default_network(shape).name, **defaults.network}
    # An option such as optimizer_params replaces its default as a whole.
    given = {
        (part, k): v for part in ("model", "training") for k, v in getattr(config, part).items()
    }
    model = dict(defaults.model)
    if _LIKELIHOOD_OPTIONS & config.model.keys():
        model = {key: value for key, value in model.items() if key not in _LIKELIHOOD_OPTIONS}
    told = config.model.get(registry.capabilities_of(spec).count_option or "")
    if isinstance(told, int) and told > model.get("latent_dim", told):
        model["latent_dim"] = told
    suggested = {"model": model, "network": network, "training": training}
    return merge(suggested, {"network": config.network, **given})


def _choose_model(
    config: StudyConfig, kind: str, has_conditions: bool, quiet: bool = False
) -> ModelSpec:
    """The model that is named, or else the default one that can take the data and the options."""
    conditional = {"name": "BfCVAE"} if has_conditions else {}
    general = model_spec({**conditional, **config.model}, "either")
    spec = model_spec(config.model, kind)
    if spec is general:
        return spec
    shape = DataShape(1000, (1, 64, 64) if kind == "image" else (10,))
    suggested = spec.defaults(shape).network if spec.defaults else {}
    network = registry.lookup("network", suggested.get("name", "mlp"))
    known = {*option_fields(spec.config)} - (
        {"likelihood"} if config.model.get("likelihood") else set()
    )
    if kind == "image":
        known -= {key for key in ("falling_beta", "reconstruction_loss") if config.model.get(key)}
    foreign = [f"model.{key}" for key in config.model if key not in known] + [
        f"network.{key}"
        for key, value in config.network.items()
        if (value != network.name if key == "name" else key not in option_fields(network.item))
    ]
    if not foreign:
        return spec
    if quiet:
        return general
    warn(
        f"{foreign[0]} does not apply to {spec.name}, the default for {kind}s, so {general.name} "
        "is trained instead. To choose the model yourself, set model.name."
    )
    return general


def _warn_of_types(recipe: Recipe, train: Rows) -> None:
    """Warn of columns that the model takes as continuous, though they are not."""
    name, takes_types = recipe.spec.name, takes_likelihoods(recipe.spec.config)
    if (columns := train.columns) is None:
        return
    types = recipe.feature_types(columns)
    if types is None and {*columns.types} != {"continuous"}:
        warn(
            f"{name} has one likelihood for all columns, so it ignores data.types and treats every "
            "column as continuous. The default model has a likelihood for each type, as do BfVAE, "
            "GCVAE and DIPVAE."
        )
    counts = columns.recognised.count("count") - (types or columns.types).count("count")
    if counts * 2 > len(train.features):
        finding = (
            f"{counts:,} of {len(train.features):,} features look like raw counts, which {name} "
            "treats as continuous, so a few large values will dominate. The default model handles "
            "raw counts."
        )
        declare = [advise("Or pass {}.", types={"*": "count"})] * takes_types
        warn(
            Notice(
                finding,
                advise("To keep this model, pass {}.", log=True),
                *declare,
                code="raw_counts",
            )
        )


def _defaults(spec: ModelSpec, data: Prepared, train: Rows | None = None) -> Defaults:
    shape = DataShape(
        int((data.split == "train").sum()), data.rows.shape, len(data.schema.types), train
    )
    return (spec.defaults or stock_defaults)(shape)
