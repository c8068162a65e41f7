"""Running independent tasks in this process, in local workers, or on a Dask cluster."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from types import TracebackType
from typing import Any, TypeVar

import cloudpickle
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import Field

from pythae_bf._utils.options import Options, parse_options
from pythae_bf.errors import ConfigError, TrainingError, UserError, import_extra, warn
from pythae_bf.execution.progress import progress_bar
from pythae_bf.execution.tasks import Task, follow_parent, perform, perform_packed
from pythae_bf.trainers.device import resolve_device

T = TypeVar("T")

_TRIES = 3
_POLL_SECONDS = 0.25
_CONNECT_SECONDS = 15
_SAVING_SECONDS = 5
# Or glibc hands each large tensor back to the system, and the next step faults it in again.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class Resources(Options):
    """Where the work runs. It is no part of a config, since it does not define the study."""

    jobs: int | None = Field(None, ge=-1)
    """Worker processes. None or -1: one for each core that this process may use."""
    threads: int = Field(1, ge=1)
    """Threads in each worker. More can change the last digits of results; `jobs` cannot."""
    stack: int | None = Field(None, ge=1)
    """The most seeds to train as one batched network. By default, this follows from the cores."""
    device: str = "auto"
    scheduler: str | None = None
    """The address of a Dask scheduler, in place of local workers."""


def take_resources(options: dict[str, Any]) -> Resources:
    """Remove the keys of `Resources` from keyword arguments, and check them."""
    given = {key: options.pop(key) for key in Resources.model_fields if key in options}
    known = {key: value for key, value in given.items() if value is not None}
    resources = parse_options(Resources, known, "", "a job")
    if resources.jobs == 0:
        raise ConfigError("jobs: expected 1 or more, or -1 for all cores, found 0.")
    if resources.scheduler is None:  # a cluster's workers may have what this machine lacks
        resolve_device(resources.device)
    return resources


class Workers:
    """A pool that lasts for one job. Use it as a context manager."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.incidents: list[str] = []
        """Workers that died, in sentences."""
        self._size = cpu_count() if resources.jobs in (None, -1) else int(resources.jobs or 1)
        # A pool of one for each worker, because a shared pool kills all when one of them dies.
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._client: Any = None

    def __enter__(self) -> Workers:
        if self.resources.scheduler is not None:
            distributed = import_extra("distributed", "cluster", "--scheduler")
            try:
                self._client = distributed.Client(
                    self.resources.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise UserError(
                    f"No Dask scheduler answers at {self.resources.scheduler}: {error}"
                ) from None
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=True, kill_workers=error is not None)
        if self._client is not None:
            self._client.close()

    def map(
        self, tasks: Sequence[Task[T]], title: str, shares: Sequence[Callable[[], float]] = ()
    ) -> list[T]:
        """The result of each task, in order.

        The progress bar counts finished tasks, unless `shares` can tell how far each has come.
        """
        outcomes: dict[int, tuple[T, list[str]]] = {}
        with progress_bar(title, shares or [lambda: len(outcomes) / len(tasks)] * bool(tasks)):
            if self._client is not None:
                self._on_cluster(tasks, outcomes)
            elif self._size > 1 and len(tasks) > 1:
                self._in_processes(tasks, outcomes)
            else:
                for index, task in enumerate(tasks):
                    outcomes[index] = perform(task.call, self.resources.threads)
        ordered = [outcomes[index] for index in range(len(tasks))]
        for message in dict.fromkeys(message for _, said in ordered for message in said):
            warn(message)
        return [result for result, _ in ordered]

    def _in_processes(self, tasks: Sequence[Task[T]], outcomes: dict[int, Any]) -> None:
        waiting, idle = deque(range(len(tasks))), list(range(self._size))
        running: dict[Future[Any], tuple[int, int]] = {}
        deaths = [0] * len(tasks)
        while waiting or running:
            while waiting and idle:
                slot, index = idle.pop(0), waiting.popleft()
                running[self._submit(slot, tasks[index])] = slot, index
            try:
                done = wait(running, return_when=FIRST_COMPLETED).done
            except KeyboardInterrupt:
                # The workers got it too, and are writing checkpoints. A second one acts at once.
                wait(running, timeout=_SAVING_SECONDS)
                raise
            for future in done:
                slot, index = running.pop(future)
                idle.append(slot)
                try:
                    outcomes[index] = cloudpickle.loads(future.result())
                except BrokenExecutor:
                    self._pools.pop(slot).shutdown(wait=False)
                    deaths[index] += 1
                    self._report_death(tasks[index].name, deaths[index])
                    waiting.appendleft(index)

    def _submit(self, slot: int, task: Task[T]) -> Future[Any]:
        if slot in self._pools:
            try:
                return self._pools[slot].submit(
                    perform_packed, *task.packed(self.resources.threads)
                )
            except BrokenExecutor:  # it died while idle, which cost nothing
                self._pools.pop(slot).shutdown(wait=False)
        self._pools[slot] = ProcessPoolExecutor(
            max_workers=1,
            initializer=follow_parent,
            initargs=(os.getpid(),),
            env={**_ALLOCATOR, **os.environ, "OMP_NUM_THREADS": str(self.resources.threads)},
        )
        return self._submit(slot, task)

    def _on_cluster(self, tasks: Sequence[Task[T]], outcomes: dict[int, Any]) -> None:
        from distributed import KilledWorker

        known = set(self._client.nthreads())
        if not known:
            warn(f"The scheduler at {self.resources.scheduler} has no workers yet. Waiting.")
        # The scheduler itself gives the task of a dead worker to another.
        futures = [
            self._client.submit(perform_packed, *t.packed(self.resources.threads), pure=False)
            for t in tasks
        ]
        while len(outcomes) < len(tasks):
            time.sleep(_POLL_SECONDS)
            for index, future in enumerate(futures):
                if index not in outcomes and future.done():
                    try:
                        outcomes[index] = cloudpickle.loads(future.result())
                    except KilledWorker:
                        self._report_death(tasks[index].name, _TRIES)
                    future.release()
            present = set(self._client.nthreads())
            for address in sorted(known - present):
                self._report(f"The worker at {address} died or left; others took over its work.")
            known = present

    def _report_death(self, name: str, count: int) -> None:
        if count >= _TRIES:
            raise TrainingError(
                f"The worker for {name} died {count} times, perhaps for lack of memory. Try fewer "
                "--jobs; the same command goes on from the last checkpoints."
            )
        self._report(f"A worker died during {name}, which went on from its last checkpoint.")

    def _report(self, message: str) -> None:
        self.incidents.append(message)
        warn(message)
