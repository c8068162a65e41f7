"""From trained models to everything that a study stores. How they were trained does not matter."""

import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.rng import private_rng
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.api import Codes, Findings, FloatArray, Rows
from pythae_bf.config.resolution import EvaluationConfig, ResolvedConfig
from pythae_bf.data import Prepared, Schema
from pythae_bf.data.columns import outliers
from pythae_bf.errors import warn
from pythae_bf.evaluation import rotation
from pythae_bf.evaluation.aligned import AlignedModel, Alignment
from pythae_bf.evaluation.annotations import annotation_effects, group_scores
from pythae_bf.evaluation.diagnostics import diagnose
from pythae_bf.evaluation.elsewhere import FirstRun, comparisons
from pythae_bf.evaluation.enrichment import enrichment
from pythae_bf.evaluation.evidence import EvidenceInputs
from pythae_bf.evaluation.factors import FactorSet, find_factors
from pythae_bf.evaluation.levels import factor_levels, with_general_level
from pythae_bf.evaluation.measure import (
    SeedMeasurements,
    TrainedSeed,
    count_factors,
    evaluate_aligned,
    measure,
)
from pythae_bf.evaluation.nuisance import following_the_order
from pythae_bf.evaluation.outcomes import AlignedStudy, merge_outcomes
from pythae_bf.evaluation.psychometrics import with_psychometrics
from pythae_bf.evaluation.row_sample import row_sample
from pythae_bf.evaluation.scoring import with_all_rows
from pythae_bf.evaluation.views import Views, compute_views, extreme_images
from pythae_bf.execution.progress import progress
from pythae_bf.execution.resources import is_small
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.notices import Notice, advise
from pythae_bf.results.bundle import Bundle, DeferredViews
from pythae_bf.results.format import (
    DataSummary,
    ModelSummary,
    NullTest,
    Results,
    SeedSummary,
    latent_names,
)

_LIBRARIES = ("pythae-bf", "pythae", "torch", "numpy", "scipy", "pandas", "scikit-learn")
_version = cache(version)  # each look parses a package's whole description


@dataclass(frozen=True)
class EvaluationInputs:
    """What there is to assess. `nulls` are the models of the permutation null."""

    config: EvaluationConfig
    prepared: Prepared
    seeds: Sequence[TrainedSeed]
    nulls: Sequence[TrainedSeed]
    histories: Mapping[str, pd.DataFrame]
    model_name: str
    trained_here: bool
    masks_missing: bool
    train: Rows
    """All training rows, of which each seed's `rows` give a sample."""
    cross_fitted: bool = False
    """Whether the first seed was trained on all of those, and each of the others on a half."""
    reported: bool = True
    """Whether a report is to follow. If not, what only its figures need may be left for later."""
    first_run: FirstRun | None = None
    """The run that the seeds are from, if these are not its own rows."""


