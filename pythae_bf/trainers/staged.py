"""The trainer of `StagedVAE`."""

from typing import Any

from pythae_bf.trainers.dataloader import RowsDataset, rows_of
from pythae_bf.trainers.trainer import Trainer


class StagedTrainer(Trainer):
    """Condenses the images once, and lets the learning rate fall at the end of each stage."""

    def _start(self) -> None:
        super()._start()
        self._condensed = {
            id(dataset): RowsDataset(self.model.condensed(rows_of(dataset, conditional=False)))
            for dataset in (self.train_dataset, self.eval_dataset, self.test_dataset)
            if dataset is not None
        }
        self.train_loader.dataset = self._condensed[id(self.train_dataset)]

    def _evaluate(self, dataset: Any, epoch: int) -> dict[str, float]:
        return super()._evaluate(self._condensed.get(id(dataset), dataset), epoch)

    def _optimizers_step(self, model_output: Any = None) -> None:
        # Put back afterwards, since a scheduler goes on from the rate that it finds.
        rates = [(group, group["lr"]) for group in self.optimizer.param_groups]
        for group, rate in rates:
            group["lr"] = rate * model_output.pace
        super()._optimizers_step(model_output)
        for group, rate in rates:
            group["lr"] = rate
