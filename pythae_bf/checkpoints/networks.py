"""Getting the networks that Pythae pickled beside a model, running a pickle only on request."""

import copy
import functools
import json
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from torch import nn

from pythae_bf.checkpoints.inert import class_of, members, read_inert
from pythae_bf.checkpoints.sameness import (
    code_differences,
    has_foreign_bytecode,
    layer_differences,
)
from pythae_bf.errors import CheckpointError, warn
from pythae_bf.models.storage import unpickle_network
from pythae_bf.notices import Advice

_THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_STOCK_MODULES = [
    "default_architectures",
    "benchmarks.mnist",
    "benchmarks.cifar",
    "benchmarks.celeba",
]


def stored_network(folder: Path, role: str, config: Any, trust_pickle: bool) -> nn.Module:
    """The network in `<role>.pkl`: rebuilt if it is one of Pythae's own, or else unpickled."""
    file = folder / f"{role}.pkl"
    supply = f"call pythae_bf.evaluate with networks={{{role!r}: ItsClass}}"
    if not file.is_file():
        raise CheckpointError(
            f"{file} is missing, and the model has a custom {role}. Copy the whole folder, or in "
            f"Python {supply}."
        )
    stored = read_inert(file)
    python = _saving_python(folder)
    if python == _THIS_PYTHON and has_foreign_bytecode(stored):
        python = None  # the pickle was copied here from another folder
    claimed = class_of(stored)
    what = f"a custom {role}" + (f" ({claimed[1]})" if claimed else "")
    if claimed in _stock_classes():
        built, difference = _rebuilt(stored, _stock_classes()[claimed], role, config, python)
        if built is not None:
            return built
        what = f"an edited copy of Pythae's {claimed[1]} ({difference})"

    if python != _THIS_PYTHON:
        saved = f"Python {python}" if python else "a Python that environment.json does not name"
        raise CheckpointError(
            f"{file} holds {what}, pickled by {saved}. This is Python {_THIS_PYTHON}, and a pickle "
            "from another version can crash it, so the file is not loaded even if you trust it. In "
            f"Python, {supply}: the weights are then read from model.pt."
        )
    if not trust_pickle:
        raise CheckpointError(
            f"{file} holds {what}, and loading a pickle runs the code in it. In Python, you can "
            f"{supply}.",
            Advice("If you trust where it came from, pass {}.", {"trust_pickle": True}),
        )
    try:
        return unpickle_network(file)
    except Exception as error:
        raise CheckpointError(
            f"{file} failed to load: {error!r:.300}. Install what it needs, or in Python {supply}."
        ) from error


def supplied_network(supplied: Any, folder: Path, role: str, config: Any) -> nn.Module:
    """The user's network for `role`: a copy of a module, or what `supplied(config)` makes."""
    try:
        network = copy.deepcopy(supplied) if isinstance(supplied, nn.Module) else supplied(config)
    except Exception as error:
        raise CheckpointError(
            f"networks[{role!r}] could not be built from the model's config: {error!r}. Pass a "
            "class that takes the config, or a network that is already built."
        ) from error
    if not isinstance(network, nn.Module):
        raise CheckpointError(f"networks[{role!r}] gave {network!r:.80}, which is not a network.")
    try:
        stored = read_inert(folder / f"{role}.pkl")
    except CheckpointError:
        return network  # a lost pickle is one reason to supply a network
    # The weights would fit a network with another activation just as well.
    claimed = class_of(stored)
    if claimed and claimed[1] == type(network).__name__:
        difference = next(layer_differences(stored, network, role), None)
        if difference:
            warn(f"The {role} saved in {folder} differs from the one supplied: {difference}.")
    return network


def _rebuilt(
    stored: Any, cls: type[nn.Module], role: str, config: Any, python: str | None
) -> tuple[nn.Module | None, str | None]:
    """The installed class at the stored sizes, or else how the stored network differs from it."""
    sizes = {key: members(stored).get(key) for key in ("input_dim", "latent_dim")}
    # The network may have been built from another config than the model's.
    known = {key: value for key, value in sizes.items() if isinstance(value, int | tuple)}
    try:
        built = cls(SimpleNamespace(**{**vars(config), **known}))
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return None, "it cannot be built at the stored sizes"
    difference = next(layer_differences(stored, built, role), None) or next(
        code_differences(stored, built, role, python == _THIS_PYTHON), None
    )
    return (None if difference else built), difference


@functools.cache
def _stock_classes() -> dict[tuple[str, str], type[nn.Module]]:
    """Pythae's own networks. A pickle chooses among these, and never has a module imported."""
    return {
        (value.__module__, value.__name__): value
        for module in _STOCK_MODULES
        for value in vars(import_module(f"pythae.models.nn.{module}")).values()
        if isinstance(value, type) and value.__name__.startswith(("Encoder_", "Decoder_"))
    }


def _saving_python(folder: Path) -> str | None:
    try:
        version = json.loads((folder / "environment.json").read_bytes())["python_version"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return ".".join(str(version).split(".")[:2])
