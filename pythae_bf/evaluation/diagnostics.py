"""Signs that a study went wrong, each with what to try."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from pythae_bf.api import Capabilities
from pythae_bf.notices import Advice, Notice, advise
from pythae_bf.results.format import Results, latent_names

# The reconstruction term may fall by this share of its size over the last tenth of training.
_STILL_FALLING = 0.02
_MISSED_TARGET = 0.25
_LONGER = Advice("Train for longer with {}.", {"training.num_epochs": None})


def diagnose(
    results: Results, histories: Mapping[str, pd.DataFrame], capabilities: Capabilities, told: bool
) -> list[str]:
    """Warnings for any model. `told` says whether the user gave the exact number of factors."""
    latents = _of_latents(results, capabilities.no_factors, told)
    training = _of_training(histories) if capabilities.loss_levels_off else ()
    return [*latents, *_of_reconstruction(results), *training]


def _of_latents(results: Results, no_factors: str, told: bool) -> Iterator[str]:
    ours, count = results.model.trained_here, len(results.latents)
    if results.k_max == 0:
        problem = f"All latents collapsed: none has {results.informative_rule.split(',')[0]}."
        if not ours:
            yield problem
        else:
            causes = "Either the features share no structure, or the regularisation is too strong."
            weaker = Advice("Weaken the regularisation with {}.", {"model.beta": None})
            yield no_factors or Notice(f"{problem} {causes}", weaker, _LONGER)
    elif ours and results.k_max == count and results.latents[0].kl is None:
        yield (
            f"All {count} latents are in use. This model cannot switch spare latents off, so their "
            "number is not the number of factors, and several latents may share one factor."
        )
    elif ours and not told and len(results.informative) == count < len(results.features):
        finding = f"All {count} latents are in use, so the data may hold more factors than that."
        yield Notice(finding, Advice("Allow more with {}.", {"model.latent_dim": None}))
    unmixes = not results.model.conditional_decoder and results.k_max >= len(results.features)
    if unmixes and any(latent.verdict == "noise" for latent in results.latents):
        yield (
            "This model looks for as many factors as there are features. True factors can then "
            "fail the test against chance, because that test requires a factor to be shared by "
            "several features."
        )
    names = latent_names(count)
    unmatched = [
        f"{', '.join(names[k] for k in seed.unmatched)} in seed {seed.name}"
        for seed in results.seeds
        if seed.unmatched and results.informative
    ]
    if unmatched and results.resampled != "halves":  # Halves differ, and the verdicts say how far.
        yield (
            "Some seeds found latents that match none in the reference seed, so they were paired "
            f"by their size alone: {'; '.join(unmatched)}."
        )


def _of_reconstruction(results: Results) -> Iterator[str]:
    error = results.reconstruction_l2
    # A collapsed model that was trained here is the column means, and has had its own warning.
    margin = 1 if results.k_max else math.inf if results.model.trained_here else 1.02
    if results.of_changes or results.resampled == "halves":  # The summary speaks of those fits.
        return
    if error is not None and error.mean > margin * results.baseline_l2:
        finding = (
            f"The model reconstructs worse than the column means do (an error of {error.mean:.3g} "
            f"against {results.baseline_l2:.3g}), so its latents say little about this data."
        )
        cure = Advice(
            "Try a smaller network, or train for longer with {}.", {"training.num_epochs": None}
        )
        if not results.model.trained_here:
            finding += " It was probably trained on data scaled in another way."
            cure = advise("Try {}, or scale the data as it was for training.", standardize=True)
        yield Notice(finding, cure, code="poor_reconstruction")


def _of_training(histories: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    falling = [name for name, history in histories.items() if _still_falling(history)]
    if falling:
        finding = (
            f"Training had not converged in {len(falling)} of {len(histories)} seeds: the "
            "reconstruction error was still falling."
        )
        faster = Advice("Or raise the learning rate with {}.", {"training.learning_rate": None})
        yield Notice(finding, _LONGER, faster)
    for history in histories.values():
        if "kl_target" in history and "kl" in history:
            reached, target = history["kl"].iloc[-1], history["kl_target"].iloc[-1]
            if abs(reached - target) > _MISSED_TARGET * max(target, 1):
                finding = f"KL ended at {reached:.3g} nats, far from its target of {target:.3g}."
                cure = Advice(
                    "Choose a nearer target, or train for longer with {}.",
                    {"training.num_epochs": None},
                )
                yield Notice(finding, cure)
                return


def _still_falling(history: pd.DataFrame) -> bool:
    curve = history.get("reconstruction", history.get("loss"))
    if curve is None or len(curve) < 2:
        return False
    window = max(1, len(curve) // 10)
    before, last = curve.iloc[-2 * window : -window].mean(), curve.iloc[-window:].mean()
    return bool(before - last > _STILL_FALLING * curve.abs().max())
