"""What each informative latent does, in the terms that the findings use."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pythae_bf.report.image_changes import image_changes
from pythae_bf.results.format import AnnotationEffect, LatentSummary, Results

Direction = Literal[
    "higher", "lower", "mostly higher", "mostly lower", "no single direction", "seeds disagree"
]

SIGNIFICANCE = 0.05
_MOST_LEADING = 6
# A leading feature responds at least this much, relative to the factor's strongest.
_LEADING = 1 / 3
# Bounds on the correlation between a latent and a feature's response to it. Over the deciles of
# normal scores it is 0.98 for tanh(z), 0.82 for a step, 0.7 for (z + 0.5)^2 and 0 for z^2.
_STRAIGHT = 0.9
_ONE_WAY = 0.8
# A loading below this share of its spread over seeds has no direction to speak of.
_AGREED = 0.7
# Cohen's medium effect, a correlation of 0.3, as a share of variance.
_TRACKS = 0.09


@dataclass(frozen=True)
class Response:
    """How one feature responds as a factor rises. `size` is in the model's units."""

    position: int
    feature: str
    size: float
    direction: Direction


@dataclass(frozen=True)
class Factor:
    """An informative latent.

    `leading` holds its strongest features, and `unlisted` counts others that would qualify. Pixels
    have no names worth listing, so a factor of images has a `region` instead: the words that
    follow "changes".
    """

    position: int
    latent: LatentSummary
    leading: list[Response]
    unlisted: int
    region: str | None
    tracks: list[AnnotationEffect]


def factors(results: Results) -> list[Factor]:
    changes = image_changes(results) if results.data.kind == "image" else {}
    return [_factor(results, k, changes.get(k)) for k in results.informative]


def _factor(results: Results, k: int, region: str | None) -> Factor:
    latent = results.latents[k]
    sizes = np.nan_to_num(results.responses[k])
    tracks = [
        effect
        for effect in sorted(results.annotations, key=lambda effect: -effect.share)
        if effect.latent == latent.name
        and effect.share >= _TRACKS
        and effect.p_adjusted < SIGNIFICANCE
    ]
    if region:
        return Factor(k, latent, [], 0, region, tracks)
    count = int((sizes > _LEADING * sizes.max()).sum())
    leading = [
        Response(int(j), results.features[j], float(sizes[j]), _direction(results, k, j))
        for j in np.argsort(-sizes, kind="stable")[: min(count, _MOST_LEADING)]
    ]
    return Factor(k, latent, leading, count - len(leading), None, tracks)


def _direction(results: Results, k: int, j: int) -> Direction:
    loading = results.loadings[k, j]
    straightness = abs(loading) / results.responses[k, j]
    if results.model.can("linear_links") and results.features[j] in results.data.types:
        straightness = 1  # on the scale of its link, however its expected value bends
    # A curve has a small loading too, but the same one in every seed.
    if max(abs(loading), results.responses[k, j] / 2) < _AGREED * results.loadings_sd[k, j]:
        return "seeds disagree"
    if not straightness >= _ONE_WAY:
        return "no single direction"
    if straightness >= _STRAIGHT:
        return "higher" if loading > 0 else "lower"
    return "mostly higher" if loading > 0 else "mostly lower"
