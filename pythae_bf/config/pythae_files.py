"""Pythae's own model_config.json and training_config.json, as files or pasted into a config."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pythae_bf import registry
from pythae_bf.errors import warn


def is_json(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"


def as_sections(values: Mapping[str, Any]) -> dict[str, Any]:
    """A whole file of Pythae's as the section that it stands for. Any other config is kept."""
    name = values.get("name")
    if not (isinstance(name, str) and name.endswith("Config")):
        return dict(values)
    return {"training" if name.endswith("TrainerConfig") else "model": dict(values)}


def without_pythae_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """A config whose sections from Pythae name their model, and lack what a study sets itself.

    Pythae writes its config class as `name`, which is how such a section is known.
    """
    config, unused = dict(values), list[str]()
    for key in ("model", "training"):
        section = config.get(key)
        if not (isinstance(section, Mapping) and str(section.get("name")).endswith("Config")):
            continue
        # These import torch, which reading any other config does not need.
        from pythae_bf.config.model_options import is_set_by_the_study
        from pythae_bf.trainers.config import HIDDEN_TRAINING_OPTIONS

        options = {name: value for name, value in section.items() if name != "name"}
        hidden = is_set_by_the_study if key == "model" else HIDDEN_TRAINING_OPTIONS.__contains__
        unused += [f"{key}.{name}" for name in options if hidden(str(name))]
        config[key] = {name: value for name, value in options.items() if not hidden(str(name))}
        if key == "model":  # Pythae writes null for some unset sizes, and refuses to read that.
            known = {name: value for name, value in config[key].items() if value is not None}
            config[key] = {"name": _model_name(section["name"]), **known}
    if unused:
        warn(
            "pythae-bf takes the input size from the data, and sets the seeds, output folder and "
            f"devices itself. So these Pythae options are ignored: {', '.join(unused)}."
        )
    return config


def _model_name(config_class: str) -> str:
    stem, models = config_class.removesuffix("Config").removesuffix("_"), registry.entries("model")
    owners = (name for name, entry in models.items() if entry.item.config.__name__ == config_class)
    return stem if stem in models else next(owners, stem)
