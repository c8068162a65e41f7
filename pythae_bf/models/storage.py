"""Pythae checkpoint folders that hold no pickle: network.json says how to rebuild the networks."""

import io
import json
import pickle
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MethodType
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from pythae.models import RHVAE, BaseAE
from pythae.models.base.base_config import EnvironmentConfig
from pythae.models.rhvae.rhvae_utils import create_inverse_metric, create_metric

from pythae_bf import registry
from pythae_bf._utils.files import write_atomic
from pythae_bf._utils.hub import upload
from pythae_bf._utils.options import option_fields, parse_options
from pythae_bf._utils.rng import private_rng
from pythae_bf._utils.versioned import read_json
from pythae_bf.api import Network
from pythae_bf.errors import CheckpointError, ConfigError
from pythae_bf.models.assembly import assemble
from pythae_bf.models.config import BaseVAEConfig
from pythae_bf.registry.origins import Origin

FORMAT_VERSION = 2
"""Version 1 lacks `likelihood` and `training_data` in the config, which default to None."""
NETWORK_FILE = "network.json"
CONFIG_FILE = "model_config.json"
WEIGHTS_FILE = "model.pt"
ROTATION_FILE, ROTATION_ATTRIBUTE = "rotation.json", "prior_rotation"
"""Where a checkpoint and a model that were rotated keep the matrix, which their prior needs."""
_ROTATION_VERSION = 1
_CARD = """---
library_name: pythae
tags: [pythae, pythae-bf]
---

# {name}

This model opens with pythae-bf and, if a plugin defines {name}, with that plugin loaded.

```python
import pythae_bf as bf

model = bf.AutoModel.load_from_hf_hub({arguments})
```
"""


class _Source(BaseModel):
    name: str
    origin: Origin


class _Manifest(BaseModel):
    """The contents of network.json."""

    model: _Source
    network: _Source
    options: dict[str, Any]


def is_ours(folder: Path) -> bool:
    """Whether `folder` is a checkpoint that `load_model` reads."""
    return Path(folder, NETWORK_FILE).is_file()


def network_of(model: BaseAE) -> Network | None:
    """The `Network` that rebuilds both halves of `model`, if there is one."""
    first, second = (getattr(half, "network", None) for half in (model.encoder, model.decoder))
    known = isinstance(first, Network) and first == second
    return first if known and model.model_config.input_dim is not None else None


def save_model(model: BaseAE, folder: Path, name: str | None = None) -> None:
    """Write a model whose `network_of` is known. `name` is the one that it is registered under."""
    network = network_of(model)
    assert network is not None
    models = registry.entries("model")
    name = name or next(
        (key for key, entry in models.items() if entry.item.model is type(model)),
        type(model).__name__,
    )
    manifest = {
        "format_version": FORMAT_VERSION,
        "model": _source("model", name, type(model)),
        "network": _source("network", network.name, type(network)),
        "options": network.model_dump(mode="json"),
    }
    python = EnvironmentConfig(python_version="{}.{}".format(*sys.version_info))
    texts = {
        folder / "environment.json": python.to_json_string(),
        folder / CONFIG_FILE: model.model_config.to_json_string(),
        folder / NETWORK_FILE: json.dumps(manifest, indent=2),
    }
    texts |= {folder / name: text for name, text in rotation_file(model).items()}
    if folder / ROTATION_FILE not in texts:
        (folder / ROTATION_FILE).unlink(missing_ok=True)
    for path, text in texts.items():
        # These stay the same from one checkpoint to the next, and each write waits for the disk.
        if not path.is_file() or path.read_bytes() != text.encode():
            write_atomic(path, text)
    write_tensors(folder / WEIGHTS_FILE, weights_of(model))


def rotation_file(model: BaseAE) -> dict[str, str]:
    """The file that a rotated model has, by its name. Any other model has none."""
    if (matrix := getattr(model, ROTATION_ATTRIBUTE, None)) is None:
        return {}
    return {
        ROTATION_FILE: json.dumps({"format_version": _ROTATION_VERSION, "matrix": matrix.tolist()})
    }


def with_rotation(model: BaseAE, folder: Path) -> Any:
    """`model`, which has been given the matrix in `folder` if there is one."""
    if (path := folder / ROTATION_FILE).is_file():

        def parse(stored: Any) -> np.ndarray:
            return np.array(stored["matrix"], dtype=float)

        matrix = read_json(path, CheckpointError, version=_ROTATION_VERSION, parse=parse)
        setattr(model, ROTATION_ATTRIBUTE, matrix)
    return model


def push_to_hf_hub(model: BaseAE, hf_hub_path: str, private: bool = True) -> None:
    """What `BaseVAE.push_to_hf_hub` does, for any Pythae model."""
    pickled = network_of(model) is None
    arguments = f'"{hf_hub_path}"{", allow_pickle=True" * pickled}'
    card = _CARD.format(name=type(model).__name__, arguments=arguments)
    with TemporaryDirectory() as folder:
        if pickled:
            model.save(folder)
        else:
            save_model(model, Path(folder))
        upload(Path(folder), hf_hub_path, card, private)


def load_model(folder: Path) -> Any:
    """The model in a checkpoint that we wrote, in evaluation mode. Nothing in it is run."""
    folder = Path(folder)
    stored = _read_manifest(folder).model
    spec = registry.lookup_stored("model", stored.name, stored.origin).item
    return load_as(spec.model, read_config(folder, spec.config), folder)


