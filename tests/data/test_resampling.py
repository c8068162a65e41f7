import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.api import Rows
from pythae_bf.data.preprocessing.resampling import Splits

COUNTING = np.repeat(np.arange(1.0, 301)[:, None], 3, axis=1)


@given(st.integers(0, 1000))
def test_shuffling_keeps_each_columns_values_and_breaks_their_ties(run):
    observed = np.arange(900).reshape(300, 3) % 7 > 0
    rows = Rows.from_array(np.where(observed, COUNTING, -5), observed=observed)
    mixed = Splits(rows, None, None).permutation_null(run).train
    np.testing.assert_array_equal(np.sort(mixed.x, axis=0), np.sort(rows.x, axis=0))
    np.testing.assert_array_equal(mixed.observed, mixed.x != -5)
    assert np.abs(np.corrcoef(mixed.x.T)[np.triu_indices(3, 1)]).max() < 0.3


@given(st.integers(0, 1000))
def test_resampling_groups_takes_them_whole_and_leaves_the_test_rows(seed):
    rows = Rows.from_array(COUNTING)
    drawn = Splits(rows, None, rows).bootstrap(seed, np.arange(300) // 3)
    times = np.bincount(drawn.train.x[:, 0].astype(int) - 1, minlength=300).reshape(100, 3)
    assert (times == times[:, :1]).all()
    assert times.sum() == 300
    assert 45 < (times[:, 0] > 0).sum() < 80  # about 1 - 1/e of the groups
    assert drawn.test is rows
