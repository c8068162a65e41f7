"""The hooks through which a plugin hands over what it offers."""

from collections.abc import Iterable

import pluggy

from pythae_bf.api import (
    Adapter,
    Aligner,
    Evaluator,
    Likelihood,
    Logger,
    ModelSpec,
    NamedDataset,
    Network,
)
from pythae_bf.api.hooks import API_VERSION as API_VERSION
from pythae_bf.api.hooks import PROJECT
from pythae_bf.api.hooks import hookimpl as hookimpl

hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def register_models() -> Iterable[ModelSpec]:
    """Models, for `model.name`."""
    raise NotImplementedError


@hookspec
def register_networks() -> Iterable[type[Network]]:
    """Encoder and decoder pairs, for `network.name`."""
    raise NotImplementedError


@hookspec
def register_likelihoods() -> Iterable[type[Likelihood]]:
    """Likelihoods, for `model.likelihood`."""
    raise NotImplementedError


@hookspec
def register_datasets() -> Iterable[type[NamedDataset]]:
    """Datasets that `data.source` can name."""
    raise NotImplementedError


@hookspec
def register_adapters() -> Iterable[type[Adapter]]:
    """Ways to see a Pythae model as a `LatentModel`."""
    raise NotImplementedError


@hookspec
def register_evaluators() -> Iterable[type[Evaluator]]:
    """Evaluators, for the `evaluators` section."""
    raise NotImplementedError


@hookspec
def register_aligners() -> Iterable[type[Aligner]]:
    """Aligners, for `aligner.name`."""
    raise NotImplementedError


@hookspec
def register_loggers() -> Iterable[type[Logger]]:
    """Loggers, each of which gives a Pythae callback, for the `loggers` section."""
    raise NotImplementedError
