"""When a trainer saves, what it writes, and how a stopped training resumes."""

import json
import shutil
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from pythae.trainers import BaseTrainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from pythae_bf._utils import rng
from pythae_bf._utils.files import PARTIAL_SUFFIX, write_atomic, write_csv
from pythae_bf._utils.versioned import require_version
from pythae_bf.errors import CheckpointError, TrainingError
from pythae_bf.models import storage
from pythae_bf.trainers.config import HIDDEN_TRAINING_OPTIONS
from pythae_bf.trainers.metrics import RunningMeans

FORMAT_VERSION = 1
STATE_FILE = "training_state.pt"
FINISHED_FILE = "training_config.json"
"""Written last, so it marks a finished training."""

_EPOCHS = "training.num_epochs"
_SECONDS = 5.0
_WORK_PER_SAVE = 30
"""Train at least this many times as long as the last checkpoint took to write."""
# Where and how a run is spread out or reported does not change what it computes.
_INCIDENTAL = set(HIDDEN_TRAINING_OPTIONS) - {"seed", "world_size"}


def is_finished(folder: Path) -> bool:
    """Whether `folder` holds a training that ran to its end."""
    return Path(folder, FINISHED_FILE).is_file()


def parts_of(trainer: Any, kind: type) -> dict[str, Any]:
    """A trainer's optimizers or schedulers, by attribute name, as Pythae's trainers hold them."""
    return {name: part for name, part in vars(trainer).items() if isinstance(part, kind)}


class CheckpointTimer:
    """Says when a checkpoint is due: every few seconds, and on Ctrl-C."""

    def __init__(self) -> None:
        self.interrupted = False
        self._next = time.monotonic() + _SECONDS

    def due(self) -> bool:
        return self.interrupted or time.monotonic() >= self._next

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Time a checkpoint, and afterwards deliver a Ctrl-C that was waiting for it."""
        start = time.monotonic()
        yield
        end = time.monotonic()
        self._next = end + max(_SECONDS, _WORK_PER_SAVE * (end - start))
        if self.interrupted:
            raise KeyboardInterrupt

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """Hold the first Ctrl-C until the next checkpoint. A second one acts at once."""
        in_main = threading.current_thread() is threading.main_thread()
        if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self._hold)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.interrupted:
            raise KeyboardInterrupt

    def _hold(self, number: int, frame: Any) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


class CheckpointMixin(BaseTrainer):
    """The part of `Loop` that writes files, and never weights that have stopped being finite."""

    folder: Path | None = None
    """Where checkpoints and the final model go. By default, they go under `output_dir`."""
    registered_name: str | None = None
    keeps_state = False
    """Whether the optimizers are kept beside the final model, so that it can train for longer."""

    device: str
    history: list[dict[str, float]]
    epoch_means: RunningMeans

    def finish(self) -> None:
        """Write the final model, and mark the folder as finished."""
        self.model.eval()
        self._require_finite_weights()
        if self.is_main_process:
            final = self.folder or Path(self.training_dir, "final_model")
            if self.keeps_state:
                self._save_training_state(final / STATE_FILE)
            self._save_model_and_history(final)
            config = json.dumps(self.training_config.to_dict(), default=repr)
            write_atomic(final / FINISHED_FILE, config)
            state = [] if self.keeps_state else [final / STATE_FILE]
            for leftover in [*state, *final.glob(f".*{PARTIAL_SUFFIX}")]:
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
        self._save_training_state(folder / STATE_FILE)
        self._save_model_and_history(folder)

    def _save_latest(self) -> None:
        self._require_finite_weights()
        if self.is_main_process:
            self._save_training_state(self._latest / STATE_FILE)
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

    def _save_training_state(self, path: Path) -> None:
        """Write the state of a trainer that stands between two steps."""
        state = {
            "format_version": FORMAT_VERSION,
            "settings": self._resume_settings(),
            "weights": storage.weights_of(self.model),
            "parts": {name: part.state_dict() for name, part in self._stateful().items()},
            "history": self.history,
            "position": self.train_loader.position,
            "tally": asdict(self.epoch_means),
            "rng": rng.get_state(self.device),
        }
        storage.write_tensors(path, state)

    def _restore_training_state(self, path: Path) -> None:
        """The inverse of `_save_training_state`, for the same settings or more epochs."""
        state = storage.read_tensors(path)
        require_version(path, state, FORMAT_VERSION, CheckpointError)
        before, now = state["settings"], self._resume_settings()
        changed = {key for key in now if key in before and before[key] != now[key]}
        stretched = {}
        if int(before.get(_EPOCHS, self.training_config.num_epochs)) < int(now[_EPOCHS]):
            # A scheduler that is told the length of training has other parameters then.
            stretched = {
                f"training.{name}_params": scheduler
                for name, scheduler in parts_of(self, LRScheduler).items()
                if f"training.{name}_params" in changed
                and not isinstance(scheduler, ReduceLROnPlateau)
            }
            changed -= {_EPOCHS, *stretched}
        changes = [
            f"{key} was {before[key]} and is now {now[key]}" for key in now if key in changed
        ]
        if changes:
            raise CheckpointError(
                f"{path.parent} holds a training run with different settings: "
                f"{'; '.join(changes)}. Restore them to resume, or train in another folder."
            )
        try:
            storage.set_weights(self.model, state["weights"])
            for scheduler in stretched.values():
                self._stretch(scheduler, state)
            for name, part in self._stateful().items():
                part.load_state_dict(state["parts"][name])
        except (KeyError, RuntimeError, ValueError) as error:
            raise CheckpointError(
                f"{path.parent} holds a training run of another model or network. Restore that one "
                f"to resume, or train in another folder. {error}"
            ) from None
        self.history = state["history"]
        self.train_loader.position = state["position"]
        self.epoch_means = RunningMeans(**state["tally"])
        rng.set_state(state["rng"], self.device)

    def _stretch(self, scheduler: LRScheduler, state: dict[str, Any]) -> None:
        """Put into `state` the place that a new scheduler has after the epochs that are done."""
        with warnings.catch_warnings(action="ignore"):  # of steps before the optimizer's first
            for _ in state["history"]:
                scheduler.step()
        for name, part in self._stateful().items():
            if part is scheduler:
                state["parts"][name] = part.state_dict()
            elif part is scheduler.optimizer:
                state["parts"][name]["param_groups"] = part.state_dict()["param_groups"]

    def _stateful(self) -> dict[str, Any]:
        return parts_of(self, Optimizer) | parts_of(self, LRScheduler)

    def _resume_settings(self) -> dict[str, str]:
        training = self.training_config.to_dict()
        settings = {
            **{f"model.{key}": value for key, value in self.model_config.to_dict().items()},
            **{
                f"training.{key}": value
                for key, value in training.items()
                if key not in _INCIDENTAL
            },
            "the network": storage.network_of(self.model),
            "the number of rows": len(self.train_dataset),
        }
        return {key: repr(value) for key, value in settings.items()}
