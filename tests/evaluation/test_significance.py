"""The p-values, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import scale

from pythae_bf.api import Rows
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.evaluation.nuisance import nuisances
from pythae_bf.evaluation.significance import held_out_p_values, p_values

SUBJECTS = np.arange(120) // 6
PROCESSES = {
    "independent": lambda rng, width: rng.normal(size=(120, width)),
    "series": lambda rng, width: rng.normal(size=(120, width)).cumsum(axis=0),
    "groups": lambda rng, width: rng.normal(rng.normal(size=(20, width))[SUBJECTS], 0.3),
}


def rows_of(x, dependence="independent"):
    table = pd.DataFrame(x).add_prefix("v").assign(subject=SUBJECTS[: len(x)])
    told = {"group": "subject"} if dependence == "groups" else {"dependence": dependence}
    options = DataOptions(**told, test_fraction=0, keep_outliers=True)
    return prepare(read(table, options), options).rows


def first_component(rows):
    return np.linalg.svd(rows.flat(), full_matrices=False)[2][:1]


def p_value(rows, pattern=None, conditional=True):
    pattern = first_component(rows) if pattern is None else pattern
    return p_values(rows.flat() @ pattern.T, rows, conditional)[0]


@pytest.mark.parametrize("kind", PROCESSES)
def test_the_best_direction_of_unrelated_columns_is_seldom_significant(kind):
    tables = [PROCESSES[kind](np.random.default_rng(seed), 6) for seed in range(12)]
    assert sum(p_value(rows_of(x, kind)) <= 0.05 for x in tables) <= 2
    if kind != "independent":
        assert p_value(rows_of(tables[0])) < 0.01


@pytest.mark.parametrize("kind", PROCESSES)
def test_a_true_factor_is_significant(kind):
    rng = np.random.default_rng(0)
    rows = rows_of(PROCESSES[kind](rng, 1) + 0.5 * PROCESSES[kind](rng, 6), kind)
    assert p_value(rows, np.ones((1, 6))) <= 0.01


def test_a_pattern_that_was_fitted_to_a_wide_table_of_noise_is_not_significant():
    tables = (scale(np.random.default_rng(seed).normal(size=(20, 300))) for seed in range(8))
    assert sum(p_value(Rows.from_array(x)) <= 0.05 for x in tables) <= 1


def test_a_factor_that_is_small_among_the_columns_is_significant():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 400))
    x[:, :3] += 1.2 * rng.normal(size=(200, 1))
    rows, pattern = Rows.from_array(scale(x)), 0.7 * (np.arange(400) < 3)[None]
    assert p_value(rows, pattern) < 0.01


def test_a_small_factor_beside_a_dominant_one_is_significant():
    rng = np.random.default_rng(0)
    z, shape = rng.normal(size=(200, 2)), np.linspace(-0.1, 0.1, 12)
    x = z[:, :1] + z[:, 1:] * shape + 0.02 * rng.normal(size=(200, 12))
    assert p_values(z, Rows.from_array(scale(x)), True).max() < 0.01


def test_a_latent_borrows_nothing_from_a_factor_on_which_it_loads_a_little():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 10))
    x[:, :5] += 2 * rng.normal(size=(2000, 1))
    patterns = np.array([[0.9] * 5 + [0] * 5, [0.2] * 5 + [0.7] * 5])
    real, spurious = p_values(x @ patterns.T, Rows.from_array(scale(x)), True)
    assert real < 0.01 < 0.05 < spurious


@pytest.mark.parametrize("strength", [0, 1])
def test_shares_are_significant_only_for_a_factor_in_the_parts(strength):
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(120, 12)) * 0.5 + np.r_[2, np.zeros(11)]
    logs[:, 1:6] += strength * rng.normal(size=(120, 1))
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    assert (p_value(rows_of(shares)) <= 0.05) == bool(strength)


def test_what_a_condition_explains_counts_only_for_a_model_that_was_not_given_it():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=(200, 1))
    rows = Rows.from_array(scale(dose + rng.normal(size=(200, 5))), conditions=dose)
    given, hidden = (p_value(rows, np.ones((1, 5)), c) for c in (True, False))
    assert hidden < 0.01 < 0.05 < given


def test_a_latent_that_follows_the_gaps_says_so():
    rng = np.random.default_rng(0)
    x, skipped = rng.normal(size=(120, 4)), rng.random(120) < 0.4
    x[skipped, 2] = np.nan
    scores = np.column_stack([skipped + 0.1 * rng.normal(size=120), x[:, 0]])
    gaps, none = nuisances(rows_of(x), scores)
    assert gaps.is_artefact
    assert "missing" in gaps.warning("z1")
    assert none is None


@pytest.mark.parametrize("strength", [0, 0.5])
def test_the_depth_of_counts_is_no_evidence(strength):
    rng = np.random.default_rng(0)
    pattern = (np.arange(60) < 15)[None] * 1.0
    logs = rng.normal(1, 1, 60) + rng.normal(size=(120, 1))
    counts = rng.poisson(np.exp(logs + strength * rng.normal(size=(120, 1)) * pattern))
    scores = np.log((1 + counts @ pattern.T) / counts.sum(axis=1, keepdims=True))
    assert (p_values(scores, rows_of(counts), True)[0] <= 0.05) == bool(strength)


def test_a_latent_that_explains_many_columns_worth_of_unseen_rows_is_significant():
    rows = Rows.from_array(scale(np.random.default_rng(0).normal(size=(50, 1000))))
    found = held_out_p_values(np.array([0.2, 0.001, -0.1]), rows)
    np.testing.assert_allclose(found, [0.005, 1, 1], rtol=1e-3)
    assert held_out_p_values(np.array([0.9]), rows_of(rows.flat(), "series")) == 1
