"""Evaluating models that were trained before, here or anywhere else."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pythae_bf.adapters import adapt
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.config.layers import Request, gather, merge
from pythae_bf.config.resolution import read_data, with_evaluators
from pythae_bf.config.schema import StudyConfig, parse_config
from pythae_bf.config.yaml_io import read_yaml
from pythae_bf.data import DataOptions, Prepared, Schema, prepare, prepare_like
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import CheckpointError, ConfigError, DataError, warn
from pythae_bf.evaluation.assess import Material, assess
from pythae_bf.evaluation.measure import Subject
from pythae_bf.execution.folder import (
    CONFIG,
    MANIFEST,
    as_folder,
    check_writable,
    claim,
    read_manifest,
    record,
)
from pythae_bf.execution.workers import Workers, take_resources
from pythae_bf.jobs.run import shuffled_subjects
from pythae_bf.models import BaseVAE
from pythae_bf.results.store import read_histories
from pythae_bf.study.loaders import loader_of, weights_digest
from pythae_bf.study.study import Study, publish

_SECTIONS = ("format_version", "data", "evaluators", "aligner", "informative")
_ONLY_FOR_TRAINING = ("model", "network", "training", "seeds", "reference", "resample")
# A model from elsewhere does not say how its data was scaled, nor which rows it saw.
_AS_GIVEN = {"standardize": False, "keep_constant": True, "test_fraction": 0}


@dataclass(frozen=True)
class _Checkpoint:
    """`path` is None for a model that was given in memory."""

    model: Any
    load: Callable[[], Any]
    path: Path | None = None


def evaluate(
    models: Any,
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    trust_pickle: bool = False,
    networks: Mapping[str, Any] | None = None,
    standardize: bool | None = None,
    data_options: Mapping[str, Any] | None = None,
    config: Any = None,
    overrides: Iterable[str] = (),
    **options: Any,
) -> Study:
    """Evaluate Pythae models or checkpoints on `data`. Several are aligned as seeds.

    `models` is one or a list of: a live model, a `final_model` folder, its parent, a `model.pt`,
    or a run folder. No pickle runs without `trust_pickle`; `networks` can supply the classes in
    its place, under "encoder" and "decoder". Our own checkpoints carry their scaling. For others
    the data is used as given, unless `standardize` is set. `data_options` is the config's `data`
    section, and the other arguments are those of `run`.

    The models, their modes and the global random generators are left as they were.
    """
    resources = take_resources(options)
    scaling = {} if standardize is None else {"standardize": standardize}
    sections = {**options, "data": {**(data_options or {}), **scaling}}
    overrides = list(overrides)
    request = gather(data, config=config, sections=sections, overrides=overrides)
    for key in gather({}, sections=options, overrides=overrides).values:
        if key in _ONLY_FOR_TRAINING:
            raise ConfigError(
                f"{key}: this is a setting for training, and evaluate trains nothing."
            )
    with request.located():
        parse_config(_for_evaluation(request.values), trains=False)
    check_writable(as_folder(out), "evaluate")

    checkpoints = _open(
        models, partial(load_checkpoint, trust_pickle=trust_pickle, networks=networks)
    )
    settings, prepared, run = _prepare(request, list(checkpoints.values()))
    _check_alike(checkpoints, prepared)
    if resources.jobs is None and any(one.path is None for one in checkpoints.values()):
        resources = resources.model_copy(update={"jobs": 1})  # a live model need not pickle

    rows = Splits.of(prepared).for_evaluation()
    paths = {name: one.path for name, one in checkpoints.items()}
    loaded = [one.model for one in checkpoints.values()]
    material = Material(
        settings,
        prepared,
        subjects=[
            Subject(name, c.load, *rows, resources.device) for name, c in checkpoints.items()
        ],
        shuffled=[]
        if run is None
        else shuffled_subjects(run, Splits.of(prepared), resources.device),
        histories=read_histories({n: p for n, p in paths.items() if p and Schema.load(p)}),
        model_name=", ".join(dict.fromkeys(type(model).__name__ for model in loaded)),
        trained_here=False,
        masks_missing=all(isinstance(model, BaseVAE) for model in loaded),
    )
    with Workers(resources) as workers, claim(as_folder(out), "evaluate") as folder:
        inputs = {
            "data": prepared.dataset.fingerprint(),
            "weights": [weights_digest(model) for model in loaded],
        }
        stored = {name: path and str(path) for name, path in paths.items()}
        record(
            folder,
            "evaluate",
            _for_evaluation(settings.model_dump(mode="json")),
            inputs,
            checkpoints=stored,
        )
        bundle = assess(material, workers)
        shown = bundle.results.model_copy(
            update={"settings": _for_evaluation(bundle.results.settings)}
        )
        bundle = replace(bundle, results=shown)
        if out is not None:
            prepared.schema.save(folder)
            publish(bundle, folder)
    in_memory = {name: loader_of(one.model) for name, one in checkpoints.items()}
    return Study(None if out is None else folder, prepared.schema, in_memory, bundle)


def _for_evaluation(values: Mapping[str, Any]) -> dict[str, Any]:
    """A config without the parts that only training reads."""
    return {key: value for key, value in values.items() if key not in _ONLY_FOR_TRAINING}


def _open(models: Any, load: Callable[[Path], Any]) -> dict[str, _Checkpoint]:
    """Each model under a short name that tells it from the others."""
    found: list[_Checkpoint] = []
    for item in models if isinstance(models, list | tuple) else [models]:
        if isinstance(item, str | os.PathLike):
            paths = [path.resolve() for path in find_checkpoints(item)]
            found += [_Checkpoint(load(path), partial(load, path), path) for path in paths]
        else:
            found.append(_Checkpoint(item, loader_of(item)))
    if not found:
        raise CheckpointError("There is nothing to evaluate: give a model or a checkpoint.")
    names = [_short_name(one) for one in found]
    return {
        name if names.count(name) == 1 else f"{name} ({position + 1})": one
        for position, (name, one) in enumerate(zip(names, found, strict=True))
    }


def _short_name(checkpoint: _Checkpoint) -> str:
    path = checkpoint.path
    if path is None:
        return type(checkpoint.model).__name__
    return path.parent.name if path.name == "final_model" else path.name


def _prepare(
    request: Request, checkpoints: list[_Checkpoint]
) -> tuple[StudyConfig, Prepared, Path | None]:
    """Scale the data as the checkpoints' schema says, or else as the user does.

    The last item is the run folder, if all checkpoints are from one run and this is its data.
    """
    paths = [one.path for one in checkpoints if one.path is not None]
    schemas = [Schema.load(path) for path in paths]
    schema = schemas[0] if schemas else None
    if any(_scaling(other) != _scaling(schema) for other in schemas):
        raise CheckpointError(
            "These checkpoints do not share their columns and scaling, so they cannot be aligned "
            "as seeds. Evaluate them one at a time."
        )

    def configured(defaults: Mapping[str, Any]) -> StudyConfig:
        with request.located():
            return parse_config(_for_evaluation(merge(defaults, request.values)), trains=False)

    if schema is None:
        config = configured({"data": _AS_GIVEN})
        as_given = prepare(read_data(request, config), config.data)
        return with_evaluators(config, as_given.rows), as_given, None

    if len(paths) < len(checkpoints):
        warn(f"Live models carry no scaling, so they are given the data as {paths[0]} scales it.")
    run = paths[0].parent.parent
    stored, fingerprint = _run_settings(run)
    own_data = all(one.path and one.path.parent.parent == run for one in checkpoints)
    config = configured(stored)
    if config.data.standardize != stored["data"].get("standardize"):
        warn("These checkpoints carry their own scaling, so the standardize option is not used.")
    source = config.data.source if request.data is None else request.data
    prepared = None
    with suppress(DataError):  # the run's way of reading may not suit this file
        prepared = prepare_like(source, schema, config.data)
    if prepared is None or prepared.dataset.fingerprint() != fingerprint:
        own_data = False
        fresh = DataOptions(**stored["data"]).for_new_data(source).model_dump(mode="json")
        config = configured({**stored, "data": fresh})
        prepared = prepare_like(source, schema, config.data)
    for message in prepared.dataset.warnings:
        warn(message)
    return with_evaluators(config, prepared.rows), prepared, run if own_data else None


def _scaling(schema: Schema | None) -> str | None:
    return None if schema is None else schema.model_dump_json()


def _run_settings(run: Path) -> tuple[dict[str, Any], Any]:
    """A run's config, if `run` is one, and the fingerprint of its data.

    With them, the run's own data is split and evaluated as it was in the run.
    """
    if not ((run / MANIFEST).is_file() and (run / CONFIG).is_file()):
        return {"data": {"test_fraction": 0}}, None
    stored = read_yaml(run / CONFIG)
    settings = {key: stored[key] for key in _SECTIONS if key in stored}
    return settings, read_manifest(run)["inputs"].get("data")


def _check_alike(checkpoints: Mapping[str, _Checkpoint], prepared: Prepared) -> None:
    """Fail before anything is written if a model cannot take the data, or cannot be aligned."""
    sizes = {n: adapt(one.model, prepared.rows.shape).latent_dim for n, one in checkpoints.items()}
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise CheckpointError(
            f"Models are aligned as seeds, so they need the same number of latents: {listed}. "
            "Evaluate them one at a time."
        )
