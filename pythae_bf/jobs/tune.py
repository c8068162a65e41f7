"""Searching a model's options with Optuna, on criteria that need no labels."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pythae_bf._utils.files import write_atomic, write_csv
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf._utils.transaction import WORK
from pythae_bf.config.merging import dotted, merge
from pythae_bf.config.resolution import read_data, resolve
from pythae_bf.config.schema import parse_config
from pythae_bf.config.search_space import TuneOptions, Weights, parse_tune, with_space
from pythae_bf.config.yaml_io import dump_yaml
from pythae_bf.data import prepare
from pythae_bf.errors import ConfigError, TrainingError, UserError, import_extra
from pythae_bf.execution.folder import Folder, check_writable, claim, record, refuse_changes
from pythae_bf.execution.progress import progress
from pythae_bf.execution.replacing import replacing
from pythae_bf.execution.training import Run
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import Arguments, Section, TrainingOptions
from pythae_bf.jobs.many import run_many
from pythae_bf.jobs.proposals import ROUND, propose
from pythae_bf.jobs.provenance import note_end, note_start
from pythae_bf.results.format import Results
from pythae_bf.results.store import read_record, write_record
from pythae_bf.results.trials import TRIALS, Trial, Trials

_VALIDATION_FRACTION = 0.15


@dataclass(frozen=True)
class Tuned:
    """What `tune` returns.

    Attributes
    ----------
    config : dict
        The config with the best trial's values, ready for `run`.
    best : Trial
        That trial: its ``number``, ``values``, ``score`` and criteria.
    trials : DataFrame
        A row for each trial, as in trials.csv.
    """

    config: dict[str, Any]
    best: Trial
    trials: pd.DataFrame


@default_modes()
@progress("Tuning")
def tune(
    source: Any,
    out: Folder = None,
    *,
    trials: int | None = None,
    tune: Section = None,
    **options: Unpack[TrainingOptions],
) -> Tuned:
    """Search a model's options with the TPE sampler (Bergstra et al. 2011), without labels.

    A trial is scored on separation, stability over seeds, and reconstruction of validation rows.
    It never sees the test rows.

    Parameters
    ----------
    source : path, str, DataFrame, array, AnnData, mapping or StudyConfig
        The data, the name of a dataset, or a config that names its data.
    out : path, default=None
        The folder for best.yaml and trials.csv. Given again, the search resumes, and `trials`
        may be raised. With None, nothing is left on disk.
    trials : int, default=20
        How many settings to try, unless the config says.
    tune : mapping, default=None
        The config's section of that name: ``space``, ``weights``, ``seeds`` and ``trials``.
    **options
        The keyword arguments of `run`, with its defaults.

    Returns
    -------
    Tuned
    """
    arguments = Arguments.of(options)
    overwrite = arguments.overwrite
    optuna = import_extra("optuna", "tune", "Tuning")
    values, origin = arguments.merged(source, tune=tune)
    values = merge(values, {} if trials is None else {("tune", "trials"): trials})
    with origin.located():
        given, search = parse_config(values, origin), parse_tune(values)
    check_writable(out, "tune", overwrite)
    share = given.data.validation_fraction or _VALIDATION_FRACTION
    prepared = prepare(
        read_data(given), given.data.model_copy(update={"validation_fraction": share})
    )
    resolved = resolve(given, prepared)
    base, search = resolved.stored(), with_space(search, resolved)
    seen = replace(prepared, split=np.where(prepared.split == "test", "unused", prepared.split))

    with Workers(arguments.resources) as workers, claim(out, "tune", overwrite) as folder:
        stored = {**base, "tune": search.model_dump(mode="json")}
        inputs, started = {"data": prepared.dataset.fingerprint()}, time.monotonic()
        refuse_changes(folder, "tune", stored, inputs)
        record(folder, "tune", stored, inputs)
        note_start(folder)
        shared = Run(resolved, seen, None, arguments.callbacks, folder)
        done = read_record(folder / TRIALS, Trials).trials if (folder / TRIALS).is_file() else []
        while len(done) < search.trials:
            start = len(done) - len(done) % ROUND
            proposed = propose(optuna, search.dimensions(), done[:start], base)
            untried = proposed[len(done) - start : search.trials - start]
            done += _try(untried, base, search, shared, folder / WORK / "trials", workers)
            write_record(folder / TRIALS, Trials(trials=done))
            shutil.rmtree(folder / WORK / "trials", ignore_errors=True)
        tuned = _choose(done, base)
        with replacing(folder, overwrite=overwrite) as target:
            write_csv(target / "trials.csv", tuned.trials)
            write_atomic(target / "best.yaml", dump_yaml(tuned.config))
        note_end(folder, search=time.monotonic() - started)
    return tuned


def _try(
    trials: Sequence[Trial],
    base: dict[str, Any],
    search: TuneOptions,
    shared: Run,
    folder: Path,
    workers: Workers,
) -> list[Trial]:
    """Score a round of trials. One that is refused, diverges or breaks does not end the search."""
    first = dict(list(base["evaluators"].items())[:1])
    monitored = base.get("monitor", {}).get("evaluators", ())
    first |= {label: options for label, options in base["evaluators"].items() if label in monitored}
    brief = {"seeds": search.seeds, "reference": {"runs": 0}, "evaluators": first}
    runs, found = {}, {}
    for trial in trials:
        try:
            config = resolve(parse_config(merge(base, dotted(trial.values | brief))), shared.data)
            out, name = folder / str(trial.number), f"trial-{trial.number}"
            runs[trial.number] = replace(shared, config=config, out=out, name=name)
        except UserError as error:
            found[trial.number] = {"error": str(error)}
    studies, failed = run_many(runs, workers, "scored")
    found |= {number: {"error": str(error)} for number, error in failed.items()}
    found |= {number: criteria(study.results, search.weights) for number, study in studies.items()}
    return [trial.model_copy(update=found[trial.number]) for trial in trials]


def criteria(results: Results, weights: Weights) -> dict[str, Any]:
    """A study's three criteria and their weighted geometric mean, as fields of a `Trial`."""
    if results.failed:
        return {"error": next(iter(results.failed.values()))}
    if results.aligned_on is None:
        why = next(iter(results.skipped.values()), "")
        problem = (
            "for tuning, the first evaluator must give an association matrix, as fvh_lt does. "
            f"{why}"
        )
        raise ConfigError(problem, path="evaluators")
    stabilities = [results.latents[k].stability or 0.0 for k in results.informative]
    found = {
        "separation": results.evaluators[results.aligned_on].lssi_info or 0.0,
        "stability": max(0.0, float(np.mean(stabilities))) if stabilities else 0.0,
        "reconstruction": max(0.0, results.r2.mean) if results.r2 else 0.0,
    }
    exponents = np.array([getattr(weights, name) for name in found])
    score = float(np.prod(np.array(list(found.values())) ** (exponents / exponents.sum())))
    return {**found, "score": score, "informative": len(results.informative)}


def _choose(trials: Sequence[Trial], config: dict[str, Any]) -> Tuned:
    scored = [trial for trial in trials if trial.score is not None]
    if not scored:
        raise TrainingError(
            f"No trial could be scored. The first one failed with: {trials[0].error}"
        )
    best = max(scored, key=lambda trial: (trial.score, trial.reconstruction))
    rows = [trial.values | trial.model_dump(exclude={"values"}) for trial in trials]
    return Tuned(merge(config, dotted(best.values)), best, pd.DataFrame(rows).set_index("number"))
