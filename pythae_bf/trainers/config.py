"""The options of our trainer."""

from pydantic import ConfigDict, PositiveInt
from pydantic.dataclasses import dataclass
from pythae.trainers import BaseTrainerConfig

HIDDEN_TRAINING_OPTIONS = (
    "output_dir",
    "seed",
    "no_cuda",
    "steps_saving",
    "steps_predict",
    "keep_best_on_train",
    "train_dataloader_num_workers",
    "eval_dataloader_num_workers",
    "world_size",
    "local_rank",
    "rank",
    "dist_backend",
    "master_addr",
    "master_port",
)
"""Pythae's options that a study sets itself, or has no use for."""


@dataclass(config=ConfigDict(extra="forbid"))
class TrainerConfig(BaseTrainerConfig):
    """Pythae's training options and one more. `Trainer` takes a plain `BaseTrainerConfig` too."""

    max_steps_per_epoch: PositiveInt | None = None
    """For large data: each epoch then takes a fresh random sample of at most this many batches,
    and evaluates at most as many rows."""
