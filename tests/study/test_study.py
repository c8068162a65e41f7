"""What a user does with a study: loading, encoding, decoding and generating."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.errors import DataError, FolderError
from tests.study.tiny import run_tiny, two_factors


def test_a_moved_folder_loads_whole(study, table, tmp_path):
    loaded = bf.load(shutil.copytree(study.folder, tmp_path / "moved"))
    assert loaded.results.model_dump_json() == study.results.model_dump_json()
    pd.testing.assert_frame_equal(loaded.latents, study.latents)
    pd.testing.assert_frame_equal(
        loaded.evaluators["fvh_lt"].matrix, study.evaluators["fvh_lt"].matrix
    )
    assert loaded.latents.index[1] == "+row1"
    assert loaded.summary() == study.summary()
    np.testing.assert_allclose(loaded.encode(table), study.latents.iloc[:, :3], atol=1e-5)


@pytest.mark.parametrize("name", ["results.json", "run.json"])
def test_a_folder_from_a_later_release_asks_for_an_upgrade(study, tmp_path, name):
    path = shutil.copytree(study.folder, tmp_path / "copy") / name
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(FolderError, match="newer"):
        bf.load(path.parent)


def test_encoding_matches_columns_by_name(study, table):
    scores = study.encode(table.iloc[:5, ::-1].assign(extra=1.5))
    np.testing.assert_allclose(scores, study.latents.iloc[:5, :3], atol=1e-5)
    with pytest.raises(DataError, match="a2"):
        study.encode(table.drop(columns="a2"))


def test_decoding_returns_to_the_units_of_the_data(study, table):
    decoded = study.decode(study.latents).reset_index(drop=True)
    assert (((decoded - table) / table.std()).pow(2).mean() < 0.15).all()
    with pytest.raises(DataError, match=r"\(rows, 3\)"):
        study.decode(np.zeros((2, 5)))


def test_rows_are_generated_for_a_chosen_condition():
    table = two_factors(200).assign(site=["north", "south"] * 100)
    table.loc[table["site"] == "south", "b2"] += 10
    trained = run_tiny(
        job=lambda _, **rest: bf.train(table, data={"conditions": ["site"]}, **rest),
        model={"name": "BfCVAE", "gamma": 0},
        training={"num_epochs": 30},
        seeds=1,
    )
    north, south = (
        trained.generate(200, {"site": site})["b2"].mean() for site in ("north", "south")
    )
    assert south - north == pytest.approx(10, abs=2)
