"""The default model on yes/no items, rated items and counts, with no options."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, nbinom, norm

import pythae_bf as bf
from pythae_bf.api import Rows
from pythae_bf.data import DataOptions, prepare, prepare_like, read
from pythae_bf.data.columns.recognition import matrix_counts, recognise_types
from pythae_bf.errors import StudyWarning
from pythae_bf.models.additive_vae.counts import TabulatedNegativeBinomial
from pythae_bf.models.likelihoods import NegativeBinomial, Ordinal
from pythae_bf.models.training_data import TrainingData
from pythae_bf.report.factors import factors
from pythae_bf.stats.polychoric import hermite_coefficients
from tests.additive.test_initialization import blocks
from tests.additive.test_real_tables import BRIEF, QUICK, recovered
from tests.wording import flagged

pytestmark = [
    pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning"),
    pytest.mark.usefixtures("blank_report"),
]


def counts(rows=400, programs=0, genes=48, seed=0):
    """Each program raises a block of 8 genes, and each row has a depth of its own."""
    rng = np.random.default_rng(seed)
    z, depth = rng.normal(size=(rows, programs)), rng.lognormal(0, 0.7, (rows, 1))
    effects = np.pad(np.repeat(0.8 * z, 8, axis=1), [(0, 0), (0, genes - 8 * programs)])
    rate = depth * np.exp(effects + rng.normal(0.5, 0.8, genes))
    return rng.negative_binomial(10, 10 / (10 + rate)).astype(float), z


def test_each_kind_of_column_is_recognised():
    rng = np.random.default_rng(0)
    columns = {
        "binary": [rng.integers(1, 3, 500), rng.choice([-0.5, 0.5], 500)],
        "ordinal": [rng.integers(1, 6, 500), rng.integers(-3, 4, 500), rng.integers(0, 11, 500)],
        "count": [rng.negative_binomial(1, 0.1, 500)],
        # A measurement, an age, a score out of 100, and a skewed number that never nears 0.
        "continuous": [
            rng.normal(size=500),
            rng.integers(18, 90, 500),
            rng.binomial(100, 0.6, 500),
            rng.lognormal(5, 0.5, 500).round(),
        ],
    }
    table = np.column_stack([column for own in columns.values() for column in own]).astype(float)
    table[rng.random(table.shape) < 0.1] = np.nan
    assert recognise_types(table) == [kind for kind, own in columns.items() for _ in own]


def test_rare_genes_are_counts_and_rare_symptoms_are_items():
    rng = np.random.default_rng(0)
    genes = rng.poisson(np.geomspace(0.02, 20, 60) * rng.lognormal(0, 0.5, (500, 1)))
    symptoms = rng.choice(4, (500, 60), p=[0.7, 0.17, 0.08, 0.05])
    assert matrix_counts(genes.astype(float)).all()
    assert not matrix_counts(symptoms.astype(float)).any()
    assert {*recognise_types(symptoms.astype(float))} == {"ordinal"}


def test_a_cell_outside_the_sample_can_overrule_a_type():
    rng = np.random.default_rng(0)
    x = rng.integers(0, [2, 2, 5, 5, 1], (200_000, 5)).astype(float)
    x[:, 4] = rng.geometric(0.1, len(x)) - 1
    table = pd.DataFrame(x, columns=[*"abcde"])
    sampled = {"a": "binary", "b": "binary", "c": "ordinal", "d": "ordinal", "e": "count"}
    assert read(table, DataOptions()).recognised == sampled
    table.loc[1, ["b", "d", "e"]] = 2, 2.5, -1
    assert read(table, DataOptions()).recognised == {"a": "binary", "b": "ordinal", "c": "ordinal"}


@settings(max_examples=20)
@given(st.floats(-0.7, 0.7), st.floats(0.1, 0.9), st.floats(0.1, 0.9))
def test_the_hermite_series_gives_the_phi_of_a_tetrachoric_correlation(rho, p, q):
    a, b = (np.arange(1000) < round(1000 * share) for share in (p, q))
    p, q = a.mean(), b.mean()
    both = multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(norm.ppf([p, q]))
    phi = (both - p * q) / np.sqrt(p * (1 - p) * q * (1 - q))
    terms = np.prod([hermite_coefficients(x.astype(float), np.ones(1000)) for x in (a, b)], axis=0)
    assert terms @ rho ** np.arange(1, len(terms) + 1) == pytest.approx(phi, abs=2e-3)


@pytest.mark.parametrize("likelihood", [Ordinal(), NegativeBinomial(size_factor=True)])
def test_the_slopes_are_those_of_autograd(likelihood):
    x = np.random.default_rng(0).integers(0, [2, 3, 6], (40, 3)).astype(np.float32)
    state = likelihood.initial_state(TrainingData.of(Rows.from_array(x)).columns)
    output, target = torch.linspace(-2, 2, 120).view(40, 3).requires_grad_(), torch.tensor(x)
    total = likelihood.distribution(output, state, target, None).log_prob(target).sum()
    (first,) = torch.autograd.grad(total, output, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), output)
    found = likelihood.slopes(output, state, target, None)
    torch.testing.assert_close(found, (first, -second), atol=1e-3, rtol=1e-3)


def test_easy_and_hard_items_make_no_factor_and_no_curve():
    x, z = blocks(1500, 2, 10, noise=0.5, correlation=0.4)
    study = bf.run((x > np.tile([-1.4, 1.4], 10)).astype(float), **QUICK)
    assert len(study.informative) == 2
    assert recovered(study, z) > 0.75
    ways = {link.direction for factor in factors(study.results) for link in factor.leading}
    assert ways == {"higher"}
    assert "All 20 features were modelled as yes/no items" in study.summary()


@pytest.mark.parametrize("levels", [2, 5])
def test_the_correlations_of_factors_are_neither_attenuated_nor_inflated(levels):
    x, z = blocks(1500, 2, 6, noise=1, correlation=0.5)
    answers = np.digitize(x + np.tile([-1, 0, 1], 4), np.linspace(-2, 2, levels + 1)[1:-1])
    found = bf.run(answers, **QUICK).results.latent_correlations[0, 1]
    assert found == pytest.approx(np.corrcoef(z.T)[0, 1], abs=0.08)


@pytest.fixture(scope="module")
def short_scales():
    """The decoder for four scales of four logistic items, with slopes of 2 and traits at 0.6."""
    rng = np.random.default_rng(0)
    z = rng.multivariate_normal(np.zeros(4), 0.6 + 0.4 * np.eye(4), 3000)
    passed = 2 * z.repeat(4, axis=1) + np.tile([-2, -0.7, 0.7, 2], 4) > rng.logistic(
        size=(3000, 16)
    )
    return bf.LatentFactors(4, random_state=0).fit(passed).model_.decoder


def test_a_short_scale_keeps_its_slopes(short_scales):
    slopes = short_scales.weight[:, 0].detach().abs().amax(dim=0)
    assert float(slopes.median()) == pytest.approx(2, abs=0.3)


def test_the_traits_of_short_scales_correlate_as_they_were_drawn(short_scales):
    root = short_scales.prior_cholesky().detach()
    found = (root @ root.T)[np.triu_indices(4, 1)].abs()
    assert float(found.mean()) == pytest.approx(0.6, abs=0.05)


def test_two_items_that_are_worded_alike_do_not_take_the_factor_of_a_weaker_scale():
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(3000, 3)), rng.normal(size=(3000, 16))
    noise[:, :2] = 0.95 * z[:, 2:] + 0.3 * noise[:, :2]
    x = z[:, :2].repeat(8, axis=1) * np.repeat([1.2, 0.55], 8) + noise
    found = bf.LatentFactors(2, random_state=0).fit(np.digitize(x, [-2, -1, 0, 1, 2]))
    groups = np.abs(found.components_).argmax(axis=0)
    assert list(groups == groups[0]) == [True] * 8 + [False] * 8


def test_one_steep_count_among_measurements_swamps_no_result():
    x, z = blocks(800, 2, 5, correlation=0.7)
    days = np.random.default_rng(0).poisson(np.exp(np.minimum(2 + 3 * (z[:, 0] - z[:, 1]), 6)))
    study = bf.run(pd.DataFrame(x).add_prefix("v").assign(days=days), n_factors=2, **QUICK)
    assert study.results.data.types == {"days": "count"}
    far = study.decode(np.pad([[6, -6], [-6, 6]], [(0, 0), (0, len(study.factors) - 2)]))
    assert far["days"].max() <= days.max() * 1.001
    assert study.factors["explained"].max() <= 1
    # No variance can pass that of a column which is at either end of its range half of the time.
    assert study.evaluators["fvh_lt"].matrix["days"].max() <= (days.max() / days.std()) ** 2 / 3


def test_a_mixed_table_with_gaps_and_a_type_that_is_overruled(tmp_path):
    rng = np.random.default_rng(0)
    x, z = blocks(600, 2, 4)
    x[:, 1::4], x[:, 2::4] = x[:, 1::4] > 0.5, np.digitize(x[:, 2::4], [-1, 0, 0.4, 1.5])
    x[:, 3::4] = rng.poisson(np.exp(1 + 0.8 * x[:, 3::4]))
    x[rng.random(x.shape) < 0.05] = np.nan
    table = pd.DataFrame(x, columns=[*"abcdefgh"])
    study = bf.run(table, tmp_path, data={"types": {"g": "continuous"}}, **QUICK)
    expected = {"b": "binary", "c": "ordinal", "d": "count", "f": "binary", "h": "count"}
    assert study.results.data.types == expected
    assert len(study.informative) == 2
    assert recovered(study, z) > 0.9
    again = bf.load(tmp_path)
    np.testing.assert_allclose(again.encode(table), study.latents.drop(columns="split"), atol=1e-4)
    drawn = again.generate(200, noise=True)
    assert {*drawn["b"]} == {0, 1}
    assert {*drawn["c"]} <= {0, 1, 2, 3, 4}


def test_typed_may_be_on_where_every_column_is_continuous():
    assert bf.run(blocks(200, 2, 4)[0], model={"typed": True}, **BRIEF).factor_counts == [2]


def test_depth_alone_is_no_factor():
    assert bf.run(counts()[0], **QUICK).informative == []


def test_programs_are_found_under_depth_and_batches():
    x, z = counts(programs=2)
    batch = np.arange(len(x)) % 2
    x[batch == 1, 12:30] = np.random.default_rng(1).binomial(x[batch == 1, 12:30].astype(int), 0.3)
    table = pd.DataFrame(x).add_prefix("g").assign(batch=np.array(["a", "b"])[batch])
    study = bf.run(table, data={"conditions": ["batch"]}, **QUICK)
    assert list(study.factors["verdict"].iloc[study.informative]) == ["solid", "solid"]
    assert recovered(study, z) > 0.85
    # The last genes follow depth alone, which each row's reconstruction must take as given.
    assert np.median(study.results.feature_r2[30:]) > 0.3
    assert not [warning for warning in study.results.warnings if "--log" in warning]


def test_the_square_of_a_strong_program_is_no_factor():
    rng = np.random.default_rng(0)
    loadings = (np.arange(1000) % 4 == np.arange(2)[:, None]) * rng.normal(0, 0.7, 1000)
    x = rng.poisson(np.exp(rng.normal(size=(800, 2)) @ loadings + rng.normal(-1, 1.3, 1000)))
    assert bf.run(x, **BRIEF).factor_counts == [2]


def test_the_markers_of_a_rare_kind_of_row_lead_its_factor():
    rng = np.random.default_rng(0)
    rate = np.full((600, 48), 2.0) * rng.lognormal(0, 0.8, 48)
    rate[:, :6] = 0.05
    rate[:24, :6], rate[:24, 6:24] = 12, rate[:24, 6:24] / 4
    x = rng.poisson(rate * rng.lognormal(0, 0.5, (600, 1)))
    loadings = bf.run(x, **QUICK | {"seeds": 1}).loadings.to_numpy()[0]
    assert sorted(np.argsort(-loadings)[:6]) == list(range(6))


def test_two_large_lineages_of_blood_cells_do_not_hide_the_small_ones(shared):
    cells = pytest.importorskip("anndata").read_h5ad(shared / "data/wide/pbmc68k_counts.h5ad")
    trained = bf.train(cells[:600, :500].copy(), **BRIEF)
    # At least monocytes, and T, B, NK and plasma cells.
    assert trained.model(0).decoder.used >= 5


def test_the_tail_of_a_gene_is_no_code_for_missing_also_in_a_few_new_cells():
    x = counts()[0]
    x[:, :8] = np.random.default_rng(0).integers(3, size=(len(x), 8))
    x[:3, 0], x[:3, 1:8] = 9, 11
    dataset = read(x, DataOptions())
    few = prepare_like(x[:20], prepare(dataset, DataOptions()).schema, DataOptions())
    assert not [
        said for said in dataset.warnings + few.dataset.warnings if "--na-value" in flagged(said)
    ]
    x[:3, 0] = 999
    assert read(x, DataOptions()).missing() == {"x1": 3}


def test_depth_that_is_left_in_logarithms_is_named():
    x = counts()[0]
    with pytest.warns(
        StudyWarning,
        match="z1 follows .* In sequencing data, that reflects sequencing depth, which",
    ):
        bf.run(x, data={"log": True}, **BRIEF)


def test_another_model_is_warned_of_raw_counts():
    with pytest.warns(StudyWarning, match="48 of 48 features look like raw counts"):
        bf.train(counts(100)[0], model="BfVAE", seeds=1, jobs=1, training={"num_epochs": 1})


def test_a_checklist_of_rare_symptoms_has_its_factors():
    x = blocks(1500, 3, 8, noise=0.9)[0] / np.hypot(1, 0.9)
    rare = (x > np.linspace(1.3, 2, 8).tolist() * 3).astype(float)
    loadings = bf.LatentFactors(random_state=0).fit(rare).components_
    assert len(loadings) == 3
    assert loadings.max(axis=0).mean() == pytest.approx(1 / np.hypot(1, 0.9), abs=0.04)


def test_the_tabulated_negative_binomial_is_scipys():
    theta, value = torch.tensor([0.3, 5.0, 2900.0]), torch.tensor([0.0, 1, 31, 32, 33, 2e5])
    mean = (value[:, None] * 1.01 + 0.5).expand(6, 3)
    state = {"high": torch.tensor(torch.inf), "mean": torch.ones(3), "log_theta": theta.log()}
    px = TabulatedNegativeBinomial().distribution(mean.log(), state, mean, None)
    size = theta.double()
    expected = nbinom.logpmf(value[:, None].double(), size, size / (size + mean))
    np.testing.assert_allclose(px.log_prob(value[:, None].expand(6, 3)), expected, rtol=1e-3)
