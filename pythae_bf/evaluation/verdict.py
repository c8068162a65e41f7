"""Whether to trust each latent: whether it is real, and whether its axis is pinned."""

from dataclasses import dataclass

from pythae_bf.results.format import SOLID_P, SOLID_STABILITY, WEAK_P, Verdict

TRUSTED: tuple[Verdict, ...] = ("solid", "weak", "not tested")
"""The verdicts of the latents that a study lists as informative."""

NULL_RULE = f"its features vary together by more than chance (p at most {WEAK_P})"


@dataclass(frozen=True)
class Evidence:
    """What is known of one latent."""

    in_use: bool
    """Whether it is informative in the reference seed, and in half of all seeds or more."""
    stability: float
    """How alike the other seeds find it. NaN with one seed."""
    p_value: float | None = None
    """None if it was not tested."""
    duplicate: bool = False
    """Whether a stronger latent has nearly the same scores."""
    tied: bool = False
    """Whether most of its response is in columns that are tied by construction."""
    nuisance: bool = False
    """Whether its scores are the rows' depth or their gaps."""


def verdict(evidence: Evidence) -> Verdict:
    """The first that applies.

    - `inactive`: it is not in use.
    - `artefact`: it is a nuisance, or it would be `noise` and lies in tied columns.
    - `noise`: its p-value is above 0.05.
    - `solid`: p is at most 0.01, its stability is 0.8 or more, and it duplicates no other latent.
    - `weak`: anything else, such as a latent of a lone seed.
    """
    if not evidence.in_use:
        return "inactive"
    if evidence.p_value is None:
        return "not tested"
    if evidence.nuisance:
        return "artefact"
    if evidence.p_value > WEAK_P:
        return "artefact" if evidence.tied else "noise"
    is_pinned = evidence.stability >= SOLID_STABILITY and not evidence.duplicate
    return "solid" if evidence.p_value <= SOLID_P and is_pinned else "weak"
