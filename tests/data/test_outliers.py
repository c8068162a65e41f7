"""Gross outliers are named and left out, and long tails are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.data import DataOptions, prepare, read


def left_out(table, **options):
    options = DataOptions(test_fraction=0, **options)
    observed = prepare(read(table, options), options).rows.observed
    return [] if observed is None else np.argwhere(~observed).tolist()


@given(st.integers(0, 1000), st.floats(-1e6, 1e6), st.floats(1e-3, 1e3), st.sampled_from([-40, 40]))
def test_a_far_cell_is_found_in_any_units_and_on_either_side(seed, shift, scale, distance):
    x = np.random.default_rng(seed).normal(size=(200, 3))
    x[[5, 9], 1] = distance, 1000 * distance
    assert left_out(shift + scale * x) == [[5, 1], [9, 1]]


def test_the_scaling_is_that_of_the_other_cells_and_the_warning_names_the_line(tmp_path):
    answers = np.random.default_rng(0).integers(1, 6, size=(100, 2))
    answers[41, 0] = 55
    pd.DataFrame(answers, columns=["q1", "q2"]).to_csv(tmp_path / "items.csv", index=False)
    options = DataOptions(test_fraction=0)
    dataset = read(tmp_path / "items.csv", options)
    assert any("line 43 (55 in 'q1')" in warning for warning in dataset.warnings)
    assert prepare(dataset, options).schema.scale[0] == pytest.approx(
        np.delete(answers[:, 0], 41).std()
    )
    assert left_out(tmp_path / "items.csv", keep_outliers=True) == []


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.lognormal(0, 1.5, shape),
        lambda rng, shape: rng.negative_binomial(0.1, 0.1, shape),
        lambda rng, shape: rng.normal(size=shape) + 100 * (rng.random((shape[0], 1)) < 0.08),
    ],
    ids=["normal", "log-normal", "sparse counts", "a small cluster"],
)
def test_long_tails_and_clusters_hold_no_outliers(draw):
    assert left_out(draw(np.random.default_rng(0), (500, 100))) == []
