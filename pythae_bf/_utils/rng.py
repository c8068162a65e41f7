"""Seeding, saving and restoring the global random generators."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

GENERATORS_IN_USE = threading.RLock()
"""The global generators serve one thread at a time, or a seed would not fix its draws."""


@contextmanager
def private_rng(seed: int) -> Iterator[None]:
    """Seed Python's, numpy's and torch's global generators, and put them back afterwards."""
    # Reading the generator of an NVIDIA GPU would start CUDA, so only a running one is read.
    gpus = [f"cuda:{n}" for n in range(torch.cuda.is_initialized() and torch.cuda.device_count())]
    gpus += ["mps"] * torch.mps.device_count()
    with GENERATORS_IN_USE:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        states = {device: global_state(device) for device in ["cpu", *gpus]}
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if "mps" in gpus:
            torch.mps.manual_seed(seed)
        elif gpus:
            torch.cuda.manual_seed_all(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            for device, state in states.items():
                set_global_state(device, state)


def derive(*key: int) -> int:
    """A 32-bit seed that is independent for each key."""
    # SeedSequence pads with zeros, so the length is needed to tell (1,) from (1, 0).
    entropy = [len(key), *(part % 2**64 for part in key)]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def reseed(*key: int, device: str = "cpu") -> None:
    """Seed every generator from `key`."""
    seed = derive(*key)
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device != "cpu":
        torch.get_device_module(torch.device(device)).manual_seed(seed)


def global_state(device: str) -> Tensor:
    """Where torch's global generator for `device` stands."""
    if device == "cpu":
        return torch.get_rng_state()
    return torch.get_device_module(torch.device(device)).get_rng_state(device)


def set_global_state(device: str, state: Tensor) -> None:
    if device == "cpu":
        torch.set_rng_state(state)
    else:
        torch.get_device_module(torch.device(device)).set_rng_state(state, device)


def get_state(device: str = "cpu") -> dict[str, Any]:
    """Where every generator stands, as tensors and plain values."""
    numpy: Any = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (numpy[0], numpy[1].tolist(), *numpy[2:]),
        **{name: global_state(name) for name in ("cpu", device)},
    }


def set_state(state: dict[str, Any], device: str = "cpu") -> None:
    """The inverse of `get_state`."""
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    for name in {"cpu", device} & state.keys():
        set_global_state(name, state[name])
