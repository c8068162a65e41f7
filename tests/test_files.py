import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf._utils.files import atomic_writer, escape_cell, unescape_cell, write_csv
from pythae_bf.results import scores_file
from pythae_bf.results.format import Table


@given(st.text(alphabet="'=+-@\t1.ex", max_size=5))
def test_an_escaped_cell_is_no_formula_and_reads_back(text):
    cell = escape_cell(text)
    assert unescape_cell(cell) == text
    if cell.startswith(("=", "+", "-", "@", "\t")):
        assert float(cell) == float(text)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "results.json"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_writer(path) as stream:
        stream.write(b"half")
        raise OSError("full")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_table_reads_back_exactly_with_its_formulas_disarmed(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 3))
    values[0, 1] = np.nan
    names = ["=a", 'b,"c"', "x"]
    write_csv(tmp_path / "t.csv", pd.DataFrame(values, pd.Index(["@r", "s"], name="id"), names))
    read = pd.read_csv(tmp_path / "t.csv", index_col="id", float_precision="round_trip")
    assert (list(read.index), list(read.columns)) == (["'@r", "s"], ["'=a", *names[1:]])
    np.testing.assert_array_equal(read, values)


def test_a_large_stored_matrix_keeps_seven_digits():
    values = np.random.default_rng(0).lognormal(sigma=5, size=(2, 30_000))
    values[0, :2] = 0, np.nan
    stored = Table(rows=[], columns=[], values=values)
    read = Table.model_validate_json(stored.model_dump_json())
    np.testing.assert_array_equal(read.values, stored.values)
    np.testing.assert_allclose(read.values, values, rtol=1e-6)


@pytest.mark.parametrize(
    "ids",
    [
        pd.RangeIndex(5, name="row"),
        pd.Index(["=a", 'b,"c"', "d\ne", None, "é"], name="+id"),
        pd.date_range("2020-01-01", periods=5, name="day"),
        pd.Index([0.5, 1, np.nan, 3, 4], name="split"),
    ],
)
def test_scores_are_written_as_pandas_writes_them(ids, tmp_path, monkeypatch):
    monkeypatch.setattr(scores_file, "_CELLS_AT_ONCE", 8)
    values = np.array([[0, 1], [-2, np.nan], [0.1, -1 / 3], [-0.0, 12.5], [np.inf, 3]], "float32")
    frame = pd.DataFrame(values, ids, ["=z1", "a, b"]).assign(split="train")
    scores_file.write_scores(tmp_path / "fast.csv", frame)
    write_csv(tmp_path / "plain.csv", frame)
    assert (tmp_path / "fast.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


def test_scores_of_any_size_read_back_exactly(tmp_path):
    values = np.random.default_rng(0).lognormal(sigma=15, size=(500, 2)).astype("float32")
    scores_file.write_scores(tmp_path / "t.csv", pd.DataFrame(values))
    read = pd.read_csv(tmp_path / "t.csv", index_col=0, float_precision="round_trip")
    np.testing.assert_array_equal(read.astype("float32"), values)
