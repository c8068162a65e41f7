"""Calls that load a model when it is first needed, in whichever process that is."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pythae_bf.errors import FolderError

Key = TypeVar("Key")


def loader_of(model: Any) -> Callable[[], Any]:
    """A call that returns a model which is in memory."""
    return lambda: model


def loaders(paths: Mapping[Key, Any]) -> dict[Key, Callable[[], Any]]:
    """For each checkpoint folder, a call that loads it."""
    return {name: partial(_load_model, path) for name, path in paths.items()}


def weights_digest(model: Any) -> str:
    digest = hashlib.sha256()
    for value in model.state_dict().values():
        if hasattr(value, "detach"):
            digest.update(value.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()[:16]


def _load_model(path: Path | str, **options: Any) -> Any:
    from pythae_bf.checkpoints import load_checkpoint

    return load_checkpoint(path, **options)


def load_evaluated(path: str | None, digest: str, **options: Any) -> Any:
    """An evaluation's folder holds no model, and only names where each was."""
    if path is None:
        raise FolderError("This study evaluated a model in memory, so its folder holds no model.")
    model = _load_model(path, **options)
    if weights_digest(model) != digest:
        raise FolderError(f"{path} has changed since it was evaluated. Evaluate it again.")
    return model
