"""What each kind of path stands for."""

import pytest

from pythae_bf.checkpoints import find_checkpoints
from pythae_bf.errors import CheckpointError


def model_folder(folder):
    folder.mkdir(parents=True)
    for name in ("model.pt", "model_config.json"):
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    "path", ["training/final_model", "training/final_model/model.pt", "training", "."]
)
def test_a_final_model_is_found_from_any_of_its_usual_paths(path, tmp_path):
    final = model_folder(tmp_path / "training" / "final_model")
    model_folder(tmp_path / "training" / "checkpoint_epoch_1")
    assert find_checkpoints(str(tmp_path / path)) == [final]


def test_several_trainings_are_listed_and_not_guessed_between(tmp_path):
    for name in ("monday", "tuesday"):
        model_folder(tmp_path / name / "final_model")
    with pytest.raises(CheckpointError, match=r"monday.final_model, .*tuesday.final_model"):
        find_checkpoints(tmp_path)


def test_an_interrupted_training_gives_its_last_whole_epoch_and_says_so(tmp_path):
    for epoch in (3, 10):
        model_folder(tmp_path / "VAE_training" / f"checkpoint_epoch_{epoch}")
    (tmp_path / "VAE_training" / "checkpoint_epoch_11").mkdir()
    for path in (tmp_path, tmp_path / "VAE_training"):
        with pytest.warns(UserWarning, match="did not finish.*checkpoint_epoch_10"):
            assert find_checkpoints(path) == [tmp_path / "VAE_training" / "checkpoint_epoch_10"]


@pytest.mark.parametrize(
    ("path", "message"),
    [("absent", "no such file"), (".", "holds no checkpoint"), ("best.pt", "not part of")],
)
def test_a_wrong_path_is_explained(path, message, tmp_path):
    (tmp_path / "best.pt").touch()
    with pytest.raises(CheckpointError, match=f"{message}.*Pass a Pythae model folder"):
        find_checkpoints(tmp_path / path)


def test_the_folder_that_rotate_writes_for_several_models_stands_for_all(tmp_path):
    rotated = [model_folder(tmp_path / name) for name in ("first", "second")]
    (tmp_path / "rotation.txt").touch()
    assert find_checkpoints(tmp_path) == rotated


def test_the_trainings_in_several_output_folders_are_listed(tmp_path):
    for name in ("small", "large"):
        model_folder(tmp_path / name / "VAE_training" / "final_model")
    with pytest.raises(CheckpointError, match=r"large.VAE_training.final_model, .*small"):
        find_checkpoints(tmp_path)
