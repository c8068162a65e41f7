"""A linear factor model, which gets intervals, counts and a methods sentence by declaring them."""

import numpy as np
import torch
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from sklearn.decomposition import FactorAnalysis
from torch import nn

from pythae_bf.api import (
    Capabilities,
    Defaults,
    FactorCounts,
    FactorSolution,
    ModelSpec,
    Network,
    hookimpl,
)
from pythae_bf.models import BaseVAE, BaseVAEConfig, DiagonalNormal

PYTHAE_BF_API = 3


def fit(x, factors):
    """Varimax factors of some rows, and their posterior variances."""
    found = FactorAnalysis(factors, rotation="varimax", svd_method="lapack", tol=1e-3).fit(x)
    weighted = found.components_ / found.noise_variance_
    covariance = np.linalg.inv(np.eye(factors) + weighted @ found.components_.T)
    return found, covariance @ weighted, covariance.diagonal()


def count(x):
    """The eigenvalues of the correlations, and what the same columns reach when shuffled."""
    shuffled = (np.random.default_rng(seed).permuted(x, axis=0) for seed in range(20))
    own, *null = (np.linalg.eigvalsh(np.corrcoef(one.T))[::-1] for one in (x, *shuffled))
    noise = np.quantile(null, 0.95, axis=0)
    return {"parallel analysis": np.argmin(own > noise), "Kaiser": np.sum(own > 1)}, (own, noise)


def standardised(loadings, noise):
    spread = np.sqrt((loadings**2).sum(axis=0) + noise)
    return FactorSolution(loadings / spread, np.eye(len(loadings)))


class Encoder(BaseEncoder):
    def __init__(self, features, latents):
        super().__init__()
        self.mean, self.log_var = nn.Linear(features, latents), nn.Parameter(torch.zeros(latents))

    def forward(self, x):
        return ModelOutput(embedding=self.mean(x), log_covariance=self.log_var.expand(len(x), -1))


class Decoder(BaseDecoder):
    def __init__(self, features, latents):
        super().__init__()
        self.mean, self.log_var = nn.Linear(latents, features), nn.Parameter(torch.zeros(features))

    def forward(self, z):
        return ModelOutput(reconstruction=self.mean(z))


class Straight(Network):
    """One linear layer each way."""

    name = "straight"

    def encoder(self, shape, latent_dim, condition_dim=0):
        return Encoder(shape[0], latent_dim)

    def decoder(self, shape, latent_dim, condition_dim=0):
        return Decoder(shape[0], latent_dim)


@dataclass
class LinearFactorsConfig(BaseVAEConfig):
    factors: PositiveInt | None = None
    """Fit this many factors, in place of counting them."""


class LinearFactors(BaseVAE):
    """Factor analysis with varimax axes. It starts at its optimum, so it needs no training."""

    @torch.no_grad()
    def initialize(self, rows):
        x = rows.flat().astype(float)
        used = min(self.model_config.factors or count(x)[0]["parallel analysis"], self.latent_dim)
        loadings, weights = np.zeros((2, self.latent_dim, x.shape[1]))
        variances, noise = np.ones(self.latent_dim), x.var(axis=0)
        if used:
            found, weights[:used], variances[:used] = fit(x, used)
            loadings[:used], noise = found.components_, found.noise_variance_
        starts = {
            self.encoder: (weights, -weights @ x.mean(axis=0), np.log(variances)),
            self.decoder: (loadings.T, x.mean(axis=0), np.log(noise)),
        }
        for half, values in starts.items():
            for own, value in zip(
                (half.mean.weight, half.mean.bias, half.log_var), values, strict=True
            ):
                own.copy_(torch.as_tensor(value))

    def needs_training(self):
        return False

    def likelihood(self, output, batch):
        return DiagonalNormal(output, self.decoder.log_var.expand_as(output))


class LinearCapabilities(Capabilities):
    count_option = "factors"
    calibrated = cross_fitted = True
    refit_method = "the same factor analysis"
    references = {
        "Kaiser, 1958": "Kaiser, H. F. (1958). The varimax criterion for analytic rotation in "
        "factor analysis. Psychometrika, 23(3), 187–200."
    }

    def count(self, model, rows):
        counts, scree = count(x := rows.flat())
        scores = {criterion: fit(x, k)[0].transform(x) for criterion, k in counts.items() if k}
        return FactorCounts(np.arange(len(x)), scores, "parallel analysis", scree)

    def solution(self, model):
        decoder = model.decoder
        loadings = decoder.mean.weight.detach().numpy().T
        return standardised(loadings[loadings.any(axis=1)], decoder.log_var.detach().exp().numpy())

    def refit(self, model, rows, folds):
        factors = len(self.solution(model).loadings)
        fits = (fit(rows.flat()[folds != fold], factors)[0] for fold in np.unique(folds))
        return [standardised(found.components_, found.noise_variance_) for found in fits]

    def methods(self, model, findings):
        return "The model was a linear factor analysis with varimax rotation (Kaiser, 1958)."


def defaults(data):
    return Defaults(network={"name": "straight"})


@hookimpl
def register_networks():
    return [Straight]


@hookimpl
def register_models():
    own = LinearCapabilities()
    return [ModelSpec(LinearFactors, LinearFactorsConfig, defaults=defaults, capabilities=own)]
