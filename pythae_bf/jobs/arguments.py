"""Sorting a job's keyword arguments into the config's sections and where the work runs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from pythae_bf._utils.options import parse_options
from pythae_bf.config.schema import StudyConfig
from pythae_bf.errors import ConfigError
from pythae_bf.execution.resources import Resources

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | StudyConfig | None
Section: TypeAlias = Mapping[str, Any] | None
Named: TypeAlias = str | Section
"""A section with a `name`, or that name alone."""
Names: TypeAlias = str | Sequence[str] | None
Files: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
Seeds: TypeAlias = int | Sequence[int] | None


def sort_arguments(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Resources]:
    """The sections and the resources among a job's `locals()`.

    Whatever its `**options` caught counts as a section, and so is checked with the config.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    sections = {k: v for k, v in given.items() if k in StudyConfig.model_fields or k == "exclude"}
    where = {name: value for name, value in given.items() if name in Resources.model_fields}
    if any(not isinstance(one, type) for one in callbacks_in(given)):
        # An object sees one training after another, and only in this process can it be read later.
        where = {"jobs": 1, "stack": 1} | where
    resources = parse_options(Resources, where, "", "a job")
    resources.check()
    return sections | given.get("options", {}), resources


def callbacks_in(arguments: Mapping[str, Any]) -> list[Any]:
    """A job's argument `callbacks`, checked."""
    if (given := arguments.get("callbacks")) is None:
        return []
    from pythae.trainers.training_callbacks import TrainingCallback

    callbacks = list(given) if isinstance(given, list | tuple) else [given]
    for one in callbacks:
        if not issubclass(one if isinstance(one, type) else type(one), TrainingCallback):
            problem = f"expected Pythae's TrainingCallback objects or classes, found {one!r:.200}."
            raise ConfigError(problem, path="callbacks")
    return callbacks
