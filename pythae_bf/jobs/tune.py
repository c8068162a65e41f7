"""Searching a model's options with Optuna, on criteria that need no labels."""

import os
import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.files import write_atomic, write_csv
from pythae_bf.config.layers import gather
from pythae_bf.config.resolution import Plan, make_plan, read_data
from pythae_bf.config.schema import parse_config
from pythae_bf.config.search_space import (
    TuneOptions,
    Weights,
    parse_tune,
    with_space,
)
from pythae_bf.config.yaml_io import dump_yaml, with_value
from pythae_bf.data import Prepared, prepare
from pythae_bf.errors import (
    CheckpointError,
    ConfigError,
    StudyWarning,
    TrainingError,
    UserError,
    import_extra,
)
from pythae_bf.execution.folder import as_folder, check_writable, claim, record
from pythae_bf.execution.training import train_plans
from pythae_bf.execution.workers import Workers, take_resources
from pythae_bf.jobs.proposals import ROUND, propose
from pythae_bf.jobs.run import assess_run, record_plan
from pythae_bf.results.format import Results
from pythae_bf.results.store import read_record, write_record
from pythae_bf.results.trials import TRIALS, Trial, Trials

BEST = "best.yaml"

_VALIDATION_FRACTION = 0.15


@dataclass(frozen=True)
class Tuned:
    """What `tune` returns: the chosen `config`, ready for `run`, and a row for each trial."""

    config: dict[str, Any]
    best: Trial
    trials: pd.DataFrame


def tune(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    trials: int | None = None,
    config: Any = None,
    overrides: Iterable[str] = (),
    **options: Any,
) -> Tuned:
    """Search the config's `tune.space`, and write the best setting to `out/best.yaml`.

    A trial is scored on separation, stability over seeds, and reconstruction of validation rows.
    It never sees the test rows. The other arguments are those of `run`. Run again on the same
    `out`, it resumes, and `trials` may be raised.
    """
    resources = take_resources(options)
    optuna = import_extra("optuna", "tune", "Tuning")
    request = gather(source, config=config, sections=options, overrides=overrides)
    values = request.values if trials is None else with_value(request.values, "tune.trials", trials)
    with request.located():
        given, settings = parse_config(values), parse_tune(values)
        check_writable(as_folder(out), "tune")
        share = given.data.validation_fraction or _VALIDATION_FRACTION
        split = given.data.model_copy(update={"validation_fraction": share})
        base = make_plan(given, prepare(read_data(request, given), split))
        settings = with_space(settings, base)
    resolved = base.config.model_dump(mode="json")

    with Workers(resources) as workers, claim(as_folder(out), "tune") as folder:
        stored = {**resolved, "tune": settings.model_dump(mode="json")}
        record(folder, "tune", stored, {"data": base.fingerprint})
        done = read_record(folder / TRIALS, Trials).trials if (folder / TRIALS).is_file() else []
        search = _Search(resolved, _without_test_rows(base.prepared), settings, folder / "trials")
        while len(done) < settings.trials:
            start = len(done) - len(done) % ROUND
            proposed = propose(optuna, settings.dimensions(), done[:start], resolved)
            done += search.run(proposed[len(done) - start : settings.trials - start], workers)
            write_record(folder / TRIALS, Trials(trials=done))
            shutil.rmtree(search.folder, ignore_errors=True)
        tuned = _choose(done, resolved)
        write_csv(folder / "trials.csv", tuned.trials)
        write_atomic(folder / BEST, dump_yaml(tuned.config))
    return tuned


@dataclass(frozen=True)
class _Search:
    config: dict[str, Any]
    prepared: Prepared
    settings: TuneOptions
    folder: Path

    def run(self, trials: Sequence[Trial], workers: Workers) -> list[Trial]:
        """Train all of a round at once, and score each trial."""
        plans: dict[Path, Plan] = {}
        errors: dict[Path, str] = {}
        runs = [self.folder / str(trial.number) for trial in trials]
        for trial, run in zip(trials, runs, strict=True):
            try:
                plans[run] = self._plan(trial)
            except UserError as error:
                errors[run] = str(error)
            else:
                record_plan(plans[run], run)
        errors |= train_plans([(plan, run) for run, plan in plans.items()], workers)
        return [
            trial.model_copy(
                update={"error": errors[run]}
                if run in errors
                else self._score(plans[run], run, workers)
            )
            for trial, run in zip(trials, runs, strict=True)
        ]

    def _score(self, plan: Plan, run: Path, workers: Workers) -> dict[str, Any]:
        """A setting that is poor, or breaks its evaluation, does not end the search."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StudyWarning)
            try:
                results = assess_run(plan, run, workers).results
            except CheckpointError as error:
                return {"error": str(error)}
        if results.failed:
            return {"error": next(iter(results.failed.values()))}
        return criteria(results, self.settings.weights)

    def _plan(self, trial: Trial) -> Plan:
        values = _with_values(self.config, trial.values) | {
            "seeds": self.settings.seeds,
            "reference": {"runs": 0},
            "evaluators": dict(list(self.config["evaluators"].items())[:1]),
        }
        return make_plan(parse_config(values), self.prepared)


def criteria(results: Results, weights: Weights) -> dict[str, Any]:
    """A study's three criteria and their weighted geometric mean, as fields of a `Trial`."""
    if results.aligned_on is None:
        why = next(iter(results.skipped.values()), "")
        raise ConfigError(
            f"evaluators: to tune, the first must give a matrix, as fvh_lt does. {why}"
        )
    stabilities = [results.latents[k].stability or 0.0 for k in results.informative]
    found = {
        "separation": results.evaluators[results.aligned_on].lssi_info or 0.0,
        "stability": max(0.0, float(np.mean(stabilities))) if stabilities else 0.0,
        "reconstruction": max(0.0, results.r2.mean) if results.r2 else 0.0,
    }
    exponents = np.array([getattr(weights, name) for name in found])
    score = float(np.prod(np.array(list(found.values())) ** (exponents / exponents.sum())))
    return {**found, "score": score, "informative": len(results.informative)}


def _without_test_rows(prepared: Prepared) -> Prepared:
    return replace(prepared, split=np.where(prepared.split == "test", "unused", prepared.split))


def _with_values(config: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in values.items():
        config = with_value(config, key, value)
    return config


def _choose(trials: Sequence[Trial], config: dict[str, Any]) -> Tuned:
    scored = [trial for trial in trials if trial.score is not None]
    if not scored:
        raise TrainingError(f"No trial could be scored. The first: {trials[0].error}")
    best = max(scored, key=lambda trial: (trial.score, trial.reconstruction))
    rows = [trial.values | trial.model_dump(exclude={"values"}) for trial in trials]
    return Tuned(_with_values(config, best.values), best, pd.DataFrame(rows).set_index("number"))
