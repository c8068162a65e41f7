"""What is registered, and each item's options, as text."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

import pandas as pd
from pydantic_core import to_jsonable_python

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf.api.component import summary
from pythae_bf.config.model_options import hidden_model_options
from pythae_bf.trainers.config import HIDDEN_TRAINING_OPTIONS
from pythae_bf.trainers.pythae_compat import trainer_of

_WIDTH = 100


def overview() -> str:
    """A line for each item, by kind."""
    entries = [entry for kind in registry.KINDS for entry in registry.entries(kind).values()]
    table = pd.DataFrame({"name": entry.name, "origin": str(entry.origin)} for entry in entries)
    table = table.apply(lambda column: column.str.ljust(column.str.len().max()))
    starts = "  " + table["name"] + "  " + table["origin"] + "  "
    room = max(_WIDTH + 20 - len(starts[0]), 30)
    texts = [_without_markup(summary(_class_of(entry))) for entry in entries]
    lines = (starts + [textwrap.shorten(t, room, placeholder=" ...") for t in texts]).str.rstrip()
    kinds = lines.groupby([entry.kind for entry in entries], sort=False).agg("\n".join)
    blocks = [f"{kind.capitalize()}s\n{block}" for kind, block in kinds.items()]
    return "\n\n".join([*blocks, "For the options of one of them: pythae-bf plugins NAME"])


def details(name: str) -> str:
    """The description and the options of each item that has this name."""
    return "\n\n".join(map(_details, registry.lookup_any(name)))


def _class_of(entry: registry.Entry) -> type:
    return entry.item.model if entry.kind == "model" else entry.item


def _without_markup(text: str) -> str:
    """Pythae writes names such as beta-VAE in reStructuredText and LaTeX."""
    return re.sub(r":math:`\\(?:mathcal\{)?(\w+)\}?`", r"\1", text)


def _details(entry: registry.Entry) -> str:
    # Pythae's docstrings go on to describe constructor arguments, which a config does not take.
    docstring = inspect.cleandoc(_class_of(entry).__doc__ or "")
    description = re.split(r"Args:|Parameters\n---", docstring)[0].strip()
    parts = [f"{entry.name}: {entry.kind} from {entry.origin}", _without_markup(description)]
    if needs := getattr(entry.item, "needs", ()):
        parts.append(f"Needs: {', '.join(needs)}")
    if entry.kind == "model":
        parts += _model_options(entry.item)
    elif entry.kind not in ("adapter", "reader"):
        parts.append(_options("Options", entry.item))
    return "\n\n".join(part for part in parts if part)


def _model_options(spec: Any) -> list[str]:
    adapted = (
        "A run adapts some of these defaults to the data, and lists the values that it used in its "
        "config.yaml."
    )
    return [
        _options("Options under model", spec.config, hidden_model_options(spec.config)),
        _options("Options under training", trainer_of(spec)[1], HIDDEN_TRAINING_OPTIONS),
        adapted if spec.defaults else "",
    ]


def _options(title: str, cls: type, hidden: Collection[str] = ()) -> str:
    """Each option as a line of YAML, with its choices and its description."""
    fields, documented = option_fields(cls, hidden), _field_docstrings(cls)
    lines = [f"{title}:" if fields else "It has no options."]
    for key, field in fields.items():
        if field.is_required():
            line = f"  {key}: (required)"
        else:
            default = field.get_default(call_default_factory=True)
            line = f"  {key}: {json.dumps(to_jsonable_python(default, fallback=repr))}"
        if get_origin(field.annotation) is Literal:
            line += f"  # {' | '.join(map(str, get_args(field.annotation)))}"
        indent, text = " " * 6, field.description or documented.get(key, "")
        lines += [
            line,
            *textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent=indent),
        ]
    return "\n".join(lines)


def _field_docstrings(cls: type) -> dict[str, str]:
    """The string under each field. Pydantic can only read them all at import, which is slow."""
    found = {}
    for base in reversed(cls.__mro__):
        with suppress(OSError, TypeError, SyntaxError):  # A class may have no source to read.
            body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body  # type: ignore[attr-defined]
            for pair in pairwise(body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found
