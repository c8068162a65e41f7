"""No command replaces or removes a file that it did not write, or that was changed since."""

import shutil
from pathlib import Path

import pytest

import pythae_bf as bf
from pythae_bf.cli import main
from pythae_bf.errors import FolderError
from pythae_bf.trainers.metrics import RunningMeans
from tests.stored.inputs import data_of
from tests.study.tiny import run_tiny, snapshot, tiny, two_factors

STORED = Path(__file__).parents[1] / "stored"
MINE = b"my own words\n"


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, words)])
    return stop.value.code


def put(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(MINE)


def are_mine(*paths):
    return [Path(path).read_bytes() == MINE for path in paths]


@pytest.fixture
def run(monkeypatch):
    """A stored run, of whose figures only one is drawn for a paper."""
    figures = bf.Study.figures
    monkeypatch.setattr(bf.Study, "figures", lambda study: {"scree": figures(study)["scree"]})
    data_of("v2-default").to_csv("new.csv", index=False)
    return shutil.copytree(STORED / "v2-default", Path("run"))


WRITERS = {
    "paper": (["paper", "run", "--out", "out", "--figures", "svg"], "out/figures/scree.svg"),
    "export": (["export", "run", "--out", "out"], "out/README.md"),
    "encode": (["encode", "run", "new.csv", "--out", "out/scores.csv"], "out/scores.csv"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_edited_file_stops_the_command_before_it_writes(name, run, blank_report, capsys):
    words, edited = WRITERS[name]
    assert command(*words) == 0
    first = snapshot(Path("out"))
    bf.load(run).flip("z1")
    assert command(*words) == 0
    assert snapshot(Path("out")) != first

    put(edited)
    bf.load(run).flip("z1")
    before, _ = snapshot(Path("out")), capsys.readouterr()
    assert command(*words) == 2
    message = capsys.readouterr().err
    assert Path(edited).name in message and "--overwrite" in message
    assert snapshot(Path("out")) == before
    assert command(*words, "--overwrite") == 0
    assert are_mine(edited) == [False]


def test_paper_names_each_file_of_the_users_and_writes_beside_the_others(run, capsys):
    put("out/methods.txt", "out/figures/scree.svg", "out/draft.tex")
    assert command(*WRITERS["paper"][0]) == 2
    assert "'figures/scree.svg', 'methods.txt'," in capsys.readouterr().err
    assert len(snapshot(Path("out"))) == 3
    assert command("paper", "run", "--out", "out", "--overwrite") == 0
    assert are_mine("out/methods.txt", "out/figures/scree.svg", "out/draft.tex") == [0, 1, 1]


@pytest.mark.parametrize(
    ("method", "given", "file"),
    [("save_report", "a.html", "a.html"), ("save_rankings", ".", "z1.rnk")],
)
def test_the_methods_of_a_study_follow_the_same_rule(run, blank_report, method, given, file):
    put(file)
    save = getattr(bf.load(run), method)
    with pytest.raises(FolderError, match=rf"{file}.*overwrite=True"):
        save(given)
    save(given, overwrite=True)
    assert are_mine(file) == [False]


def test_an_export_removes_its_own_outdated_seeds_and_nothing_beside_them(run):
    bf.export(run, "out")
    put("out/seeds/1/notes.txt")
    bf.export(run / "seeds/0", "out")
    assert [name for name in snapshot(Path("out")) if "seeds" in name] == ["seeds/1/notes.txt"]


def test_naming_removes_no_file_of_the_users_from_an_old_or_a_new_folder(run, blank_report):
    mine = [run / name for name in ("fvh_lt.my_notes.csv", "figures/mine.png", "udr.csv")]
    put(*mine)
    for name in ("Calm", "Tense"):
        put(run / "factors.csv")  # a result file is ours, even after a spreadsheet has saved it
        assert command("name", run, f"z1={name}") == 0
        assert all(are_mine(*mine)) and name in (run / "factors.csv").read_text()
    assert not (run / "figures/scree.png").exists()  # which the blank report no longer has


def test_a_new_result_does_not_take_the_name_of_a_users_file(blank_report):
    run_tiny(out="run", seeds=1)
    put("run/dbsr_ls.csv")
    config, before = tiny(seeds=1) | {"evaluators": ["dbsr_ls"]}, bf.load("run").results
    with pytest.raises(FolderError, match=r"'dbsr_ls\.csv'"):
        bf.run(two_factors(), "run", config=config, jobs=1)
    assert are_mine("run/dbsr_ls.csv") == [True]
    assert bf.load("run").results.model_dump_json() == before.model_dump_json()
    bf.run(two_factors(), "run", config=config, jobs=1, overwrite=True)
    assert are_mine("run/dbsr_ls.csv") == [False]


def test_evaluating_trained_seeds_spares_a_report_of_the_users(blank_report):
    run_tiny(out="run", seeds=1, job=bf.train)
    put("run/report.html")
    with pytest.raises(FolderError, match=r"'report\.html'"):
        run_tiny(out="run", seeds=1)


def test_a_run_goes_among_other_files_only_if_allowed_and_never_among_other_models(blank_report):
    put("out/notes.txt", "out/config.yaml", "models/seeds/0/model.pt")
    with pytest.raises(FolderError, match="overwrite=True"):
        run_tiny(out="out", seeds=1)
    bf.run(two_factors(), "out", config=tiny(seeds=1), jobs=1, overwrite=True)
    assert are_mine("out/notes.txt", "out/config.yaml") == [True, False]
    with pytest.raises(FolderError, match="seeds"):
        bf.run(two_factors(), "models", config=tiny(seeds=1), overwrite=True)


def test_training_for_longer_keeps_notes_that_are_written_meanwhile(blank_report, monkeypatch):
    run_tiny(out="run", seeds=1)
    Path("run/seeds/0/notes.txt").write_text("a first draft")
    mine, add = (
        ["run/seeds/0/notes.txt", "run/seeds/more.txt", "run/longer/a.txt"],
        RunningMeans.add,
    )
    monkeypatch.setattr(RunningMeans, "add", lambda *given: put(*mine) or add(*given))
    assert len(run_tiny(out="run", seeds=1, training={"num_epochs": 5}).histories["0"]) == 5
    assert all(are_mine(*mine)) and len(bf.load("run").histories["0"]) == 5


def test_a_search_keeps_a_folder_of_the_users_called_trials(blank_report):
    pytest.importorskip("optuna")
    for trials in (1, 2):
        bf.tune(two_factors(), "out", config=tiny(), trials=trials, tune={"seeds": 2}, jobs=1)
        assert trials == 1 or are_mine("out/trials/notes.txt") == [True]
        put("out/trials/notes.txt")


@pytest.mark.parametrize("name", ["v2-default", "v2-images"])
def test_an_untouched_folder_of_the_last_release_is_named_with_its_whole_report(name):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / name, Path("old"))
    bf.load(folder).rename({"z1": "Calm"})
    assert "Calm" in (folder / "report.html").read_text("utf-8")


def test_a_comment_in_the_config_outlasts_a_repeated_run(blank_report):
    run_tiny(out="mine", seeds=1)
    config = Path("mine/config.yaml")
    config.write_text("# why I chose this\n" + config.read_text())
    run_tiny(out="mine", seeds=1)
    assert config.read_text().startswith("# why")
