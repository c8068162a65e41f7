"""`pythae-bf plugins`."""

import inspect
import json
import re
import textwrap
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer

from pythae_bf.cli.job_flags import Plugins, load_plugins

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from pythae_bf.registry import Entry

_WIDTH = 100


def plugins(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Show this one's options.", show_default=False),
    ] = None,
    files: Plugins = None,
) -> None:
    """List all that is registered, with its origin, or show one item's options and defaults."""
    from pythae_bf import registry

    load_plugins(files)
    if name is not None:
        print("\n\n".join(_details(entry) for entry in registry.lookup_any(name)))
        return
    by_kind = {kind: list(registry.entries(kind).values()) for kind in registry.KINDS}
    everything = [entry for entries in by_kind.values() for entry in entries]
    names = max((len(entry.name) for entry in everything), default=0)
    origins = max((len(str(entry.origin)) for entry in everything), default=0)
    for kind, entries in by_kind.items():
        print(f"{kind.capitalize()}s")
        for entry in entries:
            start = f"  {entry.name:{names}}  {entry.origin!s:{origins}}  "
            room = max(_WIDTH + 20 - len(start), 30)
            print((start + textwrap.shorten(_summary(entry), room, placeholder=" ...")).rstrip())
        print()
    print("For the options of one of them: pythae-bf plugins NAME")


def _class_of(entry: "Entry") -> type:
    return entry.item.model if entry.kind == "model" else entry.item


def _summary(entry: "Entry") -> str:
    from pythae_bf.api.component import summary

    return _without_markup(summary(_class_of(entry)))


def _without_markup(text: str) -> str:
    """Pythae writes names such as beta-VAE in reStructuredText and LaTeX."""
    return re.sub(r":math:`\\(?:mathcal\{)?(\w+)\}?`", r"\1", text)


def _details(entry: "Entry") -> str:
    from pythae_bf._utils.options import option_fields

    # Pythae's docstrings go on to describe constructor arguments, which a config does not take.
    docstring = inspect.cleandoc(_class_of(entry).__doc__ or "")
    description = re.split(r"Args:|Parameters\n---", docstring)[0].strip()
    parts = [f"{entry.name}: {entry.kind} from {entry.origin}", _without_markup(description)]
    if needs := getattr(entry.item, "needs", ()):
        parts.append(f"Needs: {', '.join(needs)}")
    if entry.kind == "model":
        parts += _model_options(entry.item)
    elif entry.kind != "adapter":
        parts.append(_options("Options", option_fields(entry.item)))
    return "\n\n".join(part for part in parts if part)


def _model_options(spec: Any) -> list[str]:
    from pythae_bf._utils.options import option_fields
    from pythae_bf.config.model_options import hidden_model_options
    from pythae_bf.trainers.config import HIDDEN_TRAINING_OPTIONS
    from pythae_bf.trainers.pythae_compat import trainer_of

    model = option_fields(spec.config, hidden_model_options(spec.config))
    training = option_fields(trainer_of(spec)[1], HIDDEN_TRAINING_OPTIONS)
    adapted = "A run adapts some of these defaults to the data; its config.yaml has those it used."
    return [
        _options("Options under model", model),
        _options("Options under training", training),
        adapted if spec.defaults else "",
    ]


def _options(title: str, fields: dict[str, "FieldInfo"]) -> str:
    """Each option as a line of YAML, with its choices and its description."""
    from pydantic_core import to_jsonable_python

    lines = [f"{title}:" if fields else "It has no options."]
    for key, field in fields.items():
        if field.is_required():
            line = f"  {key}: (required)"
        else:
            default = field.get_default(call_default_factory=True)
            line = f"  {key}: {json.dumps(to_jsonable_python(default, fallback=repr))}"
        if get_origin(field.annotation) is Literal:
            line += f"  # {' | '.join(map(str, get_args(field.annotation)))}"
        indent = " " * 6
        lines += [
            line,
            *textwrap.wrap(
                field.description or "", _WIDTH, initial_indent=indent, subsequent_indent=indent
            ),
        ]
    return "\n".join(lines)
