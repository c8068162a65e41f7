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
from pythae_bf.errors import DataError
from pythae_bf.models import BaseVAE, BatchSampler
from pythae_bf.models.contract import call, overrides


class RowsDataset(Dataset[DatasetOutput]):
    """`Rows` as a Pythae dataset, which takes one position or an array of them.

    Parameters
    ----------
    rows : Rows
        They are not copied.
    """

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
        if rows.labels is not None:
            labels = _floats(rows.labels[index])
            batch["label_values"], batch["labelled"] = labels.nan_to_num(), ~labels.isnan()
        return batch


class Batches:
    """Stands in for a `DataLoader`. The order of an epoch follows from the seed and `epoch` alone.

    With no seed, rows come in order. A last batch of fewer than `least` rows joins the one before.
    A pass takes at most `most` rows: a random sample, or with no seed evenly spaced ones.
    Each of `ranks` processes gets an equal share, for which a few rows may be used twice.
    With a `sampler`, all these count groups. With `indexed`, a batch holds its rows' positions.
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
        sampler: BatchSampler | None = None,
        indexed: bool = False,
    ) -> None:
        self.dataset, self.batch_size = dataset, batch_size
        self.seed, self.rank, self.ranks, self.workers = seed, rank, ranks, workers
        self.sampler, self.indexed = sampler, indexed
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
        positions = self._positions()[self.position :]
        batches = self._read(positions) if self.sampler is None else map(self._grouped, positions)
        for index, batch in zip(positions, batches, strict=True):
            if self.indexed and self.sampler is None:
                batch["row_index"] = torch.from_numpy(index)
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

    def _grouped(self, index: IntArray) -> DatasetOutput:
        """The rows at `index`, each followed by its partners."""
        sampler = self.sampler
        assert sampler is not None
        # Held-out rows get the same partners in every epoch, so that their losses compare.
        when = () if self.seed is None else (self.seed, self.epoch)
        rng = np.random.default_rng(derive(*when, self.position, self.rank))
        partners, own = sampler.partners(index, rng), RowsDataset(sampler.rows)
        if isinstance(partners, Rows):
            members = np.column_stack([index, np.full((len(index), sampler.size - 1), -1)])
            batch = own[index.repeat(sampler.size)]
            made = RowsDataset(partners)[np.arange(len(partners))]
            places = torch.from_numpy(members.ravel() < 0)
            for key, part in batch.items():
                part[places] = made.get(key, key == "observed")
        else:
            members = np.column_stack([index, partners])
            batch = own[members.ravel()]
        batch["members"] = torch.from_numpy(members)
        if self.indexed:
            batch["row_index"] = batch["members"].flatten()
        return batch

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


def batches_for(model: Any, dataset: Any, size: int, **options: Any) -> Batches:
    """`Batches` with what the model asks for. A `seed` marks them as those for training."""
    if not isinstance(model, BaseVAE):
        return Batches(dataset, size, **options)
    training, sampler = options.get("seed") is not None, None
    if overrides(model, "batch_sampler"):
        sampler = call(model, "batch_sampler", rows_of(dataset, bool(model.condition_dim)))
    if training and sampler is not None and (lack := sampler.lack()):
        raise DataError(f"{model.model_name} needs {lack}.")
    return Batches(dataset, size, sampler=sampler, indexed=training, **options)


def rows_of(dataset: Any, conditional: bool) -> Rows:
    """Any Pythae dataset as `Rows`, read into memory unless it already wraps some.

    Parameters
    ----------
    dataset : Dataset
        Its items have `data`.
    conditional : bool
        Whether its `conditions`, or else its `labels`, are conditions.
    """
    if isinstance(dataset, RowsDataset):
        return dataset.rows
    everything = next(iter(Batches(dataset, len(dataset))))
    observed, groups = everything.get("observed"), everything.get("groups")
    conditions = everything.get("conditions", everything.get("labels")) if conditional else None
    return Rows.from_array(
        everything["data"].cpu(),
        observed=None if observed is None else observed.cpu().numpy(),
        groups=None if groups is None else groups.cpu().numpy(),
        conditions=None
        if conditions is None
        else conditions.cpu().numpy().reshape(len(dataset), -1),
    )


def _floats(array: Any) -> Tensor:
    return torch.from_numpy(np.asarray(array, dtype=np.float32))
