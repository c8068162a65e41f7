"""A VAE for tables that counts its own factors and pins their axes."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor
from torch.distributions import Distribution, MultivariateNormal
from torch.distributions.utils import lazy_property

from pythae_bf.api import ConfigError, FloatArray, IntArray, Rows
from pythae_bf.models import (
    Batch,
    BfVAE,
    DiagonalNormal,
    NegativeBinomial,
    ObservationModel,
    Step,
    Term,
    to_batch,
)
from pythae_bf.models.additive_vae.config import AdditiveVAEConfig, rows_at_once
from pythae_bf.models.additive_vae.counts import TabulatedNegativeBinomial
from pythae_bf.models.additive_vae.factor_analysis.counting import first_scores
from pythae_bf.models.additive_vae.factor_analysis.extraction import standardised
from pythae_bf.models.additive_vae.initialization import (
    Slopes,
    log_linear_rank,
    regress,
    regress_typed,
)
from pythae_bf.models.additive_vae.networks import (
    CURVES,
    ENCODER_LIMIT,
    LEAST_NOISE,
    AdditiveDecoder,
    AdditiveNetwork,
    InvertingEncoder,
)
from pythae_bf.models.additive_vae.working_table import WorkingTable, modelled_types, working_table

# However many rows there are, a curve must be this large in noise units. Smaller ones would bend a
# latent towards copying one skewed or discrete feature.
_LEAST_CURVE = 0.2
# For each feature, as the penalties that it stands against are summed over features.
_SCALE_WEIGHT = 0.05


class _WinsorizedNormal(DiagonalNormal):
    """The normal noise of the features at `cells`, with an error in which outliers are clipped."""

    def __init__(
        self, mean: Tensor, decoder: AdditiveDecoder, conditions: Tensor | None, cells: Any
    ) -> None:
        self.centre = (decoder.centre + decoder.shift(conditions))[..., cells]
        self.unit, self.noise = decoder.scale[cells], decoder.noise()[cells]
        self.loc = mean
        Distribution.__init__(self, mean.shape, validate_args=False)

    @lazy_property
    def log_var(self) -> Tensor:
        log_var = (self.noise * self.unit.square()).log()
        return log_var.view(self.loc.shape[1:]).expand_as(self.loc)

    def error(self, value: Tensor) -> Tensor:
        loc, x = ((rows.flatten(1) - self.centre) / self.unit for rows in (self.loc, value))
        # The target is what the encoder saw, or the curves would chase what it cannot reach.
        error = loc - x.clamp(-ENCODER_LIMIT, ENCODER_LIMIT)
        # Measured from the floor of the noise, so that the term is never negative.
        cells = 0.5 * (error.square() / self.noise + (self.noise / LEAST_NOISE).log())
        return cells.view_as(value)


def covariance_root(precision: Tensor) -> Tensor:
    """The Cholesky factor of the inverse of each matrix, without forming that inverse."""
    inverse = torch.linalg.cholesky(precision.flip(-2, -1)).flip(-2, -1).mT
    identity = torch.eye(precision.shape[-1], dtype=precision.dtype, device=precision.device)
    return torch.linalg.solve_triangular(inverse, identity, upper=False)


def _typed_blocks(config: AdditiveVAEConfig) -> ObservationModel:
    """The graded response model for items, also of two levels, and negative binomials."""
    if config.training_data is None:
        problem = "this needs facts about the columns, which a study gives as training_data."
        raise ConfigError(problem, path="model.typed")
    columns = config.training_data.columns
    kinds = {"binary": "ordinal", "categorical": "continuous"}
    types: Any = tuple(kinds.get(kind, kind) for kind in columns.modelled)
    columns = replace(columns, types=types, category=(None,) * len(types))
    swap = {"negative_binomial": TabulatedNegativeBinomial()}
    model = ObservationModel(None, columns, (len(types),), swap)
    for block in model.blocks:
        if block.likelihood.name == "gaussian":
            block.description = "The other features have normal noise, each of its own size."
    return model


class AdditiveVAE(BfVAE):
    """The default for tables: finds how many factors there are, and which features each drives.

    Each feature is a sum of smooth curves of the latents, plus noise of its own learned size. The
    prior learns how the latents correlate. With J_kj the sd of feature j's response to latent k and
    N_kj that of its curved part, both in noise units, and n independent training rows:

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
        if (blocks := self.observation_model) is not None:
            decoder.typed = torch.ones(len(decoder.bias), dtype=torch.bool)
            for block, cells in zip(blocks.blocks, blocks.cells, strict=True):
                decoder.typed[cells] = block.likelihood.name != "gaussian"
            encoder.variational = not self._only_counts()

    def make_observation_model(self) -> ObservationModel | None:
        return _typed_blocks(self.model_config) if self.model_config.typed else None

    @torch.no_grad()
    def initialize(self, rows: Rows) -> None:
        """Count the factors, and set the decoder to a regression on their first scores."""
        config, decoder = self.model_config, self.decoder
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        table = self.working_table(rows, rng)
        index, scores = first_scores(table.analysed, config.latent_dim, rng, config.factors)
        self._regress(decoder, table, index, scores)
        if config.factors is None and (rank := self._rank(decoder, scores)) < decoder.used:
            index, scores = first_scores(table.analysed, config.latent_dim, rng, max(rank, 1))
            self._regress(decoder, table, index, scores)

    def count_factors(self, rows: Rows) -> int:
        """How many factors a first factor analysis finds.

        Parameters
        ----------
        rows : Rows
            The training rows.
        """
        rng = np.random.default_rng(0)
        sample = self.working_table(rows, rng).analysed
        return first_scores(sample, self.latent_dim, rng)[1].shape[1]

    @torch.no_grad()
    def supports(self, table: WorkingTable, index: IntArray, scores: FloatArray) -> bool:
        """Whether the likelihood needs each of these factors. Only counts can say no.

        Parameters
        ----------
        table : WorkingTable
            What the factor analysis was given.
        index, scores : ndarray
            Positions of some of its rows, and their scores.
        """
        if not self._only_counts():
            return True
        decoder, scores = copy.deepcopy(self.decoder), standardised(scores)
        self._regress(decoder, table, index, scores)
        return self._rank(decoder, scores) == scores.shape[1]

    def working_table(self, rows: Rows, rng: np.random.Generator) -> WorkingTable:
        """What the factor analysis is given.

        Parameters
        ----------
        rows : Rows
            The training rows.
        rng : numpy.random.Generator
            It chooses the rows of a large table.
        """
        data = self.model_config.training_data
        rows = replace(rows, columns=data.columns if self.model_config.typed and data else None)
        return working_table(
            rows, modelled_types(rows), self.decoder.basis, rng, self.model_config.counting
        )

    def posterior(self, batch: Batch) -> Distribution:
        slopes = None if self.decoder.typed is None else self._slopes(batch)
        encoded = self.encoder(batch.x, batch.conditions, batch.observed, slopes)
        if encoded.precision is None:
            return DiagonalNormal(encoded.embedding, encoded.log_covariance)
        # Items say little each, and independent posteriors would shrink the factors' correlations.
        root = torch.eye(self.latent_dim, device=batch.x.device).repeat(len(batch.x), 1, 1)
        root[:, : self.decoder.used, : self.decoder.used] = covariance_root(encoded.precision)
        return MultivariateNormal(encoded.embedding, scale_tril=root, validate_args=False)

    def prior(self, batch: Batch) -> Distribution:
        root = self.decoder.prior_cholesky(self.latent_dim)
        return MultivariateNormal(
            root.new_zeros(self.latent_dim), scale_tril=root, validate_args=False
        )

    def likelihood(self, output: Tensor, batch: Batch) -> Distribution:
        if self.observation_model is None:
            return _WinsorizedNormal(output, self.decoder, batch.conditions, slice(None))
        px, blocks = self.observation_model(output, batch), self.observation_model
        for place, (block, cells) in enumerate(zip(blocks.blocks, blocks.cells, strict=True)):
            if block.likelihood.name == "gaussian":
                px.parts[place] = _WinsorizedNormal(
                    output[:, cells], self.decoder, batch.conditions, cells
                )
        return px

    def loss_terms(self, step: Step) -> dict[str, Term]:
        config, decoder = self.model_config, self.decoder
        with torch.no_grad():
            noise = decoder.noise()
        power = decoder.weights().square()
        # The constant rounds off the corner of each norm at 0.
        curved = power[:, 1:].sum(dim=1) / noise + 1e-4
        whole = torch.addcdiv(curved, power[:, 0], noise)
        own = whole
        if self._only_counts() and decoder.used:
            # A factor that raises the total lowers every other share, and is no overlap for that.
            lines = decoder.weight[:, 0]
            own = curved + (lines - lines.detach().median(dim=1, keepdim=True)[0]).square() / noise
        overlap = own.sqrt().sum() - own.sum(dim=0).clamp(min=1e-12).sqrt().sum()
        chance = 1 / math.sqrt(step.dataset_size)
        if decoder.effective_rows is not None:
            chance = math.sqrt(chance**2 + 1 / float(decoder.effective_rows))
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
        with torch.no_grad():
            squares = torch.addcmul(step.log_var.exp(), step.mean, step.mean)[:, :used].mean(dim=0)
            # The bound keeps a batch with an outlier from jolting the weights.
            fixed = squares.clamp(max=3) * size
        # The scores carry no gradient, but are inversely proportional to the weights.
        return (fixed / size - 1).square().sum()

    def _regress(
        self, decoder: AdditiveDecoder, table: WorkingTable, index: IntArray, scores: FloatArray
    ) -> None:
        regress(decoder, table, index, scores)
        if decoder.typed is not None:
            own, size = table.rows.take(index), rows_at_once(len(table.rows.features))
            batches = [self._batch(own.take(slice(k, k + size))) for k in range(0, len(own), size)]
            conditions = None if own.conditions is None else torch.as_tensor(own.conditions)
            slopes = [(len(batch.x), self._slopes(batch)) for batch in batches]
            regress_typed(decoder, torch.as_tensor(scores).float(), conditions, slopes)

    def _only_counts(self) -> bool:
        """Whether the table is one matrix of counts, with a size factor."""
        if self.observation_model is None or len(self.observation_model.blocks) > 1:
            return False
        likelihood = self.observation_model.blocks[0].likelihood
        return isinstance(likelihood, NegativeBinomial) and likelihood.has_size_factor(
            len(self.decoder.bias)
        )

    def _rank(self, decoder: AdditiveDecoder, scores: FloatArray) -> int:
        return log_linear_rank(decoder, scores) if self._only_counts() else decoder.used

    def _batch(self, rows: Rows) -> Batch:
        parts = {"data": rows.flat(), "observed": rows.observed, "conditions": rows.conditions}
        return to_batch(self, {k: torch.as_tensor(v) for k, v in parts.items() if v is not None})

    def _slopes(self, batch: Batch) -> Slopes:
        """The derivatives of the typed cells' log-likelihood. They are 0 elsewhere."""
        blocks, x = self.observation_model, batch.x
        assert blocks is not None
        typed = [
            (block, cells, block.units.target(x[:, cells]))
            for block, cells in zip(blocks.blocks, blocks.cells, strict=True)
            if block.likelihood.name != "gaussian"
        ]

        def slopes(output: Tensor) -> tuple[Tensor, Tensor]:
            if len(blocks.blocks) == len(typed) == 1 and batch.observed is None:
                block, _, target = typed[0]
                return block.likelihood.slopes(output, block.state, target, None)
            both = [torch.zeros_like(output), torch.zeros_like(output)]
            for block, cells, target in typed:
                seen = None if batch.observed is None else batch.observed[:, cells]
                parts = block.likelihood.slopes(output[:, cells], block.state, target, seen)
                for whole, part in zip(both, parts, strict=True):
                    whole[:, cells] = part if seen is None else part * seen
            return both[0], both[1]

        return slopes
