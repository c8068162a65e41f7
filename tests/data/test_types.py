"""Declared types and labels of columns."""

import numpy as np
import pandas as pd
import pytest

from pythae_bf.cli import main
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.data.overview import overview, overview_text
from pythae_bf.errors import DataError
from tests.wording import raises_with_flags


def survey(rows=30):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "q1": rng.integers(1, 6, rows),
            "q2": rng.integers(1, 6, rows),
            "visits": rng.poisson(3, rows),
            "smoker": rng.choice(["current", "never"], rows),
            "site": rng.choice([10, 20, 30], rows),
            "bmi": rng.normal(25, 3, rows),
        }
    )


TYPES = {"q*": "ordinal", "visits": "count", "smoker": "binary", "site": "categorical"}


def test_inspect_shows_each_features_type():
    dataset = read(survey(), DataOptions(types=TYPES))
    assert overview(dataset)["types"] == {
        "q1": "ordinal",
        "q2": "ordinal",
        "visits": "count",
        "smoker=never": "binary",
        **{f"site={code}": "categorical" for code in (10, 20, 30)},
        "bmi": "continuous",
    }
    lines = {
        line.split()[0]: line.split()[-1] for line in overview_text(dataset).splitlines() if line
    }
    assert (lines["visits"], lines["bmi"]) == ("count", "continuous")
    assert dataset.logged == ("visits",)


def test_a_later_entry_wins_and_a_pattern_passes_over_what_is_no_feature():
    types = {"*": "ordinal", "bmi, site": "continuous"}
    found = read(survey(), DataOptions(types=types))
    assert found.types == dict.fromkeys(["q1", "q2", "visits"], "ordinal")
    assert found.dropped == {"smoker": "categorical"}


@pytest.mark.parametrize(
    ("kind", "cells", "words"),
    [
        ("count", [1, 2, -9, 4], r"line 4, column 'a': found -9.*whole number.*--na-value -9"),
        ("count", [1, 2.5, 3, 4], r"line 3, column 'a': found 2.5.*a=continuous"),
        ("binary", [0, 1, 9, 1, 0], r"line 4, column 'a': found 9.*at most 2 different values"),
        ("binary", ["yes", "no", "unsure"] * 2, r"has 3: .*unsure.*--na-value.*a=categorical"),
        ("ordinal", np.arange(60) / 2, "at most 50 different values, and this one has 60"),
        (
            "ordinal",
            ["low", "high"] * 2,
            "set aside as 'categorical'.*their order with --levels",
        ),
    ],
)
def test_values_that_contradict_their_type_are_named(tmp_path, kind, cells, words):
    path = tmp_path / "table.csv"
    pd.DataFrame({"a": cells, "b": np.sin(range(len(cells)))}).to_csv(path, index=False)
    with raises_with_flags(DataError, match=words):
        read(path, DataOptions(types={"a": kind}))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("q1", "expected COLUMNS=TYPE"),
        ("q1=ordnal", "Did you mean 'ordinal'?"),
        ("qq1=ordinal", "has no column 'qq1'. Did you mean 'q1'?"),
    ],
)
def test_a_mistyped_flag_is_explained(tmp_path, capsys, given, words):
    survey().to_csv(tmp_path / "survey.csv", index=False)
    with pytest.raises(SystemExit, match="2"):
        main(["inspect", str(tmp_path / "survey.csv"), "--type", given])
    assert words in capsys.readouterr().err


def test_labels_are_classes_or_standardised_numbers_with_their_gaps():
    table = survey()
    table.loc[::2, ["smoker", "bmi"]] = None
    options = DataOptions(labels=["smoker", "bmi"], test_fraction=0)
    rows = prepare(read(table, options), options).rows
    assert rows.features == ("q1", "q2", "visits", "site")
    assert [(one.name, one.levels) for one in rows.label_layout] == [
        ("smoker", ("current", "never")),
        ("bmi", None),
    ]
    bmi = (table["bmi"] - table["bmi"].mean()) / table["bmi"].std(ddof=0)
    expected = np.column_stack([table["smoker"].map({"current": 0, "never": 1}), bmi])
    np.testing.assert_allclose(rows.labels, expected, atol=1e-6)
