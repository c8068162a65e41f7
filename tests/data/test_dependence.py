"""Noticing rows that depend on each other, and splitting them accordingly."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.datasets import load_digits, load_wine

from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.data.overview import overview
from pythae_bf.data.structure.dependence import grouped, series
from pythae_bf.errors import DataError
from pythae_bf.stats import Spectrum, effective_rows, interpolated
from tests.wording import raises_with_flags


def noise(rows=300, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 6))).add_prefix("v")


def one_factor(rows=300):
    return noise(rows) * 0.4 + noise(rows, 1).iloc[:, :1].to_numpy()


def repeated(name="subject_id"):
    table = noise(30, 1).loc[np.arange(300) // 10].reset_index(drop=True) + 0.7 * noise()
    return table.assign(**{name: 100 + np.arange(300) // 10})


def kind(table, **options):
    return overview(read(table, DataOptions(**options)))["dependence"]


@pytest.mark.parametrize("rho", [0.6, 0.95, 1, -0.7])
def test_a_series_is_noticed_and_held_out_in_blocks(rho):
    table = noise().apply(lambda column: lfilter([1], [1, -rho], column))
    dataset = read(table, DataOptions())
    assert "time series" in dataset.steps[-1]
    held_out = prepare(dataset, DataOptions()).split == "test"
    assert held_out.sum() == 60
    assert np.diff(held_out).sum() <= 8
    assert np.diff(prepare(dataset, DataOptions(random_split=True)).split == "test").sum() > 50


@pytest.mark.parametrize("name", ["subject_id", "Patient", "mouse"])
def test_repeated_measures_are_noticed_in_any_order_and_stay_together(name):
    table = repeated(name).sample(frac=1, random_state=0).reset_index(drop=True)
    dataset = read(table, DataOptions())
    assert f"the same {name!r}" in dataset.steps[-1]
    assert (
        pd.Series(prepare(dataset, DataOptions()).split).groupby(table[name]).nunique().max() == 1
    )


def test_a_repeated_index_and_an_unnamed_label_are_identifiers_too():
    table = repeated().sample(frac=1, random_state=0)
    assert kind(table.set_index("subject_id")) == "groups"
    assert kind(table.assign(cage="c" + table.pop("subject_id").astype(str))) == "groups"


def test_a_few_classes_that_most_rows_lack_are_no_identifier():
    cause = pd.Series([*"abcdefgh"] * 15).reindex(range(400))
    table = noise(400).add(3 * (pd.factorize(cause)[0] % 4), axis=0).assign(cause=cause)
    assert kind(table.sample(frac=1, random_state=0, ignore_index=True)) == "independent"


def test_copies_of_rows_are_groups():
    assert kind(pd.concat([noise(100)] * 3, ignore_index=True)) == "groups"


@pytest.mark.parametrize(
    "table",
    [
        one_factor(),
        one_factor().sort_values("v0", ignore_index=True).rename(columns={"v1": "sleep hours"}),
        one_factor().round().sort_values("v3", ascending=False, kind="stable", ignore_index=True),
        (noise() + 3 * (np.arange(300) // 100)[:, None]).assign(site=np.repeat([*"abc"], 100)),
        noise().assign(subject_id=np.arange(300) // 10),
        noise().assign(v0=noise()["v0"].cumsum()),
        (one_factor() > 1.8).astype(int),
    ],
    ids=["plain", "sorted", "sorted items", "by class", "idle id", "one walk", "rare"],
)
def test_independent_rows_are_left_alone(table):
    assert kind(table) == "independent"


@pytest.mark.parametrize("keys", [2, 3, 6])
@pytest.mark.parametrize("cuts", [[0], [-1, 0, 1]])
def test_items_that_are_sorted_by_several_columns_are_no_series(keys, cuts):
    table = (one_factor(600) + noise(600, 2)).apply(np.digitize, bins=cuts)
    assert kind(table.sort_values(list(table)[:keys], ignore_index=True)) == "independent"


def test_walks_beside_an_unnamed_year_month_and_day_are_still_a_series():
    days = pd.date_range("2020", periods=800)
    assert kind(noise(800).cumsum().assign(a=days.year, b=days.month, c=days.day)) == "series"


def test_a_trend_that_the_columns_share_leaves_the_rows_independent():
    table = noise() + np.outer(np.linspace(0, 3, 300), [1, -1, 2, 1, 1, -2])
    assert kind(table.assign(year=1700 + np.arange(300) // 2)) == "independent"


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"])
def test_shuffled_series_are_put_in_the_order_of_their_dates(written):
    dates = pd.date_range("2020-01-01", periods=300).strftime(written)
    table = noise().cumsum().assign(date=dates).sample(frac=1, random_state=0)
    found = read(table.reset_index(drop=True), DataOptions()).design.series
    np.testing.assert_array_equal(found.order, table.index)


def test_a_panel_is_found_where_its_units_have_no_telling_name():
    walks = pd.concat([noise(30, seed).cumsum() for seed in range(6)]).rename_axis("year")
    table = walks.reset_index().assign(country=np.repeat([*"ABCDEF"], 30)).sort_values("year")
    found = read(table.reset_index(drop=True), DataOptions()).design.dependence
    assert found.kind == "groups"
    assert len(set(zip(found.groups, table["country"], strict=True))) == 6


def test_a_sort_whose_ties_stay_in_the_order_of_a_class_is_no_series():
    rng, classes = np.random.default_rng(0), np.arange(300) // 34
    table = noise() + 3 * rng.normal(size=(9, 6))[classes]
    rare = np.where(rng.random(300) < 0.3, rng.random(300), 0)
    table = table.assign(rare=rare, kind=np.array([*"abcdefghi"])[classes])
    assert kind(table.sort_values("rare", kind="stable").reset_index(drop=True)) == "independent"


def test_two_unrelated_walks_among_independent_columns_make_a_series():
    table = noise()
    table.iloc[:, :2] = table.iloc[:, :2].cumsum()
    assert kind(table) == "series"


@pytest.mark.parametrize("seed", range(5))
def test_slow_waves_that_predict_each_other_by_chance_are_a_series(seed):
    # Twenty waves of 1 to 8 cycles span fewer than twenty directions.
    rng = np.random.default_rng(seed)
    turns = np.outer(np.linspace(0, 1, 400), rng.uniform(1, 8, 20)) + rng.random(20)
    waves = np.sin(2 * np.pi * turns) + rng.normal(0, 0.4, turns.shape)
    assert kind(pd.DataFrame(waves).add_prefix("v")) == "series"


def test_a_trend_and_a_season_that_many_columns_share_leave_the_rows_independent():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 400)
    courses = np.column_stack([3 * time, np.sin(30 * time), np.cos(30 * time)])
    table = courses @ rng.normal(size=(3, 20)) + rng.normal(size=(400, 20))
    assert kind(pd.DataFrame(table).add_prefix("v")) == "independent"


def test_the_wines_of_three_cultivars_in_turn_are_no_series():
    assert kind(load_wine(as_frame=True).data) == "independent"


def test_a_table_that_is_sorted_by_an_excluded_class_number_is_no_series():
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    table = digits.sort_values("target", kind="stable", ignore_index=True)
    assert kind(table, exclude=["target"]) == "independent"


def test_the_option_overrules_what_the_values_show():
    assert kind(repeated(), dependence="independent") == "independent"
    assert kind(noise(), dependence="series") == "series"
    with raises_with_flags(DataError, match="--group"):
        kind(noise(), dependence="groups")


@given(st.lists(st.integers(0, 5), min_size=2, max_size=40))
def test_the_rotation_of_rows_keeps_every_inner_product(codes):
    x = noise(len(codes)).to_numpy()
    for dependence in (grouped(np.array(codes)), series(len(x))):
        turned = Spectrum.of(x, dependence).coefficients
        np.testing.assert_allclose(turned.T @ turned, x.T @ x, atol=1e-9)


def test_the_effective_rows_of_an_autoregression_are_bartletts():
    x = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4000, 30)), axis=0)
    expected = 4000 * (1 - 0.8**2) / (1 + 0.8**2)
    found = effective_rows(Spectrum.of(x - x.mean(axis=0), series(4000)).coefficients)
    assert found == pytest.approx(expected, rel=0.1)


def test_a_gap_is_bridged_within_its_group():
    x = np.array([[1], [np.nan], [np.nan], [4], [np.nan], [9], [np.nan]])
    bridged = interpolated(x, grouped(np.array([0, 0, 0, 0, 1, 1, 2])))
    np.testing.assert_allclose(bridged.ravel(), [1, 2, 3, 4, 9, 9, 0], atol=1e-6)
