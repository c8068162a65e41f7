"""Opening checkpoints, and reading data as they take it."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pythae_bf._utils.hub import download, is_hub_id
from pythae_bf.adapters.adapting import declared_shape
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.config.merging import merge
from pythae_bf.config.resolution import ONLY_FOR_TRAINING, read_data
from pythae_bf.config.schema import Origin, StudyConfig, parse_config
from pythae_bf.config.yaml_io import read_config
from pythae_bf.data import Prepared, Schema, prepare, prepare_like
from pythae_bf.errors import CheckpointError, ConfigError, DataError, warn
from pythae_bf.evaluation.mismatch import require_own_data
from pythae_bf.execution import folder as folders
from pythae_bf.io.options import DataOptions
from pythae_bf.jobs.arguments import Arguments, Section
from pythae_bf.study.loaders import loader_of

# A model from elsewhere does not say how its data was scaled, nor which rows it saw.
_AS_GIVEN = {
    "standardize": False,
    "keep_constant": True,
    "keep_outliers": True,
    "keep_codes": True,
    "as_is": True,
    "test_fraction": 0,
}
COMPARE_INSTEAD = "To see them side by side, pass them to compare as its models."


@dataclass(frozen=True)
class Checkpoint:
    """`path` is None for a model that was given in memory."""

    model: Any
    load: Callable[[], Any]
    path: Path | None = None
    name: str = ""


def open_checkpoints(
    models: Any, trust_pickle: bool, networks: Mapping[str, Any] | None = None
) -> dict[str, Checkpoint]:
    """Each model under a short name that tells it from the others."""
    load = partial(load_checkpoint, trust_pickle=trust_pickle, networks=networks)
    found: list[Checkpoint] = []
    for item in models if isinstance(models, list | tuple) else [models]:
        if is_hub_id(item):
            folder = download(item)
            found.append(
                Checkpoint(load(folder), partial(load, folder), folder, item.split("/")[-1])
            )
        elif isinstance(item, str | os.PathLike):
            folders.recover(Path(item).expanduser())
            paths = [path.resolve() for path in find_checkpoints(item)]
            found += [Checkpoint(load(path), partial(load, path), path) for path in paths]
        else:
            found.append(Checkpoint(item, loader_of(item)))
    if not found:
        raise CheckpointError("There is nothing to evaluate: give a model or a checkpoint.")
    names = [one.name or _short_name(one) for one in found]
    return {
        name if names.count(name) == 1 else f"{name} ({position + 1})": one
        for position, (name, one) in enumerate(zip(names, found, strict=True))
    }


def _short_name(checkpoint: Checkpoint) -> str:
    path = checkpoint.path
    if path is None:
        return type(checkpoint.model).__name__
    return path.parent.name if path.name == "final_model" else path.name


def prepare_for(
    values: Mapping[str, Any],
    origin: Origin,
    checkpoints: list[Checkpoint],
    inherited: Sequence[str],
) -> tuple[StudyConfig, Prepared, Path | None]:
    """Scale the data as the checkpoints' schema says, or else as the user does.

    The last item is the run folder, if all checkpoints are from one run and this is its data.
    """
    paths = [one.path for one in checkpoints if one.path is not None]
    schemas = [Schema.load(path) for path in paths]
    schema = schemas[0] if schemas else None
    by_release = {"format_version", "as_is"}
    if len({one and one.model_dump_json(exclude=by_release) for one in schemas}) > 1:
        raise CheckpointError(
            "These checkpoints differ in their columns or their scaling, so they cannot be treated "
            f"as seeds of one model. {COMPARE_INSTEAD}"
        )

    if schema is None:
        shape = declared_shape(checkpoints[0].model)
        layout = {"row_shape": list(shape)} if shape and len(shape) > 1 else {}
        config = parse_config(merge({"data": _AS_GIVEN | layout}, values), origin)
        as_given = prepare(read_data(config), config.data)
        for one in checkpoints:
            require_own_data(one.model, as_given.rows, config.data.standardize)
        return config, as_given, None

    if len(paths) < len(checkpoints):
        warn(
            "Models in memory do not record how their data was scaled, so they get the scaling of "
            f"{paths[0]}."
        )
    run = paths[0].parent.parent
    stored, fingerprint = _run_settings(run, inherited)
    own_data = all(one.path and one.path.parent.parent == run for one in checkpoints)
    config = parse_config(merge(stored, values), origin)
    if config.data.standardize != stored["data"].get("standardize"):
        warn(
            "These checkpoints record how their data was scaled, so the standardize option is "
            "ignored."
        )
    source = config.data.source if origin.data is None else origin.data
    prepared = None
    with suppress(DataError):  # the run's way of reading may not suit this file
        prepared = prepare_like(source, schema, config.data)
    if prepared is None or prepared.dataset.fingerprint() != fingerprint:
        own_data = False
        carried = DataOptions(**stored["data"]).for_new_data(source)
        fresh = carried.model_dump(mode="json", exclude={"dependence", "keep_ties"})
        config = parse_config(merge({**stored, "data": fresh}, values), origin)
        prepared = prepare_like(source, schema, config.data)
    for message in prepared.dataset.warnings:
        warn(message)
    return config, prepared, run if own_data else None


def _run_settings(run: Path, sections: Sequence[str]) -> tuple[dict[str, Any], Any]:
    """A run's config, if `run` is one, and the fingerprint of its data.

    With them, the run's own data is split and evaluated as it was in the run.
    """
    if not ((run / folders.MANIFEST).is_file() and (run / folders.CONFIG).is_file()):
        return {"data": {"test_fraction": 0}}, None
    stored = read_config(run / folders.CONFIG)
    settings = {key: stored[key] for key in sections if key in stored}
    return settings, folders.read_manifest(run)["inputs"].get("data")


def checked_values(
    job: str, given: Arguments, data: Any, standardize: bool | None, data_options: Section
) -> tuple[dict[str, Any], Origin]:
    """The config of a job that trains nothing."""
    scaling = {} if standardize is None else {"standardize": standardize}
    values, origin = given.merged(data, data={**(data_options or {}), **scaling})
    for key in [*replace(given, config=None).merged({})[0], *["callbacks"] * bool(given.callbacks)]:
        if key in (*ONLY_FOR_TRAINING, "callbacks"):
            raise ConfigError(
                f"this is a setting for training, and {job} trains nothing.", path=key
            )
    values = {key: value for key, value in values.items() if key not in ONLY_FOR_TRAINING}
    parse_config(values, origin)
    return values, origin
