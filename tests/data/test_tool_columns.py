"""Which columns of a survey are answers, and which of their values are codes."""

import json
import struct

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from .helpers import load, warned

RNG = np.random.default_rng(0)
ROWS = 300


def ratings(top=5):
    normal = 0.8 * RNG.normal(size=(ROWS, 1)) * [1, 1, 1, 1, -1, -1] + 0.6 * RNG.normal(
        size=(ROWS, 6)
    )
    return pd.DataFrame(1 + np.digitize(normal, np.linspace(-1.5, 1.5, top - 1))).add_prefix("q")


ITEMS = ratings()
NOISE = RNG.gamma(3, 20, (ROWS, 4)).round(2)
START = [np.arange(ROWS), "2025-03-01 10:00:00", RNG.integers(1, 4, ROWS), "fi", 7**9 + ITEMS.q0]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("id,submitdate,lastpage,startlanguage,seed", "interviewtime,groupTime7,q0Time,q1Time"),
        (
            "Response ID,Date submitted,Last page,Start language,Seed",
            "Total time,Group time: A,Question time: q0,Question time: q1",
        ),
        ("id,lähetetty,sivu,kieli,siemen", ""),
        ("", "_home_latitude,_home_longitude,_home_altitude,_home_precision"),
        ("", "TIME001,TIME002,TIME_SUM,DEG_TIME"),
    ],
)
def test_what_a_tool_records_is_no_feature(before, after):
    first = dict(zip(filter(None, before.split(",")), START, strict=False))
    last = dict(zip(filter(None, after.split(",")), NOISE.T, strict=False))
    assert load(pd.DataFrame({**first, **ITEMS, **last})).features == tuple(ITEMS)


def test_a_users_own_times_and_places_stay_and_timers_are_pointed_out():
    own = ITEMS.assign(seed=NOISE[:, 0], site_latitude=NOISE[:, 1], site_longitude=NOISE[:, 2])
    assert load(own).features == tuple(own)
    timed = load(ITEMS.join(pd.DataFrame(NOISE).add_prefix("page_time")))
    assert len(timed.features) == 10 and warned(timed, "--exclude 'page_time*'")


@pytest.mark.parametrize("has_ids", [True, False])
def test_items_called_sc_are_no_scores_of_qualtrics(tmp_path, has_ids):
    frame = pd.DataFrame(
        {
            "StartDate": "2024-01-01",
            "EndDate": "2024-01-02",
            "ResponseId": "R_" + ITEMS.index.astype(str),
        }
    ).join(ITEMS.set_axis([f"SC{j}" for j in range(1, 7)], axis=1).assign(SC0=NOISE[:, 0]))
    keys = ["startDate", "endDate", "_recordId", *(f"QID{j}" for j in range(6)), "SC_3kF"]
    above = [[*"ABCDEFGHIJ"], [json.dumps({"ImportId": key}) for key in keys]][: 1 + has_ids]
    pd.concat([pd.DataFrame(above, columns=frame.columns), frame]).to_csv(
        tmp_path / "q.csv", index=False
    )
    assert load(tmp_path / "q.csv").features == tuple(f"SC{j}" for j in range(1, 7))


def test_spss_declares_what_is_nominal_and_what_is_the_weight(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    faiths = {name: RNG.integers(1, 4, ROWS) for name in ("own", "mother", "father")}
    frame = pd.DataFrame({"town": "A long name", "v9": NOISE[:, 0], **faiths, **ITEMS})
    frame["region"] = RNG.integers(1, 9, ROWS)
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "s.sav",
        column_labels={"town": "Where from"},
        variable_value_labels={name: {1: "Hindu", 2: "Jain", 3: "Sikh"} for name in faiths},
        # Items are often left nominal, which is the default.
        variable_measure=dict.fromkeys([*faiths, *ITEMS.columns[:5]], "nominal")
        | {"region": "nominal"},
    )
    content = bytearray(path.read_bytes())
    struct.pack_into("<i", content, 76, 3)  # the town takes two of the dictionary's places
    path.write_bytes(content)
    data = load(path)
    assert data.features == tuple(ITEMS)
    assert set(data.annotations["own"]) == {"Hindu", "Jain", "Sikh"}
    assert warned(data, "--weights v9")


@pytest.mark.parametrize(("top", "codes"), [(5, [0]), (5, [6]), (7, [8]), (7, [8, 9])])
def test_a_code_that_continues_the_scale_stops_a_run_and_a_true_end_does_not(top, codes):
    items = ratings(top)
    assert not load(items).warnings and not load(items - 1).warnings
    data = load(items.mask(RNG.random(items.shape) < 0.04, RNG.choice(codes, items.shape)))
    assert data.lack() and warned(data, " ".join(f"--na-value {code}" for code in codes))


@pytest.mark.parametrize(
    "answers",
    [
        "(1) Never|(2)|(3)|(4)|(5) Always",
        "AO01|AO02|AO03|AO04|AO05",
        "Strongly disagree (1)|Disagree (2)|Neutral (8)|Agree (3)|Strongly agree (4)",
        "Trifft gar nicht zu|Trifft eher nicht zu|Teils/teils|Trifft eher zu|Trifft völlig zu",
        "Pas du tout d'accord|Pas d'accord|Neutre|D'accord|Tout à fait d'accord",
    ],
)
def test_answers_are_scored_in_their_order(answers):
    items = ITEMS.assign(q5=ITEMS.q5.clip(2, 4))
    data = load(items.map(lambda score: answers.split("|")[score - 1]))
    assert_array_equal(data.values, items)
    assert not data.lack()


def test_a_choice_is_a_category_with_other_or_with_answer_codes():
    codes = ITEMS.map("AO0{}".format).rename(columns="WB[{}]".format)
    choices = {
        "lang": RNG.choice(["1", "2", "-oth-"], ROWS),
        "sex": RNG.choice(["AO01", "AO02"], ROWS),
    }
    data = load(codes.assign(**choices))
    assert data.features == tuple(codes) and [*data.annotations] == ["lang", "sex"]


@pytest.mark.parametrize("rows", [40, 80, 200])
def test_chance_correlations_make_no_code_of_a_scales_end(rows):
    assert not load(np.random.default_rng(rows).poisson(3, (rows, 36)).clip(0, 7)).lack()
