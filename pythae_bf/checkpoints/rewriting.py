"""The files of a checkpoint whose networks have been changed. All else stays as it was saved."""

import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from pythae_bf.data.schema import FILE_NAME
from pythae_bf.models import storage

_ROLES = ("encoder", "decoder")
_KEPT = (
    storage.CONFIG_FILE,
    storage.NETWORK_FILE,
    FILE_NAME,
    "environment.json",
    "training_config.json",
    *(f"{role}.pkl" for role in (*_ROLES, "discriminator", "metric")),
)


def checkpoint_files(model: Any, original: Path | None, same_layers: bool) -> dict[str, bytes]:
    """`model` as a copy of the folder `original`, or as it saves itself if it came from none.

    With the `same_layers` as the original, it needs no new pickle.
    """
    files = {name: text.encode() for name, text in storage.rotation_file(model).items()}
    if original is None:
        return _saved(model) | files
    files |= {name: (original / name).read_bytes() for name in _KEPT if (original / name).is_file()}
    if not same_layers:
        saved = _saved(model)
        files |= {name: saved[name] for name in ("environment.json", "encoder.pkl", "decoder.pkl")}
        flags = {f"uses_default_{role}": False for role in _ROLES}
        config = json.loads(files[storage.CONFIG_FILE]) | flags
        files[storage.CONFIG_FILE] = json.dumps(config).encode()
        files.pop(storage.NETWORK_FILE, None)
    # The original's other weights are kept, since a custom discriminator is not even loaded.
    content = storage.read_tensors(original / storage.WEIGHTS_FILE)
    old, new = content["model_state_dict"], model.state_dict()
    for key in [key for key in old if key.split(".")[0] in _ROLES]:
        del old[key]
    old.update({key: value for key, value in new.items() if key.split(".")[0] in _ROLES})
    torch.save(content, weights := io.BytesIO())
    return files | {storage.WEIGHTS_FILE: weights.getvalue()}


def _saved(model: Any) -> dict[str, bytes]:
    with TemporaryDirectory() as folder:
        if storage.network_of(model) is None:
            model.save(folder)
        else:
            storage.save_model(model, Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
