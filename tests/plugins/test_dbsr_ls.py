from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.metrics import adjusted_rand_score

from pythae_bf._utils.options import parse_options
from pythae_bf.api import Rows, Skipped, UserError, lssi
from pythae_bf.data.named.factor_tables import FA100
from pythae_bf.errors import ConfigError
from pythae_bf_plugins.dbsr_ls import DbsrLs
from tests.plugins.toys import codes_of, seed_of


def problem(n, p, k, random_seed=0):
    """Correlated features in odd units, and latents that mix the factors behind them."""
    rng = np.random.default_rng(random_seed)
    factors = rng.normal(size=(n, 3))
    x = (factors @ rng.normal(size=(3, p)) + rng.normal(size=(n, p))) * rng.uniform(1, 50, p) + 9
    return x.astype(np.float32), factors @ rng.normal(size=(3, k)) + rng.normal(size=(n, k)) / 5 + 2


def fit(x, means, **options):
    return DbsrLs(**options).evaluate(seed_of(codes_of(means), x))


def parts(found):
    return found.tables["D"].to_numpy(), found.tables["B"].to_numpy()


def standardised(x, means):
    x = x.astype(float)
    return (x - x.mean(axis=0)) / x.std(axis=0), means - means.mean(axis=0)


def equation_4(x, means, d, b, lambda_d, lambda_b):
    x, m = standardised(x, means)
    error = ((m - x @ (d + b).T) ** 2).sum() / (2 * len(x))
    return error + lambda_d * np.abs(d).sum() + lambda_b * np.abs(b).max(axis=0).sum()


def quadratic_programme(x, means, lambda_d, lambda_b):
    """D and B by SLSQP, over the variables D+ >= 0, D- >= 0, B, and a bound t on each |B_j|."""
    (x, m), p, k = standardised(x, means), x.shape[1], means.shape[1]
    size = k * p

    def loss(v):
        plus, minus, b = v[: 3 * size].reshape(3, k, p)
        residual = m - x @ (plus - minus + b).T
        slope = -(residual.T @ x).ravel() / len(x)
        cost = lambda_d * (plus + minus).sum() + lambda_b * v[-p:].sum()
        gradient = np.r_[lambda_d + slope, lambda_d - slope, slope, np.full(p, lambda_b)]
        return (residual**2).sum() / (2 * len(x)) + cost, gradient

    t, none = np.tile(np.eye(p), (k, 1)), np.zeros((size, 2 * size))
    within = np.block([[none, np.eye(size), t], [none, -np.eye(size), t]])
    v = minimize(
        loss,
        np.zeros(3 * size + p),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * 2 * size + [(None, None)] * (size + p),
        constraints=LinearConstraint(within, lb=0),
        options={"ftol": 1e-15, "maxiter": 2000},
    ).x
    plus, minus, b = v[: 3 * size].reshape(3, k, p)
    return plus - minus, b


@pytest.mark.parametrize("ratio", [1.3, 1.5, 2.5, 3.7])
def test_d_and_b_equal_those_of_a_general_quadratic_solver(ratio):
    x, means = problem(60, 6, 4)
    found = fit(x, means, lambda_d=0.05, lambda_b=0.05 * ratio)
    d, b = quadratic_programme(x, means, 0.05, 0.05 * ratio)
    assert np.abs(d).max() > 0.1 and np.abs(b).max() > 0.01
    np.testing.assert_allclose(parts(found), (d, b), atol=1e-4)
    np.testing.assert_allclose(found.matrix, np.abs(d), atol=1e-4)
    assert found.details["objective"] == pytest.approx(
        equation_4(x, means, d, b, 0.05, 0.05 * ratio)
    )


def test_at_equal_penalties_b_is_the_sum_clipped_at_its_second_largest_magnitude():
    x, means = problem(60, 6, 4)
    d, b = parts(fit(x, means, lambda_d=0.05, lambda_b=0.05))
    theirs = sum(quadratic_programme(x, means, 0.05, 0.05))
    second = np.sort(np.abs(theirs), axis=0)[-2]
    np.testing.assert_allclose(b, theirs.clip(-second, second), atol=1e-4)
    np.testing.assert_allclose(d + b, theirs, atol=1e-4)
    assert np.count_nonzero(d, axis=0).max() == 1


