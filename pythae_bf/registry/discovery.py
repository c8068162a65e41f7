"""The one place that calls the plugins' hooks, and checks what they return."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pluggy

from pythae_bf import api, hookspecs
from pythae_bf._utils.messages import suggest
from pythae_bf.errors import PluginError, warn
from pythae_bf.registry.origins import (
    Origin,
    PluginFile,
    import_plugin_file,
    installed_plugins,
)

Kind = Literal[
    "model",
    "network",
    "description",
    "likelihood",
    "dataset",
    "reader",
    "adapter",
    "rotation",
    "evaluator",
    "aligner",
    "logger",
]

KINDS: dict[Kind, type] = {
    "model": api.ModelSpec,
    "network": api.Network,
    "description": api.Description,
    "likelihood": api.Likelihood,
    "dataset": api.NamedDataset,
    "reader": api.Reader,
    "adapter": api.Adapter,
    "rotation": api.Rotation,
    "evaluator": api.Evaluator,
    "aligner": api.Aligner,
    "logger": api.Logger,
}
_HOOKS = [f"register_{kind}s" for kind in KINDS]


@dataclass(frozen=True)
class Entry:
    """One registered thing.

    Parameters
    ----------
    kind : Kind
        One of `KINDS`.
    name : str
        What a config calls it.
    item : object
        A `ModelSpec`, or a class of the other kinds.
    origin : Origin
        Where it came from.
    """

    kind: Kind
    name: str
    item: Any
    origin: Origin


@dataclass(frozen=True)
class LocalPlugins:
    """The plugins that a worker process would not find by itself.

    Parameters
    ----------
    files : tuple[PluginFile, ...], default=()
        What `load_plugin` has read.
    items : tuple, default=()
        What `register` was given.
    """

    files: tuple[PluginFile, ...] = ()
    items: tuple[Any, ...] = ()


class Catalogue:
    """What the installed plugins and the `local` ones offer."""

    def __init__(self, local: LocalPlugins) -> None:
        self.local = local
        self._origins: dict[str, Origin] = {}
        self._entries: dict[Kind, dict[str, Entry]] = {}

    @cached_property
    def manager(self) -> pluggy.PluginManager:
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        files = [(import_plugin_file(f), Origin("file", f.path.name)) for f in self.local.files]
        for position, (plugin, origin) in enumerate([*installed_plugins(), *files]):
            key = f"{position}:{origin}"
            self._origins[key] = origin
            _add(manager, plugin, origin, key)
        return manager

    def entries(self, kind: Kind) -> dict[str, Entry]:
        if kind not in self._entries:
            found: dict[str, Entry] = {}
            for entry in self._collect(kind):
                first = found.setdefault(entry.name, entry)
                if first.item != entry.item:
                    raise PluginError(
                        f"Two {kind}s are called {entry.name!r}: one from {first.origin} and one "
                        f"from {entry.origin}. Rename or remove one of them."
                    )
            self._entries[kind] = found
        return self._entries[kind]

    def _collect(self, kind: Kind) -> Iterator[Entry]:
        # Each implementation is called on its own, to know its origin and to contain its failure.
        for hook in getattr(self.manager.hook, f"register_{kind}s").get_hookimpls():
            origin = self._origins[hook.plugin_name]
            try:
                offered = hook.function()
                single = offered is None or isinstance(offered, type | api.ModelSpec)
                items = [offered] if single else list(offered)
            except Exception as error:
                warn(f"The {kind}s of {origin} failed to load: {error!r}. They were skipped.")
                continue
            for item in items:
                yield _entry(kind, item, origin)
        for item in self.local.items:
            if is_a(item, kind):
                yield _entry(kind, item, Origin("python", identity(item)[1]))


def _add(manager: pluggy.PluginManager, plugin: Any, origin: Origin, key: str) -> None:
    needed = getattr(plugin, "PYTHAE_BF_API", 1)
    if needed > api.API_VERSION:
        warn(
            f"The plugin from {origin} needs plugin API {needed}, and this pythae-bf has "
            f"{api.API_VERSION}. It was skipped. Upgrade pythae-bf to use it."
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
    try:
        manager.register(plugin, key)
    except pluggy.PluginValidationError as error:
        raise PluginError(f"{origin}: hooks take no arguments. {error}") from None


def _entry(kind: Kind, item: Any, origin: Origin) -> Entry:
    if not is_a(item, kind):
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


def is_a(item: Any, kind: Kind) -> bool:
    """Whether `item` is what the hook of `kind` should return."""
    if kind == "model":
        return isinstance(item, api.ModelSpec)
    return isinstance(item, type) and issubclass(item, KINDS[kind])


def identity(item: Any) -> tuple[str, str, object]:
    """What stays the same when a class is defined again."""
    cls = item.model if isinstance(item, api.ModelSpec) else item
    return cls.__module__, cls.__qualname__, getattr(item, "name", None)