@progress("Evaluating")
def assess(inputs: EvaluationInputs, workers: Workers) -> Bundle:
    """Measure each model, align the seeds, run the evaluators on the aligned models, and sum up."""
    config, prepared, evaluators = inputs.config, inputs.prepared, inputs.config.evaluators
    models, count = [*inputs.seeds, *inputs.nulls], len(inputs.seeds)
    if config.rotation is not None:
        how = config.rotation, prepared.rows, inputs.model_name
        models = rotation.rotated(inputs.seeds, inputs.nulls, *how, workers)
    registry.entries("model")  # Imported once here, and not again in each forked worker.
    tasks: list[Task[Any]] = [
        Task(f"the measurement of {m.name}", partial(measure, m, evaluators, count)) for m in models
    ]
    tasks.insert(0, Task("counting", partial(count_factors, models[0])))
    small = is_small(prepared.rows)
    counts, *measured = workers.map(tasks, "Measuring", brief=small)
    seeds = measured[:count]
    tested_with = _evidence_inputs(inputs, seeds[0])
    aligned_on, matrices = _aligning_matrices(seeds)
    factors = find_factors(
        [seed.profile for seed in seeds],
        matrices,
        [seed.codes.mean for seed in seeds],
        config.settings.informative,
        config.aligner,
        tested_with,
        [null.profile for null in measured[count:]],
        0 if inputs.cross_fitted or (inputs.first_run and inputs.first_run.cross_fitted) else None,
        inputs.first_run.loadings if inputs.first_run else None,
    )

    chosen, alignments = factors.consensus.reference, factors.consensus.alignments
    codes = [alignment.codes(seed.codes) for alignment, seed in zip(alignments, seeds, strict=True)]
    as_they_are = [Alignment.identity(len(factors.verdicts))] * len(inputs.nulls)
    shown = _Reference(models[chosen], alignments[chosen], codes[chosen], factors.responses)
    # Deferred views keep the model and the rows in memory, which only a small table can afford.
    deferred = small and not inputs.reported
    schema = None if deferred else prepared.schema
    tasks = [Task("encoding", partial(shown.encode, prepared.rows, schema))]
    for m, own, a in zip(models, measured, [*alignments, *as_they_are], strict=True):
        evaluate = partial(evaluate_aligned, m, own, a, evaluators, count)
        tasks.append(Task(f"the evaluation of {m.name}", evaluate))
    (all_codes, views), *outcomes = workers.map(tasks, "Evaluating", brief=small)
    study = AlignedStudy(
        models[0].rows()[0], codes, factors.informative, factors.k_max, chosen, aligned_on
    )
    merged = merge_outcomes(evaluators, outcomes[:count], outcomes[count:], study)

    names = latent_names(len(factors.verdicts))
    scores = pd.DataFrame(all_codes.mean, prepared.dataset.ids, names)
    adapters = list(dict.fromkeys(seed.adapter for seed in seeds))
    # The seed that was fitted to all rows has no held-out rows.
    unjudged = inputs.cross_fitted and count > 1 and (prepared.split == "train").all()
    found = factors.result_fields(
        [s.name for s in inputs.seeds], all_codes.mean, all_codes.sd, range(bool(unjudged), count)
    )
    found |= _rotations(config, models[:count], seeds[chosen], found["seeds"], factors)
    error, capabilities = found["reconstruction_l2"], seeds[chosen].capabilities
    findings = Findings(
        rows=study.rows,
        scores=codes[chosen].mean[:, factors.informative],
        verdicts=[factors.verdicts[k] for k in factors.informative],
        in_use=factors.consensus.informative.sum(axis=1).tolist(),
        relative_error=error and error.mean / (found["baseline_l2"] or 1),
        counts=counts,
        training_rows=len(inputs.train),
    )
    own = models[chosen].on_cpu() if capabilities.offered() else None
    told = bool(capabilities.count_option and getattr(own.model_config, capabilities.count_option))  # type: ignore[union-attr]
    found |= factor_levels(findings, told)
    if (solution := seeds[chosen].solution) is not None:
        solution = alignments[chosen].solution(solution)
        found |= {"latent_correlations": solution.correlations, "loadings_per": "factor"}
    model = _model_summary(inputs, seeds, seeds[chosen], capabilities.methods(own, findings))
    design = prepared.rows.design
    results = Results(
        features=list(prepared.schema.features),
        **found,
        null_test=tested_with and _null_test(prepared),
        aligned_on=aligned_on if aligned_on in merged.results else None,
        resampled=_resampled(inputs),
        evaluators=merged.results,
        skipped=merged.skipped,
        failed=merged.failed,
        annotations=annotation_effects(
            scores.iloc[:, factors.informative],
            prepared.dataset.annotations,
            None if design.dependence is None else design.dependence.groups,
        ),
        annotation_groups=group_scores(
            scores.iloc[:, factors.informative], prepared.dataset.annotations
        ),
        data=_data_summary(inputs, model, seeds[chosen].has_decoder),
        model=model,
        settings=config.stored(),
        versions=versions(),
        plugins=_origins(config, adapters),
    )
    news = [
        *_noticed(config, prepared),
        *capabilities.diagnose(own, findings),
        *diagnose(results, inputs.histories, capabilities, told),
        *factors.warnings(),
        *(
            []
            if prepared.rows.is_image
            else following_the_order(scores.iloc[:, factors.informative], design)
        ),
        *merged.warnings,
    ]
    for message in news:
        warn(message)
    notices = [*map(Notice.of, [*prepared.dataset.warnings, *news, *workers.incidents])]
    keep = inputs.trained_here and inputs.reported
    invariance, kept = comparisons(results, prepared, config.settings.data, inputs.first_run, keep)
    results = results.model_copy(update={"invariance": invariance})
    sample = row_sample(prepared.dataset) | kept
    with private_rng(0):
        results = with_psychometrics(
            results, inputs.train, solution, partial(capabilities.refit, own), not inputs.first_run
        )
    results, sets = with_general_level(results), enrichment(results, config.feature_sets)
    bundle = Bundle(
        results.model_copy(update={"notices": notices, "enrichment": sets}),
        _row_table(scores, inputs),
        shown.later(prepared.schema, sample) if deferred else views | sample,
        dict(inputs.histories),
        merged.seed_matrices,
        merged.figures,
        None
        if all_codes.sd is None or prepared.dataset.correlations_only
        else pd.DataFrame(all_codes.sd, scores.index, names),
    )
    if prepared.dataset.whole is None:
        return bundle
    return with_all_rows(bundle, AlignedModel(shown.trained.open()[0], shown.alignment), prepared)


