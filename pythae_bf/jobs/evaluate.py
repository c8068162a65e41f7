"""Evaluating models that were trained before, here or anywhere else."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Unpack

from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.adapters import adapt
from pythae_bf.api import Network
from pythae_bf.config.resolution import resolve_evaluation
from pythae_bf.config.schema import Origin
from pythae_bf.data import Prepared, Schema
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import CheckpointError, warn
from pythae_bf.evaluation.assess import EvaluationInputs, assess
from pythae_bf.evaluation.elsewhere import FirstRun
from pythae_bf.evaluation.samples import Baseline
from pythae_bf.execution import folder as folders
from pythae_bf.execution.footprint import within_memory
from pythae_bf.execution.progress import progress
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import Arguments, EvaluationOptions, Section
from pythae_bf.jobs.many import permutation_nulls, trained_seeds
from pythae_bf.jobs.opening import (
    COMPARE_INSTEAD,
    Checkpoint,
    checked_values,
    open_checkpoints,
    prepare_for,
)
from pythae_bf.jobs.provenance import note_end, note_start
from pythae_bf.models import BaseVAE
from pythae_bf.results.format import Results
from pythae_bf.results.store import RESULTS, read_histories, read_record, read_views
from pythae_bf.study.loaders import loader_of, weights_digest
from pythae_bf.study.study import Study, publish, with_earlier_names
from pythae_bf.trainers.device import suggest_gpu

_SECTIONS = ("format_version", "data", "evaluators", "rotation", "aligner", "informative")
_INCIDENTAL = ("training_data", "study_plan", "uses_default_encoder", "uses_default_decoder")


@default_modes()
@progress("Evaluating")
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

    If they are a run's seeds and `data` is a second sample, its loadings are compared with those
    of the run's own rows, and the factors keep their numbers, names and signs. The models, their
    modes and the global random generators are left as they were.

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
    values, origin = checked_values("evaluate", given, data, standardize, data_options)
    folders.check_writable(out, "evaluate", overwrite)

    checkpoints = open_checkpoints(models, trust_pickle, networks)
    if resources.jobs is None and any(one.path is None for one in checkpoints.values()):
        resources = resources.model_copy(update={"jobs": 1})  # a live model need not pickle
    with Workers(resources) as workers:
        return evaluate_opened(checkpoints, values, origin, out, workers, overwrite)


def evaluate_opened(
    checkpoints: Mapping[str, Checkpoint],
    values: Mapping[str, Any],
    origin: Origin,
    out: folders.Folder,
    workers: Workers,
    overwrite: bool,
    inherited: Sequence[str] = _SECTIONS,
) -> Study:
    """`evaluate`, once its arguments are checked. A run folder lends its `inherited` sections."""
    settings, prepared, run = prepare_for(values, origin, list(checkpoints.values()), inherited)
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
    home = _run_folder(checkpoints)
    same_axes = "rotation" in inherited and "rotation" not in values
    inputs = EvaluationInputs(
        resolve_evaluation(settings, prepared),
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
        first_run=_first_run(home, [*paths], same_axes) if home and run is None else None,
    )
    hashes = {"data": prepared.dataset.fingerprint(), "weights": list(map(weights_digest, loaded))}
    with folders.claim(out, "evaluate", overwrite) as folder:
        named = {name: path and str(path) for name, path in paths.items()}
        stored, start = inputs.config.stored(), time.monotonic()
        folders.refuse_changes(folder, "evaluate", stored, hashes)
        folders.record(folder, "evaluate", stored, hashes, checkpoints=named)
        note_start(folder)
        bundle = assess(inputs, workers)
        if home and same_axes:
            bundle = with_earlier_names(bundle, home)
        bundle = with_earlier_names(bundle, folder)
        if out is not None:
            publish(bundle, folder, stored, workers.draw, prepared.schema, overwrite=overwrite)
        note_end(folder, evaluation=time.monotonic() - start)
    in_memory = {name: loader_of(one.model) for name, one in checkpoints.items()}
    return Study(None if out is None else folder, prepared.schema, in_memory, bundle)


def _run_folder(checkpoints: Mapping[str, Checkpoint]) -> Path | None:
    """The run folder that all checkpoints are seeds of, if there is one."""
    run, *others = {one.path and one.path.parent.parent for one in checkpoints.values()}
    return None if others or run is None or not (run / folders.MANIFEST).is_file() else run


def _first_run(run: Path, seeds: Sequence[str], same_axes: bool) -> FirstRun:
    made = folders.stored_config(run) or {}
    halves = made.get("resample") == "halves" and seeds[0] == str(made["seeds"][0])
    loadings = None
    if same_axes and (run / RESULTS).is_file():
        first = read_record(run / RESULTS, Results)
        loadings = first.loadings * [[-1 if latent.flipped else 1] for latent in first.latents]
    return FirstRun(Baseline.stored_in(read_views(run)), halves, loadings)


def _check_alike(checkpoints: Mapping[str, Checkpoint], prepared: Prepared) -> None:
    """Fail before anything is written if a model cannot take the data, or cannot be aligned."""
    sizes = {n: adapt(one.model, prepared.rows.shape).latent_dim for n, one in checkpoints.items()}
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise CheckpointError(
            f"Models are aligned as seeds, so they need the same number of latents: {listed}. "
            f"{COMPARE_INSTEAD}"
        )
    kinds = {name: _kind(one.model) for name, one in checkpoints.items()}
    (first, kind), *others = kinds.items()
    for name, other in others:
        if changed := folders.differences(kind, other):
            key = next(iter(changed))
            warn(
                f"{first} and {name} are different models ({key}: {kind.get(key)} and "
                f"{other.get(key)}), yet are averaged here as the seeds of one. {COMPARE_INSTEAD}"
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
