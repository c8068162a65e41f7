"""Exports of Qualtrics, SurveyMonkey, Google Forms and REDCap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pythae_bf.data import DataOptions, prepare_like
from tests.data.helpers import load, prepared, warned
from tests.data.surveys import AGREE, NAMES, ROWS, SCORES, qualtrics, surveymonkey, worded, write

FORMS = ["csv", "tsv", "semicolons", "xlsx"]
WORDS = worded(AGREE).to_numpy()


@pytest.mark.parametrize(
    ("form", "answers", "headings", "translated"),
    [
        ("csv", WORDS, 3, False),
        ("tsv", SCORES, 3, False),
        ("semicolons", WORDS, 3, True),
        ("xlsx", WORDS, 2, False),
        ("csv", SCORES, 2, False),
    ],
)
def test_qualtrics_gives_its_items_with_their_questions(
    tmp_path, form, answers, headings, translated
):
    dataset = load(write(tmp_path / "q", qualtrics(answers, headings, translated), form))
    assert_array_equal(dataset.values, SCORES)
    assert dataset.feature_labels == {name: f"Café <b>{name}</b>, say" for name in NAMES}
    assert dataset.ids[1] == "R_1eef"


@pytest.mark.parametrize("headings", [1, 3])
def test_qualtrics_is_known_after_pandas_has_read_it(tmp_path, headings):
    frame = pd.read_csv(write(tmp_path / "q", qualtrics(WORDS, headings)))
    assert_array_equal(load(frame).values, SCORES)


def test_the_legacy_format_of_qualtrics_has_its_names_in_the_second_row(tmp_path):
    own = ["ResponseID", "ResponseSet", "StartDate", "EndDate", "Status", "Finished"]
    rows = [[f"V{j + 1}" for j in range(6)] + NAMES, [*own, *"ABCDEF"]]
    rows += [[f"R_{i}", "Default", "", "", i % 2, i % 2, *r] for i, r in enumerate(SCORES.tolist())]
    dataset = load(write(tmp_path / "q", rows))
    assert_array_equal(dataset.values, SCORES)
    assert (dataset.ids.name, dataset.feature_labels["q2"]) == ("ResponseID", "B")


def test_previews_are_pointed_out_and_a_column_of_the_tool_can_be_asked_for(tmp_path):
    rows = qualtrics(SCORES)
    rows[4][1] = 1
    dataset = load(write(tmp_path / "q", rows), include="Progress")
    assert dataset.features == ("Progress", *NAMES)
    assert warned(dataset, "1 row as previews")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("own", [(), (("Teilnehmer", "Sammler", "Beginn", "Ende"),)])
def test_surveymonkey_joins_its_two_rows_of_headings(tmp_path, form, own):
    dataset = load(write(tmp_path / "s", surveymonkey(WORDS if own else SCORES, *own), form))
    assert_array_equal(dataset.values, SCORES)
    assert dataset.features == (*(f"Say - {part}" for part in "ABCDE"), "Overall")
    assert dataset.ids[1] == "114000000007"


@pytest.mark.parametrize("form", FORMS)
def test_a_form_with_nothing_but_words_keeps_every_row(tmp_path, form):
    rows = [["Zeitstempel", *(f"Say, please [{name}]" for name in NAMES), "Devices"]]
    ticks = ["1", "1,2", "3", "2,3", "2", "1,3"] * 7
    rows += [[f"2024/03/01 1:{i:02}:07 PM GMT+1", *WORDS[i], ticks[i]] for i in range(ROWS)]
    dataset = load(write(tmp_path / "f", rows, form))
    assert_array_equal(dataset.values, SCORES)
    assert dataset.dropped == {"Zeitstempel": "date or time", "Devices": "ticked options"}


@pytest.mark.parametrize(
    ("cells", "are_ticks"),
    [
        (["1", "2", "1, 2"], True),
        (["4", "1;2", "3;1"], True),
        (["1,2,5", "2,4", "3"], True),
        (["2,1", "1", "2,3", "3"], True),
        (["1", "1,5", "2", "2,5", "5"], False),
        (["1,3", "1,7", "2", "2,3", "3,3"], False),
        (["0,1", "0,4", "0,8", "0,9"], False),
    ],
)
def test_ticked_options_are_told_from_decimal_commas(cells, are_ticks):
    frame = pd.DataFrame(SCORES).add_prefix("q").assign(a=np.resize(cells, ROWS))
    assert ("a" in load(frame).features) != are_ticks


@pytest.mark.parametrize(
    ("own", "state", "states"),
    [
        (["redcap_repeat_instrument", "redcap_repeat_instance"], "mood_complete", [0, 1, 2]),
        (["Repeat Instrument", "Repeat Instance"], "Complete?", ["Incomplete", "Complete"]),
        ([], "mood_complete", [2, 2, 0]),
    ],
)
def test_redcaps_counters_and_states_are_no_features(own, state, states):
    counters = dict(zip(own, ["mood", np.arange(ROWS) % 2 + 1], strict=False))
    frame = pd.DataFrame({"study_id": np.arange(ROWS) // 2, **counters}).join(worded(range(1, 6)))
    assert load(frame.assign(**{state: np.resize(states, ROWS)})).features == tuple(NAMES)


def test_a_table_that_merely_has_such_names_keeps_its_columns():
    names = ["Status", "Progress", "Finished", "Length", "LocationLatitude", "tasks_complete"]
    frame = pd.DataFrame(SCORES % 3, columns=names).assign(StartDate="2024-01-01", EndDate="")
    assert load(frame).features == tuple(names)


def test_as_is_reads_an_export_as_a_plain_table_and_so_does_its_model(tmp_path):
    path = write(tmp_path / "s", surveymonkey(SCORES))
    data = prepared(path, as_is=True)
    assert data.schema.features[:2] == ("Say", "unnamed_6")
    assert_array_equal(prepare_like(path, data.schema, DataOptions()).dataset.values, SCORES)
