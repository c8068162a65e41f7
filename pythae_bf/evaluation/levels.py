"""The numbers of factors that a model's counting supports, and how those solutions nest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pythae_bf.api import FactorCounts, Findings, FloatArray
from pythae_bf.results.format import FactorLevel, LevelFactor, Results, Scree, latent_names
from pythae_bf.stats import correlation_sizes

_LEADING = 4


def factor_levels(findings: Findings, told: bool) -> dict[str, Any]:
    """Fields of `Results`. `told` says whether the user gave the number of factors."""
    if (counts := findings.counts) is None:
        return {}
    fitted = findings.scores[counts.positions]
    names, scores, own = latent_names(fitted.shape[1]), dict(counts.scores), counts.chosen
    if told:
        own = next((c for c, z in scores.items() if z.shape[1] == len(names)), "given")
    # Where several criteria give one count, the first of them stands for it.
    first = {z.shape[1]: criterion for criterion, z in reversed(scores.items())}
    scores = {c: scores[c] for count, c in first.items() if count not in (0, len(names))}
    scores = {**scores, own: fitted} if names else {}
    levels, above = [], None
    for criterion, z in sorted(scores.items(), key=lambda level: level[1].shape[1]):
        latents = names if criterion == own else [None] * z.shape[1]
        factors = _factors(z, above, latents, findings, counts)
        levels.append(FactorLevel(criterion=criterion, factors=factors))
        above = z
    sizes = [len(level.factors) for level in levels if level.criterion != "given"]
    return {
        "factor_counts": sorted(sizes, key=lambda size: size != len(names)),
        "levels": levels,
        "scree": counts.scree and Scree(eigenvalues=counts.scree[0], null=counts.scree[1]),
    }


def with_general_level(results: Results) -> Results:
    """With a first level of one factor, where a general one stands over the model's own."""
    general = results.psychometrics and results.psychometrics.general
    if not (general and results.levels and general.parts) or 1 in results.factor_counts:
        return results
    leading = [results.features[j] for j in np.argsort(-np.abs(general.loadings))[:_LEADING]]
    top = FactorLevel(criterion="higher order", factors=[LevelFactor(latent=None, leading=leading)])
    first, *others = results.levels
    sizes = {name: abs(share) for name, share in general.parts.items()}
    links = ({"parent": 0, "correlation": sizes.get(z.latent or "")} for z in first.factors)
    below = [z.model_copy(update=link) for z, link in zip(first.factors, links, strict=True)]
    levels = [top, first.model_copy(update={"factors": below}), *others]
    counts = [*results.factor_counts[:1], 1, *results.factor_counts[1:]]
    return results.model_copy(update={"levels": levels, "factor_counts": counts})


def _factors(
    scores: FloatArray,
    above: FloatArray | None,
    latents: Sequence[str | None],
    findings: Findings,
    counts: FactorCounts,
) -> list[LevelFactor]:
    rows = findings.rows
    values = rows.take(counts.positions).flat() if counts.values is None else counts.values
    closest = np.argsort(-correlation_sizes(scores, values))[:, :_LEADING]
    links: list[dict[str, Any]] = [{}] * len(latents)
    if above is not None:
        sizes = correlation_sizes(scores, above)
        links = [{"parent": int(own.argmax()), "correlation": own.max()} for own in sizes]
    return [
        LevelFactor(latent=latent, leading=[rows.features[j] for j in own], **link)
        for latent, own, link in zip(latents, closest, links, strict=True)
    ]
