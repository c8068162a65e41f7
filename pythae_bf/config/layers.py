"""Gathering a config from a file, a data source, arguments and overrides."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pythae_bf.config.yaml_io import apply_overrides, is_yaml, read_yaml, with_value
from pythae_bf.data import DataOptions
from pythae_bf.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parents[1]
_NAMED_SECTIONS = ("model", "network", "aligner")
_MAX_EXTENDS = 10


@dataclass(frozen=True)
class Request:
    """A config as the user gave it.

    `data` is the data itself where that is an object in memory, and `file` is the YAML file.
    """

    values: dict[str, Any]
    data: Any = None
    file: str | None = None

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the file's name before any `ConfigError` from the block."""
        try:
            yield
        except ConfigError as error:
            if self.file is None or str(error).startswith(self.file):
                raise
            raise ConfigError(f"{self.file}, {error}") from None


def gather(
    source: Any,
    *,
    config: Any = None,
    sections: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
) -> Request:
    """Lay, each over the one before: `config`, `source`, `sections`, `overrides`.

    `source` is data or a config. A config is a mapping, a `StudyConfig`, a YAML file or the name
    of a ready-made one.
    """
    layers = [] if config is None else [config]
    layers.append(source if _is_config(source) else {"data": {"source": source}})
    given_sections = {key: value for key, value in (sections or {}).items() if value is not None}
    exclude = given_sections.pop("exclude", None)
    layers.append(given_sections)
    if exclude is not None:
        layers.append({"data": {"exclude": exclude}})
    values: dict[str, Any] = {}
    file = None
    for layer in layers:
        if isinstance(layer, str | os.PathLike):
            file = str(layer)
        values = _keeping_exclusions(values, merge(values, config_values(layer)))
    overrides = list(overrides)
    if values.get("evaluators") is None and any(o.startswith("evaluators.") for o in overrides):
        values["default_evaluators"] = True  # setting one option is no reason to drop the others
    values = spelled_out(apply_overrides(values, overrides))

    values = _with_paths(values, Path())
    given = values["data"].get("source") if isinstance(values.get("data"), dict) else None
    if given is None or isinstance(given, str):
        return Request(values, None, file)
    return Request({**values, "data": {**values["data"], "source": None}}, given, file)


def config_values(config: Any, depth: int = 0) -> dict[str, Any]:
    """The values of one config, with its paths resolved and what it `extends` filled in."""
    folder = Path()
    if isinstance(config, BaseModel):
        values = config.model_dump(mode="json", exclude_unset=True)
    elif isinstance(config, Mapping):
        values = dict(config)
    else:
        path = ready_made().get(str(config), Path(config).expanduser())
        values, folder = read_yaml(path), path.parent
    values = _with_paths(spelled_out(values), folder)
    extends = values.pop("extends", None)
    parents = [extends] if isinstance(extends, str) else [] if extends is None else extends
    if not isinstance(parents, list) or not all(isinstance(name, str) for name in parents):
        raise ConfigError(
            f"{config}, extends: expected the path of a config or a list of them, "
            f"found {extends!r}."
        )
    if parents and depth >= _MAX_EXTENDS:
        raise ConfigError(f"{config}, extends: these configs extend each other without end.")
    layers = [config_values(n if n in ready_made() else folder / n, depth + 1) for n in parents]
    return reduce(_extended, [*layers, values])


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Lay one config over another, section by section.

    A section that names another model, network or aligner starts afresh, but for `latent_dim`.
    `evaluators` lists all that are wanted, so it drops those that it does not name.
    """
    merged = dict(base)
    for key, new in spelled_out(over).items():
        old = base.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            renamed = "name" in old and "name" in new and old["name"] != new["name"]
            if key in _NAMED_SECTIONS and renamed:
                old = {name: value for name, value in old.items() if name == "latent_dim"}
            elif key == "evaluators":
                old = {label: old.get(label) for label in new}
            new = _merge_deep(old, new)
        merged[key] = new
    return merged


def spelled_out(values: Mapping[str, Any]) -> dict[str, Any]:
    """Expand the short forms: `model: VAE`, `data: table.csv`, `evaluators: [fvh_lt, mig]`."""
    full = dict(values)
    for key in _NAMED_SECTIONS:
        if isinstance(full.get(key), str):
            full[key] = {"name": full[key]}
    if isinstance(full.get("data"), str | os.PathLike):
        full["data"] = {"source": full["data"]}
    evaluators = full.get("evaluators")
    if isinstance(evaluators, str):
        evaluators = [evaluators]
    if isinstance(evaluators, list | tuple) and all(isinstance(name, str) for name in evaluators):
        full["evaluators"] = {name: {} for name in evaluators}
    return full


def ready_made() -> dict[str, Path]:
    """The configs that ship with the package, by names such as `bfvae/wine`."""
    installed = _PACKAGE / "configs"
    root = installed if installed.is_dir() else _PACKAGE.parent / "configs"
    files = sorted(root.glob("*/[!_]*.yaml"))
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in files}


def _extended(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """As `merge`, but the evaluators of both are kept."""
    if isinstance(base.get("evaluators"), dict) and isinstance(over.get("evaluators"), dict):
        kept: dict[str, Any] = {label: {} for label in base["evaluators"]}
        over = {**over, "evaluators": kept | over["evaluators"]}
    return merge(base, over)


def _keeping_exclusions(before: Mapping[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Excluding one more column must not turn the config's excluded outcome into a feature."""
    old, new = (
        v["data"].get("exclude") if isinstance(v.get("data"), dict) else None
        for v in (before, after)
    )
    if not old or not new or old == new:
        return after
    old, new = ([*names] if isinstance(names, list | tuple) else [names] for names in (old, new))
    return with_value(after, "data.exclude", old + [name for name in new if name not in old])


def _is_config(source: Any) -> bool:
    if isinstance(source, Mapping | BaseModel) or is_yaml(source):
        return True
    return isinstance(source, str) and source in ready_made() and not Path(source).exists()


def _with_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The config with the paths in its data section made absolute."""
    data = values.get("data")
    if not isinstance(data, Mapping):
        return values
    paths: dict[str, Any] = {
        key: data[key] if isinstance(data[key], str) else str(folder.absolute() / str(data[key]))
        for key in ("source", "annotation_file")
        if isinstance(data.get(key), str | int | os.PathLike)
    }
    if isinstance(data.get("options"), dict):
        paths["options"] = data["options"]
    located = DataOptions.model_construct(**paths).relative_to(folder)
    return {**values, "data": {**data, **{key: getattr(located, key) for key in paths}}}


def _merge_deep(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, new in over.items():
        old = base.get(key)
        both = isinstance(old, Mapping) and isinstance(new, Mapping)
        merged[key] = _merge_deep(base[key], new) if both else new
    return merged
