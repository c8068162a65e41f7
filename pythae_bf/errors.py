"""Errors that a user can mend, and helpers to word them."""

import difflib
import warnings
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from pythae_bf.wording import first_few

_MOST_LISTED = 30


class UserError(ValueError):
    """A mistake in the user's input. The message names the cause and the cure.

    The command line prints it without a traceback and exits with status 2.
    """


class ConfigError(UserError):
    """An unknown option or a bad value."""


class DataError(UserError):
    """Data that cannot be read, or does not fit the model."""


class CheckpointError(UserError):
    """A checkpoint that cannot be loaded, or not safely."""


class FolderError(UserError):
    """A run folder that cannot be read or written."""


class PluginError(UserError):
    """A plugin that is missing or breaks the plugin API."""


class TrainingError(UserError):
    """Training that cannot start or go on."""


class StudyWarning(UserWarning):
    """Something the user should know, which does not stop the work."""


def warn(message: str) -> None:
    """Tell the user, through `warnings`; the command line prints it to standard error."""
    warnings.warn(message, StudyWarning, stacklevel=3)


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest of `choices`, or lists them if none is near."""
    names = list(choices)
    if not names:
        return "There are none to choose from."
    return did_you_mean(name, names) or f"Choose from: {first_few(names, _MOST_LISTED)}."


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest of `choices`, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f"Did you mean {by_lower[near[0]]!r}?" if near else ""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs {module}, which comes with the extra pythae-bf[{extra}]. "
            f"From a checkout of pythae-bf, run: pip install '.[{extra}]'"
        ) from error
