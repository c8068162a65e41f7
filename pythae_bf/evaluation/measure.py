"""What a worker does with one trained model: profile it, and run the evaluators on it."""

import copy
import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters import adapt
from pythae_bf.adapters.rotating import NewAxes, RotatedModel
from pythae_bf.api import (
    Capabilities,
    Codes,
    Evaluation,
    Evaluator,
    FactorCounts,
    FactorSolution,
    LatentModel,
    Need,
    Notice,
    Rows,
    Seed,
    Skipped,
)
from pythae_bf.errors import CheckpointError
from pythae_bf.evaluation.aligned import AlignedModel, Alignment
from pythae_bf.evaluation.profile import Profile, profile
from pythae_bf.trainers.device import resolve_device

_FIGURE_DPI = 130


@dataclass(frozen=True)
class TrainedSeed:
    """A trained model, which `load` returns, and the data to measure it on.

    `rows` returns training rows and held-out rows. It is called in the worker, so that the
    permuted rows of a null exist only while that null is measured.
    """

    name: str
    load: Callable[[], Any]
    rows: Callable[[], tuple[Rows, Rows]]
    device: str
    axes: NewAxes | None = None

    def on_cpu(self) -> Any:
        """The model for its capabilities. It is a copy, since a caller's model may be given."""
        model = self.load()
        offered = registry.capabilities_of(type(model)).offered()
        return copy.deepcopy(model).cpu().eval() if offered else model

    def open(self) -> tuple[LatentModel, Rows, Rows]:
        rows, held_out = self.rows()
        model: LatentModel = adapt(self.load(), rows.shape, resolve_device(self.device))
        return model if self.axes is None else RotatedModel(model, self.axes.matrix), rows, held_out


@dataclass(frozen=True)
class Outcome:
    """What came of one call of an evaluator. Its figures are PNG here, so that they can travel."""

    evaluation: Evaluation = field(default_factory=Evaluation)
    figures: dict[str, bytes] = field(default_factory=dict)
    skipped: str | None = None
    failed: str | None = None


@dataclass(frozen=True)
class SeedMeasurements:
    """One model, with its latents in their own order.

    `aligned_on` is the label of the first evaluator that gave a matrix, if any did.
    """

    codes: Codes
    profile: Profile
    outcomes: dict[str, Outcome]
    aligned_on: str | None
    adapter: str
    notes: tuple[str, ...]
    conditional_decoder: bool = True
    has_decoder: bool = True
    capabilities: Capabilities = field(default_factory=Capabilities)
    solution: FactorSolution | None = None
    """The model's own, with a row for every latent."""


def count_factors(trained: TrainedSeed) -> FactorCounts | None:
    model = trained.on_cpu()
    with private_rng(0):
        return registry.capabilities_of(type(model)).count(model, trained.rows()[0])


def measure(
    trained: TrainedSeed, evaluators: Mapping[str, Evaluator], n_seeds: int
) -> SeedMeasurements:
    """Measure what aligning needs."""
    model, rows, held_out = trained.open()
    codes = model.codes(rows)
    if not np.isfinite(codes.mean).all():
        raise CheckpointError(
            f"The model {trained.name} gives NaN or infinite latents for this data. Check that the "
            "data is scaled as it was for training."
        )
    outcomes: dict[str, Outcome] = {}
    aligned_on = None
    for label, evaluator in evaluators.items():
        # Other labels of the aligning evaluator run now too, and so share its random draws.
        if aligned_on is None or evaluator.name == evaluators[aligned_on].name:
            outcomes[label] = _evaluate(evaluator, model, rows, codes, n_seeds)
            if aligned_on is None and outcomes[label].evaluation.matrix is not None:
                aligned_on = label
    adapter = model.original if isinstance(model, RotatedModel) else model
    own = getattr(adapter, "model", adapter)
    capabilities = registry.capabilities_of(type(own))
    solution = (solution := capabilities.solution(own)) and solution.padded(model.latent_dim)
    if solution is not None and isinstance(model, RotatedModel):
        solution = model.solution(solution)
    found, name = profile(model, rows, codes, held_out, solution), getattr(adapter, "name", "")
    facts = model.notes, model.conditional_decoder, model.has_decoder
    return SeedMeasurements(
        codes, found, outcomes, aligned_on, name, *facts, capabilities, solution
    )


