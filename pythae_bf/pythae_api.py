"""Pythae's `AutoModel` and `TrainingPipeline`, for registered models as well as its own."""

import copy
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pythae import models, pipelines
from pythae.data.preprocessors import DataProcessor
from pythae.models.auto_model import AutoConfig
from pythae.models.base.base_utils import CPU_Unpickler
from pythae.trainers import BaseTrainer, BaseTrainerConfig

from pythae_bf import registry
from pythae_bf._utils.hub import download
from pythae_bf._utils.options import option_fields
from pythae_bf.api import ModelSpec
from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.checkpoints.loading import FLOWS
from pythae_bf.errors import ConfigError, DataError
from pythae_bf.models import BaseVAE, storage
from pythae_bf.trainers.pythae_compat import (
    add_model_settings,
    part_options,
    spread_options,
    trainer_of,
)

_FLOW_CONFIGS = [f"{flow}Config" for flow in FLOWS]
_pythae_load = models.AutoModel.load_from_folder
_pythae_from_hub = models.AutoModel.load_from_hf_hub
_pythae_config = AutoConfig.from_json_file


class AutoModel(models.AutoModel):
    """Loads a checkpoint of any stock or registered model."""

    @classmethod
    def load_from_folder(cls, dir_path: str | os.PathLike[str], trust_pickle: bool = False) -> Any:
        """The saved model, on the CPU.

        Parameters
        ----------
        dir_path : path-like
            A model folder.
        trust_pickle : bool, default=False
            Whether pickled networks may be loaded, which runs the code in them.
        """
        if _config_name(Path(dir_path, storage.CONFIG_FILE)) in _FLOW_CONFIGS:
            return _pythae_load(os.fspath(dir_path))
        return load_checkpoint(dir_path, trust_pickle=trust_pickle)

    @classmethod
    def load_from_hf_hub(cls, hf_hub_path: str, allow_pickle: bool = False) -> Any:
        """A model from the Hugging Face Hub, on the CPU.

        Parameters
        ----------
        hf_hub_path : str
            Its id, as ``owner/name`` or ``owner/name@revision``.
        allow_pickle : bool, default=False
            Whether pickled networks may be loaded, which runs the code in them.
        """
        return cls.load_from_folder(download(hf_hub_path), trust_pickle=allow_pickle)


class TrainingPipeline(pipelines.TrainingPipeline):
    """Trains any stock or registered model with the trainer that it needs.

    Parameters
    ----------
    model : pythae.models.BaseAE
        The model, which is trained in place.
    training_config : BaseTrainerConfig, default=None
        A plain `BaseTrainerConfig` always serves: each optimizer then gets its `learning_rate`.
    """

    def __init__(self, model: Any, training_config: BaseTrainerConfig | None = None) -> None:
        self.data_processor = DataProcessor()
        self.model = model
        self.training_config = _trainer_for(model, training_config or BaseTrainerConfig())[1]

    def __call__(self, train_data: Any, eval_data: Any = None, callbacks: Any = None) -> None:
        """Train the model. Afterwards, see `trainer`.

        Parameters
        ----------
        train_data : array, Tensor or Pythae dataset
            The rows to train on.
        eval_data : array, Tensor or Pythae dataset, default=None
            The rows to evaluate after each epoch.
        callbacks : list of TrainingCallback, default=None
            Pythae's callbacks.
        """
        trainer, config = _trainer_for(self.model, self.training_config)
        self.trainer = trainer(
            model=self.model,
            train_dataset=_dataset(self, train_data),
            eval_dataset=None if eval_data is None else _dataset(self, eval_data),
            training_config=config,
            callbacks=callbacks,
        )
        self.trainer.train()


