"""Loading a model folder. Unlike Pythae's own loader, this runs no stored code unasked."""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import pythae.models
from pythae.models.nn import BaseDiscriminator, BaseMetric

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf._utils.rng import private_rng
from pythae_bf._utils.versioned import read_json
from pythae_bf.checkpoints.networks import stored_network, supplied_network
from pythae_bf.errors import CheckpointError, UserError
from pythae_bf.models.storage import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    is_ours,
    load_model,
    read_tensors,
    set_weights,
    with_rotation,
    without_unset,
)
from pythae_bf.notices import Advice

FLOWS = ("MAF", "IAF", "MADE", "PixelCNN", "PlanarFlow", "RadialFlow")
_COPY_AGAIN = "Copy it again from its source."
_LOSS = "reconstruction_loss"
_RENAMED = {"quantizer.embeddings.weight": "quantizer.embeddings"}
"""Keys of the weights before Pythae 0.1.2, and since."""
_TRAINING_ONLY = ("discriminator", "metric")


class _LeftOut(BaseDiscriminator, BaseMetric):
    """In place of a custom network that only training uses, whose pickle then need not run."""

    depth = 2**31  # VAEGAN checks that its discriminator is deep enough

    def forward(self, *inputs: Any, **options: Any) -> Any:
        raise CheckpointError(
            "This model was loaded without its custom discriminator or metric. To train it, load "
            "it with trust_pickle=True, under the version of Python that saved it."
        )


def load_checkpoint(
    folder: str | os.PathLike[str],
    *,
    trust_pickle: bool = False,
    networks: Mapping[str, Any] | None = None,
) -> Any:
    """The Pythae model in `folder`, on the CPU and in evaluation mode.

    A custom encoder or decoder is taken from `networks`. Failing that it is rebuilt, if it is one
    of Pythae's own, or else unpickled.

    Parameters
    ----------
    folder : path-like
        A model folder, written by Pythae or by us.
    trust_pickle : bool, default=False
        Whether pickled networks may be loaded, which runs the code in them.
    networks : mapping, default=None
        Under "encoder" or "decoder": a module, or a class that takes the model's config.
    """
    folder = Path(folder)
    if networks is not None and not (
        isinstance(networks, Mapping) and set(networks) <= {"encoder", "decoder"}
    ):
        raise CheckpointError(
            f"networks: expected {{'encoder': ..., 'decoder': ...}}, found {networks!r:.200}."
        )
    with private_rng(0):
        ours = is_ours(folder)
        model = load_model(folder) if ours else _foreign(folder, trust_pickle, networks or {})
    return model.eval()


def _foreign(folder: Path, trust_pickle: bool, networks: Mapping[str, Any]) -> Any:
    cls, config = _read_config(folder / CONFIG_FILE)
    content = _read_weights(folder / WEIGHTS_FILE)
    parts: dict[str, Any] = {}
    for key, value in vars(config).items():
        role = key.removeprefix("uses_default_")
        if role == key or value:
            continue
        if role in _TRAINING_ONLY:
            parts[role] = _LeftOut()
            if trust_pickle:
                with suppress(CheckpointError):  # evaluation does not need it
                    parts[role] = stored_network(folder, role, config, trust_pickle)
        elif role in networks:
            parts[role] = supplied_network(networks[role], folder, role, config)
        else:
            parts[role] = stored_network(folder, role, config, trust_pickle)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Carefull")  # advice for whoever builds the networks
            model = cls(config, **parts)
    except UserError:
        raise
    except Exception as error:
        raise CheckpointError(
            f"{folder}: {cls.__name__} cannot be built from this checkpoint: {error!r:.300}. "
            "Check that its files come from one training."
        ) from error
    _fill(model, content, folder / WEIGHTS_FILE)
    return with_rotation(model, folder)


