"""From a request to a plan: the data is read, and every default that depends on it is filled in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf.api import Component, DataShape, Defaults, ModelSpec, Rows
from pythae_bf.config.layers import Request, merge
from pythae_bf.config.schema import (
    ReferenceOptions,
    StudyConfig,
    make_network,
    model_spec,
    parse_config,
    without_name,
)
from pythae_bf.data import Dataset, Prepared, prepare, read
from pythae_bf.errors import ConfigError, warn
from pythae_bf.models.assembly import default_network
from pythae_bf.models.defaults import stock_defaults
from pythae_bf.trainers.options import check_model_options, check_training_options
from pythae_bf.trainers.recipe import Recipe

_ALWAYS = ("fvh_lt", "dbsr_ls")
_WITH_FACTORS = ("mig", "modularity", "jemmig", "sap", "mcc", "lssi_0")
_WITHOUT_FACTORS = ("udr",)
_REFERENCE_RUNS = 2


@dataclass(frozen=True)
class Plan:
    """All that training needs. `config` has every value spelled out."""

    config: StudyConfig
    prepared: Prepared
    recipe: Recipe

    @property
    def reference_runs(self) -> int:
        return self.config.reference.runs or 0

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        return self.prepared.dataset.fingerprint()


def plan_request(request: Request) -> Plan:
    """Check the config, and only then read the data."""
    with request.located():
        config = parse_config(request.values)
        return make_plan(config, prepare(read_data(request, config), config.data))


def read_data(request: Request, config: StudyConfig) -> Dataset:
    source = config.data.source if request.data is None else request.data
    if source is None:
        raise ConfigError(
            "data.source: this option is required. If the data came from Python, pass it again: "
            "pythae_bf.run(data, config=...)."
        )
    dataset = read(source, config.data)
    for message in dataset.warnings:
        warn(message)
    return dataset


def make_plan(config: StudyConfig, prepared: Prepared) -> Plan:
    """Fill in the defaults that suit the data, and check that the model can take it."""
    train = prepared.part("train")
    spec = _choose_model(config, prepared)
    defaults = _defaults(spec, prepared)
    suggested = {"network": {"name": default_network(train.shape).name, **defaults.network}}
    training = dict(defaults.training)
    for kind in ("optimizer", "scheduler"):
        # Parameters that were meant for another class would be refused.
        if config.training.get(f"{kind}_cls", chosen := training.get(f"{kind}_cls")) != chosen:
            training.pop(f"{kind}_params", None)
    recipe = Recipe(
        spec,
        check_model_options(spec, {**defaults.model, **without_name(config.model)}),
        make_network(merge(suggested, {"network": config.network})["network"]),
        check_training_options(spec, {**training, **config.training}),
    )
    recipe.check(train)

    runs = config.reference.runs
    if runs and train.is_image:
        raise ConfigError("reference.runs: the shuffled reference is for tables. Set it to 0.")
    if runs is None:
        runs = 0 if train.is_image else _REFERENCE_RUNS
    filled = {
        "model": {"name": spec.name, **recipe.model},
        "network": section_of(recipe.network),
        "training": recipe.training,
        "reference": ReferenceOptions(runs=runs),
    }
    return Plan(with_evaluators(config, train).model_copy(update=filled), prepared, recipe)


def with_evaluators(config: StudyConfig, rows: Rows) -> StudyConfig:
    """The config with its evaluators and its aligner spelled out."""
    only_switched_off = config.evaluators and not config.make_evaluators()
    if config.evaluators is None or config.default_evaluators or only_switched_off:
        names = (*_ALWAYS, *(_WITH_FACTORS if rows.factors else _WITHOUT_FACTORS))
        defaults: dict[str, Any] = {n: {} for n in names if n in registry.entries("evaluator")}
        listed = {"evaluators": defaults | (config.evaluators or {}), "default_evaluators": False}
        config = config.model_copy(update=listed)
    evaluators = {label: section_of(made) for label, made in config.make_evaluators().items()}
    aligner = section_of(config.make_aligner())
    return config.model_copy(update={"evaluators": evaluators, "aligner": aligner})


def section_of(component: Component) -> dict[str, Any]:
    return {"name": component.name, **component.model_dump(mode="json")}


def _choose_model(config: StudyConfig, prepared: Prepared) -> ModelSpec:
    """The model that is named, or else the default one that can take the data and the options."""
    if prepared.rows.conditions is not None:
        return model_spec({"name": "BfCVAE", **config.model}, prepared.schema.kind)
    spec = model_spec(config.model, prepared.schema.kind)
    general = model_spec(config.model, "image")
    if spec is general:
        return spec
    suggested = _defaults(spec, prepared).network
    network = registry.lookup("network", suggested.get("name", "mlp"))
    foreign = [f"model.{key}" for key in config.model if key not in option_fields(spec.config)] + [
        f"network.{key}"
        for key, value in config.network.items()
        if (value != network.name if key == "name" else key not in option_fields(network.item))
    ]
    if not foreign:
        return spec
    warn(
        f"{foreign[0]} does not apply to {spec.name}, the default for tables, so {general.name} is "
        "trained. Set model.name to say which you mean."
    )
    return general


def _defaults(spec: ModelSpec, prepared: Prepared) -> Defaults:
    shape = DataShape(int((prepared.split == "train").sum()), prepared.rows.shape)
    return (spec.defaults or stock_defaults)(shape)
