"""Making one config of a file, a data source, arguments and overrides."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pythae_bf import registry
from pythae_bf.config.merging import dotted, flattened, merge, spelled_out, value_at
from pythae_bf.config.pythae_files import as_sections, is_json, without_pythae_keys
from pythae_bf.config.schema import Origin, StudyConfig, parse_config, without_name
from pythae_bf.config.yaml_io import is_yaml, read_config, read_override
from pythae_bf.errors import ConfigError
from pythae_bf.io.options import DataOptions

_PACKAGE = Path(__file__).resolve().parents[1]
_MAX_EXTENDS = 10


def load_layers(
    source: Any,
    config: Any = None,
    sections: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
) -> StudyConfig:
    """The checked config that `merge_layers` gives. No data is read."""
    return parse_config(*merge_layers(source, config, sections, overrides))


def merge_layers(
    source: Any,
    config: Any = None,
    sections: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
) -> tuple[dict[str, Any], Origin]:
    """Lay, each over the one before: `config`, `source`, `sections`, `overrides`.

    `source` is data or a config. A config is a mapping, a `StudyConfig`, a YAML file or the name
    of a ready-made one. The values are unchecked, for jobs that lay variants over them.
    """
    given = {key: value for key, value in (sections or {}).items() if value is not None}
    exclude = {"data": {"exclude": given.pop("exclude")}} if "exclude" in given else {}
    layers = [config, source if _is_config(source) else {"data": {"source": source}}]
    values: dict[str, Any] = {}
    for layer in [*layers, given, exclude]:
        # Excluding one more column must not turn the config's excluded outcome into a feature.
        own = {} if layer is None else config_values(layer)
        values = merge(values, own, ["data.exclude", "plugins"])
    changes = [read_override(text) for text in overrides]
    if values.get("evaluators") is None and any(k[1:] and k[0] == "evaluators" for k, _ in changes):
        values["default_evaluators"] = True  # setting one option is no reason to drop the others
    for key, value in changes:
        values = merge(values, {key: value})

    values = _with_pythae_sections(_with_plugins(spelled_out(values), Path()), Path())
    values = _with_paths(values, Path())
    file = next((str(one) for one in layers[::-1] if isinstance(one, str | os.PathLike)), None)
    data = values["data"].get("source") if isinstance(values.get("data"), dict) else None
    if isinstance(data, str | None):
        return values, Origin(file)
    return merge(values, {("data", "source"): None}), Origin(file, data)


def config_values(config: Any, depth: int = 0) -> dict[str, Any]:
    """The values of one config, with its paths resolved and what it `extends` filled in.

    Its plugins are loaded, so this is only for a config that the user has passed.
    """
    folder = Path()
    if isinstance(config, BaseModel):
        values = config.model_dump(mode="json", exclude_unset=True)
    elif isinstance(config, Mapping):
        values = dict(config)
    else:
        path = ready_made().get(str(config), Path(config).expanduser())
        values, folder = read_config(path), path.parent
    values = as_sections(values)
    extends = values.pop("extends", None)
    parents = [extends] if isinstance(extends, str) else [] if extends is None else extends
    with Origin(str(config) if isinstance(config, str | os.PathLike) else None).located():
        if not isinstance(parents, list) or not all(isinstance(name, str) for name in parents):
            problem = f"expected the path of a config or a list of them, found {extends!r}."
            raise ConfigError(problem, path="extends")
        values = _with_pythae_sections(_with_plugins(spelled_out(values), folder), folder)
        if parents and depth >= _MAX_EXTENDS:
            raise ConfigError(
                "these configs extend each other in a circle. Remove one of the extends keys.",
                path="extends",
            )
    layers = [config_values(n if n in ready_made() else folder / n, depth + 1) for n in parents]
    merged: dict[str, Any] = {}
    # A source may name a dataset of any of these plugins, so paths come last.
    for layer in [*layers, _with_paths(values, folder)]:
        merged = merge(merged, layer, ["evaluators", "plugins"])
    return merged


def ready_made() -> dict[str, Path]:
    """The configs that ship with the package, by names such as `bfvae/wine`."""
    installed = _PACKAGE / "configs"
    root = installed if installed.is_dir() else _PACKAGE.parent / "configs"
    files = sorted(root.glob("*/[!_]*.yaml"))
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in files}


def _is_config(source: Any) -> bool:
    if isinstance(source, Mapping | BaseModel) or is_yaml(source):
        return True
    return isinstance(source, str) and source in ready_made() and not Path(source).exists()


def _with_plugins(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Load the config's plugin files, and make their paths absolute."""
    given = values.get("plugins")
    files = [given] if isinstance(given, str | os.PathLike) else [] if given is None else given
    if not isinstance(files, list | tuple) or not all(
        isinstance(file, str | os.PathLike) for file in files
    ):
        raise ConfigError(f"expected a list of Python files, found {given!r}.", path="plugins")
    paths = [str((folder / Path(file).expanduser()).resolve()) for file in files]
    for path in paths:
        if not Path(path).is_file():
            problem = f"there is no file {path}. A relative path starts at the config's folder."
            raise ConfigError(problem, path="plugins")
        registry.load_plugin(path)
    return {**values, "plugins": paths} if "plugins" in values else values


