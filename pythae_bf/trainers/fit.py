"""Training the seeds of a study into their folders."""

import copy
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pythae.trainers.training_callbacks import TrainingCallback

from pythae_bf._utils.rng import derive, private_rng
from pythae_bf.api import Rows
from pythae_bf.errors import TrainingError
from pythae_bf.trainers.checkpointing import is_finished
from pythae_bf.trainers.dataloader import RowsDataset
from pythae_bf.trainers.device import resolve_device
from pythae_bf.trainers.ensemble.training import EnsembleMember, train_ensemble
from pythae_bf.trainers.pythae_compat import (
    add_model_settings,
    quiet_pythae,
    trainer_of,
    with_our_loop,
)
from pythae_bf.trainers.recipe import Recipe


@dataclass(frozen=True)
class Fit:
    """One seed to train into `folder`.

    `test` is only logged; schedulers and stopping rules may read `validation`. `on_epoch` gets
    the epochs done and the epochs planned. `callbacks` are Pythae's, and `monitor` is the loop's.
    """

    train: Rows
    test: Rows | None
    seed: int
    folder: Path
    validation: Rows | None = None
    on_epoch: Callable[[int, int], None] | None = None
    callbacks: Sequence[Any] = ()
    monitor: Callable[[Any, int], dict[str, float]] | None = None


def fit(recipe: Recipe, one: Fit, device: str = "cpu") -> None:
    """Train silently, going on from whatever the folder holds, and leave a checkpoint there.

    The global random generators are left as they were.
    """
    if is_finished(one.folder):
        return
    with private_rng(derive(one.seed)), quiet_pythae():
        epochs = _Epochs(one.on_epoch)
        trainer = _trainer(recipe, one, device, epochs)
        trainer.train()
        if not is_finished(one.folder):
            # A plugin's trainer ran a loop of its own, so its logs are all the history there is.
            trainer.history, trainer.keeps_state = epochs.history, False
            trainer.finish()


def fit_in_memory(recipe: Recipe, train: Rows, seed: int) -> Any:
    """The model that `fit` would leave in a folder, with no file read or written."""
    with private_rng(derive(seed)), quiet_pythae():
        one = Fit(train, None, seed, Path())
        trainer = _trainer(recipe, one, "cpu", _Epochs(None), _InMemory)
        trainer.folder = None
        trainer.train()
    return trainer.model.eval()


def fit_stack(
    recipe: Recipe, fits: Sequence[Fit], device: str = "cpu"
) -> list[TrainingError | None]:
    """`fit` for several seeds of a `stackable` recipe at once. Returns each one's failure.

    All need the same number of rows. Keep those that have finished in the list, since a seed's
    place in it affects its rounding.
    """
    with private_rng(0), quiet_pythae():
        members = {
            index: _trainer(recipe, one, device, _Epochs(one.on_epoch), EnsembleMember)
            for index, one in enumerate(fits)
            if not is_finished(one.folder)
        }
        train_ensemble(members, len(fits))
    return [members[index].failure if index in members else None for index in range(len(fits))]


def _trainer(recipe: Recipe, one: Fit, device: str, epochs: "_Epochs", *mixins: type) -> Any:
    device = resolve_device(device)
    model = recipe.build(one.train, one.seed)
    config = copy.deepcopy(recipe.trainer_config)
    # Seeds are independent, whatever a launcher has put in the environment.
    config.world_size = config.rank = config.local_rank = -1
    config.seed, config.no_cuda, config.output_dir = one.seed % 2**32, device != "cuda", "."
    add_model_settings(model, config)
    looped = with_our_loop(trainer_of(recipe.spec)[0])
    trainer = (type(looped.__name__, (*mixins, looped), {}) if mixins else looped)(
        model=model,
        train_dataset=RowsDataset(one.train),
        eval_dataset=_dataset(one.validation),
        training_config=config,
        callbacks=[*one.callbacks, epochs],
    )
    trainer.folder, trainer.device, trainer.quiet = Path(one.folder), device, True
    trainer.test_dataset, trainer.registered_name = _dataset(one.test), recipe.spec.name
    trainer.keeps_state, trainer.monitor = True, one.monitor
    return trainer


def _dataset(rows: Rows | None) -> RowsDataset | None:
    return RowsDataset(rows) if rows is not None and len(rows) else None


class _InMemory:
    """Turns each of a trainer's writes into the check of the weights that it starts with."""

    _require_finite_weights: Callable[[], None]

    def finish(self) -> None:
        self._require_finite_weights()

    _save_latest = finish

    def _set_output_dir(self) -> None:
        self.training_dir = os.devnull


class _Epochs(TrainingCallback):
    def __init__(self, report: Callable[[int, int], None] | None) -> None:
        self.report = report
        self.history: list[dict[str, float]] = []

    def on_log(self, training_config: Any, logs: Any, **kwargs: Any) -> None:
        epoch = kwargs.get("global_step", len(self.history) + 1)
        self.history.append({"epoch": epoch, "loss": logs.get("train_epoch_loss", math.nan)})
        if self.report is not None:
            self.report(epoch, training_config.num_epochs)
