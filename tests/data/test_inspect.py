"""`pythae-bf inspect` and the data flags."""

import json

import pytest

from pythae_bf.cli import main


@pytest.fixture
def survey(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text("id;site;age;mass\nu1;x;20;60,5\nu2;y;-200;70,5\nu3;x;40;80,5\n")
    return path


def run(capsys, *args):
    with pytest.raises(SystemExit) as stop:
        main(["inspect", *map(str, args)])
    return stop.value.code, *capsys.readouterr()


def test_json_gives_rows_features_reasons_and_means_in_the_files_units(capsys, survey):
    status, out, _ = run(capsys, survey, "--json", "--na-value", "-200", "--log")
    found = json.loads(out)
    assert status == 0
    assert (found["n_rows"], found["features"]) == (3, ["age", "mass"])
    assert found["dropped"] == {"id": "identifier", "site": "categorical"}
    assert found["means"] == {"age": 30, "mass": 70.5}


def test_a_config_a_flag_and_an_override_combine(capsys, survey, tmp_path):
    (tmp_path / "study.yaml").write_text("data: {source: survey.csv, na_values: -200}\nseeds: 2\n")
    args = ["--json", "--include", "site", "--set", "data.exclude=[mass]"]
    found = json.loads(run(capsys, tmp_path / "study.yaml", *args)[1])
    assert found["means"] == pytest.approx({"site=y": 1 / 3, "age": 30})


def test_the_text_lists_what_is_set_aside_and_warnings_go_to_standard_error(capsys, survey):
    status, out, err = run(capsys, survey, "--exclude", "age")
    assert status == 0
    assert "3 rows, 1 feature" in out
    assert "'age': excluded" in out
    assert "nothing to model" in err


def test_a_mistake_exits_with_status_2(capsys, survey):
    status, out, err = run(capsys, survey, "--exclude", "agee")
    assert (status, out) == (2, "")
    assert "Did you mean 'age'?" in err
