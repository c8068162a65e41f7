"""Finding columns that are tied by construction, and none that are merely correlated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.data import DataOptions, read
from pythae_bf.data.structure.ties import find_ties


def measured(seed=0, noise=0.6):
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.normal(size=(200, 2)), 4, axis=1) + noise * rng.normal(size=(200, 8))
    return pd.DataFrame(x, columns=[*"abcdefgh"])


def rated(seed=0):
    return (measured(seed) + 3).round().clip(1, 5)


def ties(table):
    names = table.columns
    return [
        (
            tie.kind,
            "".join(names[[*tie.features]]),
            None if tie.derived is None else names[tie.derived],
        )
        for tie in find_ties(table.to_numpy(float))
    ]


@given(st.floats(0.5, 50), st.sampled_from([-1, 1]), st.floats(-100, 100), st.integers(1, 4))
def test_a_copy_is_found_at_any_scale_sign_and_rounding(size, sign, shift, decimals):
    table = measured()
    copy = (sign * size * table["c"] + shift).round(decimals)
    assert ties(table.round(2).assign(X=copy)) == [("copy", "cX", "X")]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda t: 6 - t["a"], ("copy", "aX", "X")),
        (lambda t: t["a"] > 3, ("copy", "aX", "X")),
        (lambda t: np.log(t["b"]), ("copy", "bX", "X")),
        (lambda t: t.sum(axis=1), ("total", "abcdefghX", "X")),
        (lambda t: t[[*"abc"]].mean(axis=1).round(1), ("total", "abcX", "X")),
        (lambda t: t["a"] + t["b"] + 6 - t["e"], ("total", "abeX", "X")),
        (lambda t: t[[*"abcd"]].sum(axis=1) + (t.index == 7), ("total", "abcdX", "X")),
    ],
)
def test_a_column_that_was_worked_out_from_items_is_found(make, expected):
    assert ties(rated().assign(X=make)) == [expected]


def test_totals_of_scales_and_of_all_items_are_found_beside_gaps_and_before_their_items():
    items = rated().mask(np.random.default_rng(0).random((200, 8)) < 0.03)
    sums = {"X": "abcd", "Y": "efgh", "Z": "abcdefgh"}
    totals = pd.DataFrame({k: items[[*own]].sum(axis=1, skipna=False) for k, own in sums.items()})
    assert sorted(derived for _, _, derived in ties(totals.join(items))) == [*"XYZ"]


@pytest.mark.parametrize(("levels", "first"), [("XYZ", False), ("WXYZ", True)])
def test_indicators_are_found_with_or_without_their_first_level(levels, first):
    marks = pd.get_dummies(np.random.default_rng(0).choice([*levels], 200), drop_first=first)
    assert ties(measured().join(marks)) == [("indicators", "XYZ", None)]


def test_shares_are_found_alone_and_beside_other_columns():
    parts = np.random.default_rng(0).dirichlet([2, 3, 8], 200) * 100
    shares = pd.DataFrame(parts.round(1), columns=[*"XYZ"])
    assert ties(shares) == ties(measured().join(shares)) == [("shares", "XYZ", None)]


@given(st.integers(0, 999), st.sampled_from([0.03, 0.3, 1]))
def test_correlated_columns_are_no_tie(seed, noise):
    assert ties(measured(seed, noise).round(3)) == ties(rated(seed)) == []
    assert ties(measured(seed) > np.linspace(-1.8, 1.8, 8)) == []


def test_a_table_without_noise_is_all_factors():
    mixed = measured().iloc[:, [0, 4]] @ np.random.default_rng(0).normal(size=(2, 8))
    assert ties(mixed.set_axis([*"abcdefgh"], axis=1)) == ties(measured(noise=0)) == []


def test_a_tie_is_named_and_its_columns_stay_features():
    table = measured().assign(pounds=lambda t: 2.2 * t["a"])
    dataset = read(table, DataOptions())
    assert dataset.features == tuple(table)
    assert "'pounds' is a copy of 'a'" in dataset.warnings[0]
    assert read(table, DataOptions(keep_ties=True)).warnings == []
