"""Finding plugins, and resolving the names of what they offer."""

from pythae_bf.registry.discovery import KINDS, Entry, Kind, LocalPlugins
from pythae_bf.registry.lookups import lookup, lookup_any, lookup_stored
from pythae_bf.registry.registration import (
    entries,
    isolated,
    load_plugin,
    local_plugins,
    register,
    use_local_plugins,
)

__all__ = [
    "KINDS",
    "Entry",
    "Kind",
    "LocalPlugins",
    "entries",
    "isolated",
    "load_plugin",
    "local_plugins",
    "lookup",
    "lookup_any",
    "lookup_stored",
    "register",
    "use_local_plugins",
]
