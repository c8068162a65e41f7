"""Naming several columns at once, as in `a,b` or `q*`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from pythae_bf.io.text.cells import clean


def find_columns(wanted: str, known: dict[str, None]) -> list[str]:
    """The columns that `wanted` means: one by name, a list with commas, or a pattern with `*`."""
    name = clean(wanted)
    if name in known:
        return [name]
    if "," in name:
        parts = [find_columns(part, known) for part in name.split(",")]
        if all(parts) or "*" not in name:
            return [found for part in parts for found in part] if all(parts) else []
    if "*" not in name:
        return []
    pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", name))))
    return [column for column in known if pattern.fullmatch(column)]


def by_column(given: Mapping[str, Sequence[str]], names: Iterable[str]) -> dict[str, list[str]]:
    """For each column that a key of `given` means, the values of all such keys."""
    found: dict[str, list[str]] = {}
    known = dict.fromkeys(names) if given else {}
    for wanted, values in given.items():
        for name in find_columns(wanted, known):
            found.setdefault(name, []).extend(values)
    return found


def pattern_for(names: Sequence[str], others: Iterable[str]) -> str:
    """Short text that `find_columns` takes for all of `names`, and for none of `others`."""
    avoided = dict.fromkeys(others)

    def safe(text: str) -> str:  # these marks would cut the flag's value
        return re.sub(r"[,=*]+ ?", "*", text)

    def starting(stem: str) -> str | None:
        pattern = safe(f"{stem.rstrip()}*")
        return pattern if stem and len(names) > 1 and not find_columns(pattern, avoided) else None

    if common := starting(os.path.commonprefix(names)):  # noqa: RUF071 (names, and no paths)
        return common
    stems = (re.sub(r"\d+$|(?<=\[).*|(?<= - ).*", "", name) for name in names)
    parts = [starting(s) if s != n else None for s, n in zip(stems, names, strict=True)]
    return ",".join(dict.fromkeys(part or safe(n) for part, n in zip(parts, names, strict=True)))
