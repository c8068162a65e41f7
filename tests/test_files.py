import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf._utils.files import atomic_writer, escape_cell, unescape_cell, write_csv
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
