"""Real files, against their published sizes and against pandas told how to read them."""

import numpy as np
import pandas as pd
import pytest

from pythae_bf.data.named.sprites import draw
from pythae_bf.errors import DataError
from tests.data.helpers import load, prepared, warned


def test_air_quality_loses_its_code_and_matches_pandas(shared):
    path = shared / "data/tables/AirQualityUCI.csv"
    dataset = load(path)
    assert warned(dataset, "read as missing-value codes: -200")
    expected = pd.read_csv(path, sep=";", decimal=",").iloc[:9357, 2:15].replace(-200, np.nan)
    assert dataset.features == tuple(expected)
    np.testing.assert_allclose(dataset.values, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("tables/winequality-white.csv", (4898, 12)),
        ("tables/FIFA 2018 Statistics.csv", (128, 19)),
        ("tables/spi_big5.csv", (4000, 70)),
        ("wide/Khan_xtrain.csv", (63, 2308)),
        ("wide/10x_pbmc68k_reduced.h5ad", (700, 765)),
        ("images/dsprites_frames.npz", (320, 1, 64, 64)),
        ("images/cifar10_2000.tar.gz", (2000, 3, 32, 32)),
        ("images/mnist/t10k-images-idx3-ubyte.gz", (10000, 1, 28, 28)),
    ],
)
def test_a_public_file_needs_no_options_and_gives_no_false_warning(shared, name, shape):
    dataset = load(shared / "data" / name)
    assert dataset.values.shape == shape
    # FIFA's attempts are those on target, off target and blocked.
    assert ["is a total" in warning for warning in dataset.warnings] == [True] * ("FIFA" in name)


@pytest.mark.parametrize("name", ["tables/spi_big5_key.csv", "wide/Khan_ytrain.csv"])
def test_a_key_or_label_file_has_nothing_to_model(shared, name):
    with pytest.raises(DataError, match="nothing to model"):
        prepared(shared / "data" / name)


def test_fifa_is_split_by_match(shared):
    found = prepared("fifa", options={"folder": str(shared / "data/tables")}, group="match")
    assert np.bincount(found.dataset.groups).tolist() == [2] * 64
    np.testing.assert_array_equal(found.split[0::2], found.split[1::2])


def test_real_dsprites_frames_have_close_twins_among_our_sprites(shared):
    frames = np.load(shared / "data/images/dsprites_frames.npz")["imgs"][::16]
    forms = np.array([*np.ndindex(3, 6, 40)])
    angle, size = 2 * np.pi * forms[:, 2] / 39, 0.5 + forms[:, 1] / 10
    lift = 2 * size[:, None] * np.column_stack([np.sin(angle), np.cos(angle)])
    for frame in frames:
        y, x = (round((axis.mean() - 15.5) * 31 / 32) for axis in np.nonzero(frame))
        # A heart's centre of mass is up to two pixels from its position.
        moves = np.where(forms[:, :1] == 2, np.rint(lift), 0)
        ours = draw(np.column_stack([forms, np.clip(moves + np.array([x, y]), 0, 31)]))
        overlap = (ours & frame).sum(axis=(1, 2, 3)) / (ours | frame).sum(axis=(1, 2, 3))
        assert overlap.max() > 0.85
