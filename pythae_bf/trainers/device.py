"""Choosing where to compute."""

from collections.abc import Callable

import torch

from pythae_bf._utils.messages import suggest
from pythae_bf.errors import ConfigError, warn
from pythae_bf.notices import Advice, Notice

_GPUS = ("cuda", "mps")
_LARGE = 1_000_000
"""Parameters. A small dense model spends its steps on dispatch, which a GPU does not save."""


def resolve_device(name: str) -> str:
    """`cpu`, `cuda` or `mps`. `auto` is the CPU, the one back end that the tests have run on."""
    if name in ("auto", "cpu"):
        return "cpu"
    if name not in _GPUS:
        choices = ["auto", *_GPUS, "cpu"]
        raise ConfigError(f"There is no device {name!r}. {suggest(str(name), choices)}")
    if not _is_present(name):
        raise ConfigError(
            f"The device {name!r} is not available: this machine has none, or torch "
            f"{torch.__version__} was built without it. Use the device 'cpu' or 'auto'."
        )
    return name


def suggest_gpu(build: Callable[[], torch.nn.Module]) -> None:
    """Say how to ask for a GPU, if there is one and the model is large or convolutional."""
    if gpu := next(filter(_is_present, _GPUS), None):
        model = build()
        convolutional = any(isinstance(part, torch.nn.Conv2d) for part in model.modules())
        if convolutional or sum(weight.numel() for weight in model.parameters()) > _LARGE:
            finding = "This model runs on the CPU, and may be faster on this machine's GPU."
            advice = Advice(
                "To try it, pass {}. pythae-bf has not been tested on GPUs.", {"device": gpu}
            )
            warn(Notice(finding, advice, code="gpu"))


def _is_present(gpu: str) -> bool:
    return torch.cuda.is_available() if gpu == "cuda" else torch.backends.mps.is_available()
