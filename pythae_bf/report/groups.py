"""What the report says of groups of rows: their scores, and whether their loadings agree."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pythae_bf._utils.messages import counted
from pythae_bf.report.factors import Factor
from pythae_bf.report.text import LONGEST_NAME, fixed, in_prose, shortened
from pythae_bf.report.wording import Wording
from pythae_bf.results.format import (
    LEAST_DIFFERENCE,
    FactorInvariance,
    GroupLoadings,
    GroupScores,
    Invariance,
    Results,
)

_AT_AN_END, _MOST_DIFFERING, _MOST_SENTENCES = 3, 4, 6


def ends(found: GroupScores, row: int) -> str:
    """The groups at each end of one factor, as in `highest in A (+2.1 SD), lowest in B (…)`."""
    parts = []
    for side, word in ((1, "highest"), (-1, "lowest")):
        order = [g for g in np.argsort(-side * found.means[row]) if found.ends[row, g] == side]
        named = [
            f"{_group(found.annotation, found.groups[g])} ({_signed(found.means[row, g])} SD)"
            for g in order
        ]
        parts += [f"{word} in {in_prose(named, _AT_AN_END + 1)}"] * bool(named)
    return ", and ".join(parts)


def tracked_groups(results: Results, factors: list[Factor]) -> list[GroupScores]:
    """Those of the annotations that some factor tracks. A page names the groups of no other."""
    names = {effect.annotation for factor in factors for effect in factor.tracks}
    return [one for one in results.annotation_groups if one.annotation in names]


def elsewhere(results: Results) -> list[str]:
    """Whether the loadings hold in each group, and in a second sample, in sentences."""
    words = Wording.of(results) if results.invariance else None
    return [" ".join(_sentences(one, results, words)) for one in results.invariance if words]


def invariance_tables(results: Results) -> list[dict[str, Any]]:
    """For each comparison that was made, what `study/elsewhere.html` shows."""
    return [
        {"found": one, "title": _title(one), "groups": _groups(one)}
        for one in results.invariance
        if one.factors
    ]


def _title(found: Invariance) -> str:
    if found.annotation is None:
        return "this sample and the one that the model was fitted to"
    return f"the groups of {shortened(found.annotation, LONGEST_NAME)}"


def _groups(found: Invariance) -> list[str]:
    return [_group(found.annotation, group) for group in found.groups]


def _sentences(found: Invariance, results: Results, words: Wording) -> Iterator[str]:
    if found.skipped:
        yield f"The loadings were not compared between {_title(found)}, since {found.skipped}."
        return

    def names(factors: list[FactorInvariance]) -> str:
        if len(factors) == len(found.factors) > 2:
            return f"all {len(factors)} factors"
        return in_prose(results.names[one.latent] for one in factors)

    def judged(verdict: str) -> list[FactorInvariance]:
        return [one for one in found.factors if one.verdict == verdict]

    yield f"The loadings were compared between {_title(found)}."
    if found.matched:
        yield (
            "Only cells that are alike in their programs and their depth count, and they are worth "
            f"{counted(min(found.rows), 'cell')} in the smallest group."
        )
    groups, differing = _groups(found), judged("differs")
    traced = [one for one in differing if any(own.differs for own in one.loadings)]
    for one in traced[:_MOST_SENTENCES]:
        features = [_difference(own, groups, words) for own in one.loadings if own.differs]
        yield f"Those of {names([one])} differ for {in_prose(features, _MOST_DIFFERING)}."
    if rest := traced[_MOST_SENTENCES:]:
        yield f"Those of {names(rest)} differ too."
    if diffuse := [one for one in differing if not any(own.differs for own in one.loadings)]:
        yield f"Those of {names(diffuse)} differ, though no single feature stands out."
    absent: dict[tuple[int, ...], list[FactorInvariance]] = {}
    for one in found.factors:
        absent.setdefault(tuple(one.absent_in), []).append(one)
    for where, own in [item for item in absent.items() if item[0]][:_MOST_SENTENCES]:
        within = in_prose((groups[g] for g in where), 4)
        yield f"Within {within}, {names(own)} cannot be detected."
    if same := judged("same"):
        margin = fixed(float(np.median([one.margin or 0 for one in same])))
        yield (
            f"Those of {names(same)} differ no more than sampling allows, with a margin of error "
            f"of about {margin}."
        )
    unclear = judged("unclear")
    for one in unclear[:_MOST_SENTENCES]:
        clearest = min(one.loadings, key=lambda own: own.p_value or 0)
        most = _difference(clearest, groups, words)
        yield f"Those of {names([one])} seem to differ, most for {most}."
    if unclear:
        yield (
            f"For {names(unclear)}, this is not confirmed among rows with similar scores, so the "
            "cause may be a feature that follows its factor along a curve."
        )
    if near := judged("nearly the same"):
        yield f"Those of {names(near)} differ beyond chance, but by less than {LEAST_DIFFERENCE}."
    if untested := judged("not tested"):
        yield f"Too few features load strongly and linearly on {names(untested)} for a comparison."
    left_out = [counted(found.groups_left_out, "small group")] * bool(found.groups_left_out)
    if count := len(found.features_left_out):
        left_out.append(f"{counted(count, 'feature')} with too little data in some group")
    if left_out:
        yield f"This leaves out {in_prose(left_out)}."
    if found.annotation is None:
        yield "Outside this comparison, the loadings reported are those of the first sample."


def _difference(own: GroupLoadings, groups: list[str], words: Wording) -> str:
    low, high = (
        f"{fixed(own.values[g])} in {groups[g]}"
        for g in (np.nanargmin(own.values), np.nanargmax(own.values))
    )
    return f"{shortened(words.name(own.feature), LONGEST_NAME)} ({high}, {low})"


def _group(annotation: str | None, group: str) -> str:
    """A bare code or truth value says nothing without its column."""
    is_code = group.lstrip("-").isdigit() or group.lower() in ("true", "false", "yes", "no")
    return shortened(f"{annotation} = {group}" if is_code else group, LONGEST_NAME)


def _signed(value: float) -> str:
    return "+" * bool(value >= 0.05) + fixed(value, 1)