def evaluate_aligned(
    trained: TrainedSeed,
    measured: SeedMeasurements,
    alignment: Alignment,
    evaluators: Mapping[str, Evaluator],
    n_seeds: int,
) -> dict[str, Outcome]:
    """Every evaluator's outcome, with the latents in the run's order.

    A bare matrix from `measure` is renumbered. Anything else may speak of latents in ways that
    only the evaluator knows, so the evaluator is shown the aligned model.
    """
    opened, rows, _ = trained.open()
    model = AlignedModel(opened, alignment)
    codes = alignment.codes(measured.codes)

    outcomes = {}
    for label, evaluator in evaluators.items():
        earlier = measured.outcomes.get(label, Outcome())
        found = earlier.evaluation
        if found.matrix is not None and not (found.scores or found.tables or earlier.figures):
            outcomes[label] = Outcome(replace(found, matrix=found.matrix[alignment.order]))
        else:
            outcomes[label] = _evaluate(evaluator, model, rows, codes, n_seeds)
    return outcomes


def attempt(call: Callable[[], Evaluation], shape: tuple[int, int]) -> Outcome:
    """Call an evaluator, contain whatever it raises, and check what it returns.

    `shape` is that of an association matrix.
    """
    try:
        with private_rng(0):
            return _checked(call(), shape)
    except Skipped as reason:
        return Outcome(skipped=str(reason) or "it does not apply")
    except (Exception, SystemExit) as error:
        return Outcome(failed=f"{type(error).__name__}: {error}")


def _evaluate(
    evaluator: Evaluator, model: LatentModel, rows: Rows, codes: Codes, n_seeds: int
) -> Outcome:
    lacks: dict[Need, str | bool] = {
        "decoder": not model.has_decoder and "a decoder, and this model has none",
        "variances": codes.sd is None and "posterior variances, and this model has none",
        "kl": codes.kl is None and "a KL for each latent, and this model has none",
        "factors": rows.factors is None and "true factors: name their columns in data.factors",
        "factor_sampler": (rows.factors is None or rows.factors.sampler is None)
        and "a dataset that can generate rows with one factor held fixed, as the synthetic "
        "datasets can",
        "several_seeds": n_seeds < 2 and "two seeds or more",
    }
    for need in evaluator.needs:
        if need not in lacks:
            return Outcome(
                failed=f"its attribute needs lists {need!r}, which is not one of {', '.join(lacks)}"
            )
        if lacks[need]:
            return Outcome(skipped=f"It needs {lacks[need]}.")
    seed = Seed(model, rows, codes, np.random.default_rng(0))
    return attempt(partial(evaluator.evaluate, seed), (model.latent_dim, len(rows.features)))


def _checked(found: Evaluation, shape: tuple[int, int]) -> Outcome:
    if not isinstance(found, Evaluation):
        raise TypeError(f"an evaluator must return an Evaluation, not {type(found).__name__}")
    plain = Evaluation(
        scores={str(name): float(score) for name, score in found.scores.items()},
        matrix=None if found.matrix is None else _strengths(found.matrix, shape),
        condition_rows={str(n): _strengths(r, shape[1:]) for n, r in found.condition_rows.items()},
        tables={str(title): pd.DataFrame(t).astype(float) for title, t in found.tables.items()},
        details=json.loads(json.dumps(dict(found.details), default=lambda value: value.tolist())),
        warnings=[Notice.of(message) for message in found.warnings],
    )
    figures = {}
    for title, figure in found.figures.items():
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=_FIGURE_DPI, bbox_inches="tight")
        figures[str(title)] = png.getvalue()
    return Outcome(plain, figures)


def _strengths(values: Any, shape: tuple[int, ...]) -> Any:
    array = np.array(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"its matrix has shape {array.shape}, and should have {shape}")
    if not np.isfinite(array).all() or (array < 0).any():
        raise ValueError("its matrix has entries that are negative, NaN or infinite")
    return array
