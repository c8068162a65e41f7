"""The built-in descriptions of images, and finding any by its name."""

from collections.abc import Mapping
from typing import Any

from pythae_bf import registry
from pythae_bf._utils.options import parse_options
from pythae_bf.api import Description


def make_descriptions(section: Mapping[str, Any]) -> dict[str, Description]:
    """The descriptions that `network.descriptions` asks for, by name.

    Parameters
    ----------
    section : mapping
        For each name its options, or True for its defaults, or False to leave it out.
    """
    made = {}
    for name, options in section.items():
        path = f"network.descriptions.{name}"
        chosen = registry.lookup("description", name, path).item
        if options is not False:
            made[name] = parse_options(chosen, {} if options is True else options, path, name)
    return made
