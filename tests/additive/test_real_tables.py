"""The default model on tables with planned gaps, typing errors and known conditions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.data.columns.outliers import find_fences
from pythae_bf.errors import FolderError, StudyWarning
from pythae_bf.models.additive_vae.factor_analysis.solution import Solution
from pythae_bf.recovery.benchmark import matched_correlation
from pythae_bf.stats import Moments
from pythae_bf.stats.conditions import condition_effects
from tests.additive.test_initialization import blocks, start, working

pytestmark = [
    pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning"),
    pytest.mark.usefixtures("blank_report"),
]
QUICK = {"seeds": 2, "reference": {"runs": 1}, "evaluators": ["fvh_lt"], "jobs": 1}
BRIEF = {**QUICK, "seeds": 1, "training": {"num_epochs": 2}}
DESIGNS = {
    "two forms with anchors": lambda item, form: (item >= 2) & (item % 2 == form % 2),
    "three forms": lambda item, form: item % 4 == form % 3,
    "costly items for a few": lambda item, form: (item < 4) & (form > 0),
}


def with_gaps(x, design, size=8):
    item, form = np.arange(x.shape[1]) % size, np.arange(len(x))[:, None] % 6
    return np.where(DESIGNS[design](item, form), np.nan, x)


def recovered(study, z):
    return matched_correlation(z, study.latents.iloc[:, study.informative].to_numpy(float))


@settings(max_examples=15)
@given(st.sampled_from(list(DESIGNS)), st.integers(1, 5), st.floats(0, 0.4), st.integers(0, 99))
def test_items_that_are_missing_by_design_add_no_factor(design, factors, correlation, seed):
    x, _ = blocks(900, factors, 8, correlation=correlation, seed=seed)
    assert start(with_gaps(x, design))[1].shape[1] == factors


@pytest.mark.parametrize("design", DESIGNS)
def test_noise_with_planned_gaps_has_no_factor(design):
    x = np.random.default_rng(0).normal(size=(600, 16))
    assert start(with_gaps(x, design))[1].shape[1] == 0


def test_items_that_no_one_answered_together_get_their_true_correlation():
    x, _ = blocks(6000, 1, 8, noise=1.0)
    x = with_gaps(x / 2**0.5, "two forms with anchors")
    loadings = Solution.fit(Moments(working(x)), 1).pattern[:, 0]
    assert loadings[2] * loadings[3] == pytest.approx(0.5, abs=0.05)


def test_a_study_of_two_forms_finds_the_factors_solid():
    x, z = blocks(600, 2, 8)
    study = bf.run(with_gaps(x, "two forms with anchors"), **QUICK)
    assert list(study.factors["verdict"][:3]) == ["solid", "solid", "inactive"]
    assert recovered(study, z) > 0.95


@pytest.mark.parametrize("rows", [[7] * 12, range(20, 32)], ids=["one row", "one in each column"])
def test_typing_errors_are_named_and_leave_the_factors_as_they_were(rows, tmp_path):
    x, z = blocks(300, 3, 4)
    x += 10
    x[rows, range(12)] *= 10
    with pytest.warns(StudyWarning, match=rf"12 values far from.*row {rows[0] + 1} \("):
        study = bf.run(x, tmp_path, **QUICK)
    assert list(study.factors["verdict"][:4]) == ["solid"] * 3 + ["inactive"]
    assert recovered(study, z) > 0.95
    np.testing.assert_allclose(bf.load(tmp_path).encode(x), study.latents.iloc[:, :-2], atol=1e-5)
    assert study.latents["set_aside"].tolist() == np.bincount(rows, minlength=300).tolist()
    assert not [warning for warning in study.results.warnings if "skewed" in warning]
    with pytest.raises(FolderError, match="outliers"):
        bf.run(x, tmp_path, data={"keep_outliers": True}, **QUICK)


def test_the_factors_under_strong_conditions_are_found_and_the_conditions_are_not(tmp_path):
    x, z = blocks(600, 2, 5)
    best = matched_correlation(z, x.reshape(600, 2, 5).mean(axis=2))
    rng = np.random.default_rng(1)
    site, age = rng.integers(3, size=600), rng.normal(50, 10, 600)
    shifts, bends = 5 * rng.normal(size=(3, 10)), rng.normal(size=10)
    x += shifts[site] + np.outer(np.cos(age / 7), 2 * bends)
    table = pd.DataFrame(x).add_prefix("x").assign(site=np.array([*"abc"])[site], age=age)
    table.iloc[::7, 0] = None
    bf.run(table, tmp_path, data={"conditions": ["site", "age"]}, **QUICK)
    study = bf.load(tmp_path)
    assert study.config["model"]["name"] == "AdditiveVAE"
    assert list(study.factors["verdict"][:3]) == ["solid", "solid", "inactive"]
    assert recovered(study, z) > best - 0.02
    first, second = (study.generate(1, {"site": name, "age": 50}) for name in "ab")
    np.testing.assert_allclose((second - first).iloc[0], shifts[1] - shifts[0], atol=0.35)


def test_a_condition_with_many_levels_makes_no_factor_of_noise():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 150))).add_prefix("x")
    table["family"] = [f"f{row // 4}" for row in range(200)]
    trained = bf.train(table, data={"conditions": ["family"]}, seeds=1)
    assert trained.model().decoder.used == 0


def test_straight_effects_are_least_squares_on_each_features_observed_cells():
    rng = np.random.default_rng(0)
    conditions = rng.normal(size=(80, 2))
    x, seen = (
        conditions @ rng.normal(size=(2, 4)) + rng.normal(size=(80, 4)),
        rng.random((80, 4)) > 0.2,
    )
    terms = np.stack([conditions, conditions**2], axis=-1)
    rest, effects = condition_effects(x, seen, conditions, terms)
    assert not effects[:, 1].any()
    for j, known in enumerate(seen.T):
        design = np.column_stack([conditions, np.ones(80)])[known]
        expected = np.linalg.lstsq(design, x[known, j], rcond=None)[0]
        np.testing.assert_allclose([*effects[:, 0, j], rest[known, j].mean()], expected, atol=1e-4)


def test_many_outliers_of_all_sizes_leave_the_factors_as_they_were():
    rng, (x, z) = np.random.default_rng(1), blocks(600, 2, 6)
    clean = matched_correlation(z, x.reshape(600, 2, 6).mean(axis=2))
    wild = rng.random(x.shape) < 0.015
    x[wild] = rng.choice([-1, 1], wild.sum()) * rng.uniform(7, 30, wild.sum())
    assert recovered(bf.run(x, **BRIEF), z) > clean - 0.02


def test_a_rare_group_of_rows_and_a_long_tail_are_no_outliers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 3))
    x[:15, :2] += rng.uniform(5, 14, (15, 1))
    x[:, 2] = np.exp(x[:, 2])
    assert find_fences(x, ("a", "b", "c"), ()) == {}
    assert [*find_fences(x[:, 1:], ("b", "c"), ())] == ["b"]
