"""Where the work runs: the device, and how many workers suit it."""

from joblib import cpu_count
from pydantic import Field

from pythae_bf._utils.messages import counted
from pythae_bf._utils.options import Options
from pythae_bf.api import Rows
from pythae_bf.errors import ConfigError
from pythae_bf.trainers.device import resolve_device

_MOST_SMALL_VALUES = 500_000


class Resources(Options):
    """Where the work runs. It is no part of a config, since it does not define the study."""

    jobs: int | None = Field(None, ge=-1)
    """Worker processes. None or -1: one for each usable core, or just one on a GPU."""
    threads: int = Field(1, ge=1)
    """Threads in each worker. More can change the last digits of results; `jobs` cannot."""
    stack: int | None = Field(None, ge=1)
    """The most seeds to train as one batched network. By default, this follows from the cores."""
    device: str = "auto"
    scheduler: str | None = None
    """The address of a Dask scheduler, in place of local workers."""

    def check(self) -> None:
        """Refuse what this machine cannot give."""
        if self.jobs == 0:
            raise ConfigError("expected 1 or more, or -1 for all cores, found 0.", path="jobs")
        if self.scheduler is None:  # a cluster's workers may have what this machine lacks
            resolve_device(self.device)

    @property
    def workers(self) -> int:
        """How many local processes. On a GPU, each more would take its own share of the memory."""
        if self.jobs is not None and self.jobs > 0:
            return self.jobs
        return cpu_count() if self.device in ("auto", "cpu") else 1

    @property
    def left_open(self) -> bool:
        """Whether the device was left to us, for work on this machine."""
        return self.device == "auto" and self.scheduler is None

    def __str__(self) -> str:
        device = resolve_device("auto") if self.device == "auto" else self.device
        local = f"up to {self.workers} workers" if self.workers > 1 else "1 worker"
        workers = local if self.scheduler is None else f"the workers of {self.scheduler}"
        return f"Running on {device}: {workers}, {counted(self.threads, 'thread')} per worker."


def is_small(rows: Rows) -> bool:
    """Whether a table is quick to evaluate, and cheap to keep in memory."""
    return not rows.is_image and len(rows) * len(rows.features) <= _MOST_SMALL_VALUES
