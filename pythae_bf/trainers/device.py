"""Choosing where to compute."""

import torch

from pythae_bf._utils.messages import suggest
from pythae_bf.errors import ConfigError


def resolve_device(name: str) -> str:
    """`cpu`, `cuda` or `mps`. `auto` is the first of cuda, mps and cpu that this machine has."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        return next(device for device, there in present.items() if there)
    if name not in present:
        raise ConfigError(f"There is no device {name!r}. {suggest(str(name), ['auto', *present])}")
    if not present[name]:
        raise ConfigError(
            f"The device {name!r} is not available: this machine has none, or torch "
            f"{torch.__version__} was built without it. Use the device 'cpu' or 'auto'."
        )
    return name
