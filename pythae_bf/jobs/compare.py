"""Several models on one split and the same seeds, side by side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pythae_bf._utils.files import write_csv
from pythae_bf._utils.messages import suggest
from pythae_bf.analysis.differences import measures, paired_differences
from pythae_bf.config.layers import config_values, merge_layers
from pythae_bf.config.merging import merge
from pythae_bf.config.resolution import ResolvedConfig, read_data, resolve
from pythae_bf.config.schema import (
    TRAINING_SECTIONS,
    Origin,
    StudyConfig,
    check_labels,
    parse_config,
)
from pythae_bf.config.yaml_io import is_yaml
from pythae_bf.data import Prepared, prepare
from pythae_bf.errors import ConfigError, TrainingError, warn
from pythae_bf.evaluation.assess import versions
from pythae_bf.execution.folder import (
    REPORT,
    Folder,
    check_writable,
    claim,
    record,
    refuse_changes,
    write_report,
)
from pythae_bf.execution.training import Run
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import (
    Config,
    Files,
    Named,
    Names,
    Section,
    Seeds,
    callbacks_in,
    sort_arguments,
)
from pythae_bf.jobs.many import run_many
from pythae_bf.results.comparison import COMPARISON, ComparedModel, Comparison
from pythae_bf.results.store import write_record
from pythae_bf.study.study import Study


@dataclass(frozen=True)
class Compared:
    """What `compare` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each model, with each measure and its standard deviation over seeds.
    differences : DataFrame
        Each model less the first, seed by seed: the ``mean`` and its 95% t interval.
    studies : dict of str to Study
        Each model's study, by label.
    results : Comparison
        The content of comparison.json.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    studies: dict[str, Study]
    results: Comparison


def compare(
    source: Any,
    models: Sequence[str] | Mapping[str, Any] | None = None,
    out: Folder = None,
    *,
    config: Config = None,
    overrides: Iterable[str] = (),
    data: Named = None,
    exclude: Names = None,
    model: Named = None,
    network: Named = None,
    training: Section = None,
    n_factors: int | None = None,
    seeds: Seeds = None,
    evaluators: Names | Section = None,
    default_evaluators: bool | None = None,
    aligner: Named = None,
    informative: Section = None,
    reference: Section = None,
    resample: str | None = None,
    plugins: Files = None,
    loggers: Names | Section = None,
    monitor: Section = None,
    callbacks: Sequence[Any] | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    stack: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Compared:
    """Run one study for each model, on one split and the same seeds, and set them side by side.

    Parameters
    ----------
    source : path, str, DataFrame, array, AnnData, mapping or StudyConfig
        The data, the name of a dataset, or a config that names its data.
    models : list of str or mapping, default=None
        Model names or YAML files, or by label the ``model``, ``network`` and ``training``
        sections to lay over the shared ones. By default, the config's ``compare`` section.
    out : path, default=None
        The folder to write, with a run folder for each label. With None, nothing is left on disk.
    config, overrides, data, exclude, model, network, training, n_factors, seeds : optional
        As in `run`, with its defaults.
    evaluators, default_evaluators, aligner, informative, reference, resample : optional
        As in `run`, with its defaults.
    plugins, loggers, monitor, callbacks, jobs, threads, stack, device, scheduler : optional
        As in `run`, with its defaults.
    **options
        As in `run`, with its defaults.

    Returns
    -------
    Compared
        A model that diverges is left out, with a warning.
    """
    sections, resources = sort_arguments(locals())
    values, origin = merge_layers(source, config, sections, overrides)
    with origin.located():
        variants = _variants(models or values.get("compare"))
    configs = {label: _config(values, origin, label, own) for label, own in variants.items()}
    check_writable(out, "compare")
    shared = next(iter(configs.values()))
    prepared = prepare(read_data(shared), shared.data)
    resolved: dict[str, ResolvedConfig] = {}
    size: dict[str, Any] = {}
    for label, own in configs.items():
        resolved[label] = resolve(
            own.model_copy(update=merge(size, {"model": own.model})), prepared
        )
        # LSSI compares only at equal sizes, so a size that is left open follows the first.
        size = size or {"model": {"latent_dim": resolved[label].model_config.latent_dim}}

    with Workers(resources) as workers, claim(out, "compare") as folder:
        inputs = {"data": prepared.dataset.fingerprint()}
        refuse_changes(folder, "compare", _stored(resolved), inputs)
        record(folder, "compare", _stored(resolved), inputs)
        runs = {
            label: Run(
                one,
                prepared,
                None if out is None else folder / label,
                callbacks_in({"callbacks": callbacks}),
                folder,
            )
            for label, one in resolved.items()
        }
        studies, errors = run_many(runs, workers)
        if unusable := [error for error in errors.values() if not isinstance(error, TrainingError)]:
            raise unusable[0]
        failed = {label: str(error) for label, error in errors.items()}
        if not studies:
            raise TrainingError(f"No model could be trained. {next(iter(failed.values()))}")
        for label, error in failed.items():
            warn(f"{label} could not be trained, and is left out. {error}")
        compared = _side_by_side(studies, failed, shared.seeds, prepared)
        if out is not None:
            _publish(compared, folder)
    return compared


def _variants(models: Any) -> dict[str, dict[str, Any]]:
    """Each model's own sections, by label. All others are shared, so that all are judged alike."""
    if isinstance(models, list | tuple):
        labels = [Path(name).stem if is_yaml(name) else str(name) for name in models]
        check_labels(labels, "compare")
        models = dict(zip(labels, models, strict=True))
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ConfigError(
            "name two models or more, with --model or in the config's compare section.",
            path="compare",
        )
    check_labels(models, "compare", reserved=["figures"])
    return {str(label): _own_sections(label, own) for label, own in models.items()}


def _own_sections(label: str, own: Any) -> dict[str, Any]:
    if is_yaml(own):
        return {key: part for key, part in config_values(own).items() if key in TRAINING_SECTIONS}
    if isinstance(own, str):
        return {"model": {"name": own}}
    if not isinstance(own, Mapping | None):
        problem = f"expected a model's name or sections, found {own!r}."
        raise ConfigError(problem, path=f"compare.{label}")
    for key in own or ():
        if key not in TRAINING_SECTIONS:
            hint = suggest(str(key), TRAINING_SECTIONS)
            problem = f"a compared model has no such section of its own. {hint}"
            raise ConfigError(problem, path=f"compare.{label}.{key}")
    return dict(own or {})


def _config(
    shared: Mapping[str, Any], origin: Origin, label: str, own: Mapping[str, Any]
) -> StudyConfig:
    with origin.located():
        try:
            return parse_config(merge(shared, own), origin)
        except ConfigError as error:
            if error.path.split(".")[0] not in TRAINING_SECTIONS:
                raise
            raise ConfigError(error.problem, path=f"compare.{label}.{error.path}") from None


def _stored(resolved: Mapping[str, ResolvedConfig]) -> dict[str, Any]:
    configs = {label: config.stored() for label, config in resolved.items()}
    own = {label: {key: c.pop(key) for key in TRAINING_SECTIONS} for label, c in configs.items()}
    return {**next(iter(configs.values())), "compare": own}


def _side_by_side(
    studies: dict[str, Study], failed: dict[str, str], seeds: list[int], data: Prepared
) -> Compared:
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
    factors = data.rows.factors
    results = Comparison(
        data=next(iter(studies.values())).results.data,
        seeds=seeds,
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
    report = render_comparison(compared.results)
    write_report(folder, report.html, report.figures)
