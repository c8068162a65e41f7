"""Setting the networks to a wide table's programs."""

import numpy as np
import torch

from pythae_bf.models.additive_vae.factor_analysis.counting import Plan
from pythae_bf.models.additive_vae.networks import AdditiveDecoder
from pythae_bf.models.additive_vae.programs.analysis import fit_programs
from pythae_bf.models.additive_vae.programs.components import design
from pythae_bf.models.additive_vae.programs.projection import Projection
from pythae_bf.stats import LEAST_UNIQUENESS, WideTable

_LEAST_DISPERSION = 1e-3


def set_programs(
    decoder: AdditiveDecoder, projection: Projection, table: WideTable, plan: Plan
) -> None:
    """The decoder is a regression of every feature on the programs and the conditions.

    Counts enter it at equal depth and without a logarithm, so that programs add up as in NMF.
    """
    projection.set_depths(table)
    factors = np.zeros((len(table.rows), 0))
    if plan.directions:
        projection.set_programs(table, found := fit_programs(table, plan))
        factors = found.components @ found.axes
    count, (mean, variance) = factors.shape[1], table.moments
    terms, weights = (
        np.hstack([factors, design(table)]),
        table.rows.design.row_weights(len(factors)),
    )
    gram = terms.T @ (terms * weights[:, None]) / len(terms)
    products = (table.values.T @ (terms * weights[:, None]).astype(np.float32)).T / len(terms)
    slopes = np.linalg.pinv(gram, 1e-8, hermitian=True) @ products
    noise = (variance + mean**2 - (slopes * products).sum(axis=0)).clip(0)
    correlations = gram[:count, :count] / np.sqrt(
        np.outer(*[gram.diagonal()[:count]] * 2).clip(1e-12)
    )
    explained = (slopes[:count] * (correlations @ slopes[:count])).sum(axis=0)
    spread = np.where(variance > 0, np.sqrt(noise + explained).clip(1e-9), 1)
    # Most features follow no program. As James and Stein do, take off what chance would explain.
    chance = noise * count / max(len(terms) - terms.shape[1], 1)
    slopes[:count] *= (1 - chance / explained.clip(1e-30)).clip(0)

    centre, scale = projection.count_centre.numpy(), projection.count_scale.numpy()
    decoder.use(count)
    root = np.linalg.cholesky(correlations + 1e-4 * np.eye(count))
    values = {
        "centre": (slopes[count] - centre) / scale,
        "scale": spread / scale,
        "bias": 0 * spread,
        "weight": (slopes[:count] * (variance > 0) / spread)[:, None],
        "links": root / root.diagonal()[:, None],
        "log_noise": 0.5 * np.log((noise / spread**2 - LEAST_UNIQUENESS).clip(1e-6)),
    }
    for name, value in values.items():
        getattr(decoder, name).copy_(torch.from_numpy(value))
    if decoder.effects is not None:
        decoder.effects[:, 0] = torch.from_numpy(slopes[count + 1 :] / scale)
    poisson = mean * (1 / table.sizes).mean(axis=0)[table.views]
    excess = (noise - poisson) / (variance + mean**2 - noise).clip(1e-12)
    projection.dispersion = torch.from_numpy(excess.clip(_LEAST_DISPERSION)).float()
