"""What the user is told about their data, in parts that each interface puts into its own words."""

import csv
import io
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

Spelling = Callable[[Mapping[str, Any]], str | None]
"""Writes options as one interface takes them, or gives None if it has no way to set them."""

_PLURALS = {"na_values", "types", "annotations", "conditions", "labels", "factors", "plugins"}
_SET_ONLY = {"channel_order", "pages", "signals", "stretch", "test_fraction", "keep_constant"}


class Advice(NamedTuple):
    """How to settle what a `Notice` has found."""

    sentence: str
    """A whole sentence, with `{}` in the place of the options."""
    options: Mapping[str, Any]
    """Their values, keyed as in a config, such as ``{"model.beta": 0.5}``."""


def advise(sentence: str, **data_options: Any) -> Advice:
    """Advice to set options of the data section. A value of None stands for the user's choice.

    Parameters
    ----------
    sentence : str
        A whole sentence, such as ``"If it stands for missing, pass {}."``.
    **data_options
        What settles the matter, such as ``na_values=["-99"]``.
    """
    return Advice(sentence, {f"data.{name}": value for name, value in data_options.items()})


class Notice(str):
    """A warning, an error's message, or a step of reading. As text, it is worded for Python.

    Parameters
    ----------
    finding : str
        What was found, in whole sentences that name no option and quote no row.
    *advice : Advice
        How to settle it, each from `advise`.
    code : str, default=""
        The kind of notice, such as "outliers".
    columns : iterable of str, default=()
        The columns concerned.
    cells : str, default=""
        Text that continues the finding, and points to single rows or quotes them. A page that is
        mailed leaves it out.
    """

    finding: str
    advice: tuple[Advice, ...]
    code: str
    columns: tuple[str, ...]
    cells: str

    def __new__(
        cls,
        finding: str,
        *advice: Advice,
        code: str = "",
        columns: Iterable[str] = (),
        cells: str = "",
    ) -> Self:
        self = super().__new__(cls, _joined(finding, cells, advice, as_config))
        self.finding, self.advice, self.code = str(finding), advice, code
        self.columns, self.cells = tuple(columns), cells
        return self

    @classmethod
    def of(cls, message: object) -> "Notice":
        """`message` if it is a notice, and otherwise a notice that has only its text.

        Parameters
        ----------
        message : object
            Such as a plugin's warning.
        """
        return message if isinstance(message, Notice) else cls(str(message))

    def worded(self, spelling: Spelling) -> str:
        """The whole text, with each option as one interface takes it.

        Parameters
        ----------
        spelling : callable
            Such as `as_flags`. Advice whose options it cannot write is left out.
        """
        return _joined(self.finding, self.cells, self.advice, spelling)

    def prefixed(self, before: str) -> "Notice":
        """The same notice, with text before its finding.

        Parameters
        ----------
        before : str
            Such as the name of a file, and a colon.
        """
        parts: dict[str, Any] = {"code": self.code, "columns": self.columns, "cells": self.cells}
        return Notice(f"{before}{self.finding}", *self.advice, **parts)


def as_config(options: Mapping[str, Any]) -> str:
    """Options by their keys in a config, which Python's keyword arguments follow."""
    return " and ".join(
        key if value is None else f"{key}={value!r}" for key, value in options.items()
    )


def as_flags(options: Mapping[str, Any]) -> str:
    """Options as flags that are ready to paste into a shell."""
    return " ".join(flag for key, value in options.items() for flag in _flags(key, value))


def _flags(key: str, value: Any) -> list[str]:
    name = key.removeprefix("data.")
    if "." in name or name in _SET_ONLY or (name == "log" and isinstance(value, list)):
        return [f"--set {_quoted(f'{key}={_typed(value)}')}"]
    flag = "--" + (name.removesuffix("s") if name in _PLURALS else name).replace("_", "-")
    if value is None or value is True:
        return [flag]
    if value is False:
        return [f"--no-{flag[2:]}"]
    if name in ("columns", "long", "views"):
        return [f"{flag} {_quoted(','.join(value))}"]
    if isinstance(value, Mapping) and name == "na_values":
        value = [f"{columns}={code}" for columns, codes in value.items() for code in codes]
    elif isinstance(value, Mapping):
        value = [f"{columns}={_typed(own, '{}')}" for columns, own in value.items()]
    return [f"{flag} {_quoted(one)}" for one in (value if isinstance(value, list) else [value])]


def _typed(value: Any, brackets: str = "[{}]") -> str:
    if isinstance(value, list):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        return brackets.format(line.getvalue())
    return "..." if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _quoted(value: object) -> str:
    text = str(value)
    if sys.platform == "win32" and shlex.quote(text) != text:  # cmd knows no single quotes
        return '"{}"'.format(text.replace('"', '""'))
    return shlex.quote(text)


def _joined(finding: str, cells: str, advice: Iterable[Advice], spelling: Spelling) -> str:
    sentences = [finding + cells]
    for sentence, options in advice:
        if (spelled := spelling(options)) is not None:
            sentences.append(spelled.join(sentence.rsplit("{}", 1)))
    return " ".join(filter(None, sentences)).replace(" \n", "\n")
