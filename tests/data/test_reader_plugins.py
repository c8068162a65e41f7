"""Anyone can add a format, or say what a tool's rows and columns mean."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.api import DataError, Reader
from pythae_bf.io import Preamble, containers
from tests.data.helpers import assert_table, load

pytestmark = pytest.mark.usefixtures("fresh_registry")
VALUES = {"a": [1.5, 2.5, 0.5], "b": [4.0, 2.0, 7.5]}


class JsonLines(Reader):
    name = "json_lines"

    def accepts(self, path):
        return path.suffix == ".jsonl"

    def read(self, path, options):
        return pd.read_json(path, lines=True)


class Parts(Reader):
    name = "parts"

    def accepts(self, path):
        return (path / "top.part").is_file()

    def read(self, path, options):
        return np.vstack([np.loadtxt(path / f"{one}.part", ndmin=2) for one in ("top", "rest")])


class Logger9(Reader):
    name = "logger9"

    def find_preamble(self, head, source):
        if head[0].cells[0] == "LOGGER9":
            return Preamble(1, 3, head[1], lambda table, _: table.steps.append("A logger."))
        return None

    def interpret(self, table, options):
        if "battery" in table:
            table.aside["battery"] = "the logger's own"
        return table


def test_a_plugin_adds_a_format():
    pd.DataFrame(VALUES).to_json("t.jsonl", orient="records", lines=True)
    bf.register(JsonLines)
    assert_table(dataset := load("t.jsonl"), VALUES)
    assert list(dataset.ids) == [1, 2, 3]


def test_a_format_of_several_files_is_read_from_an_archive_too():
    bf.register(Parts)
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("top.part", "1.5 4")
        archive.writestr("rest.part", "2.5 2\n0.5 7.5")
    assert_table(load("t.zip"), {"x1": VALUES["a"], "x2": VALUES["b"]})


def test_a_plugin_reads_a_tools_headings_and_sets_its_columns_aside():
    bf.register(Logger9)
    Path("t.csv").write_text("LOGGER9,,\na,b,battery\n9,9,9\n1.5,4,3.3\n2.5,2,3.2\n0.5,7.5,3.1\n")
    assert_table(dataset := load("t.csv"), VALUES)
    assert dataset.dropped == {"battery": "the logger's own"}
    assert "A logger." in dataset.steps


def test_a_users_reader_is_asked_before_ours():
    class Mine(JsonLines):
        def accepts(self, path):
            return True

        def read(self, path, options):
            raise DataError("Mine was asked.")

    bf.register(Mine)
    Path("t.mtx").write_text("%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n5\n")
    with pytest.raises(DataError, match="Mine was asked"):
        load("t.mtx")


def test_no_name_in_an_archive_leads_out_of_its_folder(tmp_path):
    names = ["../up.txt", str(tmp_path / "absolute.txt"), "a/../../b.txt"]
    containers.unpack(dict.fromkeys(names, bytes), tmp_path / "inside")
    written = list(tmp_path.rglob("*.txt"))
    assert len(written) == 3
    assert all(path.is_relative_to(tmp_path / "inside") for path in written)
