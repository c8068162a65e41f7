"""Showing that long work goes on: as a bar in a terminal or a notebook, and as lines in a log.

Both go to standard error. tqdm's variable `TQDM_DISABLE` silences both.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic

from tqdm import tqdm

_REFRESH_SECONDS = 0.5
_FIRST_SECONDS, _MOST_SECONDS = 10, 60
"""A log gets a line after so long a silence, and in long work at most one a minute."""
_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bar(tqdm):
    monitor_interval = 0  # That thread would outlive the bar, and so rule out forking.


@dataclass
class _Clock:
    """One for a whole job, so that many short steps in a row do not stay silent."""

    start: float = field(default_factory=lambda: monotonic())
    shown: float = field(default_factory=lambda: monotonic())


class _Step:
    """A thread that shows one step of the work, for as long as no step within it does."""

    def __init__(
        self, title: str, shares: Sequence[Callable[[], float]], clock: _Clock, bar: _Bar | None
    ) -> None:
        self.title, self.shares, self.clock, self.bar = title, shares, clock, bar
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._stopped.clear()
        self._thread = threading.Thread(target=self._tick, daemon=True)
        self._thread.start()

    def stop(self) -> bool:
        """Says whether it was running."""
        thread, self._thread = self._thread, None
        if thread is not None:
            self._stopped.set()
            thread.join()
        return thread is not None

    def _tick(self) -> None:
        while not self._stopped.wait(_REFRESH_SECONDS):
            self.show()

    def show(self) -> None:
        now, clock = monotonic(), self.clock
        if self.bar is not None:
            self.bar.n = max(self.bar.n, self._done())
            self.bar.refresh()
            clock.shown = now
        elif now - clock.shown >= min(max(_FIRST_SECONDS, (now - clock.start) / 10), _MOST_SECONDS):
            done = f"{self._done():.0%} done, " if self.shares else ""
            elapsed = tqdm.format_interval(now - clock.start)
            print(f"{self.title}: {done}{elapsed} since the start", file=sys.stderr, flush=True)
            clock.shown = now

    def _done(self) -> float:
        return min(1.0, sum(share() for share in self.shares) / len(self.shares))


_current: ContextVar[_Step | None] = ContextVar("step", default=None)


@contextmanager
def paused() -> Iterator[None]:
    """No thread runs for the present step, so that the process can fork."""
    step = _current.get()
    was_running = step is not None and step.stop()
    try:
        yield
    finally:
        if step is not None and was_running:
            step.start()


@contextmanager
def progress(title: str, shares: Sequence[Callable[[], float]] = ()) -> Iterator[None]:
    """Show a step of the work. It is done as far as the mean of `shares`, each from 0 to 1."""
    if os.environ.get("TQDM_DISABLE"):
        yield
        return
    outer, bar = _current.get(), None
    with ExitStack() as stack:
        stack.enter_context(paused())
        if shares and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            bar = stack.enter_context(_Bar(total=1.0, desc=title, bar_format=_LAYOUT, smoothing=0))
        step = _Step(title, shares, _Clock() if outer is None else outer.clock, bar)
        stack.callback(_current.reset, _current.set(step))
        step.show()
        step.start()
        try:
            yield
        finally:
            step.stop()
        if bar is not None:
            bar.n = 1.0
