"""Several models, checkpoints or the cells of a sweep, side by side."""

import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from pythae_bf._utils.files import write_atomic, write_csv
from pythae_bf._utils.messages import counted, first_few
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.config.cells import Cell, plan_cells
from pythae_bf.config.sweep import canonical, shown_values
from pythae_bf.errors import TrainingError, warn
from pythae_bf.evaluation.assess import versions
from pythae_bf.evaluation.differences import measures, paired_differences
from pythae_bf.execution.folder import REPORT, Folder, check_writable
from pythae_bf.execution.progress import progress
from pythae_bf.execution.replacing import replacing
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import Arguments, Section, TrainingOptions
from pythae_bf.jobs.cell_runs import CellRuns, data_key
from pythae_bf.jobs.provenance import note_end
from pythae_bf.notices import Notice
from pythae_bf.results.comparison import (
    COMPARISON,
    ComparedModel,
    Comparison,
    Measure,
    PairedDifference,
    RankCorrelation,
)
from pythae_bf.results.comparison_tables import (
    cell_table,
    latex_table,
    rank_correlations,
    seed_table,
)
from pythae_bf.results.format import Spread
from pythae_bf.results.store import write_record
from pythae_bf.study.study import Study

_MOST_NAMED, _MOST_WARNINGS = 3, 5


