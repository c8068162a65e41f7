"""A model that overrides one method is trained, evaluated and sampled through it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic.dataclasses import dataclass
from scipy import integrate, stats
from torch import distributions

from pythae_bf.adapters import adapt
from pythae_bf.api import Rows
from pythae_bf.errors import PluginError
from pythae_bf.models import BaseVAE, BaseVAEConfig, Discrete, PointMass, TrainingData
from pythae_bf.models.assembly import assemble
from pythae_bf.models.distributions import kl_per_row
from pythae_bf.nn import MLPNetwork
from tests.models.support import FEATURES, LATENTS, batch
from tests.models.test_likelihoods import Watched, in_file_units, model_for, scaled, step_of, table

X = batch()["data"]
ROWS = Rows.from_array(X)
RNG = np.random.default_rng


def subclass(base=Watched, **methods):
    return type("Mine", (base,), methods)


def built(cls, config=BaseVAEConfig):
    torch.manual_seed(0)
    return assemble(cls, config(input_dim=(FEATURES,), latent_dim=LATENTS), MLPNetwork(hidden=(8,)))


def with_methods(**methods):
    """The model, its step on `X`, and its adapter."""
    model = built(subclass(**methods))
    adapter = adapt(model, (FEATURES,))
    return model, step_of(model, ROWS), adapter


@pytest.mark.parametrize(
    "decode",
    [
        lambda self, z, conditions=None: self.decoder(z).reconstruction.tanh() + 3,
        lambda self, z, conditions: BaseVAE.decode(self, z, conditions).tanh() + 3,
        lambda self, z: self.decoder(z).reconstruction.tanh() + 3,
    ],
    ids=["optional conditions", "conditions", "no conditions"],
)
def test_an_override_of_decode_is_trained_and_evaluated(decode):
    model, step, adapter = with_methods(decode=decode)
    expected = model.decoder(step.z).reconstruction.tanh() + 3
    torch.testing.assert_close(step.reconstruction_error, (expected - X).square().sum(1) / 2)
    torch.testing.assert_close(adapter.decode(step.z), expected)
    assert adapter.linear_head() is None


def test_an_override_of_posterior_gives_the_scores_and_the_kl():
    def posterior(self, batch):
        return distributions.Laplace(batch.x[:, :LATENTS] + 0 * self.decoder.tail.bias[0], 0.5)

    _, step, adapter = with_methods(posterior=posterior)
    codes = adapter.codes(ROWS)
    np.testing.assert_allclose(codes.mean, X[:, :LATENTS])
    np.testing.assert_allclose(codes.sd, stats.laplace(scale=0.5).std(), rtol=1e-6)
    q = stats.laplace(float(X[0, 0]), 0.5)
    kl = -q.entropy() - q.expect(stats.norm.logpdf)
    assert codes.kl[0, 0] == pytest.approx(kl, rel=1e-4)
    np.testing.assert_allclose(step.kl.detach(), codes.kl.sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(
    "drawn",
    [lambda q: q.rsample(), lambda q: q.mean + 2 * q.stddev * torch.randn_like(q.mean)],
    ids=["rsample", "own noise"],
)
def test_scores_are_what_an_override_of_sample_gives_without_its_noise(drawn):
    model, step, adapter = with_methods(sample=lambda self, q: 0.5 * drawn(q).tanh())
    expected = 0.5 * model.encoder(X).embedding.tanh().detach()
    assert step.z.abs().max() < 0.5
    np.testing.assert_allclose(adapter.codes(ROWS).mean, expected, atol=1e-6)
    torch.testing.assert_close(model.embed(X), expected)
    assert 0.45 < np.abs(adapter.sample_prior(500, RNG(0))).max() <= 0.5


PRIORS = {
    "shifted": (lambda: distributions.Normal(3.0, 0.5), stats.norm(3, 0.5)),
    "laplace": (lambda: distributions.Laplace(torch.zeros(LATENTS), 2.0), stats.laplace(0, 2)),
    "no formula": (lambda: distributions.StudentT(torch.full((1, LATENTS), 4.0)), stats.t(4)),
}


@pytest.mark.parametrize("name", PRIORS)
def test_an_override_of_prior_gives_each_latents_kl_and_the_generated_rows(name):
    prior, law = PRIORS[name]
    _, _, adapter = with_methods(prior=lambda self, batch: prior())
    codes = adapter.codes(ROWS)
    q = stats.norm(codes.mean[0, 0], codes.sd[0, 0])
    kl = integrate.quad(lambda z: q.pdf(z) * (q.logpdf(z) - law.logpdf(z)), -15, 15)[0]
    assert codes.kl[0, 0] == pytest.approx(kl, rel=1e-3)
    assert not adapter.standard_prior
    assert stats.kstest(adapter.sample_prior(2000, RNG(0)).ravel(), law.cdf).statistic < 0.03


@given(st.integers(0, 1000))
def test_kl_from_a_correlated_prior_is_torchs_for_full_covariances(seed):
    draws = torch.randn(5, 4, 4, generator=torch.Generator().manual_seed(seed), dtype=torch.double)
    q = distributions.Normal(draws[0], draws[1].exp())
    prior = distributions.MultivariateNormal(draws[2, 0], draws[3] @ draws[3].T + torch.eye(4))
    full = distributions.MultivariateNormal(q.loc, q.variance.diag_embed())
    torch.testing.assert_close(kl_per_row(q, prior), distributions.kl_divergence(full, prior))


def test_kl_from_a_mixture_is_right_on_average():
    parts = distributions.Independent(distributions.Normal(torch.tensor([[-2.0], [2.0]]), 1.0), 1)
    prior = distributions.MixtureSameFamily(distributions.Categorical(torch.ones(2)), parts)
    q = stats.norm(1, 0.5)
    kl = -q.entropy() - q.expect(lambda z: np.logaddexp(*stats.norm.logpdf(z, [-2, 2])) - np.log(2))
    torch.manual_seed(0)
    rows = distributions.Normal(torch.ones(20_000, 1), 0.5)
    assert kl_per_row(rows, prior).mean() == pytest.approx(kl, abs=0.02)


def test_a_likelihood_off_the_real_line_is_over_the_files_units():
    values = table("count")
    rows = scaled(values)
    cls = subclass(likelihood=lambda self, output, batch: distributions.Poisson(output.exp()))
    step = step_of(model := model_for(rows, cls=cls), rows)
    rate = model.decoder(step.z).reconstruction.exp().detach().numpy()
    expected = -stats.poisson.logpmf(values, rate).sum(axis=1)
    np.testing.assert_allclose(step.reconstruction_error.detach(), expected, rtol=1e-5)
    np.testing.assert_allclose(in_file_units(rows, model.decode(step.z)), rate, atol=1e-5)


def test_a_likelihood_on_the_real_line_is_over_the_models_units():
    rows = scaled(table("continuous"))
    cls = subclass(likelihood=lambda self, output, batch: distributions.Laplace(output, 1.0))
    step = step_of(model := model_for(rows, cls=cls), rows)
    expected = -stats.laplace.logpdf(rows.x, model.decode(step.z).detach()).sum(axis=1)
    np.testing.assert_allclose(step.reconstruction_error.detach(), expected, rtol=1e-5)


def test_a_decode_that_the_likelihood_contradicts_is_refused():
    with pytest.raises(PluginError, match="overrides both decode and likelihood"):
        with_methods(
            decode=lambda self, z, conditions=None: self.decoder(z).reconstruction.exp(),
            likelihood=lambda self, output, batch: distributions.Normal(output.exp(), 1.0),
        )


def test_a_deterministic_encoder_has_no_kl_and_generates_from_its_codebook():
    book = torch.tensor([-1.0, 0.5, 2.0])
    model, _, adapter = with_methods(
        posterior=lambda self, batch: PointMass(self.encoder(batch.x).embedding),
        prior=lambda self, batch: Discrete(book, torch.zeros(LATENTS, 3)),
    )
    codes = adapter.codes(ROWS)
    assert codes.sd is None and codes.kl is None and "kl" not in model({"data": X}).terms
    assert {*adapter.sample_prior(50, RNG(0)).ravel()} == {-1.0, 0.5, 2.0}


def test_an_override_that_gives_no_distribution_is_named():
    with pytest.raises(PluginError, match=r"Mine\.prior must return a torch distribution"):
        built(subclass(prior=lambda self, batch: (0, 1)))({"data": X})


def test_an_override_counts_whatever_its_parameter_is_called():
    class Wide(BaseVAE):
        def prior(self, data):
            return distributions.Normal(0.0, 3.0)

    model = built(Wide)
    posterior = model.encoder(X)
    q = distributions.Normal(posterior.embedding, (posterior.log_covariance / 2).exp())
    expected = distributions.kl_divergence(q, distributions.Normal(0.0, 3.0)).sum(dim=1).mean()
    torch.testing.assert_close(model({"data": X}).reg_loss, expected)


def test_the_options_of_a_config_keep_their_positions():
    @dataclass
    class Weighted(BaseVAEConfig):
        weight: float = 1.0

    assert Weighted((3,), 2, True, True, "mse", 7.0).weight == 7


def test_training_data_survives_a_checkpoint(tmp_path):
    rows = scaled(table("ordinal"), ["ordinal"] * 3)
    model_for(rows).save(tmp_path)
    assert Watched.load_from_folder(tmp_path).model_config.training_data == TrainingData.of(rows)


def test_a_loss_may_change_its_step_before_it_reads_the_error_and_the_kl():
    step = step_of(built(Watched), ROWS)
    mean, log_var, rebuilt = step.mean - 1, step.log_var / 2, step.reconstruction.tanh()
    seen = X > 0
    changes = {"mean": mean, "log_var": log_var, "reconstruction": rebuilt}
    changes |= {"x": 2 * X, "observed": seen}
    copied, assigned = replace(step, **changes), replace(step)
    vars(assigned).update(changes)
    for changed in (copied, assigned):
        kl = (mean.square() + log_var.exp() - log_var - 1).sum(dim=1) / 2
        torch.testing.assert_close(changed.kl, kl)
        error = ((rebuilt - 2 * X).square() * seen).sum(dim=1) / 2
        torch.testing.assert_close(changed.reconstruction_error, error)


def test_a_changed_reconstruction_is_refused_under_another_likelihood():
    rows = scaled(table("count"), ["count"] * 3)
    step = step_of(model_for(rows), rows)
    with pytest.raises(PluginError, match="override decode"):
        replace(step, reconstruction=step.reconstruction + 1).reconstruction_error  # noqa: B018


def test_a_correlated_posterior_has_a_kl_from_one_normal_for_all_latents():
    covariance = torch.tensor([[1.0, 0.5], [0.5, 1.0]])
    q = distributions.MultivariateNormal(torch.ones(3, 2), covariance)
    expected = 0.5 * (2 / 4 + 2 / 4 - 2 + np.log(16 / 0.75))
    np.testing.assert_allclose(kl_per_row(q, distributions.Normal(0.0, 2.0)), expected, rtol=1e-5)


def test_a_low_rank_posterior_has_the_kl_of_its_marginals():
    def posterior(self, batch):
        mean = self.encoder(batch.x).embedding
        ones = torch.ones_like(mean)
        return distributions.LowRankMultivariateNormal(mean, ones[..., None], ones)

    codes = with_methods(posterior=posterior)[2].codes(ROWS)
    np.testing.assert_allclose(codes.kl, (codes.mean**2 + 1 - np.log(2)) / 2, rtol=1e-5)


def test_sample_gets_the_posterior_in_the_same_form_when_rows_are_scored():
    model, _, adapter = with_methods(
        posterior=lambda self, batch: distributions.Independent(BaseVAE.posterior(self, batch), 1),
        sample=lambda self, q: q.base_dist.rsample(),
    )
    torch.testing.assert_close(adapter.encode(X).mean, model.encoder(X).embedding)


def test_new_rows_follow_the_prior_where_sample_draws_only_in_training():
    _, _, adapter = with_methods(
        prior=lambda self, batch: distributions.Laplace(2.0, 1.0),
        sample=lambda self, q: q.rsample() if self.training else q.mean,
    )
    drawn = adapter.sample_prior(2000, RNG(0)).ravel()
    assert stats.kstest(drawn, stats.laplace(2).cdf).statistic < 0.05


def test_the_report_names_no_likelihood_that_an_override_replaces():
    rows = scaled(table("count"), ["count"] * 3)
    own = subclass(likelihood=lambda self, output, batch: distributions.Laplace(output, 1.0))
    kept = subclass(likelihood=lambda self, output, batch: BaseVAE.likelihood(self, output, batch))
    notes = [adapt(model_for(rows, cls=cls), rows.shape).notes for cls in (own, kept)]
    assert ["negative binomial" in " ".join(said) for said in notes] == [False, True]
