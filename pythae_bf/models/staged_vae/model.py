"""A VAE for images that finds its factors first, and then learns to draw them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn

from pythae_bf.api import ConfigError, DataError, IntArray, Rows, Subset
from pythae_bf.models import BaseVAE, DiagonalNormal, Progress, Term, beta_at, falling_betas
from pythae_bf.models.staged_vae.axes import choose_axes
from pythae_bf.models.staged_vae.config import USUAL_NETWORK, StagedVAEConfig
from pythae_bf.models.staged_vae.networks import FeatureEncoder, PictureDecoder, StagedNetwork
from pythae_bf.models.staged_vae.stored import upgrade
from pythae_bf.nn import Dense

_FITTED_ROWS = 4000
_UNMIXED_ROWS = 2000
_CONDENSED_CELLS = 2**25
_LOWEST_BETA = 5e-4
_NOISE_MARGIN = 1.25
_FALL = 0.9
"""The share of the first stage over which beta falls."""
_COOLING = 0.2
"""The share of each stage over which the learning rate falls."""
_NUDGE = 0.05


def _chunks(rows: Rows, positions: IntArray) -> Iterator[Tensor]:
    """Some of the images, of which only a few are copied at a time."""
    for chunk in Rows(Subset(rows.x, positions), rows.features).chunks():
        yield torch.as_tensor(np.asarray(chunk.x))


def _conditions(rows: Rows, positions: IntArray) -> Tensor:
    if rows.conditions is None:
        return torch.zeros(len(positions), 0)
    return torch.as_tensor(rows.conditions[positions]).float()


class StagedVAE(BaseVAE):
    """The default for images: finds how many factors there are, and gives each a latent.

    1. Each image is described by its gradients, its layout and its colours. Groups of images that
       a gap parts from all others become the levels of categories, each of which takes a latent.
    2. A small beta-VAE learns what the categories and any conditions leave. Beta falls as a
       capacity rises, so that factors enter one after another, and it stops above the noise.
    3. Latents that are unused or redundant are switched off. The others get new axes only if an
       invertible map makes them independent.
    4. With the encoder fixed, the decoder learns to draw the images from the latents.

    The term `reconstruction` is the share of variance left unexplained: of the description
    at first, and then of the pixels.

    Parameters
    ----------
    model_config : StagedVAEConfig
        The options. It is copied.
    encoder, decoder : BaseEncoder and BaseDecoder, default=None
        If None, built for `model_config.input_dim`.
    """

    reads_total_steps = True

    model_config: StagedVAEConfig
    encoder: FeatureEncoder
    decoder: PictureDecoder
    betas: Tensor
    picture_variance: Tensor
    examples: Tensor
    """The features and context of some training rows, until the axes have been found on them."""
    example_count: Tensor

    def __init__(
        self,
        model_config: StagedVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        shape, latents = model_config.input_dim, model_config.latent_dim
        conditions = model_config.condition_dim
        if encoder is None and decoder is None and shape is not None:
            network = StagedNetwork(**USUAL_NETWORK)
            encoder = network.encoder(shape, latents, conditions)
            decoder = network.decoder(shape, latents, conditions)
        super().__init__(model_config, encoder, decoder)
        if not (isinstance(encoder, FeatureEncoder) and isinstance(decoder, PictureDecoder)):
            raise ConfigError(
                "StagedVAE works only on the network 'staged'. Leave the network out, or choose "
                "another model, such as BfVAE.",
                path="network.name",
            )
        width, context = encoder.features.width, encoder.network.levels + conditions
        self._widths = width, context, decoder.logits.out_features
        dense = Dense(latents + context, encoder.network.hidden[::-1], "silu")
        self.feature_decoder = nn.Sequential(dense, nn.Linear(dense.width, width))
        self.register_buffer("betas", torch.tensor(falling_betas(np.ones(1), 1.0)).float())
        self.register_buffer("picture_variance", torch.ones(()))
        self.register_buffer("examples", torch.zeros(_UNMIXED_ROWS, width + context))
        self.register_buffer("example_count", torch.tensor(0))
        self.register_load_state_dict_pre_hook(upgrade)

    @torch.no_grad()
    def initialize(self, rows: Rows) -> None:
        """Fit the descriptions, find the categories, and take the fall of beta from the rest."""
        features = self.encoder.features
        # Every seed takes the same sample, so that all have the same categories and components.
        sample = np.random.default_rng(0).permutation(len(rows))[:_FITTED_ROWS]
        fitted = features.fit(lambda: _chunks(rows, sample), _conditions(rows, sample))
        self.decoder.levels.load_state_dict(features.levels.state_dict())
        pictures = torch.cat([self.decoder.shrink(images) for images in _chunks(rows, sample)])
        self.decoder.start_at(pictures)
        self.picture_variance.fill_(float(pictures.var(dim=0).sum()) or 1.0)
        examples = torch.cat(fitted, dim=1)[:_UNMIXED_ROWS]
        self.examples[: len(examples)] = examples
        self.example_count.fill_(len(examples))
        # Below 2 / rows, a latent would pay for itself by telling single images apart.
        lowest = max(_LOWEST_BETA, 2 / len(rows), _NOISE_MARGIN * float(features.noise))
        levels = falling_betas(features.variances.numpy(), self.model_config.lowest_beta or lowest)
        self.betas.copy_(torch.tensor(levels))

    @torch.no_grad()
    def condensed(self, rows: Rows) -> Rows:
        """Flat rows that `forward` takes in place of these images, and is far quicker on.

        Of very many images, an even sample stands for all.

        Parameters
        ----------
        rows : Rows
            Images.
        """
        count = min(len(rows), max(1, _CONDENSED_CELLS // self.decoder.logits.out_features))
        sample, device = np.arange(count) * len(rows) // count, self.betas.device
        conditions, parts, start = _conditions(rows, sample).to(device), [], 0
        for images in _chunks(rows, sample):
            own = conditions[start : (start := start + len(images))]
            parts.append(self._condense(images.to(device), own).cpu())
        return Rows(Subset(torch.cat(parts).numpy(), np.arange(len(rows)) % count), ())

    def forward(self, inputs: Mapping[str, Any], **kwargs: Any) -> ModelOutput:
        """The loss of a batch in the present stage, and as `pace` the share of the learning rate.

        Parameters
        ----------
        inputs : mapping
            Its `data` holds images, or rows from `condensed`.
        **kwargs
            What the trainer passes.
        """
        progress = self.progress_in(kwargs)
        x = inputs["data"]
        rows = x if x.ndim == 2 else self._condense(x, self._conditions_in(inputs))
        features, context, pictures = rows.split(self._widths, dim=1)
        conditions = context[:, self.decoder.levels.room :]
        stage, done = self._stage(progress)
        if stage == 2 and progress.training and not self.encoder.settled:
            self._settle()
        settled = bool(self.encoder.settled)
        if settled:
            with torch.no_grad():
                mean, log_var = self.encoder.of_features(features, context)
        else:
            mean, log_var = self.encoder.continuous(features)
        z = self.sample(DiagonalNormal(mean, log_var))
        kl = 0.5 * torch.addcmul(log_var.expm1() - log_var, mean, mean).sum(dim=-1).mean()
        beta = beta_at(self.betas.tolist(), min(1.0, done / _FALL) if stage == 1 else 1.0)
        if settled:
            decoded, target = self.decoder.picture(z, conditions), pictures
            variance, weight = float(self.picture_variance), 1.0
        else:
            decoded, target = self._features_at(z, context), features
            variance = float(self.encoder.features.variances.sum())
            weight = variance / (2 * beta)
        error = nn.functional.mse_loss(decoded, target, reduction="sum") / (len(x) * variance)
        terms = {"reconstruction": Term(error, weight), "kl": Term(kl, float(not settled))}
        return ModelOutput(
            loss=self.total_loss(terms),
            recon_loss=error,
            reg_loss=kl,
            recon_x=decoded if x.ndim == 2 else self.decoder(z, conditions).reconstruction,
            z=z,
            terms=terms,
            logged={"beta": beta},
            side_losses={},
            pace=min(1.0, (1 - done) / _COOLING + 0.02),
        )

    def _stage(self, progress: Progress) -> tuple[int, float]:
        """1 or 2, and the share of it that is done. However short the training, it reaches 2."""
        first = int(self.model_config.first_stage * progress.total_steps)
        if progress.step < first:
            return 1, progress.step / first
        return 2, (progress.step - first) / max(progress.total_steps - first, 1)

    def _conditions_in(self, inputs: Mapping[str, Any]) -> Tensor:
        x, given = inputs["data"], inputs.get("conditions", inputs.get("labels"))
        if not self.condition_dim:
            return x.new_zeros(len(x), 0)
        if given is None:
            raise DataError(f"{self.model_name} was built for conditions, and was given none.")
        return given.reshape(len(x), self.condition_dim).float()

    def _condense(self, images: Tensor, conditions: Tensor) -> Tensor:
        pictures = self.decoder.shrink(images).flatten(1)
        return torch.cat([*self.encoder.features(images, conditions), pictures], dim=1)

    def _features_at(self, z: Tensor, context: Tensor) -> Tensor:
        decoded = self.feature_decoder(torch.cat([z, context], dim=1))
        return decoded * self.encoder.features.variances**0.25

    @torch.no_grad()
    def _settle(self) -> None:
        """End the first stage: choose the latents and their axes."""
        examples = self.examples[: int(self.example_count)]
        if len(examples) < 2:  # never initialised, as in a trial of one batch
            return
        features, context = examples.split(self._widths[:2], dim=1)
        mean, at = self.encoder.continuous(features)[0], self._features_at
        steps = _NUDGE * torch.eye(self.latent_dim, device=mean.device)
        moves = torch.stack([at(mean + one, context) - at(mean - one, context) for one in steps], 1)
        slopes = moves.float() / (2 * _NUDGE * self.betas[-1].sqrt())
        with torch.autocast("cpu", enabled=False):
            unmixing = choose_axes(mean.float().cpu(), slopes.cpu(), features.cpu())
        self.encoder.unmixing.load_state_dict(unmixing.state_dict())
        self.decoder.used[int(unmixing.count) :] = False
        self.encoder.settled.fill_(True)
        self.examples.zero_()
