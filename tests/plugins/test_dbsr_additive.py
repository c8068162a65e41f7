import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from pythae_bf.api import Skipped, UserError
from pythae_bf_plugins.dbsr_additive import DbsrAdditive, solver
from pythae_bf_plugins.dbsr_additive.splines import spline_basis
from tests.plugins.toys import codes_of, seed_of


def fit(x, means, sd=None, **options):
    return DbsrAdditive(**options).evaluate(seed_of(codes_of(means, sd), x))


def curved(n=400):
    """Each of three latents has a line, a square and two sines. Twenty columns are noise."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(n, 3))
    signal = np.hstack([-z, z**2, np.sin(z), np.sin(2 * z)])
    x = np.hstack([signal / signal.std(axis=0), np.zeros((n, 20))])
    return x + 0.4 * rng.normal(size=x.shape), z


def test_lines_squares_and_sines_go_to_their_own_latents_and_noise_to_none():
    found = fit(*curved())
    expected = np.hstack([np.tile(np.eye(3), 4), np.zeros((3, 20))]) > 0
    assert np.array_equal(found.matrix > 0, expected) and found.matrix[expected].min() > 0.55
    linear, nonlinear = (found.tables[name].to_numpy()[0] for name in ("linear", "nonlinear"))
    assert linear[0] < -0.55 and nonlinear[0] < 0.1
    assert abs(linear[3]) < 0.15 and nonlinear[3] > 0.55
    # Twelve features of 32 have a signal, which is 1 / 1.16 of their variance.
    assert found.scores["r2"] == pytest.approx(12 / 32 / 1.16, abs=0.02)
    assert not found.warnings


def test_straight_lines_alone_miss_the_squares():
    assert fit(*curved(), df=1).matrix[:, 3:6].max() < 0.05


@pytest.mark.parametrize("ratio", [1.4, 2.5])
def test_the_sizes_equal_those_of_a_general_solver(ratio):
    rng = np.random.default_rng(1)
    z = rng.normal(size=(60, 3)) + rng.normal(size=(60, 1))
    x = z[:, 0] ** 2 + np.sin(z[:, 1]) + z[:, 2] + rng.normal(size=60) / 3
    design = np.hstack([spline_basis(column, 2) for column in z.T])
    target = (x - x.mean()) / np.linalg.norm(x - x.mean())

    # The variables are the coefficients, a bound on each specific size, and one on the shared.
    def loss(v):
        return ((target - design @ v[:6]) ** 2).sum() / 2 + 0.05 * (v[6:9].sum() + ratio * v[9])

    def slack(v):
        return v[6:9] + v[9] - np.linalg.norm(v[:6].reshape(3, 2), axis=1)

    best = minimize(
        loss,
        np.full(10, 0.1),
        method="SLSQP",
        bounds=[(None, None)] * 6 + [(0, None)] * 4,
        constraints={"type": "ineq", "fun": slack},
        options={"ftol": 1e-13},
    )
    found = fit(x[:, None], z, df=2, lambda_d=0.05, lambda_b=0.05 * ratio, tolerance=1e-9)
    assert best.x[9] > 0.05
    np.testing.assert_allclose(found.matrix[:, 0], best.x[6:9], atol=1e-4)
    assert found.tables["B"].to_numpy().max() == pytest.approx(best.x[9], abs=1e-4)
    assert found.details["objective"] == pytest.approx(best.fun, abs=1e-6)


def test_batches_and_the_units_and_signs_of_the_inputs_change_nothing(monkeypatch):
    x, z = curved(100)
    found = fit(x, z, tolerance=1e-9)
    monkeypatch.setattr(solver, "_COEFFICIENTS_AT_ONCE", 50)
    other = fit(x * 64 + 8, 3 - z * 1e-3, tolerance=1e-9)
    np.testing.assert_allclose(other.matrix, found.matrix, atol=1e-5)
    assert other.details["objective"] == pytest.approx(found.details["objective"])


def test_a_latent_out_of_use_claims_nothing_even_in_step_with_another():
    x, z = curved(100)
    padded = fit(x, np.column_stack([z, 0.02 * z[:, 0], 0.3 * z[:, 1], np.ones(100)]))
    assert not padded.matrix[3:].any()
    assert padded.matrix[:3, :12].any(axis=0).all()
    collapsed = fit(x, z / 100, sd=np.ones_like(z))
    assert not collapsed.matrix.any() and not collapsed.warnings


@settings(max_examples=25)
@given(levels=st.integers(1, 40), df=st.integers(1, 12), seed=st.integers(0, 99))
def test_the_basis_is_orthonormal_and_centred_however_few_the_distinct_values(levels, df, seed):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.normal(size=levels), 40, p=rng.dirichlet(np.full(levels, 0.3)))
    basis = spline_basis(values, df)
    used = basis.any(axis=0)
    assert used.sum() < len(set(values)) and used[0] == (len(set(values)) > 1)
    np.testing.assert_allclose(basis.T @ basis, np.diag(used), atol=1e-6)
    np.testing.assert_allclose(basis.sum(axis=0), 0, atol=1e-6)


def test_too_few_rows_too_few_iterations_and_codes_that_are_not_finite_are_named():
    with pytest.raises(Skipped, match="need 18 rows, and there are 17"):
        fit(*curved(17))
    assert "max_iterations" in fit(*curved(50), max_iterations=1).warnings[0]
    with pytest.raises(UserError, match="not finite"):
        fit(curved(20)[0], np.full((20, 2), np.inf))
