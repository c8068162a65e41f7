"""What a command or a worker may do to start and end sooner. A caller's process is left alone."""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import Any

# New objects between two collections. With Python's 700, collecting is much of the imports' time.
_COLLECTION_THRESHOLD = 100_000
# Or glibc hands each large tensor back to the system, and the next step faults it in again.
# By the variable that sets it too: its number for `mallopt`, and the bytes.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": (-1, 2**28), "MALLOC_MMAP_THRESHOLD_": (-3, 2**25)}

_ours = False
_compiler_spared = False


def take_over() -> None:
    """Declare that this process exists only for our work."""
    global _ours
    _ours = True
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)  # or the interpreter takes torch apart, object by object
    if platform.libc_ver()[0] == "glibc":
        for name, setting in _ALLOCATOR.items():
            if name not in os.environ:
                ctypes.CDLL(None).mallopt(*setting)


def is_ours() -> bool:
    return _ours


def spare_compiler() -> None:
    """Let Adam run without `torch._dynamo`, which takes as long to import as torch itself.

    Torch imports it only to tell a compiler, if one were running, to pass over these methods.
    """
    global _compiler_spared
    if _compiler_spared or not _ours:
        return
    _compiler_spared = True
    from torch.optim import Adam, Optimizer

    for name, method in list(vars(Optimizer).items()):
        if _is_wrapped(method, "_disable_dynamo"):
            setattr(Optimizer, name, method.__wrapped__)
    step: Any = Adam.step
    if _is_wrapped(step, "_use_grad_for_differentiable"):
        Adam.step = _in_its_grad_mode(step.__wrapped__)  # type: ignore[method-assign]


def _is_wrapped(method: Any, decorator: str) -> bool:
    return isfunction(method) and method.__code__.co_qualname.startswith(decorator)


def _in_its_grad_mode(step: Callable[..., Any]) -> Callable[..., Any]:
    import torch

    @wraps(step)
    def wrapped(optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
        with torch.set_grad_enabled(optimizer.defaults["differentiable"]):
            return step(optimizer, *arguments, **keywords)

    return wrapped
