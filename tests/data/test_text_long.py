"""Text files so long that pyarrow parses them in bulk."""

import csv
import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pythae_bf.errors import DataError
from pythae_bf.io.text import parser
from tests.data.helpers import load, prepared, warned

ROWS = 600
VALUES = np.random.default_rng(0).normal(size=(ROWS, 3)) * [1e-7, 1, 1e12]
HEADER = "id,a,b,c"
LINES = [",".join([f"r{i}", *map(repr, row)]) for i, row in enumerate(VALUES.tolist())]
with_fixtures = settings(
    max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(parser, "_BLOCK_ROWS", 100)


def text(lines):
    return "\n".join([HEADER, *lines, ""])


@pytest.mark.parametrize("separator", ",;\t ")
def test_most_rows_of_a_regular_file_are_not_parsed_one_by_one(read_text, monkeypatch, separator):
    monkeypatch.setattr(parser, "_BLOCK_ROWS", 10_000)
    singly, record = [], parser.Record
    monkeypatch.setattr(parser, "Record", lambda *row: singly.append(row) or record(*row))
    dataset = read_text(text(LINES).replace(",", separator))
    np.testing.assert_array_equal(dataset.values, VALUES)
    assert len(singly) < ROWS / 3


@with_fixtures
@given(
    st.lists(
        st.builds(
            "{}{}.{:04}{}".format,
            st.sampled_from(["", "-", "+"]),
            st.integers(0, 10**20),
            st.integers(0, 10**30),
            st.just("") | st.integers(-99, 99).map("e{}".format),
        ),
        min_size=1,
    )
)
def test_a_number_gets_the_bits_that_python_gives_it(read_text, spellings):
    cells = [spellings[i % len(spellings)] for i in range(300)]
    dataset = read_text("a,b\n" + "".join(f"{cell},0.5\n" for cell in cells), include="a,b")
    assert dataset.values[:, 0].tobytes() == np.array([float(cell) for cell in cells]).tobytes()


@with_fixtures
@given(st.integers(0, ROWS), st.sampled_from(["", ",,,", " , ,,", "# a remark", HEADER]))
def test_a_line_that_is_no_row_may_stand_anywhere(read_text, place, line):
    dataset = read_text(text([*LINES[: place + 1], line, *LINES[place + 1 :]]))
    np.testing.assert_array_equal(dataset.values, VALUES)


@with_fixtures
@given(st.integers(1, ROWS - 1), st.sampled_from(['"two\nlines"', ' "x, y"', '"x ""y"""', 'x"y']))
def test_quotes_mean_what_they_do_to_the_csv_module(read_text, row, name):
    lines = [line.replace(f"r{row},", f"{name},") for line in LINES]
    dataset = read_text(text(lines))
    (expected,) = next(csv.reader(name.splitlines(keepends=True), skipinitialspace=True))
    assert dataset.ids[row] == expected.replace("\n", " ")
    np.testing.assert_array_equal(dataset.values, VALUES)


@with_fixtures
@given(
    st.integers(5, ROWS - 2),
    st.sampled_from(
        [("x,1,two,3", ", column 'b'"), ("x,1,2", ": expected 4"), ('"x,1,2,3', ": a quote")]
    ),
)
def test_a_broken_row_is_named_by_its_line_wherever_it_stands(read_text, row, case):
    lines = [*LINES[:3], "", *LINES[3:row], case[0], *LINES[row:]]
    with pytest.raises(DataError, match=f"line {row + 3}{case[1]}"):
        read_text(text(lines))


@pytest.mark.parametrize("rows", [248, 249, 250, 349, ROWS])
def test_a_footer_is_found_wherever_a_run_of_lines_ends(read_text, rows):
    dataset = read_text(text([*LINES[:rows], "Mean,1,2,3", *[",,,"] * 250]))
    np.testing.assert_array_equal(dataset.values, VALUES[:rows])
    assert warned(dataset, f"line {rows + 2} was left out")
    assert len(read_text(text(LINES[:rows]), skip_footer=40)) == rows - 40


def test_one_late_cell_settles_what_a_column_is(read_text):
    rows = [f"{1 + i % 7}.{100 + i % 800};{i % 50};{i % 9}\n" for i in range(2500)]
    rows[2400] = "1.000,5;007;2\n"
    dataset = read_text("a;b;c\n" + "".join(rows))
    assert dataset.values[[0, 2400], 0].tolist() == [1100, 1000.5]
    assert "007" in dataset.annotations["b"].cat.categories


@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "table.csv.xz", "table.zip"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_misleading_name_does_not_matter(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(text(LINES).encode()))
    np.testing.assert_array_equal(load(tmp_path / name).values, VALUES)


def test_the_scaling_has_the_bits_that_stored_runs_have():
    values = np.where(np.arange(ROWS)[:, None] % 50 == [1, 2, 3], np.nan, VALUES)
    data = prepared(values)
    train = np.ascontiguousarray(values[data.split == "train"])
    assert data.schema.center == tuple(np.nanmean(train, axis=0))
    assert data.schema.scale == tuple(np.nanstd(train, axis=0))


def test_codes_that_look_like_decimals_keep_their_spelling_beside_a_late_word(read_text):
    codes = [f"250.{k % 3}0" for k in range(ROWS)]
    codes[450] = "V45"
    rows = "".join(f"{code},{k % 7},{k % 5}\n" for k, code in enumerate(codes))
    assert read_text(f"icd,a,b\n{rows}", categorical="icd").annotations["icd"].tolist() == codes
