"""An adapter for each kind of latent space."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pythae import models as stock
from pythae.data.datasets import DatasetOutput
from pythae.models.vq_vae.vq_vae_utils import Quantizer, QuantizerEMA
from torch import Tensor, nn

from pythae_bf.adapters.adapting import probe_conditions, probe_rows
from pythae_bf.adapters.encoder_decoder import EncoderDecoder
from pythae_bf.api import Codes, Posterior, Rows
from pythae_bf.errors import CheckpointError, warn
from pythae_bf.models.noiseless import without_noise

FROM_CODES = (
    "Which latents are informative, and how far to traverse them, is judged from the scores and "
    "the decoder's response."
)
# Pythae keeps float32 points this far inside the rim of the ball.
_BALL_MARGIN = 4e-3
# The quantiser makes a one-hot row over the whole codebook for each code that it is given.
_QUANTISED_ROWS = 1024


def normal_posterior(mean: Tensor, log_variance: Tensor) -> Posterior:
    """N(mean, exp(log_variance)), with each latent's KL from N(0, 1)."""
    log_variance = log_variance.expand_as(mean)
    kl = 0.5 * (mean**2 + torch.expm1(log_variance) - log_variance)
    return Posterior(mean, torch.exp(0.5 * log_variance), kl)


def _is_known(model: Any) -> bool:
    """Whether the class is Pythae's, so that we know what its codes mean."""
    return type(model).__module__.startswith("pythae.")


class Gaussian(EncoderDecoder):
    """A normal posterior under a standard normal prior. Nothing is approximated."""

    name = "gaussian"
    priority = -50

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.VAE) and _is_known(model)

    def posterior(self, encoded: Mapping[str, Tensor]) -> Posterior:
        return normal_posterior(encoded["embedding"], encoded["log_covariance"])


class OtherPrior(EncoderDecoder):
    """A normal posterior that was not trained on a KL from N(0, I): VAMP and Adversarial_AE."""

    name = "other_prior"
    priority = -20
    standard_prior = False

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.VAMP | stock.Adversarial_AE)

    def set_up(self) -> None:
        why = (
            "The prior is a learned mixture, whose KL cannot be split into a part for each latent."
            if isinstance(self.model, stock.VAMP)
            else "The latents were regularised by a discriminator, not by a KL term."
        )
        self.note(f"{why} {FROM_CODES}")

    def posterior(self, encoded: Mapping[str, Tensor]) -> Posterior:
        normal = normal_posterior(encoded["embedding"], encoded["log_covariance"])
        return Posterior(normal.mean, normal.sd)


class Deterministic(EncoderDecoder):
    """One code per row: AE, WAE_MMD, RAE_L2, RAE_GP, and a deterministic Adversarial_AE."""

    name = "deterministic"
    priority = -15
    standard_prior = False
    notes = (f"The encoder is deterministic, so latents have no variance or KL. {FROM_CODES}",)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        if isinstance(model, stock.Adversarial_AE):
            return bool(model.deterministic_posterior)
        return isinstance(model, stock.AE) and _is_known(model)


class Flow(Gaussian):
    """A normal posterior that a flow reshapes before decoding: VAE_IAF and VAE_LinNF."""

    name = "flow"
    priority = -10
    standard_prior = False
    notes = (
        "The latents are those before the flow, which is applied on the way to the decoder. Their "
        "KL is measured from a normal distribution fitted to all scores, and only approximates "
        "the model's own.",
    )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.VAE_IAF | stock.VAE_LinNF)

    def codes(self, rows: Rows) -> Codes:
        """With each KL taken from the normal that has the mean and variance of all the draws.

        A flow is free to shift and scale its input, so an unused latent can be far from N(0, 1).
        """
        codes = super().codes(rows)
        assert codes.sd is not None
        centred, variance = codes.mean - codes.origin, codes.sd**2
        total = (centred**2 + variance).mean(axis=0)
        kl = 0.5 * ((centred**2 + variance) / total - 1 - np.log(variance / total))
        return replace(codes, kl=kl)

    def to_decoder(self, z: Tensor) -> Tensor:
        if isinstance(self.model, stock.VAE_IAF):
            return self.model.iaf_flow.inverse(z).out
        for flow in self.model.net:
            z = flow(z).out
        return z


class Hamiltonian(Gaussian):
    """A normal posterior that leapfrog steps refine: HVAE and RHVAE. The steps are left out."""

    name = "hamiltonian"
    priority = -10
    notes = (
        "The latents and their KL are those of the base distribution. The leapfrog steps that "
        "refine a sample are random and need the row itself, so the latents are decoded without "
        "them.",
    )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.HVAE | stock.RHVAE)

    def set_up(self) -> None:
        self._plain = isinstance(self.model, stock.HVAE)
        self._logits = self._plain and self.model.model_config.reconstruction_loss == "bce"
        if self._logits:
            self.note("The decoder gives logits, which are turned into probabilities.")

    def posterior(self, encoded: Mapping[str, Tensor]) -> Posterior:
        if not self._plain:
            return super().posterior(encoded)
        # Whatever its name, HVAE takes this output for the standard deviation before a softplus.
        sd = nn.functional.softplus(encoded["log_covariance"])
        return normal_posterior(encoded["embedding"], 2 * sd.log())

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        decoded = super().decode(z, conditions)
        return decoded.sigmoid() if self._logits else decoded


class _Curved(EncoderDecoder):
    """Codes that are confined to a part of R^latent_dim, onto which `to_decoder` projects."""

    priority = -10
    standard_prior = False

    def posterior(self, encoded: Mapping[str, Tensor]) -> Posterior:
        return Posterior(self.to_decoder(encoded["embedding"]))


