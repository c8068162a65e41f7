"""The checks of what a model declares of itself. Each public function is one."""

from dataclasses import replace
from typing import Any
from unittest import SkipTest

import numpy as np

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf.adapters import adapt
from pythae_bf.api import Columns, Design, FactorSolution, Findings, FloatArray, Rows, Skipped
from pythae_bf.models import Progress
from pythae_bf.testing.model_trial import ModelTrial
from pythae_bf.testing.trial import require
from pythae_bf.trainers.fit import fit_in_memory

CAPABILITY_OF = {
    "fits_the_count_it_is_given": "count_option",
    "scores_are_calibrated": "calibrated",
    "encodes_without_the_gaps": "encodes_gaps",
    "shares_options_that_it_has": "shared_options",
    "gives_a_valid_solution": "solution",
    "follows_the_weights": "takes_weights",
    "gives_valid_counts": "count",
    "refits_follow_the_rows": "refit",
}
"""The checks that only a model with this capability gets."""
_FOLDS = 8
_IN_USE = 0.3
"""The least standard deviation of the scores of a latent that is in use."""


def declares_its_schedule(trial: ModelTrial) -> None:
    """If its loss asks how many steps are planned, it sets `reads_total_steps`."""
    model, asked = trial.base_vae(), []

    class Watched(Progress):
        def __getattribute__(self, name: str) -> Any:
            asked.append(name)
            return super().__getattribute__(name)

    batch = trial.batch(model, trial.rows, training=True)
    model.train()(batch, epoch=1, dataset_size=len(trial.rows), progress=Watched(1, 2, True))
    require(
        "total_steps" not in asked or model.reads_total_steps or model.model_config.falling_beta,
        "Its loss depends on the length of training. Set reads_total_steps = True on the class.",
    )


def fits_the_count_it_is_given(trial: ModelTrial) -> None:
    """With its `count_option` at 2, it uses two latents."""
    option = str(registry.capabilities_of(trial.spec).count_option)
    require(option in option_fields(trial.spec.config), f"Its config has no option {option!r}.")
    told = ModelTrial(trial.spec, trial.options | {option: 2})
    used = _scores(told).shape[1]
    require(used == 2, f"With {option} = 2, the scores of {used} latents vary.")


def scores_are_calibrated(trial: ModelTrial) -> None:
    """If it is `calibrated`, the variances of a factor's scores and posteriors add up to 1."""
    codes = adapt(trial.fresh_copy(), trial.rows.shape).codes(trial.rows)
    if codes.sd is None:
        raise AssertionError("It has no posterior variances.")
    total = codes.mean.var(axis=0) + (codes.sd**2).mean(axis=0)
    require(
        np.abs(total - 1).max() < 0.35,
        "For each latent, the variance of the scores and the posterior variance should add up to "
        f"1. They add up to {total.round(2)}.",
    )


def encodes_without_the_gaps(trial: ModelTrial) -> None:
    """If it `encodes_gaps`, no score depends on what fills a missing cell."""
    model, observed = trial.base_vae(), np.random.default_rng(0).random(trial.rows.x.shape) > 0.2
    found = []
    for filling in (0, 1):
        rows = replace(
            trial.rows, x=np.where(observed, trial.rows.flat(), filling), observed=observed
        )
        found.append(trial.forward(model, rows, training=False).z.detach().numpy())
    require(
        np.allclose(found[0], found[1], atol=1e-4),
        "The scores depend on the values that fill missing cells. Use batch.observed in posterior.",
    )


def shares_options_that_it_has(trial: ModelTrial) -> None:
    """Its `shared_options` are options of its config."""
    capabilities, (recipe, rows) = registry.capabilities_of(trial.spec), trial.setup
    options = capabilities.shared_options(recipe.build(rows, 0), rows)
    unknown = set(options) - set(option_fields(trial.spec.config))
    require(not unknown, f"Its config has no options {sorted(unknown)}.")
    recipe.shared_over(rows).check(rows)


def gives_a_valid_solution(trial: ModelTrial) -> None:
    """Its `solution` has standardised loadings, which give the features' correlations."""
    if (found := registry.capabilities_of(trial.spec).solution(trial.fresh_copy())) is not None:
        _require_solution(found, trial.rows)


