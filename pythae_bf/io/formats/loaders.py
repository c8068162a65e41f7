"""A torch DataLoader: the rows that it gives, which need not be all of its dataset."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf.errors import DataError
from pythae_bf.io.formats.arrays import read_items, unpack
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table

_SOURCE = "the DataLoader"
_CURE = "Pass its dataset, or a torch.utils.data.Subset of the rows that you mean."


def read_loader(loader: Any, options: DataOptions) -> Table:
    """Read the rows in their dataset's order, numbered as they are there."""
    from torch.utils import data

    dataset = loader.dataset
    if isinstance(dataset, data.IterableDataset):
        _require_unchanged(loader, [next(iter(dataset))])
        return read_items(dataset, _SOURCE, options)
    positions = _positions(loader, data)
    _require_unchanged(loader, [dataset[int(i)] for i in positions[:2]])
    table = read_items(data.Subset(dataset, positions.tolist()), _SOURCE, options)
    if not np.array_equal(positions, np.arange(len(dataset))):
        table.ids = pd.Index(positions + 1, name="row")
        table.steps.append(f"Its sampler gives {len(positions):,} of {len(dataset):,} rows.")
    return table


def _positions(loader: Any, data: Any) -> np.ndarray:
    """Torch's own samplers are not run, since that would move the user's random generators."""
    batches = loader.batch_sampler
    plain = batches is None or type(batches) is data.BatchSampler
    sampler: Any = (loader.sampler if batches is None else batches.sampler) if plain else None
    passes: list[Any]
    if type(sampler) is data.SubsetRandomSampler:
        return np.sort(np.asarray(sampler.indices, dtype=int))
    if type(sampler) is data.RandomSampler:
        steady = not sampler.replacement and sampler.num_samples == len(sampler.data_source)
        passes = [np.arange(sampler.num_samples)] if steady else []
    elif type(sampler) is data.WeightedRandomSampler:
        passes = []
    else:
        passes = [sorted(sampler if batches is None else chain(*batches)) for _ in range(2)]
    if not passes or not np.array_equal(passes[0], passes[-1]) or np.ndim(passes[0]) != 1:
        raise DataError(f"The sampler of {_SOURCE} gives different rows in each epoch. {_CURE}")
    return np.asarray(passes[0], dtype=int)


def _require_unchanged(loader: Any, items: list[Any]) -> None:
    """Refuse a `collate_fn` that does more than stack the rows, since it would be passed over."""
    if not items or loader.collate_fn.__module__.startswith(("torch.", "pythae.")):
        return
    batched = loader.batch_sampler is not None
    given = unpack(loader.collate_fn(items if batched else items[0]), _SOURCE)[0]
    own = [unpack(item, _SOURCE)[0] for item in items]
    if not np.array_equal(given, own if batched else own[0], equal_nan=True):
        raise DataError(
            f"The collate_fn of {_SOURCE} changes the rows. Move that change into its dataset."
        )
