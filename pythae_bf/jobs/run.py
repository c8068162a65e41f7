"""The main job: train several seeds, evaluate them, and report."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from pythae_bf.config.layers import gather
from pythae_bf.config.resolution import Plan, plan_request
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.errors import TrainingError
from pythae_bf.evaluation.assess import Material, assess
from pythae_bf.evaluation.measure import Subject
from pythae_bf.execution.folder import (
    as_folder,
    check_writable,
    claim,
    record,
    reference_folder,
    seed_folder,
)
from pythae_bf.execution.training import train_plans
from pythae_bf.execution.workers import Workers, take_resources
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.store import read_histories
from pythae_bf.study.loaders import loader_of, loaders
from pythae_bf.study.study import Study, publish
from pythae_bf.study.trained import Trained
from pythae_bf.trainers.checkpointing import is_finished


def run(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    config: Any = None,
    overrides: Iterable[str] = (),
    **options: Any,
) -> Study:
    """Train every seed, evaluate, align, and write the run folder with its report.

    `source` is data (a path, a dataset's name, a DataFrame, an array, ...) or a config (a YAML
    path or a mapping). `config` is a config to use when `source` is data. `options` are sections of
    the config, such as `seeds=10` or `model={"name": "BetaVAE"}`; `exclude`, short for
    `data.exclude`; and `jobs`, `threads`, `stack`, `device` and `scheduler`. `overrides` are texts
    such as `"model.beta=0.5"`.

    Run again on the same `out`, it resumes. Without `out`, nothing is left on disk.
    """
    with _trained(source, out, config, overrides, options) as (plan, folder, workers):
        return finish_run(plan, folder, workers, keep=out is not None)


def train(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    config: Any = None,
    overrides: Iterable[str] = (),
    **options: Any,
) -> Trained:
    """Training alone, with the arguments of `run`, which can later evaluate the same folder."""
    with _trained(source, out, config, overrides, options, references=False) as (plan, folder, _):
        return Trained(
            None if out is None else folder,
            plan.config.model_dump(mode="json"),
            plan.prepared.schema,
            _models(plan, folder, in_memory=out is None),
            read_histories(_seed_folders(plan, folder)),
        )


def record_plan(plan: Plan, folder: Path) -> None:
    """Make `folder` this plan's, or refuse with the difference."""
    record(folder, "run", plan.config.model_dump(mode="json"), {"data": plan.fingerprint})


def finish_run(plan: Plan, folder: Path, workers: Workers, keep: bool) -> Study:
    """Assess the trained seeds. Unless the folder is to be kept, the study holds all in memory."""
    bundle = assess_run(plan, folder, workers)
    if keep:
        publish(bundle, folder)
    models = _models(plan, folder, in_memory=not keep)
    return Study(folder if keep else None, plan.prepared.schema, models, bundle)


def assess_run(plan: Plan, folder: Path, workers: Workers) -> Bundle:
    """Assess the seeds that have been trained in `folder`."""
    parts, device = Splits.of(plan.prepared), workers.resources.device
    rows = parts.for_evaluation()
    seeds = _seed_folders(plan, folder)
    material = Material(
        plan.config,
        plan.prepared,
        subjects=[Subject(name, load, *rows, device) for name, load in loaders(seeds).items()],
        shuffled=shuffled_subjects(folder, parts, device),
        histories=read_histories(seeds),
        model_name=plan.recipe.spec.name,
        trained_here=True,
        masks_missing=plan.recipe.masks_missing,
    )
    return assess(material, workers)


def shuffled_subjects(folder: Path, parts: Splits, device: str) -> list[Subject]:
    """A run folder's finished reference models, each with the shuffled rows that it trained on."""
    numbers = takewhile(lambda n: is_finished(reference_folder(folder, n)), count())
    return [
        Subject(f"reference {n}", load, *parts.permutation_null(n).for_evaluation(), device)
        for n, load in loaders({n: reference_folder(folder, n) for n in numbers}).items()
    ]


@contextmanager
def _trained(
    source: Any,
    out: str | os.PathLike[str] | None,
    config: Any,
    overrides: Iterable[str],
    options: dict[str, Any],
    references: bool = True,
) -> Iterator[tuple[Plan, Path, Workers]]:
    resources = take_resources(options)
    request = gather(source, config=config, sections=options, overrides=overrides)
    check_writable(as_folder(out), "run")
    plan = plan_request(request)
    with Workers(resources) as workers, claim(as_folder(out), "run") as folder:
        record_plan(plan, folder)
        if failed := train_plans([(plan, folder)], workers, references):
            raise TrainingError(failed[folder])
        yield plan, folder, workers


def _seed_folders(plan: Plan, folder: Path) -> dict[str, Path]:
    return {str(seed): seed_folder(folder, seed) for seed in plan.config.seeds}


def _models(plan: Plan, folder: Path, in_memory: bool) -> dict[str, Callable[[], Any]]:
    models = loaders(_seed_folders(plan, folder))
    return {name: loader_of(load()) for name, load in models.items()} if in_memory else models