def load_as(model_class: type[BaseAE], config: Any, folder: Path) -> Any:
    """`load_model` for a caller who knows the class, which then need not be registered."""
    manifest = _read_manifest(folder)
    source = manifest.network
    network_class = registry.lookup_stored("network", source.name, source.origin).item
    try:
        network = parse_options(network_class, manifest.options, "options", source.name)
    except ConfigError as error:
        raise CheckpointError(f"{folder / NETWORK_FILE}, {error}") from None
    weights = read_tensors(folder / WEIGHTS_FILE)
    # Constructors overwrite these, on being handed networks.
    flags = {key: getattr(config, key) for key in ("uses_default_encoder", "uses_default_decoder")}
    with private_rng(0):
        model = assemble(model_class, config, network)
    vars(model.model_config).update(flags)
    try:
        set_weights(model, weights)
    except (KeyError, RuntimeError, TypeError) as error:
        raise CheckpointError(
            f"{folder}: the weights do not fit {model_class.__name__} as it is defined now. "
            f"Use the code that trained it ({manifest.model.origin}). {error}"
        ) from None
    if model_class.push_to_hf_hub is BaseAE.push_to_hf_hub:
        # Pythae's method reacts to any failure by creating a public repository under another owner.
        model.push_to_hf_hub = MethodType(push_to_hf_hub, model)
    return with_rotation(model, folder).eval()


def read_config(folder: Path, config: type) -> Any:
    """The stored model config, as an instance of `config`."""
    values = read_json(folder / CONFIG_FILE, CheckpointError)
    values.pop("name", None)
    try:
        return parse_options(config, without_unset(values, config), "", config.__name__)
    except ConfigError as error:
        raise CheckpointError(f"{folder / CONFIG_FILE}, {error}") from None


def without_unset(values: dict[str, Any], config: type) -> dict[str, Any]:
    """Pythae writes null for some unset sizes, and then refuses to read that."""
    unset = {key for key, field in option_fields(config).items() if field.default is None}
    return {key: value for key, value in values.items() if value is not None or key not in unset}


def config_class(model_class: type, folder: Path) -> type:
    """The class of the stored config, among those already imported, if it suits `model_class`."""
    name = read_json(folder / CONFIG_FILE, CheckpointError).get("name")
    specs = [entry.item for entry in registry.entries("model").values()]
    own = [spec.config for spec in specs if spec.model is model_class]
    for config in own or _descendants(BaseVAEConfig):
        if config.__name__ == name:
            return config
    raise CheckpointError(
        f"{folder} holds a {name}, which is not the config of {model_class.__name__}. "
        "Load it with pythae_bf.AutoModel.load_from_folder."
    )


def weights_of(model: BaseAE) -> dict[str, Any]:
    """What Pythae keeps in model.pt."""
    weights: dict[str, Any] = {"model_state_dict": model.state_dict()}
    if isinstance(model, RHVAE):
        weights |= {"M": model.M_tens, "centroids": model.centroids_tens}
    return weights


def set_weights(model: BaseAE, weights: dict[str, Any]) -> None:
    """The inverse of `weights_of`."""
    model.load_state_dict(weights["model_state_dict"])
    if isinstance(model, RHVAE):
        model.M_tens, model.centroids_tens = weights["M"], weights["centroids"]
        model.G, model.G_inv = create_metric(model), create_inverse_metric(model)


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    """`torch.save`, atomically."""
    # Through memory, because torch turns a full disk into a RuntimeError with no cause.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomic(path, buffer.getvalue())


def read_tensors(
    path: Path, cure: str = "Restore it from a copy, or delete its folder and train again."
) -> dict[str, Any]:
    """`torch.load` onto the CPU, of a dictionary of tensors and plain values only."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # A damaged file fails in many ways.
        raise CheckpointError(
            f"{path} is missing, cut short or damaged, or holds more than tensors "
            f"({type(error).__name__}). {cure}"
        ) from None


class NetworkUnpickler(pickle.Unpickler):
    """Loads a pickled network onto the CPU, running its code. Pythae's own fails on torch 2.16."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            # Pickled tensors are in a format that `weights_only` refuses. It would guard nothing
            # here, inside a pickle that is already running.
            return lambda raw: torch.load(io.BytesIO(raw), map_location="cpu", weights_only=False)
        return pickle.Unpickler.find_class(self, module, name)  # no super(): Pythae may borrow this


def unpickle_network(file: Path) -> Any:
    """Run a trusted pickle of Pythae's."""
    with file.open("rb") as stream:
        return NetworkUnpickler(stream).load()


def _source(kind: registry.Kind, name: str, cls: type) -> dict[str, Any]:
    entry = registry.entries(kind).get(name)
    origin = entry.origin if entry else Origin("python", cls.__qualname__)
    return {"name": name, "origin": asdict(origin)}


def _read_manifest(folder: Path) -> _Manifest:
    parse = _Manifest.model_validate
    return read_json(folder / NETWORK_FILE, CheckpointError, version=FORMAT_VERSION, parse=parse)


def _descendants(cls: type) -> Iterator[type]:
    """Newest first, since a notebook may have defined a class several times."""
    children: list[type] = cls.__subclasses__()
    for child in reversed(children):
        yield from _descendants(child)
    yield cls
