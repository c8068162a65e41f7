"""Small pieces of sentences for users."""

import difflib
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence

_MOST_NAMED = 8
_MOST_LISTED = 30
_LONGEST_QUOTE = 60


def counted(count: int, noun: str) -> str:
    """`1 row`, `4,898 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: object) -> str:
    """A user's text in quotes, cut short if it is long."""
    text = str(text)
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def listed(names: Sequence[object], most: int = _MOST_NAMED) -> str:
    """The first few names in quotes, and how many more there are.

    Parameters
    ----------
    names : sequence
        Such as those of columns.
    most : int, default=8
        How many to write out.
    """
    return first_few(names, most, quoted)


def first_few(items: Sequence[object], most: int, spell: Callable[[object], str] = str) -> str:
    """`a, b and 3 more`."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(spell, items[:most])) + more


def flag(name: str, value: object) -> str:
    """A flag with its value, ready to paste into a shell."""
    text = str(value)
    if sys.platform == "win32" and shlex.quote(text) != text:  # cmd knows no single quotes
        return '--{} "{}"'.format(name, text.replace('"', '""'))
    return f"--{name} {shlex.quote(text)}"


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
