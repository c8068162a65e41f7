"""The plugins of this process, and adding to them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pythae_bf import api
from pythae_bf.errors import PluginError
from pythae_bf.registry.discovery import KINDS, Catalogue, Entry, Kind, LocalPlugins, identity, is_a
from pythae_bf.registry.origins import import_plugin_file, read_plugin_file

_catalogue = Catalogue(LocalPlugins())


def entries(kind: Kind) -> dict[str, Entry]:
    """Everything of one kind, by name. Hooks run on first use, so other kinds cost nothing.

    Parameters
    ----------
    kind : Kind
        One of `KINDS`.
    """
    return _catalogue.entries(kind)


def register(item: Any, config: type | None = None) -> Any:
    """Register a plugin of any kind, such as a model, an evaluator or a reader.

    Returns `item`, so it works as a decorator. A class that is defined again, as when a notebook
    cell runs twice, replaces its earlier self.

    Parameters
    ----------
    item : ModelSpec or type
        A `ModelSpec`, a model class, or a class of another kind.
    config : type, default=None
        The config class, where `item` is a model class.
    """
    new = item if config is None else api.ModelSpec(item, config)
    kind = next((kind for kind in KINDS if is_a(new, kind)), None)
    if kind is None:
        raise PluginError(
            f"Cannot register {item!r}. Pass a model class and its config class, a ModelSpec, or "
            f"a subclass of one of {', '.join(cls.__name__ for cls in [*KINDS.values()][1:])}."
        )
    others = tuple(old for old in _catalogue.local.items if identity(old) != identity(new))
    _adopt(replace(_catalogue.local, items=(*others, new)), [kind])
    return item


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a Python file and register what its hooks return. An edited file is run again.

    Parameters
    ----------
    path : path-like
        The file.
    """
    file = read_plugin_file(path)
    if file not in _catalogue.local.files:
        module = import_plugin_file(file)
        kinds = [kind for kind in KINDS if hasattr(module, f"register_{kind}s")]
        others = [old for old in _catalogue.local.files if old.path != file.path]
        _adopt(replace(_catalogue.local, files=(*others, file)), kinds)


def local_plugins() -> LocalPlugins:
    """The files and items registered in this process, for `use_local_plugins` in another."""
    return _catalogue.local


def use_local_plugins(local: LocalPlugins) -> None:
    """Make `local` the only plugins beside the installed ones.

    Parameters
    ----------
    local : LocalPlugins
        What `local_plugins` gave in another process.
    """
    if local != _catalogue.local:
        _adopt(local, [])


@contextmanager
def isolated() -> Iterator[None]:
    """Start afresh from the installed plugins, and forget what the block registers."""
    global _catalogue
    before, _catalogue = _catalogue, Catalogue(LocalPlugins())
    try:
        yield
    finally:
        _catalogue = before


def _adopt(local: LocalPlugins, kinds: list[Kind]) -> None:
    """Switch to `local`, unless a plugin is malformed or there is an error among `kinds`."""
    global _catalogue
    before, _catalogue = _catalogue, Catalogue(local)
    try:
        _catalogue.manager.check_pending()
        for kind in kinds:
            entries(kind)
    except PluginError:
        _catalogue = before
        raise
