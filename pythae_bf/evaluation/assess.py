"""From trained models to everything that a study stores. How they were trained does not matter."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf.analysis.aligned import AlignedModel, Alignment
from pythae_bf.analysis.annotations import annotation_effects
from pythae_bf.analysis.diagnostics import diagnose
from pythae_bf.analysis.factors import find_factors
from pythae_bf.analysis.views import compute_views
from pythae_bf.api import Codes, FloatArray, IntArray, Rows
from pythae_bf.config.schema import StudyConfig
from pythae_bf.data import Prepared, Schema
from pythae_bf.errors import warn
from pythae_bf.evaluation.measure import Subject, Survey, evaluate_aligned, survey
from pythae_bf.evaluation.outcomes import Context, merge_outcomes
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.format import DataSummary, ModelSummary, Results, latent_names

_LIBRARIES = ("pythae-bf", "pythae", "torch", "numpy", "scipy", "pandas", "scikit-learn")


@dataclass(frozen=True)
class Material:
    """What there is to assess. `shuffled` are the models of the noise reference."""

    config: StudyConfig
    prepared: Prepared
    subjects: Sequence[Subject]
    shuffled: Sequence[Subject]
    histories: Mapping[str, pd.DataFrame]
    model_name: str
    trained_here: bool
    masks_missing: bool


def assess(material: Material, workers: Workers) -> Bundle:
    """Survey each model, align the seeds, run the evaluators on the aligned models, and sum up."""
    config, prepared, subjects = material.config, material.prepared, material.subjects
    evaluators, count = config.make_evaluators(), len(subjects)
    everyone = [*subjects, *material.shuffled]
    surveys = workers.map(
        [Task(f"the survey of {s.name}", partial(survey, s, evaluators, count)) for s in everyone],
        "Measuring",
    )
    seeds = surveys[:count]
    aligned_on, matrices = _aligning_matrices(seeds)
    factors = find_factors(
        [seed.profile for seed in seeds],
        matrices,
        [seed.codes.mean for seed in seeds],
        [shuffled.profile for shuffled in surveys[count:]],
        config.informative,
        config.make_aligner(),
        _input_columns(prepared.schema),
    )

    reference, alignments = factors.consensus.reference, factors.consensus.alignments
    codes = [alignment.codes(seed.codes) for alignment, seed in zip(alignments, seeds, strict=True)]
    as_they_are = [Alignment.identity(len(factors.verdicts))] * len(material.shuffled)
    portray = partial(
        _portray,
        subjects[reference],
        alignments[reference],
        codes[reference],
        prepared.rows,
        prepared.schema,
        factors.responses,
    )
    tasks: list[Task[Any]] = [
        Task(
            f"the evaluation of {s.name}", partial(evaluate_aligned, s, seen, a, evaluators, count)
        )
        for s, seen, a in zip(everyone, surveys, [*alignments, *as_they_are], strict=True)
    ]
    (all_codes, views), *outcomes = workers.map([Task("encoding", portray), *tasks], "Evaluating")
    context = Context(
        subjects[0].rows, codes, factors.informative, factors.k_max, reference, aligned_on
    )
    merged = merge_outcomes(evaluators, outcomes[:count], outcomes[count:], context)

    names = latent_names(len(factors.verdicts))
    scores = pd.DataFrame(all_codes.mean, prepared.dataset.ids, names)
    adapters = list(dict.fromkeys(seed.adapter for seed in seeds))
    results = Results(
        features=list(prepared.schema.features),
        **factors.result_fields([s.name for s in subjects], all_codes.mean, all_codes.sd),
        aligned_on=aligned_on if aligned_on in merged.results else None,
        resampled=None if config.resample == "none" else config.resample,
        evaluators=merged.results,
        skipped=merged.skipped,
        failed=merged.failed,
        annotations=annotation_effects(
            scores.iloc[:, factors.informative],
            prepared.dataset.annotations,
            prepared.dataset.groups,
        ),
        data=_data_summary(material),
        model=ModelSummary(
            name=material.model_name,
            adapter=", ".join(adapters),
            notes=list(dict.fromkeys(note for seed in seeds for note in seed.notes)),
            trained_here=material.trained_here,
        ),
        settings=config.model_dump(mode="json"),
        versions=versions(),
        plugins=_origins(config, adapters),
    )
    news = [*diagnose(results, material.histories), *merged.warnings]
    for message in news:
        warn(message)
    warnings = [*prepared.dataset.warnings, *news, *workers.incidents]
    return Bundle(
        results.model_copy(update={"warnings": warnings}),
        scores.assign(split=prepared.split if _is_split(material) else "all"),
        views,
        dict(material.histories),
        merged.seed_matrices,
        merged.figures,
    )


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def _aligning_matrices(seeds: Sequence[Survey]) -> tuple[str | None, list[Any]]:
    """Where no one evaluator gave every seed a matrix, the decoder's responses stand in."""
    label = seeds[0].aligned_on
    if label is None or any(seed.aligned_on != label for seed in seeds):
        return None, [seed.profile.responses**2 for seed in seeds]
    return label, [seed.outcomes[label].evaluation.matrix for seed in seeds]


def _input_columns(schema: Schema) -> IntArray:
    sources = [schema.indicators.get(name, (name,))[0] for name in schema.features]
    return np.unique(sources, return_inverse=True)[1]


def _portray(
    subject: Subject,
    alignment: Alignment,
    codes: Codes,
    all_rows: Rows,
    schema: Schema,
    responses: FloatArray,
) -> tuple[Codes, dict[str, Any]]:
    """The reference seed's codes of every row, and the views that the report draws."""
    model = AlignedModel(subject.open(), alignment)
    views = compute_views(model, subject.rows, codes, schema, responses, np.random.default_rng(0))
    return model.codes(all_rows), dict(views)


def _is_split(material: Material) -> bool:
    """Of a model trained elsewhere, nobody knows which rows it saw."""
    return material.trained_here or bool((material.prepared.split != "train").any())


def _data_summary(material: Material) -> DataSummary:
    facts = material.prepared.describe()
    if not _is_split(material):
        facts["split"] = {"all": facts["n_rows"]}
    if facts["missing"]:
        use = (
            "as the encoder's input only: they were left out of the reconstruction term"
            if material.masks_missing
            else "for the model, which cannot tell them from measured values"
        )
        facts["steps"].append(
            f"Missing cells were imputed with their column's mean {use}. Reconstruction errors "
            "count measured cells alone."
        )
    return DataSummary(**facts)


def _origins(config: StudyConfig, adapters: Sequence[str]) -> dict[str, str]:
    used: dict[registry.Kind, Sequence[Any]] = {
        "model": [config.model.get("name")],
        "network": [config.network.get("name")],
        "dataset": [config.data.source],
        "adapter": adapters,
        "evaluator": [evaluator.name for evaluator in config.make_evaluators().values()],
        "aligner": [config.aligner["name"]],
    }
    return {
        f"{kind}:{name}": str(registry.entries(kind)[name].origin)
        for kind, names in used.items()
        for name in names
        if name in registry.entries(kind)
    }
