"""Write docs/api.md from the docstrings: python docs/make_api.py"""

import ast
import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
PACKAGES = (
    "",
    ".api",
    ".models",
    ".nn",
    ".trainers",
    ".adapters",
    ".stats",
    ".io",
    ".testing",
    ".recovery",
)
HEAD = """# Python API

This page lists every public name. `help(name)` describes its parameters and their defaults, and
[the reference](reference.md#from-python) shows the main names in use. `python docs/make_api.py`
writes this page from the docstrings.
"""


def summary(item: object) -> str:
    """The first paragraph, from the source, since dataclasses make up a `__doc__`."""
    source = ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]
    first = (ast.get_docstring(source) or "").split("\n\n")[0]
    return re.sub(r"\s+", " ", first).replace("|", r"\|")


def call(name: str, function: object) -> str:
    """With the parameters that can be given by position."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    words = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    return f"`{name}({', '.join(words + ['...'] * (len(words) < len(parameters)))})`"


def is_ours(item: object) -> bool:
    defined = inspect.isclass(item) or inspect.isfunction(item)
    return defined and item.__module__.startswith("pythae_bf")


def methods(cls: type) -> list[tuple[str, str]]:
    """The documented methods and properties that the class defines itself."""
    rows = []
    for name, member in vars(cls).items():
        function = member.fget if isinstance(member, property) else getattr(cls, name, None)
        if name[0] != "_" and is_ours(function) and (text := summary(function)):
            label = f"{cls.__name__}.{name}"
            is_property = isinstance(member, property)
            rows.append((f"`{label}`" if is_property else call(label, function), text))
    return rows


def page() -> str:
    lines = [HEAD]
    for package in (import_module(f"pythae_bf{suffix}") for suffix in PACKAGES):
        lines += [f"## `{package.__name__}`", "", "| Name | What it is or does |", "|---|---|"]
        for name in sorted(package.__all__, key=str.casefold):
            if is_ours(item := getattr(package, name)):
                is_class = inspect.isclass(item)
                rows = [(f"`{name}`" if is_class else call(name, item), summary(item))]
                rows += methods(item) if is_class else []
                lines += [f"| {label} | {text} |" for label, text in rows]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
