"""Errors that a user can mend, and warnings."""

import warnings
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import Any

from pythae_bf.notices import Advice, Notice


class UserError(ValueError):
    """A mistake in the user's input. The message names the cause and the cure.

    The command line prints it without a traceback and exits with status 2.

    Parameters
    ----------
    message : object, default=""
        The cause, as text or as a `Notice`.
    *advice : Advice
        The options that cure it, which each interface writes in its own way.
    """

    def __init__(self, message: object = "", *advice: Any) -> None:
        if advice and all(isinstance(one, Advice) for one in advice):
            message, advice = Notice(str(message), *advice), ()
        super().__init__(message, *advice)


class ConfigError(UserError):
    """An unknown option or a bad value.

    Parameters
    ----------
    problem : str, default=""
        The cause and the cure.
    path : str, default=""
        The option's dotted key, such as ``model.beta``. The message starts with it.

    Attributes
    ----------
    problem, path : str
        As given.
    file : str or None
        The YAML file that was being read or checked, if any.
    """

    def __init__(self, problem: object = "", *, path: str = "") -> None:
        self.problem, self.path = notice_of(problem), path
        super().__init__(self.problem.prefixed(f"{path}: " if path else ""))
        self.file: str | None = None
        self._others: tuple[ConfigError, ...] = ()

    @classmethod
    def of_all(cls, errors: Iterable["ConfigError"]) -> "ConfigError":
        """One error that has the first one's `path`, and lists each of the others on a line.

        Parameters
        ----------
        errors : iterable of ConfigError
            At least one.
        """
        parts = (part for error in errors for part in error._others or [error])
        first, *others = {str(part): part for part in parts}.values()
        if not others:
            return first
        more = "is one more mistake" if len(others) == 1 else f"are {len(others)} more mistakes"
        lines = "".join(f"\n  {other}" for other in others)
        joined = cls(f"{first.problem}\nThere {more}:{lines}", path=first.path)
        joined._others = (first, *others)
        return joined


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


def notice_of(message: object) -> Notice:
    """The notice that an error, a warning or a text carries.

    Parameters
    ----------
    message : object
        Anything else is taken as text.
    """
    carries = isinstance(message, UserError | StudyWarning) and len(message.args) == 1
    return Notice.of(message.args[0] if carries else message)  # type: ignore[attr-defined]


def warn(message: str) -> None:
    """Tell the user, through `warnings`; the command line prints it to standard error.

    Parameters
    ----------
    message : str
        Whole sentences.
    """
    warnings.warn(StudyWarning(message), stacklevel=3)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it.

    Parameters
    ----------
    module, extra : str
        The module to import, and the extra of pythae-bf that installs it.
    purpose : str
        What needs it, as the subject of a sentence.
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs {module}, which comes with the extra pythae-bf[{extra}]. "
            f'From a checkout of pythae-bf, run: python -m pip install ".[{extra}]"'
        ) from error
