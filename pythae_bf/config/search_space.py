"""The `tune` section of a config: what to search, and what to aim for."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from pythae_bf._utils.options import Options, option_fields, parse_options
from pythae_bf.config.merging import dotted, flattened, merge, value_at
from pythae_bf.config.resolution import ResolvedConfig
from pythae_bf.config.schema import TRAINING_SECTIONS, parse_config
from pythae_bf.errors import ConfigError

_DEFAULT_SPAN = 10


class Range(Options):
    """The values from `low` to `high`: whole numbers, if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


class Weights(Options):
    """The exponents of the criteria in the score, which is their weighted geometric mean."""

    separation: NonNegativeFloat = 1.0
    stability: NonNegativeFloat = 1.0
    reconstruction: NonNegativeFloat = 1.0

    @model_validator(mode="after")
    def _not_separation_alone(self) -> Self:
        if self.stability + self.reconstruction == 0:
            raise ValueError(
                "even noise can score well on LSSI, so give stability or reconstruction a weight "
                "above 0"
            )
        return self


class TuneOptions(Options):
    """The `tune` section."""

    trials: int = Field(default=20, ge=1, le=100_000)
    """How many settings to try. The first is the config's own."""
    seeds: int = Field(default=2, ge=2, le=100)
    """Seeds in each trial. Stability needs two."""
    space: dict[str, Any] = {}
    """By dotted key: a list of choices, or `low`, `high` and `log`. Default: the loss weights."""
    weights: Weights = Weights()
    """How much `separation`, `stability` and `reconstruction` count."""

    def dimensions(self) -> dict[str, Range | list[Any]]:
        return {key: _dimension(key, given) for key, given in self.space.items()}


def parse_tune(values: Mapping[str, Any]) -> TuneOptions:
    """Check the `tune` section of a whole config, trying every end and choice on that config."""
    section = values.get("tune") or {}
    if isinstance(section, Mapping):
        section = {
            **section,
            "weights": parse_options(Weights, section.get("weights"), "tune.weights", "weights"),
            "space": flattened(section.get("space") or {}, Range.model_fields),
        }
    options = parse_options(TuneOptions, section, "tune", "the tune section")
    for key, dimension in options.dimensions().items():
        for value in dimension if isinstance(dimension, list) else (dimension.low, dimension.high):
            try:
                parse_config(merge(values, dotted({key: value})))
            except ConfigError as error:
                raise ConfigError(error, path="tune.space") from None
    return options


def with_space(options: TuneOptions, resolved: ResolvedConfig) -> TuneOptions:
    """The options with a space that suits the model, if the user gave none.

    That is a tenth to ten times each of its positive, unbounded real options, or else of the
    learning rate. A range over a real option is real, however its ends were written.
    """
    config = resolved.stored()
    if options.space:
        space = {
            key: {**given, "low": float(given["low"]), "high": float(given["high"])}
            if isinstance(given, Mapping) and isinstance(value_at(config, key), float)
            else given
            for key, given in options.space.items()
        }
        return options.model_copy(update={"space": space})
    fields = option_fields(resolved.spec.config)
    keys = [
        f"model.{name}"
        for name, value in resolved.settings.model.items()
        if isinstance(value, float)
        and value > 0
        and not any(hasattr(rule, "le") or hasattr(rule, "lt") for rule in fields[name].metadata)
    ]
    centres = {key: value_at(config, key) for key in keys or ["training.learning_rate"]}
    space = {
        key: {"low": centre / _DEFAULT_SPAN, "high": centre * _DEFAULT_SPAN, "log": True}
        for key, centre in centres.items()
    }
    return options.model_copy(update={"space": space})


def _dimension(key: str, given: Any) -> Range | list[Any]:
    path = f"tune.space.{key}"
    section, *inner = key.split(".")
    if section not in TRAINING_SECTIONS or inner[-1:] in ([], ["name"]):
        raise ConfigError(
            "only options of the model, the network and the training can be tuned, as in "
            "model.beta. To choose between models, use compare.",
            path=path,
        )
    if isinstance(given, list) and given:
        return given
    if not isinstance(given, Mapping):
        raise ConfigError(
            f"expected a list of choices, or low and high, found {given!r}.", path=path
        )
    return parse_options(Range, given, path, "a range")
