"""Training the seeds of one or more plans, and their shuffled references."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd
from filelock import FileLock

from pythae_bf.api import IntArray
from pythae_bf.config.resolution import Plan
from pythae_bf.data import Schema
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import TrainingError
from pythae_bf.execution.folder import WORK, reference_folder, seed_folder
from pythae_bf.execution.stacks import form_stacks
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.trainers.checkpointing import is_finished
from pythae_bf.trainers.fit import Fit, fit, fit_stack
from pythae_bf.trainers.recipe import Recipe

_PROGRESS_SECONDS = 0.3


@dataclass(frozen=True)
class _Training:
    """One model to train. `parts` is called in the worker, so that only it holds the copy."""

    name: str
    folder: Path
    schema: Schema
    parts: Callable[[], Splits]
    seed: int

    @property
    def run(self) -> Path:
        return self.folder.parents[1]

    def work_file(self, suffix: str) -> Path:
        return self.run / WORK / f"{self.folder.parent.name}-{self.seed}.{suffix}"

    def share_done(self) -> float:
        with suppress(OSError, ValueError):
            return float(self.work_file("progress").read_text())
        return 0.0


def train_plans(
    plans: Sequence[tuple[Plan, Path]], workers: Workers, references: bool = True
) -> dict[Path, str]:
    """Train what is unfinished in each plan's folder. Returns why any of them failed.

    A seed that diverges does not stop the others, so their work is kept.
    """
    tasks, pending = [], []
    for plan, run in plans:
        seeds, shuffled = _trainings(plan, run, references)
        stacks = [[seeds[i] for i in places] for places in form_stacks(plan, workers.resources)]
        for stack in [*stacks, *([one] for one in shuffled)]:
            if not all(is_finished(one.folder) for one in stack):
                call = partial(_train, plan.recipe, stack, workers.resources.device)
                tasks.append(Task(", ".join(one.name for one in stack), call))
                pending += stack
    errors = workers.map(tasks, "Training", [one.share_done for one in pending])
    failed: dict[Path, str] = {}
    for one, error in zip(pending, chain.from_iterable(errors), strict=True):
        one.work_file("progress").unlink(missing_ok=True)
        if error is not None:
            failed.setdefault(one.run, f"{one.name.capitalize()}: {error}")
    return failed


def _trainings(plan: Plan, run: Path, references: bool) -> tuple[list[_Training], list[_Training]]:
    """The seeds, and the shuffled references."""
    config, prepared = plan.config, plan.prepared
    parts = Splits.of(prepared)
    groups = None
    if config.resample == "groups":
        groups = pd.factorize(pd.Series(prepared.dataset.groups)[prepared.split == "train"])[0]

    def one(name: str, folder: Path, seed: int, shuffle: bool) -> _Training:
        own = partial(_own_parts, parts, seed, shuffle, config.resample != "none", groups)
        return _Training(name, folder, prepared.schema, own, seed)

    numbers = range(plan.reference_runs if references else 0)
    return (
        [one(f"seed {seed}", seed_folder(run, seed), seed, False) for seed in config.seeds],
        [one(f"shuffled reference {n}", reference_folder(run, n), n, True) for n in numbers],
    )


def _own_parts(
    parts: Splits, seed: int, shuffle: bool, resample: bool, groups: IntArray | None
) -> Splits:
    parts = parts.permutation_null(seed) if shuffle else parts
    return parts.bootstrap(seed, groups) if resample else parts


def _train(
    recipe: Recipe, trainings: Sequence[_Training], device: str
) -> Sequence[TrainingError | None]:
    """Train one model, or a stack. Returns why each failed, if it did."""
    with ExitStack() as locks:
        for one in trainings:
            lock = one.work_file("lock")
            lock.parent.mkdir(parents=True, exist_ok=True)
            # A cluster's worker may still be at this seed after its client has gone.
            locks.enter_context(FileLock(lock))
        fits = [_prepare(one) for one in trainings]
        errors = fit_stack(recipe, fits, device) if fits[1:] else [_alone(recipe, fits[0], device)]
    for one in trainings:
        one.work_file("progress").write_text("1")
    return errors


def _prepare(one: _Training) -> Fit:
    last_told = 0.0

    def tell(epoch: int, epochs: int) -> None:
        nonlocal last_told
        if time.monotonic() - last_told > _PROGRESS_SECONDS:
            last_told = time.monotonic()
            one.work_file("progress").write_text(str(epoch / epochs))

    if not is_finished(one.folder):
        one.schema.save(one.folder)
    parts = one.parts()
    return Fit(parts.train, parts.test, one.seed, one.folder, parts.validation, tell)


def _alone(recipe: Recipe, one: Fit, device: str) -> TrainingError | None:
    try:
        fit(recipe, device=device, **vars(one))
    except TrainingError as error:
        return error
    return None
