"""From a name to what is registered under it."""

from collections.abc import Iterable

from pythae_bf._utils.messages import suggest
from pythae_bf.api import Capabilities, ModelSpec
from pythae_bf.errors import ConfigError, PluginError
from pythae_bf.notices import Notice
from pythae_bf.registry.discovery import KINDS, Entry, Kind
from pythae_bf.registry.origins import Origin
from pythae_bf.registry.registration import entries


def lookup(kind: Kind, name: object, path: str = "") -> Entry:
    """The entry that a user named, or a `ConfigError` that suggests the nearest.

    Parameters
    ----------
    kind : Kind
        One of `KINDS`.
    name : object
        What the user wrote.
    path : str, default=''
        The config key that holds the name.
    """
    known = entries(kind)
    if not isinstance(name, str) or name not in known:
        absent = f"is no {kind} called {name!r}. {suggest(str(name), known)}"
        raise ConfigError(f"there {absent}" if path else f"There {absent}", path=path)
    return known[name]


def lookup_any(name: str, kinds: Iterable[Kind] = KINDS) -> list[Entry]:
    """The entries that have this name. There is at least one.

    Parameters
    ----------
    name : str
        What the user wrote.
    kinds : Iterable[Kind], default=KINDS
        The kinds to look among.
    """
    known = [entry for kind in kinds for entry in entries(kind).values()]
    if found := [entry for entry in known if entry.name == name]:
        return found
    what = "Nothing registered" if kinds is KINDS else f"No {' or '.join(kinds)}"
    raise ConfigError(f"{what} is called {name!r}. {suggest(name, (e.name for e in known))}")


def specs_of(model: type) -> list[ModelSpec]:
    """The specs of a model class and of its base classes, the nearest first.

    Parameters
    ----------
    model : type
        The class.
    """
    specs = {entry.item.model: entry.item for entry in entries("model").values()}
    return [specs[cls] for cls in model.__mro__ if cls in specs]


def capabilities_of(model: type | ModelSpec) -> Capabilities:
    """A spec's capabilities, or else those of the nearest registered class that has any.

    Parameters
    ----------
    model : type or ModelSpec
        The class, or its spec.
    """
    specs = [model, *specs_of(model.model)] if isinstance(model, ModelSpec) else specs_of(model)
    return next((spec.capabilities for spec in specs if spec.capabilities), Capabilities())


def default_model(kind: str) -> str:
    """The name of the model that is trained when none is named.

    Parameters
    ----------
    kind : {"table", "image"}
        The kind of data.
    """
    claims = [name for name, entry in entries("model").items() if entry.item.default_for == kind]
    if len(claims) != 1:
        raise PluginError(
            f"Exactly one model must be the default for {kind}s, but these claim to be: {claims}."
        )
    return claims[0]


def lookup_stored(kind: Kind, name: str, origin: Origin) -> Entry:
    """The entry that a stored file names. Nothing is imported on the file's say-so.

    Parameters
    ----------
    kind : Kind
        One of `KINDS`.
    name : str
        The stored name.
    origin : Origin
        The stored origin, which says how to get a missing plugin back.
    """
    if name not in entries(kind):
        missing = f"The {kind} {name!r} comes from a plugin that is missing. "
        raise PluginError(Notice.of(origin.cure()).prefixed(missing))
    return entries(kind)[name]
