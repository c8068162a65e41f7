"""Small pieces of sentences for users."""

import difflib
from collections.abc import Callable, Iterable, Sequence

_MOST_NAMED = 8
_MOST_LISTED = 30
_LONGEST_QUOTE = 60


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 row" and "4,898 rows".

    Parameters
    ----------
    count, noun : int and str
        The noun is in the singular.
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: object) -> str:
    """A user's text in quotes, cut short if it is long.

    Parameters
    ----------
    text : object
        Such as a name or a cell.
    """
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


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest of `choices`, or lists them if none is near.

    Parameters
    ----------
    name, choices : str and iterable of str
        What the user wrote, and what is valid.
    """
    names = list(choices)
    if not names:
        return "There are none to choose from."
    return did_you_mean(name, names) or f"Choose from: {first_few(names, _MOST_LISTED)}."


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest of `choices`, or nothing if none is near."""
    near = _nearest(name, choices)
    return f"Did you mean {near!r}?" if near else ""


def likeness(name: str, choices: Iterable[str]) -> float:
    """How like the nearest choice a name is: 1 if it is one of them, and 0 if none is near."""
    return difflib.SequenceMatcher(None, name.lower(), _nearest(name, choices).lower()).ratio()


def _nearest(name: str, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return by_lower[near[0]] if near else ""