def _read_config(file: Path) -> tuple[type, Any]:
    """The model's class and its config."""
    _require(file)
    values = read_json(file, CheckpointError, _COPY_AGAIN)
    if "name" not in values:
        raise CheckpointError(f"{file} is damaged, or is not a Pythae config. {_COPY_AGAIN}")
    name = str(values.pop("name"))
    cls, config_cls = _classes(name, file)
    known = get_args(getattr(option_fields(config_cls).get(_LOSS), "annotation", None))
    if known and values.get(_LOSS, known[0]) not in known:
        del values[_LOSS]  # It is from a fork of Pythae, and only training would use it.
    try:
        return cls, config_cls.from_dict(without_unset(values, config_cls))
    except (AssertionError, AttributeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split("For further")[0].split())
        raise CheckpointError(f"{file} is not a valid {name}: {reason}") from None


def _classes(config_name: str, file: Path) -> tuple[type, Any]:
    stem = config_name.removesuffix("Config").removesuffix("_")
    if stem in FLOWS:
        raise CheckpointError(
            f"{file.parent} holds a {stem}, a density model with no encoder and so no latents to "
            "evaluate. If it is a sampler, pass the autoencoder that it was fitted to."
        )
    if stem != config_name and {stem, config_name} <= set(pythae.models.__all__):
        return getattr(pythae.models, stem), getattr(pythae.models, config_name)
    specs = [entry.item for entry in registry.entries("model").values()]
    found = {spec.model: spec.config for spec in specs if spec.config.__name__ == config_name}
    if len(found) > 1:
        names = " and ".join(model.__name__ for model in found)
        raise CheckpointError(
            f"{file} names only the config {config_name}, which several models share ({names}). "
            "Load the model yourself and pass it to pythae_bf.evaluate."
        )
    if not found:
        raise CheckpointError(
            f"{file} names {config_name!r}, which is not the config of any model in Pythae or in "
            "a loaded plugin. In Python, call pythae_bf.register(Model, Config), or pass the "
            "model itself to pythae_bf.evaluate.",
            Advice("Or install its plugin, or pass the plugin's file with {}.", {"plugins": None}),
        )
    return found.popitem()


def _read_weights(file: Path) -> dict[str, Any]:
    _require(file)
    content = read_tensors(file, "Copy it again from its source, or use model.save(folder).")
    if not isinstance(content.get("model_state_dict"), dict):
        raise CheckpointError(
            f"{file} has no 'model_state_dict', so Pythae did not write it. Save the model with "
            "model.save(folder)."
        )
    return content


def _require(file: Path) -> None:
    if not file.is_file():
        raise CheckpointError(
            f"{file} is missing. A Pythae checkpoint needs both {CONFIG_FILE} and {WEIGHTS_FILE}: "
            "copy the whole folder."
        )


def _fill(model: Any, content: dict[str, Any], file: Path) -> None:
    """Load the weights strictly, bar those of custom networks that only training uses."""

    def shapes(state: Mapping[str, Any], role: str) -> dict[str, Any]:
        mine = {key: value for key, value in state.items() if str(key).startswith(f"{role}.")}
        return {key: getattr(value, "shape", None) for key, value in mine.items()}

    weights = content["model_state_dict"]
    for old, new in _RENAMED.items():
        if old in weights and new in model.state_dict():
            weights[new] = weights.pop(old)
    for role in _TRAINING_ONLY:
        # FactorVAE's config does not record that its discriminator was replaced.
        if hasattr(model, role) and shapes(weights, role) != shapes(model.state_dict(), role):
            setattr(model, role, _LeftOut())
            for key in shapes(weights, role):
                del weights[key]
    try:
        set_weights(model, content)
    except (AttributeError, KeyError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise CheckpointError(
            f"{file} does not fit the {type(model).__name__} that {CONFIG_FILE} and the networks "
            f"describe. Check that they come from one training; if the model is a subclass, pass "
            f"the model itself to pythae_bf.evaluate. {reason:.400}"
        ) from None
