"""Whether a job fits in memory, judged before it starts."""

from dataclasses import dataclass

import numpy as np

from pythae_bf._utils import memory
from pythae_bf._utils.messages import counted
from pythae_bf.api import RowStore
from pythae_bf.data import Prepared
from pythae_bf.data.sparse import SparseRows
from pythae_bf.errors import UserError, warn
from pythae_bf.execution.resources import Resources
from pythae_bf.notices import Advice, Notice

_PROCESS_BYTES = 250_000_000
"""What Python with PyTorch takes, less the libraries that processes share."""


@dataclass(frozen=True)
class Footprint:
    """The bytes that the calling process holds, and those that each local worker adds.

    Only copies of the table are counted, and no model, so that a job that fits is never refused.
    """

    caller: int
    worker: int

    @classmethod
    def of(cls, data: Prepared) -> "Footprint":
        values, scaled = _size(data.dataset.values), _size(data.rows.x)
        # Dense rows are held scaled, and again as the parts of the split.
        held = values if isinstance(data.rows.x, SparseRows) else values + 2 * scaled
        # Workers share the rows, and each makes its own permuted or reordered copy.
        return cls(_PROCESS_BYTES + held, _PROCESS_BYTES + scaled)

    def total(self, workers: int) -> int:
        """One worker is the caller itself."""
        return self.caller + (workers * self.worker if workers > 1 else 0)


def within_memory(resources: Resources, data: Prepared, models: int) -> Resources:
    """`resources`, with fewer workers if their number was left open and so many do not fit.

    `models` counts all that are to be trained or measured.
    """
    if data.dataset.kind != "table":
        return resources
    footprint, limit = Footprint.of(data), memory.memory_limit()
    workers = 1 if resources.scheduler is not None else min(resources.workers, models)
    if footprint.total(workers) <= limit:
        return resources
    size = f"{len(data.rows):,} rows of {len(data.rows.features):,} features"
    if footprint.caller > limit:
        need = memory.shortage(footprint.caller, limit)
        raise UserError(f"Even with one worker, {size} need {need}.", *memory.LESS_DATA)
    fitting = max(1, int(limit - footprint.caller) // footprint.worker)
    need = memory.shortage(footprint.total(workers), limit)
    problem = f"With {workers} workers, {size} need {need}."
    if resources.jobs not in (None, -1):
        raise UserError(problem, Advice("Pass {} or fewer.", {"jobs": fitting}), *memory.LESS_DATA)
    # The footprint is a floor, so half of the room is left for the models.
    chosen = max(1, fitting // 2)
    finding = f"{problem} So the run uses {counted(chosen, 'worker')}."
    warn(
        Notice(
            finding, Advice("To set the number yourself, pass {}.", {"jobs": None}), code="memory"
        )
    )
    return resources.model_copy(update={"jobs": chosen})


def _size(store: RowStore) -> int:
    return store.nbytes if isinstance(store, np.ndarray | SparseRows) else 0
