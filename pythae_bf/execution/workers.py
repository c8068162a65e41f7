"""Running independent tasks in this process, in local workers, or on a Dask cluster."""

import logging
import math
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from pythae_bf.api import Rows
from pythae_bf.errors import TrainingError, UserError, import_extra, warn
from pythae_bf.execution.forks import Forks, can_fork
from pythae_bf.execution.progress import progress_bar
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.sharing import SharedArrays
from pythae_bf.execution.tasks import Task, perform, perform_packed, start_worker

T = TypeVar("T")

_TRIES = 3
_POLL_SECONDS = 0.25
_CONNECT_SECONDS = 15
_SAVING_SECONDS = 5
# What a new worker spends on importing torch and the rest.
_START_SECONDS = 8
_SMALL_CELLS = 500_000


def is_small(rows: Rows) -> bool:
    """Whether a pass over these rows is likely to take less time than starting a worker."""
    return not rows.is_image and len(rows) * len(rows.features) <= _SMALL_CELLS


class _Processes(Executor):
    """A loky pool for each worker, because a shared pool kills all when one of them dies."""

    def __init__(self, threads: int) -> None:
        self._env = {**os.environ, "OMP_NUM_THREADS": str(threads)}
        self._latest: dict[ProcessPoolExecutor, Future[Any]] = {}

    def submit(self, call: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        idle = next((pool for pool, future in self._latest.items() if future.done()), None)
        pool = idle or ProcessPoolExecutor(
            1, initializer=start_worker, initargs=(os.getpid(),), env=self._env
        )
        try:
            self._latest[pool] = pool.submit(call, *arguments, **keywords)
        except BrokenExecutor:  # its worker has died
            del self._latest[pool]
            pool.shutdown(wait=False)
            return self.submit(call, *arguments, **keywords)
        return self._latest[pool]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool in self._latest:
            pool.shutdown(wait, kill_workers=cancel_futures)


class Workers:
    """A pool that lasts for one job. Use it as a context manager.

    Before its first task it logs where the work runs, unless it is `nested` in another's task.
    """

    def __init__(self, resources: Resources, nested: bool = False) -> None:
        self.resources = resources
        self.incidents: list[str] = []
        """Workers that died, in sentences."""
        self.may_fork = not nested
        """False once the job holds something that a copy of its process must not share."""
        self.chores: list[Callable[[], None]] = []
        """Calls that make later work quicker, for this process to make once a core is free."""
        self._announced, self._started = nested, False
        self._executor: Executor = _Processes(resources.threads)
        self._death: type[Exception] = BrokenExecutor
        self._client: Any = None

    def __enter__(self) -> Self:
        if (address := self.resources.scheduler) is not None:
            distributed = import_extra("distributed", "cluster", "--scheduler")
            try:
                self._client = distributed.Client(
                    address, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise UserError(f"No Dask scheduler answers at {address}: {error}") from None
            self._executor = self._client.get_executor(pure=False)
            self._death = distributed.KilledWorker
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if self._client is None:
            self._executor.shutdown(cancel_futures=kind is not None)
        else:
            self._client.close()

    def map(
        self,
        tasks: Sequence[Task[T]],
        title: str,
        shares: Sequence[Callable[[], float]] = (),
        brief: bool = False,
    ) -> list[T]:
        """The result of each task, in order.

        The progress bar counts finished tasks, unless `shares` can tell how far each has come.
        Forks cost next to nothing. Where workers must start afresh and the user gave no `jobs`,
        tasks that may be `brief` run here until workers would pay.
        """
        if tasks and not self._announced:
            self._announced = True
            logging.getLogger(__name__).info("%s", self.resources)
        outcomes: dict[int, tuple[T, list[str]]] = {}
        bar = progress_bar(title, shares or [lambda: len(outcomes) / len(tasks)] * bool(tasks))
        if count := self._forks_for(len(tasks)):
            with Forks([task.call for task in tasks], count) as forks, bar:
                self._hand_out(tasks, outcomes, forks.submit)
        else:
            with bar:
                self._start_here(tasks, outcomes, brief)
        ordered = [outcomes[index] for index in range(len(tasks))]
        for message in dict.fromkeys(message for _, said in ordered for message in said):
            warn(message)
        return [result for result, _ in ordered]

    def draw(self, figures: Sequence[Callable[[], bytes]]) -> list[bytes]:
        """What each call gives. They cannot be pickled, so only forks can share them out."""
        if not self._forks_for(len(figures)):
            return [figure() for figure in figures]
        return self.map([Task("the drawing of a figure", one) for one in figures], "Drawing")

    def _forks_for(self, tasks: int) -> int:
        count = min(tasks, self.resources.workers)
        return count if count > 1 and self.may_fork and can_fork(self.resources) else 0

    def _start_here(self, tasks: Sequence[Task[T]], outcomes: dict[int, Any], brief: bool) -> None:
        start = time.monotonic()
        for done, task in enumerate(tasks):
            each = (time.monotonic() - start) / max(done, 1) if brief else None
            if self._repays(len(tasks) - done, each):
                with TemporaryDirectory("-pythae-bf", ignore_cleanup_errors=True) as folder:
                    shared = SharedArrays(Path(folder)) if self._client is None else None
                    self._hand_out(tasks, outcomes, partial(self._send, tasks, shared))
                return
            outcomes[done] = perform(task.call, self.resources.threads)

    def _send(
        self, tasks: Sequence[Task[T]], shared: SharedArrays | None, index: int
    ) -> Future[bytes]:
        self._started = True
        packed = tasks[index].packed(self.resources.threads, shared)
        return self._executor.submit(perform_packed, *packed)

    def _repays(self, left: int, each: float | None) -> bool:
        """Whether workers should take the tasks that are left, of `each` so many seconds."""
        if self._client is not None:
            return True
        rounds = math.ceil(left / self.resources.workers)
        if each is None or self._started or self.resources.jobs is not None:
            return rounds < left
        return (left - rounds) * each > _START_SECONDS

    def _hand_out(
        self,
        tasks: Sequence[Task[T]],
        outcomes: dict[int, Any],
        submit: Callable[[int], Future[bytes]] | None = None,
    ) -> None:
        submit = submit or partial(self._send, tasks, None)
        local, known = self._client is None, self._cluster_workers()
        if not local and not known:
            warn(f"The scheduler at {self.resources.scheduler} has no workers yet. Waiting.")
        room = self.resources.workers if local else len(tasks)
        waiting, deaths = deque(range(len(outcomes), len(tasks))), Counter[int]()
        running: dict[Future[bytes], int] = {}
        while waiting or running:
            while waiting and len(running) < room:
                index = waiting.popleft()
                running[submit(index)] = index
            try:
                while self.chores and len(running) < room:
                    self.chores.pop()()
                done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            except KeyboardInterrupt:
                # Local workers got it too, and are writing checkpoints. A second one acts at once.
                wait(running, _SAVING_SECONDS if local else 0)
                raise
            for future in done:
                index = running.pop(future)
                try:
                    outcomes[index] = cloudpickle.loads(future.result())
                except self._death:
                    # A scheduler tells of a death only once its own tries are used up.
                    deaths[index] += 1 if local else _TRIES
                    task = tasks[index]
                    if deaths[index] >= _TRIES:
                        outcomes[index] = _given_up(task, deaths[index]), []
                    else:
                        went_on = "which went on from its last checkpoint"
                        self._report(f"A worker died during {task.name}, {went_on}.")
                        waiting.appendleft(index)
            before, known = known, self._cluster_workers()
            for address in sorted(before - known):
                self._report(f"The worker at {address} died or left; others took over its work.")

    def _cluster_workers(self) -> set[str]:
        return set() if self._client is None else set(self._client.nthreads())

    def _report(self, message: str) -> None:
        self.incidents.append(message)
        warn(message)


def _given_up(task: Task[T], deaths: int) -> T:
    error = TrainingError(
        f"The worker for {task.name} died {deaths} times, perhaps for lack of memory. Try fewer "
        "--jobs; the same command goes on from the last checkpoints."
    )
    if task.lost is None:
        raise error
    return task.lost(error)
