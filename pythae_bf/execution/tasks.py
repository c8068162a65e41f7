"""A piece of work, and how a worker carries it out.

A Dask scheduler imports this module, and a worker does so in its event loop: keep it light.
"""

import os
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from pythae_bf import registry
from pythae_bf.errors import StudyWarning, TrainingError, notice_of
from pythae_bf.execution import sharing

T = TypeVar("T")

_WATCH_SECONDS = 0.25
# Tasks seed and restore the global generators, so two cannot share a process at the same time.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Task(Generic[T]):
    """A call that is safe to repeat. `name` is for messages, as in 'seed 3'.

    If its workers keep dying, `lost` makes a result of the error. Without it, the job stops.
    """

    name: str
    call: Callable[[], T]
    lost: Callable[[TrainingError], T] | None = None

    def packed(
        self, threads: int, shared: sharing.SharedArrays | None = None
    ) -> tuple[bytes, bytes, int, Sequence[Path]]:
        """The arguments of `perform_packed`. Without `shared`, they serve on any machine."""
        call, files = shared.dumps(self.call) if shared else (cloudpickle.dumps(self.call), [])
        return cloudpickle.dumps(registry.local_plugins()), call, threads, files


def perform(call: Callable[[], T], threads: int) -> tuple[T, list[str]]:
    """The call's result, and the warnings that it had for the user."""
    import torch

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(threadpool_limits(threads))
        torch.set_num_threads(threads)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", StudyWarning)
            result = call()
    for other in caught:
        if not issubclass(other.category, StudyWarning):
            warnings.warn_explicit(other.message, other.category, other.filename, other.lineno)
    return result, [notice_of(w.message) for w in caught if issubclass(w.category, StudyWarning)]


def perform_packed(plugins: bytes, call: bytes, threads: int, files: Sequence[Path] = ()) -> bytes:
    """`perform` in another process, with the plugins of the one that packed the call."""
    with _ONE_AT_A_TIME:
        # Plugin files run first, so that the classes which the call refers to exist.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StudyWarning)  # the parent has given them
            registry.use_local_plugins(cloudpickle.loads(plugins))
        return cloudpickle.dumps(perform(sharing.loads(call, files), threads))


def follow_parent(parent: int) -> None:
    """Exit when the parent is killed, so that no orphan writes to the run folder."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
