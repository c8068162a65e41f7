"""The base of our models: a VAE whose loss is a set of named terms."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from pythae.models import VAE
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor

from pythae_bf.api import Rows
from pythae_bf.errors import ConfigError, DataError, PluginError, TrainingError
from pythae_bf.models import storage
from pythae_bf.models.assembly import default_network
from pythae_bf.models.config import BaseVAEConfig
from pythae_bf.models.step import Progress, Step, Term

_RESERVED = frozenset({"epoch", "learning_rate", "loss"})


class BaseVAE(VAE):
    """A Pythae VAE whose subclasses write one method, `loss_terms`.

    Networks that are not given are built for `model_config.input_dim`: an MLP with a linear output
    for flat rows, and convolutions for images.
    """

    min_batch_size = 1
    """The fewest rows from which the loss can be estimated. Smaller training batches are refused,
    and a short last batch joins the one before."""
    stackable = False
    """Whether several seeds can be trained as one network, under `torch.func.vmap`. Then the loss
    must keep no state and read no tensor's value in Python. A subclass has to say so anew."""

    def __init__(
        self,
        model_config: BaseVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        # Pythae writes to the config that it is given, which the caller may use again.
        config = copy.deepcopy(model_config)
        defaults = encoder is None, decoder is None
        condition_dim = getattr(config, "condition_dim", 0)
        if any(defaults):
            if config.input_dim is None:
                raise ConfigError(
                    f"{type(self).__name__} cannot build its networks without the shape of a row. "
                    "Set input_dim in the config, as in input_dim=(11,), or pass both networks."
                )
            network = default_network(config.input_dim, config.reconstruction_loss)
            sizes = config.input_dim, config.latent_dim, condition_dim
            encoder = network.encoder(*sizes) if encoder is None else encoder
            decoder = network.decoder(*sizes) if decoder is None else decoder
        super().__init__(config, encoder=encoder, decoder=decoder)
        config.uses_default_encoder, config.uses_default_decoder = defaults
        self.model_name = type(self).__name__
        self.condition_dim = condition_dim

    def loss_terms(self, step: Step) -> dict[str, Term]:
        """The named parts of the loss. `reconstruction` and `kl` are logged even if left out."""
        return {"reconstruction": Term(step.reconstruction_error), "kl": Term(step.kl)}

    def initialize(self, rows: Rows) -> None:
        """Set starting values from the training rows.

        Called once, on the CPU and under the run's seed, before the first step of a fresh training
        and not on resuming. Keep the result in parameters or buffers, so that checkpoints hold it.
        """

    def should_stop(self, history: Sequence[Mapping[str, float]]) -> bool:
        """Whether to end training now, given the rows of the history without the test columns."""
        return False

    def forward(self, inputs: Mapping[str, Any], **kwargs: Any) -> ModelOutput:
        """The loss of a batch, with Pythae's usual outputs and the averaged `terms`.

        `inputs` holds `data`, and may hold `observed` and `conditions` (or `labels` for them).
        """
        x = inputs["data"]
        conditions = inputs.get("conditions", inputs.get("labels")) if self.condition_dim else None
        given = self._given(conditions, len(x))
        posterior = self.encoder(x, *given)
        mean, log_var = posterior.embedding, posterior.log_covariance
        z = torch.addcmul(mean, (0.5 * log_var).exp(), torch.randn_like(mean))
        reconstruction = self.decoder(z, *given).reconstruction
        step = Step(
            x=x,
            observed=inputs.get("observed"),
            conditions=given[0] if given else None,
            mean=mean,
            log_var=log_var,
            z=z,
            reconstruction=(
                reconstruction if reconstruction.shape == x.shape else reconstruction.reshape_as(x)
            ),
            progress=kwargs.get("progress") or self._progress_without_our_trainer(kwargs),
            dataset_size=kwargs.get("dataset_size", len(x)),
            reconstruction_loss=self.model_config.reconstruction_loss,
        )
        terms = self._averaged(self.loss_terms(step))
        if not _RESERVED.isdisjoint(terms):
            raise PluginError(
                f"{self.model_name}.loss_terms: the history uses the names "
                f"{', '.join(sorted(_RESERVED))} itself. Give the term another name."
            )
        loss = self._total(terms)
        if "reconstruction" not in terms:
            terms["reconstruction"] = Term(step.reconstruction_error.mean(), 0.0)
        if "kl" not in terms:
            terms["kl"] = Term(step.kl.mean(), 0.0)
        return ModelOutput(
            loss=loss,
            recon_loss=terms["reconstruction"].value,
            reg_loss=terms["kl"].value,
            recon_x=reconstruction,
            z=z,
            terms=terms,
            logged=step.logged,
            side_losses=step.side_losses,
        )

    def embed(self, inputs: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The posterior means, (rows, latents). Unlike Pythae's, this draws nothing."""
        return self.encoder(inputs, *self._given(conditions, len(inputs))).embedding

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The decoder's output for `z`, (rows, *shape)."""
        return self.decoder(z, *self._given(conditions, len(z))).reconstruction

    def reconstruct(self, inputs: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The decoded posterior means."""
        return self.predict(inputs, conditions).recon_x

    def predict(self, inputs: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        """The posterior means as `embedding`, and their decoding as `recon_x`."""
        z = self.embed(inputs, conditions)
        return ModelOutput(recon_x=self.decode(z, conditions), embedding=z)

    def save(self, dir_path: str | os.PathLike[str]) -> None:
        """Write a Pythae checkpoint. Only networks of your own are pickled, as Pythae does."""
        if storage.network_of(self) is not None:
            storage.save_model(self, Path(dir_path))
        else:
            super().save(os.fspath(dir_path))
            Path(dir_path, storage.NETWORK_FILE).unlink(missing_ok=True)

    @classmethod
    def load_from_folder(cls, dir_path: str | os.PathLike[str]) -> Self:
        """The saved model, in evaluation mode. As in Pythae, pickled networks run their code."""
        folder = Path(dir_path)
        if storage.is_ours(folder):
            return storage.load_as(cls, cls._load_model_config_from_folder(folder), folder)
        return super().load_from_folder(os.fspath(folder)).eval()

    @classmethod
    def _load_custom_encoder_from_folder(cls, dir_path: str) -> Any:
        cls._check_python_version_from_folder(dir_path)
        return storage.unpickle_network(Path(dir_path, "encoder.pkl"))

    @classmethod
    def _load_custom_decoder_from_folder(cls, dir_path: str) -> Any:
        cls._check_python_version_from_folder(dir_path)
        return storage.unpickle_network(Path(dir_path, "decoder.pkl"))

    @classmethod
    def _load_model_config_from_folder(cls, dir_path: str | os.PathLike[str]) -> BaseVAEConfig:
        return storage.read_config(Path(dir_path), storage.config_class(cls, Path(dir_path)))

    def _given(self, conditions: Tensor | None, rows: int) -> tuple[Tensor, ...]:
        """The networks' arguments after the first."""
        if not self.condition_dim:
            return ()
        if conditions is None or conditions.numel() != rows * self.condition_dim:
            found = "none" if conditions is None else f"shape {tuple(conditions.shape)}"
            raise DataError(
                f"{self.model_name} needs conditions of shape ({rows}, {self.condition_dim}), and "
                f"got {found}. For training, pass them as the labels of a Pythae BaseDataset."
            )
        return (conditions.reshape(rows, self.condition_dim).float(),)

    def _averaged(self, terms: dict[str, Term]) -> dict[str, Term]:
        try:
            return {
                name: Term(term.value.mean(), term.weight, term.target) if term.value.ndim else term
                for name, term in terms.items()
            }
        except AttributeError:
            raise PluginError(
                f"{self.model_name}.loss_terms must return a dict of Term(tensor), as in "
                f"{{'kl': Term(step.kl, 4.0)}}, and gave {terms!r:.200}."
            ) from None

    def _total(self, terms: dict[str, Term]) -> Tensor:
        loss = None
        for value, weight, _ in terms.values():
            if isinstance(weight, Tensor):
                value, weight = weight * value, 1.0
            if weight == 0:
                continue
            if loss is None:
                loss = value if weight == 1 else weight * value
            else:
                loss = loss.add(value, alpha=weight)
        if loss is None:
            raise PluginError(f"{self.model_name}.loss_terms gave no term with a weight.")
        return loss

    def _progress_without_our_trainer(self, kwargs: Mapping[str, Any]) -> Progress:
        training = self.training and torch.is_grad_enabled()
        if not training or "epoch" not in kwargs:
            return Progress(training=training)
        # Only Pythae's own trainers give an epoch and no progress.
        refusal = _Refusal(self.model_name)
        if type(self).initialize is not BaseVAE.initialize:
            raise refusal.error()
        return refusal  # type: ignore[return-value]


class _Refusal:
    """Stands for the progress under Pythae's trainers, so that only a loss that needs it fails.

    Schedules, controllers and discriminators all read the progress.
    """

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name

    def error(self) -> TrainingError:
        return TrainingError(
            f"Pythae's own trainers cannot train {self.model_name} correctly: they count no steps, "
            "train no discriminator of ours, and keep the epoch of lowest loss although the loss "
            "changes. Use pythae_bf.TrainingPipeline or pythae_bf.trainers.Trainer, or call "
            "pythae_bf.register_with_pythae() first."
        )

    def __getattr__(self, name: str) -> Any:
        raise self.error()
