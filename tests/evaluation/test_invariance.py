"""Whether a factor has the same loadings in each group, and in a second sample."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.evaluation.elsewhere import comparisons
from pythae_bf.evaluation.multigroup import FIXED, GroupModel, Sample, ScoreTests
from pythae_bf.report.groups import elsewhere
from tests.report.bundles import Page, make_results

QUICK = {"seeds": 1, "jobs": 1, "evaluators": {"fvh_lt": {"steps": 5}}}
PATTERN = 0.7 * np.tile(np.eye(2), 5)
"""Even features follow the first factor, and odd ones the second."""


def sample(seed, rows=400, pattern=PATTERN, shift=0.0, spread=1.0):
    rng = np.random.default_rng(seed)
    x = (spread * rng.normal(size=(rows, 2)) + shift) @ pattern + 0.7 * rng.normal(size=(rows, 10))
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(10)])


def changed(feature, loading):
    pattern = PATTERN.copy()
    pattern[feature % 2, feature] = loading
    return pattern


def compared(*groups, **options):
    table = pd.concat(
        [one.assign(site="abc"[g]) for g, one in enumerate(groups)], ignore_index=True
    )
    options = DataOptions(annotations=["site"], test_fraction=0, **options)
    prepared = prepare(read(table, options), options)
    results = make_results([*prepared.rows.features], latents=2)
    if len(results.features) == 10:
        results = results.model_copy(update={"loadings": PATTERN})
    return comparisons(results, prepared, options, None, keep=False)[0][0]


def differing(found):
    return [one.feature for factor in found.factors for one in factor.loadings if one.differs]


def score_tests(units=1.0):
    rng, samples = np.random.default_rng(0), []
    for g in range(3):
        pattern = np.eye(2).repeat(3, axis=0) * 0.8
        pattern[1, 0] -= 0.15 * g
        x = rng.normal(size=(200, 2)) @ [[1, 0.4], [0, 1]] @ pattern.T * (1 + 0.2 * g)
        x = (x + 0.6 * rng.normal(size=(200, 6))) * units
        samples.append(Sample.of(x, np.ones(200), np.arange(200)))
    features, factors, slots = np.arange(6), np.arange(6) // 3, np.full((6, 2), FIXED)
    slots[features, factors] = [FIXED, 0, 1, FIXED, 2, 3]
    parts = np.eye(2)[factors], slots, np.eye(2), np.ones(6)
    model = GroupModel(*(np.array([part] * 3) for part in parts)).fitted(samples)
    tests = ScoreTests(model, samples, features, factors)
    return model, [tests.test(np.array(own), np.arange(3)) for own in ([1, 2], [4, 5])]


def test_the_estimates_and_the_score_tests_are_lavaans():
    # lavaan 0.6-14: cfa(group.equal = "loadings"), then lavTestScore of each factor's constraints.
    model, tests = score_tests()
    loadings = model.loadings[0].sum(axis=1)[[1, 2, 4, 5]]
    assert loadings == pytest.approx([0.70767, 1.06452, 0.94834, 0.95251], abs=1e-4)
    assert [one.chi_squared for one in tests] == pytest.approx([20.2646, 3.4183], abs=2e-3)
    assert [one.degrees_of_freedom for one in tests] == [4, 4]


@settings(max_examples=5, deadline=None)
@given(st.lists(st.floats(0.5, 2), min_size=6, max_size=6))
def test_the_features_units_change_no_test(units):
    _, tests = score_tests(np.array(units))
    assert [one.chi_squared for one in tests] == pytest.approx([20.2646, 3.4183], abs=0.02)


def test_groups_that_differ_in_means_and_variances_alone_have_the_same_loadings():
    found = compared(sample(0, 3000), sample(1, 3000, shift=1, spread=0.6))
    assert [factor.verdict for factor in found.factors] == ["same", "same"]


def test_answers_at_the_end_of_their_scale_do_not_pass_for_smaller_loadings():
    steps = np.array([-0.8, 0, 0.8]) + np.linspace(-1, 1, 10)[:, None]
    groups = [sample(0, 4000), sample(1, 4000, shift=1)]
    answers = [one * 0 + (one.to_numpy()[..., None] > steps).sum(axis=2) for one in groups]
    assert "differs" not in [factor.verdict for factor in compared(*answers).factors]


@pytest.mark.parametrize("feature", [0, 3])
def test_the_one_feature_that_differs_is_named_with_its_loadings(feature):
    found = compared(sample(3), sample(4, pattern=changed(feature, 0.1)), sample(5))
    assert differing(found) == [f"x{feature + 1}"]
    assert found.factors[1 - feature % 2].verdict == "same"
    (own,) = [one for one in found.factors[feature % 2].loadings if one.differs]
    assert own.values == pytest.approx([0.75, 0.1, 0.75], abs=0.13)


def test_copies_of_rows_are_no_evidence():
    groups = [sample(0, 100), sample(1, 100)]
    repeated = [
        one.assign(person=one.index + 100 * g).loc[one.index.repeat(12)]
        for g, one in enumerate(groups)
    ]
    found = compared(*repeated, group="person")
    expected = [factor.p_value for factor in compared(*groups).factors]
    assert [factor.p_value for factor in found.factors] == pytest.approx(expected, abs=0.01)


def test_a_factor_that_a_group_lacks_is_not_called_the_same():
    found = compared(sample(0), sample(1, pattern=PATTERN * [[1], [0]]))
    assert [(one.verdict, one.absent_in) for one in found.factors] == [
        ("same", []),
        ("absent", [1]),
    ]


def test_what_cannot_be_compared_is_said():
    assert "30 rows" in compared(sample(0), sample(1, 20)).skipped
    found = compared(sample(0), sample(1).assign(x4=np.nan), sample(2, 12))
    assert (found.features_left_out, found.groups_left_out) == (["x4"], 1)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(3, (40, 120))).add_prefix("g")
    assert "depth" in compared(counts, counts + 1, depth=True, types={"g*": "count"}).skipped


def test_a_second_sample_is_compared_with_the_runs_own_in_sentences_tables_and_signs():
    bf.run(sample(0), "first", **QUICK)
    again = bf.evaluate("first", sample(1, pattern=changed(2, 0.1), spread=1.3), "second", jobs=1)
    assert sorted(again.invariance["verdict"]) == ["differs", "same"]
    assert again.invariance["differing"].sum() == "x3"
    assert "differ for x3 (0." in again.summary()
    assert elsewhere(again.results)[0] in Page((again.folder / "report.html").read_text()).text

    before = pd.read_csv("second/invariance_loadings.csv")
    again.rename({"z1": "Mine"}, flip="z1")
    after = pd.read_csv("second/invariance_loadings.csv")
    assert (after["loading"] / before["loading"]).tolist() == [-1] * 10 + [1] * 10
    assert after["latent"][0] == "Mine"
