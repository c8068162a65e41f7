"""Answers in words, and codes for missing."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pythae_bf.cli import main
from pythae_bf.data import DataOptions, Schema, prepare_like
from pythae_bf.errors import DataError
from pythae_bf.io.patterns import find_columns, pattern_for
from tests.data.helpers import load, prepared, warned
from tests.data.surveys import AGREE, NAMES, ROWS, SCORES, worded
from tests.wording import raises_with_flags

OFTEN = ["Never", "Rarely", "Sometimes", "Often", "Always"]
SEVEN = [*AGREE[:2], "Somewhat disagree", "Neutral", "Somewhat agree", *AGREE[3:]]
METALS = ["tin", "bronze, dull", "silver", "gold", "platinum"]
AGE = np.arange(ROWS) * 7 % 41 + 40


@pytest.fixture
def inspect(capsys):
    """The JSON of `inspect` for a DataFrame, or else what it printed as errors."""

    def run(frame, *flags):
        frame.to_csv("t.csv", index=False)
        with pytest.raises(SystemExit) as stop:
            main(["inspect", "t.csv", "--json", *flags])
        out, err = capsys.readouterr()
        return err if stop.value.code else json.loads(out)

    return run


def encoded(frame, schema, **options):
    schema = Schema.model_validate_json(schema.model_dump_json())
    return prepare_like(frame, schema, DataOptions(test_fraction=0, **options)).dataset


@pytest.mark.parametrize(
    "words",
    [
        [word.upper() for word in AGREE],
        ["Strongly Disagree", "Somewhat disagree", "Neutral", "Somewhat Agree", "strongly agree"],
        ["Disagree strongly", "Disagree a little", "Undecided", "Agree a little", "Agree strongly"],
        OFTEN,
        ["Never", "Sometimes", "About half the time", "Most of the time", "Always"],
        ["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Extremely satisfied"],
        [f"{how} useful" for how in ("Not at all", "Slightly", "Moderately", "Very", "Extremely")],
        [f"{k + 1} - {word}" for k, word in enumerate(METALS)],
        [f"{word} ({k + 1})" for k, word in enumerate(AGREE)],
        [f"{k + 1} {word}" for k, word in enumerate(OFTEN)],
        ["Strongly disagree", "2", "3", "4", "Strongly agree"],
        ["Not at all", "2", "3", "4", "Very much"],
        ["Very unlikely", "2", "Neutral", "4", "Very likely"],
        ["1 Cold", "2", "3", "4", "5 Hot"],
        ["Kalt\n1", "2", "3", "4", "Heiß\n5"],
    ],
    ids=lambda words: words[0],
)
def test_a_common_scale_is_scored_in_its_order(read_text, words):
    scores = np.vstack([[[5, 1, 5, 1, 5, 1]], SCORES, [[1] * 6]])
    dataset = read_text(worded(words, scores).to_csv(index=False))
    assert_array_equal(dataset.values, scores)
    assert (dataset.recognised, dataset.warnings) == (dict.fromkeys(NAMES, "ordinal"), [])


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([AGREE, OFTEN, SEVEN]))
def test_an_answer_that_some_items_never_got_shifts_no_score(seed, words):
    scores = np.random.default_rng(seed).integers(1, len(words) + 1, (7, 3))
    scores = np.column_stack([np.resize(np.arange(len(words)) + 1, 7), scores])
    dataset = load(worded(words, scores), keep_constant=True)
    assert_array_equal(dataset.values, scores)


@pytest.mark.parametrize("ends", [False, True])
def test_blocks_of_five_and_of_seven_answers_each_count_from_one(ends):
    seven = np.random.default_rng(1).integers(1, 8, (ROWS, 3))
    five, words = ["Never", 2, 3, 4, "Always"], ["Never", 2, 3, 4, 5, 6, "Always"]
    if not ends:
        five, words = [*AGREE[:2], "Neutral", *AGREE[3:]], SEVEN
    frame = worded(five).join(worded(words, seven).add_prefix("long_"))
    assert_array_equal(load(frame).values, np.hstack([SCORES, seven]))


@pytest.mark.parametrize(
    "words", [AGREE, [*"12345"], [f"{k} = {w}" for k, w in enumerate(OFTEN, 1)]]
)
@pytest.mark.parametrize("refusal", ["Prefer not to say", "Don’t know / No opinion", "9 - Refused"])
def test_a_refusal_is_missing(read_text, words, refusal):
    frame = worded(words)
    frame.iloc[[0, 7]] = refusal
    dataset = read_text(frame.to_csv(index=False))
    assert_array_equal(dataset.values, pd.DataFrame(SCORES).mask(frame.to_numpy() == refusal))
    assert any(refusal in step for step in dataset.steps)


def test_not_sure_may_be_the_middle_of_a_scale_that_has_none():
    words = [*AGREE[:2], "Not sure", *AGREE[3:]]
    assert warned(load(worded(words)), "midpoint of the scale")
    assert_array_equal(load(worded(words), levels={"q*": words}).values, SCORES)


def test_yes_and_no_are_items_where_several_columns_have_them():
    frame = worded(["no", "YES"], SCORES % 2 + 1).assign(age=AGE, mass=AGE % 7)
    assert_array_equal(load(frame).values[:, :6], SCORES % 2)
    assert [*load(frame[["q1", "q2", "age", "mass"]]).annotations] == ["q1", "q2"]
    assert load(frame, include_categorical=True).features[0] == "q1=no"


def test_a_column_that_is_given_a_role_keeps_its_words():
    dataset = load(worded(AGREE), conditions="q1", categorical="q2", include="q3")
    assert dataset.conditions["q1"].tolist() == worded(AGREE)["q1"].tolist()
    assert ("q2" in dataset.annotations, dataset.features[0]) == (True, "q3=Agree")


@pytest.mark.parametrize(
    "words", [METALS, ["Cold", "2", "3", "4", "Hot"], ["0", "1", "2", "More than 2", "Daily"]]
)
def test_an_unknown_order_stops_with_the_flag_to_sort(inspect, words):
    frame = worded(words).assign(quota=AGE)
    flag, value = shlex.split(re.search(r"--levels .*", inspect(frame))[0])
    columns, _, listed = value.partition("=")
    assert sorted(DataOptions(levels={"a": listed}).levels["a"]) == sorted(words)
    found = inspect(frame, flag, f"{columns}=" + ",".join(f'"{w.upper()}"' for w in words))
    assert [*found["means"].values()] == pytest.approx([*SCORES.mean(axis=0), AGE.mean()])


def test_the_suggested_order_is_that_in_which_the_answers_go_together():
    rng = np.random.default_rng(0)
    trait = rng.normal(size=(300, 1)) * [1, -1, 1, -1] + 0.6 * rng.normal(size=(300, 4))
    words = ["Never", "Yearly", "Monthly", "Weekly", "Daily"]
    with raises_with_flags(DataError, match=",".join(words)):
        load(worded(words, np.digitize(trait, [-1.2, -0.4, 0.4, 1.2]) + 1))


def test_a_table_is_not_reduced_to_its_few_numbers_in_silence():
    frame = worded(METALS).apply(lambda cells: cells + cells.name).assign(age=AGE, mass=AGE % 7)
    with raises_with_flags(DataError, match=r"6 columns hold words.*--levels"):
        load(frame)
    assert load(frame, columns="age,mass").features == ("age", "mass")


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (AGREE, {}),
        (AGREE, {"levels": {"q*": AGREE}}),
        ([f"{k} - {w}" for k, w in enumerate(AGREE)], {}),
    ],
)
def test_a_slip_among_the_answers_is_named_with_its_line(read_text, words, options):
    frame = worded(words)
    frame.loc[8, "q2"] = "Agre"
    with raises_with_flags(DataError, match=r"line 10, column 'q2'.*--na-value Agre"):
        read_text(frame.to_csv(index=False), **options)
    assert load(frame, na_values="q2=Agre", **options).missing() == {"q2": 1}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--levels", "q1"], "expected COLUMNS=a,b,c"),
        (["--levels", "q1=a,A"], "two or more different answers"),
        (["--levels", "qq1=a,b"], "Did you mean 'q1'"),
        (["--na-value", "z*=9"], "has no column 'z*'"),
        (["--long", "a,b"], "ROW,FEATURE,VALUE"),
    ],
)
def test_a_mistyped_flag_is_explained(inspect, flags, words):
    assert words in inspect(worded(AGREE), *flags)


def test_ordered_categories_are_scored_by_the_fullest_order():
    frame = worded(METALS, np.column_stack([SCORES[:, :3], SCORES[:, 3].clip(3)]))
    frame = frame.apply(lambda c: pd.Categorical(c, [m for m in METALS if m in {*c}], True))
    dataset = load(frame.assign(band=pd.cut(AGE, 3)))
    assert_array_equal(dataset.values[:, 3], SCORES[:, 3].clip(3))
    assert [*dataset.annotations] == ["band"]


@pytest.mark.parametrize(
    ("words", "options"), [(AGREE, {}), (OFTEN, {}), (METALS, {"levels": {"q*": METALS}})]
)
def test_new_data_gets_the_stored_scores_whichever_answers_either_lacks(words, options):
    schema = prepared(worded(words, SCORES.clip(2)), **options).schema
    new = SCORES[:2].clip(1, 3)
    assert_array_equal(encoded(worded(words, new).map(str.lower), schema).values, new)
    with pytest.raises(DataError, match=r"row 1, column 'q1'.*'Blue'"):
        encoded(worded(words).assign(q1="Blue"), schema)


def test_numbers_where_the_model_had_words_are_pointed_out_and_can_be_turned():
    schema, numbers = prepared(worded(AGREE)).schema, pd.DataFrame(6 - SCORES, columns=NAMES)
    assert warned(encoded(numbers, schema), "'strongly disagree' = 1")
    assert_array_equal(encoded(numbers, schema, levels={"*": "5,4,3,2,1"}).values, SCORES)


def coded(codes):
    cells = SCORES.copy()
    cells.ravel()[::13] = np.resize(codes, len(cells.ravel()[::13]))
    return pd.DataFrame(cells, columns=NAMES)


@pytest.mark.parametrize("codes", [[8, 9], [9], [-9, -8, -1], [-1]])
def test_the_flags_in_a_warning_make_every_code_missing_and_no_real_age(inspect, codes):
    frame = coded(codes)
    frame["age"] = np.arange(ROWS) * 7 % ROWS + np.clip(codes[0], 0, 77)
    found = inspect(frame)["warnings"]
    assert not any("--log" in warning for warning in found)
    (warning,) = [warning for warning in found if "--na-value" in warning]
    found = inspect(frame, *shlex.split(warning.partition("pass ")[2].partition(". ")[0]))
    assert found["missing"] == frame[NAMES].isin(codes).sum().to_dict()
    assert found["warnings"] == []


def test_an_unclear_code_stops_a_run_until_the_user_says_what_it_is():
    with raises_with_flags(DataError, "--na-value 8 --na-value 9.*--keep-codes"):
        prepared(coded([8, 9]))
    assert prepared(coded([8, 9]), keep_codes=True).rows.observed is None


@pytest.mark.parametrize("codes", [[77, 88, 99], [-99, 998, 999], [-99]])
def test_a_clear_code_is_missing_also_in_new_rows_and_a_real_age_is_not(codes):
    frame = coded(codes).assign(age=np.arange(ROWS) * 7 % ROWS + 20)
    data = prepared(frame)
    assert data.dataset.missing() == frame[NAMES].isin(codes).sum().to_dict()
    assert f"{codes[-1]} lie" in next(
        step for step in data.dataset.steps if "missing-value" in step
    )
    again = prepare_like(frame[:5], data.schema, DataOptions(test_fraction=0))
    np.testing.assert_array_equal(again.rows.observed, data.rows.observed[:5])


def test_a_clear_code_is_missing_even_where_it_lies_among_real_values():
    frame = coded([999]).assign(rent=np.linspace(300.5, 2000, ROWS))
    frame.loc[:9, "rent"] = 999
    assert prepared(frame).dataset.missing()["rent"] == 10


def test_several_codes_beside_a_measurement_are_all_named():
    frame = pd.DataFrame({"age": [*AGE, *[-9, -8, 998, 999] * 2], "b": np.sin(range(ROWS + 8))})
    assert warned(load(frame), "--na-value -9 --na-value -8 --na-value 998 --na-value 999")


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_long_scales_get_no_warning_of_codes(seed):
    rng = np.random.default_rng(seed)
    for cells in (
        rng.poisson(2.5, (200, 12)),
        rng.integers(0, 11, (25, 9)),
        rng.integers(-3, 4, (15, 9)),
    ):
        assert not warned(load(cells), "--na-value")


def test_codes_of_some_columns_carry_over_to_new_data():
    frame = coded([77]).assign(age=AGE).astype({"q1": object})
    frame.loc[1, "q1"] = "lost"
    data = prepared(frame, na_values={"q*": 77, "q1": ["lost"]})
    assert 77 in data.dataset.values[:, -1]
    assert np.nanmax(data.dataset.values[:, :-1]) == 5
    assert_array_equal(encoded(frame, data.schema).values, data.dataset.values)


@pytest.mark.parametrize("text", ["<=LOD", "9=lost"])
def test_a_cell_with_an_equals_sign_can_still_be_named_as_missing(read_text, text):
    assert read_text(f"a,b\n1.5,2\n{text},3\n2.5,5\n4,1\n", na_values=text).missing() == {"a": 1}


def test_the_extended_missing_values_of_stata_are_gaps(read_text):
    assert read_text("a,b\n1,.a\n.b,3\n2,5\n.,1\n4,.z\n").missing() == {"a": 2, "b": 2}


@given(
    st.lists(
        st.from_regex(r"[ab]{1,2}(, c| \[d\])?[12]?", fullmatch=True), min_size=2, unique=True
    ),
    st.data(),
)
def test_a_suggested_pattern_finds_every_column_that_it_is_for(names, data):
    chosen = names[: data.draw(st.integers(1, len(names)))]
    found = find_columns(pattern_for(chosen, names[len(chosen) :]), dict.fromkeys(names))
    assert set(found) >= set(chosen)
    if "," not in "".join(chosen):
        assert set(found) == set(chosen)
