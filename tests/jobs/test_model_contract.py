"""The model contract in a whole study: types, gaps, generated rows, pairs and labels."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.api import LatentModel, Posterior, Rows
from pythae_bf.errors import ConfigError, PluginError, StudyWarning
from pythae_bf.models import BaseVAE, BaseVAEConfig, Groups, Term
from tests.study.tiny import run_tiny, tiny, two_factors

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
QUICK = {"seeds": 1, "reference": {"runs": 0}, "evaluators": ["fvh_lt"], "jobs": 1}


def correlated(rows=1000, correlation=0.6):
    """Two factors with five features each, and the factors."""
    rng = np.random.default_rng(0)
    z = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], rows)
    x = z.repeat(5, axis=1) + 0.3 * rng.normal(size=(rows, 10))
    return pd.DataFrame(x, columns=[f"{block}{j}" for block in "ab" for j in range(5)]), z


def between_blocks(table):
    return table.filter(like="a").mean(axis=1).corr(table.filter(like="b").mean(axis=1))


@pytest.fixture(scope="module")
def default_study():
    return bf.run(correlated(correlation=-0.6)[0], **QUICK)


def test_generated_rows_keep_the_correlation_between_factors(default_study):
    expected = between_blocks(correlated(correlation=-0.6)[0])
    assert between_blocks(default_study.generate(5000)) == pytest.approx(expected, abs=0.05)


def test_generated_rows_with_noise_have_the_datas_covariances(default_study):
    table = correlated(correlation=-0.6)[0]
    np.testing.assert_allclose(
        default_study.generate(5000, noise=True).cov(), table.cov(), atol=0.12
    )


def slope_from_one_feature(study, table):
    """Of a factor's scores from one of its five features, on those from all five."""
    whole, gappy = (
        study.encode(table),
        study.encode(table.assign(a1=None, a2=None, a3=None, a4=None)),
    )
    name = whole.corrwith(table["a0"].set_axis(whole.index)).abs().iloc[study.informative].idxmax()
    return np.polyfit(whole[name], gappy[name], 1)[0]


def test_the_default_scores_a_row_from_the_one_feature_that_it_has(default_study):
    # One feature's reliability is 1 / 1.09. Reading the gaps as means would give about a fifth.
    table = correlated(correlation=-0.6)[0]
    assert slope_from_one_feature(default_study, table) == pytest.approx(0.93, abs=0.06)


@pytest.mark.parametrize("name", ["BfVAE", "BetaVAE"])
def test_so_does_a_model_whose_encoder_needs_whole_rows(name):
    table = correlated(300, correlation=0)[0].iloc[:, :5]
    model = {
        "name": name,
        "latent_dim": 1,
        "beta": 0.09,
        **({"gamma": 0} if name == "BfVAE" else {}),
    }
    study = run_tiny(
        table, model=model, network={"hidden": []}, training={"num_epochs": 60}, seeds=1
    )
    assert 0.8 < slope_from_one_feature(study, table) < 1.1


class Linear(LatentModel):
    """Probabilistic PCA with unit noise. `gain` stands for an encoder that expects gaps."""

    def __init__(self, weight, gain=1.0):
        self.weight, self.gain = self.tensor(weight), gain
        self.latent_dim, self.input_shape = len(weight), weight.shape[1:]

    def encode(self, x, conditions=None):
        precision = self.weight @ self.weight.T + torch.eye(self.latent_dim)
        return Posterior(self.gain * x @ self.weight.T @ precision.inverse())

    def decode(self, z, conditions=None):
        return z @ self.weight


@given(st.integers(0, 1000))
def test_with_gaps_a_linear_model_nears_its_exact_posterior_and_whole_rows_stay(seed):
    rng = np.random.default_rng(seed)
    weight = np.kron(np.eye(2), np.ones(6)) * rng.uniform(0.7, 1.5, 12)
    observed = rng.random((40, 12)) < 0.6
    observed[0] = True
    x = (rng.normal(size=(40, 2)) @ weight + 0.3 * rng.normal(size=(40, 12))) * observed
    exact = [
        np.linalg.solve(weight * seen @ weight.T + np.eye(2), weight @ row)
        for row, seen in zip(x, observed, strict=True)
    ]
    found = Linear(weight).codes(Rows.from_array(x, observed=observed)).mean
    np.testing.assert_allclose(found, exact, atol=0.05)
    np.testing.assert_allclose(found[0], exact[0], atol=1e-5)


def test_an_encoder_that_makes_up_for_gaps_by_itself_is_not_pushed_too_far():
    z = np.linspace(-2, 2, 9)[:, None]
    observed = np.tile(np.arange(8) < 4, (9, 1))
    model = Linear(np.full((1, 8), 3.0), gain=2.0)
    found = model.codes(Rows.from_array(3 * z * observed, observed=observed)).mean
    np.testing.assert_allclose(found, z, rtol=0.02)


