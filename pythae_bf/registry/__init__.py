"""The one place that calls the plugins' hooks and resolves names."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pluggy

from pythae_bf import api, hookspecs
from pythae_bf._utils.messages import suggest
from pythae_bf.errors import ConfigError, PluginError, warn
from pythae_bf.registry.origins import (
    Origin,
    PluginFile,
    import_plugin_file,
    installed_plugins,
    read_plugin_file,
)

Kind = Literal["model", "network", "dataset", "adapter", "evaluator", "aligner"]

KINDS: dict[Kind, type] = {
    "model": api.ModelSpec,
    "network": api.Network,
    "dataset": api.NamedDataset,
    "adapter": api.Adapter,
    "evaluator": api.Evaluator,
    "aligner": api.Aligner,
}
_HOOKS = [f"register_{kind}s" for kind in KINDS]


@dataclass(frozen=True)
class Entry:
    """One registered thing: a `ModelSpec`, or a class of the other kinds."""

    kind: Kind
    name: str
    item: Any
    origin: Origin


@dataclass(frozen=True)
class LocalPlugins:
    """The plugins that a worker process would not find by itself."""

    files: tuple[PluginFile, ...] = ()
    items: tuple[Any, ...] = ()


@dataclass
class _State:
    local: LocalPlugins = LocalPlugins()
    manager: pluggy.PluginManager | None = None
    origins: dict[str, Origin] = field(default_factory=dict)
    entries: dict[Kind, dict[str, Entry]] = field(default_factory=dict)


_state = _State()


def entries(kind: Kind) -> dict[str, Entry]:
    """Everything of one kind, by name. Hooks run on first use, so other kinds cost nothing."""
    if kind not in _state.entries:
        found: dict[str, Entry] = {}
        for entry in _collect(kind):
            first = found.setdefault(entry.name, entry)
            if first.item != entry.item:
                raise PluginError(
                    f"Two {kind}s are called {entry.name!r}: one from {first.origin} and one from "
                    f"{entry.origin}. Rename or remove one of them."
                )
        _state.entries[kind] = found
    return _state.entries[kind]


def lookup(kind: Kind, name: object, path: str = "") -> Entry:
    """The entry that a user named. `path` is the config key that holds the name."""
    known = entries(kind)
    if not isinstance(name, str) or name not in known:
        where = f"{path}: there" if path else "There"
        raise ConfigError(f"{where} is no {kind} called {name!r}. {suggest(str(name), known)}")
    return known[name]


def lookup_any(name: str, kinds: Iterable[Kind] = KINDS) -> list[Entry]:
    """The entries of any of `kinds` that have this name. There is at least one."""
    known = [entry for kind in kinds for entry in entries(kind).values()]
    if found := [entry for entry in known if entry.name == name]:
        return found
    what = "Nothing registered" if kinds is KINDS else f"No {' or '.join(kinds)}"
    raise ConfigError(f"{what} is called {name!r}. {suggest(name, (e.name for e in known))}")


def lookup_stored(kind: Kind, name: str, origin: Origin) -> Entry:
    """The entry that a stored file names. Nothing is imported on the file's say-so."""
    if name not in entries(kind):
        raise PluginError(
            f"The {kind} {name!r} comes from a plugin that is missing. {origin.cure()}"
        )
    return entries(kind)[name]


