"""Workers that are copies of this process, and so start at once and share all that it holds."""

import gc
import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

import cloudpickle
import torch

from pythae_bf._utils import process
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import follow_parent, perform


def can_fork(resources: Resources) -> bool:
    """Whether a copy of this process is sure to work.

    Threads, OpenMP's pool and a GPU's driver do not survive a fork, nor do the system libraries of
    macOS. Of a caller's program, nobody knows what else it holds.
    """
    return (
        process.is_ours()
        and sys.platform == "linux"
        and resources.scheduler is None
        and resources.threads == 1
        and threading.active_count() == 1
        and not torch.accelerator.is_available()
    )


class Forks:
    """`count` processes, each of which can make any of `calls`. Use it as a context manager."""

    def __init__(self, calls: Sequence[Callable[[], Any]], count: int) -> None:
        self._calls = calls
        self._forks = [_Fork(calls) for _ in range(count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        for fork in self._forks:
            fork.stop(at_once=kind is not None)
        for fork in self._forks:
            fork.join()

    def submit(self, index: int) -> Future[bytes]:
        """What `perform_packed` would give for that call. No more than `count` may be running."""
        idle = next((fork for fork in self._forks if fork.idle), None)
        if idle is None:  # one has died
            self._forks.append(idle := _Fork(self._calls))
        return idle.submit(index)


class _Fork:
    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        context: Any = multiprocessing.get_context("fork")
        self.idle, (self._pipe, theirs) = True, context.Pipe()
        self._reader: threading.Thread | None = None
        self._process = context.Process(target=_serve, args=(calls, theirs, os.getpid()))
        with theirs:
            self._process.start()

    def submit(self, index: int) -> Future[bytes]:
        self.idle, future = False, Future[bytes]()
        self._reader = threading.Thread(target=self._ask, args=(index, future), daemon=True)
        self._reader.start()
        return future

    def stop(self, at_once: bool) -> None:
        if at_once:
            self._process.kill()
        else:
            with suppress(OSError):
                self._pipe.send(None)

    def join(self) -> None:
        self._process.join()
        if self._reader is not None:
            self._reader.join()
        self._pipe.close()

    def _ask(self, index: int, future: Future[bytes]) -> None:
        try:
            self._pipe.send(index)
            failed, outcome = self._pipe.recv()
        except (EOFError, OSError):
            future.set_exception(BrokenExecutor())
            return
        self.idle = True
        if failed:
            future.set_exception(_unpacked(*outcome))
        else:
            future.set_result(outcome)


def _serve(calls: Sequence[Callable[[], Any]], pipe: Connection, parent: int) -> None:
    gc.freeze()  # A collection would write to every object, and so copy the parent's pages.
    torch.set_num_threads(1)
    follow_parent(parent)
    with suppress(KeyboardInterrupt, EOFError, OSError):
        while (index := pipe.recv()) is not None:
            try:
                answer: Any = False, cloudpickle.dumps(perform(calls[index], 1))
            except BaseException as error:
                answer = True, _packed(error)
            pipe.send(answer)


def _packed(error: BaseException) -> tuple[bytes, str]:
    text = "".join(traceback.format_exception(error))
    try:
        return cloudpickle.dumps(error), text
    except Exception:
        return b"", text


def _unpacked(pickled: bytes, text: str) -> BaseException:
    """A worker's error, with its traceback as the cause. Not every error survives pickling."""
    cause = RuntimeError(f"In a worker:\n{text}")
    try:
        error = cloudpickle.loads(pickled)
    except Exception:
        return cause
    error.__cause__ = cause
    return error
