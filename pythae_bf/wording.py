"""Small pieces of sentences for users."""

import shlex
from collections.abc import Callable, Sequence

_MOST_NAMED = 8
_LONGEST_QUOTE = 60


def counted(count: int, noun: str) -> str:
    """`1 row`, `4,898 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: object) -> str:
    """A user's text in quotes, cut short if it is long."""
    text = str(text)
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def listed(names: Sequence[object], most: int = _MOST_NAMED) -> str:
    """The first few names in quotes, and how many more there are."""
    return first_few(names, most, quoted)


def first_few(items: Sequence[object], most: int, spell: Callable[[object], str] = str) -> str:
    """`a, b and 3 more`."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(spell, items[:most])) + more


def flag(name: str, value: object) -> str:
    """A flag with its value, ready to paste into a shell."""
    return f"--{name} {shlex.quote(str(value))}"
