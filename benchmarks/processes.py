"""The time and the memory that a Python command takes, with its workers."""

import contextlib
import subprocess
import sys
import time

import psutil

_POLL_SECONDS = 0.01
_LOOKING_SHARE = 0.02
"""Of one core, for reading the memory, so that the watcher does not slow what it times."""


def measured(*arguments):
    """Seconds and gigabytes.

    Memory is the peak of the command and its workers together, with shared pages counted once
    (Linux's proportional set size).
    """
    start, peak, due = time.perf_counter(), 0, 0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        if time.perf_counter() > due:
            spent = time.thread_time()
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_full_info().pss for one in family))
            due = time.perf_counter() + (time.thread_time() - spent) / _LOOKING_SHARE
        time.sleep(_POLL_SECONDS)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed.")
    return time.perf_counter() - start, peak / 1e9