def follows_the_weights(trial: ModelTrial) -> None:
    """If it `takes_weights`, a fit to weighted rows is another fit."""
    recipe, rows = trial.setup
    weights = np.where(rows.flat()[:, 0] > np.median(rows.flat()[:, 0]), 1.8, 0.2)
    fits = (
        fit_in_memory(recipe, replace(rows, design=Design(weights=own)), 0)
        for own in (None, weights)
    )
    plain, weighted = (adapt(model, rows.shape).codes(rows).mean for model in fits)
    require(
        not np.allclose(plain, weighted),
        "Its scores are the same with and without the weights. Use rows.design.weights.",
    )


def gives_valid_counts(trial: ModelTrial) -> None:
    """Its `count` has finite scores for the rows that it names, under the criterion it follows."""
    if (
        counts := registry.capabilities_of(trial.spec).count(trial.fresh_copy(), trial.rows)
    ) is None:
        return
    rows = len(counts.positions)
    require(
        set(counts.positions) <= set(range(len(trial.rows))),
        "Its positions are not valid row numbers.",
    )
    require(not counts.scores or counts.chosen in counts.scores, "`chosen` is not among `scores`.")
    for scores in counts.scores.values():
        valid = np.ndim(scores) == 2 and len(scores) == rows and np.isfinite(scores).all()
        require(valid, f"Expected finite scores of shape ({rows}, factors), found {scores!r:.80}.")


def refits_follow_the_rows(trial: ModelTrial) -> None:
    """Its `refit` gives a solution without each fold, and these differ a little."""
    capabilities, (recipe, rows) = registry.capabilities_of(trial.spec), trial.setup
    model = fit_in_memory(recipe.shared_over(rows), rows, 0)
    try:
        fits = capabilities.refit(model, rows, np.arange(len(rows)) % _FOLDS)
    except Skipped as reason:
        raise SkipTest(f"it gives no refit, since {reason}") from None
    if fits is None or len(fits) != _FOLDS:
        raise AssertionError("It must give a solution for each fold.")
    require(
        not np.array_equal(fits[0].loadings, fits[1].loadings),
        "It gave the same loadings for different rows, so the intervals would have no width.",
    )
    for fit in fits:
        _require_solution(fit, rows)


def describes_itself(trial: ModelTrial) -> None:
    """Its warnings, methods and feature types are text, and it cites each of its references."""
    capabilities, model = registry.capabilities_of(trial.spec), trial.fresh_copy()
    rows, scores = trial.rows, _scores(trial)
    counts, factors = capabilities.count(model, rows), scores.shape[1]
    findings = Findings(rows, scores, ["weak"] * factors, [factors], 0.5, counts, len(rows))
    said, methods = capabilities.diagnose(model, findings), capabilities.methods(model, findings)
    require(
        isinstance(said, list | tuple) and all(isinstance(one, str) for one in [*said, methods]),
        f"diagnose must give a list of sentences, and methods a text. They gave {said, methods}.",
    )
    text = f"{capabilities.citation} {methods} {capabilities.refit_method}"
    uncited = [key for key in capabilities.references if key not in text]
    require(not uncited, f"Nothing cites {uncited}, so a paper would not list them.")
    types = capabilities.feature_types(model.model_config, Columns.unscaled(rows.features))
    require(types is None or len(types) == len(rows.features), "Give a type for each feature.")


def _scores(trial: ModelTrial) -> FloatArray:
    """Those of the latents that are in use."""
    scores = adapt(trial.fresh_copy(), trial.rows.shape).codes(trial.rows).mean
    return scores[:, scores.std(axis=0) > _IN_USE]


def _require_solution(found: FactorSolution, rows: Rows) -> None:
    shape = len(found.correlations), len(rows.features)
    require(found.loadings.shape == shape, f"Its loadings have shape {found.loadings.shape}.")
    _require_correlations(found.correlations)
    real, implied = (
        np.corrcoef(rows.flat().T),
        found.loadings.T @ found.correlations @ found.loadings,
    )
    require(
        np.linalg.norm(implied - real) < 0.5 * np.linalg.norm(real),
        "Its factors do not give the features' correlations. Loadings must be standardised.",
    )


def _require_correlations(matrix: FloatArray) -> None:
    valid = np.allclose(matrix, matrix.T, atol=1e-5) and np.allclose(
        matrix.diagonal(), 1, atol=1e-4
    )
    require(
        valid and (np.abs(matrix) <= 1 + 1e-4).all(), f"This is not a correlation matrix: {matrix}"
    )
