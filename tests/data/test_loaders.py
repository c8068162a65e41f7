"""A DataLoader is read as the rows that it gives, or refused."""

import numpy as np
import pytest
import torch
from torch.utils import data

from pythae_bf.data import DataOptions, read
from pythae_bf.errors import DataError

VALUES = torch.tensor(np.random.default_rng(0).normal(size=(20, 3)))
DATASET = data.TensorDataset(VALUES)
SOME = [17, 2, 5, 11, 3, 8]


def stacked(items):
    return torch.stack([item[0] for item in items])


GIVES = {
    "shuffled": ({"shuffle": True, "batch_size": 6, "drop_last": True}, range(20)),
    "subset": ({"sampler": data.SubsetRandomSampler(SOME), "batch_size": 4}, SOME),
    "list": ({"sampler": SOME}, SOME),
    "unbatched": ({"sampler": SOME, "batch_size": None}, SOME),
    "batches": ({"batch_sampler": [SOME[:2], SOME[2:]]}, SOME),
    "first rows": ({"sampler": data.RandomSampler(range(7))}, range(7)),
    "last dropped": ({"batch_size": 6, "drop_last": True}, range(18)),
    "one rank": (
        {"sampler": data.DistributedSampler(DATASET, 2, 1, shuffle=False)},
        range(1, 20, 2),
    ),
    "own stacking": ({"collate_fn": stacked, "batch_size": 4}, range(20)),
}


@pytest.mark.parametrize("name", GIVES)
def test_only_the_rows_that_the_loader_gives_are_read(name):
    options, rows = GIVES[name]
    state = torch.get_rng_state()
    found = read(data.DataLoader(DATASET, **options), DataOptions())
    np.testing.assert_array_equal(found.values, VALUES[sorted(rows)])
    assert list(found.ids) == [row + 1 for row in sorted(rows)]
    assert torch.equal(state, torch.get_rng_state())


REFUSED = {
    "weighted": ({"sampler": data.WeightedRandomSampler([1] * 20, 20)}, "each epoch"),
    "replacement": ({"sampler": data.RandomSampler(DATASET, replacement=True)}, "each epoch"),
    "fewer": ({"sampler": data.RandomSampler(DATASET, num_samples=5)}, "each epoch"),
    "changed": ({"collate_fn": lambda items: stacked(items) * 2}, "collate_fn"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_loader_whose_rows_cannot_be_told_is_refused(name):
    options, words = REFUSED[name]
    with pytest.raises(DataError, match=words):
        read(data.DataLoader(DATASET, **options), DataOptions())
