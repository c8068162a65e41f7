"""Each likelihood against scipy, and the blocks that a config makes of them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from pythae_bf.api import Columns, Likelihood, Rows
from pythae_bf.errors import ConfigError, DataError, PluginError
from pythae_bf.models import BaseVAE, BaseVAEConfig, TrainingData, contract
from pythae_bf.models.assembly import assemble
from pythae_bf.nn import ConvNetwork, MLPNetwork
from tests.wording import raises_with_flags

ROWS = 40


def table(kind, width=3, seed=0):
    rng, shape = np.random.default_rng(seed), (ROWS, width)
    return {
        "continuous": rng.normal(50, 10, shape),
        "binary": rng.integers(2, size=shape),
        "one_or_two": rng.integers(1, 3, size=shape),
        "ordinal": rng.choice([1, 2, 4, 7], shape, p=[0.4, 0.3, 0.2, 0.1]),
        "count": rng.negative_binomial(2, 0.2, shape),
        "categorical": np.eye(width)[rng.integers(width, size=ROWS)],
    }[kind].astype(float)


def scaled(values, types=None, category=None):
    """Rows as a study gives them: counts logged, all standardised, and gaps at the mean."""
    width = values.shape[1]
    types = tuple(types or ["continuous"] * width)
    logged = np.array(types) == "count"
    v = np.where(logged, np.log1p(np.abs(values)), values)
    center, scale = np.nanmean(v, axis=0), np.nanstd(v, axis=0)
    names = tuple(f"c{j}" for j in range(width))
    facts = (tuple(part.tolist()) for part in (center, scale, logged))
    columns = Columns(names, types, *facts, tuple(category or [None] * width))
    observed = ~np.isnan(values) if np.isnan(values).any() else None
    x = np.nan_to_num((v - center) / scale)
    return Rows.from_array(x, features=names, columns=columns, observed=observed)


class Watched(BaseVAE):
    def loss_terms(self, step):
        self.step = step
        return super().loss_terms(step)


def model_for(rows, likelihood=None, cls=Watched, network=None, **options):
    torch.manual_seed(0)
    config = BaseVAEConfig(
        input_dim=rows.shape,
        latent_dim=2,
        likelihood=likelihood,
        training_data=TrainingData.of(rows),
        **options,
    )
    return assemble(cls, config, network or MLPNetwork(hidden=(8,)))


def step_of(model, rows):
    inputs = {"data": torch.from_numpy(rows.x)}
    if rows.observed is not None:
        inputs["observed"] = torch.from_numpy(rows.observed)
    model(inputs)
    return model.step


def output_of(model, step):
    return model.decoder(step.z).reconstruction.detach().double().numpy()


def in_file_units(rows, x):
    v = x.detach().double().numpy() * rows.columns.scale + rows.columns.center
    return np.where(rows.columns.logged, np.expm1(v), v)


def assert_follows(model, rows, step, log_p, mean):
    error = step.reconstruction_error.detach()
    np.testing.assert_allclose(error, -log_p.reshape(ROWS, -1).sum(axis=1), rtol=2e-4)
    np.testing.assert_allclose(in_file_units(rows, model.decode(step.z)), mean, rtol=2e-4)


def test_a_gaussian_of_variance_one_is_pythaes_loss():
    rows = scaled(table("continuous"))
    step = step_of(model := model_for(rows, "gaussian"), rows)
    squares = (output_of(model, step) - rows.x) ** 2
    np.testing.assert_allclose(step.reconstruction_error.detach(), squares.sum(1) / 2, rtol=1e-5)


@pytest.mark.parametrize(("option", "variance"), [(0.3, 0.3), ("learned", 0.201)])
def test_gaussian_is_scipys_normal(option, variance):
    rows = scaled(table("continuous"))
    step = step_of(model := model_for(rows, {"name": "gaussian", "variance": option}), rows)
    expected = stats.norm.logpdf(rows.x, output_of(model, step), variance**0.5)
    np.testing.assert_allclose(step.px.log_prob(step.x).detach(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("kind", "low"), [("binary", 0), ("one_or_two", 1)])
def test_bernoulli_is_scipys_however_the_two_values_are_coded(kind, low):
    values = table(kind)
    rows = scaled(values, ["binary"] * 3)
    step = step_of(model := model_for(rows), rows)
    p = special.expit(output_of(model, step) + special.logit(values.mean(axis=0) - low))
    assert_follows(model, rows, step, stats.bernoulli.logpmf(values - low, p), low + p)


def test_categorical_is_scipys_multinomial_for_each_category():
    first, second = table("categorical", 3), table("categorical", 4, seed=1)
    values = np.hstack([first, second])
    rows = scaled(values, ["categorical"] * 7, ["site"] * 3 + ["arm"] * 4)
    step = step_of(model := model_for(rows), rows)
    logits = output_of(model, step) + np.log(values.mean(axis=0))
    p = [special.softmax(part, axis=1) for part in np.split(logits, [3], axis=1)]
    log_p = stats.multinomial.logpmf(first, 1, p[0]) + stats.multinomial.logpmf(second, 1, p[1])
    assert_follows(model, rows, step, log_p, np.hstack(p))


def test_a_category_of_two_levels_is_a_bernoulli_of_its_one_feature():
    values = table("binary", 1)
    rows = scaled(values, ["categorical"], ["sex"])
    step = step_of(model := model_for(rows), rows)
    p = special.expit(output_of(model, step) + special.logit(values.mean()))
    assert_follows(model, rows, step, stats.bernoulli.logpmf(values, p), p)


def test_ordinal_is_a_difference_of_scipys_logistic_cdfs_on_scales_of_any_length():
    values = np.column_stack([table("ordinal", 2), table("one_or_two", 1)])
    rows = scaled(values, ["ordinal"] * 3)
    step = step_of(model := model_for(rows), rows)
    log_p, mean = np.zeros((2, *values.shape))
    for j, (column, output) in enumerate(zip(values.T, output_of(model, step).T, strict=True)):
        levels, answers, counts = np.unique(column, return_inverse=True, return_counts=True)
        cuts = stats.logistic.ppf(np.append(0, counts.cumsum()) / ROWS)
        p = np.diff(stats.logistic.cdf(cuts, loc=output[:, None]))
        log_p[:, j], mean[:, j] = np.log(p[np.arange(ROWS), answers]), p @ levels
    assert_follows(model, rows, step, log_p, mean)


@pytest.mark.parametrize("name", ["poisson", "negative_binomial"])
@pytest.mark.parametrize(
    ("width", "option", "sized"), [(3, "auto", False), (30, "auto", True), (3, True, True)]
)
def test_counts_are_scipys_with_the_rows_total_as_size_factor(name, width, option, sized):
    values = table("count", width)
    rows = scaled(values, ["count"] * width)
    step = step_of(model := model_for(rows, {"name": name, "size_factor": option}), rows)
    typical = values.mean(axis=0) * np.exp(output_of(model, step))
    totals = values.sum(axis=1, keepdims=True)
    rate = typical * (totals / totals.mean() if sized else 1)
    law = stats.poisson(rate) if name == "poisson" else stats.nbinom(5, 5 / (5 + rate))
    assert_follows(model, rows, step, law.logpmf(values), typical)


KINDS = ["continuous", "binary", "ordinal", "count"]


def mixed():
    """Two columns of each type, interleaved, and a category."""
    values = np.column_stack([table(kind, 1, seed) for seed, kind in enumerate(KINDS * 2)])
    types = KINDS * 2 + ["categorical"] * 3
    return np.hstack([values, table("categorical")]), types, [None] * 8 + ["site"] * 3


@given(st.integers(0, 1000))
def test_a_missing_cell_adds_nothing_whatever_fills_it(seed):
    values, types, category = mixed()
    gaps = np.random.default_rng(seed).random((ROWS, 9)) < 0.3
    values[gaps[:, [*range(9), 8, 8]]] = np.nan
    rows = scaled(values, types, category)
    model = model_for(rows, {"name": "poisson", "columns": ["c3", "c7"], "size_factor": True})
    model.encoder.dense.weight0.data.zero_()  # so that only the likelihood sees the cells
    errors = []
    for filling in (0.0, 1.7):
        torch.manual_seed(0)
        filled = replace(rows, x=np.where(rows.observed, rows.x, np.float32(filling)))
        errors.append(step_of(model, filled).reconstruction_error)
    torch.testing.assert_close(*errors)
    assert errors[0].isfinite().all()


def test_each_column_of_a_mixed_table_decodes_and_draws_within_its_own_range():
    values, types, category = mixed()
    rows = scaled(values, types, category)
    step = step_of(model := model_for(rows), rows)
    far = in_file_units(rows, model.decode(30 * step.z))
    drawn = in_file_units(rows, step.px.sample()).round(3)
    for j, kind in enumerate(types):
        if kind == "count":
            assert far[:, j].min() > -1e-4 and (drawn[:, j] % 1 == 0).all()
        elif kind != "continuous":
            assert values[:, j].min() - 1e-4 < far[:, j].min() <= far[:, j].max()
            assert far[:, j].max() < values[:, j].max() + 1e-4
            assert {*drawn[:, j]} <= {*values[:, j]}
    np.testing.assert_allclose(far[:, -3:].sum(axis=1), 1, atol=1e-4)


def test_an_override_of_decode_that_changes_nothing_changes_no_loss_or_gradient():
    class Through(Watched):
        def decode(self, z, conditions=None):
            return super().decode(z, conditions)

    rows, results = scaled(*mixed()), []
    for cls in (Watched, Through):
        model = model_for(rows, cls=cls)
        error = step_of(model, rows).reconstruction_error.mean()
        results.append([error, *torch.autograd.grad(error, list(model.decoder.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


class Spread(Likelihood):
    name = "spread"
    outputs = 2

    def distribution(self, output, state, target, observed):
        return torch.distributions.Laplace(output[:, 0], output[:, 1].exp())


def test_a_plugins_likelihood_gets_the_outputs_that_it_asks_for(fresh_registry, tmp_path):
    fresh_registry.register(Spread)
    rows = scaled(table("continuous"))
    step = step_of(model := model_for(rows, {"name": "spread", "columns": ["c0", "c2"]}), rows)
    output = output_of(model, step)
    assert output.shape == (ROWS, 5)
    laplace = stats.laplace.logpdf(rows.x[:, ::2], output[:, [0, 2]], np.exp(output[:, 3:]))
    expected = 0.5 * (rows.x[:, 1] - output[:, 1]) ** 2 - laplace.sum(axis=1)
    np.testing.assert_allclose(step.reconstruction_error.detach(), expected, rtol=1e-5)
    model.save(tmp_path)
    torch.testing.assert_close(
        Watched.load_from_folder(tmp_path).decode(step.z), model.decode(step.z)
    )


def test_a_likelihood_with_several_outputs_refuses_an_override_of_decode(fresh_registry):
    class Doubled(Watched):
        def decode(self, z, conditions=None):
            return 2 * super().decode(z, conditions)

    fresh_registry.register(Spread)
    rows = scaled(table("continuous"))
    with pytest.raises(PluginError, match="Override decoder_output"):
        step_of(model_for(rows, "spread", Doubled), rows)


def test_bernoulli_on_images_reads_logits_and_not_a_sigmoid():
    x = (np.random.default_rng(0).random((ROWS, 1, 8, 8)) < 0.2).astype(float)
    rows = Rows.from_array(x)
    step = step_of(model := model_for(rows, "bernoulli", network=ConvNetwork()), rows)
    assert model.decoder(100 * step.z).reconstruction.min() < 0
    p = special.expit(output_of(model, step) + special.logit(x.mean()))
    expected = -stats.bernoulli.logpmf(x, p).sum(axis=(1, 2, 3))
    np.testing.assert_allclose(step.reconstruction_error.detach(), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "option", "error", "words"),
    [
        ("continuous", "poisson", DataError, "'c0', which has values that are negative or not"),
        ("ordinal", "bernoulli", DataError, "more than two values"),
        ("ordinal", "categorical", DataError, "not read as a category"),
        ("count", "poison", ConfigError, "Did you mean 'poisson'"),
        ("count", {"name": "poisson", "columns": "d*"}, ConfigError, "no feature is called 'd"),
        ("count", {"name": "poisson", "size": 1}, ConfigError, "no such option"),
        ("count", {"columns": "c0"}, ConfigError, "needs a name"),
        ("count", {"name": "poisson", "types": "counts"}, ConfigError, "Did you mean 'count'"),
    ],
)
def test_a_likelihood_that_cannot_be_right_is_refused(kind, option, error, words):
    with raises_with_flags(error, match=words):
        model_for(scaled(table(kind)), option)


@pytest.mark.parametrize(
    ("types", "variances"),
    [(["count", "continuous"], [None, 0.1]), (["count", "count"], [None])],
)
def test_an_entry_for_a_type_leaves_the_other_types_their_own(types, variances):
    option = {"name": "gaussian", "variance": 0.1, "types": "continuous"}
    blocks = model_for(scaled(table("count", 2), types), option).observation_model.blocks
    assert [getattr(block.likelihood, "variance", None) for block in blocks] == variances


def test_cross_entropy_and_a_likelihood_exclude_each_other():
    with pytest.raises(ConfigError, match="reconstruction_loss"):
        model_for(scaled(table("binary")), "bernoulli", reconstruction_loss="bce")


@given(st.integers(0, 1000), st.sampled_from([1, 50, 10**4]), st.booleans())
def test_the_target_is_the_files_own_counts(seed, size, logged):
    values = np.random.default_rng(seed).integers(size + 1, size=(ROWS, 2)).astype(float)
    rows = scaled(values, ["count" if logged else "continuous"] * 2)
    assert (step_of(model_for(rows), rows).batch.target.numpy() == values).all()


@pytest.mark.parametrize("name", ["poisson", "negative_binomial"])
def test_counts_in_the_millions_keep_their_log_probability(name):
    rows = scaled(np.random.default_rng(0).poisson(1e7, (ROWS, 2)).astype(float), ["count"] * 2)
    model = model_for(rows, name)
    x = torch.from_numpy(rows.x)
    batch = contract.to_batch(model, {"data": x})
    px = model.likelihood(torch.zeros_like(x), batch)
    counts, mean = batch.target.double().numpy(), px.parts[0].mean.detach().double().numpy()
    law = stats.poisson(mean) if name == "poisson" else stats.nbinom(5, 5 / (5 + mean))
    np.testing.assert_allclose(px.log_prob(x).detach(), law.logpmf(counts), atol=1e-3)


def test_a_softmax_over_only_some_levels_of_a_category_is_refused():
    rows = scaled(table("categorical"), ["categorical"] * 3, ["ward"] * 3)
    with pytest.raises(DataError, match="whose other levels do not all have"):
        model_for(rows, {"name": "gaussian", "columns": "c0"})


def test_columns_may_be_listed_with_commas_as_for_types():
    model = model_for(scaled(table("count")), {"name": "poisson", "columns": "c0, c2"})
    assert model.observation_model.describe()[0].startswith("The likelihood of 'c0', 'c2' is poi")
