"""Signs that a study went wrong, each with what to try."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pythae_bf.results.format import Results, latent_names

# The reconstruction term may fall by this share of its size over the last tenth of training.
_STILL_FALLING = 0.02
_MISSED_TARGET = 0.25
_WITH_CAPACITY = ("BfVAE", "BfCVAE", "DisentangledBetaVAE")
_EMPTY_CAPACITY = (
    "The model collapsed: it reconstructs no better than the mean does, and meets its capacity "
    "with KL that carries no information. That happens when model.beta is above the data's largest "
    "variance while the capacity is still near 0. Divide model.beta by 10, or leave the model out "
    "to get the default."
)


def diagnose(results: Results, histories: Mapping[str, pd.DataFrame]) -> list[str]:
    """Warnings for the user, in sentences."""
    if _spends_kl_on_nothing(results):
        return [_EMPTY_CAPACITY]
    # StagedVAE's curve ends with its decoder's whole descent, when the factors have long settled.
    training = () if results.model.is_a("StagedVAE") else _of_training(histories)
    return [*_of_latents(results), *_of_reconstruction(results), *training]


def _option(results: Results, name: str, *classes: str) -> Any:
    """None for a model of another class, whose option of that name may mean anything."""
    return results.settings.get("model", {}).get(name) if results.model.is_a(*classes) else None


def _spends_kl_on_nothing(results: Results) -> bool:
    """A capacity can be met by shifting all codes alike, so the KL hides this collapse."""
    error, capacity = results.reconstruction_l2, _option(results, "C", *_WITH_CAPACITY)
    if not (capacity and results.k_max and error):
        return False
    return math.isclose(error.mean, results.baseline_l2, rel_tol=0.02)


def _of_latents(results: Results) -> Iterator[str]:
    ours, count = results.model.trained_here, len(results.latents)
    told = _option(results, "factors", "AdditiveVAE")
    if results.k_max == 0:
        problem = f"All latents collapsed: none has {results.informative_rule.split(',')[0]}."
        if not ours:
            yield problem
        elif results.model.is_a("StagedVAE"):
            yield (
                "Nothing in these images stands out from their noise, so no latent is in use. If "
                "you expect factors, bring more images, or set model.lowest_beta to 0.1 or less."
            )
        elif results.model.is_a("AdditiveVAE"):  # the model counts its own factors
            yield (
                "The features share no structure that stands out from noise, so no latent is in "
                "use. If you expect factors, bring more rows, or try --n-factors."
            )
        else:
            yield (
                f"{problem} Either the features share no structure, or the model is held too "
                "tightly: try a lower model.beta, or more training.num_epochs."
            )
    elif ours and results.k_max == count and results.latents[0].kl is None:
        yield (
            f"All {count} latents are in use. This model has no KL to switch spare ones off, so "
            "that is no count of the factors, and several latents may share one."
        )
    elif ours and not told and len(results.informative) == count < len(results.features):
        yield (
            f"All {count} latents are in use, so the data may hold more factors than that. Try a "
            "larger model.latent_dim."
        )
    unmixes = not results.model.conditional_decoder and results.k_max >= len(results.features)
    if unmixes and any(latent.verdict == "noise" for latent in results.latents):
        yield (
            "This model looks for as many factors as there are features. True ones can then fail "
            "the test against shuffled data, which asks each to explain more than one feature does."
        )
    counts = [len(seed.informative) for seed in results.seeds]
    steady = any(latent.verdict == "solid" for latent in results.latents[:1])
    if results.is_additive and not told and not steady and 0 < min(counts) < max(counts):
        yield (
            f"The seeds counted from {min(counts)} to {max(counts)} factors, so they may have "
            f"split one strong factor in different ways. Try --n-factors {min(counts)}."
        )
    names = latent_names(count)
    unmatched = [
        f"{seed.name} ({', '.join(names[k] for k in seed.unmatched)})"
        for seed in results.seeds
        if seed.unmatched and results.informative
    ]
    if unmatched:
        yield (
            "Some informative latents found no partner in the reference seed, and were placed by "
            f"rank. By seed: {'; '.join(unmatched)}."
        )


def _of_reconstruction(results: Results) -> Iterator[str]:
    error = results.reconstruction_l2
    # A collapsed model is the column means, give or take, and has had its own warning.
    margin = 1.02 if results.k_max == 0 else 1.0
    if error is not None and not results.of_changes and error.mean > margin * results.baseline_l2:
        cure = (
            "Try more training.num_epochs, or a smaller network."
            if results.model.trained_here
            else "It was probably trained on data scaled in another way: try --standardize, or "
            "scale the data as it was for training."
        )
        yield (
            f"The model reconstructs worse than the column means do (l2 {error.mean:.3g} against "
            f"{results.baseline_l2:.3g}), so its latents say little about this data. {cure}"
        )


def _of_training(histories: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    falling = [name for name, history in histories.items() if _still_falling(history)]
    if falling:
        yield (
            f"Training had not converged in {len(falling)} of {len(histories)} seeds: the "
            "reconstruction term was still falling. Try more training.num_epochs, or a higher "
            "training.learning_rate."
        )
    for history in histories.values():
        if "kl_target" in history and "kl" in history:
            reached, target = history["kl"].iloc[-1], history["kl_target"].iloc[-1]
            if abs(reached - target) > _MISSED_TARGET * max(target, 1):
                yield (
                    f"KL ended at {reached:.3g} nats, far from its target of {target:.3g}. Try a "
                    "target nearer to that, or more training.num_epochs."
                )
                return


def _still_falling(history: pd.DataFrame) -> bool:
    curve = history.get("reconstruction", history.get("loss"))
    if curve is None or len(curve) < 2:
        return False
    window = max(1, len(curve) // 10)
    before, last = curve.iloc[-2 * window : -window].mean(), curve.iloc[-window:].mean()
    return bool(before - last > _STILL_FALLING * curve.abs().max())