def _with_pythae_sections(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`model` and `training` may each be the path of Pythae's file, or what that file holds."""
    values, model = dict(values), values.get("model")
    if isinstance(model, Mapping) and is_json(model.get("name")):
        stored = read_config(folder / Path(model["name"]).expanduser())
        values["model"] = stored | without_name(model)
    elif is_json(model):
        values["model"] = read_config(folder / Path(str(model)).expanduser())
    if is_json(training := values.get("training")):
        values["training"] = read_config(folder / Path(str(training)).expanduser())
    return without_pythae_keys(values)


def _with_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The config with its paths made absolute: of data, compared models and other files."""
    values = dict(values)
    if isinstance(sets := values.get("feature_sets"), str | os.PathLike):
        values["feature_sets"] = str(folder.absolute() / Path(sets).expanduser())
    if isinstance(rotation := values.get("rotation"), Mapping):
        values["rotation"] = {
            key: own if key == "name" else _located(own, folder) for key, own in rotation.items()
        }
    if isinstance(sweep := flattened(values.get("sweep")), dict):
        for key, swept in sweep.items():
            if key.split(".")[0] == "data" and isinstance(swept, list | tuple):
                layers = (spelled_out(merge({}, dotted({key: value}))) for value in swept)
                sweep[key] = [value_at(_with_data_paths(layer, folder), key) for layer in layers]
        values["sweep"] = sweep
    if isinstance(models := values.get("compare"), Mapping):
        values["compare"] = {label: _compared(own, folder) for label, own in models.items()}
    elif isinstance(models, list):
        values["compare"] = [_compared(own, folder) for own in models]
    return _with_data_paths(values, folder)


def _located(value: Any, folder: Path) -> Any:
    """An option that names a file or a folder in `folder`, as an absolute path."""
    path = isinstance(value, str | os.PathLike) and value and folder / Path(value).expanduser()
    return str(path.absolute()) if path and os.path.exists(path) else value  # noqa: PTH110


def _compared(own: Any, folder: Path) -> Any:
    """A compared model, with its path made absolute if it is a file or a folder in `folder`."""
    if isinstance(own, Mapping) and isinstance(path := own.get("checkpoint"), str):
        found = folder.absolute() / path
        return {**own, "checkpoint": str(found) if found.exists() else path}
    there = isinstance(own, str) and (folder / own).exists()
    return str(folder.absolute() / own) if there and own not in registry.entries("model") else own


def _with_data_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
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
    return merge(values, {("data", key): getattr(located, key) for key in paths})
