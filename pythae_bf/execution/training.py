"""Training the seeds of one or more runs, and their permutation nulls."""

import math
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from pythae_bf._utils.transaction import WORK
from pythae_bf.api import IntArray
from pythae_bf.config.resolution import ONLY_FOR_TRAINING, ResolvedConfig
from pythae_bf.config.schema import StudyConfig
from pythae_bf.data import Prepared, Schema
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import TrainingError, UserError
from pythae_bf.execution.folder import MODEL_FOLDERS, Folder, null_folder, seed_folder
from pythae_bf.execution.resources import is_small
from pythae_bf.execution.stacks import form_stacks
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.watching import Watch
from pythae_bf.execution.workers import Workers
from pythae_bf.trainers.checkpointing import is_finished
from pythae_bf.trainers.device import suggest_gpu
from pythae_bf.trainers.fit import Fit, fit, fit_stack

_PROGRESS_SECONDS = 0.3

_BRIEF_STEPS = 500
"""A seed with no more steps than this trains in less time than a new process takes to start."""


@dataclass(frozen=True)
class Run:
    """One study to carry out. Without `out`, nothing of it is left on disk.

    `root` is the folder of a job that has several, in which it is called `name`. If the run is
    `contained`, an error of any kind in its model stops no other run.
    """

    config: ResolvedConfig
    data: Prepared
    out: Folder = None
    callbacks: Sequence[Any] = ()
    root: Path | None = None
    name: str = ""
    contained: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class _Training:
    """One model to train, on the permutation null of `splits` if it is a `null`."""

    seed: int
    null: bool
    run: Path
    schema: Schema
    splits: Splits
    groups: IntArray | None

    @property
    def name(self) -> str:
        return f"{'shuffled-data model' if self.null else 'seed'} {self.seed}"

    @property
    def folder(self) -> Path:
        return (null_folder if self.null else seed_folder)(self.run, self.seed)

    def work_file(self, suffix: str) -> Path:
        return self.run / WORK / f"{self.folder.parent.name}-{self.seed}.{suffix}"

    def share_done(self) -> float:
        with suppress(OSError, ValueError):
            return float(self.work_file("progress").read_bytes())
        return 0.0

    def tell(self, share: float) -> None:
        self.work_file("progress").write_text(str(share), encoding="ascii")


def as_failure(error: Exception) -> TrainingError:
    """The error of a contained run. A fault of the disk is none of the run's, and is raised."""
    if isinstance(error, OSError) and error.errno is not None:
        raise error
    return TrainingError(
        error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    )


def _steps(run: Run) -> int:
    """An upper bound on the number of training steps of one seed."""
    training = run.config.trainer_config
    batches = math.ceil(len(run.data.rows) / training.per_device_train_batch_size)
    return training.num_epochs * batches


def train_runs(
    runs: Mapping[Path, Run], watches: Mapping[Path, Watch], workers: Workers, nulls: bool
) -> tuple[dict[Path, str], dict[Path, float]]:
    """Train what is unfinished in each folder. Returns why any failed, and each one's seconds.

    A seed that diverges does not stop the others, so their work is kept.
    """
    tasks, pending, resources = [], [], workers.resources
    split: dict[tuple[int, bool], Splits] = {}
    twins = dict(_twins(runs))
    for folder, run in runs.items():
        if folder in twins:
            continue
        config, settings = run.config, run.config.settings
        if (key := (id(run.data), settings.resample == "halves")) not in split:
            split[key] = Splits.of(run.data, by_content=key[1])
        splits = split[key]
        groups = None
        if settings.resample == "groups":
            groups = pd.factorize(pd.Series(run.data.dataset.groups)[run.data.split == "train"])[0]
        new = partial(_Training, run=folder, schema=run.data.schema, splits=splits, groups=groups)
        stacks = [
            [new(settings.seeds[place], null=False) for place in places]
            for places in form_stacks(config, splits.train, resources)
        ]
        stacks += [[new(n, null=True)] for n in range(settings.reference.runs or 0) if nulls]
        stacks = [stack for stack in stacks if not all(is_finished(one.folder) for one in stack)]
        if stacks and resources.left_open:
            suggest_gpu(partial(config.build, splits.train, seed=0))
        config = config.shared_over(splits.train) if stacks else config
        for stack in stacks:
            call = partial(_train, config, stack, resources.device, watches[folder], run.contained)
            lost = partial(_all_failed, len(stack)) if run.contained else None
            tasks.append(Task(", ".join(one.name for one in stack), call, lost))
            pending.append(stack)
    shares = [one.share_done for own in pending for one in own]
    brief = all(is_small(run.data.rows) and _steps(run) <= _BRIEF_STEPS for run in runs.values())
    outcomes = workers.map(tasks, "Training", shares, brief and len(runs) == 1)
    failed: dict[Path, str] = {}
    seconds: dict[Path, float] = defaultdict(float)
    for stack, (errors, took) in zip(pending, outcomes, strict=True):
        seconds[stack[0].run] += took
        for one, error in zip(stack, errors, strict=True):
            one.work_file("progress").unlink(missing_ok=True)
            if error is not None:
                failed.setdefault(one.run, f"{one.name.capitalize()}: {error}")
    for folder, first in twins.items():
        if first in failed:
            failed[folder] = failed[first]
        else:
            _copy_models(first, folder)
    return failed, seconds


