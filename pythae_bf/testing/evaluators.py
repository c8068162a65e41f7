"""The checks of an evaluator. Each public function is one, and they run in this order."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args
from unittest import SkipTest

import numpy as np

from pythae_bf._utils.rng import private_rng
from pythae_bf.api import AlignedSeeds, Evaluation, Evaluator, FloatArray, Need, Seed, Skipped
from pythae_bf.evaluation.aligned import AlignedModel, Alignment
from pythae_bf.evaluation.measure import attempt
from pythae_bf.evaluation.signs import declared_signs, latent_axes
from pythae_bf.results.format import Table, latent_names
from pythae_bf.results.naming import relabelled_table
from pythae_bf.testing.toy import FACTORS, FEATURES, LATENTS, Setting, ToyModel, toy_rows
from pythae_bf.testing.trial import ComponentTrial, require

_SHUFFLE = Alignment(np.array([3, 0, 2, 1]), np.array([1, -1, 1, -1]))
# Shuffled latents meet other random draws, so results may differ by this share of their size.
_SAMPLING_ERROR = 0.1
# A model without variances has no KL, and data without factors cannot fix one.
_ALSO_LACKING: dict[Need, tuple[Need, ...]] = {"variances": ("kl",), "factors": ("factor_sampler",)}


@dataclass
class _Study:
    """Two toy seeds. The first is evaluated on its own, and then both together."""

    models: list[ToyModel]
    seeds: list[Seed]
    matrix: FloatArray
    informative: list[int]

    @classmethod
    def of(cls, setting: Setting, alignment: Alignment | None = None) -> "_Study":
        rows = toy_rows(setting)
        alignment = alignment or Alignment.identity(LATENTS)
        count = 1 if "several_seeds" in setting.lacks else 2
        models = [ToyModel(setting, seed) for seed in range(count)]
        return cls(
            models,
            [Seed.of(AlignedModel(model, alignment), rows) for model in models],
            models[0].weight.numpy().T[alignment.order].astype(float) ** 2,
            np.flatnonzero(alignment.order < FACTORS).tolist(),
        )

    def run(self, evaluator: Evaluator) -> list[Evaluation]:
        """What `evaluate` and `evaluate_seeds` return, validated as in a real study."""
        first, shape = self.seeds[0], (LATENTS, FEATURES)
        together = AlignedSeeds(
            first.rows,
            [seed.codes for seed in self.seeds],
            {"fvh_lt": self.matrix},
            self.informative,
            0,
            np.random.default_rng(0),
        )
        found = [evaluator.evaluate(first), evaluator.evaluate_seeds(together)]
        outcomes = [attempt(partial(copy, evaluation), shape) for evaluation in found]
        for outcome in outcomes:
            require(not outcome.failed, f"A study would refuse its result. {outcome.failed}")
        require(
            any(e.scores or e.tables or e.figures or e.matrix is not None for e in found),
            "It returned no score, matrix, table or figure. Override evaluate or evaluate_seeds.",
        )
        return [outcome.evaluation for outcome in outcomes]

    def arrays(self) -> dict[str, Any]:
        """Copies of all that an evaluator can reach."""
        model, seed = self.models[0], self.seeds[0]
        parts = {
            "the model": np.append(model.weight.numpy(), model.bias.numpy()),
            "rows.x": seed.rows.flat(),
            "rows.factors": seed.rows.factors and seed.rows.factors.values,
            "matrices": self.matrix,
            **{f"codes.{name}": part for name, part in vars(seed.codes).items()},
        }
        return {name: np.array(part) for name, part in parts.items()}


class EvaluatorTrial(ComponentTrial):
    """The checks of one evaluator share its results on the complete toy study."""

    @cached_property
    def results(self) -> list[Evaluation]:
        return _results(self, _Study.of(Setting()))


def gives_a_valid_result(trial: EvaluatorTrial) -> None:
    """It returns an `Evaluation` with finite scores, a matrix, tables or figures."""
    for found in trial.results:
        for name, score in found.scores.items():
            require(np.isfinite(score), f"The score {name!r} is {score} for a well-trained model.")


def same_seed_same_result(trial: EvaluatorTrial) -> None:
    """Its results depend on `seed.rng` alone, and not on a global generator or an earlier call."""
    first = _numbers(trial.results)
    with private_rng(1):
        second = _numbers(_results(trial, _Study.of(Setting())))
    for name, values in first.items():
        require(
            np.allclose(values, second.get(name, np.inf), rtol=1e-9, atol=0, equal_nan=True),
            f"{name} changed between two calls. Draw random numbers from seed.rng alone.",
        )


def leaves_inputs_unchanged(trial: EvaluatorTrial) -> None:
    """It does not write to the model, the rows or the codes, which other evaluators share."""
    study = _Study.of(Setting())
    before = study.arrays()
    _results(trial, study)
    for name, after in study.arrays().items():
        require(np.array_equal(before[name], after), f"It changed {name}. Work on a copy.")


def latent_order(trial: EvaluatorTrial) -> None:
    """Shuffling and flipping the latents reorders its matrix, and changes no score."""
    shuffled = _results(trial, _Study.of(Setting(), _SHUFFLE))
    for before, after in zip(trial.results, shuffled, strict=True):
        if before.matrix is not None:
            require(
                _close(before.matrix[_SHUFFLE.order], after.matrix),
                "Its matrix did not follow the latents. Row k must describe latent k.",
            )
        # A score may be about one latent, so only the magnitudes must recur.
        old, new = ([*one.scores.values()] for one in (before, after))
        require(
            _close(np.sort(np.abs(old)), np.sort(np.abs(new)), least=0.02),
            f"Its scores went from {before.scores} to {after.scores}. Latents come in any order "
            "and with either sign.",
        )


def declares_its_signs(trial: EvaluatorTrial) -> None:
    """Its `signed_tables` say which cells of its tables change sign when a latent is flipped."""
    evaluator, rows = trial.make(), toy_rows(Setting())
    signs = np.where(np.arange(LATENTS) % 2, 1, -1)
    flipped = _results(trial, _Study.of(Setting(), Alignment(np.arange(LATENTS), signs)))
    sign = dict(zip(latent_names(LATENTS), signs.tolist(), strict=True))
    for before, after in zip(trial.results, flipped, strict=True):
        for title, table in before.tables.items():
            if (axes := latent_axes(table, LATENTS, rows)) is None:
                continue
            signed = declared_signs(evaluator, title, table, axes)
            require(
                signed is not None,
                f"Set signed_tables to ({title!r},) if that table changes sign when a latent is "
                "flipped, and otherwise to ().",
            )
            labels: dict[str, Any] = {
                "rows": [*map(str, table.index)],
                "columns": [*map(str, table)],
            }
            stored = Table(**labels, values=table.to_numpy(), latents_in=axes, signed=signed)
            expected = relabelled_table(stored, dict(zip(sign, sign, strict=True)), sign).values
            products = np.nan_to_num(expected * after.tables[title].to_numpy())
            require(
                (-products).clip(0).sum() <= 0.05 * np.abs(products).sum(),
                f"When latents are flipped, {title!r} does not do what signed_tables says.",
            )


def declares_its_needs(trial: EvaluatorTrial) -> None:
    """Without something that is not in its `needs`, it works or raises `Skipped`."""
    needs = trial.make().needs
    require(
        not isinstance(needs, str) and set(needs) <= set(get_args(Need)),
        f"needs is {needs!r}, and must be a tuple of some of {', '.join(get_args(Need))}.",
    )
    lacking = {need: (need, *_ALSO_LACKING.get(need, ())) for need in get_args(Need)}
    optional = {need: lacks for need, lacks in lacking.items() if not set(lacks) & set(needs)}
    with suppress(Exception):  # most pass this, and spare a run for each need
        _Study.of(Setting(tuple(optional))).run(trial.make())
        return
    for need, lacks in optional.items():
        _survives(trial, Setting(lacks), f"without {need!r}", f"Add {need!r} to its needs.")


def takes_constants(trial: EvaluatorTrial) -> None:
    """It copes with a latent that has collapsed, and with a feature that never varies."""
    cure = "Avoid dividing by a spread of 0."
    _survives(trial, Setting(constants=True), "on a constant latent and feature", cure)


def takes_conditions(trial: EvaluatorTrial) -> None:
    """It works on a conditional model, or raises `Skipped`."""
    cure = "Give encode and decode the conditions, or raise Skipped."
    _survives(trial, Setting(conditional=True), "on a conditional model", cure)


def takes_images(trial: EvaluatorTrial) -> None:
    """It works on images that are read on demand, or raises `Skipped`."""
    cure = "Read rows with rows.flat() or rows.chunks(), or raise Skipped if rows.is_image."
    _survives(trial, Setting(images=True), "on images", cure)


def _results(trial: EvaluatorTrial, study: _Study) -> list[Evaluation]:
    try:
        return study.run(trial.make())
    except Skipped as reason:
        raise SkipTest(f"it skips the trial model: {reason}") from None


def _survives(trial: EvaluatorTrial, setting: Setting, where: str, cure: str) -> None:
    evaluator = trial.make()
    try:
        _Study.of(setting).run(evaluator)
    except Skipped:
        return
    except Exception as error:
        raise AssertionError(f"It fails {where} ({error!r}). {cure}") from error


def _numbers(results: list[Evaluation]) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for method, found in zip(("evaluate", "evaluate_seeds"), results, strict=True):
        parts = {**found.scores, **found.tables, "matrix": found.matrix}
        numbers |= {f"{key!r} of {method}": v for key, v in parts.items() if v is not None}
    return numbers


def _close(expected: FloatArray, found: FloatArray | None, least: float = 0.0) -> bool:
    if found is None or found.shape != expected.shape:
        return False
    # Entries of a matrix share a scale, and scores do not.
    size = np.abs(expected).max() if expected.ndim == 2 else np.abs(expected)
    gaps = np.nan_to_num(np.abs(found - expected) - _SAMPLING_ERROR * size)
    return bool((gaps <= least).all())
