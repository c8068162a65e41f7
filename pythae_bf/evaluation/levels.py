"""What the default model's factor analysis adds to a study: other counts, products and more."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pythae_bf._utils.messages import listed
from pythae_bf.api import BoolArray, FloatArray, IntArray, row_correlations
from pythae_bf.evaluation.measure import TrainedSeed
from pythae_bf.models import AdditiveVAE
from pythae_bf.models.factor_analysis.levels import Hierarchy, hierarchy
from pythae_bf.models.factor_analysis.products import product_shares
from pythae_bf.results.format import FactorLevel, LevelFactor, Scree, latent_names

_LEADING = 4
_SHOWN_NOISE = 8
# Of a feature's variance: Cohen's medium effect.
_PRODUCT_SHARE = 0.09
_MOST_PRODUCTS = 3


@dataclass(frozen=True)
class Counted:
    """One seed's factor analysis, which needs nothing of the other seeds."""

    found: Hierarchy
    positions: IntArray
    """Of `found.rows` among the seed's rows."""
    features: list[str]
    curved: BoolArray
    """The features that may follow a curve or a product."""
    told: bool

    @property
    def refits(self) -> tuple[IntArray, list[FloatArray]] | None:
        return (self.positions, self.found.refits) if self.found.refits else None


def count_levels(trained: TrainedSeed) -> Counted | None:
    """None for a model that does not count its factors."""
    model, (rows, _), rng = trained.load(), trained.rows(), np.random.default_rng(0)
    if not isinstance(model, AdditiveVAE) or rows.is_image:
        return None
    if model.decoder.bias.device.type != "cpu":
        model = copy.deepcopy(model).cpu()
    table, used = model.working_table(rows, rng), model.decoder.used
    if (found := hierarchy(table.analysed, rng, used)) is None:
        return None
    scores = {
        criterion: z
        for criterion, z in found.scores.items()
        if z.shape[1] <= used or model.supports(table, found.index, z)
    }
    return Counted(
        replace(found, scores=scores, rows=found.rows.astype(np.float32)),
        table.positions[found.index],
        [rows.features[j] for j in table.features],
        ~np.asarray(table.analysed.straight),
        told=model.model_config.factors is not None,
    )


def factor_levels(
    counted: Counted | None, codes: FloatArray, informative: Sequence[int]
) -> tuple[dict[str, Any], list[str]]:
    """Fields of `Results`, and warnings. `codes` are the reference seed's, in the run's order."""
    if counted is None:
        return {}, []
    found, fitted = counted.found, codes[counted.positions][:, [*informative]]
    names = [latent_names(codes.shape[1])[k] for k in informative]

    scores, own = dict(found.scores), found.chosen
    if counted.told:
        own = next((c for c, z in scores.items() if z.shape[1] == len(names)), "given")
    scores = {c: z for c, z in scores.items() if z.shape[1] != len(names)}
    scores = {**scores, own: fitted} if names else {}
    levels, above = [], None
    for criterion, z in sorted(scores.items(), key=lambda level: level[1].shape[1]):
        latents = names if criterion == own else [None] * z.shape[1]
        factors = _factors(z, above, latents, found.rows, counted.features)
        levels.append(FactorLevel(criterion=criterion, factors=factors))
        above = z

    whole, shown = found.extraction, slice(found.extraction.count + _SHOWN_NOISE)
    counts = [len(level.factors) for level in levels if level.criterion != "given"]
    fields: dict[str, Any] = {
        "factor_counts": sorted(counts, key=lambda count: count != len(names)),
        "levels": levels,
        "scree": Scree(eigenvalues=whole.eigenvalues[shown], null=whole.thresholds[shown]),
    }
    # On the scale of their links, items and counts may be additive where their values are not.
    features = [
        name for name, curved in zip(counted.features, counted.curved, strict=True) if curved
    ]
    return fields, _products(fitted, names, found.rows[:, counted.curved], features)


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
