"""The additive VAE and its network."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch import distributions

import pythae_bf as bf
from pythae_bf import registry
from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters import adapt
from pythae_bf.api import DataShape, Rows
from pythae_bf.config.model_options import check_training_options
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.models import AdditiveVAE, AdditiveVAEConfig
from pythae_bf.models.additive_vae.config import additive_defaults
from pythae_bf.models.additive_vae.model import covariance_root
from pythae_bf.models.additive_vae.networks import Basis
from pythae_bf.nn import AdditiveNetwork, MLPNetwork
from pythae_bf.recovery.benchmark import matched_correlation
from pythae_bf.trainers.fit import Fit, fit
from pythae_bf.trainers.recipe import Recipe
from tests.additive.test_initialization import blocks

QUICK = {"jobs": 1, "seeds": 2, "reference": {"runs": 1}, "evaluators": ["fvh_lt"]}


def started(x, observed=None, **options):
    with private_rng(0):
        model = AdditiveVAE(AdditiveVAEConfig(input_dim=x.shape[1:], latent_dim=5, **options))
        model.initialize(Rows.from_array(x, observed=observed))
    return model.eval()


@pytest.fixture
def table():
    return torch.tensor(blocks(300, 2, 4, correlation=0.4)[0]).float()


def test_the_basis_is_orthonormal_under_the_prior():
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    terms = np.column_stack([np.ones(80), Basis()(torch.tensor(nodes).float())])
    np.testing.assert_allclose(terms.T * weights / weights.sum() @ terms, np.eye(8), atol=0.02)


@pytest.mark.parametrize("kept", [np.arange(8), np.array([1, 2, 6])])
def test_the_encoder_gives_the_gaussian_posterior_of_the_observed_cells(table, kept):
    observed = np.random.default_rng(0).random(table.shape) > 0.1
    model = started(np.where(observed, table, 0), observed)
    decoder = model.decoder.requires_grad_(False)
    decoder.weight[:, 1:] = 0
    x = torch.zeros(20, 8)
    x[:, kept] = table[:20, kept]

    lines, prior = decoder.weight[:, 0, kept], decoder.prior_cholesky() @ decoder.prior_cholesky().T
    covariance = lines.T @ prior @ lines + decoder.noise()[kept].diag()
    scaled = ((x - decoder.centre) / decoder.scale)[:, kept]
    expected = scaled @ covariance.inverse() @ lines.T @ prior
    np.testing.assert_allclose(model.embed(x)[:, :2], expected, atol=1e-3)


def test_the_correlated_normal_is_torchs():
    half, mean = torch.randn(4, 3, 5), torch.randn(4, 3)
    theirs = distributions.MultivariateNormal(mean, precision_matrix=half @ half.mT)
    ours = distributions.MultivariateNormal(mean, scale_tril=covariance_root(half @ half.mT))
    torch.testing.assert_close(ours.variance, theirs.variance)
    torch.testing.assert_close(ours.log_prob(-mean), theirs.log_prob(-mean))
    assert ours.expand((2, 4)).sample().shape == (2, 4, 3)


def test_the_kl_term_is_that_from_the_correlated_prior(table):
    model = started(table.numpy())
    posterior = model.encoder(table)
    sd = (posterior.log_covariance[:, :2] / 2).exp()
    q = distributions.MultivariateNormal(posterior.embedding[:, :2], scale_tril=sd.diag_embed())
    p = distributions.MultivariateNormal(torch.zeros(2), scale_tril=model.decoder.prior_cholesky())
    expected = distributions.kl_divergence(q, p).mean().item()
    assert model({"data": table}).terms["kl"].value.item() == pytest.approx(expected, rel=1e-4)


def test_unused_latents_hold_the_prior_and_change_nothing(table):
    model = started(table.numpy())
    posterior = model.encoder(table)
    assert not posterior.embedding[:, 2:].any()
    assert not posterior.log_covariance[:, 2:].any()
    moved = posterior.embedding + torch.tensor([0, 0, 3, -2, 1])
    assert torch.equal(model.decode(moved), model.decode(posterior.embedding))


def test_the_fit_does_not_depend_on_the_units_of_the_features(table):
    units = torch.logspace(-2, 2, 8)
    other = table * units + 5
    found = (started(other.numpy()).reconstruct(other) - 5) / units
    np.testing.assert_allclose(
        found.detach(), started(table.numpy()).reconstruct(table).detach(), atol=0.01
    )


def test_a_saved_model_loads_with_its_number_of_factors(table, tmp_path):
    model = started(table.numpy())
    model.save(tmp_path)
    loaded = AdditiveVAE.load_from_folder(tmp_path)
    assert loaded.encoder.generator is loaded.decoder
    assert torch.equal(loaded.reconstruct(table), model.reconstruct(table))


def test_an_interrupted_training_resumes_to_the_same_weights(table, tmp_path):
    spec, rows = registry.lookup("model", "AdditiveVAE").item, Rows.from_array(table)
    training = check_training_options(spec, {"num_epochs": 2, "learning_rate": 0.02})
    recipe = Recipe.of(spec, {"latent_dim": 5}, AdditiveNetwork(), training)

    def stop(epoch, epochs):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(recipe, Fit(rows, None, 0, tmp_path / "stopped", on_epoch=stop))
    for name in ("stopped", "whole"):
        fit(recipe, Fit(rows, None, 0, tmp_path / name))
    resumed, whole = (AdditiveVAE.load_from_folder(tmp_path / n) for n in ("stopped", "whole"))
    assert torch.equal(resumed.decoder.weight, whole.decoder.weight)


def test_the_linear_head_reproduces_the_decoder(table):
    view = adapt(started(3 * table.numpy() + 1), (8,))
    z, head = torch.linspace(-4, 4, 20).reshape(4, 5), view.linear_head()
    decoded = head.hidden(z, None) @ head.weight.T + head.bias
    np.testing.assert_allclose(decoded, view.decode(z), atol=1e-4)


def test_another_network_is_refused_with_the_cure():
    network, config = MLPNetwork(), AdditiveVAEConfig(input_dim=(4,), latent_dim=2)
    with pytest.raises(ConfigError, match="such as BfVAE"):
        AdditiveVAE(config, network.encoder((4,), 2), network.decoder((4,), 2))


def test_more_factors_than_latents_are_refused(table):
    with pytest.raises(ConfigError, match=r"Raise model\.latent_dim"):
        bf.run(table.numpy(), model={"name": "AdditiveVAE", "factors": 4, "latent_dim": 3})


@pytest.mark.parametrize("rows", [60, 5000, 1_000_000])
def test_the_defaults_leave_room_for_15_factors(rows):
    assert additive_defaults(DataShape(rows, (30,))).model["latent_dim"] > 15


def test_the_default_study_finds_correlated_factors_and_a_curved_feature():
    x, z = blocks(1500, 3, 4, noise=0.4, correlation=0.5)
    x[:, 0] += z[:, 0] ** 2 - z[:, 0]
    study = bf.run(x, **QUICK)
    assert list(study.factors["verdict"][:4]) == ["solid", "solid", "solid", "inactive"]
    assert matched_correlation(z, study.latents.iloc[:, :3].to_numpy()) > 0.96
    assert study.results.feature_r2[0] > 0.75


def test_the_default_study_reports_nothing_in_noise():
    noise = np.random.default_rng(0).exponential(size=(1500, 12))
    with pytest.warns(StudyWarning):
        assert bf.run(noise, **QUICK).informative == []


def test_the_acidity_of_white_wines_is_a_factor_though_one_column_leads_it(shared):
    wines = shared / "data/tables/winequality-white.csv"
    study = bf.run(wines, exclude="quality", **{**QUICK, "seeds": 1, "reference": {"runs": 2}})
    loadings = study.loadings.iloc[study.informative]
    acidity = loadings.loc[loadings["fixed acidity"].idxmax()]
    assert acidity["fixed acidity"] > 0.7 and acidity["pH"] < -0.3


def test_the_big_five_items_go_to_their_keyed_traits(shared):
    study = bf.run(shared / "data/tables/spi_big5.csv", **{**QUICK, "seeds": 1})
    key = pd.read_csv(shared / "data/tables/spi_big5_key.csv", index_col="item")["trait"]
    strongest = study.evaluators["fvh_lt"].matrix.iloc[study.informative].idxmax()
    assert adjusted_rand_score(key[strongest.index], strongest) >= 0.85
    # No loading is quite 0 here, so the model and the linear refit settle on different axes.
    own = study.results.latent_correlations[np.triu_indices(len(study.informative), 1)]
    assert (
        (study.correlation_intervals["low"] <= own) & (own <= study.correlation_intervals["high"])
    ).all()
