"""Putting a private copy of a model behind the adapter that suits it."""

import copy
import math
from contextlib import suppress
from typing import Any

import torch
from torch import nn

from pythae_bf import registry
from pythae_bf._utils.rng import private_rng
from pythae_bf.api import Adapter
from pythae_bf.errors import CheckpointError, DataError, UserError
from pythae_bf.models.storage import ROTATION_ATTRIBUTE
from pythae_bf.notices import Notice, advise

_PROBE_ROWS = 3


def adapt(model: Any, shape: tuple[int, ...], device: str = "cpu") -> Adapter:
    """A frozen copy of `model` as a `LatentModel`, through the adapter of highest priority.

    Parameters
    ----------
    model : torch.nn.Module
        A trained model. It is left as it is.
    shape : tuple of int
        The shape of one row of the data.
    device : str, default='cpu'
        Where the copy goes.
    """
    name = type(model).__name__
    if not isinstance(model, nn.Module):
        raise CheckpointError(
            f"Expected a Pythae model or a checkpoint's path, found {model!r:.80}."
        )
    willing = [e.item for e in registry.entries("adapter").values() if e.item.accepts(model)]
    if not willing:
        raise CheckpointError(
            f"{name} has no encoder, so it has no latents to evaluate. If it computes its latents "
            "in another way, register an Adapter for it."
        )
    cls = max(willing, key=lambda adapter: adapter.priority)
    shape = tuple(shape)
    declared = declared_shape(model)
    fits = declared is None or _same_layout(declared, shape)
    mismatch = Notice(
        f"{name} takes {_describe(declared or ())}, but the data has {_describe(shape)}. Pass "
        "data like its training data: the same columns in the same order, or images of the same "
        "size and channels.",
        advise("To leave a column out, pass {}.", exclude=None),
    )
    # Custom networks need not agree with the config, so they may show that they take the data.
    configured = getattr(getattr(model, "model_config", None), "uses_default_encoder", False)
    if declared and not fits and (configured or math.prod(declared) == math.prod(shape)):
        raise DataError(mismatch)
    with private_rng(0):
        private = _frozen_copy(model).to(device)
        try:
            adapter = _first_that_works(
                cls, private, declared if declared and fits else shape, device
            )
            adapter.prior_rotation = getattr(model, ROTATION_ATTRIBUTE, None)
        except CheckpointError:
            raise
        except Exception as error:
            if not fits:
                raise DataError(mismatch) from None
            if isinstance(error, UserError):
                raise
            raise DataError(
                f"{name} fails on {_describe(shape)}: {error!r:.300}. Check that the data is like "
                "the model's training data. If it is, the model needs an Adapter of its own."
            ) from error
    return adapter


def _first_that_works(cls: Any, model: Any, shape: tuple[int, ...], device: str) -> Adapter:
    """A signal is read as a flat row, and a convolution over it takes (1, length)."""
    if len(shape) == 1 and any(isinstance(part, nn.Conv1d) for part in model.modules()):
        with suppress(Exception):
            return _tried_out(cls(model, (1, *shape), device))
    return _tried_out(cls(model, shape, device))


def probe_conditions(adapter: Adapter, rows: int) -> torch.Tensor | None:
    """Made-up conditions for trying a model out, or None if it takes none."""
    width = getattr(getattr(adapter.model, "model_config", None), "condition_dim", 0)
    return torch.zeros(rows, width, device=adapter.device) if width else None


def probe_rows(adapter: Adapter) -> torch.Tensor:
    """A few made-up rows, in [0, 1] since some models take nothing else."""
    generator = torch.Generator().manual_seed(0)
    return torch.rand(_PROBE_ROWS, *adapter.input_shape, generator=generator).to(adapter.device)


def declared_shape(model: Any) -> tuple[int, ...] | None:
    """The `input_dim` of a model's config or of its encoder."""
    for owner in (getattr(model, "model_config", None), getattr(model, "encoder", None)):
        shape = getattr(owner, "input_dim", None)
        if isinstance(shape, tuple | list):
            return tuple(map(int, shape))
    return None


def _same_layout(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether reshaping is safe: it is for flattened images, but not for reordered axes."""
    axes = [[size for size in shape if size != 1] for shape in (first, second)]
    flat = min(len(first), len(second)) == 1
    return axes[0] == axes[1] or (flat and math.prod(first) == math.prod(second))


def _describe(shape: tuple[int, ...]) -> str:
    return f"rows of {shape[0]} features" if len(shape) == 1 else f"rows of shape {shape}"


def detached_copy(model: nn.Module) -> Any:
    # A tensor that is part of a graph cannot be deep-copied, and weight_norm keeps one.
    detached: dict[int, Any] = {
        id(value): value.detach().clone()
        for module in model.modules()
        for value in (*vars(module).values(), *module.buffers(recurse=False))
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    try:
        return copy.deepcopy(model, detached)
    except Exception as error:
        raise CheckpointError(
            f"{type(model).__name__} cannot be copied for evaluation: {error!r:.200}. Save it with "
            "model.save(folder), and pass that folder."
        ) from error


def _frozen_copy(model: nn.Module) -> nn.Module:
    private = detached_copy(model)
    if not all(weight.isfinite().all() for weight in private.parameters()):
        raise CheckpointError(
            f"{type(model).__name__} has NaN or infinite weights, so its training diverged. Use "
            "an earlier checkpoint, or train again with a lower learning rate."
        )
    return private.float().eval().requires_grad_(False)


def _tried_out(adapter: Adapter) -> Adapter:
    """Raise unless rows go through whole: Pythae's networks reshape what they get, silently."""
    x = probe_rows(adapter)
    conditions = probe_conditions(adapter, len(x))
    mean = adapter.encode(x, conditions).mean
    if mean.shape != (len(x), adapter.latent_dim):
        raise ValueError(f"{len(x)} rows gave latents of shape {tuple(mean.shape)}")
    if adapter.has_decoder:
        decoded = adapter.decode(mean, conditions)
        if decoded.shape != x.flatten(1).shape:
            raise ValueError(f"{len(x)} rows were decoded to shape {tuple(decoded.shape)}")
    return adapter