def _rotations(
    config: EvaluationConfig,
    models: Sequence[TrainedSeed],
    measured: SeedMeasurements,
    summaries: Sequence[SeedSummary],
    factors: FactorSet,
) -> dict[str, Any]:
    """The fields of `Results` on the rotation that was applied, or else on what one would gain."""
    chosen = factors.consensus.reference
    if config.rotation is None or (axes := models[chosen].axes) is None:
        is_open = len(factors.informative) > 1 and not measured.capabilities.pins_axes
        return {"rotation": rotation.tried(models[chosen], measured.codes) if is_open else None}
    return {
        "rotation": rotation.applied(config.rotation, axes, factors.consensus.alignments[chosen]),
        "seeds": [
            summary.model_copy(update={"rotation": model.axes and model.axes.matrix})
            for summary, model in zip(summaries, models, strict=True)
        ],
    }


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: _version(name) for name in _LIBRARIES}}


def _model_summary(
    inputs: EvaluationInputs,
    seeds: Sequence[SeedMeasurements],
    chosen: SeedMeasurements,
    methods: str,
) -> ModelSummary:
    own = chosen.capabilities
    return ModelSummary(
        name=inputs.model_name,
        adapter=", ".join(dict.fromkeys(seed.adapter for seed in seeds)),
        notes=list(dict.fromkeys(note for seed in seeds for note in seed.notes)),
        trained_here=inputs.trained_here,
        conditional_decoder=chosen.conditional_decoder,
        capabilities=own.offered(),
        citation=own.citation,
        methods=methods,
        refit_method=own.refit_method,
        references=dict(own.references),
    )


def _aligning_matrices(seeds: Sequence[SeedMeasurements]) -> tuple[str | None, list[Any]]:
    """Where no one evaluator gave every seed a matrix, the decoder's responses stand in."""
    label = seeds[0].aligned_on
    if label is None or any(seed.aligned_on != label for seed in seeds):
        return None, [seed.profile.responses**2 for seed in seeds]
    return label, [seed.outcomes[label].evaluation.matrix for seed in seeds]


def _evidence_inputs(inputs: EvaluationInputs, first: SeedMeasurements) -> EvidenceInputs | None:
    """None for a table whose study asked for no null."""
    rows = inputs.seeds[0].rows()[0]
    if inputs.trained_here and not inputs.nulls and not rows.is_image:
        return None
    held_out = first.solution is None and bool((inputs.prepared.split == "test").any())
    return EvidenceInputs(rows, first.conditional_decoder, held_out)


def _resampled(inputs: EvaluationInputs) -> Any:
    if inputs.cross_fitted:
        return "halves" if len(inputs.seeds) > 1 else None
    return own if (own := inputs.config.settings.resample) in ("rows", "groups") else None


def _noticed(config: EvaluationConfig, prepared: Prepared) -> list[str]:
    """A warning of dependence that the user did not speak of, and may not know of."""
    dataset = prepared.dataset
    if (
        dataset.design.dependence is None
        or config.settings.data.dependence
        or dataset.groups is not None
    ):
        return []
    finding = f"The rows are not independent: {dataset.design.reason}. The verdicts allow for that."
    advice = advise("To state how the rows depend on each other, pass {}.", dependence=None)
    return [Notice(finding, advice, code="dependent_rows")]


def _null_test(prepared: Prepared) -> NullTest:
    return NullTest(
        dependence=prepared.rows.design.kind,
        reason=prepared.dataset.design.reason,
        ties=len(prepared.rows.design.ties),
    )


