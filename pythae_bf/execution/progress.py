"""A progress bar for work that happens in other processes."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

_REFRESH_SECONDS = 0.5
_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bar(tqdm):
    monitor_interval = 0  # That thread would outlive the bar, and so rule out forking.


@contextmanager
def progress_bar(title: str, shares: Sequence[Callable[[], float]]) -> Iterator[None]:
    """Show the mean of `shares`, each from 0 to 1, in a terminal or a notebook and nowhere else."""
    if not shares or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield
        return
    done = threading.Event()
    with _Bar(total=1.0, desc=title, bar_format=_LAYOUT, smoothing=0) as bar:

        def refresh() -> None:
            while not done.wait(_REFRESH_SECONDS):
                bar.n = min(1.0, max(bar.n, sum(share() for share in shares) / len(shares)))
                bar.refresh()

        thread = threading.Thread(target=refresh, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        bar.n = 1.0
