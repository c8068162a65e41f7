"""Output to a pipe in Windows-1252, which has no Greek letters."""

import json
import os
import subprocess
import sys

import pandas as pd

from pythae_bf.config.yaml_io import dump_yaml
from tests.study.tiny import tiny, two_factors

NAMES = ["β", "β2", "β3", "größe", "δ2", "δ3"]


def piped(folder, *arguments):
    """(status, output, errors). Any text file that is opened without an encoding is an error."""
    env = {**os.environ, "PYTHONIOENCODING": "cp1252", "PYTHONWARNDEFAULTENCODING": "1"}
    program = (
        "import warnings; from pythae_bf.cli import main;"
        "warnings.filterwarnings('error', category=EncodingWarning, module='pythae_bf'); main()"
    )
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="cp1252")
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout, done.stderr


def test_a_greek_name_is_escaped_in_print_and_kept_in_files(tmp_path):
    two_factors().set_axis(NAMES, axis=1).to_csv(tmp_path / "t.csv", index=False)
    config = tiny(data="t.csv", seeds=1, training={"num_epochs": 30})
    (tmp_path / "s.yaml").write_text(dump_yaml(config), encoding="utf-8")

    status, printed, _ = piped(tmp_path, "run", "s.yaml", "--jobs", "1", "--out", "β")
    assert status == 0
    assert "\\u03b22" in printed and "größe" in printed
    assert list(pd.read_csv(tmp_path / "β/loadings.csv"))[1:] == NAMES

    assert json.loads(piped(tmp_path, "inspect", "t.csv", "--json")[1])["features"] == NAMES
    status, _, errors = piped(tmp_path, "inspect", "t.csv", "--exclude", "β4")
    assert status == 2 and "\\u03b24" in errors
