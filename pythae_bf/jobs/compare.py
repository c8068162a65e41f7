"""Several models on one split and the same seeds, side by side."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pythae_bf._utils.files import write_csv
from pythae_bf._utils.messages import suggest
from pythae_bf.analysis.differences import measures, paired_differences
from pythae_bf.config.layers import config_values, gather, merge
from pythae_bf.config.resolution import Plan, make_plan, read_data
from pythae_bf.config.schema import StudyConfig, check_labels, parse_config
from pythae_bf.config.yaml_io import is_yaml
from pythae_bf.data import prepare
from pythae_bf.errors import ConfigError, TrainingError, warn
from pythae_bf.evaluation.assess import versions
from pythae_bf.execution.folder import (
    REPORT,
    as_folder,
    check_writable,
    claim,
    record,
    write_report,
)
from pythae_bf.execution.training import train_plans
from pythae_bf.execution.workers import Workers, take_resources
from pythae_bf.jobs.run import finish_run, record_plan
from pythae_bf.results.comparison import COMPARISON, ComparedModel, Comparison
from pythae_bf.results.store import write_record
from pythae_bf.study.study import Study

# All else is shared, or the models would not be judged alike.
_OWN_SECTIONS = ("model", "network", "training")


@dataclass(frozen=True)
class Compared:
    """What `compare` returns: `table` has a row per model, and `studies` each model's `Study`."""

    table: pd.DataFrame
    differences: pd.DataFrame
    """Each model less the first, seed by seed."""
    studies: dict[str, Study]
    results: Comparison


def compare(
    source: Any,
    models: Sequence[str] | Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    config: Any = None,
    overrides: Iterable[str] = (),
    **options: Any,
) -> Compared:
    """Run one study for each model, and set them side by side.

    `models` lists model names or YAML files, or maps labels to `model`, `network` and `training`
    sections. By default it is the config's `compare` section. The other arguments are those of
    `run`. Each model's run folder is `out/<label>`.
    """
    resources = take_resources(options)
    request = gather(source, config=config, sections=options, overrides=overrides)
    with request.located():
        variants = _variants(models or request.values.get("compare"))
        configs = {label: _config(request.values, label, own) for label, own in variants.items()}
        check_writable(as_folder(out), "compare")
        shared = next(iter(configs.values()))
        prepared = prepare(read_data(request, shared), shared.data)
        plans: dict[str, Plan] = {}
        size: dict[str, Any] = {}
        for label, own in configs.items():
            plans[label] = make_plan(own.model_copy(update={"model": size | own.model}), prepared)
            # LSSI compares only at equal sizes, so a size that is left open follows the first.
            size = size or {"latent_dim": plans[label].config.model["latent_dim"]}

    with ExitStack() as stack:
        workers = stack.enter_context(Workers(resources))
        folder = stack.enter_context(claim(as_folder(out), "compare"))
        _record(plans, folder)
        runs = {label: stack.enter_context(claim(folder / label, "run")) for label in plans}
        for label, plan in plans.items():
            record_plan(plan, runs[label])
        errors = train_plans([(plans[label], run) for label, run in runs.items()], workers)
        failed = {label: errors[run] for label, run in runs.items() if run in errors}
        if len(failed) == len(plans):
            raise TrainingError(f"No model could be trained. {next(iter(failed.values()))}")
        for label, error in failed.items():
            warn(f"{label} could not be trained, and is left out. {error}")
        studies = {
            label: finish_run(plans[label], run, workers, keep=out is not None)
            for label, run in runs.items()
            if label not in failed
        }
        compared = _side_by_side(studies, failed, next(iter(plans.values())))
        if out is not None:
            _publish(compared, folder)
    return compared


def _variants(models: Any) -> dict[str, dict[str, Any]]:
    """Each model's own sections, by label."""
    if isinstance(models, list | tuple):
        labels = [Path(name).stem if is_yaml(name) else str(name) for name in models]
        check_labels(labels, "compare")
        models = dict(zip(labels, models, strict=True))
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ConfigError(
            "compare: name two models or more, with --model or in the config's compare section."
        )
    check_labels(models, "compare", reserved=["figures"])
    return {str(label): _own_sections(label, own) for label, own in models.items()}


def _own_sections(label: str, own: Any) -> dict[str, Any]:
    if is_yaml(own):
        return {key: value for key, value in config_values(own).items() if key in _OWN_SECTIONS}
    if isinstance(own, str):
        return {"model": {"name": own}}
    if not isinstance(own, Mapping | None):
        raise ConfigError(f"compare.{label}: expected a model's name or sections, found {own!r}.")
    for key in own or ():
        if key not in _OWN_SECTIONS:
            raise ConfigError(
                f"compare.{label}.{key}: a compared model has no such section of its own. "
                f"{suggest(str(key), _OWN_SECTIONS)}"
            )
    return dict(own or {})


def _config(shared: Mapping[str, Any], label: str, own: Mapping[str, Any]) -> StudyConfig:
    try:
        return parse_config(merge(shared, own))
    except ConfigError as error:
        if str(error).startswith(_OWN_SECTIONS):
            raise ConfigError(f"compare.{label}.{error}") from None
        raise


def _record(plans: Mapping[str, Plan], folder: Path) -> None:
    configs = {label: plan.config.model_dump(mode="json") for label, plan in plans.items()}
    shared = {k: v for k, v in next(iter(configs.values())).items() if k not in _OWN_SECTIONS}
    own = {label: {key: config[key] for key in _OWN_SECTIONS} for label, config in configs.items()}
    data = next(iter(plans.values())).fingerprint
    record(folder, "compare", {**shared, "compare": own}, {"data": data})


def _side_by_side(studies: dict[str, Study], failed: dict[str, str], plan: Plan) -> Compared:
    models = [
        ComparedModel(
            label=label,
            model=study.results.model.name,
            report=f"{label}/{REPORT}",
            latent_dim=len(study.results.latents),
            k_max=study.results.k_max,
            n_informative=len(study.informative),
            reconstruction_l2=study.reconstruction_l2,
            measures=measures(study.bundle),
        )
        for label, study in studies.items()
    ]
    notes = []
    if len({model.latent_dim for model in models}) > 1:
        notes.append("The models differ in latent_dim. Every dead latent raises LSSI.")
        warn(notes[-1])
    notes += [f"{label}: {note}" for label, s in studies.items() for note in s.results.warnings]
    factors = plan.prepared.rows.factors
    results = Comparison(
        data=next(iter(studies.values())).results.data,
        seeds=plan.config.seeds,
        true_factors=factors and int((factors.values.std(axis=0) > 0).sum()),
        models=models,
        differences=paired_differences(models),
        failed=failed,
        warnings=notes,
        versions=versions(),
    )
    rows = {
        model.label: {"k_max": model.k_max, "informative": model.n_informative}
        | {name: measure.value for name, measure in model.measures.items()}
        | {f"{name}.sd": m.sd for name, m in model.measures.items() if m.by_seed}
        for model in models
    }
    differences = pd.DataFrame(
        [(d.label, d.measure, d.mean, *(d.interval or (None, None))) for d in results.differences],
        columns=["model", "measure", "mean", "low", "high"],
    )
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return Compared(table, differences, studies, results)


def _publish(compared: Compared, folder: Path) -> None:
    from pythae_bf.report import render_comparison

    write_csv(folder / "comparison.csv", compared.table)
    write_csv(folder / "differences.csv", compared.differences, index=False)
    write_record(folder / COMPARISON, compared.results)
    write_report(render_comparison(compared.results), folder)
