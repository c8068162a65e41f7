"""Counting factors and finding their axes, on tables whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import FactorAnalysis
from sklearn.preprocessing import scale

import pythae_bf as bf
from pythae_bf.api import Rows
from pythae_bf.models.additive_vae.factor_analysis.analysis import analyse
from pythae_bf.models.additive_vae.factor_analysis.counting import make_plan, scree_elbow
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.solution import Solution
from pythae_bf.recovery import draw
from pythae_bf.recovery.benchmark import matched_correlation
from pythae_bf.stats import FactorModel, Moments, WorkingTable, factor_model


def blocks(rows, factors, size, noise=0.5, correlation=0.0, seed=0):
    rng = np.random.default_rng(seed)
    z = np.sqrt(1 - correlation) * rng.normal(size=(rows, factors))
    z += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    return np.repeat(z, size, axis=1) + noise * rng.normal(size=(rows, factors * size)), z


def working(x):
    return WorkingTable.of(Rows.from_array(np.nan_to_num(x), observed=~np.isnan(x)))


def start(x, most=30, count=None, **criteria):
    """The positions of some rows, and their scores."""
    table, criteria = working(x), Criteria(**criteria)
    plan = make_plan(table, criteria, most, count)
    scores = analyse(table, plan, criteria, most, count is not None).scores
    return table.positions[: len(scores)], scores


def directions(x):
    return FactorModel.counted(Moments(working(x)), 0.025).loadings.shape[1]


@settings(max_examples=15)
@given(st.integers(1, 15), st.integers(4, 8), st.floats(0.1, 0.7), st.floats(0, 0.5))
def test_the_count_is_exact_for_blocks_of_features(factors, size, noise, correlation):
    x, _ = blocks(400, factors, size, noise, correlation)
    assert start(x)[1].shape[1] == factors


@pytest.mark.parametrize("margin", [np.positive, np.exp])
def test_independent_columns_give_no_factor_in_19_of_20_tables(margin):
    tables = (np.random.default_rng(seed).normal(size=(300, 20)) for seed in range(20))
    assert sum(start(margin(x))[1].shape[1] > 0 for x in tables) <= 1


def test_a_small_factor_is_found_among_hundreds_of_noise_columns():
    x, _ = blocks(200, 1, 3)
    noise = np.random.default_rng(1).normal(size=(200, 400))
    assert start(np.column_stack([x, noise]))[1].shape[1] == 1


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_rare_features_that_fire_together_in_two_rows_are_no_factor():
    x, _ = blocks(200, 2, 5)
    rare = np.random.default_rng(1).exponential(0.01, size=(200, 30))
    rare[:2] += 1
    study = bf.run(np.column_stack([x, rare]), data={"keep_outliers": True}, seeds=1, jobs=1)
    assert len(study.informative) == 2


def test_extraction_agrees_with_scikit_learn():
    x = scale(blocks(500, 3, 4, noise=0.7)[0])
    ours = FactorModel.fit(Moments(working(x)), 3, likelihood=True)
    theirs = FactorAnalysis(3, svd_method="lapack", tol=1e-6).fit(x)
    np.testing.assert_allclose(ours.noise, theirs.noise_variance_, atol=0.01)


def test_rotation_recovers_the_correlation_between_factors():
    x = blocks(4000, 3, 5, correlation=0.5)[0]
    correlations = Solution.fit(Moments(working(x)), 3).correlations
    np.testing.assert_allclose(np.abs(correlations[np.triu_indices(3, 1)]), 0.5, atol=0.06)


def test_curves_of_one_factor_count_once():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(800, 2))
    curves = scale(np.column_stack([np.tanh(z), z**2, np.sin(2 * z)]))
    x = np.tile(curves, 3) + 0.3 * rng.normal(size=(800, 18))
    assert directions(x) > 2
    rows, scores = start(x)
    assert scores.shape[1] == 2
    assert matched_correlation(z[rows], scores) > 0.95


def test_a_curve_whose_only_rising_feature_stands_alone_counts_once():
    table = draw("non_linear", 10)  # Of one factor it has two squares, two sines and one tanh.
    rows, scores = start(np.asarray(table.table))
    assert scores.shape[1] == table.factors.shape[1]
    assert matched_correlation(table.factors[rows], scores) > 0.95


def test_factors_of_binary_features_are_not_threaded_onto_one_curve():
    x, _ = blocks(1000, 3, 6, correlation=0.3)
    assert start((x > 0.5).astype(float))[1].shape[1] == 3


def test_pairs_of_similar_items_do_not_break_up_the_traits():
    x, _ = blocks(3000, 3, 12, noise=1.0)
    wording = np.random.default_rng(1).normal(size=(3000, 18)) * np.linspace(0.7, 0.1, 18)
    x += np.repeat(wording, 2, axis=1)
    assert directions(x) > 6
    assert start(x)[1].shape[1] == 3
    assert start(x, level="parallel analysis")[1].shape[1] > 4


def test_the_elbow_is_the_steepest_fall_after_a_major_direction():
    assert scree_elbow(np.array([9, 6, 5, 1.5, 1.3, 0.6, 0.1]), Criteria()) == 3
    assert scree_elbow(np.array([9, 6, 5, 1.5, 1.3, 0.6, 0.1]), Criteria(major=0.5)) == 6
    fading = np.array([6, 5, 4.5, 3.4, 3, 2.8])
    assert scree_elbow(fading, Criteria()) is None
    assert scree_elbow(fading, Criteria(elbow=1.3)) == 3


@pytest.mark.parametrize(("alpha", "quantile"), [(0.05, 0.9793), (0.01, 2.0234)])
def test_the_tail_has_the_quantiles_of_tracy_and_widoms_table(alpha, quantile):
    # With both roots at 10, Johnstone's centre is 400 and his scale 20 / 5^(1/3).
    eigenvalue = (400 + quantile * 20 / 5 ** (1 / 3)) / 101
    assert factor_model.tracy_widom_tail(eigenvalue, 101, 100) == pytest.approx(alpha, rel=0.05)


def test_a_fit_that_runs_out_of_iterations_says_so(monkeypatch):
    moments = Moments(working(blocks(300, 3, 4)[0]))
    assert FactorModel.fit(moments, 3).converged
    monkeypatch.setattr(factor_model, "_MOST_ITERATIONS", 2)
    assert not FactorModel.fit(moments, 3).converged


@pytest.mark.parametrize(("most", "count", "expected"), [(2, None, 2), (9, 3, 3), (9, 6, 6)])
def test_a_limit_or_a_given_count_is_kept(most, count, expected):
    assert start(blocks(300, 4, 4)[0], most, count)[1].shape[1] == expected


@given(st.integers(2, 14), st.integers(1, 6), st.integers(1, 3), st.sampled_from([None, 1, 5]))
def test_tiny_tables_with_constant_and_twin_columns_give_finite_scores(rows, width, levels, count):
    x = np.random.default_rng(rows).integers(levels, size=(rows, width)).astype(float)
    positions, scores = start(np.column_stack([x, x[:, 0]]), count=count)
    assert len(positions) == len(scores)
    assert np.isfinite(scores).all()
