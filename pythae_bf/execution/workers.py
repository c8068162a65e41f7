"""Running independent tasks in this process, in local workers, or on a Dask cluster."""

import logging
import multiprocessing
import os
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from pythae_bf.errors import TrainingError, UserError, import_extra, warn
from pythae_bf.execution.forks import can_fork, forked
from pythae_bf.execution.progress import paused, progress
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.sharing import SharedArrays
from pythae_bf.execution.tasks import Task, follow_parent, perform, perform_packed
from pythae_bf.notices import Advice

T = TypeVar("T")

_TRIES = 3
_POLL_SECONDS = 0.25
_CONNECT_SECONDS = 15
_SAVING_SECONDS = 5


class _Processes(Executor):
    """A loky pool for each worker, because a shared pool kills all when one of them dies."""

    def __init__(self, threads: int) -> None:
        self._env = {**os.environ, "OMP_NUM_THREADS": str(threads)}
        self._latest: dict[ProcessPoolExecutor, Future[Any]] = {}

    def submit(self, call: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        idle = next((pool for pool, future in self._latest.items() if future.done()), None)
        pool = idle or ProcessPoolExecutor(
            1, initializer=follow_parent, initargs=(os.getpid(),), env=self._env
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
        self._announced = self._nested = nested
        self._progress = ExitStack()
        self._executor: Executor = _Processes(resources.threads)
        self._death: type[Exception] = BrokenExecutor
        self._client: Any = None
        self._started = False

    def __enter__(self) -> Self:
        if (address := self.resources.scheduler) is not None:
            distributed = import_extra("distributed", "cluster", "A Dask scheduler")
            try:
                self._client = distributed.Client(
                    address, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise UserError(f"No Dask scheduler answers at {address}: {error}") from None
            self._executor = self._client.get_executor(pure=False)
            self._death = distributed.KilledWorker
        if not self._nested:
            self._progress.enter_context(progress("Working"))
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._progress.close()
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
        Tasks that are `brief` take less time than new processes need to start. So none is started
        for them, unless the user has set the number of workers.
        """
        if tasks and not self._announced:
            self._announced = True
            logging.getLogger(__name__).info("%s", self.resources)
        outcomes: dict[int, tuple[T, list[str]]] = {}
        shares = shares or [lambda: len(outcomes) / len(tasks)] * bool(tasks)
        count, threads = min(len(tasks), self.resources.workers), self.resources.threads
        if brief and self.resources.jobs is None and not (self._started or self._forks(count)):
            count = 1
        with ExitStack() as stack:
            stack.enter_context(paused())
            to_fork = None
            if self._forks(count):
                to_fork = stack.enter_context(forked([task.call for task in tasks], count))
            # The job that a worker belongs to shows the progress of all.
            if tasks and not (self._nested and multiprocessing.parent_process()):
                stack.enter_context(progress(title, shares))
            if self._client is None and count <= 1:
                for index, task in enumerate(tasks):
                    outcomes[index] = perform(task.call, threads)
            elif tasks:
                scratch = TemporaryDirectory("-pythae-bf", ignore_cleanup_errors=True)
                folder = Path(stack.enter_context(scratch))
                shared = SharedArrays(folder) if self._client is None else None

                def submit(index: int) -> Future[bytes]:
                    # If one forked worker dies, its whole pool ends, and new processes take over.
                    with suppress(BrokenExecutor):
                        if to_fork is not None:
                            return to_fork(index)
                    packed, self._started = tasks[index].packed(threads, shared), True
                    return self._executor.submit(perform_packed, *packed)

                self._hand_out(tasks, outcomes, submit)
        ordered = [outcomes[index] for index in range(len(tasks))]
        for message in dict.fromkeys(message for _, said in ordered for message in said):
            warn(message)
        return [result for result, _ in ordered]

    def draw(self, figures: Sequence[Callable[[], bytes]]) -> list[bytes]:
        """What each call gives. Only forks share the work, since the calls cannot be pickled."""
        if not self._forks(min(len(figures), self.resources.workers)):
            return [figure() for figure in figures]
        return self.map([Task("the drawing of a figure", one) for one in figures], "Drawing")

    def _forks(self, count: int) -> bool:
        with paused():
            return count > 1 and self.may_fork and can_fork(self.resources)

    def _hand_out(
        self,
        tasks: Sequence[Task[T]],
        outcomes: dict[int, Any],
        submit: Callable[[int], Future[bytes]],
    ) -> None:
        local, known = self._client is None, self._cluster_workers()
        if not local and not known:
            warn(f"The scheduler at {self.resources.scheduler} has no workers yet. Waiting.")
        room = self.resources.workers if local else len(tasks)
        waiting, deaths = deque(range(len(tasks))), Counter[int]()
        running: dict[Future[bytes], int] = {}
        while waiting or running:
            while waiting and len(running) < room:
                index = waiting.popleft()
                running[submit(index)] = index
            try:
                done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            except KeyboardInterrupt:
                # Local workers got the Ctrl-C too, and are saving. A second Ctrl-C stops at once.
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
                        went_on = "which resumed from its last checkpoint"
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
        f"The worker for {task.name} died {deaths} times, perhaps for lack of memory. Run the "
        "same command again to resume from the last checkpoints.",
        Advice("To use fewer workers, lower {}.", {"jobs": None}),
    )
    if task.lost is None:
        raise error
    return task.lost(error)
