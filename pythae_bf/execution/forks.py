"""Workers that are forks of this process, and so start at once and share all that it holds."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import cloudpickle
import torch

from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import follow_parent, perform

_calls: Sequence[Callable[[], Any]] = ()
"""In a fork, the calls that it may be asked to make."""


def can_fork(resources: Resources) -> bool:
    """Whether a fork of this process is sure to work.

    Threads, OpenMP's pool and a GPU's driver do not survive a fork, nor do the system libraries of
    macOS.
    """
    return (
        sys.platform == "linux"
        and resources.scheduler is None
        and resources.threads == 1
        and threading.active_count() == 1
        and not multiprocessing.current_process().daemon
        and not torch.accelerator.is_available()
    )


@contextmanager
def forked(
    calls: Sequence[Callable[[], Any]], count: int
) -> Iterator[Callable[[int], Future[bytes]]]:
    """Start `count` forks, and give a function that submits the call of an index to them.

    The forks inherit the calls, so only the results are pickled, as by `perform_packed`.
    """
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, context, _start, (calls, os.getpid())) as pool:
        pool.submit(int)  # The pool forks at its first task, which must come before any thread.
        try:
            yield lambda index: pool.submit(_call, index)
        except BaseException:
            for fork in set(multiprocessing.active_children()) - others:
                fork.kill()
            raise


def _start(calls: Sequence[Callable[[], Any]], parent: int) -> None:
    global _calls
    _calls = calls
    # If Ctrl-C ended an idle fork, the pool would kill the others before they had saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(1)
    follow_parent(parent)


def _call(index: int) -> bytes:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return cloudpickle.dumps(perform(_calls[index], 1))
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
