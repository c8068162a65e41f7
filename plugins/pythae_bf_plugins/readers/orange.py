"""Orange's tables, whose three rows of headings give each column's name, type and role."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from pythae_bf.api import Reader
from pythae_bf.io import ANNOTATION, CATEGORICAL, WEIGHT, Preamble, Record, Table, clean

_TYPE = re.compile("c|continuous|d|discrete|s|string|text|t|time")
_FLAG = re.compile(r"c|class|m|meta|w|weight|i|ignore|.+=.*")
_UNESCAPED_SPACE = re.compile(r"(?<!\\) +")


class Orange(Reader):
    """Text files and sheets that Orange or Quasar saved with type annotations."""

    name = "orange"

    def find_preamble(self, head: Sequence[Record], source: str) -> Preamble | None:
        if all(len(cell) == 1 and cell.isalpha() for row in head[-3:] for cell in row.filled()[1:]):
            return None  # in a table of letters, such as the answers to a test, any row may look so
        for at, (names, types) in enumerate(pairwise(head[:-1][:11])):
            if not any(map(_TYPE.fullmatch, map(clean, types.cells[:50]))):
                continue
            kinds = [*map(clean, types.cells)]
            declared = [kind for kind in kinds if _TYPE.fullmatch(kind)]
            # A discrete column may list its values in place of a type.
            are_types = all(_TYPE.fullmatch(kind) or " " in kind for kind in kinds if kind)
            if len(kinds) != len(names.cells) or 2 * len(declared) <= len(kinds) or not are_types:
                continue
            third = head[at + 2]
            flags = [_UNESCAPED_SPACE.split(cell.strip()) for cell in third.cells]
            if third.after_gap:  # no column has a role, so that row was empty
                return Preamble(at, at + 2, names, partial(_finish, kinds, []))
            if all(_FLAG.fullmatch(flag) for own in flags for flag in own if flag):
                return Preamble(at, at + 3, names, partial(_finish, kinds, flags))
        return None


def _finish(kinds: list[str], flags: list[list[str]], table: Table, _: list[Record]) -> None:
    roles = dict(zip(table.names, map(set, flags), strict=False))
    for name, kind in zip(table.names, kinds, strict=False):
        role, is_discrete = roles.get(name, set()), kind in ("d", "discrete") or " " in kind
        if role & {"i", "ignore"}:
            table.aside[name] = "marked as ignored"
        elif role & {"w", "weight"}:
            table.aside[name] = WEIGHT
        elif kind in ("t", "time"):
            table.aside[name] = "date or time"
        elif name in table.numeric and role & {"c", "class", "m", "meta"}:
            table.aside[name] = CATEGORICAL if is_discrete else ANNOTATION
        elif role & {"c", "class"}:
            table.aside[name] = CATEGORICAL
        elif is_discrete:
            table.nominal.add(name)
    table.features_in = "columns"
    table.steps.append(
        "This table was saved by Orange, and its headings give each column's type and role."
    )
