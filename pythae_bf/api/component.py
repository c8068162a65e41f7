"""The base of the plugins that have a name and options."""

import inspect
from typing import ClassVar

from pythae_bf._utils.options import Options


class Component(Options):
    """Something that a config chooses by `name`. Its fields are its options.

    The first paragraph of the class docstring is shown to users, so write it for them.
    """

    name: ClassVar[str]


def summary(cls: type) -> str:
    """The first paragraph of a class's own docstring, on one line."""
    return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())
