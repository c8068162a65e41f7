"""What the default gets right with no options: order, skew, ties, totals, cases and weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.datasets import load_wine

import pythae_bf as bf
from pythae_bf.data import DataOptions, read
from pythae_bf.errors import ConfigError, DataError, StudyWarning
from tests.additive.test_initialization import blocks
from tests.additive.test_real_tables import QUICK, recovered

pytestmark = [
    pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning"),
    pytest.mark.usefixtures("blank_report"),
]


def named(x):
    return pd.DataFrame(x).add_prefix("v")


def test_the_order_of_the_rows_changes_nothing():
    table = load_wine(as_frame=True).data  # sorted by a class that it does not hold
    order = np.random.default_rng(0).permutation(len(table))
    first, second = (bf.run(t.reset_index(drop=True), **QUICK) for t in (table, table.iloc[order]))
    assert first.factors["verdict"].tolist() == second.factors["verdict"].tolist()
    assert "solid" in first.factors["verdict"].tolist()
    np.testing.assert_allclose(first.loadings, second.loadings, atol=1e-3)
    np.testing.assert_allclose(first.latents["z1"].iloc[order], second.latents["z1"], atol=1e-2)


def test_a_common_trend_is_a_factor_that_is_said_to_follow_the_order():
    x = np.linspace(-2, 2, 300)[:, None] + 0.5 * np.random.default_rng(0).normal(size=(300, 8))
    with pytest.warns(StudyWarning, match="z1 follow the order of the rows"):
        assert bf.run(x, **QUICK).informative == [0]


def test_scores_loadings_correlations_and_intervals_are_of_one_model():
    x, _ = blocks(2000, 2, 5, noise=1, correlation=0.5)
    study = bf.run(x, **QUICK)
    loadings, together = study.loadings.to_numpy()[:2], study.results.latent_correlations[:2, :2]
    np.testing.assert_allclose(loadings.max(axis=0), 0.5**0.5, atol=0.06)
    implied = loadings.T @ together @ loadings
    np.testing.assert_allclose(study.results.psychometrics.communalities, implied.diagonal())
    assert study.factors["explained"].sum() == pytest.approx(implied.diagonal().mean())
    (pair,) = study.correlation_intervals.itertuples()
    assert pair.low < 0.5 < pair.high and pair.estimate == pytest.approx(together[0, 1])
    np.fill_diagonal(implied, 1)
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    thurstone = standard @ np.linalg.solve(implied, loadings.T @ together)
    np.testing.assert_allclose(study.latents.iloc[:, :2], thurstone, atol=0.06)


def test_a_loading_near_1_is_not_shrunk():
    rng, pattern = np.random.default_rng(0), np.array([0.995, 0.6, 0.55, 0.5, 0.5])
    x = rng.normal(size=(1000, 1)) * pattern + rng.normal(size=(1000, 5)) * (1 - pattern**2) ** 0.5
    np.testing.assert_allclose(bf.run(x, **QUICK).loadings.iloc[0], pattern, atol=0.05)


def test_skewed_columns_are_logged_and_come_back_in_their_own_units(tmp_path):
    x, z = blocks(500, 1, 10, noise=0.7)
    table = named(1e-3 * np.exp(1.2 * x))
    bf.run(table, tmp_path, **QUICK)
    study = bf.load(tmp_path)
    assert study.informative == [0] and recovered(study, z) > 0.96
    assert "log(1 + x / c)" in study.methods()
    scores = study.encode(table)
    np.testing.assert_allclose(scores["z1"], study.latents["z1"], atol=1e-4)
    np.testing.assert_allclose(np.log(1e3 * study.decode(scores)).mean(), 0, atol=0.25)
    assert np.isfinite(study.encode(-table[:2])).all(axis=None)


def test_the_features_of_a_skewed_factor_keep_their_straight_lines():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(300, 2)) @ rng.uniform(0.2, 1, (2, 10))
    fitted = bf.run(x + rng.normal(1, 0.02, x.shape), **QUICK)
    assert "log(1 + x / c)" not in fitted.methods()


def test_the_density_of_logged_columns_is_in_their_own_units():
    x = blocks(2000, 1, 4, noise=1)[0]
    plain, logged = (bf.LatentFactors(1, random_state=0).fit(t).score(t) for t in (x, np.exp(x)))
    assert logged == pytest.approx(plain - x.sum(axis=1).mean(), abs=0.1)


@pytest.mark.parametrize("kept", [slice(None), slice(-1)], ids=["whole", "a part left out"])
@pytest.mark.parametrize("strength", [0, 0.6])
def test_shares_have_just_the_factors_of_their_parts(strength, kept):
    rng = np.random.default_rng(0)
    z, logs = rng.normal(size=(400, 2)), rng.normal(np.r_[2.5, np.zeros(12)], 0.4, (400, 13))
    logs[:, 1:9] += strength * z.repeat(4, axis=1)
    shares = 100 * np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    study = bf.run(shares[:, kept].round(3), **QUICK)
    assert len(study.informative) == 2 * bool(strength)
    assert not strength or recovered(study, z) > 0.85


def test_ratios_products_and_rounded_means_are_ties_and_no_factor():
    rng = np.random.default_rng(0)
    table = named(rng.normal(50, 8, (400, 6)).round(2))
    table = table.assign(bmi=table.v0 / (table.v1 / 40) ** 2, area=table.v2 * table.v3).round(2)
    items = pd.DataFrame(rng.integers(1, 6, (400, 5))).add_prefix("q")
    table = table.join(items).assign(scale=items.mean(axis=1).round())
    data = read(table, DataOptions())
    found = {data.features[tie.derived]: len(tie.features) for tie in data.design.ties}
    assert found == {"bmi": 3, "area": 3, "scale": 6}
    assert bf.run(table, **QUICK).informative == []


def test_the_total_of_counts_on_like_scales_is_a_trait():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 1))
    x = rng.poisson(np.exp(0.6 * z + rng.uniform(0.7, 1.6, 35)))
    study = bf.run(x, **QUICK)
    assert study.informative == [0] and recovered(study, z) > 0.95
    assert bf.run(x, data={"depth": True}, **QUICK).informative == []


def test_a_row_that_is_extreme_on_all_of_one_factor_is_a_case_and_a_lone_cell_is_not():
    x = blocks(300, 3, 4)[0]
    x[:3, :4] += 25
    x[10, 0] = 90
    study = bf.run(x, **QUICK)
    scores = study.latents[study.loadings["x2"].abs().idxmax()]
    assert sorted(scores.to_numpy().argsort()[-3:]) == [0, 1, 2]
    assert np.flatnonzero(study.latents["set_aside"]).tolist() == [10]


def test_highly_correlated_factors_are_a_general_one_with_its_parts():
    x, z = blocks(3000, 3, 5, noise=0.5, correlation=0.85)
    study = bf.run(x, **QUICK)
    general = study.results.psychometrics.general
    assert general.latent == "z1" and len(study.informative) == 4
    np.testing.assert_allclose(general.loadings, (0.85 / 1.25) ** 0.5, atol=0.04)
    omega = 15**2 * 0.85 / (15**2 * 0.85 + 3 * 5**2 * 0.15 + 15 * 0.25)
    assert general.omega_hierarchical == pytest.approx(omega, abs=0.02)
    assert spearmanr(study.latents["z1"], z.mean(axis=1))[0] > 0.97


@pytest.fixture
def sample():
    """A population whose loadings are 0.8, of which rows with a middling trait are oversampled."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=8000)
    chance = np.where(np.abs(z) < 0.7, 1, 0.15)
    drawn = rng.random(len(z)) < chance
    return named(0.8 * z[:, None] + 0.6 * rng.normal(size=(len(z), 6))).assign(w8=1 / chance)[drawn]


