"""What differs on Windows, as far as another system can show it."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core

from pythae_bf import notices
from pythae_bf.cli import main


@pytest.mark.parametrize(
    ("value", "pasted"),
    [("age", "age"), ("fixed acidity", '"fixed acidity"'), ("a|b", '"a|b"'), ('5"', '"5"""')],
)
def test_a_suggested_flag_is_quoted_for_cmd(value, pasted, monkeypatch):
    monkeypatch.setattr(notices, "sys", SimpleNamespace(platform="win32"))
    assert notices.as_flags({"data.exclude": [value]}) == f"--exclude {pasted}"


def test_a_pattern_of_columns_is_not_matched_against_files(monkeypatch, capsys):
    rows = "".join(f"{n % 7},{n % 5},{n % 3},{n % 11}\n" for n in range(60))
    Path("survey.csv").write_text(f"a,b,c,sleep\n{rows}", encoding="utf-8")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["pythae-bf", "inspect", "survey.csv", "--exclude", "s*"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 0, capsys.readouterr().err
