"""Finding plugins, and resolving the names of what they offer."""

from pythae_bf.registry.discovery import KINDS, Entry, Kind, LocalPlugins
from pythae_bf.registry.lookups import (
    capabilities_of,
    default_model,
    lookup,
    lookup_any,
    lookup_stored,
    specs_of,
)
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
    "capabilities_of",
    "default_model",
    "entries",
    "isolated",
    "load_plugin",
    "local_plugins",
    "lookup",
    "lookup_any",
    "lookup_stored",
    "register",
    "specs_of",
    "use_local_plugins",
]
