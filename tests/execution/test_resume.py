"""Run folders: what may be written to them, and going on in them."""

import pytest
from filelock import FileLock

import pythae_bf as bf
from pythae_bf.errors import FolderError
from pythae_bf.execution import training
from tests.study.tiny import run_tiny, snapshot, two_factors

pytestmark = pytest.mark.usefixtures("blank_report")


@pytest.mark.parametrize("name", ["notes.txt", "config.yaml", "run.json", "seeds/0/model.pt"])
def test_a_folder_with_other_contents_is_never_touched(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(FolderError):
        run_tiny(out=tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"beta": 2}}, r"model\.beta: was 0\.3, is now 2"),
        ({"seeds": [0, 5]}, r"seeds: was \[0, 1\], is now \[0, 5\]"),
        ({"training": {"num_epochs": 2}}, r"training\.num_epochs: was 3, is now 2"),
        ({"training": {"num_epochs": 4, "learning_rate": 1}}, r"is:\n  training\.learning_rate"),
        ({"data": two_factors(121)}, r"data\.rows: was 120, is now 121"),
        ({"data": two_factors().replace({two_factors().iloc[3, 0]: 0})}, r"data\.values"),
    ],
)
def test_a_change_is_refused_with_the_difference(tmp_path, change, message):
    run_tiny(out=tmp_path, job=bf.train)
    before = snapshot(tmp_path)
    with pytest.raises(FolderError, match=message):
        run_tiny(out=tmp_path, **change)
    assert snapshot(tmp_path) == before


def test_added_seeds_are_the_only_ones_trained(tmp_path, monkeypatch):
    whole = run_tiny(seeds=3)
    assert run_tiny(out=tmp_path, job=bf.train).encode(two_factors(2)).shape == (2, 3)
    assert list(bf.load(tmp_path).histories) == ["0", "1"]
    trained, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *a: (trained.append(a[1].seed), fit(*a)))
    resumed = run_tiny(out=tmp_path, seeds=3)
    assert trained == [2]
    assert resumed.results.model_dump_json() == whole.results.model_dump_json()


def test_a_second_writer_is_turned_away(tmp_path):
    (tmp_path / ".work").mkdir()
    with FileLock(tmp_path / ".work/folder.lock"), pytest.raises(FolderError, match="Another"):
        run_tiny(out=tmp_path)
    assert snapshot(tmp_path) == {}


def test_evaluate_does_not_write_into_a_run(tmp_path):
    run_tiny(out=tmp_path, job=bf.train)
    with pytest.raises(FolderError, match="output of 'run'"):
        bf.evaluate(tmp_path, two_factors(), tmp_path)