def test_a_whole_ratio_splits_alike_however_it_rounds():
    x, means = problem(60, 6, 4)
    rounded_down = fit(x, means, lambda_d=0.1, lambda_b=0.3)
    rounded_up = fit(x, means, lambda_d=0.1, lambda_b=0.1 * 3)
    np.testing.assert_allclose(parts(rounded_down), parts(rounded_up), atol=1e-6)


@pytest.mark.parametrize("shape", [(80, 10), (30, 900)])
def test_a_prohibitive_lambda_b_leaves_a_lasso_per_latent(shape):
    x, means = problem(*shape, 3)
    d, b = parts(fit(x, means, lambda_d=0.1, lambda_b=0.31, tolerance=1e-9))
    lasso = Lasso(alpha=0.1, tol=1e-12, max_iter=100_000).fit(*standardised(x, means))
    assert not b.any()
    np.testing.assert_allclose(d, lasso.coef_, atol=1e-5)


@settings(max_examples=20)
@given(
    n=st.integers(5, 60),
    p=st.sampled_from([1, 4, 30, 700]),
    k=st.integers(1, 6),
    lambda_d=st.floats(0.02, 1),
    ratio=st.sampled_from([1, 1.5, 2, 3.3]),
    ridge=st.sampled_from([0, 0, 0.02, 30]),
)
def test_the_solution_meets_the_kkt_conditions_on_every_feature(n, p, k, lambda_d, ratio, ridge):
    x, means = problem(n, p, k, random_seed=n)
    lambda_b = lambda_d * ratio
    d, b = parts(fit(x, means, lambda_d=lambda_d, lambda_b=lambda_b, ridge=ridge, tolerance=1e-8))
    x, m = standardised(x, means)
    slope = (m - x @ (d + b).T).T @ x / n - ridge * (d + b)
    assert np.abs(slope).max() <= lambda_d * 1.001
    assert np.abs(slope).sum(axis=0).max() <= lambda_b * 1.001
    np.testing.assert_allclose(slope * d, lambda_d * np.abs(d), atol=1e-6)
    np.testing.assert_allclose((slope * b).sum(axis=0), lambda_b * np.abs(b).max(axis=0), atol=1e-6)


def test_default_penalties_recover_blocks_and_their_signs():
    rng = np.random.default_rng(0)
    loadings = np.kron(np.eye(3), [1, -1, 1])
    x = rng.normal(size=(500, 3)) @ loadings + 0.3 * rng.normal(size=(500, 9))
    found = fit(x, np.column_stack([x @ loadings.T / 3, rng.normal(size=500) / 100]))
    assert np.array_equal(np.sign(found.tables["D"].round(2)), [*loadings, np.zeros(9)])
    assert found.scores["r2"] > 0.98
    assert list(found.tables["D"].index) == ["z1", "z2", "z3", "z4"]
    assert found.details["duality_gap"] <= 1e-6 and not found.warnings


def test_default_penalties_follow_the_scale_of_the_latents_and_ignore_that_of_the_features():
    x, means = problem(40, 300, 3)
    found, rescaled = fit(x, means), fit(x * 64, means * 1e-3)
    assert found.matrix.any()
    np.testing.assert_allclose(rescaled.matrix * 1e3, found.matrix, atol=1e-5)


def test_wide_data_gets_a_dearer_b_which_gives_more_latents_features_of_their_own():
    x, means = problem(40, 1000, 10)
    found = fit(x, means)
    lambda_d = found.details["lambda_d"]
    assert found.details["lambda_b"] == pytest.approx(5.5 * lambda_d)
    assert found.matrix.any(axis=1).sum() >= 5
    usual = fit(x, means, lambda_d=lambda_d, lambda_b=1.5 * lambda_d)
    assert usual.matrix.any(axis=1).sum() < found.matrix.any(axis=1).sum()