class Sphere(_Curved):
    """Codes on the unit sphere: SVAE."""

    name = "sphere"
    fixed_axes = "its latents lie on a sphere, which a change of axes would stretch out of shape"
    notes = (
        "The latents are the coordinates of a direction, and each point is scaled onto the unit "
        f"sphere before decoding, so moving one latent shrinks the others. {FROM_CODES}",
    )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.SVAE)

    def to_decoder(self, z: Tensor) -> Tensor:
        length = z.norm(dim=-1, keepdim=True)
        # The centre has no direction, so it is given the diagonal's.
        return torch.where(length > 0, z / length, z.shape[-1] ** -0.5)


class Ball(_Curved):
    """Codes in the Poincaré ball, of radius 1 / sqrt(curvature): PoincareVAE."""

    name = "ball"
    fixed_axes = "its latents lie in a Poincaré ball, which a change of axes would stretch"
    notes = (
        "The latents are coordinates in the Poincaré ball. Traversals follow straight lines, not "
        f"geodesics, and a point outside the ball is moved to its rim. {FROM_CODES}",
    )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.PoincareVAE)

    def to_decoder(self, z: Tensor) -> Tensor:
        rim = (1 - _BALL_MARGIN) / self.model.latent_manifold.c**0.5
        return z * (rim / z.norm(dim=-1, keepdim=True)).clamp(max=1)


class Quantised(EncoderDecoder):
    """Codes that are rounded to a codebook before decoding: VQVAE."""

    name = "quantised"
    fixed_axes = "its latents are rounded to a codebook along the axes that it was trained with"
    priority = -10
    standard_prior = False
    notes = (
        "The latents are the encoder's output before quantising. Each point is rounded to the "
        f"codebook on the way to the decoder, which therefore responds in steps. {FROM_CODES}",
    )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, stock.VQVAE)

    def set_up(self) -> None:
        if self.latent_dim != self.code_shape[0]:
            raise CheckpointError(
                f"This {type(self.model).__name__} has a convolutional latent space of shape "
                f"{self.code_shape}, with a codebook entry for each place in the image. No latent "
                "describes the image as a whole, so there is nothing to traverse or align. A VQVAE "
                "whose encoder gives one flat vector can be evaluated."
            )

    def to_decoder(self, z: Tensor) -> Tensor:
        quantizer = self.model.quantizer
        if z.ndim == 2 and type(quantizer) in (Quantizer, QuantizerEMA):
            # Pythae rounds each number of a flat code on its own, by comparing it with every
            # entry. A search in the sorted codebook spares that.
            book = getattr(quantizer.embeddings, "weight", quantizer.embeddings)
            levels = book.flatten().sort().values
            return levels[torch.bucketize(z.contiguous(), (levels[1:] + levels[:-1]) / 2)]
        # The layout that VQVAE.forward gives its quantiser.
        grid = (z.reshape(len(z), 1, 1, -1) if z.ndim == 2 else z).permute(0, 2, 3, 1)
        pieces = [quantizer(piece).quantized_vector for piece in grid.split(_QUANTISED_ROWS)]
        return torch.cat(pieces).reshape(z.shape)


class Generic(EncoderDecoder):
    """Any other model: normal if its encoder gives `log_covariance`, or else deterministic."""

    name = "generic"
    priority = -100

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(getattr(model, "encoder", None), nn.Module)

    def set_up(self) -> None:
        spread = self.probed.get("log_covariance")
        self.standard_prior = spread is not None and spread.shape == self.probed["embedding"].shape
        reading = (
            "is read as a normal posterior under a standard normal prior."
            if self.standard_prior
            else f"gives no variance per latent, and is read as deterministic. {FROM_CODES}"
        )
        self.note(f"There is no adapter for {type(self.model).__name__}. Its encoder {reading}")
        if self.has_decoder:
            warn_of_own_forward(self, self.probed["embedding"].flatten(1))

    def posterior(self, encoded: Mapping[str, Tensor]) -> Posterior:
        if self.standard_prior:
            return normal_posterior(encoded["embedding"], encoded["log_covariance"])
        return Posterior(encoded["embedding"])


def warn_of_own_forward(adapter: EncoderDecoder, codes: Tensor) -> None:
    """Warn if the model's forward pass decodes anything but `codes`, those of the probe rows."""
    if _transforms_codes(adapter, codes):
        doubt = (
            f"{type(adapter.model).__name__} changes its latents on the way to the decoder, and "
            "this evaluation does not, so decoded results may be wrong. Register an Adapter for it."
        )
        adapter.note(doubt)
        warn(doubt)


def _transforms_codes(adapter: EncoderDecoder, codes: Tensor) -> bool:
    model, given = adapter.model, list[Tensor]()
    x, conditions = probe_rows(adapter), probe_conditions(adapter, len(codes))
    with (
        without_noise(),
        model.decoder.register_forward_pre_hook(lambda _, inputs: given.extend(inputs[:1])),
        suppress(Exception),  # a forward pass may need more than rows, and then shows nothing
    ):
        adapter.decode(codes, conditions)
        model(DatasetOutput(data=x, conditions=conditions))
    if len(given) < 2:
        return False
    ours, theirs = given[0].flatten(1), given[1]
    if theirs.numel() % ours.shape[1]:
        return True
    # Rows may be shuffled or repeated, so each is compared with its nearest code.
    gaps = (theirs.reshape(-1, 1, ours.shape[1]) - ours).abs().amax(dim=2).amin(dim=1)
    return bool(gaps.max() > 1e-4 * (1 + ours.abs().max()))
