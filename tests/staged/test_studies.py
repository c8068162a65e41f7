"""The default for images, and the falling beta, as a user meets them."""

import numpy as np
import pandas as pd
import pytest
import yaml

import pythae_bf as bf
from pythae_bf.config.resolution import resolve
from pythae_bf.config.schema import StudyConfig
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.errors import StudyWarning
from pythae_bf.recovery.benchmark import matched_correlation

ALONE = {"seeds": 1, "jobs": 1}


def dim_spots(rows):
    """A round spot, whose x and y are equally strong, in a hundredth of the range."""
    rng = np.random.default_rng(0)
    places = rng.uniform(5, 11, (rows, 2))
    x, y = places.T[:, :, None, None]
    spots = np.exp(-((np.arange(18) - x) ** 2 + (np.arange(16)[:, None] - y) ** 2) / 10)
    return (0.01 * (spots + rng.normal(1, 0.02, spots.shape))).astype(np.float32), places


def resolved(images, **sections):
    return resolve(StudyConfig(**sections), prepare(read(images, DataOptions()), DataOptions()))


def test_the_default_counts_and_separates_two_equal_factors_and_draws_them():
    images, places = dim_spots(640)
    trained = bf.train(images, training={"num_epochs": 70}, network={"hidden": [48, 48]}, **ALONE)
    scores = trained.encode(images)
    assert (scores.std() > 0).tolist() == [True] * 2 + [False] * 8
    assert matched_correlation(places, scores.to_numpy()) > 0.98
    errors = np.reshape(trained.decode(scores), images.shape) - images
    assert errors.var() < 0.1 * images.var(axis=0).mean()


def marked_spots(rows):
    """`dim_spots`, with one of three corners lit."""
    (images, places), kinds = dim_spots(rows), np.arange(rows) % 3
    for kind, corner in enumerate([np.s_[:3, :3], np.s_[-3:, :3], np.s_[:3, -3:]]):
        images[(kinds == kind, *corner)] += 0.01
    return images, places, kinds


@pytest.mark.parametrize("told", [False, True])
def test_a_kind_of_image_gets_a_discrete_latent_unless_it_is_a_condition(told):
    images, places, kinds = marked_spots(300)
    np.savez("spots.npz", images=images, kind=np.array([*"abc"])[kinds])
    settings = {"training": {"num_epochs": 45}, "network": {"hidden": [32, 32]}, **ALONE}
    trained = bf.train("spots.npz", data={"conditions": ["kind"] * told}, **settings)
    assert trained.config["model"]["name"] == "StagedVAE"
    scores = trained.encode("spots.npz")
    counts = scores.nunique()
    assert sorted(counts[counts > 1].clip(upper=9)) == [3] * (not told) + [9, 9]
    assert all(
        scores[name].groupby(kinds).nunique().max() == 1 for name in counts.index[counts == 3]
    )
    both = np.column_stack([scores.loc[:, counts > 9], np.ones(len(kinds))])
    assert np.linalg.lstsq(both, places)[1].max() < 0.15 * len(places) * places.var()


@pytest.mark.parametrize("spread", [0, 0.1])
def test_blank_images_and_pure_noise_give_no_latent(spread):
    images = np.random.default_rng(0).normal(0.5, spread, (160, 3, 9, 7))
    trained = bf.train(images, training={"num_epochs": 12}, **ALONE)
    assert not trained.encode(images).to_numpy().any()


@pytest.mark.parametrize(
    "sections",
    [
        {"model": {"beta": 4}},
        {"model": {"reconstruction_loss": "bce"}},
        {"network": {"name": "conv"}},
    ],
)
def test_options_that_the_default_lacks_get_bfvae_and_a_warning(sections):
    with pytest.warns(StudyWarning, match="StagedVAE, the default for images, so BfVAE"):
        assert resolved(dim_spots(20)[0], **sections).spec.name == "BfVAE"


def test_any_model_s_further_weight_falls_from_the_largest_variance_to_nothing(tmp_path):
    table = np.random.default_rng(0).normal(size=(64, 3)) * [4, 2, 1]
    model, data = (
        {"name": "GCVAE", "falling_beta": "auto"},
        {"standardize": False, "test_fraction": 0},
    )
    trained = bf.train(
        table, tmp_path / "run", model=model, data=data, training={"num_epochs": 5}, **ALONE
    )
    largest = np.linalg.eigvalsh(np.cov(table.T, bias=True))[-1]
    assert trained.config["model"]["falling_beta"][0] == pytest.approx(largest, rel=0.05)
    weights = pd.read_csv(tmp_path / "run/seeds/0/history.csv")["falling_kl_weight"]
    assert (np.diff(weights) < 0).all() and weights.iloc[-1] == 0


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_a_capacity_that_is_met_with_no_information_is_called_a_collapse():
    options = {
        "model": {"name": "BfVAE", "beta": 1e4, "C": 5, "gamma": 0},
        "network": {"name": "mlp", "hidden": [8]},
    }
    images = np.random.default_rng(0).random((80, 1, 4, 4)) * 0.5 + 0.25
    with pytest.warns(StudyWarning, match=r"collapsed.*Divide model\.beta"):
        bf.run(
            images,
            training={"num_epochs": 20, "learning_rate": 0.02},
            evaluators=["fvh_lt"],
            **options,
            **ALONE,
        )


def test_a_folder_from_before_this_default_goes_on_with_bfvae(tmp_path):
    images, folder = dim_spots(20)[0], tmp_path / "run"
    brief = {"training": {"num_epochs": 1}, "jobs": 1}
    bf.train(images, folder, model="BfVAE", seeds=1, **brief)
    stored = yaml.safe_load((folder / "config.yaml").read_text("utf-8"))
    for option in ("pages", "stretch", "signals"):
        del stored["data"][option]
    del stored["model"]["falling_beta"]
    (folder / "config.yaml").write_text(yaml.safe_dump(stored, sort_keys=False), "utf-8")
    for seeds in (2, 3):
        trained = bf.train(images, folder, config=folder / "config.yaml", seeds=seeds, jobs=1)
        assert trained.config["model"]["name"] == "BfVAE"
        assert trained.config["data"]["pages"] is False
