"""Batches cut straight from arrays, in an order that a resumed run can repeat."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from pythae.data.datasets import BaseDataset, DatasetOutput, collate_dataset_output
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from pythae_bf._utils.rng import derive
from pythae_bf.api import IntArray, Rows


class RowsDataset(Dataset[DatasetOutput]):
    """`Rows` as a Pythae dataset, which takes one position or an array of them."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> DatasetOutput:
        if not isinstance(index, np.ndarray):
            batch = self[np.array([index])]
            return DatasetOutput({key: part[0] for key, part in batch.items()})
        rows = self.rows
        batch = DatasetOutput(data=_floats(rows.x[index]))
        if rows.observed is not None:
            batch["observed"] = torch.from_numpy(rows.observed[index].reshape(batch.data.shape))
        if rows.conditions is not None:
            batch["conditions"] = _floats(rows.conditions[index])
        return batch


class Batches:
    """Stands in for a `DataLoader`. The order of an epoch follows from the seed and `epoch` alone.

    With no seed, rows come in order. A last batch of fewer than `least` rows joins the one before.
    A pass takes at most `most` rows: a random sample, or with no seed evenly spaced ones.
    Each of `ranks` processes gets an equal share, for which a few rows may be used twice.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        *,
        least: int = 2,
        most: int | None = None,
        seed: int | None = None,
        rank: int = 0,
        ranks: int = 1,
        workers: int = 0,
    ) -> None:
        self.dataset, self.batch_size = dataset, batch_size
        self.seed, self.rank, self.ranks, self.workers = seed, rank, ranks, workers
        self.rows = min(len(dataset), most or len(dataset))
        # A lone row is used twice, since some losses compare the rows of a batch.
        self.share = max(math.ceil(self.rows / ranks), 2)
        self.starts = list(range(0, self.share, batch_size))
        if len(self.starts) > 1 and self.share - self.starts[-1] < least:
            self.starts.pop()
        self.epoch = 1
        self.position = 0
        """How many batches of this epoch are done. The next pass starts there."""
        self.between: Callable[[], None] | None = None
        """Called after each batch but the last, once it has been dealt with."""

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[Any]:
        for batch in self._read(self._positions()[self.position :]):
            yield batch
            self.position += 1
            if self.between is not None and self.position < len(self.starts):
                self.between()
        self.epoch, self.position = self.epoch + 1, 0

    def _positions(self) -> list[IntArray]:
        if self.seed is None:
            order = np.arange(self.rows) * len(self.dataset) // self.rows
        else:
            generator = np.random.default_rng(derive(self.seed, self.epoch))
            order = generator.choice(len(self.dataset), self.rows, replace=False)
        order = np.resize(order, self.share * self.ranks)[self.rank :: self.ranks].copy()
        return np.split(order, self.starts[1:])

    def _read(self, positions: list[IntArray]) -> Iterator[Any]:
        if type(self.dataset).__getitem__ in (RowsDataset.__getitem__, BaseDataset.__getitem__):
            return (self.dataset[index] for index in positions)
        loader = DataLoader(
            self.dataset,
            batch_sampler=[index.tolist() for index in positions],
            num_workers=self.workers,
            collate_fn=collate_dataset_output,
            # Without its own generator, a loader draws from the global one when it starts.
            generator=torch.Generator().manual_seed(derive(self.seed or 0, self.epoch, self.rank)),
        )
        return iter(loader)


def rows_of(dataset: Any, conditional: bool) -> Rows:
    """Any Pythae dataset as `Rows`, read into memory unless it already wraps some."""
    if isinstance(dataset, RowsDataset):
        return dataset.rows
    everything = next(iter(Batches(dataset, len(dataset))))
    observed = everything.get("observed")
    conditions = everything.get("conditions", everything.get("labels")) if conditional else None
    return Rows.from_array(
        everything["data"].cpu(),
        observed=None if observed is None else observed.cpu().numpy(),
        conditions=None
        if conditions is None
        else conditions.cpu().numpy().reshape(len(dataset), -1),
    )


def _floats(array: Any) -> Tensor:
    return torch.from_numpy(np.asarray(array, dtype=np.float32))
