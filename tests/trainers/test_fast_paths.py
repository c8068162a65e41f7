import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pythae.data.datasets import BaseDataset, DatasetOutput
from torch.utils.data import Dataset

from pythae_bf.api import Rows
from pythae_bf.trainers.dataloader import Batches, RowsDataset
from pythae_bf.trainers.optimizers import make_optimizer, take_steps


def numbered(rows):
    return RowsDataset(Rows.from_array(np.arange(rows)[:, None]))


def numbers(batches):
    return [batch["data"].flatten().int().tolist() for batch in batches]


@given(st.integers(4, 60), st.integers(2, 20), st.integers(1, 3))
def test_ranks_cover_all_rows_in_equal_batches_of_more_than_one(rows, size, ranks):
    shares = [
        numbers(Batches(numbered(rows), size, seed=0, rank=rank, ranks=ranks))
        for rank in range(ranks)
    ]
    seen = [row for share in shares for batch in share for row in batch]
    assert set(seen) == set(range(rows)) and len(seen) < rows + ranks
    sizes = {tuple(map(len, share)) for share in shares}
    assert len(sizes) == 1 and min(sizes.pop()) > 1


def test_each_epoch_has_its_own_order_and_sample():
    batches = Batches(numbered(1000), 5, seed=0, most=10)
    first, second = numbers(batches), numbers(batches)
    assert len(first) == len(second) == len(batches) == 2 and first != second


def test_indexing_a_tensor_equals_collating_its_rows():
    data, labels = torch.randn(11, 3), torch.arange(11.0)

    class RowByRow(Dataset):
        def __len__(self):
            return 11

        def __getitem__(self, index):
            return DatasetOutput(data=data[index], labels=labels[index])

    fast, plain = (list(Batches(d, 4, seed=1)) for d in (BaseDataset(data, labels), RowByRow()))
    torch.testing.assert_close([dict(b) for b in fast], [dict(b) for b in plain], rtol=0, atol=0)


def test_a_dead_weights_moment_reaches_zero_and_the_callers_denormals_stay():
    if not torch.set_flush_denormal(False):
        pytest.skip("this processor cannot flush denormal numbers")
    weight = torch.nn.Parameter(torch.ones(20))
    optimizer = make_optimizer("Adam", [weight], 1e-3, {})
    for step in range(1200):  # 0.9 ** 1200 is far below any single-precision number
        weight.grad = torch.full((20,), float(step == 0))
        take_steps([optimizer])
    assert not optimizer.state[weight]["exp_avg"].any()
    assert (torch.tensor(2e-38) / 100).item() > 0
