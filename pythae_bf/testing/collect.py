"""Turning plugins into lists of checks."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from unittest import SkipTest

from pythae_bf import registry
from pythae_bf._utils.rng import private_rng
from pythae_bf.api import Aligner, Description, Evaluator, ModelSpec, Rotation
from pythae_bf.errors import PluginError
from pythae_bf.testing import (
    aligners,
    capabilities,
    consistency,
    descriptions,
    evaluators,
    models,
    rotations,
)
from pythae_bf.testing.model_trial import ModelTrial
from pythae_bf.testing.trial import ComponentTrial, options_round_trip

CHECKED_KINDS: tuple[registry.Kind, ...] = (
    "model",
    "rotation",
    "evaluator",
    "aligner",
    "description",
)


@dataclass(frozen=True)
class Check:
    """One check of one plugin.

    Calling it raises `AssertionError` if the plugin fails, and `unittest.SkipTest`, which pytest
    reports as a skip, if the check does not apply.

    Parameters
    ----------
    subject : str
        The plugin's name.
    """

    subject: str
    _function: Callable[[Any], None]
    _trial: Any

    @property
    def name(self) -> str:
        """The name of the check, such as `resumes`."""
        return self._function.__name__

    @property
    def claim(self) -> str:
        """What holds of a plugin that passes."""
        return (inspect.getdoc(self._function) or "").splitlines()[0]

    def __str__(self) -> str:
        return f"{self.subject}-{self.name}"

    def __repr__(self) -> str:
        return f"<Check {self}>"

    def __call__(self) -> None:
        try:
            with private_rng(0):
                self._function(self._trial)
        except SkipTest:
            raise
        except Exception as error:
            plain = isinstance(error, AssertionError) and str(error)
            reason = plain or f"It raised {type(error).__name__}: {error}"
            raise AssertionError(f"{self.subject} fails {self.name}. {reason}") from error


def checks(*plugins: Any, options: Mapping[str, Any] | None = None) -> list[Check]:
    """The checks of each plugin. Nothing is trained until one is called.

    Parameters
    ----------
    *plugins : str, ModelSpec or type
        Registered names, or specs and classes of the other kinds that have checks, registered or
        not.
    options : mapping, default=None
        The plugins' options, as in a config.
    """
    found: list[Check] = []
    for plugin in plugins:
        named = isinstance(plugin, str)
        items = [e.item for e in registry.lookup_any(plugin, CHECKED_KINDS)] if named else [plugin]
        for item in items:
            functions, trial = _prepare(item, dict(options or {}))
            name = getattr(item, "name", None) or item.__name__
            found += [Check(name, function, trial) for function in functions]
    return found


def _prepare(item: Any, options: dict[str, Any]) -> tuple[list[Callable[[Any], None]], Any]:
    if isinstance(item, ModelSpec):
        offered = [None, *registry.capabilities_of(item).offered()]
        every = _defined_in(models, consistency, capabilities)
        own = [one for one in every if capabilities.CAPABILITY_OF.get(one.__name__) in offered]
        return own, ModelTrial(item, options)
    if isinstance(item, type) and issubclass(item, Evaluator):
        trial = evaluators.EvaluatorTrial(item, options)
        return [options_round_trip, *_defined_in(evaluators)], trial
    if isinstance(item, type) and issubclass(item, Aligner):
        return [options_round_trip, *_defined_in(aligners)], ComponentTrial(item, options)
    if isinstance(item, type) and issubclass(item, Rotation):
        return [options_round_trip, *_defined_in(rotations)], ComponentTrial(item, options)
    if isinstance(item, type) and issubclass(item, Description):
        return [options_round_trip, *_defined_in(descriptions)], ComponentTrial(item, options)
    raise PluginError(
        f"Cannot check {item!r}. Pass a registered name, ModelSpec(Model, Config), or a subclass "
        "of Evaluator, Aligner, Rotation or Description."
    )


def _defined_in(*modules: ModuleType) -> list[Callable[[Any], None]]:
    return [
        function
        for module in modules
        for name, function in vars(module).items()
        if inspect.isfunction(function)
        and function.__module__ == module.__name__
        and name[0] != "_"
    ]
