"""Running many studies at once, which every job that trains comes down to."""

import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal, TypeVar

from pythae_bf._utils.messages import counted
from pythae_bf.api import Rows
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import (
    CheckpointError,
    FolderError,
    StudyWarning,
    TrainingError,
    UserError,
    warn,
)
from pythae_bf.evaluation.assess import EvaluationInputs, assess
from pythae_bf.evaluation.measure import TrainedSeed
from pythae_bf.evaluation.monitor import Monitor
from pythae_bf.execution.folder import (
    REPORT,
    claim,
    null_folder,
    read_manifest,
    record,
    refuse_changes,
    seed_folder,
    update_manifest,
)
from pythae_bf.execution.footprint import within_memory
from pythae_bf.execution.longer import epochs_before, reopen, without_state
from pythae_bf.execution.replacing import replacing
from pythae_bf.execution.training import Run, as_failure, train_runs
from pythae_bf.execution.watching import Watch, set_up
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.provenance import edited_plugins, evaluation_digest, note_end, note_start
from pythae_bf.notices import Notice
from pythae_bf.results.store import RESULTS, read_histories
from pythae_bf.study.loaders import loader_of, loaders
from pythae_bf.study.study import Study, publish, with_earlier_names
from pythae_bf.study.study import load as load_study
from pythae_bf.study.trained import Trained
from pythae_bf.trainers.checkpointing import is_finished

Key = TypeVar("Key")
Stage = Literal["trained", "scored", "reported"]
"""How far a study goes. A `scored` one is evaluated, but stores no results and gives no warning."""


@dataclass(frozen=True)
class _Begun:
    """A run that has its folder. Its models train `at` that, or at a copy if epochs were added.

    `notes` are warnings that belong in its report.
    """

    run: Run
    folder: Path
    at: Path
    notes: list[str]


def run_many(
    runs: Mapping[Key, Run], workers: Workers, until: Stage = "reported"
) -> tuple[dict[Key, Any], dict[Key, UserError]]:
    """Train all runs in one queue of tasks, resuming each from its folder, and then evaluate them.

    Returns the `Study` (or `Trained`) of each that finished, and the error of each whose model
    diverged or was unusable. One that fails does not stop the others. A run that is part of a
    larger job is not evaluated again while its results are current.
    """
    for run in runs.values():
        settings = run.config.settings
        nulls = 0 if until == "trained" else settings.reference.runs or 0
        models = len(runs) * (len(settings.seeds) + nulls)
        workers.resources = within_memory(workers.resources, run.data, models)
    datasets = {id(run.data): run.data.dataset for run in runs.values()}
    inputs = {key: {"data": dataset.fingerprint()} for key, dataset in datasets.items()}
    with ExitStack() as claims:
        folders = {
            key: claims.enter_context(claim(run.out, "run", run.overwrite))
            for key, run in runs.items()
        }
        for key, run in runs.items():
            refuse_changes(folders[key], "run", run.config.stored(), inputs[id(run.data)])
        finished: dict[Key, Any] = {
            key: study for key, run in runs.items() if (study := _current(run, folders[key]))
        }
        left = {key: run for key, run in runs.items() if key not in finished}
        watches = {key: _watch(run, folders[key], workers) for key, run in left.items()}
        begun = {key: _begin(run, folders[key], inputs[id(run.data)]) for key, run in left.items()}
        outdated = (
            one.at != one.folder and (one.folder / RESULTS).is_file() for one in begun.values()
        )
        if until == "trained" and any(outdated):
            warn("The longer training outdates this folder's results, so they are computed again.")
            until = "reported"
        diverged, seconds = train_runs(
            {one.at: one.run for one in begun.values()},
            {one.at: watches[key] for key, one in begun.items()},
            workers,
            nulls=until != "trained",
        )
        failed: dict[Key, UserError] = {}
        for key, one in begun.items():
            if one.at in diverged:
                failed[key] = TrainingError(diverged[one.at])
                continue
            start = time.monotonic()
            try:
                finished[key] = _finish(one, workers, until)
            except CheckpointError as error:
                failed[key] = error
            except Exception as error:
                if not one.run.contained:
                    raise
                failed[key] = as_failure(error)
            else:
                note_end(one.folder, training=seconds[one.at], evaluation=time.monotonic() - start)
    return {key: finished[key] for key in runs if key in finished}, failed


def run_one(run: Run, workers: Workers, until: Stage = "reported") -> Any:
    """`run_many` for one study, whose failure is raised."""
    finished, failed = run_many({0: run}, workers, until)
    if failed:
        raise failed[0]
    return finished[0]


def trained_seeds(
    models: Mapping[str, Callable[[], Any]], splits: Splits, cross_fitted: bool, device: str
) -> list[TrainedSeed]:
    """Each model with the rows that all share, and those that were held out from it."""
    shared = splits.for_evaluation()

    def rows(name: str) -> tuple[Rows, Rows]:
        has_all = not cross_fitted or name == next(iter(models))
        return shared if has_all else (shared[0], splits.half(int(name)).for_evaluation()[1])

    return [TrainedSeed(name, load, partial(rows, name), device) for name, load in models.items()]