def _twins(runs: Mapping[Path, Run]) -> Iterator[tuple[Path, Path]]:
    """For each run that differs from an earlier one only in its evaluation, that one's folder."""
    firsts: dict[tuple[int, str], Path] = {}
    for folder, run in runs.items():
        stored = run.config.stored()
        training = repr([stored.get(key) for key in ONLY_FOR_TRAINING])
        first = firsts.setdefault((id(run.data), training), folder)
        if first != folder and not (run.callbacks or run.config.loggers or run.config.monitored):
            yield folder, first


def _copy_models(source: Path, target: Path) -> None:
    """Each model appears whole or not at all."""
    for model in (path for kind in MODEL_FOLDERS for path in source.glob(f"{kind}/*")):
        copy, partial_copy = target / model.relative_to(source), target / WORK / "copy"
        if is_finished(model) and not is_finished(copy):
            for leftover in (copy, partial_copy):
                shutil.rmtree(leftover, ignore_errors=True)
            copy.parent.mkdir(exist_ok=True)
            shutil.copytree(model, partial_copy).rename(copy)


def _all_failed(count: int, error: TrainingError) -> tuple[Sequence[TrainingError | None], float]:
    return [error] * count, 0.0


def _train(
    config: ResolvedConfig,
    trainings: Sequence[_Training],
    device: str,
    watch: Watch,
    contained: bool,
) -> tuple[Sequence[TrainingError | None], float]:
    """Train one model, or a stack. Returns why each failed, if it did, and the seconds taken."""
    errors: Sequence[TrainingError | None] = [None]
    start = time.monotonic()
    with ExitStack() as locks:
        for one in trainings:
            # A cluster's worker may still be at this seed after its client has gone.
            locks.enter_context(FileLock(one.work_file("lock")))
        fits = [_prepare(one, config.settings) for one in trainings]
        for place, one in enumerate(trainings):
            if not one.null:
                callbacks = locks.enter_context(watch.over(one.seed, one.folder))
                monitor = watch.monitor and partial(watch.monitor, one.splits)
                fits[place] = replace(fits[place], callbacks=callbacks, monitor=monitor)
        try:
            if len(fits) > 1:
                errors = fit_stack(config, fits, device)
            else:
                fit(config, fits[0], device)
        except Exception as error:
            if not (contained or isinstance(error, TrainingError)):
                raise
            errors = [as_failure(error)] * len(fits)
    for one in trainings:
        one.tell(1)
    return errors, time.monotonic() - start


def _prepare(one: _Training, settings: StudyConfig) -> Fit:
    """This runs in the worker, so that only it holds a permuted or resampled copy of the rows."""
    last_told = 0.0

    def tell(epoch: int, epochs: int) -> None:
        nonlocal last_told
        if time.monotonic() - last_told > _PROGRESS_SECONDS:
            last_told = time.monotonic()
            one.tell(epoch / epochs)

    if not is_finished(one.folder):
        one.schema.save(one.folder)
    splits = one.splits.permutation_null(one.seed) if one.null else one.splits
    if settings.resample in ("rows", "groups"):
        splits = splits.bootstrap(one.seed, one.groups)
    elif settings.resample == "halves" and not one.null and one.seed != settings.seeds[0]:
        splits = splits.half(one.seed)
    return Fit(splits.train, splits.test, one.seed, one.folder, splits.validation, tell)