@dataclass(frozen=True)
class _Reference:
    """The reference seed, with its `codes` and `responses` in the run's order."""

    trained: TrainedSeed
    alignment: Alignment
    codes: Codes
    responses: FloatArray

    def encode(self, all_rows: Rows, schema: Schema | None) -> tuple[Codes, Views]:
        """The codes of every row, and with a `schema` the views that the report draws."""
        opened, rows, _ = self.trained.open()
        model = AlignedModel(opened, self.alignment)
        views = {} if schema is None else self._views(model, rows, schema)()
        codes = model.codes(all_rows)
        return codes, views | (extreme_images(all_rows, codes.mean, schema) if schema else {})

    def later(self, schema: Schema, others: Views) -> DeferredViews:
        """The views of the model as it is now, whatever becomes of it or of its folder."""
        opened, rows, _ = replace(self.trained, device="cpu").open()
        compute = self._views(AlignedModel(opened, self.alignment), rows, schema)
        return DeferredViews(default_modes()(lambda: compute() | others))

    def _views(self, model: AlignedModel, rows: Rows, schema: Schema) -> Callable[[], Views]:
        rng = np.random.default_rng(0)
        return partial(compute_views, model, rows, self.codes, schema, self.responses, rng)


def _row_table(scores: pd.DataFrame, inputs: EvaluationInputs) -> pd.DataFrame:
    """The scores, each row's part of the split, and how many of its values were set aside."""
    dataset = inputs.prepared.dataset
    if dataset.correlations_only:
        return scores.iloc[:0].assign(split="")
    table = scores.assign(split=inputs.prepared.split if _is_split(inputs) else "all")
    removed = outliers.by_row(dataset.values, dataset.features, dataset.fences)
    return table.assign(set_aside=removed) if removed.any() else table


def _is_split(inputs: EvaluationInputs) -> bool:
    """Of a model trained elsewhere, nobody knows which rows it saw."""
    return inputs.trained_here or bool((inputs.prepared.split != "train").any())


def _data_summary(inputs: EvaluationInputs, model: ModelSummary, decodes: bool) -> DataSummary:
    facts = inputs.prepared.describe()
    if not _is_split(inputs):
        facts["split"] = {"all": facts["n_rows"]}
    if facts["missing"] or facts["outliers"]:
        facts["steps"].append(
            f"{_fate_of_gaps(inputs, model, decodes)} Reconstruction errors count only the values "
            "that were measured."
        )
    return DataSummary(notices=facts.pop("steps"), **facts, types=_modelled_types(inputs))


def _fate_of_gaps(inputs: EvaluationInputs, model: ModelSummary, decodes: bool) -> str:
    if model.can("encodes_gaps"):
        return "Missing values were left out, both by the encoder and in the reconstruction term."
    filling = "the row's own reconstruction" if decodes else "their column's mean"
    scoring = f"For the scores, missing values were imputed from {filling}."
    if not inputs.trained_here:
        return scoring
    use = (
        "as the encoder's input only, and were left out of the reconstruction term"
        if inputs.masks_missing
        else "for the model, which cannot tell them from measured values"
    )
    return f"{scoring} In training they were filled with their column's mean {use}."


def _modelled_types(inputs: EvaluationInputs) -> dict[str, str]:
    columns, config = inputs.prepared.rows.columns, inputs.config
    if not isinstance(config, ResolvedConfig) or columns is None or inputs.prepared.rows.is_image:
        return {}
    types = zip(columns.names, config.feature_types(columns) or (), strict=False)
    return {name: kind for name, kind in types if kind != "continuous"}


def _origins(config: EvaluationConfig, adapters: Sequence[str]) -> dict[str, str]:
    used: dict[registry.Kind, Sequence[Any]] = {
        "model": [config.settings.model.get("name")],
        "network": [config.settings.network.get("name")],
        "dataset": [config.settings.data.source],
        "adapter": adapters,
        "evaluator": [evaluator.name for evaluator in config.evaluators.values()],
        "rotation": [config.settings.rotation.get("name")],
        "aligner": [config.aligner.name],
    }
    return {
        f"{kind}:{name}": str(registry.entries(kind)[name].origin)
        for kind, names in used.items()
        for name in names
        if name is not None and name in registry.entries(kind)
    }