def register(item: Any, config: type | None = None) -> Any:
    """Register a `ModelSpec`, a model class with its `config` class, or a class of another kind.

    Returns `item`, so it works as a decorator. A class that is defined again, as when a notebook
    cell runs twice, replaces its earlier self.
    """
    new = item if config is None else api.ModelSpec(item, config)
    kind = next((kind for kind in KINDS if _is_a(new, kind)), None)
    if kind is None:
        raise PluginError(
            f"Cannot register {item!r}. Pass a model class and its config class, a ModelSpec, or "
            "a subclass of Evaluator, Aligner, Network, NamedDataset or Adapter."
        )
    others = tuple(old for old in _state.local.items if _identity(old) != _identity(new))
    _adopt(replace(_state.local, items=(*others, new)), [kind])
    return item


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a Python file and register what its hooks return. An edited file is run again."""
    file = read_plugin_file(path)
    if file not in _state.local.files:
        module = import_plugin_file(file)
        kinds = [kind for kind in KINDS if hasattr(module, f"register_{kind}s")]
        others = [old for old in _state.local.files if old.path != file.path]
        _adopt(replace(_state.local, files=(*others, file)), kinds)


def local_plugins() -> LocalPlugins:
    """The files and items registered in this process, for `use_local_plugins` in another."""
    return _state.local


def use_local_plugins(local: LocalPlugins) -> None:
    """Make `local` the only plugins beside the installed ones."""
    if local != _state.local:
        _adopt(local, [])


@contextmanager
def isolated() -> Iterator[None]:
    """Start afresh from the installed plugins, and forget what the block registers."""
    global _state
    before, _state = _state, _State()
    try:
        yield
    finally:
        _state = before


def _adopt(local: LocalPlugins, kinds: list[Kind]) -> None:
    """Switch to `local`, unless that gives an error among `kinds`."""
    global _state
    before, _state = _state, _State(local)
    try:
        _manager()
        for kind in kinds:
            entries(kind)
    except PluginError:
        _state = before
        raise


def _manager() -> pluggy.PluginManager:
    if _state.manager is None:
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        files = [(import_plugin_file(f), Origin("file", f.path.name)) for f in _state.local.files]
        for plugin, origin in [*installed_plugins(), *files]:
            _add(manager, plugin, origin)
        _state.manager = manager
    return _state.manager


def _add(manager: pluggy.PluginManager, plugin: Any, origin: Origin) -> None:
    needed = getattr(plugin, "PYTHAE_BF_API", 1)
    if needed > hookspecs.API_VERSION:
        warn(
            f"The plugin from {origin} needs plugin API {needed}, and this pythae-bf has "
            f"{hookspecs.API_VERSION}. Skipped: upgrade pythae-bf to use it."
        )
        return
    if manager.is_registered(plugin):
        return
    marked = [name for name in dir(plugin) if manager.parse_hookimpl_opts(plugin, name) is not None]
    for name in marked:
        if name not in _HOOKS:
            raise PluginError(f"{origin}: there is no hook {name!r}. {suggest(name, _HOOKS)}")
    for name in _HOOKS:
        if hasattr(plugin, name) and name not in marked:
            raise PluginError(f"{origin}: {name} lacks the decorator @pythae_bf.api.hookimpl.")
    if not marked:
        raise PluginError(f"{origin}: the plugin has no hook. Define one of {', '.join(_HOOKS)}.")
    key = f"{len(_state.origins)}:{origin}"
    try:
        manager.register(plugin, key)
    except pluggy.PluginValidationError as error:
        raise PluginError(f"{origin}: hooks take no arguments. {error}") from None
    _state.origins[key] = origin


def _collect(kind: Kind) -> Iterator[Entry]:
    # Each implementation is called on its own, to know its origin and to contain its failure.
    for hook in getattr(_manager().hook, f"register_{kind}s").get_hookimpls():
        origin = _state.origins[hook.plugin_name]
        try:
            offered = hook.function()
            single = offered is None or isinstance(offered, type | api.ModelSpec)
            items = [offered] if single else list(offered)
        except Exception as error:
            warn(f"The {kind}s of {origin} failed to load: {error!r}. Skipped.")
            continue
        for item in items:
            yield _entry(kind, item, origin)
    for item in _state.local.items:
        if _is_a(item, kind):
            yield _entry(kind, item, Origin("python", _identity(item)[1]))


def _entry(kind: Kind, item: Any, origin: Origin) -> Entry:
    if not _is_a(item, kind):
        wanted = "ModelSpec objects" if kind == "model" else f"subclasses of {KINDS[kind].__name__}"
        raise PluginError(f"{origin}: register_{kind}s must return {wanted}, and gave {item!r}.")
    name = getattr(item, "name", None)
    if not isinstance(name, str) or not name:
        raise PluginError(f'{origin}: {item.__name__} has no name. Add name = "..." to the class.')
    if inspect.isabstract(item):
        missing = " and ".join(sorted(item.__abstractmethods__))
        raise PluginError(f"{origin}: {item.__name__} must define {missing}.")
    if kind == "model" and not (hasattr(item.model, "save") and hasattr(item.config, "from_dict")):
        raise PluginError(f"{origin}: {name} needs a Pythae model class and then its config class.")
    return Entry(kind, name, item, origin)


def _is_a(item: Any, kind: Kind) -> bool:
    if kind == "model":
        return isinstance(item, api.ModelSpec)
    return isinstance(item, type) and issubclass(item, KINDS[kind])


def _identity(item: Any) -> tuple[str, str, object]:
    cls = item.model if isinstance(item, api.ModelSpec) else item
    return cls.__module__, cls.__qualname__, getattr(item, "name", None)
