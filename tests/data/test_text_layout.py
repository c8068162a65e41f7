"""Text files: separators, encodings, and what stands around the table."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pythae_bf.errors import DataError
from pythae_bf.io import limits
from tests.data.helpers import assert_table, load, warned
from tests.wording import raises_with_flags

HEADER = "id,höhe,mass,dose\n"
ROWS = "s1,1.5,70,3\ns2,2.25,82,1\ns3,-4.5,65,8\ns4,0.5,91,2\n"
CLEAN = HEADER + ROWS
TABLE = {"höhe": [1.5, 2.25, -4.5, 0.5], "mass": [70, 82, 65, 91], "dose": [3, 1, 8, 2]}
NUMBERS = "1.5,70,3\n2.25,82,1\n-4.5,65,8\n0.5,91,2\n"


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("export/table.csv", content)
        archive.writestr("__MACOSX/export/._table.csv", "x")
    return buffer.getvalue()


SAME_TABLE = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "title": "Trial 7, second wave\n\n" + CLEAN,
    "padded title": "Trial 7,,,\n,,,\n" + CLEAN,
    "export details": "Exported by,ann\nRows,4\nDate:,2024-01-31\n" + CLEAN,
    "padded export details": "Exported by,ann,,\nRows,4,,\n" + CLEAN,
    "comments": "# made by a script, version 2\n# a,b,c,d\n" + CLEAN + "# end\n",
    "many comments": "!Series_title\tA study\n" * 400 + CLEAN + "!end\n",
    "count of rows": CLEAN + "(4 rows)\n",
    "each line in quotes": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "group names": ",body,,drug\n" + CLEAN,
    "units": HEADER + ",m,kg,mg\n" + ROWS,
    "dashes for units": HEADER + "-,-,-,-\n" + ROWS,
    "footnotes": CLEAN + "\nSource: the registry, 2024\n* provisional,,,\n",
    "totals": CLEAN + "Total,-0.25,308,14\n",
    "totals without a label": CLEAN + ",-0.25,308,14\n",
    "statistics": CLEAN + "Mean,-0.06,77,3.5\nSD,3,11.7,3.1\n",
    "empty rows": CLEAN.replace("s3", ",,,\n\n  \ns3") + ",,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after the rows only": HEADER + ROWS.replace("\n", ",\n"),
    "separator after the header only": HEADER.replace("\n", ",\n") + ROWS,
    "two files joined": CLEAN.replace("s3", HEADER + "s3"),
    "write.csv in R": CLEAN.replace("id,", '"",'),
    "write.table in R": CLEAN.replace("id,", "").replace(",", "\t"),
    "quoted line break": CLEAN.replace("s1", '"s\n1"'),
    "numpy's header": "# höhe,mass,dose\n" + NUMBERS,
    "numpy's header with spaces": ("# höhe,mass,dose\n" + NUMBERS).replace(",", " "),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_an_ordinary_file_reads_as_the_clean_one(read_text, form):
    assert_table(read_text(SAME_TABLE[form]), TABLE)


def test_whatever_is_left_out_is_listed(read_text):
    dataset = read_text("Trial 7\n" + HEADER + ",m,kg,mg\n" + ROWS + "Total,0,308,14\n")
    assert any("'Trial 7'" in step for step in dataset.steps)
    assert warned(dataset, "line 3 was left out")
    assert warned(dataset, "line 8 was left out")


def test_the_first_row_of_a_file_without_a_header_is_kept(read_text):
    dataset = read_text(NUMBERS)
    assert_table(dataset, dict(zip(["x1", "x2", "x3"], TABLE.values(), strict=True)))
    assert warned(dataset, "--header")


def test_a_file_without_a_header_may_have_labels(read_text):
    dataset = read_text("5.1,3.5,setosa\n4.9,3,setosa\n7,3.2,virginica\n6.4,3.1,virginica\n")
    assert_table(dataset, {"x1": [5.1, 4.9, 7, 6.4], "x2": [3.5, 3, 3.2, 3.1]})


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("0,1,2", NUMBERS),
        ("1 mg,5 mg,10 mg", NUMBERS),
        (",2001,2005,2006", ROWS),
        ("country,2001,2005,2006", ROWS),
        ("id,size,2005,2006", ROWS),
        ("400.5,402.5,404.5,406.5", "1,5,2,3\n4,1,6,2\n7,3,3,9\n"),
    ],
)
def test_a_header_of_numbers_is_not_read_as_data(read_text, header, rows):
    dataset = read_text(f"{header}\n{rows}")
    assert len(dataset) == rows.count("\n")
    assert dataset.features[-1] == header.split(",")[-1]


def test_a_first_row_of_words_and_fractions_is_refused_as_ambiguous(read_text):
    with raises_with_flags(DataError, match=r"line 1.*--header.*--no-header"):
        read_text("7.5,oops,2.5,3.1\n1,2,3,4\n5,6,7,9\n2,2,1,1\n")


def test_options_overrule_what_is_detected(read_text):
    assert read_text(NUMBERS, header=True).features == ("1.5", "70", "3")
    assert len(read_text("0,1,2\n" + NUMBERS, header=False)) == 5
    assert len(read_text(CLEAN + "Total,1,2,3\n", skip_footer=0)) == 5
    assert_table(read_text("1,2,3,4\n" + CLEAN + "s9,1,2,3\n", skip_rows=1, skip_footer=1), TABLE)
    assert_table(read_text(CLEAN.replace(",", "~"), separator="~"), TABLE)
    assert read_text("жар,b\n1,2\n3,5\n".encode("cp1251"), encoding="cp1251").features[0] == "жар"


@pytest.mark.parametrize("row", ["s5,,,", "Jo Ann Lee,,,", "s5,NA,NA,NA", "s5,,77,"])
@pytest.mark.parametrize("first", [True, False])
def test_a_row_of_missing_cells_at_either_end_is_kept(read_text, row, first):
    assert len(read_text(f"{HEADER}{row}\n{ROWS}" if first else f"{CLEAN}{row}\n")) == 5


def test_a_level_called_average_is_no_summary(read_text):
    assert len(read_text("grade,a,b\nGood,1,5\nAverage,2,3\nPoor,7,1\nAverage,4,4\n")) == 4


def test_a_subtotal_among_the_rows_is_pointed_out(read_text):
    assert warned(read_text(CLEAN.replace("s3", "Subtotal,3.75,152,4\ns3")), "line 4")


def test_repeated_and_empty_names_become_unique(read_text):
    dataset = read_text("a, a ,a_2,,a\n1,2,3,4.5,5\n2,1,5,3.5,9\n")
    assert dataset.features == ("a", "a_3", "a_2", "unnamed_4", "a_4")
    assert warned(dataset, "repeats")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("82,1", "82"), "line 3: expected 4 cells, found 3"),
        (CLEAN.replace("2.25", "2,25"), "line 3: expected 4 cells, found 5"),
        (CLEAN + "s5,1.", "line 6: expected 4 cells, found 2"),
        (CLEAN.replace("s2", '"s2'), "line 3: a quote"),
        (CLEAN.replace("s2", '"s2').replace("s4", '"s4'), "line 3: a quote"),
        (CLEAN.replace("1.5", "high"), "line 2, column 'höhe'"),
        (CLEAN.replace("s4,0.5,91,2", "s4,,none taken,"), "line 5, column 'mass'"),
        (CLEAN.replace("1.5,70,3", "lost,lost,"), "line 2, column 'höhe'"),
        ("a,b\nND,ND\n3,5\n4,1\n5,9\n", "line 2, column 'a'"),
        ("a,b\n1,5,2\n3,25,1\n7,1,2\n", "line 2: expected 2 cells, found 3"),
        ("a,b\n1,5,2,5\n3,5,1,25\n7,1,2,2\n", "line 2: expected 2 cells, found 4"),
        ("", "is empty"),
        (HEADER, "no rows of data"),
        pytest.param(SAME_TABLE["gzip"][:-12], "cut short", id="cut gzip"),
        ("<!DOCTYPE html>\n<p>Not found</p>", "HTML"),
        pytest.param(bytes(range(256)), "not in a format that", id="binary"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(read_text, content, message):
    with pytest.raises(DataError, match=message):
        read_text(content)


def test_line_numbers_count_titles_gaps_and_quoted_line_breaks(read_text):
    content = "Title\n\n" + CLEAN.replace("s1", '"s\n1"').replace("s3", "\ns3").replace("91", "x")
    assert content.splitlines()[8].endswith("x,2")
    with pytest.raises(DataError, match="line 9, column 'mass'"):
        read_text(content)


def test_a_missing_file_gets_the_nearest_name(tmp_path):
    (tmp_path / "survey.csv").touch()
    with pytest.raises(DataError, match=r"Did you mean 'survey\.csv'"):
        load(tmp_path / "survy.csv")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_LINE_CHARACTERS"])
def test_a_file_past_a_limit_is_refused(read_text, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(DataError, match="limit"):
        read_text(CLEAN)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(4, 40),
    digits=st.lists(st.sampled_from([0, 1, 2, 4, 6]), min_size=2, max_size=5),
    separator=st.sampled_from(",;\t|"),
    point=st.sampled_from(".,"),
    gap=st.sampled_from(["", "NA", "null", "?"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
    labels=st.booleans(),
)
def test_any_dialect_reads_back_what_was_written(
    read_text, seed, rows, digits, separator, point, gap, quoting, title, labels
):
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.normal(0, 3000, rows).round(places) for places in digits])
    values[rng.integers(rows), rng.integers(len(digits))] = np.nan
    names = [f"v {j}" for j in range(len(digits))]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([["An export"], []] * title + [["who"] * labels + names])
    for i, row in enumerate(values):
        cells = [
            f"{x:.{places}f}".replace(".", point) for x, places in zip(row, digits, strict=True)
        ]
        writer.writerow([f"Doe, J; {i}"] * labels + [gap if c == "nan" else c for c in cells])
    assert_table(read_text(text.getvalue()), dict(zip(names, values.T, strict=True)))
