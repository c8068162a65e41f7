"""Setting the decoder to a regression of each feature on the factor analysis's scores."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from pythae_bf.api import FloatArray, IntArray
from pythae_bf.models.additive_vae.factor_analysis.dependent_rows import generalised_slopes
from pythae_bf.models.additive_vae.networks import CURVES, AdditiveDecoder
from pythae_bf.models.additive_vae.working_table import CURVE_EVIDENCE, WorkingTable
from pythae_bf.stats import WINSOR_LIMIT

Slopes = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the decoder's output to each cell's first and negated second derivative of log p."""

_NEWTON_STEPS = 12


def regress(
    decoder: AdditiveDecoder, table: WorkingTable, index: IntArray, first: FloatArray
) -> None:
    """Fit lines, curves, noise and the prior to `first`, the scores of the rows at `index`."""
    whole = table.rows.flat()
    gaps = np.isnan(table.sample.x)
    filling = np.where(
        gaps.any(axis=0), whole[gaps.argmax(axis=0), np.arange(gaps.shape[1])], np.inf
    )
    for name, value in [("filling", filling), ("centre", table.centre), ("scale", table.scale)]:
        getattr(decoder, name).copy_(torch.from_numpy(value))
    if len(table.features) < len(filling):
        decoder.derived = ~torch.isin(torch.arange(len(filling)), torch.as_tensor(table.features))
    if table.effects is not None:
        decoder.effects.copy_(torch.from_numpy(table.effects))

    # Clipped as it was for the scores, or a long tail would look like a curve.
    scaled = np.nan_to_num(table.sample.x[index].astype(np.float32)).clip(
        -WINSOR_LIMIT, WINSOR_LIMIT
    )
    x, seen, scores = (torch.as_tensor(a).float() for a in (scaled, ~gaps[index], first))
    rows, count = scores.shape
    share = seen.mean(dim=0).clamp(min=1 / rows)
    decoder.use(count)

    correlations = 0.99 * scores.T @ scores / rows + 0.01 * torch.eye(count)
    root = torch.linalg.cholesky(correlations)
    decoder.links.copy_(root / root.diag()[:, None])
    decoder.weight[:, 0] = torch.linalg.solve(correlations, scores.T @ x / rows) / share
    effect = 1.0
    if count and (dependence := table.sample.dependence) is not None:
        own = np.where(gaps[index], np.nan, scaled.astype(float))
        weights, effect = generalised_slopes(own, first, dependence.take(index))
        decoder.weight[:, 0] = torch.as_tensor(weights)
        # What dependence adds to a variance does not fall with more rows of the same stretch.
        decoder.effective_rows = torch.tensor(rows / max(effect - 1, 1e-3))
    left = (x - scores @ decoder.weight[:, 0]) * seen
    for k, terms in enumerate(decoder.basis(scores.T)[..., 1:]):
        curves = terms - terms.mean(dim=0)
        gram = curves.T @ curves + (0.02 * rows + 5) * torch.eye(CURVES)
        weight = torch.linalg.solve(gram, curves.T @ left)
        gain = (curves @ weight).square().sum(dim=0) / effect
        decoder.weight[k, 1:] = weight * (gain > CURVE_EVIDENCE * left.square().mean(0)) / share
        left -= (curves @ decoder.weight[k, 1:]) * seen
    decoder.bias.zero_()
    decoder.log_noise.copy_(0.5 * (left.square().mean(dim=0) / share).clamp(min=0.02).log())


def regress_typed(
    decoder: AdditiveDecoder,
    scores: Tensor,
    conditions: Tensor | None,
    batches: Sequence[tuple[int, Slopes]],
) -> None:
    """Fit the typed features anew, as generalised linear models on the scale of their links.

    `batches` cover the rows in their order, each with its size.
    """
    typed = decoder.typed
    assert typed is not None
    design = [torch.ones(len(scores), 1), scores]
    if conditions is not None:
        used = decoder.effects.any(dim=2)
        design.append(decoder.basis(conditions)[:, used])
    terms = torch.cat(design, dim=1)
    spectrum, axes = torch.linalg.eigh(terms.T @ terms)
    weights = torch.zeros(terms.shape[1], len(typed))
    for _ in range(_NEWTON_STEPS):
        gradient, information = -weights, torch.zeros(len(typed))
        for part, (_, slopes) in zip(terms.split([n for n, _ in batches]), batches, strict=True):
            slope, curvature = slopes(part @ weights)
            gradient, information = gradient + part.T @ slope, information + curvature.sum(dim=0)
        information = (information / len(terms)).clamp(min=1e-3)
        # One curvature for each feature, and a unit normal prior, which rare features need.
        step = axes.T @ gradient / (1.5 * spectrum[:, None] * information + 1)
        weights += (axes @ step).clamp(-0.5, 0.5)

    count = scores.shape[1]
    decoder.centre[typed], decoder.scale[typed], decoder.filling[typed] = 0, 1, torch.inf
    decoder.bias[typed] = weights[0, typed]
    decoder.weight[..., typed] = 0
    decoder.weight[:, 0, typed] = weights[1 : 1 + count, typed]
    if conditions is not None:
        decoder.effects[used] = torch.where(typed, weights[1 + count :], decoder.effects[used])
    # The penalties measure a weight against its feature's noise, here that of the link's scale.
    decoder.log_noise[typed] = -0.5 * information[typed].log()


def log_linear_rank(decoder: AdditiveDecoder, scores: FloatArray) -> int:
    """How many directions of the fitted log means stand above the edge of noise.

    Logarithms of small counts bend, so to the factor analysis a strong factor's square is another
    direction. On the scale of the link it has no weights of its own. A shift of all features is
    the size factor's, and does not count.
    """
    root = (-decoder.log_noise).exp().double()
    weights, common = decoder.weight[:, 0] * root, root / root.norm()
    weights = weights - (weights @ common)[:, None] * common
    spread = torch.linalg.qr(torch.as_tensor(scores).double()).R
    edge = len(scores) ** 0.5 + len(root) ** 0.5
    return int((torch.linalg.svdvals(spread @ weights) > edge).sum())
