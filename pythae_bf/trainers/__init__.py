"""Training: our subclass of Pythae's trainer, and one seed of a study from its recipe."""

from pythae_bf.trainers.config import TrainerConfig
from pythae_bf.trainers.dataloader import RowsDataset, rows_of
from pythae_bf.trainers.trainer import Trainer

__all__ = ["RowsDataset", "Trainer", "TrainerConfig", "rows_of"]