def test_dead_latents_do_not_change_the_default_penalties():
    x, means = problem(20, 100, 4)
    alone, padded = fit(x, means), fit(x, np.hstack([means, 1e-3 * means]))
    assert padded.details["lambda_b"] == pytest.approx(alone.details["lambda_b"])


def test_twin_latents_share_every_feature_and_warn_that_d_is_empty():
    x, means = problem(40, 5, 1)
    found = fit(x, np.hstack([means, -means]))
    assert not found.matrix.any()
    np.testing.assert_allclose(found.tables["B"].loc["z1"], -found.tables["B"].loc["z2"])
    assert "Raise lambda_b" in found.warnings[0]


def test_one_penalty_implies_the_other():
    assert fit(*problem(20, 3, 2), lambda_d=0.2).details["lambda_b"] == pytest.approx(0.3)
    assert fit(*problem(20, 3, 2), lambda_b=0.3).details["lambda_d"] == pytest.approx(0.2)


def test_constant_features_and_latents_get_zeros_and_change_nothing():
    x, means = problem(50, 5, 2)
    padded = fit(np.column_stack([x, np.full(50, 0.1)]), np.column_stack([means, np.full(50, 0.1)]))
    np.testing.assert_allclose(padded.matrix, np.pad(fit(x, means).matrix, (0, 1)), atol=1e-5)
    collapsed = fit(x, np.ones((50, 2)))
    assert not collapsed.matrix.any() and not collapsed.warnings and collapsed.scores["r2"] == 0


def test_lambda_b_below_lambda_d_is_refused():
    with pytest.raises(ConfigError, match=r"dbsr_ls: with lambda_b \(0.1\) below lambda_d"):
        parse_options(DbsrLs, {"lambda_d": 0.2, "lambda_b": 0.1}, "evaluators.dbsr_ls", "dbsr_ls")


def test_stopping_early_warns_and_the_gap_still_bounds_the_excess():
    x, means = problem(40, 300, 3)
    early, best = (fit(x, means, lambda_d=0.02, max_iterations=most) for most in (25, 20_000))
    assert "max_iterations" in early.warnings[0] and early.details["iterations"] == 25
    excess = 1 - best.details["objective"] / early.details["objective"]
    assert 0 < excess <= early.details["duality_gap"]


def test_penalties_that_keep_nothing_warn():
    assert "Lower the penalties" in fit(*problem(20, 3, 2), lambda_d=100).warnings[0]


def test_max_rows_takes_the_first_rows_and_defaults_to_a_thousand_images():
    x, means = problem(1100, 4, 2)
    first = fit(x[:1000], means[:1000]).matrix
    np.testing.assert_array_equal(fit(x, means, max_rows=1000).matrix, first)
    np.testing.assert_array_equal(fit(x.reshape(-1, 1, 2, 2), means).matrix, first)


def test_one_row_and_huge_images_are_skipped_without_being_read():
    with pytest.raises(Skipped, match="2 or more rows"):
        fit(np.ones((1, 3)), np.ones((1, 2)))
    huge = Rows(SimpleNamespace(shape=(100, 3, 512, 512)), ("pixel",) * 3 * 512 * 512)
    with pytest.raises(Skipped, match="max_rows"):
        fit(huge, np.ones((100, 2)))


def test_codes_that_are_not_finite_are_an_error():
    with pytest.raises(UserError, match="not finite"):
        fit(problem(9, 3, 2)[0], np.full((9, 2), np.nan))


def blocks_and_noise(sizes, n_noise, rng, n=120):
    """A table, latents of unequal spread that follow its factors, and each feature's factor."""
    owners = np.repeat([*range(len(sizes)), -1], [*sizes, n_noise])
    factors = rng.normal(size=(n, len(sizes)))
    loadings = rng.uniform(0.65, 0.95, len(owners)) * rng.choice([-1, 1], len(owners))
    x = factors[:, owners] * loadings * (owners >= 0)
    x += rng.normal(size=x.shape) * np.sqrt(1 - loadings**2)
    return x, factors * np.linspace(1, 0.55, len(sizes)), owners