def register_with_pythae() -> None:
    """Teach Pythae's own `AutoModel` and `TrainingPipeline` every registered model.

    This holds for the rest of the process, also for models that are registered later. Pythae's
    `AutoModel` still runs pickled networks unasked, as it always has.
    """
    models.AutoModel.load_from_folder = staticmethod(_load_as_pythae)
    models.AutoModel.load_from_hf_hub = staticmethod(_from_hub_as_pythae)
    AutoConfig.from_json_file = staticmethod(_config_as_pythae)
    CPU_Unpickler.find_class = storage.NetworkUnpickler.find_class
    pipelines.TrainingPipeline.__init__ = TrainingPipeline.__init__
    pipelines.TrainingPipeline.__call__ = TrainingPipeline.__call__


def _load_as_pythae(dir_path: str | os.PathLike[str]) -> Any:
    folder = Path(dir_path)
    if storage.is_ours(folder) or _added_config(folder / storage.CONFIG_FILE):
        return load_checkpoint(folder, trust_pickle=True)
    return _pythae_load(dir_path)


def _from_hub_as_pythae(hf_hub_path: str, allow_pickle: bool = False) -> Any:
    folder = download(hf_hub_path)
    if storage.is_ours(folder) or _added_config(folder / storage.CONFIG_FILE):
        return load_checkpoint(folder, trust_pickle=allow_pickle)
    return _pythae_from_hub(hf_hub_path, allow_pickle)


def _config_as_pythae(json_path: str | os.PathLike[str]) -> Any:
    config = _added_config(Path(json_path))
    return _pythae_config(json_path) if config is None else config.from_json_file(json_path)


def _added_config(file: Path) -> Any:
    """The registered config class that `file` names, unless that is one of Pythae's."""
    name = _config_name(file)
    configs = (entry.item.config for entry in registry.entries("model").values())
    return next((c for c in configs if c.__name__ == name and name not in models.__all__), None)


def _config_name(file: Path) -> object:
    try:
        return json.loads(file.read_bytes())["name"]
    except (OSError, KeyError, TypeError, ValueError):
        return None  # The loader that is tried next words the error.


def _trainer_for(model: Any, given: BaseTrainerConfig) -> tuple[type[Any], Any]:
    """The model's trainer, and a copy of `given` in the form that this trainer reads."""
    if not isinstance(given, BaseTrainerConfig):
        problem = f"expected a BaseTrainerConfig, found {given!r:.200}."
        raise ConfigError(problem, path="training_config")
    spec = next(iter(registry.specs_of(type(model))), None)
    spec = replace(spec or ModelSpec(type(model), type(model.model_config)), model=type(model))
    trainer, wanted = trainer_of(spec)
    if trainer is BaseTrainer and spec.trainer_config is None:
        # As in Pythae, the config may choose the trainer of a model that is not known to need one.
        trainer, wanted = trainer_of(replace(spec, trainer_config=type(given)))
    if isinstance(given, wanted):
        config = copy.deepcopy(given)
    elif unread := set(option_fields(type(given))) - set(option_fields(wanted)):
        raise ConfigError(
            f"{type(model).__name__} is trained by {trainer.__name__}, which would ignore options "
            f"such as {min(unread)} in this {type(given).__name__}. Pass a {wanted.__name__} or a "
            "plain BaseTrainerConfig."
        )
    else:
        values = {name: getattr(given, name) for name in option_fields(type(given))}
        config = wanted(**(spread_options(wanted, values) if part_options(wanted) else values))
    add_model_settings(model, config)
    return trainer, config


def _dataset(pipeline: TrainingPipeline, data: Any) -> Any:
    if isinstance(data, np.ndarray | torch.Tensor):
        if isinstance(pipeline.model, BaseVAE) and pipeline.model.condition_dim:
            raise DataError(
                f"{pipeline.model.model_name} needs conditions, and an array has none. Pass "
                "pythae.data.datasets.BaseDataset(data, conditions)."
            )
        data = pipeline.data_processor.to_dataset(pipeline.data_processor.process_data(data))
    pipeline._check_dataset(data)
    return data
