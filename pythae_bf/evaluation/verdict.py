"""Whether to trust each latent."""

from dataclasses import dataclass

import numpy as np

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.results.format import SOLID_P, SOLID_STABILITY, WEAK_P, Verdict

TRUSTED: tuple[Verdict, ...] = ("solid", "weak", "not tested")
"""The verdicts of the latents that a study lists as informative."""

NULL_RULE = (
    "explains more variance than a copy of one column would, and its features vary together by "
    f"more than chance (p at most {WEAK_P})"
)

_SOLID_SEEDS = 0.8


@dataclass(frozen=True)
class Evidence:
    """What is known of one latent. The arrays have an entry for each seed."""

    informative: BoolArray
    matched: BoolArray
    explained: FloatArray
    level: FloatArray | None
    """What it must explain. None if it is not to be tested."""
    stability: float
    """Between seeds. NaN with one seed."""
    p_value: float = 1.0
    replication: float = 0.0
    """Between different rows."""
    duplicate: bool = False
    """Whether a stronger latent has nearly the same scores."""
    tied: bool = False
    """Whether most of its response is in columns that are tied by construction."""
    nuisance: bool = False
    """Whether its scores are the rows' depth or their gaps."""
    chance: float = 0.0
    """The part of the level that comes from the few fits to shuffled columns."""


def verdict(evidence: Evidence) -> Verdict:
    """The first that applies.

    - `inactive`: fewer than half of the seeds use it.
    - `artefact`: it is a nuisance, or it would be `noise` and lies in tied columns.
    - `noise`: its p-value is above 0.05, or in the median seed it does not pass its level. The
      part `chance` of that is a rough guess, and cannot overrule a clear p-value that replicates.
    - `solid`: p is at most 0.01, 80% of the seeds find it and pass, it is alike between seeds and
      between rows (0.8), and it duplicates no other latent.
    - `weak`: anything else, such as a latent of a lone seed.
    """
    if evidence.informative.mean() < 0.5:
        return "inactive"
    if evidence.level is None:
        return "not tested"
    if evidence.nuisance:
        return "artefact"
    margins = evidence.explained - evidence.level
    sure = evidence.p_value <= SOLID_P and evidence.replication >= SOLID_STABILITY
    waived = evidence.chance if sure and not evidence.tied else 0
    if evidence.p_value > WEAK_P or np.median(margins) + waived <= 0:
        return "artefact" if evidence.tied else "noise"
    found = ((margins > 0) & evidence.matched).mean() >= _SOLID_SEEDS
    steady = evidence.stability >= SOLID_STABILITY
    return "solid" if sure and found and steady and not evidence.duplicate else "weak"
