"""Batches of pairs and groups, labels, and the row index."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.api import Factors, Rows
from pythae_bf.errors import DataError
from pythae_bf.models import BaseVAE, BaseVAEConfig, FactorPairs, Groups, Labelled
from pythae_bf.models.contract import to_batch
from pythae_bf.trainers.dataloader import RowsDataset, batches_for

COUNT = 30


class Counting:
    """Makes a row that is its three factors."""

    def sample_factors(self, count, rng):
        return rng.random((count, 3))

    def observe(self, factors, rng):
        return factors


def numbered(**parts):
    return Rows.from_array(np.arange(COUNT)[:, None].repeat(3, axis=1), **parts)


def epoch(rows, sampler=None, seed=0, number=1, position=0):
    cls = type("Mine", (BaseVAE,), {"batch_sampler": lambda self, rows: sampler(rows)})
    model = (cls if sampler else BaseVAE)(BaseVAEConfig(input_dim=(3,)))
    loader = batches_for(model, RowsDataset(rows), 8, seed=seed)
    loader.epoch, loader.position = number, position
    return [to_batch(model, inputs) for inputs in loader]


def test_training_rows_carry_their_index_and_held_out_rows_none():
    for batch in epoch(numbered()):
        assert torch.equal(batch.index.float(), batch.x[:, 0]) and batch.group_size == 1
    assert all(batch.index is None for batch in epoch(numbered(), seed=None))


@given(st.integers(0, 1000), st.integers(2, 4))
def test_each_row_leads_one_group_of_distinct_rows_from_its_own(seed, size):
    groups = np.random.default_rng(seed).integers(9, size=COUNT) * 7
    batches = epoch(numbered(groups=groups), lambda rows: Groups(rows, size), seed)
    members = torch.cat([batch.grouped(batch.x[:, 0]) for batch in batches]).long().numpy()
    assert sorted(members[:, 0]) == list(range(COUNT))
    assert (torch.cat([batch.index for batch in batches]).numpy() == members.ravel()).all()
    for own in members:
        assert {*groups[own]} == {groups[own[0]]}
        assert len({*own}) == min(size, (groups == groups[own[0]]).sum())


@pytest.mark.parametrize(("changed", "counts"), [(1, {1}), (2, {2}), (None, {1, 2})])
def test_a_made_partner_differs_in_as_many_factors_as_asked(changed, counts):
    rows = numbered(conditions=np.arange(COUNT, dtype=np.float32)[:, None])
    rows = replace(rows, factors=Factors(("a", "b", "c"), rows.x, (False,) * 3, Counting()))
    batches = epoch(rows, lambda rows: FactorPairs(rows, changed))
    pairs = torch.cat([batch.grouped(batch.x) for batch in batches])
    assert {*(pairs[:, 0] != pairs[:, 1]).sum(dim=1).tolist()} == counts
    assert (batches[0].grouped(batches[0].index)[:, 1] == -1).all()


def test_every_pair_holds_a_labelled_row_and_unknown_labels_are_marked():
    labels = np.where(np.arange(COUNT) % 10 == 3, np.arange(COUNT), np.nan)[:, None]
    for batch in epoch(numbered(labels=labels), Labelled):
        assert torch.equal(batch.labelled[:, 0], batch.x[:, 0] % 10 == 3)
        assert torch.equal(batch.labels[:, 0], batch.x[:, 0] * batch.labelled[:, 0])
        assert batch.grouped(batch.labelled)[:, 1].all()


def test_partners_follow_from_the_seed_and_the_epoch_wherever_it_is_taken_up():
    def rows(**when):
        return [
            batch.x.tolist() for batch in epoch(numbered(groups=np.zeros(COUNT)), Groups, **when)
        ]

    assert rows(number=3)[2:] == rows(number=3, position=2)
    assert rows(number=3) != rows(number=4) != rows(number=4, seed=1)
    assert rows(number=3, seed=None) == rows(number=4, seed=None)


@pytest.mark.parametrize(
    ("sampler", "parts", "words"),
    [
        (Groups, {}, "needs groups of rows. Name the column that marks them in data.group"),
        (Groups, {"groups": np.arange(COUNT)}, "every group has just one row"),
        (FactorPairs, {}, "needs pairs of rows.*generated on demand"),
        (Labelled, {}, "data.labels"),
    ],
)
def test_data_that_cannot_give_what_the_model_asks_for_is_refused(sampler, parts, words):
    with pytest.raises(DataError, match=words):
        epoch(numbered(**parts), sampler)
