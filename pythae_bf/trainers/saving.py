"""What a trainer writes: its checkpoints, and its final model."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
from pythae.trainers import BaseTrainer

from pythae_bf._utils.files import PARTIAL_SUFFIX, write_atomic, write_csv
from pythae_bf.errors import TrainingError
from pythae_bf.models import storage
from pythae_bf.trainers.metrics import Tally
from pythae_bf.trainers.state import STATE_FILE, save_state

FINISHED_FILE = "training_config.json"
"""Written last, so it marks a finished training."""


def is_finished(folder: Path) -> bool:
    """Whether `folder` holds a training that ran to its end."""
    return Path(folder, FINISHED_FILE).is_file()


class Saving(BaseTrainer):
    """The part of `Loop` that writes files, and never weights that have stopped being finite."""

    folder: Path | None = None
    """Where checkpoints and the final model go. By default, they go under `output_dir`."""
    registered_name: str | None = None

    device: str
    history: list[dict[str, float]]
    tally: Tally

    def finish(self) -> None:
        """Write the final model, and mark the folder as finished."""
        self.model.eval()
        self._require_finite_weights()
        if self.is_main_process:
            final = self.folder or Path(self.training_dir, "final_model")
            self._save_model_and_history(final)
            config = json.dumps(self.training_config.to_dict(), default=repr)
            write_atomic(final / FINISHED_FILE, config)
            for leftover in [final / STATE_FILE, *final.glob(f".*{PARTIAL_SUFFIX}")]:
                leftover.unlink(missing_ok=True)
            if self.folder is None:
                shutil.rmtree(self._latest, ignore_errors=True)
            self.callback_handler.on_save(self.training_config)

    @property
    def steps_taken(self) -> int:
        return len(self.history) * len(self.train_loader) + self.train_loader.position

    def save_model(self, model: Any, dir_path: str) -> None:
        """Called by a subclass whose `train` is all its own, with the model that it has chosen."""
        if self.folder is None:
            super().save_model(model, dir_path)
        else:
            self.model = model

    def save_checkpoint(self, model: Any, dir_path: str, epoch: int) -> None:
        folder = Path(dir_path, f"checkpoint_epoch_{epoch}")
        save_state(self, folder / STATE_FILE)
        self._save_model_and_history(folder)

    def _save_latest(self) -> None:
        self._require_finite_weights()
        if self.is_main_process:
            save_state(self, self._latest / STATE_FILE)
            self._save_model_and_history(self._latest)

    def _save_model_and_history(self, folder: Path) -> None:
        if storage.network_of(self.model) is None:
            self.model.save(str(folder))
        else:
            storage.save_model(self.model, folder, self.registered_name)
        if self.history:
            write_csv(folder / "history.csv", pd.DataFrame(self.history), index=False)

    @property
    def _latest(self) -> Path:
        """Where the latest checkpoint is."""
        return self.folder or Path(self.training_dir, "last_checkpoint")

    def _require_finite_weights(self) -> None:
        for name, weight in self.model.named_parameters():
            if not weight.isfinite().all():
                raise self._diverged(f"the weights {name!r} stopped being finite")

    def _diverged(self, what: str) -> TrainingError:
        kept = (self._latest / STATE_FILE).is_file()
        return TrainingError(
            f"{self.model_name}, seed {self.training_config.seed}: {what} at step "
            f"{self.steps_taken + 1} (epoch {len(self.history) + 1}). Lower the learning rate or "
            "the weights of the loss, and check the data for extreme values."
            + (f" The last good checkpoint is in {self._latest}." if kept else "")
        )

    def _set_output_dir(self) -> None:
        self._training_signature = pd.Timestamp.now().strftime("%Y-%m-%d_%H-%M-%S")
        if self.folder is not None:
            self.training_dir = str(self.folder)
            return
        # Pythae's name, which two quick runs would share.
        name = f"{self.model_name}_training_{self._training_signature}"
        folder, copies = Path(self.training_config.output_dir, name), 1
        while folder.exists():
            copies += 1
            folder = folder.with_name(f"{name}_{copies}")
        if self.is_main_process:
            folder.mkdir(parents=True)
        self.training_dir = str(folder)
