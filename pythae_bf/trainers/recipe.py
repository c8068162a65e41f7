"""Everything that says what to train, apart from the data and the seed."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from pythae.models import MSSSIM_VAE, VAE, BaseAEConfig, BetaVAE
from pythae.trainers import BaseTrainerConfig
from threadpoolctl import threadpool_limits

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf._utils.rng import derive, private_rng
from pythae_bf.api import Columns, ModelSpec, Network, Rows
from pythae_bf.errors import ConfigError, DataError, TrainingError, UserError
from pythae_bf.models import BaseVAE, Progress, TrainingData, assembly, contract
from pythae_bf.models.config import decoder_takes_conditions, takes_likelihoods
from pythae_bf.models.contract import call, overrides
from pythae_bf.models.observation import scaled
from pythae_bf.nn import MLPNetwork
from pythae_bf.nn.parts import start_at_mean
from pythae_bf.notices import Notice, advise
from pythae_bf.trainers.dataloader import RowsDataset, batches_for
from pythae_bf.trainers.pythae_compat import quiet_pythae, spread_options, trainer_of
from pythae_bf.trainers.trainer import require_batch

_TRIAL_ROWS = 8
_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class Recipe:
    """A model with its config, its network and its trainer's config."""

    spec: ModelSpec
    model_config: BaseAEConfig
    network: Network
    trainer_config: BaseTrainerConfig

    @staticmethod
    def of(
        spec: ModelSpec, model: Mapping[str, Any], network: Network, training: Mapping[str, Any]
    ) -> "Recipe":
        """Build both configs from checked `model` and `training` sections."""
        config_class = trainer_of(spec)[1]
        with private_rng(0):  # Pythae's config tries its optimizer out on a random layer
            trainer_config = config_class(**spread_options(config_class, training))
        return Recipe(spec, spec.config(**model), network, trainer_config)

    @property
    def masks_missing(self) -> bool:
        """Whether missing cells are left out of the loss. If not, their filled values count."""
        return issubclass(self.spec.model, BaseVAE)

    @property
    def stackable(self) -> bool:
        """Whether several seeds can be trained as one network."""
        model = self.spec.model
        # Torch's cross-entropy raises on NaN, so one seed that diverged would stop them all.
        stock = model in (VAE, BetaVAE) and self.model_config.reconstruction_loss != "bce"
        return (
            (stock or vars(model).get("stackable", False))
            and type(self.network) is MLPNetwork
            and self.spec.trainer is None
            and self.spec.trainer_config is None
            and not self.trainer_config.amp
        )

    def model_config_for(self, rows: Rows) -> BaseAEConfig:
        """A copy of the model's config, with the sizes of `rows`."""
        self._check_conditions(rows)
        self._check_labels(rows)
        # Not `dataclasses.replace`: some of Pythae's defaults would fail their own validation.
        values = {
            name: getattr(self.model_config, name)
            for name, field in option_fields(self.spec.config).items()
            if getattr(self.model_config, name) is not field.default
        }
        if rows.conditions is not None:
            values["condition_dim"] = rows.conditions.shape[1]
        if self._needs_training_data(rows):
            # Measured once, so that resampled and shuffled rows get a model of the same build.
            measured = values.get("training_data") or TrainingData.of(rows)
            values["training_data"] = replace(measured, rows=len(rows))
        return self.spec.config(**values | {"input_dim": rows.shape})

    def build(self, rows: Rows, seed: int) -> Any:
        """An untrained model for `rows`, whose weights follow from `seed`."""
        with private_rng(derive(seed)), quiet_pythae():
            try:
                model = assembly.assemble(
                    self.spec.model, self.model_config_for(rows), self.network
                )
            except AssertionError as error:
                problem = f"{self.spec.name} refuses its options. {error}"
                raise ConfigError(problem, path="model") from None
        if rows.is_image:
            start_at_mean(model.decoder, _sample(rows).data.mean(dim=0))
        return model

    def shared_over(self, rows: Rows) -> Self:
        """With the options that the model settles once, on all training `rows`."""
        capabilities = registry.capabilities_of(self.spec)
        if "shared_options" not in capabilities.offered():
            return self
        model = copy.copy(self.model_config)
        with private_rng(0), threadpool_limits(1):  # More threads would change the last digits.
            vars(model).update(capabilities.shared_options(self.build(rows, seed=0), rows))
        return replace(self, model_config=model)

    def feature_types(self, columns: Columns) -> tuple[str, ...] | None:
        """Each feature's type as the model takes it, or None if it takes all as continuous."""
        own = registry.capabilities_of(self.spec).feature_types(self.model_config, columns)
        typed = takes_likelihoods(self.spec.config) and {*columns.types} != {"continuous"}
        return columns.types if own is None and typed else own

    def check(self, train: Rows) -> None:
        """Raise a `UserError` that says why, if the model cannot be trained on `train`."""
        name = self.spec.name
        if len(train) < 2:
            raise DataError(f"Training needs at least 2 rows, and there are {len(train)}.")
        if issubclass(self.spec.model, MSSSIM_VAE) and not train.is_image:
            raise DataError(
                f"{name} compares the structure of images, and cannot take a table. "
                "Choose another model, such as BetaVAE."
            )
        model = self.build(train, seed=0)
        size = self.trainer_config.per_device_train_batch_size
        if isinstance(model, BaseVAE):
            require_batch(model, size, len(train))
        trial = max(_TRIAL_ROWS, getattr(model, "min_batch_size", 1))
        batch = next(iter(batches_for(model, RowsDataset(train), min(size, trial), seed=0)))
        with private_rng(0), quiet_pythae():
            try:
                self._check_range(model, train)
                model.train()(batch, epoch=1, dataset_size=len(train), **_progress(model))
                if isinstance(model, BaseVAE):
                    contract.require_one_mean(model.eval(), contract.to_batch(model, batch))
                    contract.require_gradients(model, contract.to_batch(model, batch))
            except UserError:
                raise
            except Exception as error:
                raise TrainingError(
                    f"{name} on the network {self.network.name!r} fails on a batch of shape "
                    f"{tuple(batch.data.shape)}: {type(error).__name__}: {error}. Check the "
                    "model's options and the batch size, or choose another model or network."
                ) from error

    def _needs_training_data(self, rows: Rows) -> bool:
        if "training_data" not in option_fields(self.spec.config):
            return False
        chosen = takes_likelihoods(self.spec.config) and self.model_config.likelihood is not None
        types = self.feature_types(rows.columns or Columns.unscaled(rows.features))
        by_itself = registry.capabilities_of(self.spec).measures_columns(self.model_config)
        return self.spec.reads_training_data or chosen or (types is not None and not by_itself)

    def _check_labels(self, rows: Rows) -> None:
        if getattr(self.spec.model, "takes_labels", False) and rows.labels is None:
            cure = advise("Name their columns with {}.", labels=None)
            notice = Notice(f"{self.spec.name} learns from labels.", cure)
            raise ConfigError(notice, path="data.labels")

    def _check_conditions(self, rows: Rows) -> None:
        field = option_fields(self.spec.config).get("condition_dim")
        if rows.conditions is not None and field is None:
            raise ConfigError(
                f"{self.spec.name} takes no conditions. Use the default model or BfCVAE, "
                "or leave data.conditions out.",
                path="data.conditions",
            )
        if rows.conditions is None and field is not None and field.default != 0:
            raise ConfigError(
                f"{self.spec.name} needs conditions. Name their columns in "
                "data.conditions, or use a model without conditions, such as BfVAE.",
                path="model.name",
            )

    @torch.no_grad()
    def _check_range(self, model: Any, train: Rows) -> None:
        """Refuse a decoder or a loss that is confined to [0, 1] when the data is not."""
        batch = _sample(train)
        low, high = float(batch.data.min()), float(batch.data.max())
        conditional = train.conditions is not None and decoder_takes_conditions(model.model_config)
        given = [batch.conditions[:1].expand(_TRIAL_ROWS, -1)] if conditional else []
        far = 1e3 * torch.randn(_TRIAL_ROWS, model.latent_dim)
        decoded = model.eval().decoder(far, *given).reconstruction
        squashed = bool(decoded.min() >= 0 and decoded.max() <= 1)
        bce = getattr(model.model_config, "reconstruction_loss", "") == "bce"
        outside = f"the data runs from {low:.3g} to {high:.3g}" if low < 0 or high > 1 else ""
        if bce and outside:
            raise DataError(
                f"model.reconstruction_loss: 'bce' needs values from 0 to 1, and {outside}. "
                "Use 'mse', or scale the data to that range and set data.standardize to false."
            )
        if bce and not squashed:
            raise ConfigError(
                "'bce' needs a decoder whose output lies from 0 to 1. "
                "Set network.output to sigmoid.",
                path="model.reconstruction_loss",
            )
        blocks = getattr(model, "observation_model", None)
        free = blocks is not None and not blocks.gaussian
        if squashed and (free or _out_of_reach(model, batch, decoded)):
            raise ConfigError(
                "these likelihoods need a decoder whose output can be any number, and this one "
                "gives values from 0 to 1. Set it to linear.",
                path="network.output",
            )
        if squashed and outside:
            raise DataError(
                f"The decoder of the network {self.network.name!r} gives values from 0 to 1, and "
                f"{outside}. Set network.output to linear, or scale the data to that range."
            )


def _out_of_reach(model: Any, sample: Any, output: torch.Tensor) -> bool:
    """Whether a model's own likelihood stays far from the data for outputs from 0 to 1."""
    if not isinstance(model, BaseVAE) or not overrides(model, "likelihood"):
        return False
    if overrides(model, "decode") or overrides(model, "decoder_output"):
        return False
    batch = contract.to_batch(model, {key: part[:2] for key, part in sample.items()})
    ends = torch.stack([torch.full_like(output[0], end) for end in (1e-4, 1 - 1e-4)])
    px = call(model, "likelihood", contract.shaped(ends, batch), batch)
    reach, (low, high) = scaled(px.mean, px, model._file_units), sample.data.aminmax()
    return bool(max(reach.min() - low, high - reach.max()) > (high - low) / 3)


def _sample(rows: Rows) -> Any:
    """A batch of evenly spaced rows."""
    spaced = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_ROWS)).astype(int)
    return RowsDataset(rows)[spaced]


def _progress(model: Any) -> dict[str, Any]:
    return {"progress": Progress(0, 1, training=True)} if isinstance(model, BaseVAE) else {}
