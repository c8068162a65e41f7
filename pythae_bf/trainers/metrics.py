"""The numbers that a forward pass reports, and their means over an epoch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from pythae.models import HVAE, VAE, Adversarial_AE, BetaTCVAE
from torch import Tensor

from pythae_bf.models import BaseVAE
from pythae_bf.models.distributions import gaussian_kl
from pythae_bf.models.step import reconstruction_error

_RENAMED = {"recon_loss": "reconstruction", "reg_loss": "kl"}


@dataclass
class RunningMeans:
    """Means over batches, weighted by their rows. The fields are keys in `training_state.pt`."""

    sums: dict[str, float] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)

    def add(self, values: Mapping[str, float], rows: int) -> None:
        sums, counts = self.sums, self.rows
        for name, value in values.items():
            sums[name] = sums.get(name, 0.0) + value * rows
            counts[name] = counts.get(name, 0) + rows

    def means(self) -> dict[str, float]:
        return {name: total / self.rows[name] for name, total in self.sums.items()}


class MetricReader:
    """Reads the history's columns off the output of any Pythae model."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._posterior: Any = None

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Watch the encoder of a Gaussian VAE, since some do not report their KL."""
        # HVAE's spread is no log-variance, and Adversarial_AE's KL is not trained for.
        model = self.model
        if not isinstance(model, VAE) or isinstance(model, BaseVAE | HVAE | Adversarial_AE):
            yield
            return
        with model.encoder.register_forward_hook(self._keep_posterior):
            yield

    def read(self, batch: Any, output: Any, with_settings: bool) -> dict[str, float]:
        """The loss and its terms; `with_settings` adds weights, targets and other logged values."""
        return {
            name: value.item() if isinstance(value, Tensor) else float(value)
            for name, value in self.columns(batch, output, with_settings).items()
        }

    def columns(self, batch: Any, output: Any, with_settings: bool) -> dict[str, Tensor | float]:
        """As `read`, but tensors stay tensors."""
        values: dict[str, Any] = {"loss": output.loss}
        if isinstance(self.model, BaseVAE):
            terms = output.terms
            values |= {name: None for name in ("reconstruction", "kl") if name in terms}
            for name, term in terms.items():
                values[name] = term.value
            values |= output.side_losses
            if with_settings:
                for name, term in terms.items():
                    values[f"{name}_weight"] = term.weight
                    if term.target is not None:
                        values[f"{name}_target"] = term.target
                values |= output.logged
        else:
            values |= self._foreign_terms(batch, output)
        return values

    def _keep_posterior(self, module: Any, arguments: Any, output: Any) -> None:
        self._posterior = output

    @torch.no_grad()
    def _foreign_terms(self, batch: Any, output: Any) -> dict[str, Tensor]:
        # BetaTCVAE's `reg_loss` is the weighted sum of three parts of the KL.
        names = {"recon_loss": "reconstruction"} if isinstance(self.model, BetaTCVAE) else _RENAMED
        terms = {
            names.get(name, name): value
            for name, value in output.items()
            if isinstance(value, Tensor) and value.ndim == 0
        }
        x, decoded = batch["data"], output.get("recon_x")
        if "reconstruction" not in terms and decoded is not None and decoded.shape == x.shape:
            kind = getattr(self.model.model_config, "reconstruction_loss", "mse")
            terms["reconstruction"] = reconstruction_error(decoded, x, kind).mean()
        posterior, self._posterior = self._posterior, None
        if "kl" not in terms and hasattr(posterior, "log_covariance"):
            terms["kl"] = gaussian_kl(posterior.embedding, posterior.log_covariance).mean()
        return terms
