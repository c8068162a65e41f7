"""One result for each evaluator, from its outcomes on all seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.files import file_stems
from pythae_bf.api import AlignedSeeds, Codes, Evaluator, FloatArray, Rows
from pythae_bf.api.component import summary
from pythae_bf.evaluation.consensus import agreement
from pythae_bf.evaluation.measure import Outcome, attempt
from pythae_bf.evaluation.separation import separation_summary
from pythae_bf.evaluation.signs import declared_signs, latent_axes
from pythae_bf.notices import Notice
from pythae_bf.results.format import EvaluatorResult, Spread, Table

Outcomes = Mapping[str, Outcome]
"""One model's, by evaluator label."""


@dataclass(frozen=True)
class AlignedStudy:
    """What is known of the study when its evaluators' outcomes are merged."""

    rows: Rows
    codes: Sequence[Codes]
    informative: Sequence[int]
    k_max: int
    reference_seed: int
    aligned_on: str | None


@dataclass
class EvaluatorResults:
    results: dict[str, EvaluatorResult] = field(default_factory=dict)
    seed_matrices: dict[str, FloatArray] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def accepts(self, label: str, outcomes: Sequence[Outcome]) -> bool:
        """Note a failure or a skip on any seed; an average of the others would mislead."""
        if error := next((outcome.failed for outcome in outcomes if outcome.failed), None):
            self.failed[label] = error
            self.warnings.append(f"The evaluator {label} failed, and is left out. {error}")
        elif reason := next((outcome.skipped for outcome in outcomes if outcome.skipped), None):
            self.skipped[label] = reason
        return label not in self.failed and label not in self.skipped


def merge_outcomes(
    evaluators: Mapping[str, Evaluator],
    by_seed: Sequence[Outcomes],
    by_null: Sequence[Outcomes],
    study: AlignedStudy,
) -> EvaluatorResults:
    """Average over seeds, and let each evaluator see all seeds together."""
    merged = EvaluatorResults()
    labels = [label for label in evaluators if merged.accepts(label, [s[label] for s in by_seed])]
    for label in labels:
        if len(matrices := _matrices(by_seed, label)) == len(by_seed):
            merged.seed_matrices[label] = np.array(matrices)
    means = {label: stack.mean(axis=0) for label, stack in merged.seed_matrices.items()}

    for label in labels:
        evaluator = evaluators[label]
        joint = _jointly(evaluator, study, means)
        if not merged.accepts(label, [joint]):
            merged.seed_matrices.pop(label, None)
            continue
        own = [seed[label] for seed in by_seed]
        fields = _averages(evaluator, own, joint, study)
        stack = merged.seed_matrices.get(label)
        if joint.evaluation.matrix is not None:
            stack = joint.evaluation.matrix[None]
        if stack is not None:
            null = _matrices(by_null, label)
            fields |= separation_summary(stack, study.informative, study.k_max, null)
            if study.aligned_on in means and label != study.aligned_on:
                fields["agreement"] = agreement(fields["matrix"], means[study.aligned_on])

        figures = {**own[study.reference_seed].figures, **joint.figures}
        paths = [f"figures/{label}.{stem}.png" for stem in file_stems(figures)]
        merged.figures |= dict(zip(paths, figures.values(), strict=True))
        said = (message for outcome in (*own, joint) for message in outcome.evaluation.warnings)
        merged.warnings += [Notice.of(one).prefixed(f"{label}: ") for one in dict.fromkeys(said)]
        merged.results[label] = EvaluatorResult(
            evaluator=evaluator.name,
            title=evaluator.title or evaluator.name,
            description=summary(type(evaluator)),
            settings=evaluator.model_dump(mode="json"),
            figures=dict(zip(figures, paths, strict=True)),
            **fields,
        )
    return merged


def _jointly(evaluator: Evaluator, study: AlignedStudy, means: Mapping[str, FloatArray]) -> Outcome:
    """The outcome of `evaluate_seeds`."""
    rows, count = study.rows, study.codes[0].mean.shape[1]
    rng = np.random.default_rng(0)
    seeds = AlignedSeeds(rows, study.codes, means, study.informative, study.reference_seed, rng)
    return attempt(partial(evaluator.evaluate_seeds, seeds), (count, len(rows.features)))


def _matrices(models: Sequence[Outcomes], label: str) -> list[FloatArray]:
    found = (outcomes[label].evaluation.matrix for outcomes in models)
    return [matrix for matrix in found if matrix is not None]


def _averages(
    evaluator: Evaluator, own: Sequence[Outcome], joint: Outcome, study: AlignedStudy
) -> dict[str, Any]:
    """The fields of an `EvaluatorResult` that are plain means over seeds."""
    found, together = [outcome.evaluation for outcome in own], joint.evaluation
    reference_seed = study.reference_seed
    by_seed = {
        name: [_finite(one.scores.get(name, np.nan)) for one in found]
        for name in dict.fromkeys(name for one in found for name in one.scores)
    }
    known = {name: [v for v in values if v is not None] for name, values in by_seed.items()}
    spreads = {name: Spread.of(values) if values else None for name, values in known.items()}
    tables = {
        title: _mean_table(table, [one.tables.get(title) for one in found])
        for title, table in found[reference_seed].tables.items()
    } | {title: _mean_table(table, [table]) for title, table in together.tables.items()}
    for title, frame in {**found[reference_seed].tables, **together.tables}.items():
        axes = latent_axes(frame, study.codes[0].mean.shape[1], study.rows)
        signs = {"latents_in": axes, "signed": declared_signs(evaluator, title, frame, axes)}
        tables[title] = tables[title].model_copy(update=signs)
    rows = {
        name: np.mean([one.condition_rows.get(name, row) for one in found], axis=0)
        for name, row in found[reference_seed].condition_rows.items()
    }
    return {
        "scores": {name: value and value.mean for name, value in spreads.items()}
        | {name: _finite(value) for name, value in together.scores.items()},
        "score_sd": {name: value and value.sd for name, value in spreads.items()},
        "scores_by_seed": by_seed,
        "tables": tables,
        "condition_rows": {**rows, **together.condition_rows},
        "details": {**found[reference_seed].details, **together.details},
    }


def _mean_table(model: pd.DataFrame, tables: Sequence[pd.DataFrame | None]) -> Table:
    """The mean of those `tables` that are labelled like `model`."""
    alike = [
        table.to_numpy()
        for table in tables
        if table is not None
        and table.index.equals(model.index)
        and table.columns.equals(model.columns)
    ]
    labels = [[str(label) for label in axis] for axis in model.axes]
    return Table(rows=labels[0], columns=labels[1], values=np.mean(alike, axis=0))


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
