"""Checking the `model` and `training` sections of a config, without any data."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from pydantic_core import to_jsonable_python

from pythae_bf._utils.messages import suggest
from pythae_bf._utils.options import option_fields, parse_options
from pythae_bf._utils.rng import private_rng
from pythae_bf.api import ModelSpec
from pythae_bf.errors import ConfigError
from pythae_bf.models.config import require_dataclass, takes_likelihoods
from pythae_bf.models.observation import parse_likelihoods
from pythae_bf.trainers.config import HIDDEN_TRAINING_OPTIONS
from pythae_bf.trainers.pythae_compat import part_options, spread_options, trainer_of

_SET_BY_DATA = (
    "input_dim",
    "condition_dim",
    "discriminator_input_dim",
    "training_data",
    "study_plan",
)
_POSITIVE = ("latent_dim", "num_epochs", "_batch_size", "learning_rate")
# LBFGS needs a closure, and the others sparse gradients or matrices only.
_UNUSABLE = ("Optimizer", "LBFGS", "SparseAdam", "Muon", "LRScheduler")


def hidden_model_options(config: type) -> list[str]:
    """The fields of a model config that the study fills in."""
    return list(filter(is_set_by_the_study, option_fields(config)))


def is_set_by_the_study(option: str) -> bool:
    return option in _SET_BY_DATA or option.startswith("uses_default_")


def check_model_options(spec: ModelSpec, values: Mapping[str, Any]) -> dict[str, Any]:
    """All of the model's options as plain values, with defaults filled in, or `ConfigError`."""
    require_dataclass(spec.config)
    hidden = hidden_model_options(spec.config)
    config: Any = parse_options(spec.config, values, "model", spec.name, hidden)
    if takes_likelihoods(spec.config):
        parse_likelihoods(config.likelihood)
    return _plain(config, hidden, "model")


def check_training_options(spec: ModelSpec, values: Mapping[str, Any]) -> dict[str, Any]:
    """All training options as plain values, with defaults filled in, or `ConfigError`.

    An option of one optimizer among several stays None unless given, and then follows the shared
    option: `encoder_learning_rate` follows `learning_rate`.
    """
    config_class = trainer_of(spec)[1]
    require_dataclass(config_class)
    given = values
    if isinstance(values, Mapping):
        given = {k: _numbers(v) if str(k).endswith("_params") else v for k, v in values.items()}
        _require_known_classes(given)
        _require_positive(_numbers(given), "training")
        values = spread_options(config_class, given)
    # Pythae's config tries its optimizer out on a randomly initialised layer.
    with private_rng(0):
        owner = f"the trainer of {spec.name}"
        config = parse_options(config_class, values, "training", owner, HIDDEN_TRAINING_OPTIONS)
    options = _plain(config, HIDDEN_TRAINING_OPTIONS, "training")
    given = given or {}
    for name in options:
        if name.endswith("_params"):
            options[name] = to_jsonable_python(given.get(name))
        elif name in part_options(config_class) and given.get(name) is None:
            options[name] = None
    return options


def _plain(config: Any, hidden: Any, path: str) -> dict[str, Any]:
    names = option_fields(type(config), hidden)
    options = {name: to_jsonable_python(getattr(config, name)) for name in names}
    _require_positive(options, path)
    return options


def _require_positive(options: Mapping[str, Any], path: str) -> None:
    for name, value in options.items():
        number = isinstance(value, int | float) and not isinstance(value, bool)
        if number and str(name).endswith(_POSITIVE) and not 0 < value < math.inf:
            raise ConfigError(
                f"expected a finite number above 0, found {value}.", path=f"{path}.{name}"
            )


def _require_known_classes(values: Mapping[str, Any]) -> None:
    homes: list[tuple[str, Any, type]] = [
        ("optimizer", torch.optim, torch.optim.Optimizer),
        ("scheduler", torch.optim.lr_scheduler, torch.optim.lr_scheduler.LRScheduler),
    ]
    for kind, home, base in homes:
        known = [
            name
            for name, item in vars(home).items()
            if isinstance(item, type) and issubclass(item, base)
            if name not in _UNUSABLE and not name.startswith("_")
        ]
        for key, value in values.items():
            if str(key).endswith(f"{kind}_cls") and value is not None and value not in known:
                problem = (
                    f"there is no usable {kind} called {value!r}. {suggest(str(value), known)}"
                )
                raise ConfigError(problem, path=f"training.{key}")


def _numbers(value: Any) -> Any:
    """`value` with text like `1e-4`, which PyYAML's own loader leaves as text, as a number."""
    if isinstance(value, Mapping):
        return {key: _numbers(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_numbers(part) for part in value]
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value
