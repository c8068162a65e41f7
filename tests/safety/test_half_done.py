"""A change of a run folder happens whole and once, or not at all."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import pythae_bf as bf
from pythae_bf.errors import FolderError
from tests.study.tiny import snapshot

pytestmark = pytest.mark.usefixtures("blank_report")

STORED = Path(__file__).parents[1] / "stored" / "v2-named"


@pytest.fixture
def run():
    return shutil.copytree(STORED, Path("run").resolve())


def change(folder):
    bf.load(folder).rename({"First": "Calm"}, flip="Calm")


def is_changed_once(folder):
    study, before = bf.load(folder), bf.load(STORED)
    scores, loadings = study.latents["Calm"], study.loadings.loc["Calm"]
    return (
        scores.equals(0 - before.latents["First"])
        and (loadings == -before.loadings.loc["First"]).all()
    )


def test_a_command_that_is_killed_at_any_step_and_repeated_flips_once(run, monkeypatch):
    states = []

    def noting(call):
        def noted(*arguments, **keywords):
            if str(arguments[0]).startswith(str(run)) and not str(arguments[0]).endswith(".lock"):
                states.append(shutil.copytree(run, str(len(states))))
            return call(*arguments, **keywords)

        return noted

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "rmdir", "unlink"):
            patch.setattr(os, name, noting(getattr(os, name)))
        change(run)
    done = {bf.load(state).results.names[0] for state in states}
    assert done == {"First", "Calm"}
    for state in {*states[::5], *states[-5:]}:
        change(state)
        assert is_changed_once(state)
    bf.load(run).flip("Calm")
    bf.load(run).flip("Calm")
    assert is_changed_once(run)


@pytest.fixture
def open_in_excel(monkeypatch):
    """Windows refuses to move, replace or delete the files in this set."""
    held, replace = set(), os.replace

    def refusing(source, target):
        if {Path(source), Path(target)} & held:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    return held


@pytest.mark.parametrize("name", ["latents.csv", "loadings.csv"])
def test_a_file_that_is_open_elsewhere_is_named_and_nothing_changes(run, open_in_excel, name):
    open_in_excel.add(run / name)
    with pytest.raises(FolderError, match=rf"run.{name} cannot be replaced.*close it"):
        change(run)
    assert snapshot(run) == snapshot(STORED)
    open_in_excel.clear()
    change(run)
    assert is_changed_once(run)


def test_a_folder_that_cannot_be_put_back_yet_opens_as_it_was(run, open_in_excel, monkeypatch):
    def killed(*_):
        open_in_excel.add(run / "latents.csv")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", killed)
        change(run)
    assert "Calm" in (run / "latents.csv").read_text()
    assert bf.load(run).latents.equals(bf.load(STORED).latents)
    open_in_excel.clear()
    change(run)
    assert is_changed_once(run)


def test_a_change_that_an_earlier_release_left_half_done_is_finished(run):
    change(whole := shutil.copytree(STORED, Path("whole")))
    (run / ".incoming").mkdir()
    shutil.copy(whole / "latents.csv", run)
    shutil.copy(whole / "results.json", run / ".incoming")
    assert is_changed_once(run)
