"""Whether to trust each latent, against a permutation null as in Buja and Eyuboglu (1992)."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.results.format import NoiseReference, Verdict

TRUSTED: tuple[Verdict, ...] = ("solid", "weak", "not tested")
"""The verdicts of the latents that a study lists as informative."""

NULL_RULE = (
    "explains more held-out variance than a copy of one column would, and clearly more than any "
    "latent does on shuffled columns"
)

# A few runs of the null give only a rough idea of the most that noise can reach.
_MARGIN = 1.25
_SOLID_SEEDS = 0.8
_SOLID_STABILITY = 0.8


@dataclass(frozen=True)
class Evidence:
    """What is known of each latent. Arrays are aligned, and (seeds, latents) unless noted."""

    informative: BoolArray
    matched: BoolArray
    kl: FloatArray | None
    explained: FloatArray
    single_column_share: FloatArray
    """What a latent would explain by merely copying the feature that it moves most."""
    matrices: FloatArray
    """(seeds, latents, features): the association matrices that the seeds were aligned on."""
    loadings: FloatArray
    """(seeds, latents, features)."""
    stability: FloatArray
    """(latents,): NaN with one seed."""
    null: NoiseReference | None


def noise_levels(evidence: Evidence) -> FloatArray | None:
    """(seeds, latents): the share of variance that a latent must explain, if it can be tested.

    That is more than a copy of its leading feature would, and clearly more than any latent does
    under the null. KL is no test: a copy of one column has a large KL in any table.
    """
    if evidence.null is None:
        return None
    return np.maximum(evidence.single_column_share, _MARGIN * evidence.null.explained.max())


def verdicts(evidence: Evidence) -> list[Verdict]:
    """A verdict per latent.

    - `inactive`: fewer than half of the seeds use it.
    - `noise`: in the median seed it does not pass its noise level.
    - `solid`: 80% of the seeds find it and pass, and agree on its features (stability 0.8).
    - `weak`: it passes, but the seeds differ, or there is only one.
    """
    active = evidence.informative.mean(axis=0) >= 0.5
    level = noise_levels(evidence)
    if level is None:
        return ["not tested" if used else "inactive" for used in active]
    passes = np.median(evidence.explained - level, axis=0) > 0
    found = ((evidence.explained > level) & evidence.matched).mean(axis=0)
    solid = (found >= _SOLID_SEEDS) & (evidence.stability >= _SOLID_STABILITY)
    return [
        "inactive" if not used else "noise" if not passed else "solid" if steady else "weak"
        for used, passed, steady in zip(active, passes, solid, strict=True)
    ]
