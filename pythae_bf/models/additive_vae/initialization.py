"""Setting the decoder to a factor analysis."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from pythae_bf.api import FloatArray
from pythae_bf.models.additive_vae.factor_analysis.analysis import Analysis
from pythae_bf.models.additive_vae.factor_analysis.counting import CURVE_ROWS
from pythae_bf.models.additive_vae.networks import CURVES, LOGISTIC_SD, AdditiveDecoder
from pythae_bf.stats import CURVE_EVIDENCE, LEAST_UNIQUENESS, Moments, WorkingTable, closures

Slopes = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the decoder's output to each cell's first and negated second derivative of log p."""

_NEWTON_STEPS = 12
# A share of a feature's variance. Smaller curves would bend a latent to copy one skewed feature.
_LEAST_CURVE = 0.05


def set_decoder(decoder: AdditiveDecoder, table: WorkingTable, found: Analysis) -> None:
    """Set lines, curves, noise and the prior, with every feature taken as continuous."""
    gaps, size = np.isnan(table.x), table.x.shape[1]
    filled = table.rows.flat()[gaps.argmax(axis=0), np.arange(size)]
    decoder.filling.copy_(torch.from_numpy(np.where(gaps.any(axis=0), filled, np.inf)))
    decoder.centre.copy_(torch.from_numpy(table.centre))
    decoder.scale.copy_(torch.from_numpy(table.scale))
    if derived := table.rows.design.derived:
        decoder.derived = torch.isin(torch.arange(size), torch.tensor(derived))
    if sets := closures(table.rows):
        decoder.shares = torch.zeros(len(sets), size)
        for own, (parts, units) in zip(decoder.shares, sets, strict=True):
            own[parts] = torch.from_numpy(units).float()
    if table.effects is not None:
        decoder.effects.copy_(torch.from_numpy(table.effects))

    decoder.use(count := len(found.correlations))
    decoder.general = torch.isin(torch.arange(count), torch.tensor(found.general, dtype=torch.long))
    root = np.linalg.cholesky(found.correlations + 1e-4 * np.eye(count))
    decoder.links.copy_(torch.from_numpy(root / root.diagonal()[:, None]))
    decoder.weight[:, 0] = torch.from_numpy(found.pattern.T)
    decoder.bias.zero_()
    common = (found.pattern @ found.correlations * found.pattern).sum(axis=1)
    noise = 1 - torch.from_numpy(common) - _fit_curves(decoder, table, found)
    decoder.log_noise.copy_(0.5 * (noise - LEAST_UNIQUENESS).clamp(min=1e-6).log())


def _fit_curves(decoder: AdditiveDecoder, table: WorkingTable, found: Analysis) -> Tensor:
    """Regress what the lines leave on each latent's curves, and return the variance added."""
    if not found.may_bend.any():
        return torch.zeros(())
    scores = torch.as_tensor(found.scores[:CURVE_ROWS]).float()
    x, rows = torch.as_tensor(table.x[: len(scores)]).float(), len(scores)
    seen = ~x.isnan() & torch.from_numpy(found.may_bend)
    share = seen.float().mean(dim=0).clamp(min=1 / rows)
    left = (x.nan_to_num() - scores @ decoder.weight[:, 0]) * seen
    before = left.square().mean(dim=0)
    for k, terms in enumerate(decoder.basis(scores.T)[..., 1:]):
        curves = terms - terms.mean(dim=0)
        gram = curves.T @ curves + (0.02 * rows + 5) * torch.eye(CURVES)
        weight = torch.linalg.solve(gram, curves.T @ left)
        least = (CURVE_EVIDENCE / rows * left.square().mean(dim=0)).clamp(min=_LEAST_CURVE)
        decoder.weight[k, 1:] = weight * ((curves @ weight).square().mean(dim=0) > least) / share
        decoder.bias.sub_(terms.mean(dim=0) @ decoder.weight[k, 1:])
        left -= (curves @ decoder.weight[k, 1:]) * seen
    return (before - left.square().mean(dim=0)) / share


def set_items(decoder: AdditiveDecoder, table: WorkingTable, shares: Sequence[FloatArray]) -> list:
    """Turn the items' loadings into logistic slopes, and return each item's thresholds.

    `shares` has for each item the share of rows at each of its levels.
    """
    items, moments = torch.from_numpy(table.items), Moments(table)
    stretch, total = LOGISTIC_SD / decoder.noise()[items].sqrt(), torch.ones(int(items.sum()))
    decoder.weight[..., items] *= stretch
    if table.rows.conditions is not None:
        attenuation = torch.ones(len(items))
        attenuation[moments.features] = torch.from_numpy(moments.attenuation / moments.seen).float()
        decoder.effects[..., items] *= stretch / (decoder.scale * attenuation)[items]
        shift = torch.as_tensor(decoder.shift(torch.as_tensor(table.rows.conditions)))[:, items]
        decoder.bias[items], total = -shift.mean(dim=0), (1 + shift.var(dim=0) / stretch**2).sqrt()
    decoder.centre[items], decoder.scale[items], decoder.filling[items] = 0, 1, torch.inf
    decoder.log_noise[items] = np.log(LOGISTIC_SD)
    normal = (torch.from_numpy(ndtri(np.cumsum(own[:-1]))).float() for own in shares)
    return [cuts * size for cuts, size in zip(normal, stretch * total, strict=True)]


def regress_counts(
    decoder: AdditiveDecoder,
    counts: Tensor,
    scores: Tensor,
    conditions: Tensor | None,
    batches: Sequence[tuple[int, Slopes]],
) -> None:
    """Fit the features that `counts` marks anew, as generalised linear models on the `scores`.

    `batches` cover the rows in their order, each with its size.
    """
    design = [torch.ones(len(scores), 1), scores]
    if conditions is not None:
        used = decoder.effects.any(dim=2)
        design.append(decoder.basis(conditions)[:, used])
    terms = torch.cat(design, dim=1)
    spectrum, axes = torch.linalg.eigh(terms.T @ terms)
    weights = torch.zeros(terms.shape[1], len(counts))
    for _ in range(_NEWTON_STEPS):
        gradient, information = -weights, torch.zeros(len(counts))
        for part, (_, slopes) in zip(terms.split([n for n, _ in batches]), batches, strict=True):
            slope, curvature = slopes(part @ weights)
            gradient, information = gradient + part.T @ slope, information + curvature.sum(dim=0)
        information = (information / len(terms)).clamp(min=1e-3)
        # One curvature for each feature, and a unit normal prior, which rare features need.
        step = axes.T @ gradient / (1.5 * spectrum[:, None] * information + 1)
        weights += (axes @ step).clamp(-0.5, 0.5)

    count = scores.shape[1]
    decoder.centre[counts], decoder.scale[counts], decoder.filling[counts] = 0, 1, torch.inf
    decoder.bias[counts] = weights[0, counts]
    decoder.weight[..., counts] = 0
    decoder.weight[:, 0, counts] = weights[1 : 1 + count, counts]
    if conditions is not None:
        decoder.effects[used] = torch.where(counts, weights[1 + count :], decoder.effects[used])
    # A count's noise is that on the scale of its link.
    decoder.log_noise[counts] = -0.5 * information[counts].log()
