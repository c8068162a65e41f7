"""The loggers' callbacks.

Pythae's own write to their library's one active run, and a stack of seeds needs several. So each
subclass opens a run, and hands that to Pythae's code in place of the library.
"""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
from pythae.trainers.training_callbacks import (
    MLFlowCallback,
    TrainingCallback,
    WandbCallback,
    rename_logs,
)

from pythae_bf.api import LoggedSeed

_SECTIONS = ("data", "model", "network", "training")
_LONGEST_GROUP = 128


class TensorBoardCallback(TrainingCallback):
    """Writes each logged value as a scalar, under the name that Pythae's callbacks give it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writer: Any = None

    def on_log(self, training_config: Any, logs: Mapping[str, float], **kwargs: Any) -> None:
        from torch.utils.tensorboard import SummaryWriter

        epoch = kwargs["global_step"]
        if self.writer is None:
            # Epochs that were logged after the last checkpoint are repeated, and replace those.
            self.writer = SummaryWriter(self.folder, purge_step=epoch)
        for tag, value in rename_logs(logs).items():
            self.writer.add_scalar(tag, value, epoch)
        self.writer.flush()  # or a worker that dies would leave a gap before its checkpoint

    def on_train_end(self, training_config: Any, **kwargs: Any) -> None:
        if self.writer is not None:
            self.writer.close()


class MLflowRun(MLFlowCallback):
    """One seed's run, which a training that goes on takes up again."""

    is_initialized = True

    def __init__(self, seed: LoggedSeed, uri: str, experiment: str) -> None:
        super().__init__()
        library: Any = vars(self)["_mlflow"]
        self._mlflow = SimpleNamespace(log_metrics=self._log_metrics)
        self.entities, self.client = library.entities, library.MlflowClient(uri)
        home, note = self.client.get_experiment_by_name(experiment), seed.folder / "mlflow_run.txt"
        self.run = note.read_text(encoding="ascii") if note.is_file() else ""
        try:
            self.client.update_run(self.run, "RUNNING")
        except library.MlflowException:  # there is none yet, or it is in another store
            self.run = self.client.create_run(home.experiment_id, run_name=seed.name).info.run_id
            settings = _settings(seed)
            del settings["training.num_epochs"]  # it may be raised, and a parameter cannot change
            params = [self.entities.Param(_name(k), str(v)) for k, v in settings.items()]
            self.client.log_batch(self.run, params=params)
            note.write_text(self.run, encoding="ascii")
        self.client.set_tag(self.run, "num_epochs", seed.config["training"]["num_epochs"])

    def on_train_end(self, training_config: Any, stopped: bool = False, **kwargs: Any) -> None:
        self.client.set_terminated(self.run, "KILLED" if stopped else "FINISHED")

    def _log_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        now = pd.Timestamp.now("UTC").value // 10**6
        batch = [self.entities.Metric(_name(k), v, now, step) for k, v in metrics.items()]
        self.client.log_batch(self.run, metrics=batch)


class WandbRun(WandbCallback):
    """One stretch of one seed's training."""

    is_initialized = True

    def __init__(self, seed: LoggedSeed, **options: Any) -> None:
        super().__init__()
        library: Any = vars(self)["_wandb"]
        self._wandb = self.run = library.init(
            name=seed.name,
            group=_within_limit(f"{seed.root.name}/{seed.group}".removesuffix("/")),
            dir=seed.root,
            config=_settings(seed),
            reinit="create_new",
            settings=library.Settings(silent=True, console="off"),
            **options,
        )
        self.run.define_metric("*", step_metric="train/global_step")

    def on_train_end(self, training_config: Any, stopped: bool = False, **kwargs: Any) -> None:
        self.run.finish(exit_code=int(stopped))


def _settings(seed: LoggedSeed) -> dict[str, Any]:
    """By dotted key, what says how the seed is trained."""
    return {"seed": seed.seed} | {
        f"{section}.{key}": value
        for section in _SECTIONS
        for key, value in seed.config[section].items()
        if value not in (None, [], {})
    }


def _within_limit(group: str) -> str:
    """A group's name that W&B takes. The hash keeps long names apart that begin alike."""
    if len(group) <= _LONGEST_GROUP:
        return group
    return f"{group[: _LONGEST_GROUP - 9]}-{hashlib.sha256(group.encode()).hexdigest()[:8]}"


def _name(key: str) -> str:
    """MLflow refuses other characters, and a plugin may name its terms freely."""
    return re.sub(r"[^\w./ -]", "_", key)