@dataclass(frozen=True)
class Compared:
    """What `compare` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each model or cell, with each measure and its standard deviation over seeds.
    differences : DataFrame
        Each model less the first, seed by seed: the ``mean`` and its 95% t interval.
    studies : dict of str to Study
        Each model's study, by label.
    results : Comparison
        The content of comparison.json.
    by_seed : DataFrame, default=empty
        A row for each seed of each model or cell, with its own scores.
    rank_correlations : DataFrame, default=empty
        Spearman's correlation of each two scores, over the rows of `table` and of `by_seed`.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    studies: dict[str, Study]
    results: Comparison
    by_seed: pd.DataFrame = field(default_factory=pd.DataFrame)
    rank_correlations: pd.DataFrame = field(default_factory=pd.DataFrame)


@default_modes()
@progress("Comparing")
def compare(
    source: Any,
    models: Sequence[str | os.PathLike[str]] | Mapping[str, Any] | None = None,
    out: Folder = None,
    *,
    sweep: Section = None,
    trust_pickle: bool = False,
    **options: Unpack[TrainingOptions],
) -> Compared:
    """Run one study for each model and each cell of a sweep, and set them side by side.

    Parameters
    ----------
    source : path, str, DataFrame, array, AnnData, mapping or StudyConfig
        The data, the name of a dataset, or a config that names its data.
    models : list of str or mapping, default=None
        Model names, YAML files, checkpoints or run folders; or by label, one of those or the
        ``model``, ``network`` and ``training`` sections to lay over the shared ones. By default,
        the config's ``compare`` section.
    out : path, default=None
        The folder to write, with a run folder for each row. Given again, with more models, values,
        seeds or epochs, only what is new is trained. With None, nothing is left on disk.
    sweep : mapping, default=None
        A list of values for each dotted key, such as ``{"model.beta": [1, 4]}``. Each model is run
        at every combination.
    trust_pickle : bool, default=False
        Whether the code in a checkpoint's pickled networks may run.
    **options
        The keyword arguments of `run`, with its defaults.

    Returns
    -------
    Compared
        A model that diverges or a cell that fails is left out, with a warning.
    """
    given = Arguments.of(options)
    runs = _planned(source, models, out, sweep, trust_pickle, given)
    if runs.plan.grid:
        logging.getLogger(__name__).info("%s", _size(runs))
    start = time.monotonic()
    with Workers(given.resources) as workers, ExitStack() as claims:
        runs.run(workers, claims)
        if not runs.studies:
            raise TrainingError(f"No model could be trained. {next(iter(runs.failed.values()))}")
        for name, error in runs.failed.items():
            warn(f"{name} could not be trained, and is left out. {error}")
        compared = _side_by_side(runs)
        if runs.kept is not None:
            with replacing(runs.kept, overwrite=given.overwrite) as target:
                _write(compared, target)
            note_end(runs.kept, total=time.monotonic() - start)
    return compared


def preview(
    source: Any,
    models: Any,
    out: Folder,
    sweep: Section = None,
    trust_pickle: bool = False,
    **options: Any,
) -> str:
    """The cells that `compare` would run with these arguments, and their number."""
    runs = _planned(source, models, out, sweep, trust_pickle, Arguments.of(options))
    refused = [f"{name} cannot run. {error}" for name, error in runs.failed.items()]
    return "\n".join([*(cell.name for cell in runs.plan.cells), *refused, _size(runs)])


def _planned(
    source: Any, models: Any, out: Folder, sweep: Section, trust_pickle: bool, given: Arguments
) -> CellRuns:
    plan = plan_cells(*given.merged(source, sweep=sweep), models)
    check_writable(out, "compare", given.overwrite)
    kept = None if out is None else Path(out).expanduser().resolve()
    return CellRuns(plan, kept, given.callbacks, trust_pickle, given.overwrite)


def _size(runs: CellRuns) -> str:
    cells = runs.plan.cells
    seeds = sum(len(cell.config.seeds) for cell in cells if not cell.checkpoint)
    begun = sum(map(runs.begun, cells))
    nulls = any(cell.config.reference.runs != 0 for cell in cells if not cell.checkpoint)
    return (
        f"{counted(len(cells), 'setting')} and {counted(seeds, 'run')}, one for each seed of each "
        f"setting{', plus any shuffled-data models' * nulls}."
        + f" The folder holds {begun:,} of these settings already, and finished work is kept."
        * bool(begun)
    )


def _side_by_side(runs: CellRuns) -> Compared:
    cells = [cell for cell in runs.plan.cells if cell.name in runs.studies]
    studies = {cell.name: runs.studies[cell.name] for cell in cells}
    shown = {key: shown_values(key, values) for key, values in runs.plan.grid.items()}
    groups, models = _groups(cells, studies), []
    for cell, study, group in zip(cells, studies.values(), groups, strict=True):
        models.append(
            ComparedModel(
                label=cell.name,
                model=study.results.model.name,
                report=f"{runs.homes[cell.name]}/{REPORT}",
                latent_dim=len(study.results.latents),
                k_max=study.results.k_max,
                n_informative=len(study.informative),
                reconstruction_l2=study.reconstruction_l2,
                measures=measures(study.bundle),
                seeds=[seed.name for seed in study.results.seeds],
                trained_here=cell.checkpoint is None,
                variant=cell.label,
                setting={key: shown[key][canonical(value)] for key, value in cell.setting.items()},
                group=group,
            )
        )
    paired = _paired(models)
    models = [_with_joint_scores(model, studies[model.label]) for model in models]
    summaries = [study.results.data for study in studies.values()]
    results = Comparison(
        data=summaries[0],
        seeds=next((cell.config.seeds for cell in cells if not cell.checkpoint), []),
        true_factors=runs.true_factors if len(set(map(data_key, cells))) == 1 else None,
        models=models,
        differences=paired,
        failed=runs.failed,
        unread=runs.unread,
        notices=_notes(cells, models, studies),
        versions=versions(),
        sweep={key: list(values.values()) for key, values in shown.items()},
        datasets=[summaries[groups.index(group)] for group in dict.fromkeys(groups)],
        rank_correlations=rank_correlations(models),
    )
    differences = pd.DataFrame(
        [(d.label, d.measure, d.mean, *(d.interval or (None, None)), d.baseline) for d in paired],
        columns=["model", "measure", "mean", "low", "high", "baseline"],
    )
    correlations = pd.DataFrame(
        [found.model_dump() for found in results.rank_correlations],
        columns=list(RankCorrelation.model_fields),
    )
    data = {
        model.group: model.data_setting or studies[model.label].results.data.source
        for model in models
    }
    correlations.insert(1, "data", correlations["group"].map(data))
    return Compared(
        cell_table(results), differences, studies, results, seed_table(results), correlations
    )


def _groups(cells: Sequence[Cell], studies: Mapping[str, Study]) -> list[int]:
    """Number the cells by the rows and the units that they were measured in.

    A checkpoint brings its own scaling and split, and the error of the column means shows both.
    """
    known: list[tuple[Cell, float]] = []
    groups = []
    for cell in cells:
        own, key = studies[cell.name].results.baseline_l2, data_key(cell)
        alike = (
            place
            for place, (first, error) in enumerate(known)
            if (not (first.checkpoint or cell.checkpoint) or math.isclose(error, own, rel_tol=1e-5))
            and data_key(first) == key
        )
        groups.append(next(alike, len(known)))
        if groups[-1] == len(known):
            known.append((cell, own))
    return groups


def _paired(models: Sequence[ComparedModel]) -> list[PairedDifference]:
    """Each row less the first that has the same data and the same seeds."""
    alike: dict[Any, list[ComparedModel]] = {}
    for model in models:
        alike.setdefault((model.group, *model.seeds), []).append(model)
    return [
        difference.model_copy(update={"baseline": own[0].label})
        for own in alike.values()
        for difference in paired_differences(own)
    ]


def _with_joint_scores(model: ComparedModel, study: Study) -> ComparedModel:
    """Add each seed's part in a score of all seeds, as UDR has it. Such parts cannot be paired."""
    found = dict(model.measures)
    for label, result in study.results.evaluators.items():
        key, parts = f"{label}.{result.evaluator}", result.details.get("by_seed")
        numbers = isinstance(parts, list) and [p for p in parts if isinstance(p, float)]
        if key in found and not found[key].by_seed and numbers and len(numbers) == len(model.seeds):
            found[key] = Measure(value=found[key].value, by_seed=numbers, sd=Spread.of(numbers).sd)
    return model.model_copy(update={"measures": found})


