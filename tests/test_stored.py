"""Run folders that earlier releases wrote still open, whole.

Each folder in `stored/` was written by the release of its format version, on `data_of` it,
and is never written again. A new format version adds folders beside them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.errors import FolderError
from tests.stored.inputs import data_of
from tests.study.tiny import two_factors

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/run.json"))


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / request.param.name)


def test_there_are_stored_folders():
    assert len(FOLDERS) >= 2


def test_the_results_are_those_in_the_files(folder):
    study, stored = bf.load(folder), json.loads((folder / "results.json").read_text("utf-8"))
    assert study.informative == stored["informative"]
    assert study.evaluators["fvh_lt"].lssi == stored["evaluators"]["fvh_lt"]["lssi"]
    matrix = pd.read_csv(folder / "fvh_lt.csv", index_col=0)
    pd.testing.assert_frame_equal(study.evaluators["fvh_lt"].matrix, matrix)
    study.save_report(folder / "again.html")
    assert "z2" in (folder / "again.html").read_text("utf-8")


def test_the_checkpoint_gives_the_stored_scores(folder):
    stored = pd.read_csv(folder / "latents.csv", index_col=0).drop(columns="split")
    np.testing.assert_allclose(bf.load(folder).encode(data_of(folder.name)), stored, atol=1e-4)


@pytest.mark.parametrize("name", ["loading_intervals", "correlation_intervals", "latents_sd"])
def test_the_tables_of_a_named_study_are_those_in_the_files(name):
    folder = Path(__file__).parent / "stored" / "v2-named"
    stored, opened = pd.read_csv(folder / f"{name}.csv"), getattr(bf.load(folder), name)
    pd.testing.assert_frame_equal(
        opened.reset_index(drop=True), stored[opened.columns], check_dtype=False, check_names=False
    )
    assert "First" in {*stored.columns, *stored.iloc[:, 0]}


def test_the_stored_config_is_still_accepted(folder):
    config = folder / "config.yaml"
    trained = bf.train(data_of(folder.name), config=config, jobs=1, training={"num_epochs": 1})
    assert trained.config["model"].items() >= bf.load(folder).config["model"].items()


@pytest.mark.usefixtures("blank_report")
@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_a_folder_of_the_first_release_goes_on_with_its_own_config_only(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "v1-default", tmp_path / "run")
    with pytest.raises(FolderError, match=r"(?s)another config.*pass config='.*config.yaml'"):
        bf.run(two_factors(40), folder, seeds=2, jobs=1)
    study = bf.run(two_factors(40), folder, config=folder / "config.yaml", seeds=2, jobs=1)
    assert [seed.name for seed in study.results.seeds] == ["0", "1"]
    assert study.results.evaluators["dbsr_ls"].details["ridge"] == 0
    assert study.config["data"]["keep_outliers"] and study.config["model"]["typed"] is None


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
@pytest.mark.usefixtures("blank_report")
@pytest.mark.parametrize("job", ["compare", "tune"])
def test_a_comparison_or_a_search_of_the_first_release_goes_on_more_than_once(job):
    """The comparison was stopped before its second model had begun."""
    folder = shutil.copytree(Path(__file__).parent / f"stored/jobs/v1-{job}", Path("out"))
    table = data_of("typed")
    table.loc[7, "b3"] = 1e4
    settings = {"config": folder / "config.yaml", "jobs": 1}
    for count in (1, 2):
        if job == "tune":
            pytest.importorskip("optuna")
            configs = [bf.tune(table, folder, trials=count, seeds=1, **settings).config]
        else:
            compared = bf.compare(table, out=folder, seeds=count, **settings)
            configs = [study.config for study in compared.studies.values()]
        assert all(c["data"]["keep_outliers"] and c["model"]["typed"] is None for c in configs)


@pytest.mark.usefixtures("blank_report")
@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_a_folder_of_images_goes_on_with_its_one_description(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "v2-images", tmp_path / "run")
    study = bf.run(data_of("v2-images"), folder, config=folder / "config.yaml", seeds=2, jobs=1)
    used = [name for name, own in study.config["network"]["descriptions"].items() if own]
    assert used == ["layout"] and len(study.results.seeds) == 2
    assert sum(latent.explained.mean for latent in study.results.latents) <= 1
    assert study.bundle.views["latent0_ends"].shape == (8, 2, 8, 8, 1)
