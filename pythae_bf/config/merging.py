"""The rule by which one config is laid over another."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from pythae_bf._utils.options import join_path
from pythae_bf.errors import ConfigError

NAMED_SECTIONS = ("model", "network", "rotation", "aligner")
_LISTED_SECTIONS = ("evaluators", "loggers")
_LISTS = ("data.exclude", "plugins")


def merge(
    base: Mapping[str, Any], over: Mapping[Any, Any], adding: Collection[str] = (), at: str = ""
) -> dict[str, Any]:
    """Lay `over` on `base`: mappings merge key by key, and any other value replaces the old one.

    - A section that names another model, network or plugin starts afresh, but for `latent_dim`.
    - `evaluators`, `loggers`, `plugins` and `data.exclude` list all that is wanted, unless `adding`
      names them.
    - A key that is a tuple, such as `("model", "beta")`, sets that one value and nothing else.

    `at` is the path of both mappings in the whole config.
    """
    merged = dict(base)
    for given, new in (over if at else spelled_out(over)).items():
        key, *inner = given if isinstance(given, tuple) else [given]
        old, path = merged.get(key), join_path(at, key)
        if inner:
            if not isinstance(old, Mapping | None):
                problem = f"{key} holds {old!r}, which has no options."
                raise ConfigError(problem, path=join_path(path, *inner))
            new = merge(old or {}, {tuple(inner): new}, adding, path)
        elif isinstance(old, Mapping) and isinstance(new, Mapping) and given == key:
            names = [section["name"] for section in (old, new) if "name" in section]
            if path in NAMED_SECTIONS and names[:1] != names[-1:]:
                old = {name: value for name, value in old.items() if name == "latent_dim"}
            elif path in _LISTED_SECTIONS and path not in adding:
                old = {label: old.get(label) for label in new}
            new = merge(old, new, adding, path)
        elif path in _LISTS and path in adding and old and new and old != new:
            old, new = ([*one] if isinstance(one, list | tuple) else [one] for one in (old, new))
            new = old + [name for name in new if name not in old]
        merged[key] = new
    return merged


def dotted(values: Mapping[str, Any]) -> dict[tuple[str, ...], Any]:
    """The layer that sets each value of a mapping like `{"model.beta": 0.5}`."""
    return {tuple(key.split(".")): value for key, value in values.items()}


def flattened(section: Any, leaves: Collection[str] = (), prefix: str = "") -> Any:
    """`model: {beta: [1, 2]}`, which is what --set makes, as `model.beta: [1, 2]`.

    A mapping that has one of `leaves` as a key is a value.
    """
    if not isinstance(section, Mapping):
        return section
    flat: dict[str, Any] = {}
    for key, given in section.items():
        if isinstance(given, Mapping) and given and not set(given) & set(leaves):
            flat |= flattened(given, leaves, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = given
    return flat


def value_at(values: Any, dotted_key: str) -> Any:
    for part in dotted_key.split("."):
        values = values.get(part) if isinstance(values, Mapping) else None
    return values


def spelled_out(values: Mapping[str, Any]) -> dict[str, Any]:
    """Expand the short forms: `model: VAE`, `data: table.csv`, `evaluators: [fvh_lt, mig]`."""
    full = dict(values)
    for key in NAMED_SECTIONS:
        if isinstance(full.get(key), str):
            full[key] = {"name": full[key]}
    if isinstance(full.get("data"), str | os.PathLike):
        full["data"] = {"source": full["data"]}
    for key in _LISTED_SECTIONS:
        names: Any = [full[key]] if isinstance(full.get(key), str) else full.get(key)
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            full[key] = {name: {} for name in names}
    return full
