"""Files of SPSS, Stata, SAS and R."""

import gzip
import shutil
import struct
import subprocess

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from numpy.testing import assert_array_equal

from pythae_bf.data import DataOptions, prepare_like
from pythae_bf.errors import DataError
from pythae_bf.io.formats import labelled
from tests.data.helpers import load, prepared
from tests.data.surveys import NAMES, ROWS, SCORES, worded
from tests.wording import raises_with_flags

WORDS = ["nie", "selten", "öfter", "meist", "stets"]
IS_GAP = np.arange(SCORES.size).reshape(SCORES.shape) % 17 == 0
EXPECTED = np.where(IS_GAP, np.nan, SCORES)
PLAIN = pd.DataFrame(EXPECTED, columns=NAMES)
QUESTIONS = {name: f"How often {name}?" for name in NAMES}
LABELS = {name: {**dict(enumerate(WORDS, 1)), 9: "fehlt"} for name in NAMES}


@pytest.fixture(autouse=True)
def one_process(request, monkeypatch):
    """The trial in another process is slow, and has a test of its own."""
    if "crash" not in request.node.name:
        monkeypatch.setattr(labelled, "_try_heading", lambda *_: None)


def write_sav(path, **options):
    declared = {name: [{"lo": 8, "hi": 9}] for name in NAMES}
    pyreadstat.write_sav(
        PLAIN.fillna(9),
        path,
        column_labels=QUESTIONS,
        variable_value_labels=LABELS,
        missing_ranges=declared,
        **options,
    )


def write_dta(path):
    tags = {name: ["a"] for name in NAMES}
    frame = PLAIN.astype(object).where(~IS_GAP, "a")
    pyreadstat.write_dta(frame, path, column_labels=QUESTIONS, missing_user_values=tags)


WRITERS = {
    "t.sav": write_sav,
    "t.zsav": lambda path: write_sav(path, compress=True),
    "t.dta": write_dta,
    "old.dta": lambda path: PLAIN.to_stata(path, write_index=False, variable_labels=QUESTIONS),
    "t.xpt": lambda path: pyreadstat.write_xport(PLAIN, path, column_labels=QUESTIONS),
    "t.rds": lambda path: rdata.write_rds(path, PLAIN),
    "t.RData": lambda path: rdata.write_rda(path, {"survey": PLAIN}, compression=None),
}


@pytest.mark.parametrize("name", WRITERS)
def test_declared_missing_values_are_gaps_and_a_cut_file_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    (tmp_path / "packed").write_bytes(gzip.compress(content) if "rds" not in name else content)
    for dataset in load(path), load(tmp_path / "packed"):
        assert_array_equal(dataset.values, EXPECTED)
        assert dataset.feature_labels == ({} if name in ("t.rds", "t.RData") else QUESTIONS)
    for share in (0.1, 0.6, 0.9):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(DataError, match=f"{name} is damaged or cut short"):
            load(path)


def test_value_labels_of_no_variable_do_not_crash_the_process(tmp_path):
    write_sav(path := tmp_path / "t.sav")
    assert_array_equal(load(path).values, EXPECTED)
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<3i", 4, 1, 1), struct.pack("<3i", 4, 1, 0))
    )
    with pytest.raises(DataError, match="damaged"):
        load(path)


def test_value_labels_tell_items_from_categories_and_refusals(tmp_path):
    frame = PLAIN.fillna(9).assign(
        site=np.arange(ROWS) % 3, age=[999, *range(21, 20 + 2 * ROWS - 2, 2)]
    )
    labels = {name: {**LABELS[name], 9: "Refused"} for name in NAMES}
    labels |= {"site": dict(enumerate(["north", "east", "south"])), "age": {999: "Don't know"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    dataset = load(tmp_path / "t.sav")
    assert_array_equal(dataset.values[:, :6], EXPECTED)
    assert dataset.missing()["age"] == 1
    assert dataset.annotations["site"].tolist()[:3] == ["north", "east", "south"]


def test_a_model_of_a_stata_file_takes_the_same_answers_from_pandas(tmp_path):
    frame = worded(WORDS).apply(lambda cells: pd.Categorical(cells, WORDS, ordered=True))
    frame.to_stata(tmp_path / "t.dta", write_index=False, version=118)
    data, again = prepared(tmp_path / "t.dta"), pd.read_stata(tmp_path / "t.dta")
    assert_array_equal(data.dataset.values, SCORES - 1)
    assert_array_equal(load(again).values, SCORES)
    assert_array_equal(prepare_like(again, data.schema, DataOptions()).dataset.values, SCORES - 1)


def test_several_tables_in_a_workspace_need_a_key(tmp_path):
    rdata.write_rda(tmp_path / "t.rda", {"before": PLAIN + 1, "after": PLAIN, "n": np.ones(1)})
    with raises_with_flags(DataError, match=r"'before', 'after'.*--key"):
        load(tmp_path / "t.rda")
    assert_array_equal(load(tmp_path / "t.rda", key="after").values, EXPECTED)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_what_r_itself_writes_keeps_its_labels_orders_and_names():
    script = """
    d <- data.frame(
        size = ordered(c("s", "xl", NA, "m"), c("s", "m", "l", "xl")), site = factor(c(1, 2, 2, 1)),
        day = as.Date("2024-01-01") + 0:3, n = 4:1, row.names = c("w", "x", "y", "z"))
    attr(d$n, "label") <- "Visits"
    d$mood <- structure(c(1, 9, 3, 2), labels = c(never = 1, rarely = 2, often = 3, gone = 9),
        na_values = 9, label = "Mood", class = c("haven_labelled_spss", "haven_labelled"))
    saveRDS(d, "d.rds")
    saveRDS(matrix(c(1:5, NA), 3, dimnames = list(c("u", "v", "w"), c("a", "b"))), "m.rds")
    saveRDS(function(x) x, "f.rds")
    """
    subprocess.run(["Rscript", "--default-packages=base", "-e", script], check=True)
    dataset, matrix = load("d.rds"), load("m.rds")
    assert_array_equal(dataset.values.T, [[1, 4, np.nan, 2], [4, 3, 2, 1], [1, np.nan, 3, 2]])
    assert dataset.feature_labels == {"n": "Visits", "mood": "Mood"}
    assert (dataset.ids[1], dataset.dropped) == (
        "x",
        {"site": "categorical", "day": "date or time"},
    )
    assert_array_equal(matrix.values, [[1, 4], [2, 5], [3, np.nan]])
    assert (matrix.features, matrix.ids[1]) == (("a", "b"), "v")
    with pytest.raises(DataError, match="no data frame"):
        load("f.rds")
