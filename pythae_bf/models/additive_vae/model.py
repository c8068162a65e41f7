"""A VAE for tables that counts its own factors and pins their axes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor
from torch.distributions import Distribution, MultivariateNormal

from pythae_bf.api import BoolArray, FloatArray, Rows
from pythae_bf.errors import ConfigError
from pythae_bf.models.additive_vae.conditions import condition_effects
from pythae_bf.models.additive_vae.config import AdditiveVAEConfig
from pythae_bf.models.additive_vae.initialization import CLIP, first_scores
from pythae_bf.models.batch import Batch
from pythae_bf.models.bf_vae import BfVAE
from pythae_bf.models.distributions import DiagonalNormal
from pythae_bf.models.step import Step, Term
from pythae_bf.nn.additive import (
    CURVES,
    LEAST_NOISE,
    AdditiveDecoder,
    AdditiveNetwork,
    InvertingEncoder,
)

# Initialisation reads this many rows at most, and fewer of a wide table.
_INIT_ROWS, _INIT_CELLS, _FEWEST_INIT_ROWS = 20_000, 8_000_000, 500
# A curve starts above 0 only where its chi-squared, on CURVES degrees of freedom, passes this.
_CURVE_EVIDENCE = 25.0
# However many rows there are, a curve must be this large in noise units. Smaller ones would bend a
# latent towards copying one skewed or discrete feature.
_LEAST_CURVE = 0.2
# For each feature, as the penalties that it stands against are summed over features.
_SCALE_WEIGHT = 0.05


class _WinsorizedNormal(DiagonalNormal):
    """Each feature's normal noise, with an error in which outliers are clipped."""

    def __init__(self, mean: Tensor, decoder: AdditiveDecoder, conditions: Tensor | None) -> None:
        self.decoder, self.noise, self.conditions = decoder, decoder.noise(), conditions
        log_var = (self.noise * decoder.scale.square()).log()
        super().__init__(mean, log_var.view(decoder.shape).expand_as(mean))

    def error(self, value: Tensor) -> Tensor:
        decoder = self.decoder
        # The target is what the encoder saw, or the curves would chase what it cannot reach.
        loc, x = (decoder.adjusted(rows.flatten(1), self.conditions) for rows in (self.loc, value))
        error = (loc - decoder.centre) / decoder.scale - decoder.winsorize(x)
        # Measured from the floor of the noise, so that the term is never negative.
        cells = 0.5 * (error.square() / self.noise + (self.noise / LEAST_NOISE).log())
        return cells.view_as(value)


