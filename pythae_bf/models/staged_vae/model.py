"""A VAE for images that finds its factors first, and then learns to draw them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn

from pythae_bf.api import ConfigError, IntArray, Rows, Subset
from pythae_bf.models import BaseVAE, DiagonalNormal, Progress, Term, beta_at, falling_betas
from pythae_bf.models.staged_vae.axes import distinct_latents, find_axes
from pythae_bf.models.staged_vae.config import StagedVAEConfig
from pythae_bf.models.staged_vae.image_features import pixel_noise
from pythae_bf.models.staged_vae.networks import FeatureEncoder, PictureDecoder, StagedNetwork
from pythae_bf.models.staged_vae.rings import find_rings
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


class StagedVAE(BaseVAE):
    """The default for images: finds how many factors there are, and gives each a latent.

    1. A small beta-VAE learns a short description of each image. Beta falls as a capacity rises,
       so that factors enter one after another, and it stops above the images' noise.
    2. Latents that are unused or redundant are switched off. A pair that forms a ring becomes
       an angle and a radius. All are turned and straightened until they are independent.
    3. With the encoder fixed, the decoder learns to draw the images from those latents.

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
    """The features of some training rows, until the axes have been found on them."""
    example_count: Tensor

    def __init__(
        self,
        model_config: StagedVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        shape, latents = model_config.input_dim, model_config.latent_dim
        if encoder is None and decoder is None and shape is not None:
            network = StagedNetwork()
            encoder, decoder = network.encoder(shape, latents), network.decoder(shape, latents)
        super().__init__(model_config, encoder, decoder)
        if not (isinstance(encoder, FeatureEncoder) and isinstance(decoder, PictureDecoder)):
            raise ConfigError(
                "StagedVAE works only on the network 'staged'. Leave the network out, or choose "
                "another model, such as BfVAE.",
                path="network.name",
            )
        width, dense = encoder.features.width, Dense(latents, encoder.network.hidden[::-1], "silu")
        self.feature_decoder = nn.Sequential(dense, nn.Linear(dense.width, width))
        self.register_buffer("betas", torch.tensor(falling_betas(np.ones(1), 1.0)).float())
        self.register_buffer("picture_variance", torch.ones(()))
        self.register_buffer("examples", torch.zeros(_UNMIXED_ROWS, width))
        self.register_buffer("example_count", torch.tensor(0))

    @torch.no_grad()
    def initialize(self, rows: Rows) -> None:
        """Learn the images' description, and take the fall of beta from its spectrum."""
        features = self.encoder.features
        small, pictures, noise = [], [], None
        for images in _chunks(rows, torch.randperm(len(rows))[:_FITTED_ROWS].numpy()):
            noise = pixel_noise(images) if noise is None else noise
            small.append(features.shrink(images))
            pictures.append(self.decoder.shrink(images))
        features.fit(torch.cat(small), noise or 0.0)
        self.decoder.start_at(drawn := torch.cat(pictures))
        self.picture_variance.fill_(float(drawn.var(dim=0).sum()) or 1.0)
        examples = features.of_small(torch.cat(small)[:_UNMIXED_ROWS])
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
        chunks = _chunks(rows, np.arange(count) * len(rows) // count)
        parts = [self._condense(images.to(self.betas.device)).cpu() for images in chunks]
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
        x, width = inputs["data"], self.encoder.features.width
        rows = x if x.ndim == 2 else self._condense(x)
        stage, done = self._stage(progress)
        if stage == 2 and progress.training and not self.encoder.settled:
            self._settle()
        settled = bool(self.encoder.settled)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not settled):
            mean, log_var = self.encoder.of_features(rows[:, :width])
        z = self.sample(DiagonalNormal(mean, log_var))
        kl = 0.5 * torch.addcmul(log_var.expm1() - log_var, mean, mean).sum(dim=-1).mean()
        beta = beta_at(self.betas.tolist(), min(1.0, done / _FALL) if stage == 1 else 1.0)
        if settled:
            decoded, target = self.decoder.picture(z), rows[:, width:]
            variance, weight = float(self.picture_variance), 1.0
        else:
            decoded, target = self._features_at(z), rows[:, :width]
            variance = float(self.encoder.features.variances.sum())
            weight = variance / (2 * beta)
        error = nn.functional.mse_loss(decoded, target, reduction="sum") / (len(x) * variance)
        terms = {"reconstruction": Term(error, weight), "kl": Term(kl, float(not settled))}
        return ModelOutput(
            loss=self.total_loss(terms),
            recon_loss=error,
            reg_loss=kl,
            recon_x=decoded if x.ndim == 2 else self.decoder(z).reconstruction,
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

    def _condense(self, images: Tensor) -> Tensor:
        pictures = self.decoder.shrink(images).flatten(1)
        return torch.cat([self.encoder.features(images), pictures], dim=1)

    def _features_at(self, z: Tensor) -> Tensor:
        return self.feature_decoder(z) * self.encoder.features.variances**0.25

    @torch.no_grad()
    def _settle(self) -> None:
        """End the first stage: choose the latents and their axes."""
        examples = self.examples[: int(self.example_count)]
        if len(examples) < 2:  # never initialised, as in a trial of one batch
            return
        mean = self.encoder.of_features(examples)[0]
        unmixing, identity = self.encoder.unmixing, torch.eye(self.latent_dim, device=mean.device)
        for ring in find_rings(mean.cpu()):
            unmixing.rings.add(*ring)
        polar, turned = unmixing.rings(mean)
        kept = distinct_latents(polar.cpu())
        if len(kept):
            at = self._features_at
            moves = torch.stack(
                [at(mean + step) - at(mean - step) for step in _NUDGE * identity], 1
            )
            slopes = torch.linalg.solve(turned, moves / (2 * _NUDGE)).cpu()[:, kept].double()
            precision = slopes @ slopes.mT / float(self.betas[-1]) + torch.eye(len(kept))
            unmixing.set(kept, *find_axes(polar.cpu()[:, kept], precision))
        self.decoder.used[len(kept) :] = False
        self.encoder.settled.fill_(True)
        self.examples.zero_()
