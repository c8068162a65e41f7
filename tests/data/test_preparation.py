"""The split, the scaling, and new data through a stored schema."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.data import DataOptions, Schema, prepare_like
from pythae_bf.errors import CheckpointError, DataError
from pythae_bf.results.format import DataSummary
from tests.data.helpers import prepared, warned

ALL_ROWS = DataOptions(test_fraction=0)


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "a": rng.normal(50, 10, 50),
            "b": rng.lognormal(size=50),
            "age": rng.uniform(20, 80, 50),
            "site": rng.choice(["x", "y", "z"], 50),
        }
    )


def test_scaling_is_fitted_on_the_training_rows_alone(frame):
    found = prepared(frame)
    numbers = frame[["a", "b", "age"]]
    train = numbers[found.split == "train"]
    expected = (numbers - train.mean()) / train.std(ddof=0)
    np.testing.assert_allclose(found.rows.x, expected, atol=1e-6)
    assert found.rows.x.dtype == np.float32
    assert found.rows.observed is None


def test_a_small_spread_on_a_large_value_is_not_rounded_away():
    offsets = np.random.default_rng(0).normal(size=(30, 2))
    x = prepared(1e9 + offsets, test_fraction=0).rows.x
    np.testing.assert_allclose(x, (offsets - offsets.mean(0)) / offsets.std(0), atol=1e-5)


def test_a_feature_that_varies_only_in_test_rows_stays_finite(frame):
    frame["rare"] = np.where(prepared(frame).split == "test", 0.3, 0.1)
    np.testing.assert_allclose(prepared(frame).part("test").x[:, -1], 0.2, atol=1e-6)


def test_a_value_far_beyond_the_training_rows_is_capped_and_the_user_is_told(frame):
    frame["gene"] = np.where(prepared(frame).split == "test", 3, np.arange(50) % 2 * 1e-60)
    found = prepared(frame)
    assert found.part("test").x[:, -1].tolist() == [20] * 10
    assert "'gene' that lie more than 20" in found.describe()["steps"][-1]
    assert warned(prepare_like(frame, found.schema, ALL_ROWS).dataset, "units")


@pytest.mark.parametrize("standardize", [True, False])
def test_a_missing_cell_gets_the_training_mean_and_is_marked(frame, standardize):
    frame.loc[3, "a"] = np.nan
    found = prepared(frame, standardize=standardize)
    assert np.argwhere(~found.rows.observed).tolist() == [[3, 0]]
    mean = frame["a"][found.split == "train"].mean()
    assert found.schema.to_units(found.rows.x)[3, 0] == pytest.approx(mean)
    assert DataSummary(**found.describe()).missing == {"a": 1}


def test_units_come_back_through_the_log_and_the_scaling(frame):
    found = prepared(frame, log=["b"], test_fraction=0)
    logged = np.log1p(frame["b"])
    expected = (logged - logged.mean()) / logged.std(ddof=0)
    np.testing.assert_allclose(found.rows.x[:, 1], expected, atol=1e-6)
    np.testing.assert_allclose(found.schema.to_units(found.rows.x), frame.iloc[:, :3], rtol=1e-5)


@given(st.integers(8, 200), st.floats(0.01, 0.4), st.floats(0.01, 0.2), st.integers(0, 99))
def test_each_part_gets_its_share_and_validation_leaves_the_test_rows(rows, test, validation, seed):
    values = np.random.default_rng(0).normal(size=(rows, 2))
    two = prepared(values, test_fraction=test, split_seed=seed).split
    three = prepared(values, test_fraction=test, validation_fraction=validation, split_seed=seed)
    np.testing.assert_array_equal(two == "test", three.split == "test")
    for part, share in (("test", test), ("validation", validation)):
        assert abs(len(three.part(part)) - max(1, share * rows)) <= 0.5 + 1e-9


@given(st.lists(st.integers(0, 7), min_size=20, max_size=60), st.integers(0, 99))
def test_no_group_is_split(labels, seed):
    labels = [*labels, 8, 8, 9, 9]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(labels), 2)), columns=[*"ab"])
    split = pd.Series(prepared(frame.assign(g=labels), group="g", split_seed=seed).split)
    assert (split.groupby(labels).nunique() == 1).all()
    assert set(split) == {"train", "test"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "all"}, "1 group"),
        ({"columns": "a"}, "nothing to model"),
        ({"limit": 2}, "1 row"),
    ],
)
def test_too_little_data_is_refused(frame, options, message):
    with pytest.raises(DataError, match=message):
        prepared(frame.assign(all="one"), **options)


def test_conditions_are_standardised_numbers_and_indicators(frame):
    found = prepared(frame, conditions=["site", "age"], test_fraction=0)
    age = (frame["age"] - frame["age"].mean()) / frame["age"].std(ddof=0)
    expected = np.column_stack([pd.get_dummies(frame["site"]), age])
    np.testing.assert_allclose(found.rows.conditions, expected, atol=1e-6)
    assert [(c.columns, c.levels) for c in found.rows.condition_layout] == [
        ((0, 1, 2), ("x", "y", "z")),
        ((3,), None),
    ]
    schema = found.schema
    chosen = schema.encode_conditions({"site": "y", "age": [30, 60]}, 2)
    assert schema.conditions_to_units("site", chosen[:, :3]).tolist() == ["y", "y"]
    np.testing.assert_allclose(schema.conditions_to_units("age", chosen[:, 3]), [30, 60], rtol=1e-6)


def test_numbers_that_are_labels_match_however_they_are_typed(frame):
    frame["batch"] = [1, 2, 10, 2, 1] * 10
    assert warned(prepared(frame, conditions="batch").dataset, "--categorical batch")
    schema = prepared(frame, conditions="batch", categorical="batch").schema
    assert schema.encode_conditions({"batch": [10, 2.0]}, 2).tolist() == [[0, 0, 1], [0, 1, 0]]
    assert prepare_like(frame[2:3], schema, ALL_ROWS).rows.conditions.tolist() == [[0, 0, 1]]


def test_a_missing_condition_loses_no_row(frame):
    frame.loc[0, ["site", "age"]] = None
    found = prepared(frame, conditions=["site", "age"])
    assert found.rows.conditions[0].tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"site": "w", "age": 3}, "not trained with 'w'"),
        ({"site": "x"}, "needs a value for the condition 'age'"),
        ({"site": "x", "age": "old"}, "'old'"),
        ({"site": "x", "age": [1, 2, 3]}, "3 values for 2 rows"),
        ({"site": "x", "age": 3, "sex": "f"}, "no condition 'sex'"),
    ],
)
def test_bad_conditions_are_refused(frame, values, message):
    schema = prepared(frame, conditions=["site", "age"]).schema
    with pytest.raises(DataError, match=message):
        schema.encode_conditions(values, 2)


def test_a_schema_reloads_and_a_newer_or_damaged_one_is_refused(frame, tmp_path):
    assert Schema.load(tmp_path) is None
    schema = prepared(frame, conditions="age", include="site", log=["b"]).schema
    schema.save(tmp_path)
    assert Schema.load(tmp_path) == schema == pickle.loads(pickle.dumps(schema))
    stored = json.loads((tmp_path / "schema.json").read_text())
    for change, message in (({"format_version": 99}, "Upgrade"), ({"center": [0]}, "damaged")):
        (tmp_path / "schema.json").write_text(json.dumps(stored | change))
        with pytest.raises(CheckpointError, match=message):
            Schema.load(tmp_path)


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_new_rows_are_matched_by_name_and_scaled_as_before(frame, tmp_path, rows):
    options = {"log": ["b"], "include": "site", "conditions": "age", "na_values": -9}
    frame.loc[0, "a"] = -9
    found = prepared(frame, **options)
    new = frame.iloc[:rows, ::-1].assign(extra="text").rename(columns={"b": "B"})
    new.to_csv(tmp_path / "new.csv", index=False)
    again = prepare_like(tmp_path / "new.csv", found.schema, ALL_ROWS)
    np.testing.assert_array_equal(again.rows.x, found.rows.x[:rows])
    np.testing.assert_array_equal(again.rows.conditions, found.rows.conditions[:rows])
    assert not again.rows.observed[0, 0]


def test_new_data_may_lack_columns_that_only_training_used(frame):
    options = DataOptions(exclude="age", group="site", test_fraction=0)
    schema = prepared(frame, exclude="age", group="site").schema
    assert len(prepare_like(frame[["b", "a"]], schema, options).rows) == 50


def test_absent_columns_are_all_named(frame):
    with pytest.raises(DataError, match="lacks 2 columns that the model needs: 'a', 'age'"):
        prepare_like(frame[["b"]], prepared(frame).schema, ALL_ROWS)


def test_words_where_the_model_takes_numbers_are_refused(frame):
    with pytest.raises(DataError, match="row 1, column 'a': the model expects a number"):
        prepare_like(frame.assign(a="high"), prepared(frame).schema, ALL_ROWS)


def test_an_unseen_level_of_a_feature_counts_as_missing(frame):
    again = prepare_like(
        frame[:1].assign(site="w"), prepared(frame, include="site").schema, ALL_ROWS
    )
    assert again.rows.observed.tolist() == [[True] * 3 + [False] * 3]
    assert warned(again.dataset, "'w'")


def test_an_array_is_matched_by_position_only_if_its_width_fits(frame):
    values = frame.iloc[:, :3].to_numpy()
    found = prepared(frame)
    np.testing.assert_array_equal(prepare_like(values, found.schema, ALL_ROWS).rows.x, found.rows.x)
    for schema in (found.schema, prepared(values).schema):
        with pytest.raises(DataError, match="4 columns and no names"):
            prepare_like(np.hstack([values, values[:, :1]]), schema, ALL_ROWS)


def test_an_array_that_lost_a_constant_column_can_be_given_again(frame):
    values = np.insert(frame.iloc[:, :3].to_numpy(), 1, 0, axis=1)
    found = prepared(values)
    assert found.schema.features == ("x1", "x3", "x4")
    np.testing.assert_array_equal(prepare_like(values, found.schema, ALL_ROWS).rows.x, found.rows.x)
