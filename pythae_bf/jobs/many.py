"""Running many studies at once, which every job that trains comes down to."""

import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal, TypeVar

from pythae_bf.api import Rows
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import CheckpointError, StudyWarning, TrainingError, UserError
from pythae_bf.evaluation.assess import EvaluationInputs, assess
from pythae_bf.evaluation.measure import TrainedSeed
from pythae_bf.execution.folder import claim, null_folder, record, seed_folder
from pythae_bf.execution.footprint import within_memory
from pythae_bf.execution.training import Run, train_runs
from pythae_bf.execution.workers import Workers
from pythae_bf.results.store import read_histories
from pythae_bf.study.loaders import loader_of, loaders
from pythae_bf.study.study import Study, publish
from pythae_bf.study.trained import Trained
from pythae_bf.trainers.checkpointing import is_finished

Key = TypeVar("Key")
Stage = Literal["trained", "scored", "reported"]
"""How far a study goes. A `scored` one is evaluated, but stores no results and gives no warning."""


def run_many(
    runs: Mapping[Key, Run], workers: Workers, until: Stage = "reported"
) -> tuple[dict[Key, Any], dict[Key, UserError]]:
    """Train all runs in one queue of tasks, resuming each from its folder, and then evaluate them.

    Returns the `Study` (or `Trained`) of each that finished, and the error of each whose model
    diverged or was unusable. One that fails does not stop the others.
    """
    for run in runs.values():
        settings = run.config.settings
        nulls = 0 if until == "trained" else settings.reference.runs or 0
        models = len(runs) * (len(settings.seeds) + nulls)
        workers.resources = within_memory(workers.resources, run.data, models)
    with ExitStack() as claims:
        folders = {key: claims.enter_context(claim(run.out, "run")) for key, run in runs.items()}
        for key, run in runs.items():
            inputs = {"data": run.data.dataset.fingerprint()}
            record(folders[key], "run", run.config.stored(), inputs)
        in_folders = {folders[key]: run for key, run in runs.items()}
        diverged = train_runs(in_folders, workers, nulls=until != "trained")
        finished: dict[Key, Any] = {}
        failed: dict[Key, UserError] = {}
        for key, folder in folders.items():
            if folder in diverged:
                failed[key] = TrainingError(diverged[folder])
                continue
            try:
                finished[key] = _finish(runs[key], folder, workers, until)
            except CheckpointError as error:
                failed[key] = error
    return finished, failed


def run_one(run: Run, workers: Workers, until: Stage = "reported") -> Any:
    """`run_many` for one study, whose failure is raised."""
    finished, failed = run_many({0: run}, workers, until)
    if failed:
        raise failed[0]
    return finished[0]


def permutation_nulls(folder: Path, splits: Splits, device: str) -> list[TrainedSeed]:
    """A run folder's finished null models, each with the permuted rows that it trained on."""
    numbers = takewhile(lambda n: is_finished(null_folder(folder, n)), count())

    def rows(n: int) -> tuple[Rows, Rows]:
        return splits.permutation_null(n).for_evaluation()

    return [
        TrainedSeed(f"reference {n}", load, partial(rows, n), device)
        for n, load in loaders({n: null_folder(folder, n) for n in numbers}).items()
    ]


def _finish(run: Run, folder: Path, workers: Workers, until: Stage) -> Trained:
    config, data, device = run.config, run.data, workers.resources.device
    paths = {str(seed): seed_folder(folder, seed) for seed in config.settings.seeds}
    on_disk, histories = loaders(paths), read_histories(paths)
    kept = None if run.out is None else folder
    models = on_disk if kept else {name: loader_of(load()) for name, load in on_disk.items()}
    if until == "trained":
        return Trained(kept, config.stored(), data.schema, models, histories)
    splits = Splits.of(data)
    rows = splits.for_evaluation()
    inputs = EvaluationInputs(
        config,
        data,
        seeds=[TrainedSeed(name, load, lambda: rows, device) for name, load in on_disk.items()],
        nulls=permutation_nulls(folder, splits, device),
        histories=histories,
        model_name=config.spec.name,
        trained_here=True,
        masks_missing=config.masks_missing,
    )
    if until == "scored":
        with warnings.catch_warnings(action="ignore", category=StudyWarning):
            return Study(kept, data.schema, models, assess(inputs, workers))
    bundle = assess(inputs, workers)
    if kept:
        publish(bundle, kept)
    return Study(kept, data.schema, models, bundle)