@pytest.mark.parametrize(("sizes", "n_noise"), [((150,) * 4, 30), ((330, 120, 24, 6), 150)])
def test_the_default_names_and_groups_the_blocks_of_a_wide_table_and_no_noise(sizes, n_noise):
    x, means, owners = blocks_and_noise(sizes, n_noise, np.random.default_rng(5))
    echo = 0.03 * means[:, :1]  # a latent out of use, in step with the first
    found = fit(x, np.hstack([means, echo]))
    named = found.matrix.any(axis=0)
    assert named[owners >= 0].mean() > 0.97 and named[owners < 0].sum() <= 1
    assert adjusted_rand_score(owners, np.where(named, found.matrix.argmax(axis=0), -1)) > 0.95
    assert not found.matrix[-1].any() and found.scores["r2"] > 0.9
    assert found.details["iterations"] < 20 and not found.warnings


@pytest.mark.parametrize("options", [{}, {"lambda_d": 0.3, "lambda_b": 0.3, "ridge": "auto"}])
def test_with_a_ridge_the_true_factors_of_fa100_separate_its_near_copies(options):
    made = FA100(rows=2000).load()
    matrix = fit(made.values, made.factors.values, **options).matrix
    assert matrix.argmax(axis=0).tolist() == np.repeat(range(6), FA100.blocks).tolist()
    assert lssi(matrix, 6).value > 0.9


@pytest.mark.parametrize("shape", [(80, 10), (30, 400)])
@pytest.mark.parametrize("ridge", [0.01, 5])
def test_a_prohibitive_lambda_b_and_a_ridge_leave_an_elastic_net_per_latent(shape, ridge):
    x, means = problem(*shape, 2)
    found = fit(x, means, lambda_d=0.1, lambda_b=0.21, ridge=ridge, tolerance=1e-9)
    net = ElasticNet(alpha=0.1 + ridge, l1_ratio=0.1 / (0.1 + ridge), tol=1e-11, max_iter=10**5)
    np.testing.assert_allclose(parts(found)[0], net.fit(*standardised(x, means)).coef_, atol=1e-5)
    objective = equation_4(x, means, *parts(found), 0.1, 0.21) + ridge * (net.coef_**2).sum() / 2
    assert found.details["objective"] == pytest.approx(objective)


def test_a_strong_factor_that_no_latent_follows_does_not_derail_the_gradient_steps():
    x, means, owners = blocks_and_noise((10, 10, 400), 0, np.random.default_rng(0))
    found = fit(x, means[:, :2])
    assert not found.warnings and found.matrix[:, owners < 2].any(axis=0).all()


def test_exact_copies_share_their_coefficient_equally():
    x, means = problem(50, 4, 2)
    total = sum(parts(fit(np.hstack([x, x]), means)))
    assert total.any()
    np.testing.assert_allclose(total[:, :4], total[:, 4:], atol=1e-9)


def test_latents_that_follow_no_feature_name_none_and_say_so():
    z = np.linspace(-1, 1, 100)[:, None]
    found = fit(np.hstack([z**2, np.cos(z), np.abs(z) + z / 50]), z)
    assert not found.matrix.any() and "by chance" in found.warnings[0]


def test_a_given_penalty_means_the_papers_objective():
    x, means = problem(40, 30, 3)
    for options in ({"lambda_d": 0.1}, {"lambda_b": 0.1}, {"ridge": 0}):
        assert fit(x, means, **options).details["ridge"] == 0
    assert fit(x, means, **DbsrLs().model_dump()).details["ridge"] > 0
    with pytest.raises(ConfigError, match=r"dbsr_ls.ridge: expected .* 0 or 'auto', found -1"):
        parse_options(DbsrLs, {"ridge": -1}, "evaluators.dbsr_ls", "dbsr_ls")
