"""The base of our models: a VAE whose loss is a set of named terms."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from pythae.models import VAE
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn
from torch.distributions import Distribution

from pythae_bf._utils.hub import download
from pythae_bf.api import Rows
from pythae_bf.errors import CheckpointError, ConfigError, PluginError, TrainingError
from pythae_bf.models import contract, storage
from pythae_bf.models.assembly import default_network, new_networks
from pythae_bf.models.batch import Batch, Units
from pythae_bf.models.config import BaseVAEConfig, decoder_takes_conditions
from pythae_bf.models.contract import call, overrides
from pythae_bf.models.distributions import (
    DiagonalNormal,
    PointMass,
    StandardNormal,
    cellwise,
    draw,
    moments,
)
from pythae_bf.models.falling_beta import further_weight
from pythae_bf.models.observation import ObservationModel, observation_model, scaled
from pythae_bf.models.samplers import BatchSampler
from pythae_bf.models.step import Progress, Step, Term, pythae_likelihood

_RESERVED = frozenset({"epoch", "learning_rate", "loss"})


class BaseVAE(VAE):
    """A Pythae VAE whose subclasses override only what they change.

    A step is `posterior`, `sample`, `prior`, the decoder, `likelihood` and `loss_terms`. Training,
    evaluation, encoding, decoding and generating all go through these methods and `decode`.

    Parameters
    ----------
    model_config : BaseVAEConfig
        The options. It is copied.
    encoder : BaseEncoder, default=None
        If None, built for `model_config.input_dim`: an MLP, or convolutions for images.
    decoder : BaseDecoder, default=None
        Likewise. For flat rows, its output is linear.
    """

    min_batch_size = 1
    """The fewest rows from which the loss can be estimated. Smaller training batches are refused,
    and a short last batch joins the one before."""
    stackable = False
    """Whether several seeds can be trained as one network, under `torch.func.vmap`. Then the loss
    must keep no state and read no tensor's value in Python. A subclass has to say so anew."""
    reads_total_steps = False
    """Whether the loss depends on how many steps are planned, as `progress.ramp` does. A run that
    is extended then warns that a new one would differ."""
    takes_labels = False
    """Whether the model learns from `batch.labels`. A study then needs `data.labels`."""

    def __init__(
        self,
        model_config: BaseVAEConfig,
        encoder: BaseEncoder | None = None,
        decoder: BaseDecoder | None = None,
    ) -> None:
        # Pythae writes to the config that it is given, which the caller may use again.
        config = copy.deepcopy(model_config)
        defaults = encoder is None, decoder is None
        if any(defaults):
            if config.input_dim is None:
                raise ConfigError(
                    f"{type(self).__name__} cannot build its networks without the shape of a row. "
                    "Set input_dim in the config, as in input_dim=(11,), or pass both networks."
                )
            network = default_network(config.input_dim, config.reconstruction_loss)
            encoder, decoder = new_networks(network, config, encoder, decoder)
        super().__init__(config, encoder=encoder, decoder=decoder)
        config.uses_default_encoder, config.uses_default_decoder = defaults
        self.model_name = type(self).__name__
        self.condition_dim = getattr(config, "condition_dim", 0)
        self._observation_model = self.make_observation_model()
        data = getattr(config, "training_data", None)
        self._file_units = data and Units(data.columns)

    @property
    def observation_model(self) -> ObservationModel | None:
        """The likelihoods of the columns, or None where Pythae's own loss serves."""
        return self._observation_model

    def make_observation_model(self) -> ObservationModel | None:
        """Called once by the constructor. By default the config and the columns' types decide."""
        return observation_model(self.model_config)

    def posterior(self, batch: Batch) -> Distribution:
        """q(z | x), with a batch of (rows, latents). By default the encoder's normal distribution.

        Parameters
        ----------
        batch : Batch
            The rows.
        """
        encoded = self.encoder(
            batch.x, *contract.network_arguments(self, batch.conditions, len(batch.x))
        )
        return DiagonalNormal(encoded.embedding, encoded.log_covariance)

    def sample(self, q: Distribution) -> Tensor:
        """The latents that go to the decoder, (rows, latents). By default a reparameterised draw.

        A row's scores are what this gives with its noise taken out, and `generate` calls it on the
        prior.

        Parameters
        ----------
        q : Distribution
            The posterior.
        """
        return draw(q)

    def prior(self, batch: Batch) -> Distribution:
        """p(z), for each row or one for all. By default N(0, I).

        Parameters
        ----------
        batch : Batch
            The rows. When rows are being generated, it holds only their conditions.
        """
        return StandardNormal((len(batch.x), self.latent_dim), batch.x.device)

    def decoder_output(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        """What `likelihood` is given for `z`. By default the output of the decoder network.

        Parameters
        ----------
        z : Tensor of shape (rows, latents)
            Points of the latent space.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """
        if not decoder_takes_conditions(self.model_config):
            return self.decoder(z).reconstruction
        return self.decoder(z, *contract.network_arguments(self, conditions, len(z))).reconstruction

    def likelihood(self, output: Tensor, batch: Batch) -> Distribution:
        """p(x | z). By default as `model.likelihood` and the columns' types say, or as in Pythae.

        A distribution on the whole real line is over `batch.x`, and any other over `batch.target`.

        Parameters
        ----------
        output : Tensor of shape (rows, *shape)
            The decoder's output.
        batch : Batch
            The rows. When latents are being decoded, none of its cells is observed.
        """
        if self.observation_model is not None:
            return self.observation_model(output, batch)
        return pythae_likelihood(output, self.model_config.reconstruction_loss)

    def decode(self, z: Tensor, conditions: Tensor | None = None) -> Tensor:
        """E[x | z] in the model's units, (rows, *shape). An override moves the likelihood with it.

        Parameters
        ----------
        z : Tensor of shape (rows, latents)
            Points of the latent space.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """
        output = call(self, "decoder_output", z, conditions)
        if self.observation_model is None and not overrides(self, "likelihood"):
            return output
        batch = contract.unseen(self, len(z), conditions, output)
        px = call(self, "likelihood", contract.shaped(output, batch), batch)
        return scaled(px.mean, px, self._file_units)

    def batch_sampler(self, rows: Rows) -> BatchSampler | None:
        """What joins each row of a batch, such as `Groups(rows)`. By default nothing does.

        Parameters
        ----------
        rows : Rows
            The training rows, or held-out rows whose loss is to be logged.
        """
        return None

    def loss_terms(self, step: Step) -> dict[str, Term]:
        """The named parts of the loss. `reconstruction` and `kl` are logged even if left out.

        Parameters
        ----------
        step : Step
            The batch, and all that the model has made of it.
        """
        return {"reconstruction": Term(step.reconstruction_error), "kl": Term(step.kl)}

    def initialize(self, rows: Rows) -> None:
        """Set starting values from the data.

        Called once, on the CPU and under the run's seed, before the first step of a fresh training
        and not on resuming. Keep the result in parameters or buffers, so that checkpoints hold it.

        Parameters
        ----------
        rows : Rows
            The training rows.
        """

    def without_weight_decay(self) -> Iterable[nn.Parameter]:
        """The parameters that the optimizer's `weight_decay` is to spare. By default none."""
        return ()

    def needs_training(self) -> bool:
        """False where `initialize` has reached the optimum. One epoch then only logs the loss."""
        return True

    def should_stop(self, history: Sequence[Mapping[str, float]]) -> bool:
        """Whether to end training now.

        Parameters
        ----------
        history : sequence of mappings
            The rows of the history so far, without the test columns.
        """
        return False

    def forward(self, inputs: Mapping[str, Any], **kwargs: Any) -> ModelOutput:
        """The loss of a batch, with Pythae's usual outputs and the averaged `terms`.

        Parameters
        ----------
        inputs : mapping
            It holds `data`, and may hold `observed` and `conditions` (or `labels` for them).
        **kwargs
            What the trainer passes: `progress`, `dataset_size` and `epoch`.
        """
        batch = contract.to_batch(self, inputs)
        q = call(self, "posterior", batch)
        z = call(self, "sample", q)
        px = contract.likelihood_at(self, z, batch)
        reconstruction = scaled(px.mean, px, self._file_units)
        step = Step(
            batch.x,
            batch.observed,
            batch.conditions,
            *moments(q, z),
            z=z,
            reconstruction=reconstruction,
            progress=self.progress_in(kwargs),
            dataset_size=kwargs.get("dataset_size", len(batch.x)),
            reconstruction_loss=self.model_config.reconstruction_loss,
            batch=batch,
            q=q,
            prior=call(self, "prior", batch),
            px=px,
        )
        terms = self._averaged(self.loss_terms(step))
        if not _RESERVED.isdisjoint(terms):
            raise PluginError(
                f"{self.model_name}.loss_terms: the names {', '.join(sorted(_RESERVED))} are "
                "reserved for the training history. Give the term another name."
            )
        if levels := getattr(self.model_config, "falling_beta", None):
            terms["falling_kl"] = Term(step.kl.mean(), further_weight(levels, step.progress))
        loss = self.total_loss(terms)
        if "reconstruction" not in terms:
            terms["reconstruction"] = Term(step.reconstruction_error.mean(), 0.0)
        if "kl" not in terms:
            terms["kl"] = Term(step.kl.mean(), 0.0)
        kl = terms["kl"].value
        if isinstance(cellwise(q), PointMass) and not kl.requires_grad:
            del terms["kl"]  # A column of zeros would read as a collapse.
        return ModelOutput(
            loss=loss,
            recon_loss=terms["reconstruction"].value,
            reg_loss=kl,
            recon_x=reconstruction,
            z=z,
            terms=terms,
            logged=step.logged,
            side_losses=step.side_losses,
        )

    def embed(self, inputs: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The rows' scores, (rows, latents): their posterior means. Nothing is drawn.

        Parameters
        ----------
        inputs : Tensor of shape (rows, *shape)
            Rows in the model's units.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """
        batch = contract.to_batch(self, {"data": inputs, "conditions": conditions})
        return contract.scores(self, call(self, "posterior", batch))

    def reconstruct(self, inputs: Tensor, conditions: Tensor | None = None) -> Tensor:
        """The decoded scores of rows.

        Parameters
        ----------
        inputs : Tensor of shape (rows, *shape)
            Rows in the model's units.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """
        return self.predict(inputs, conditions).recon_x

    def predict(self, inputs: Tensor, conditions: Tensor | None = None) -> ModelOutput:
        """The scores of rows as `embedding`, and their decoding as `recon_x`.

        Parameters
        ----------
        inputs : Tensor of shape (rows, *shape)
            Rows in the model's units.
        conditions : Tensor of shape (rows, condition_dim), default=None
            For a conditional model.
        """
        z = self.embed(inputs, conditions)
        return ModelOutput(recon_x=call(self, "decode", z, conditions), embedding=z)

    def interpolate(
        self, starting_inputs: Tensor, ending_inputs: Tensor, granularity: int = 10
    ) -> Tensor:
        """Decoded straight lines between draws for two sets of rows, (rows, granularity, *shape).

        Parameters
        ----------
        starting_inputs, ending_inputs : Tensor of shape (rows, *shape)
            Rows in the model's units.
        granularity : int, default=10
            How many points each line has.
        """
        start, end = (self({"data": x}).z[:, None] for x in (starting_inputs, ending_inputs))
        z = start.lerp(end, torch.linspace(0, 1, granularity, device=start.device)[:, None])
        decoded = call(self, "decode", z.flatten(0, 1), None)
        return decoded.reshape(len(z), granularity, *starting_inputs.shape[1:])

    def save(self, dir_path: str | os.PathLike[str]) -> None:
        """Write a Pythae checkpoint. Only networks of your own are pickled, as Pythae does.

        Parameters
        ----------
        dir_path : path
            The folder.
        """
        if storage.network_of(self) is not None:
            storage.save_model(self, Path(dir_path))
        else:
            super().save(os.fspath(dir_path))
            Path(dir_path, storage.NETWORK_FILE).unlink(missing_ok=True)

    def push_to_hf_hub(self, hf_hub_path: str, private: bool = True) -> None:
        """Put the model on the Hugging Face Hub. A README.md that is there already is kept.

        Parameters
        ----------
        hf_hub_path : str
            The repository, as ``owner/name``. It is created if need be.
        private : bool, default=True
            Whether a new repository is private. One that exists stays as it is.
        """
        storage.push_to_hf_hub(self, hf_hub_path, private)

    @classmethod
    def load_from_folder(cls, dir_path: str | os.PathLike[str]) -> Self:
        """The saved model, in evaluation mode. As in Pythae, pickled networks run their code.

        Parameters
        ----------
        dir_path : path
            The folder.
        """
        folder = Path(dir_path)
        if storage.is_ours(folder):
            return storage.load_as(cls, cls._load_model_config_from_folder(folder), folder)
        return super().load_from_folder(os.fspath(folder)).eval()

    @classmethod
    def load_from_hf_hub(cls, hf_hub_path: str, allow_pickle: bool = False) -> Self:
        """The model that `push_to_hf_hub` has put on the Hugging Face Hub.

        Parameters
        ----------
        hf_hub_path : str
            Its id, as ``owner/name`` or ``owner/name@revision``.
        allow_pickle : bool, default=False
            Whether pickled networks may be loaded, which runs the code in them.
        """
        folder = download(hf_hub_path)
        if not (allow_pickle or storage.is_ours(folder)) and any(folder.glob("*.pkl")):
            raise CheckpointError(
                f"{hf_hub_path} has pickled networks, and loading a pickle runs the code in it. "
                "If you trust where it came from, pass allow_pickle=True."
            )
        return cls.load_from_folder(folder)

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

    def total_loss(self, terms: dict[str, Term]) -> Tensor:
        """The sum of `weight * value`, for a model that has a `forward` of its own.

        Parameters
        ----------
        terms : dict of str to Term
            With scalar values.
        """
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

    def progress_in(self, kwargs: Mapping[str, Any]) -> Progress:
        """How far training has come, whichever trainer calls `forward`, or if none does.

        Parameters
        ----------
        kwargs : mapping
            The keywords that `forward` was given.
        """
        if kwargs.get("progress"):
            return kwargs["progress"]
        training = self.training and torch.is_grad_enabled()
        if not training or "epoch" not in kwargs:
            return Progress(training=training)
        # Only Pythae's own trainers give an epoch and no progress.
        refusal = _Refusal(self.model_name)
        if type(self).initialize is not BaseVAE.initialize or overrides(self, "batch_sampler"):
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
            f"Pythae's own trainers cannot train {self.model_name} correctly: they do not count "
            "steps or train its discriminator, and they keep the epoch of lowest loss even though "
            "the loss function changes during training. Use pythae_bf.TrainingPipeline or "
            "pythae_bf.trainers.Trainer, or call pythae_bf.register_with_pythae() first."
        )

    def __getattr__(self, name: str) -> Any:
        raise self.error()