def _notes(
    cells: Sequence[Cell], models: Sequence[ComparedModel], studies: Mapping[str, Study]
) -> list[Notice]:
    rows = [(data_key(cell), model) for cell, model in zip(cells, models, strict=True)]
    datasets, notes = len({key for key, _ in rows}), []
    if len({(key, model.latent_dim) for key, model in rows}) > datasets:
        notes.append(
            "The models differ in latent_dim. Every unused latent raises LSSI, so their LSSI "
            "values are not comparable."
        )
    if len({model.group for model in models}) > datasets:
        by_group = pd.Series([m.label for m in models]).groupby([m.group for m in models])
        sets = "; ".join(first_few(list(labels), _MOST_NAMED) for _, labels in by_group)
        notes.append(
            "A checkpoint is measured in its own scaling and on its own split, so reconstruction "
            f"errors and LSSI can be compared only within each of these sets: {sets}."
        )
    said: dict[Notice, list[str]] = {}
    for name, study in studies.items():
        for note in study.results.notices:
            said.setdefault(note, []).append(name)
    of_cells = [note.prefixed(f"{first_few(names, _MOST_NAMED)}: ") for note, names in said.items()]
    swept = any(cell.setting for cell in cells)
    # The evaluation of a checkpoint has given its own warnings.
    trained = {cell.name for cell in cells if not cell.checkpoint}
    unsaid = [
        note for note, names in zip(of_cells, said.values(), strict=True) if trained & {*names}
    ]
    for message in [*notes, *(of_cells[:_MOST_WARNINGS] if swept else unsaid)]:
        warn(message)
    if swept and of_cells[_MOST_WARNINGS:]:
        warn(f"The report has {counted(len(of_cells) - _MOST_WARNINGS, 'more warning')}.")
    return [*map(Notice, notes), *of_cells]


def _write(compared: Compared, folder: Path) -> None:
    from pythae_bf.report import render_comparison
    from pythae_bf.report.comparison_page import measure_titles

    results = compared.results
    write_csv(folder / "comparison.csv", compared.table)
    write_csv(folder / "comparison_seeds.csv", compared.by_seed, index=False)
    write_csv(folder / "differences.csv", compared.differences, index=False)
    write_csv(folder / "rank_correlations.csv", compared.rank_correlations, index=False)
    write_atomic(folder / "comparison.tex", latex_table(results, measure_titles(results)))
    write_record(folder / COMPARISON, results)
    for name, content in render_comparison(results).files().items():
        write_atomic(folder / name, content)