def test_weights_give_the_loadings_of_the_population(sample):
    weighted = bf.run(sample, data={"weights": "w8"}, **QUICK)
    assert "w8" not in weighted.features and "weighted by 'w8'" in weighted.methods()
    assert weighted.loadings.iloc[0].mean() == pytest.approx(0.8, abs=0.02)
    assert bf.run(sample, exclude="w8", **QUICK).loadings.iloc[0].mean() < 0.72


def test_weights_that_cannot_be_followed_are_refused(sample):
    with pytest.raises(ConfigError, match="BfVAE cannot use sampling weights"):
        bf.train(sample, data={"weights": "w8"}, model="BfVAE")
    with pytest.raises(DataError, match="expected a weight of 0 or more"):
        read(sample.assign(w8=-sample["w8"]), DataOptions(weights="w8"))


@pytest.mark.parametrize(
    ("columns", "left"),
    [(["SurveyWeight"], []), (["pw", "fpc"], []), (["weight"], ["weight"]), (["PW"], ["PW"])],
)
def test_an_evident_weight_is_no_feature_and_a_body_weight_is_one(sample, columns, left):
    table = sample.assign(**dict.fromkeys(columns, sample["w8"])).drop(columns="w8")
    assert list(read(table, DataOptions()).features[6:]) == left


def test_a_correlation_matrix_gives_its_factors_and_no_scores(tmp_path):
    pattern = np.kron(np.eye(2), [[0.8], [0.7], [0.6], [0.5]])
    matrix = pattern @ np.array([[1, 0.3], [0.3, 1]]) @ pattern.T
    np.fill_diagonal(matrix, 1)
    pd.DataFrame(matrix, [*"abcdefgh"], [*"abcdefgh"]).to_csv(path := tmp_path / "r.csv")
    bf.run(path, tmp_path / "run", data={"observations": 500}, **QUICK)
    study = bf.load(tmp_path / "run")
    np.testing.assert_allclose(study.loadings[:2].max(), pattern.max(axis=1), atol=0.02)
    assert study.latents.empty and study.loading_intervals is not None
    with pytest.raises(DataError, match="need more than 8 observations"):
        read(path, DataOptions(observations=8))


@pytest.mark.parametrize("model", ["BfCVAE", "ControlVAE", "DIPVAE", "IVAE", "AdaGVAE", "QLAE"])
def test_each_published_model_says_whom_to_cite(model):
    spec = bf.registry.lookup("model", model).item
    assert " et al., 20" in bf.registry.capabilities_of(spec).citation
