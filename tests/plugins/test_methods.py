"""IVAE, AdaGVAE and QLAE: each loss against a literal computation, and each in a study."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import MultivariateNormal, kl_divergence

import pythae_bf as bf
from pythae_bf.adapters import adapt
from pythae_bf.api import Rows
from pythae_bf.config.layers import load_layers
from pythae_bf.config.resolution import read_data, resolve
from pythae_bf.data import prepare
from pythae_bf.errors import UserError
from pythae_bf.models import Batch, FactorPairs, Groups
from pythae_bf.models.assembly import assemble
from pythae_bf.nn import MLPNetwork
from pythae_bf_plugins.methods.ada_gvae import AdaGVAE, AdaGVAEConfig
from pythae_bf_plugins.methods.ivae import IVAE, IVAEConfig
from pythae_bf_plugins.methods.qlae import QLAE, QLAEConfig
from pythae_bf_plugins.methods.segments import Segments
from tests.wording import raises_with_flags

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")

X, U = torch.randn(8, 7, generator=torch.Generator().manual_seed(0)).split([5, 2], dim=1)
QUICK = {"seeds": 1, "jobs": 1, "reference": {"runs": 0}, "evaluators": ["fvh_lt", "mcc"]}
SMALL = {"source": "segments", "conditions": ["segment"], "options": {"rows": 200, "segments": 4}}


def built(model, config, **options):
    torch.manual_seed(0)
    return assemble(model, config(input_dim=(5,), latent_dim=3, **options), MLPNetwork(hidden=(8,)))


def resolved(source, **sections):
    config = load_layers(source, sections=sections)
    prepared = prepare(read_data(config), config.data)
    return resolve(config, prepared), prepared.part("train")


def normal_kl(mean, variance, other_mean=0.0, other_variance=1.0):
    ratio = variance / other_variance
    return (ratio - ratio.log() + (mean - other_mean) ** 2 / other_variance - 1) / 2


def squared_error(model, z):
    return (model.decoder(z).reconstruction - X).square().sum(dim=1) / 2


def test_ivaes_loss_is_the_elbo_under_the_conditions_prior_with_a_decoder_of_z_alone():
    model = built(IVAE, IVAEConfig, condition_dim=2, full_covariance=False)
    output, q, p = model({"data": X, "conditions": U}), model.encoder(X, U), model.prior_network(U)
    kl = normal_kl(q.embedding, q.log_covariance.exp(), p[:, :3], p[:, 3:].exp()).sum(dim=1)
    torch.testing.assert_close(output.loss, (squared_error(model, output.z) + kl).mean())


def test_ivaes_full_posterior_is_drawn_from_and_has_torchs_kl():
    model = built(IVAE, IVAEConfig, condition_dim=2)
    q, p = model.posterior(Batch(X, conditions=U)), model.prior(Batch(X, conditions=U))
    kl = kl_divergence(q, MultivariateNormal(p.mean, p.variance.diag_embed()))
    output = model({"data": X, "conditions": U})
    torch.testing.assert_close(output.loss, (squared_error(model, output.z) + kl).mean())
    draws = model({"data": X[:1].expand(20_000, -1), "conditions": U[:1].expand(20_000, -1)}).z
    assert q.covariance_matrix[0].triu(1).abs().max() > 0.1
    torch.testing.assert_close(draws.T.cov(), q.covariance_matrix[0], atol=0.04, rtol=0)


def test_ivae_recovers_the_factors_of_segments_and_generates_each_segments_spread():
    options = {"rows": 4000, "segments": 10, "factors": 2, "layers": 2}
    training = {"num_epochs": 40}
    study = bf.run(
        "segments", data=SMALL | {"options": options}, model="IVAE", training=training, **QUICK
    )
    data = Segments(**options).load()
    assert study.evaluators["mcc"].scores["mcc"] > 0.95
    for name, rows in pd.DataFrame(data.values).groupby(data.annotations["segment"], observed=True):
        generated = study.generate(2000, {"segment": name})
        np.testing.assert_allclose(generated.std(), rows.std(), rtol=0.2)


def test_ivaes_small_noise_leaves_typed_columns_their_own_likelihood():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "n": [0, 3, 1, 9, 2, 2, 5, 0], "u": U[:, 0]})
    data = {"conditions": ["u"], "types": {"n": "count"}, "test_fraction": 0}
    config, rows = resolved(table, model="IVAE", data=data)
    first, second = adapt(config.build(rows, 0), rows.shape).notes
    assert "variance 0.01" in first and "negative binomial" in second


def test_ivaes_study_claims_no_effect_of_the_condition_and_doubts_its_own_null():
    options = QUICK | {"reference": {"runs": 1}}
    study = bf.run("segments", data=SMALL, model="IVAE", training={"num_epochs": 10}, **options)
    assert not study.results.evaluators["fvh_lt"].condition_rows
    assert not [key for key in study.bundle.views if key.startswith("condition")]
    assert "did not adjust for it" in study.summary()
    assert any("True factors can then fail" in warning for warning in study.results.warnings)


def test_a_likelihood_that_the_user_names_replaces_the_default_one_of_either_kind():
    config, _ = resolved({"data": SMALL, "model": {"name": "IVAE", "reconstruction_loss": "mse"}})
    assert config.model_config.likelihood is None
    sprites = {"source": "sprites", "options": {"rows": 20}, "image_size": 8}
    config, _ = resolved({"data": sprites, "model": {"name": "QLAE", "likelihood": "bernoulli"}})
    assert config.model_config.reconstruction_loss == "mse"


def test_the_factors_of_segments_are_uncorrelated_and_spread_differently_in_each_segment():
    data = Segments(rows=8000, segments=4, factors=3).load()
    factors = pd.DataFrame(data.factors.values)
    spread = factors.groupby(data.annotations["segment"], observed=True).std()
    assert spread.shape == (4, 3) and 0.45 < spread.min().min() < spread.max().max() < 3.2
    assert (spread.max() > 1.2 * spread.min()).all()
    np.testing.assert_allclose(factors.corr(), np.eye(3), atol=0.05)


@pytest.mark.parametrize(("layers", "linear"), [(1, True), (3, False)])
def test_the_mixture_of_segments_is_linear_only_with_one_layer(layers, linear):
    data = Segments(rows=500, layers=layers, noise=0).load()
    residual = np.linalg.lstsq(data.factors.values, data.values, rcond=None)[1].sum()
    assert (residual < 1e-3 * np.square(data.values).sum()) == linear


def test_ada_gvaes_loss_is_a_beta_vaes_on_posteriors_averaged_below_the_threshold():
    model = built(AdaGVAE, AdaGVAEConfig, beta=3)
    encoded = model.encoder(X)
    mean, variance = encoded.embedding.clone(), encoded.log_covariance.exp()
    for a, b in [(0, 1), (2, 3), (4, 5), (6, 7)]:
        distance = normal_kl(mean[a], variance[a], mean[b], variance[b])
        for k in range(3):
            if distance[k] < (min(distance) + max(distance)) / 2:
                mean[[a, b], k] = (mean[a, k] + mean[b, k]) / 2
                variance[[a, b], k] = (variance[a, k] + variance[b, k]) / 2
    torch.manual_seed(1)
    z = mean + variance.sqrt() * torch.randn(8, 3)
    expected = squared_error(model, z) + 3 * normal_kl(mean, variance).sum(dim=1)
    torch.manual_seed(1)
    output = model({"data": X, "members": torch.arange(8).view(4, 2)})
    torch.testing.assert_close(output.loss, expected.mean())
    torch.testing.assert_close(model.embed(X), encoded.embedding)


@given(st.integers(0, 1000))
def test_a_pair_shares_some_latents_but_never_all_and_keeps_its_sum(seed):
    x = torch.randn(6, 5, generator=torch.Generator().manual_seed(seed))
    model = built(AdaGVAE, AdaGVAEConfig)
    paired = model.posterior(Batch(x, group_size=2)).mean.view(3, 2, 3)
    assert {*(paired[:, 0] == paired[:, 1]).sum(dim=1).tolist()} <= {1, 2}
    torch.testing.assert_close(paired.sum(dim=1), model.embed(x).view(3, 2, 3).sum(dim=1))


def test_ada_gvae_prefers_the_users_groups_and_asks_for_them_where_it_has_no_pairs():
    config, rows = resolved("FA15", model="AdaGVAE")
    model = config.build(rows, 0)
    assert type(model.batch_sampler(rows)) is FactorPairs
    assert type(model.batch_sampler(replace(rows, groups=np.arange(len(rows)) // 2))) is Groups
    with raises_with_flags(UserError, match=r"AdaGVAE needs pairs.*data.group"):
        resolved(rows.x, model="AdaGVAE")


def test_qlaes_terms_and_their_gradients_are_the_papers():
    model = built(QLAE, QLAEConfig, levels=4, lambda_quantize=2, lambda_commit=3)
    model.codebook.data += torch.tensor([[0.0], [0.1], [-0.1]])
    output, code = model({"data": X}), model.encoder(X).embedding
    nearest = [
        [
            min(values, key=lambda value: abs(value - c))
            for c, values in zip(row, model.codebook, strict=True)
        ]
        for row in code
    ]
    z = torch.stack([torch.stack(row) for row in nearest])
    assert output.z.equal(z) and "kl" not in output.terms
    expected = (
        squared_error(model, code + (z - code).detach()).mean()
        + 5 * 2 * (code.detach() - z).square().mean()
        + 5 * 3 * (code - z.detach()).square().mean()
    )
    usage = output.terms["usage"]
    torch.testing.assert_close(output.loss, expected + usage.weight * np.log(4))
    learned = [model.codebook, *model.encoder.parameters(), *model.decoder.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(v, learned) for v in (output.loss, expected)))


def test_qlae_scores_and_generates_from_the_values_of_its_codebook_that_are_in_use():
    model = built(QLAE, QLAEConfig, levels=3)
    model.usage_logits.data[:, 1] = -50
    adapter = adapt(model, (5,))
    codes = adapter.codes(Rows.from_array(10 * X))
    assert codes.kl is None and {*codes.mean.ravel()} == {-0.5, 0, 0.5}
    assert {*adapter.sample_prior(50, np.random.default_rng(0)).ravel()} == {-0.5, 0.5}
    assert not [note for note in adapter.notes if "each KL" in note]


@pytest.mark.parametrize("stack", [1, 2])
def test_weight_decay_shrinks_qlaes_weights_and_spares_its_codebook_and_biases(stack):
    # In 10 steps of this size, only the decay moves anything, and it halves a weight in each.
    training = {"num_epochs": 10, "per_device_train_batch_size": 8, "learning_rate": 1e-8}
    training |= {"scheduler_cls": None, "optimizer_params": {"weight_decay": 5e7}}
    options = QUICK | {"seeds": 2, "stack": stack, "evaluators": ["fvh_lt"]}
    study = bf.run(X.numpy(), model="QLAE", data={"test_fraction": 0}, training=training, **options)
    model = study.model()
    torch.testing.assert_close(model.codebook[0], torch.linspace(-0.5, 0.5, 10))
    assert model.decoder.tail.weight.abs().max() < 1e-3 < model.decoder.tail.bias.abs().max()


def test_a_study_of_qlae_does_not_take_its_latents_for_a_count_of_factors():
    model = {"name": "QLAE", "latent_dim": 3}
    study = bf.run("FA15", model=model, training={"num_epochs": 5}, **QUICK)
    said = " ".join(study.results.warnings)
    assert "is not the number of factors" in said and "larger model.latent_dim" not in said
