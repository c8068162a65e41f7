"""How the cells of a column become numbers."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.errors import DataError
from pythae_bf.io.text.cells import cell_text, read_number
from tests.data.helpers import assert_table, warned
from tests.wording import raises_with_flags

NAN = math.nan


def table(cells, separator=";", other=None):
    """A column `a` of the given cells, beside a column `b`."""
    other = other or [k * k for k in range(len(cells))]
    rows = [("a", "b"), *zip((f'"{cell}"' for cell in cells), other, strict=True)]
    return "".join(f"{a}{separator}{b}\n" for a, b in rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1.234.567", "1.200", "5"], [1234567, 1200, 5]),
        (["1 234,5", "1\u00a0000", "2\u202f500,25"], [1234.5, 1000, 2500.25]),
        (["1 234,567", "2,125", "3,500"], [1234.567, 2.125, 3.5]),
        (["1'234.50", "12’000", "3"], [1234.5, 12000, 3]),
        (["1,23,456", "12,000", "7"], [123456, 12000, 7]),
        (["0,125", "1,250", "2,500"], [0.125, 1.25, 2.5]),
        (["-0.125", "1.250", "2.500"], [-0.125, 1.25, 2.5]),
        (["1234,567", "1,250", "2"], [1234.567, 1.25, 2]),
        (["1,5E3", "2,0e-1", "3"], [1500, 0.2, 3]),
        (["12%", "7,5 %", "0"], [12, 7.5, 0]),
        (["$1,200.50", "-$3", "($40.00)"], [1200.5, -3, -40]),
        (["12,50 €", "3 €", "4"], [12.5, 3, 4]),
        (["12 kg", "3.5kg", "70 kg"], [12, 3.5, 70]),
        (["−1.5", "2.5-", "+3"], [-1.5, -2.5, 3]),
        (["１２", " 3 ", ".5"], [12, 3, 0.5]),
        (["1", "NA", "n/a", "NULL", "#DIV/0!", " ", "-", "?", ".", "2"], [1, *[NAN] * 8, 2]),
    ],
)
def test_numbers_are_read_as_people_write_them(read_text, cells, expected):
    dataset = read_text(table(cells), include="a")
    assert_table(dataset, {"a": expected, "b": [k * k for k in range(len(cells))]})


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1,234", "2,500", "12,000"], ";"),
        (["1,234", "2,500", "12,000"], "\t"),
        (["1.234", "2.500", "12.000"], ";"),
        (["1.234", "2.500", "870", "12.000", "3.100"], "\t"),
    ],
)
def test_a_mark_that_may_be_either_is_refused_until_it_is_named(read_text, cells, separator):
    with raises_with_flags(DataError, match=r"line 2, column 'a'.*--decimal"):
        read_text(table(cells, separator))
    mark, other = (",", ".") if "," in cells[0] else (".", ",")
    assert read_text(table(cells, separator), decimal=mark).values[0, 0] == 1.234
    assert read_text(table(cells, separator), decimal=other).values[0, 0] == 1234


def test_another_column_settles_the_decimal_mark(read_text):
    assert read_text(table(["1.234", "2.500"], other=["0,5", "1,25"])).values[0, 0] == 1234
    assert read_text(table(["1.234", "2.500"], other=["0.5", "1.25"])).values[0, 0] == 1.234
    assert read_text(table(["1,234", "2,500"], other=["0.5", "1.25"])).values[0, 0] == 1234


def test_a_comma_between_commas_sets_off_thousands_with_a_warning(read_text):
    dataset = read_text(table(["1,234", "980"], ","))
    assert dataset.values[:, 0].tolist() == [1234, 980]
    assert warned(dataset, "--decimal comma")


@pytest.mark.parametrize("stray", ["forty", "<0.5", "1_0", "2,5", "40%", "12 kg", "3-4", "1.2.3"])
@pytest.mark.parametrize("row", [0, 700, 1499])
def test_one_stray_cell_is_reported_with_its_line(read_text, stray, row):
    cells = [f"{k % 90}.5" for k in range(1500)]
    cells[row] = stray
    with pytest.raises(DataError) as error:
        read_text(table(cells))
    assert f"line {row + 2}, column 'a': expected a number, found {stray!r}" in str(error.value)


def test_each_cure_for_a_stray_cell_works(read_text):
    content = table(["1", "2", "forty", "2", "1"])
    assert read_text(content, na_values="forty").missing() == {"a": 1}
    assert read_text(content, exclude="a").features == ("b",)
    labels = read_text(content, categorical="a").annotations["a"]
    assert labels.tolist() == ["1", "2", "forty", "2", "1"]


def test_measurements_mostly_below_detection_are_not_taken_for_text(read_text):
    with raises_with_flags(DataError, match="--na-value ND"):
        read_text(table(["ND"] * 30 + [f"{k}.5" for k in range(10)]))


@pytest.mark.parametrize(
    "cells", [["1.5 kg", "700 g", "2 kg", "950 g", "3 kg"], ["5 mg", "2 mg", "1 mg", "4 g"]]
)
def test_mixed_units_never_become_one_feature(read_text, cells):
    with pytest.raises(DataError, match="expected a number in"):
        read_text(table(cells))


@pytest.mark.parametrize("spelling", ["inf", "-Inf", "Infinity", "1e999", "∞"])
def test_an_infinity_is_named_and_can_count_as_missing(read_text, spelling):
    content = table(["1", spelling, "3"])
    with pytest.raises(DataError, match="line 3, column 'a': the value is infinite"):
        read_text(content)
    assert read_text(content, na_values="inf").missing() == {"a": 1}


def test_a_code_for_missing_matches_any_spelling_of_its_number(read_text):
    dataset = read_text(table(["1,5", "-200", "-200,0", "2,5"]), na_values=-200)
    assert_table(dataset, {"a": [1.5, NAN, NAN, 2.5], "b": [0, 1, 4, 9]})


@pytest.mark.parametrize("code", ["-200", "-999", "-1", "-99.9", "999", "9999"])
def test_a_likely_code_for_missing_gets_a_warning(read_text, code):
    content = table([str(20 + k * 7 % 45) for k in range(40)] + [code] * 3)
    assert warned(read_text(content), "--na-value -1" if code == "-1" else f"codes: {code} lies")
    assert not read_text(content, na_values=code).warnings


@pytest.mark.parametrize(
    "cells", [[-1, 0, 1] * 9, [*range(60, 100, 3)] * 2, [-3, -2, -1, 0, 1, 2, 3] * 3]
)
def test_the_end_of_an_ordinary_scale_gets_no_warning(read_text, cells):
    assert not read_text(table(cells)).warnings


@given(st.floats(allow_nan=False), st.sampled_from(".,"))
def test_a_typed_number_survives_as_text_under_either_mark(value, point):
    assert read_number(cell_text(value), point).value == value


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_cents_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_number(text, marks[1]).value == cents / 100


def test_thousands_among_whole_numbers_are_no_fractions_whatever_other_columns_have(read_text):
    with pytest.raises(DataError, match=r"'1,360' is ambiguous.*decimal mark or a thousands"):
        read_text("a;b\n2,6;1,360\n2,25;955\n1,5;972\n3,1;1,046\n4,2;880\n")
