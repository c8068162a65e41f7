"""What the default model's factor analysis adds to a study: other counts, products and more."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pythae_bf._utils.messages import listed
from pythae_bf.adapters.additive import Additive
from pythae_bf.analysis.aligned import Alignment
from pythae_bf.api import FloatArray, row_correlations
from pythae_bf.evaluation.measure import TrainedSeed
from pythae_bf.models.factor_analysis.levels import hierarchy
from pythae_bf.models.factor_analysis.products import product_shares
from pythae_bf.results.format import FactorLevel, LevelFactor, Scree, latent_names

_LEADING = 4
_SHOWN_NOISE = 8
# Of a feature's variance: Cohen's medium effect.
_PRODUCT_SHARE = 0.09
_MOST_PRODUCTS = 3


def factor_levels(
    trained: TrainedSeed, alignment: Alignment, informative: Sequence[int]
) -> tuple[dict[str, Any], list[str]]:
    """Fields of `Results`, and warnings. A model that does not count its factors has neither."""
    (adapter, rows, _), rng = trained.open(), np.random.default_rng(0)
    if not isinstance(adapter, Additive) or rows.is_image:
        return {}, []
    table = adapter.model.working_table(rows, rng)
    found = hierarchy(table.sample, rng)
    if found is None:
        return {}, []
    fitted = alignment.codes(adapter.codes(table.rows.take(found.index))).mean[:, [*informative]]
    names = [latent_names(adapter.latent_dim)[k] for k in informative]

    scores, own = dict(found.scores), found.chosen
    if adapter.model.model_config.factors is None:
        scores.pop(own, None)
    else:
        own = next((c for c, z in scores.items() if z.shape[1] == len(names)), "given")
    scores = {
        criterion: z
        for criterion, z in scores.items()
        if z.shape[1] < len(names)
        or (z.shape[1] > len(names) and adapter.model.supports(table, found.index, z))
    }
    scores = {**scores, own: fitted} if names else {}
    levels, above = [], None
    for criterion, z in sorted(scores.items(), key=lambda level: level[1].shape[1]):
        latents = names if criterion == own else [None] * z.shape[1]
        factors = _factors(z, above, latents, found.rows, rows.features)
        levels.append(FactorLevel(criterion=criterion, factors=factors))
        above = z

    whole, shown = found.extraction, slice(found.extraction.count + _SHOWN_NOISE)
    fields: dict[str, Any] = {
        "factor_counts": [len(level.factors) for level in levels if level.criterion != "given"],
        "levels": levels,
        "scree": Scree(eigenvalues=whole.eigenvalues[shown], null=whole.thresholds[shown]),
    }
    if (prior := adapter.correlations()) is not None:
        ordered = prior[np.ix_(alignment.order, alignment.order)]
        fields["latent_correlations"] = ordered * np.outer(alignment.signs, alignment.signs)
    # On the scale of their links, items and counts may be additive where their values are not.
    judged = np.flatnonzero(~np.asarray(table.sample.straight))
    features = [rows.features[j] for j in judged]
    return fields, _products(fitted, names, found.rows[:, judged], features)


def _factors(
    scores: FloatArray,
    above: FloatArray | None,
    latents: Sequence[str | None],
    x: FloatArray,
    features: Sequence[str],
) -> list[LevelFactor]:
    def closeness(columns: FloatArray) -> FloatArray:
        return np.abs(np.nan_to_num(row_correlations(scores.T, columns.T)))

    leading = [[features[j] for j in row[:_LEADING]] for row in np.argsort(-closeness(x))]
    links: list[dict[str, Any]] = [{}] * len(latents)
    if above is not None:
        links = [{"parent": int(r.argmax()), "correlation": r.max()} for r in closeness(above)]
    return [
        LevelFactor(latent=latent, leading=own, **link)
        for latent, own, link in zip(latents, leading, links, strict=True)
    ]


def _products(
    scores: FloatArray, names: Sequence[str], x: FloatArray, features: Sequence[str]
) -> list[str]:
    if len(names) < 2 or not features:
        return []
    following = {
        pair: [features[j] for j in np.flatnonzero(shares > _PRODUCT_SHARE).tolist()]
        for pair, shares in product_shares(scores, x).items()
    }
    largest = sorted(following.items(), key=lambda found: -len(found[1]))[:_MOST_PRODUCTS]
    return [
        f"{listed(own)} follow{'s' * (len(own) == 1)} the product of {names[a]} and {names[b]}: an "
        "interaction, and no further factor. This model adds its factors up, so it leaves that "
        "unexplained. BfVAE can fit it."
        for (a, b), own in largest
        if own
    ]
