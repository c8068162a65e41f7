"""The keyword arguments that the jobs share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypedDict

from pythae.trainers.training_callbacks import TrainingCallback

from pythae_bf._utils.options import parse_options
from pythae_bf.config.layers import merge_layers
from pythae_bf.config.schema import Origin, StudyConfig
from pythae_bf.errors import ConfigError
from pythae_bf.execution.resources import Resources

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | StudyConfig | None
Section: TypeAlias = Mapping[str, Any] | None
Named: TypeAlias = str | Section
"""A section with a `name`, or that name alone."""
Names: TypeAlias = str | Sequence[str] | None
Files: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
Seeds: TypeAlias = int | Sequence[int] | None


class EvaluationOptions(TypedDict, total=False):
    """The keyword arguments of every job. `run` describes each."""

    config: Config
    extends: Names
    overrides: Iterable[str]
    overwrite: bool
    exclude: Names
    evaluators: Names | Section
    default_evaluators: bool | None
    rotation: Named
    aligner: Named
    feature_sets: str | os.PathLike[str] | None
    informative: Section
    plugins: Files
    jobs: int | None
    threads: int | None
    stack: int | None
    device: str | None
    scheduler: str | None


class TrainingOptions(EvaluationOptions, total=False):
    """The keyword arguments of the jobs that train."""

    data: Named
    model: Named
    network: Named
    training: Section
    n_factors: int | None
    seeds: Seeds
    reference: Section
    resample: str | None
    loggers: Names | Section
    monitor: Section
    callbacks: Sequence[Any] | None


@dataclass(frozen=True)
class Arguments:
    """A job's keyword arguments, sorted."""

    config: Config
    overrides: list[str]
    overwrite: bool
    callbacks: list[Any]
    resources: Resources
    sections: dict[str, Any]
    """All the others, which are laid over the config and checked with it."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        given = {name: value for name, value in options.items() if value is not None}
        callbacks = _checked_callbacks(given.pop("callbacks", []))
        where = {name: given.pop(name) for name in Resources.model_fields if name in given}
        if any(not isinstance(one, type) for one in callbacks):
            # A callback object must see each training in turn, in this process, to be readable
            # later.
            where = {"jobs": 1, "stack": 1} | where
        resources = parse_options(Resources, where, "", "a job")
        resources.check()
        config, overrides = given.pop("config", None), list(given.pop("overrides", ()))
        return cls(config, overrides, given.pop("overwrite", False), callbacks, resources, given)

    def merged(self, source: Any, **more: Any) -> tuple[dict[str, Any], Origin]:
        """The unchecked values of the config, with `more` sections."""
        return merge_layers(source, self.config, self.sections | more, self.overrides)


def _checked_callbacks(given: Any) -> list[Any]:
    callbacks = list(given) if isinstance(given, list | tuple) else [given]
    for one in callbacks:
        if not issubclass(one if isinstance(one, type) else type(one), TrainingCallback):
            problem = f"expected Pythae's TrainingCallback objects or classes, found {one!r:.200}."
            raise ConfigError(problem, path="callbacks")
    return callbacks