def typed_table(rows=200):
    rng, z = np.random.default_rng(0), two_factors(rows)["a1"].to_numpy()
    table = pd.DataFrame(
        {
            "answer": np.digitize(z + rng.normal(0, 0.3, rows), [-1, 0, 1]) + 1,
            "sick": (z + rng.normal(0, 0.3, rows) > 0).astype(int),
            "visits": rng.poisson(np.exp(1 + z / 2)),
            "ward": np.where(z > 0.5, "icu", rng.choice(["east", "west"], rows)),
            "weight": 70 + 10 * z,
        }
    )
    return table.mask(rng.random(table.shape) < 0.05)


TYPES = {"answer": "ordinal", "sick": "binary", "visits": "count", "ward": "categorical"}


@pytest.mark.usefixtures("blank_report")
@pytest.mark.parametrize("name", ["BfVAE", "GCVAE", "DIPVAE"])
def test_a_mixed_table_decodes_to_expected_values_in_its_own_units(name, tmp_path):
    table = typed_table()
    config = {"data": {"types": TYPES}, "model": {"name": name}, "seeds": 1}
    bf.run(table, tmp_path, config=tiny(**config, training={"num_epochs": 30}), jobs=1)
    study = bf.load(tmp_path)
    decoded, drawn = study.decode(study.encode(table)), study.generate(300, noise=True)
    for column in ("answer", "sick", "visits", "weight"):
        assert decoded[column].mean() == pytest.approx(table[column].mean(), rel=0.15)
        assert decoded[column].set_axis(table.index).corr(table[column]) > 0.5
    assert decoded["sick"].between(0, 1).all() and decoded["answer"].between(1, 4).all()
    np.testing.assert_allclose(decoded.filter(like="ward").sum(axis=1), 1, atol=1e-4)
    assert {*drawn["answer"]} == {1, 2, 3, 4} and (drawn["visits"] % 1 == 0).all()
    assert (
        "The likelihood of 'visits' is negative binomial, with no size factor."
        in study.results.model.notes
    )


def test_stacked_seeds_learn_typed_columns_as_lone_ones_do():
    config = {"data": {"types": TYPES}, "model": {"name": "DIPVAE"}, "training": {"num_epochs": 3}}
    alone, stacked = (
        bf.train(typed_table(), config=config, seeds=2, jobs=1, stack=size).histories["1"]
        for size in (1, 2)
    )
    pd.testing.assert_frame_equal(alone, stacked, rtol=1e-3)


def test_a_model_that_cannot_use_the_types_says_so():
    with pytest.warns(StudyWarning, match="ignores data.types and treats every column as"):
        bf.train(
            typed_table(),
            data={"types": TYPES},
            model="BetaVAE",
            seeds=1,
            training={"num_epochs": 1},
        )


def test_a_likelihood_is_checked_before_the_data_is_read():
    with pytest.raises(ConfigError, match=r"model\.likelihood.*Did you mean 'poisson'"):
        bf.run("absent.csv", model={"name": "BfVAE", "likelihood": "poison"})


class Paired(BaseVAE):
    takes_labels = True

    def batch_sampler(self, rows):
        return Groups(rows)

    def loss_terms(self, step):
        first, second = step.batch.grouped(step.batch.labels[:, 0]).unbind(dim=1)
        return {**super().loss_terms(step), "apart": Term((first - second).abs(), 0.0)}


def test_a_model_gets_pairs_from_the_group_column_and_its_labels(fresh_registry):
    bf.register(Paired, BaseVAEConfig)
    table = two_factors().assign(person=np.arange(120) // 3, age=np.arange(120) // 3 % 7 + 20.5)
    data = {"group": "person", "labels": ["age"]}
    study = bf.run(table, config=tiny(data=data, model="Paired", reference={"runs": 1}), jobs=1)
    assert study.features == list(two_factors())
    assert not study.histories["0"][["apart", "test_apart"]].to_numpy().any()
    with pytest.raises(ConfigError, match="learns from labels"):
        run_tiny(table, model="Paired")
    with pytest.raises(ConfigError, match="takes no labels"):
        bf.run(table, config=tiny(data=data))


def test_a_posterior_that_passes_no_gradient_is_refused(fresh_registry):
    class Coins(BaseVAE):
        def posterior(self, batch):
            return torch.distributions.Bernoulli(logits=self.encoder(batch.x).embedding)

    bf.register(Coins, BaseVAEConfig)
    with pytest.raises(PluginError, match="No gradient passes through a draw from a Bernoulli"):
        run_tiny(two_factors(), model="Coins")


@pytest.mark.parametrize("given", ["logits", "probs"])
def test_a_sigmoid_decoder_is_refused_where_a_models_likelihood_takes_logits(given, fresh_registry):
    class Pixels(BaseVAE):
        def likelihood(self, output, batch):
            return torch.distributions.Bernoulli(**{given: output})

    bf.register(Pixels, BaseVAEConfig)
    images = (np.random.default_rng(0).random((20, 1, 8, 8)) > 0.8).astype(np.float32)
    options = {"model": "Pixels", "seeds": 1, "jobs": 1, "training": {"num_epochs": 1}}
    if given == "logits":
        with pytest.raises(ConfigError, match=r"network\.output.*linear"):
            bf.train(images, **options)
    else:
        assert bf.train(images, **options).generate(5).mean() == pytest.approx(0.2, abs=0.1)
