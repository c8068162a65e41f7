"""Local workers share large arrays, and see the caller's values."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pythae_bf.data.preprocessing import resampling
from pythae_bf.execution import sharing
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from tests.data.helpers import prepared

LARGE = np.arange(2**21, dtype=float).reshape(2**10, -1)
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "upper": lambda x: x[:600],
    "lower": lambda x: x[-600:],
    "strided": lambda x: x[::-1],
    "small": lambda x: x[:2],
}


def test_an_array_is_written_once_for_all_tasks(tmp_path):
    shared = sharing.SharedArrays(tmp_path)
    pickles = [shared.dumps({"seed": seed, "x": LARGE, "columns": LARGE.T})[0] for seed in range(3)]
    assert max(map(len, pickles)) < 1000
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [LARGE.nbytes]


@settings(max_examples=12)
@given(st.lists(st.sampled_from(sorted(VIEWS)), min_size=2, max_size=3))
def test_views_of_one_array_keep_their_own_values(names):
    with tempfile.TemporaryDirectory() as folder:
        shared = sharing.SharedArrays(Path(folder))
        packed = [shared.dumps(VIEWS[name](LARGE)) for name in names]
        for name, one in zip(names, packed, strict=True):
            assert np.array_equal(sharing.loads(*one), VIEWS[name](LARGE))


def test_a_worker_that_writes_to_its_array_changes_no_other(tmp_path, monkeypatch):
    def last_and_erase(x):
        last, x[:] = x[-1, -1], 0
        return last

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Workers(Resources(jobs=2)) as pool:
        pool.may_fork = False
        seen = pool.map([Task("erasing", partial(last_and_erase, LARGE))] * 4, "Testing")
    assert seen == [2**21 - 1] * 4
    assert not list(tmp_path.glob("*-pythae-bf"))


def test_the_parts_of_many_images_are_not_copied(monkeypatch):
    monkeypatch.setattr(resampling, "_COPIED_PIXELS", 0)
    data = prepared(np.random.default_rng(0).random((40, 1, 8, 8), dtype=np.float32))
    train = resampling.Splits.of(data).train
    data.dataset.values[:] /= 2
    np.testing.assert_array_equal(train.flat(), data.part("train").flat())
