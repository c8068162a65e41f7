"""The trainer of `StagedVAE`."""

from typing import Any

from pythae_bf.trainers import RowsDataset, Trainer, rows_of


class StagedTrainer(Trainer):
    """Condenses the images once, and lets the learning rate fall at the end of each stage."""

    eval_dataset: Any

    def train_step(self, epoch: int) -> float:
        # Not sooner, since a training that resumes has only now got its weights back.
        if self.train_loader.dataset is self.train_dataset:
            conditional = bool(self.model.condition_dim)
            self.train_loader.dataset, self.eval_dataset, self.test_dataset = (
                dataset and RowsDataset(self.model.condensed(rows_of(dataset, conditional)))
                for dataset in (self.train_dataset, self.eval_dataset, self.test_dataset)
            )
        return super().train_step(epoch)

    def _optimizers_step(self, model_output: Any = None) -> None:
        # Put back afterwards, since a scheduler goes on from the rate that it finds.
        rates = [(group, group["lr"]) for group in self.optimizer.param_groups]
        for group, rate in rates:
            group["lr"] = rate * model_output.pace
        super()._optimizers_step(model_output)
        for group, rate in rates:
            group["lr"] = rate