def permutation_nulls(folder: Path, splits: Splits, device: str) -> list[TrainedSeed]:
    """A run folder's finished null models, each with the permuted rows that it trained on."""
    numbers = takewhile(lambda n: is_finished(null_folder(folder, n)), count())

    def rows(n: int) -> tuple[Rows, Rows]:
        return splits.permutation_null(n).for_evaluation()

    return [
        TrainedSeed(f"reference {n}", load, partial(rows, n), device)
        for n, load in loaders({n: null_folder(folder, n) for n in numbers}).items()
    ]


def _current(run: Run, folder: Path) -> Study | None:
    """The study in the folder of a larger job's run, if evaluating it would give the same."""
    if run.root is None or not ((folder / RESULTS).is_file() and (folder / REPORT).is_file()):
        return None
    digest = evaluation_digest(run.config.stored(), run.data)
    if digest is not None and digest == read_manifest(folder).get("evaluated"):
        with suppress(FolderError):
            return load_study(folder)
    return None


def _watch(run: Run, folder: Path, workers: Workers) -> Watch:
    settings, root = run.config.settings, run.root or folder
    monitor, every = None, settings.monitor.every
    if evaluators := run.config.monitored:
        monitor = Monitor(evaluators, every, settings.informative, workers.resources.device)
        if every > (epochs := settings.training["num_epochs"]):
            warn(f"monitor.every is {every}, and training ends at epoch {epochs}. Lower it.")
    if settings.loggers and run.out is None:
        warn(
            "No output folder (out) was given, so the loggers write to a temporary folder that is "
            "then deleted. Give one to keep their files."
        )
    if run.config.loggers:  # they may hold a connection to their store
        workers.may_fork = False
    loggers = set_up(run.config.loggers, root)
    return Watch(root, run.name, run.config.stored(), loggers, run.callbacks, monitor)


def _begin(run: Run, folder: Path, inputs: Mapping[str, Any]) -> _Begun:
    at, notes = folder, list[str]()
    if before := epochs_before(folder, run.config):
        if count := without_state(folder):
            warn(
                f"{folder} lacks the optimizer state of {counted(count, 'finished model')}. Such "
                "models cannot be resumed, so they are trained again from the start."
            )
        at, notes = reopen(folder, run.config, run.data.part("train"), before)
    record(at, "run", run.config.stored(), inputs)
    notes = list(dict.fromkeys([*read_manifest(at).get("notes", ()), *notes]))
    if notes:
        update_manifest(at, notes=notes)
    notes += edited_plugins(at)
    for note in notes:
        warn(note)
    note_start(at)
    return _Begun(run, folder, at, notes)


def _finish(begun: _Begun, workers: Workers, until: Stage) -> Trained:
    run, folder, device = begun.run, begun.folder, workers.resources.device
    config, data, copy = run.config, run.data, None if begun.at == folder else begun.at
    paths = {str(seed): seed_folder(begun.at, seed) for seed in config.settings.seeds}
    on_disk, histories = loaders(paths), read_histories(paths)
    kept = None if run.out is None else folder
    if kept:
        models = loaders({name: seed_folder(folder, name) for name in paths})
    else:
        models = {name: loader_of(load()) for name, load in on_disk.items()}
    if until == "trained":
        if copy is not None:
            with replacing(folder, config.stored(), trained_in=copy):
                pass
        return Trained(kept, config.stored(), data.schema, models, histories)
    cross_fitted = config.settings.resample == "halves"
    splits = Splits.of(data, by_content=cross_fitted)
    inputs = EvaluationInputs(
        config,
        data,
        seeds=trained_seeds(on_disk, splits, cross_fitted, device),
        nulls=permutation_nulls(begun.at, splits, device),
        train=splits.train,
        cross_fitted=cross_fitted,
        histories=histories,
        model_name=config.spec.name,
        trained_here=True,
        masks_missing=config.masks_missing,
        reported=until == "reported" and kept is not None,
    )
    with warnings.catch_warnings():
        if until == "scored" or run.name:  # A comparison gives them itself, with its models' names.
            warnings.simplefilter("ignore", StudyWarning)
        bundle = assess(inputs, workers)
    if until == "scored":
        return Study(kept, data.schema, models, bundle)
    bundle = with_earlier_names(bundle, folder)
    noted = {"notices": [*map(Notice, begun.notes), *bundle.results.notices]}
    bundle = replace(bundle, results=bundle.results.model_copy(update=noted))
    if kept:
        update_manifest(begun.at, evaluated=None)
        options: dict[str, Any] = {"overwrite": run.overwrite, "trained_in": copy}
        publish(bundle, folder, config.stored(), workers.draw, **options)
        if not bundle.results.failed:
            update_manifest(folder, evaluated=evaluation_digest(config.stored(), data))
    return Study(kept, data.schema, models, bundle)
