"""Fitting in with Pythae: each model's trainer, that trainer's config, and its messages."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pythae import models, trainers
from torch.optim import lr_scheduler

from pythae_bf._utils.options import option_fields
from pythae_bf.api import ModelSpec
from pythae_bf.models import BaseVAE
from pythae_bf.trainers.config import TrainerConfig
from pythae_bf.trainers.loop import TRAINER_LOGGER, Loop
from pythae_bf.trainers.optimizers import make_optimizer
from pythae_bf.trainers.trainer import Trainer

_CONFIGS = {
    Trainer: TrainerConfig,
    trainers.CoupledOptimizerAdversarialTrainer: trainers.CoupledOptimizerAdversarialTrainerConfig,
    trainers.CoupledOptimizerTrainer: trainers.CoupledOptimizerTrainerConfig,
    trainers.AdversarialTrainer: trainers.AdversarialTrainerConfig,
    trainers.BaseTrainer: trainers.BaseTrainerConfig,
}
_TRAINERS = {
    BaseVAE: Trainer,
    models.Adversarial_AE: trainers.AdversarialTrainer,
    models.FactorVAE: trainers.AdversarialTrainer,
    models.RAE_L2: trainers.CoupledOptimizerTrainer,
    models.PIWAE: trainers.CoupledOptimizerTrainer,
    models.VAEGAN: trainers.CoupledOptimizerAdversarialTrainer,
}
_SHARED = (
    "learning_rate",
    "optimizer_cls",
    "optimizer_params",
    "scheduler_cls",
    "scheduler_params",
)
_LENGTHS = ("T_max", "total_steps", "total_iters")


class _FusedOptimizerTrainer(Loop):
    """Pythae's `BaseTrainer`, with the fused form of its optimizer."""

    def set_optimizer(self) -> None:
        config, parameters = self.training_config, list(self.model.parameters())
        self.optimizer = make_optimizer(
            config.optimizer_cls, parameters, config.learning_rate, config.optimizer_params or {}
        )


def trainer_of(spec: ModelSpec) -> tuple[type[Any], type[Any]]:
    """The trainer class and its config class: the spec's own, or those of the model's family."""
    trainer = spec.trainer
    if trainer is None and spec.trainer_config is not None and not issubclass(spec.model, BaseVAE):
        trainer = next(t for t, c in _CONFIGS.items() if issubclass(spec.trainer_config, c))
    if trainer is None:
        family = (t for model, t in _TRAINERS.items() if issubclass(spec.model, model))
        trainer = next(family, trainers.BaseTrainer)
    return trainer, spec.trainer_config or _CONFIGS[_known_base(trainer)]


def with_our_loop(trainer: type[Any]) -> type[Any]:
    """`trainer`, with our epoch loop put in just above the Pythae trainer that it derives from."""
    if issubclass(trainer, Loop):
        return trainer
    base = _known_base(trainer)
    plain = base is trainers.BaseTrainer
    looped = _FusedOptimizerTrainer if plain else type(base.__name__, (Loop, base), {})
    return looped if trainer is base else type(trainer.__name__, (trainer, looped), {})


def part_options(config: type) -> dict[str, str]:
    """Options like `encoder_learning_rate`, each with the shared option that it stands in for."""
    return {
        name: shared
        for name in option_fields(config)
        for shared in _SHARED
        if name.endswith(f"_{shared}")
    }


def spread_options(config: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for `config`, in which each optimizer has the shared options unless given its own.

    Pythae's trainers with several optimizers would ignore `learning_rate`. A scheduler that needs
    the length of training is told it, so that changing `num_epochs` is enough.
    """
    spread = dict(values)
    for name, shared in part_options(config).items():
        # Parameters belong to the class that they were written for.
        own_class = name.endswith("_params") and values.get(name.replace("_params", "_cls"))
        if spread.get(name) is None:
            spread[name] = None if own_class else values.get(shared)
        if spread[name] is None:
            del spread[name]
    epochs = values.get("num_epochs", trainers.BaseTrainerConfig.num_epochs)
    for name in [name for name in spread if name.endswith("scheduler_cls")]:
        scheduler = getattr(lr_scheduler, str(spread[name]), None)
        key = name.replace("_cls", "_params")
        if isinstance(scheduler, type) and isinstance(spread.get(key) or {}, Mapping):
            accepted = inspect.signature(scheduler).parameters
            length = {word: epochs for word in _LENGTHS if word in accepted}
            spread[key] = {**length, **(spread.get(key) or {})}
    return spread


def add_model_settings(model: Any, config: Any) -> None:
    """Give RAE_L2 its penalty, which Pythae applies as weight decay on the decoder."""
    if isinstance(model, models.RAE_L2):
        decay = {"weight_decay": model.model_config.reg_weight}
        config.decoder_optimizer_params = {**(config.decoder_optimizer_params or {}), **decay}


@contextmanager
def quiet_pythae() -> Iterator[None]:
    """Drop Pythae's progress messages, and warnings about its own code that no user can act on."""
    level = TRAINER_LOGGER.level
    TRAINER_LOGGER.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module=r"pythae\.models\.")
            # The same from a Pythae distribution, which torch 2.6 attributes to itself.
            warnings.filterwarnings("ignore", r"<class .pythae\..* does not define `")
            yield
    finally:
        TRAINER_LOGGER.setLevel(level)


def _known_base(trainer: type[Any]) -> type[Any]:
    return next(base for base in _CONFIGS if issubclass(trainer, base))
