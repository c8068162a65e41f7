"""Counts of factors: several levels, many factors, weak ones, and products that are none."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.api import Rows
from pythae_bf.errors import StudyWarning
from pythae_bf.evaluation.levels import factor_levels
from pythae_bf.report.levels import nesting
from tests.additive.test_initialization import blocks, start
from tests.additive.test_real_tables import BRIEF, QUICK

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")


def counts_of(x):
    return sorted(bf.run(x, **BRIEF).factor_counts)


def traits_with_facets(rows=1500, traits=2, facets=4):
    parts = [blocks(rows, facets, 4, correlation=0.45, seed=seed)[0] for seed in range(traits)]
    names = [f"<t{t}f{f}i{i}>" for t in range(traits) for f in range(facets) for i in range(4)]
    return pd.DataFrame(np.hstack(parts), columns=names)


@pytest.mark.parametrize(("factors", "seed"), [(3, 0), (6, 1)])
def test_a_general_factor_is_a_level_only_where_the_factors_correlate(factors, seed):
    assert counts_of(blocks(600, factors, 5, seed=seed)[0]) == [factors]
    assert counts_of(blocks(600, factors, 5, correlation=0.5, seed=seed)[0]) == [1, factors]


def test_a_study_stores_its_counts_and_nests_facets_under_their_traits(tmp_path):
    study = bf.run(traits_with_facets(), tmp_path, **BRIEF)
    assert json.loads((tmp_path / "results.json").read_text("utf-8"))["factor_counts"] == [8, 2]
    assert bf.load(tmp_path).factor_counts == [8, 2]
    assert "also supports a solution with 2 factors" in study.summary()
    traits = [
        [{name[:3] for name in child.factor.leading} for child in branch.children]
        for branch in nesting(study.results.levels)
    ]
    assert sorted(traits, key=str) == [[{"<t0"}] * 4, [{"<t1"}] * 4]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "How the solutions nest" in page
    assert "<t0f" not in page
    scree = study.results.scree
    assert list(scree.eigenvalues > scree.null)[:9] == [True] * 8 + [False]


@pytest.mark.parametrize(("asked", "criterion"), [(2, "higher order"), (3, "given")])
def test_n_factors_chooses_the_count_and_the_supported_ones_stay(asked, criterion):
    study = bf.run(traits_with_facets(600), n_factors=asked, **BRIEF)
    assert study.model().decoder.used == asked
    assert study.factor_counts == [2, 8]
    assert [level.criterion for level in study.results.levels if level.factors[0].latent] == [
        criterion
    ]


def test_n_factors_is_the_number_of_latents_of_a_model_that_does_not_count():
    options = {"seeds": 1, "jobs": 1, "training": {"num_epochs": 1}}
    trained = bf.train(blocks(60, 2, 3)[0], model="BfVAE", n_factors=3, **options)
    assert trained.model().latent_dim == 3


@pytest.mark.parametrize("told", [None, 35])
def test_there_is_room_for_more_than_30_factors(told):
    options = {"seeds": 1, "jobs": 1, "training": {"num_epochs": 1}}
    trained = bf.train(blocks(700, 35, 3, noise=0.3)[0], n_factors=told, **options)
    assert trained.model().decoder.used == 35


def test_more_directions_than_are_sought_at_first_are_counted():
    assert start(blocks(1000, 70, 3, noise=0.3)[0], most=99)[1].shape[1] == 70


def test_factors_of_weak_loadings_count_where_the_rows_are_many():
    study = bf.run(blocks(5000, 3, 6, noise=2.9)[0], **QUICK | {"seeds": 1})
    assert len(study.informative) == 3


def with_product(seed, rows=800):
    x, z = blocks(rows, 2, 5, seed=seed)
    noise = np.random.default_rng(seed + 1000).normal(size=(rows, 4))
    return np.hstack([x, z.prod(axis=1, keepdims=True) + 0.5 * noise])


@settings(max_examples=8)
@given(st.integers(0, 99))
def test_a_product_of_two_factors_is_no_third(seed):
    x = with_product(seed)
    index, scores = start(x)
    assert sorted(np.abs(scores.T @ x[index]).argmax(axis=1) // 5) == [0, 1]


def test_the_features_that_follow_a_product_are_named():
    table = pd.DataFrame(with_product(0), columns=[*"abcdefghijwxyz"])
    with pytest.warns(StudyWarning, match="^'w', 'x', 'y', 'z' follow the product of z1 and z2"):
        bf.run(table, **BRIEF)


def test_a_count_that_two_criteria_give_is_listed_once():
    x = blocks(200, 4, 3)[0]
    scores = {"scree": x[:, :2], "higher order": x[:, 2:4], "parallel analysis": x[:, :6]}
    counts = SimpleNamespace(
        scores=scores, chosen="Kaiser", positions=np.arange(200), values=x, scree=None
    )
    findings = SimpleNamespace(counts=counts, scores=x[:, :4], rows=Rows.from_array(x))
    found = factor_levels(findings, told=False)
    assert found["factor_counts"] == [4, 2, 6]
    assert [one.criterion for one in found["levels"]] == ["scree", "Kaiser", "parallel analysis"]
