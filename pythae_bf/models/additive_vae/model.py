"""A VAE for tables that counts its own factors and pins their axes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor
from torch.distributions import Distribution, MultivariateNormal
from torch.distributions.utils import lazy_property
from torch.nn import functional

from pythae_bf.api import ConfigError, FloatArray, Rows
from pythae_bf.models import (
    Batch,
    BfVAE,
    DiagonalNormal,
    ObservationModel,
    Step,
    Term,
    to_batch,
)
from pythae_bf.models.additive_vae.config import AdditiveVAEConfig, rows_at_once
from pythae_bf.models.additive_vae.counts import TabulatedNegativeBinomial
from pythae_bf.models.additive_vae.factor_analysis.analysis import Analysis, analyse
from pythae_bf.models.additive_vae.factor_analysis.counting import CURVE_ROWS, Plan, make_plan
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.initialization import (
    Slopes,
    regress_counts,
    set_decoder,
    set_items,
)
from pythae_bf.models.additive_vae.networks import (
    CURVES,
    ENCODER_LIMIT,
    AdditiveDecoder,
    AdditiveNetwork,
    InvertingEncoder,
)
from pythae_bf.models.additive_vae.programs.analysis import plan_programs
from pythae_bf.models.additive_vae.programs.initialization import set_programs
from pythae_bf.models.additive_vae.programs.projection import CountsAndMeasurements, Projection
from pythae_bf.stats import LEAST_UNIQUENESS, WideTable, WorkingTable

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
        cells = 0.5 * (error.square() / self.noise + (self.noise / LEAST_UNIQUENESS).log())
        return cells.view_as(value)


def covariance_root(precision: Tensor) -> Tensor:
    """The Cholesky factor of the inverse of each matrix, without forming that inverse."""
    inverse = torch.linalg.cholesky(precision.flip(-2, -1)).flip(-2, -1).mT
    identity = torch.eye(precision.shape[-1], dtype=precision.dtype, device=precision.device)
    return torch.linalg.solve_triangular(inverse, identity, upper=False)


def _typed_blocks(config: AdditiveVAEConfig) -> ObservationModel:
    """The graded response model for items, also of two levels, and negative binomials."""
    if config.training_data is None:
        problem = (
            "this option needs statistics of the columns in training_data. A study fills those in."
        )
        raise ConfigError(problem, path="model.typed")
    columns = config.training_data.columns
    kinds = {"binary": "ordinal", "categorical": "continuous"}
    types: Any = tuple(kinds.get(kind, kind) for kind in columns.modelled)
    columns = replace(columns, types=types, category=(None,) * len(types))
    swap = {"negative_binomial": TabulatedNegativeBinomial(size_factor=columns.is_count_matrix)}
    model = ObservationModel(None, columns, (len(types),), swap)
    for block in model.blocks:
        if block.likelihood.name == "gaussian":
            block.description = "The other features have normal noise, each with its own variance."
    return model


class AdditiveVAE(BfVAE):
    """The default for tables: finds how many factors there are, and which features each drives.

    Each feature is a sum of smooth curves of the latents, plus noise of its own learned size. The
    prior learns how the latents correlate. With J_kj the sd of feature j's response to latent k and
    N_kj that of its curved part, both in noise units, and n independent training rows:

    loss = -log p(x | z) + KL + overlap sum_j (sum_k J_kj - ||J_j||) / sqrt(n)
           + curvature max(sqrt(6 / n), 0.2) sum_kj N_kj

    That is bfVAE's loss at beta 1, gamma 0 and C 0, which can be changed, plus two penalties. A
    last term, `scale`, holds each latent's variance at 1. Conditions add effects of their own, and
    the factors describe what is left after those. It starts from a rotated factor analysis, which
    also decides how many latents are used. That is the optimum of the plain evidence lower bound,
    so the model is trained further only if its loss is changed. With `programs`, as for a matrix of
    counts, the responses are straight, and the encoder projects the informative features.

    Parameters
    ----------
    model_config : AdditiveVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    model_config: AdditiveVAEConfig
    encoder: InvertingEncoder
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
        if model_config.programs:
            decoder.straighten()
            encoder.projection = Projection(len(decoder.bias))

    def make_observation_model(self) -> ObservationModel | None:
        config = self.model_config
        return _typed_blocks(config) if config.typed and not config.programs else None

    @torch.no_grad()
    def initialize(self, rows: Rows) -> None:
        """Set the decoder to a factor analysis of the rows."""
        config = self.model_config
        plan = config.study_plan or self.plan(rows)
        if config.programs:
            wide = WideTable.of(rows, bool(config.typed))
            set_programs(self.decoder, self.encoder.projection, wide, plan)
        else:
            self._set_to(table := self.working_table(rows), self.analysis(table, plan))

    def needs_training(self) -> bool:
        config = self.model_config
        plain = (config.beta, config.gamma, config.C, config.overlap) == (1, 0, 0, 0)
        extended = type(self).loss_terms is not AdditiveVAE.loss_terms
        return bool(self.decoder.used) and (not plain or extended)

    @torch.no_grad()
    def plan(self, rows: Rows) -> Plan:
        """Count the factors.

        Parameters
        ----------
        rows : Rows
            The training rows.
        """
        config = self.model_config
        if config.programs:
            wide = WideTable.of(rows, bool(config.typed))
            return plan_programs(wide, config.latent_dim, config.factors)
        table = self.working_table(rows)
        plan = make_plan(table, config.counting or Criteria(), config.latent_dim, config.factors)
        if plan.directions > 1:
            plan = replace(plan, straight=self.analysis(table, plan).oblique is not None)
        return plan

    def analysis(self, table: WorkingTable, plan: Plan) -> Analysis:
        """The factor analysis that the decoder starts from.

        Parameters
        ----------
        table, plan : WorkingTable and Plan
            What `working_table` and `plan` gave.
        """
        config = self.model_config
        criteria, as_given = config.counting or Criteria(), config.factors is not None
        return analyse(table, plan, criteria, config.latent_dim, as_given)

    def working_table(self, rows: Rows) -> WorkingTable:
        """What the factor analysis is given.

        Parameters
        ----------
        rows : Rows
            The training rows.
        """

        def curves(known: FloatArray) -> FloatArray:
            return self.decoder.basis(torch.as_tensor(known).float()).numpy()

        if (data := self.model_config.training_data) is not None:
            rows = replace(rows, columns=data.columns)
        return WorkingTable.of(rows, bool(self.model_config.typed), curves)

    def posterior(self, batch: Batch) -> Distribution:
        slopes = None if self.decoder.typed is None else self._slopes(batch)
        encoded = self.encoder(batch.x, batch.conditions, batch.observed, slopes)
        if encoded.precision is None:
            return DiagonalNormal(encoded.embedding, encoded.log_covariance)
        # Each item carries little information, so a diagonal posterior would shrink the
        # correlations.
        root = torch.eye(self.latent_dim, device=batch.x.device).repeat(len(batch.x), 1, 1)
        root[:, : self.decoder.used, : self.decoder.used] = covariance_root(encoded.precision)
        return MultivariateNormal(encoded.embedding, scale_tril=root, validate_args=False)

    def prior(self, batch: Batch) -> Distribution:
        root = self.decoder.prior_cholesky(self.latent_dim)
        return MultivariateNormal(
            root.new_zeros(self.latent_dim), scale_tril=root, validate_args=False
        )

    def likelihood(self, output: Tensor, batch: Batch) -> Distribution:
        if (own := self.encoder.projection) is not None and own.counts.any():
            sd = self.decoder.noise().sqrt() * self.decoder.scale
            return CountsAndMeasurements(output, sd, own.sizes(batch.x, batch.observed), own)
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
        overlap = whole.sqrt().sum() - whole.sum(dim=0).clamp(min=1e-12).sqrt().sum()
        chance = 1 / math.sqrt(step.dataset_size)
        least_curve = max(math.sqrt(CURVES) * chance, _LEAST_CURVE)
        return {
            **super().loss_terms(step),
            "overlap": Term(overlap, config.overlap * chance),
            "curvature": Term(curved.sqrt().sum(), config.curvature * least_curve),
            "scale": Term(self._scale_error(step, whole), _SCALE_WEIGHT * len(noise)),
        }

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

    def _set_to(self, table: WorkingTable, found: Analysis) -> None:
        set_decoder(self.decoder, table, found)
        if (model := self.observation_model) is None:
            return
        assert self.model_config.training_data is not None
        shares = self.model_config.training_data.columns.shares
        for block, cells in zip(model.blocks, model.cells, strict=True):
            if block.likelihood.name == "ordinal":
                own = [np.array(shares[j]) for j in np.flatnonzero(table.items)]
                for steps, cuts in zip(
                    block.steps, set_items(self.decoder, table, own), strict=True
                ):
                    steps[: len(cuts)] = torch.cat([cuts[:1], cuts.diff().expm1().log()])
            elif block.likelihood.name != "gaussian":
                self._set_counts(table, found.scores[:CURVE_ROWS], block, cells)

    def _set_counts(self, table: WorkingTable, first: FloatArray, block: Any, cells: Any) -> None:
        rows, size = table.rows.take(slice(len(first))), rows_at_once(len(table.types))
        scores = torch.as_tensor(first).float()
        batches = [self.batch_of(rows.take(slice(k, k + size))) for k in range(0, len(rows), size)]
        conditions = None if rows.conditions is None else torch.as_tensor(rows.conditions)
        slopes = [(len(batch.x), self._slopes(batch)) for batch in batches]
        regress_counts(
            self.decoder, torch.from_numpy(table.types == "count"), scores, conditions, slopes
        )
        # The dispersions, by the method of moments.
        batch, z = self.batch_of(rows), functional.pad(scores, (0, self.latent_dim - len(scores.T)))
        output = self.decoder(z, conditions).reconstruction[:, cells]
        mean = block.distribution(output, batch.x[:, cells], None).mean
        excess = ((block.units.target(batch.x[:, cells]) - mean) ** 2 - mean).mean(dim=0)
        block.log_theta.copy_((mean.square().mean(dim=0) / excess.clamp(min=1e-3)).log())

    def batch_of(self, rows: Rows) -> Batch:
        """Some rows as the model's methods take them.

        Parameters
        ----------
        rows : Rows
            Few enough for one pass.
        """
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