class AdditiveVAE(BfVAE):
    """The default for tables: finds how many factors there are, and which features each drives.

    Each feature is a sum of smooth curves of the latents, plus noise of its own learned size. The
    prior learns how the latents correlate. With J_kj the sd of feature j's response to latent k and
    N_kj that of its curved part, both in noise units, and n training rows:

    loss = -log p(x | z) + KL + overlap sum_j (sum_k J_kj - ||J_j||) / sqrt(n)
           + curvature max(sqrt(6 / n), 0.2) sum_kj N_kj

    That is bfVAE's loss at beta 1, gamma 0 and C 0, which can be changed, plus two penalties.
    A last term, `scale`, holds each latent's variance at 1.
    Conditions add effects of their own, and the factors are those of what they leave.
    Training starts from a rotated factor analysis, which also decides how many latents are used.

    Parameters
    ----------
    model_config : AdditiveVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: AdditiveVAEConfig
    decoder: AdditiveDecoder

    def __init__(
        self,
        model_config: AdditiveVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        if encoder is None and decoder is None and model_config.input_dim is not None:
            decoder = AdditiveNetwork().decoder(
                model_config.input_dim, model_config.latent_dim, model_config.condition_dim
            )
            encoder = InvertingEncoder(decoder)
        super().__init__(model_config, encoder, decoder)
        if not (isinstance(encoder, InvertingEncoder) and isinstance(decoder, AdditiveDecoder)):
            raise ConfigError(
                "AdditiveVAE works only on the network 'additive'. Leave the network "
                "out, or choose another model, such as BfVAE.",
                path="network.name",
            )
        encoder.generator = decoder
        # The plain evidence bound is flat in an exact posterior, so needs no gradient through it.
        encoder.learns = (model_config.beta, model_config.gamma, model_config.C) != (1, 0, 0)

    @torch.no_grad()
    def initialize(self, rows: Rows) -> None:
        """Count the factors, and set the decoder to a regression on their first scores."""
        config, decoder = self.model_config, self.decoder
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        count = max(_FEWEST_INIT_ROWS, min(_INIT_ROWS, _INIT_CELLS // len(rows.features)))
        sample = rows.take(rng.permutation(len(rows))[:count])
        x = sample.flat().astype(float)
        seen = np.ones(x.shape, bool) if sample.observed is None else sample.observed
        seen = seen.reshape(x.shape)

        gaps = ~seen.all(axis=0)
        filling = np.where(gaps, x[seen.argmin(axis=0), np.arange(x.shape[1])], np.inf)
        if sample.conditions is not None:
            x = self._without_conditions(x, seen, sample)
        centre, spread = x.mean(axis=0), x.std(axis=0)
        varies = spread > 1e-6 * np.abs(centre)
        # Filled cells add nothing to the spread, so it is scaled up to that of the observed ones.
        scale = np.where(varies, spread / np.sqrt(seen.mean(axis=0).clip(1e-6)), 1)
        for buffer, value in [("filling", filling), ("centre", centre), ("scale", scale)]:
            getattr(decoder, buffer).copy_(torch.from_numpy(value))

        spent = 0 if decoder.effects is None else int(decoder.effects.any(dim=2).sum())
        scaled = np.where(seen, (x - centre) / np.where(varies, scale, np.inf), np.nan)
        index, scores = first_scores(scaled, config.latent_dim, rng, config.factors, spent)
        # Clipped as it was for the scores, or a long tail would look like a curve.
        self._regress(((x[index] - centre) / scale).clip(-CLIP, CLIP), seen[index], scores)

    def posterior(self, batch: Batch) -> Distribution:
        encoded = self.encoder(batch.x, batch.conditions, batch.observed)
        return DiagonalNormal(encoded.embedding, encoded.log_covariance)

    def prior(self, batch: Batch) -> Distribution:
        root = self.decoder.prior_cholesky()
        root = torch.block_diag(root, torch.eye(self.latent_dim - len(root), device=root.device))
        return MultivariateNormal(root.new_zeros(len(root)), scale_tril=root, validate_args=False)

    def likelihood(self, output: Tensor, batch: Batch) -> Distribution:
        return _WinsorizedNormal(output, self.decoder, batch.conditions)

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config, decoder = self.model_config, self.decoder
        noise = decoder.noise()
        power = decoder.weight.square()
        # The constant rounds off the corner of each norm at 0.
        curved = power[:, 1:].sum(dim=1) / noise.detach() + 1e-4
        whole = curved + power[:, 0] / noise.detach()
        overlap = whole.sqrt().sum() - whole.sum(dim=0).clamp(min=1e-12).sqrt().sum()
        chance = 1 / math.sqrt(step.dataset_size)
        least_curve = max(math.sqrt(CURVES) * chance, _LEAST_CURVE)
        return {
            **super().loss_terms(step),
            "overlap": Term(overlap, config.overlap * chance),
            "curvature": Term(curved.sqrt().sum(), config.curvature * least_curve),
            "scale": Term(self._scale_error(step, whole), _SCALE_WEIGHT * len(noise)),
        }

    def should_stop(self, history: Sequence[Mapping[str, float]]) -> bool:
        """Without a factor there is nothing to learn, beyond the means and variances."""
        return self.decoder.used == 0

    def _scale_error(self, step: Step, responses: Tensor) -> Tensor:
        """How far the latents' mean squares are from 1, given their squared `responses`.

        The penalties shrink the weights, and the scores swell to make up for it. On a wide table
        the prior alone is too weak to stop that.
        """
        used, size = self.decoder.used, responses.sum(dim=1)
        squares = (step.mean.square() + step.log_var.exp())[:, :used].mean(dim=0)
        # The scores carry no gradient, but are inversely proportional to the weights. The bound
        # keeps a batch with an outlier from jolting them.
        return ((squares.clamp(max=3) * size).detach() / size - 1).square().sum()

    def _without_conditions(self, x: FloatArray, seen: BoolArray, rows: Rows) -> FloatArray:
        """Fit what the conditions add, and return the rest of `x`, with its means in the gaps."""
        decoder, conditions = self.decoder, torch.as_tensor(rows.conditions).float()
        # Two values have no curve between them.
        curved = torch.tensor([len(column.unique()) > 2 for column in conditions.T])
        terms = decoder.basis(conditions).double().numpy()
        effects, offset = condition_effects(x, seen, terms, curved.numpy(), _CURVE_EVIDENCE)
        decoder.effects.copy_(torch.from_numpy(effects))
        rest = x - terms.reshape(len(x), -1) @ effects.reshape(-1, x.shape[1])
        return np.where(seen, rest, offset)

    def _regress(self, scaled: FloatArray, observed: BoolArray, first: FloatArray) -> None:
        """Fit the decoder to `first`, the scores of the rows `scaled`."""
        decoder = self.decoder
        x, seen, scores = (torch.as_tensor(a).float() for a in (scaled, observed, first))
        rows, count = scores.shape
        share = seen.mean(dim=0).clamp(min=1 / rows)
        decoder.use(count)

        correlations = 0.99 * scores.T @ scores / rows + 0.01 * torch.eye(count)
        root = torch.linalg.cholesky(correlations)
        decoder.links.copy_(root / root.diag()[:, None])
        decoder.weight[:, 0] = torch.linalg.solve(correlations, scores.T @ x / rows) / share
        left = (x - scores @ decoder.weight[:, 0]) * seen
        for k, terms in enumerate(decoder.basis(scores.T)[..., 1:]):
            curves = terms - terms.mean(dim=0)
            gram = curves.T @ curves + (0.02 * rows + 5) * torch.eye(CURVES)
            weight = torch.linalg.solve(gram, curves.T @ left)
            evident = (curves @ weight).square().sum(dim=0) > _CURVE_EVIDENCE * left.square().mean(
                0
            )
            decoder.weight[k, 1:] = weight * evident / share
            left -= (curves @ decoder.weight[k, 1:]) * seen
        decoder.bias.zero_()
        decoder.log_noise.copy_(0.5 * (left.square().mean(dim=0) / share).clamp(min=0.02).log())
