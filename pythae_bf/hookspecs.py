"""The hooks through which a plugin hands over what it offers.

A hook takes no arguments, and returns a list or a single item. It is called when its kind is first
needed, in the job's process and in each new worker, and again after another plugin is registered.
So it should only import and return. If it raises, its items are skipped with a warning.
"""

from collections.abc import Iterable

import pluggy

from pythae_bf.api import (
    Adapter,
    Aligner,
    Description,
    Evaluator,
    Likelihood,
    Logger,
    ModelSpec,
    NamedDataset,
    Network,
    Reader,
    Rotation,
)
from pythae_bf.api.hooks import PROJECT

hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def register_models() -> Iterable[ModelSpec]:
    """Return a `ModelSpec` for each model. Called when a config or a checkpoint names a model."""
    raise NotImplementedError


@hookspec
def register_networks() -> Iterable[type[Network]]:
    """Return subclasses of `Network`. Called when a config or a checkpoint names a network."""
    raise NotImplementedError


@hookspec
def register_descriptions() -> Iterable[type[Description]]:
    """Return subclasses of `Description`. Called when `network.descriptions` is checked."""
    raise NotImplementedError


@hookspec
def register_likelihoods() -> Iterable[type[Likelihood]]:
    """Return subclasses of `Likelihood`. Called when a model is built on typed columns."""
    raise NotImplementedError


@hookspec
def register_datasets() -> Iterable[type[NamedDataset]]:
    """Return subclasses of `NamedDataset`. Called when `data.source` may be a dataset's name."""
    raise NotImplementedError


@hookspec
def register_readers() -> Iterable[type[Reader]]:
    """Return subclasses of `Reader`. Called before a file or a table is read."""
    raise NotImplementedError


@hookspec
def register_adapters() -> Iterable[type[Adapter]]:
    """Return subclasses of `Adapter`. Called before a model is first evaluated."""
    raise NotImplementedError


@hookspec
def register_rotations() -> Iterable[type[Rotation]]:
    """Return subclasses of `Rotation`. Called when a config or `rotate` names a rotation."""
    raise NotImplementedError


@hookspec
def register_evaluators() -> Iterable[type[Evaluator]]:
    """Return subclasses of `Evaluator`. Called when a config's `evaluators` are checked."""
    raise NotImplementedError


@hookspec
def register_aligners() -> Iterable[type[Aligner]]:
    """Return subclasses of `Aligner`. Called when a config's `aligner` is checked."""
    raise NotImplementedError


@hookspec
def register_loggers() -> Iterable[type[Logger]]:
    """Return subclasses of `Logger`. Called when a config names any under `loggers`."""
    raise NotImplementedError
