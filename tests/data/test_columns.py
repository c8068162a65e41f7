"""Which columns become features, and what becomes of the others."""

import numpy as np
import pandas as pd
import pytest

from pythae_bf.data import DataOptions
from pythae_bf.errors import DataError
from tests.data.helpers import assert_table, load, prepared, warned
from tests.wording import raises_with_flags

ROWS = 40


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=ROWS),
            "b": rng.normal(size=ROWS) * 5,
            "c": rng.integers(1, 6, ROWS),
            "site": ["north", "south", "east", "north"] * 10,
        }
    )


SET_ASIDE = {
    "name": ([f"P-{k}" for k in range(ROWS)], "identifier"),
    "PatientID": ([k // 2 * 7 + 3 for k in range(ROWS)], "identifier"),
    "Unnamed: 0": ([k * 3 for k in range(ROWS)], "identifier"),
    "n": (range(1, ROWS + 1), "identifier: it counts the rows"),
    "barcode": ([2**60 + 7 * k for k in range(ROWS)], "identifier"),
    "plot": ([f"{k * 3:04}" for k in range(ROWS)], "identifier"),
    "well": ([f"{k % 4}_{k}" for k in range(ROWS)], "identifier"),
    "when": (pd.date_range("2024-01-01", periods=ROWS), "date or time"),
    "day": ([f"{k % 28 + 1:02}.03.2024" for k in range(ROWS)], "date or time"),
    "seen": ([20240101 + k % 28 for k in range(ROWS)], "date or time"),
    "visit_date": ([45000 + 3 * k for k in range(ROWS)], "date or time"),
    "time": ([1_700_000_000 + 60 * k for k in range(ROWS)], "date or time"),
    "clock": ([f"{k % 24}:30" for k in range(ROWS)], "date or time"),
    "remark": ([f"seen on ward {k} by the nurse" for k in range(ROWS)], "free text"),
    "version": ([2.5] * ROWS, "constant"),
    "blank": ([None] * ROWS, "empty"),
    "rare": ([1.5, 2.5] + [None] * (ROWS - 2), "mostly empty: 2 values in 40 rows"),
    "smoker": ([True, False] * 20, "categorical"),
    "tenure": (["1 year", "2 years", "5 years", "2 years"] * 10, "categorical"),
}


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx", "parquet"])
def test_a_column_that_is_no_measurement_is_set_aside_with_the_reason(frame, tmp_path, form):
    frame = frame.assign(**{name: cells for name, (cells, _) in SET_ASIDE.items()})
    reasons = {name: reason for name, (_, reason) in SET_ASIDE.items()}
    source = frame
    if form != "frame":
        source = tmp_path / f"table.{form}"
        getattr(frame, f"to_{form.replace('xlsx', 'excel')}")(source, index=False)
    if form == "xlsx":
        reasons["barcode"] = "constant"  # a workbook keeps 15 digits
    dataset = load(source)
    assert dataset.features == ("a", "b", "c")
    assert dataset.dropped == {"site": "categorical", **reasons}


@pytest.mark.parametrize("name", ["ID2", "NO", "uv_index", "acid", "sample", "width"])
def test_measurements_with_names_like_identifiers_stay_features(frame, name):
    assert name in load(frame.rename(columns={"c": name})).features


def test_rows_are_named_by_an_identifier_as_it_is_spelled(read_text):
    dataset = read_text("a,code,b\n1,007,5\n3,010,2\n2,120,4\n")
    assert (dataset.ids.name, dataset.ids.tolist()) == ("code", ["007", "010", "120"])


def test_a_code_for_missing_does_not_spoil_an_identifier(frame):
    dataset = load(frame.assign(n=range(80, 120)), na_values=99)
    assert "n" in dataset.dropped
    assert dataset.ids[19] == "99"


def test_a_frames_own_index_names_the_rows(frame):
    assert load(frame.iloc[5:]).ids[0] == 5
    assert load(frame.set_axis([f"r{k}" for k in range(ROWS)])).ids[1] == "r1"
    assert load(frame.set_index("site")).ids.is_unique


def test_a_chosen_identifier_must_be_unique(frame):
    with raises_with_flags(DataError, match=r"row 4, column 'site'.*--group"):
        load(frame, id="site")


def test_reading_leaves_the_users_frame_alone(frame):
    before = frame.copy()
    load(frame, na_values=3, log=["c"], include="site")
    pd.testing.assert_frame_equal(frame, before)


def test_excluded_numbers_and_categories_become_annotations(frame):
    dataset = load(frame, exclude="c")
    assert dataset.features == ("a", "b")
    assert dataset.annotations["c"].tolist() == frame["c"].tolist()
    assert dataset.annotations["site"].tolist() == frame["site"].tolist()


@pytest.mark.parametrize("columns", [["b", "a"], ["a,b"], ["a*", "b*"]])
def test_columns_are_chosen_by_name_list_or_pattern(frame, columns):
    assert load(frame, columns=columns).features == ("a", "b")


@pytest.mark.parametrize("role", ["exclude", "columns", "conditions", "factors", "group", "log"])
def test_a_misspelt_column_gets_the_nearest_name(frame, role):
    with pytest.raises(DataError, match=f"data.{role}.*Did you mean 'site'"):
        load(frame, **{role: "sites"})


def test_an_included_category_becomes_indicators(read_text):
    dataset = read_text("x,sex,arm\n1,f,a\n2,m,b\n4,,c\n3,f,a\n", include_categorical=True)
    expected = {"x": [1, 2, 4, 3], "sex=m": [0, 1, np.nan, 0], "arm=a": [1, 0, 0, 1]}
    assert_table(dataset, {**expected, "arm=b": [0, 1, 0, 0], "arm=c": [0, 0, 1, 0]})


@pytest.mark.parametrize("columns", [["a", "site"], ["a,site"]])
def test_a_category_chosen_by_name_is_included(frame, columns):
    assert load(frame, columns=columns).features == ("a", "site=east", "site=north", "site=south")


def test_include_overrules_a_guess(frame):
    assert "n" in load(frame.assign(n=range(ROWS)), include="n").features
    assert "k" in load(frame.assign(k=1), keep_constant=True).features


def test_the_most_variable_features_are_judged_after_the_log():
    frame = pd.DataFrame({"big": [1000, 1100, 1200], "wide": [0, 9, 99], "mid": [1, 3, 9]})
    assert load(frame, top_features=2).features == ("big", "wide")
    assert load(frame, top_features=2, log=True).features == ("wide", "mid")


def test_the_log_of_a_negative_number_is_refused(frame):
    with pytest.raises(
        DataError, match="row 1, column 'b': the logarithm needs values of 0 or more"
    ):
        load(frame, log=True)


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_skewed_counts_that_get_no_transform_get_a_hint_about_the_log():
    counts = np.random.default_rng(0).lognormal(1, 2.5, (200, 6))
    assert warned(prepared(counts).dataset, "--log")
    assert not warned(prepared(counts, log=True).dataset, "--log")
    assert not warned(prepared(counts, transform=True).dataset, "--log")
    assert not warned(prepared(np.log1p(counts)).dataset, "--log")


def test_features_in_rows_give_the_turned_table(read_text):
    content = "gene,symbol,length,s1,s2,s3\ng1,TP53,900,1,2,4\ng2,MYC,450,7,,5\ng3,X,30,0,3,1\n"
    dataset = read_text(content, features_in_rows=True, exclude=["length", "g3"])
    assert_table(dataset, {"g1": [1, 2, 4], "g2": [7, np.nan, 5]})
    assert dataset.ids.tolist() == ["s1", "s2", "s3"]


def test_features_in_rows_may_be_named_by_numbers(read_text):
    content = "entrez,s1,s2,s3\n7157,1.5,2,4\n4609,7,1,5\n"
    dataset = read_text(content, features_in_rows=True, id="entrez")
    assert_table(dataset, {"7157": [1.5, 2, 4], "4609": [7, 1, 5]})


def test_named_factors_are_coded_as_classes_or_kept_as_numbers(frame):
    factors = load(frame.assign(d=frame["a"] ** 2), factors=["site", "c", "a"]).factors
    assert factors.discrete == (True, True, False)
    assert factors.values[:3, 0].tolist() == [1, 2, 0]
    np.testing.assert_array_equal(factors.values[:, 1:], frame[["c", "a"]] - [1, 0])


def test_a_gap_in_a_true_factor_is_refused(frame):
    frame.loc[6, "a"] = np.nan
    with pytest.raises(DataError, match="row 7, column 'a'"):
        load(frame, factors="a")


def test_a_limit_takes_the_same_random_rows_of_every_part(frame):
    dataset = load(frame, limit=12, exclude="c")
    rows = dataset.ids.to_numpy()
    assert len(rows) == 12
    assert rows.max() > 12
    np.testing.assert_array_equal(dataset.values, frame.loc[rows, ["a", "b"]])
    assert dataset.annotations["site"].tolist() == frame.loc[rows, "site"].tolist()
    assert load(frame, limit=12).ids.equals(dataset.ids)
    assert not load(frame, limit=12, split_seed=1).ids.equals(dataset.ids)


def test_annotations_from_a_file_are_matched_by_identifier(read_text, tmp_path):
    (tmp_path / "notes.csv").write_text("who,arm,age\ns3,b,30\ns1,a,10\ns9,a,90\ns2,a,20\n")
    content = "id,x,y\ns1,1,5\ns2,3,2\ns3,2,4\ns4,6,1\n"
    dataset = read_text(content, annotation_file=str(tmp_path / "notes.csv"), group="arm")
    np.testing.assert_array_equal(dataset.annotations["age"], [10, 20, 30, np.nan])
    assert dataset.groups.tolist() == [0, 0, 1, 2]
    assert warned(dataset, "no annotations for 1 row")


def test_annotations_without_identifiers_are_matched_by_position(read_text, tmp_path):
    (tmp_path / "y.csv").write_text("class\n2\n1\n2\n")
    options = {"annotation_file": str(tmp_path / "y.csv"), "categorical": "class"}
    dataset = read_text("x,y\n1,5\n3,2\n2,4\n", **options)
    assert dataset.annotations["class"].tolist() == ["2", "1", "2"]
    with pytest.raises(DataError, match="has 3 rows"):
        read_text("x,y\n1,5\n3,2\n", **options)


def test_a_gap_in_a_single_column_of_labels_keeps_its_place(read_text, tmp_path):
    (tmp_path / "y.csv").write_text("class\na\nNA\na\nb\n")
    dataset = read_text("x,y\n1,5\n3,2\n2,4\n7,1\n", annotation_file=str(tmp_path / "y.csv"))
    assert dataset.annotations["class"].isna().tolist() == [False, True, False, False]


def test_identifiers_that_disagree_are_not_matched_by_position(read_text, tmp_path):
    (tmp_path / "notes.csv").write_text("id,age\nS-2,20\nS-1,10\n")
    with pytest.raises(DataError, match="'S-2', do not match those"):
        read_text("id,x,y\ns1,1,5\ns2,3,2\n", annotation_file=str(tmp_path / "notes.csv"))


def test_a_table_without_measurements_says_what_it_could_be_for(frame):
    with raises_with_flags(DataError, match=r"nothing to model.*--annotation-file"):
        load(frame[["site"]].assign(more=frame["site"]))


def test_a_fingerprint_tells_which_part_changed(frame):
    def changed(other):
        before, after = (load(f, conditions="site").fingerprint() for f in (frame, other))
        return {part for part in before if before[part] != after[part]}

    assert changed(frame.copy()) == set()
    assert changed(frame.assign(a=frame["a"].mask(frame.index == 9, 0.0))) == {"values"}
    assert changed(frame.rename(columns={"a": "z"})) == {"features"}
    assert changed(frame.assign(site=frame["site"][::-1].to_numpy())) == {"conditions"}


def test_options_survive_a_round_trip_through_json():
    options = DataOptions(exclude="a", na_values=-200, separator="tab", image_size=32, log="b")
    assert DataOptions(**options.model_dump(mode="json")) == options
    assert (options.na_values, options.separator, options.log) == (["-200"], "\t", ["b"])
