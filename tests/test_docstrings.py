"""Every released function and class documents each of its parameters, with its default."""

import ast
import inspect
import re
import textwrap
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise

import pytest

PACKAGES = [
    "pythae_bf",
    "pythae_bf.api",
    "pythae_bf.checkpoints",
    "pythae_bf.data",
    "pythae_bf.errors",
    "pythae_bf.io",
    "pythae_bf.models",
    "pythae_bf.adapters",
    "pythae_bf.stats",
    "pythae_bf.nn",
    "pythae_bf.recovery",
    "pythae_bf.registry",
    "pythae_bf.report",
    "pythae_bf.testing",
    "pythae_bf.trainers",
]
SECTION = r"(?:Parameters|Attributes)\n-+\n(.*?)(?=\n\n[\w ]+\n-+\n|\Z)"


def is_ours(item):
    return item.__module__.startswith(("pythae_bf", __name__))


def released():
    found = {}
    for package in map(import_module, PACKAGES):
        for name in getattr(package, "__all__", None) or dir(package):
            item = getattr(package, name)
            if (inspect.isclass(item) or inspect.isfunction(item)) and is_ours(item):
                found[item] = f"{item.__module__}.{item.__qualname__}"
    return [pytest.param(item, id=name) for item, name in found.items()]


def definition(item):
    """From the source, since dataclasses make up a `__doc__` and drop strings under fields."""
    return ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]


def documented(item):
    """The type line of each entry that has a description, under Parameters or Attributes."""
    text = ast.get_docstring(definition(item)) or ""
    sections = re.findall(SECTION, text, re.DOTALL)
    entries = re.findall(r"^([*\w][*\w, ]*?)(?: : (.*))?\n +\S", "\n".join(sections), re.MULTILINE)
    return {name.strip("* "): kind for names, kind in entries[::-1] for name in names.split(",")}


def commented_fields(cls):
    return {
        field.target.id
        for field, after in pairwise(definition(cls).body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in found if p.name not in ("self", "cls") and p.name[0] != "_"}


def gaps(label, defaults, entries):
    for name, default in defaults.items():
        if name not in entries:
            yield f"{label}: {name} is not documented"
        elif default is not inspect.Parameter.empty:
            # None often stands for a value that is settled later, which the entry may name.
            plain = isinstance(default, int | float | str)
            wanted = f"default={default!r}" if plain else "default="
            kind = entries[name].replace('"', "'")
            if wanted not in kind and (plain or "optional" not in kind):
                yield f"{label}: {name} lacks {wanted}"


def merged(items):
    return {name: kind for item in reversed(items) for name, kind in documented(item).items()}


def class_faults(cls):
    bases = [base for base in cls.__mro__ if is_ours(base)]
    if hasattr(cls, "__pydantic_fields__"):
        own = {name for base in bases for name in inspect.get_annotations(base)}
        defaults = dict.fromkeys(own & set(cls.__pydantic_fields__), inspect.Parameter.empty)
    else:
        maker = next(b for b in cls.__mro__ if {"__init__", "__new__"} & set(vars(b)))
        defaults = parameters(cls) if maker in bases and not getattr(cls, "_is_protocol", 0) else {}
    # The string under a field documents it, and its default stands on the line above.
    fields = {name for base in bases for name in commented_fields(base)}
    rest = {name: default for name, default in defaults.items() if name not in fields}
    yield from gaps(cls.__name__, rest, merged(bases))

    for name in {name for base in bases for name in vars(base)}:
        versions = [getattr(base, name) for base in cls.__mro__ if name in vars(base)]
        versions = [method for method in versions if inspect.isroutine(method) and callable(method)]
        if versions and (name[0] != "_" or name == "__call__"):
            own = [m for m in versions if is_ours(m)]
            wanted = parameters(versions[0])
            # An override with the parameters of another library's method is documented there.
            if not any(set(wanted) == set(parameters(m)) for m in versions if m not in own):
                yield from gaps(f"{cls.__name__}.{name}", wanted, merged(own))


def faults(item):
    found = [] if ast.get_docstring(definition(item)) else [f"{item.__name__} has no docstring"]
    if inspect.isclass(item):
        return sorted([*found, *class_faults(item)])
    return [*found, *gaps(item.__name__, parameters(item), documented(item))]


@pytest.mark.parametrize("item", released())
def test_a_released_name_documents_each_parameter_with_its_default(item):
    assert faults(item) == []


@dataclass
class Careless:
    """Half documented.

    Parameters
    ----------
    rows, columns : int
        The size.
    rate : float, default=0.1
        The step.
    """

    rows: int
    columns: int
    forgotten: int
    rate: float = 0.2
    seed: int = 0
    """Documented here."""

    def fit(self, data, epochs=3):
        """Train.

        Parameters
        ----------
        epochs : int
            How long.

        Returns
        -------
        data : array
            No parameter.
        """


def test_a_missing_entry_and_a_missing_or_stale_default_are_found():
    assert faults(Careless) == [
        "Careless.fit: data is not documented",
        "Careless.fit: epochs lacks default=3",
        "Careless: forgotten is not documented",
        "Careless: rate lacks default=0.2",
    ]
    assert faults(is_ours) == ["is_ours has no docstring", "is_ours: item is not documented"]
