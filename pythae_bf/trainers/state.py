"""Everything that a stopped training needs in order to go on, kept in one file."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from pythae_bf._utils import rng
from pythae_bf.errors import CheckpointError
from pythae_bf.models import storage
from pythae_bf.trainers.config import HIDDEN_TRAINING_OPTIONS
from pythae_bf.trainers.metrics import Tally

if TYPE_CHECKING:
    from pythae_bf.trainers.saving import Saving

FORMAT_VERSION = 1
STATE_FILE = "training_state.pt"

# Where and how a run is spread out or reported does not change what it computes.
_INCIDENTAL = set(HIDDEN_TRAINING_OPTIONS) - {"seed", "world_size"}


def parts_of(trainer: Any, kind: type) -> dict[str, Any]:
    """A trainer's optimizers or schedulers, by attribute name, as Pythae's trainers hold them."""
    return {name: part for name, part in vars(trainer).items() if isinstance(part, kind)}


def save_state(trainer: Saving, path: Path) -> None:
    """Write the state of a trainer that stands between two steps."""
    state = {
        "format_version": FORMAT_VERSION,
        "settings": _settings(trainer),
        "weights": storage.weights_of(trainer.model),
        "parts": {name: part.state_dict() for name, part in _stateful(trainer).items()},
        "history": trainer.history,
        "position": trainer.train_loader.position,
        "tally": asdict(trainer.tally),
        "rng": rng.get_state(trainer.device),
    }
    storage.write_tensors(path, state)


def restore_state(trainer: Saving, path: Path) -> None:
    """The inverse of `save_state`, for a trainer with the same settings."""
    state = storage.read_tensors(path)
    storage.require_version(path, state.get("format_version"), FORMAT_VERSION)
    before, now = state["settings"], _settings(trainer)
    changes = [
        f"{key} was {before[key]} and is now {now[key]}"
        for key in now
        if key in before and before[key] != now[key]
    ]
    if changes:
        raise CheckpointError(
            f"{path.parent} holds a training with other settings: {'; '.join(changes)}. "
            "Restore them to resume, or train in another folder."
        )
    try:
        storage.set_weights(trainer.model, state["weights"])
        for name, part in _stateful(trainer).items():
            part.load_state_dict(state["parts"][name])
    except (KeyError, RuntimeError, ValueError) as error:
        raise CheckpointError(
            f"{path.parent} holds a training of another model or network. Restore that one to "
            f"resume, or train in another folder. {error}"
        ) from None
    trainer.history = state["history"]
    trainer.train_loader.position = state["position"]
    trainer.tally = Tally(**state["tally"])
    rng.set_state(state["rng"], trainer.device)


def _stateful(trainer: Saving) -> dict[str, Any]:
    return parts_of(trainer, Optimizer) | parts_of(trainer, LRScheduler)


def _settings(trainer: Saving) -> dict[str, str]:
    training = trainer.training_config.to_dict()
    settings = {
        **{f"model.{key}": value for key, value in trainer.model_config.to_dict().items()},
        **{f"training.{key}": value for key, value in training.items() if key not in _INCIDENTAL},
        "the network": storage.network_of(trainer.model),
        "the number of rows": len(trainer.train_dataset),
    }
    return {key: repr(value) for key, value in settings.items()}
