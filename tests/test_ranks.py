import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata

from pythae_bf._utils.ranks import ranked


@given(arrays(float, array_shapes(max_dims=2), elements=st.sampled_from([-1, 0, 0.5, 7, np.nan])))
def test_ranks_are_scipys_also_with_ties_and_gaps(values):
    np.testing.assert_array_equal(ranked(values), rankdata(values, axis=0, nan_policy="omit"))
