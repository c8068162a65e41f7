"""Evaluating models that were trained before, here or anywhere else."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Unpack

from pythae_bf._utils.hub import download, is_hub_id
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.adapters import adapt
from pythae_bf.api import Network
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.config.merging import merge
from pythae_bf.config.resolution import ONLY_FOR_TRAINING, read_data, resolve_evaluation
from pythae_bf.config.schema import Origin, StudyConfig, parse_config
from pythae_bf.config.yaml_io import read_config
from pythae_bf.data import Prepared, Schema, prepare, prepare_like
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import CheckpointError, ConfigError, DataError, warn
from pythae_bf.evaluation.assess import EvaluationInputs, assess
from pythae_bf.execution import folder as folders
from pythae_bf.execution.footprint import within_memory
from pythae_bf.execution.workers import Workers
from pythae_bf.io.options import DataOptions
from pythae_bf.jobs.arguments import Arguments, EvaluationOptions, Section
from pythae_bf.jobs.many import permutation_nulls, trained_seeds
from pythae_bf.jobs.provenance import note_end, note_start
from pythae_bf.models import BaseVAE
from pythae_bf.results.store import read_histories
from pythae_bf.study.loaders import loader_of, weights_digest
from pythae_bf.study.study import Study, publish, with_earlier_names
from pythae_bf.trainers.device import suggest_gpu

_SECTIONS = ("format_version", "data", "evaluators", "aligner", "informative")
# A model from elsewhere does not say how its data was scaled, nor which rows it saw.
_AS_GIVEN = {
    "standardize": False,
    "keep_constant": True,
    "keep_outliers": True,
    "keep_codes": True,
    "as_is": True,
    "test_fraction": 0,
}
_INCIDENTAL = ("training_data", "study_plan", "uses_default_encoder", "uses_default_decoder")
_COMPARE = "For a row each, give them to compare as its models."


@dataclass(frozen=True)
class _Checkpoint:
    """`path` is None for a model that was given in memory."""

    model: Any
    load: Callable[[], Any]
    path: Path | None = None
    name: str = ""


@default_modes()
def evaluate(
    models: Any,
    data: Any,
    out: folders.Folder = None,
    *,
    trust_pickle: bool = False,
    networks: Mapping[str, Any] | None = None,
    standardize: bool | None = None,
    data_options: Section = None,
    **options: Unpack[EvaluationOptions],
) -> Study:
    """Evaluate Pythae models or checkpoints on data. Several are aligned as seeds.

    The models, their modes and the global random generators are left as they were.

    Parameters
    ----------
    models : model, path, or list of them
        Live models, ``final_model`` folders, their parents, ``model.pt`` files, run folders, or
        ids on the Hugging Face Hub, as ``hf://owner/name``.
    data : path, str, DataFrame, array or AnnData
        The data to evaluate on, or the name of a dataset.
    out : path, default=None
        The folder to write. With None, nothing is left on disk.
    trust_pickle : bool, default=False
        Whether the code in a checkpoint's pickled networks may run.
    networks : mapping, default=None
        Classes to use in place of the pickles, under "encoder" and "decoder".
    standardize : bool, default=None
        Whether to scale each feature to mean 0 and variance 1. Our own checkpoints carry their
        scaling; for others, the data is by default used as given.
    data_options : mapping, default=None
        The config's ``data`` section.
    **options
        Those keyword arguments of `run` that are not about training, with its defaults or with the
        settings of the run folder that is evaluated. Live models are by default evaluated in this
        process.

    Returns
    -------
    Study
    """
    given = Arguments.of(options)
    resources, overwrite = given.resources, given.overwrite
    scaling = {} if standardize is None else {"standardize": standardize}
    values, origin = given.merged(data, data={**(data_options or {}), **scaling})
    for key in [*replace(given, config=None).merged({})[0], *["callbacks"] * bool(given.callbacks)]:
        if key in (*ONLY_FOR_TRAINING, "callbacks"):
            problem = "this is a setting for training, and evaluate trains nothing."
            raise ConfigError(problem, path=key)
    values = {key: value for key, value in values.items() if key not in ONLY_FOR_TRAINING}
    parse_config(values, origin)
    folders.check_writable(out, "evaluate", overwrite)

    checkpoints = open_checkpoints(models, trust_pickle, networks)
    if resources.jobs is None and any(one.path is None for one in checkpoints.values()):
        resources = resources.model_copy(update={"jobs": 1})  # a live model need not pickle
    with Workers(resources) as workers:
        return evaluate_opened(checkpoints, values, origin, out, workers, overwrite)


def evaluate_opened(
    checkpoints: Mapping[str, _Checkpoint],
    values: Mapping[str, Any],
    origin: Origin,
    out: folders.Folder,
    workers: Workers,
    overwrite: bool,
    inherited: Sequence[str] = _SECTIONS,
) -> Study:
    """`evaluate`, once its arguments are checked. A run folder lends its `inherited` sections."""
    settings, prepared, run = _prepare(values, origin, list(checkpoints.values()), inherited)
    _check_alike(checkpoints, prepared)
    paths = {name: one.path for name, one in checkpoints.items()}
    loaded = [one.model for one in checkpoints.values()]
    if workers.resources.left_open:
        suggest_gpu(lambda: loaded[0])

    workers.resources = resources = within_memory(workers.resources, prepared, len(checkpoints))
    made = {} if run is None else folders.stored_config(run) or {}
    cross_fitted = made.get("resample") == "halves" and [*paths] == [*map(str, made["seeds"])]
    splits, device = Splits.of(prepared, by_content=cross_fitted), resources.device
    loaders = {name: one.load for name, one in checkpoints.items()}
    inputs = EvaluationInputs(
        resolve_evaluation(settings, prepared.rows),
        prepared,
        seeds=trained_seeds(loaders, splits, cross_fitted, device),
        nulls=[] if run is None else permutation_nulls(run, splits, device),
        histories=read_histories({n: p for n, p in paths.items() if p and Schema.load(p)}),
        model_name=", ".join(dict.fromkeys(type(model).__name__ for model in loaded)),
        trained_here=False,
        train=splits.train,
        cross_fitted=cross_fitted,
        reported=out is not None,
        masks_missing=all(isinstance(model, BaseVAE) for model in loaded),
    )
    hashes = {"data": prepared.dataset.fingerprint(), "weights": list(map(weights_digest, loaded))}
    with folders.claim(out, "evaluate", overwrite) as folder:
        named = {name: path and str(path) for name, path in paths.items()}
        stored, start = inputs.config.stored(), time.monotonic()
        folders.refuse_changes(folder, "evaluate", stored, hashes)
        folders.record(folder, "evaluate", stored, hashes, checkpoints=named)
        note_start(folder)
        bundle = with_earlier_names(assess(inputs, workers), folder)
        if out is not None:
            publish(bundle, folder, stored, workers.draw, prepared.schema, overwrite=overwrite)
        note_end(folder, evaluation=time.monotonic() - start)
    in_memory = {name: loader_of(one.model) for name, one in checkpoints.items()}
    return Study(None if out is None else folder, prepared.schema, in_memory, bundle)


def open_checkpoints(
    models: Any, trust_pickle: bool, networks: Mapping[str, Any] | None = None
) -> dict[str, _Checkpoint]:
    """Each model under a short name that tells it from the others."""
    load = partial(load_checkpoint, trust_pickle=trust_pickle, networks=networks)
    found: list[_Checkpoint] = []
    for item in models if isinstance(models, list | tuple) else [models]:
        if is_hub_id(item):
            folder = download(item)
            found.append(
                _Checkpoint(load(folder), partial(load, folder), folder, item.split("/")[-1])
            )
        elif isinstance(item, str | os.PathLike):
            folders.recover(Path(item).expanduser())
            paths = [path.resolve() for path in find_checkpoints(item)]
            found += [_Checkpoint(load(path), partial(load, path), path) for path in paths]
        else:
            found.append(_Checkpoint(item, loader_of(item)))
    if not found:
        raise CheckpointError("There is nothing to evaluate: give a model or a checkpoint.")
    names = [one.name or _short_name(one) for one in found]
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
    values: Mapping[str, Any],
    origin: Origin,
    checkpoints: list[_Checkpoint],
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
            "These checkpoints do not share their columns and scaling, so they cannot be aligned "
            f"as seeds. {_COMPARE}"
        )

    if schema is None:
        config = parse_config(merge({"data": _AS_GIVEN}, values), origin)
        return config, prepare(read_data(config), config.data), None

    if len(paths) < len(checkpoints):
        warn(f"Live models carry no scaling, so they are given the data as {paths[0]} scales it.")
    run = paths[0].parent.parent
    stored, fingerprint = _run_settings(run, inherited)
    own_data = all(one.path and one.path.parent.parent == run for one in checkpoints)
    config = parse_config(merge(stored, values), origin)
    if config.data.standardize != stored["data"].get("standardize"):
        warn("These checkpoints carry their own scaling, so the standardize option is not used.")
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


def _check_alike(checkpoints: Mapping[str, _Checkpoint], prepared: Prepared) -> None:
    """Fail before anything is written if a model cannot take the data, or cannot be aligned."""
    sizes = {n: adapt(one.model, prepared.rows.shape).latent_dim for n, one in checkpoints.items()}
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise CheckpointError(
            f"Models are aligned as seeds, so they need the same number of latents: {listed}. "
            f"{_COMPARE}"
        )
    kinds = {name: _kind(one.model) for name, one in checkpoints.items()}
    (first, kind), *others = kinds.items()
    for name, other in others:
        if changed := folders.differences(kind, other):
            key = next(iter(changed))
            warn(
                f"{first} and {name} are different models ({key}: {kind.get(key)} and "
                f"{other.get(key)}), yet are averaged here as the seeds of one. {_COMPARE}"
            )
            return


def _kind(model: Any) -> dict[str, str]:
    """What the seeds of one model have in common."""
    options = vars(getattr(model, "model_config", SimpleNamespace()))
    network = getattr(getattr(model, "encoder", None), "network", None)
    return {
        "class": type(model).__name__,
        **{key: repr(value) for key, value in options.items() if key not in _INCIDENTAL},
        "encoder": type(getattr(model, "encoder", None)).__name__,
        "network": repr(network) if isinstance(network, Network) else "its own",
    }
