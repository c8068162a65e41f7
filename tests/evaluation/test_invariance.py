"""Whether a factor has the same loadings in each group, and in a second sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.data import DataOptions, prepare, prepare_like, read
from pythae_bf.evaluation.elsewhere import FirstRun, comparisons
from pythae_bf.evaluation.multigroup import FIXED, GroupModel, Sample, ScoreTests
from pythae_bf.evaluation.samples import Baseline, sample_of, working_table
from pythae_bf.report.groups import elsewhere
from pythae_bf.results import naming
from tests.report.bundles import Page, bare_bundle, make_results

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


def compared(*groups, loadings=PATTERN, **options):
    table = pd.concat(
        [one.assign(site="abc"[g]) for g, one in enumerate(groups)], ignore_index=True
    )
    options = DataOptions(annotations=["site"], test_fraction=0, **options)
    prepared = prepare(read(table, options), options)
    results = make_results([*prepared.rows.features], latents=2)
    results = results.model_copy(update={"loadings": loadings})
    return comparisons(results, prepared, options, None, keep=False)[0][0]


def as_second_sample(first, second, stored=dict):
    options = DataOptions(test_fraction=0)
    results = make_results([*first], latents=2).model_copy(update={"loadings": PATTERN})
    prepared = prepare(read(first, options), options)
    run = FirstRun(
        Baseline.stored_in(stored(comparisons(results, prepared, options, None, True)[1])), False
    )
    prepared = prepare_like(second, prepared.schema, options)
    return comparisons(results, prepared, options, run, keep=False)[0][0]


def verdicts(found):
    return [factor.verdict for factor in found.factors]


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


@pytest.mark.parametrize("compare", [compared, as_second_sample])
def test_a_feature_that_joins_a_factor_and_keeps_its_own_is_named(compare):
    pattern = PATTERN.copy()
    pattern[0, 3] = 0.45
    found = compare(sample(0), sample(1, pattern=pattern))
    assert (verdicts(found), differing(found)) == (["differs", "same"], ["x4"])
    assert found.factors[0].loadings[-1].values == pytest.approx([0, 0.45], abs=0.12)


def test_a_feature_that_moves_to_another_factor_is_named_on_both():
    pattern = PATTERN.copy()
    pattern[:, 3] = 0.7, 0
    assert differing(compared(sample(0), sample(1, pattern=pattern))) == ["x4", "x4"]


def on_a_curve(seed, shift, slope=0.7):
    """x1 is flat at the low end of its factor, and x3 has a straight line of this slope."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(1500, 2)) + np.array([shift, 0])
    x = z @ changed(2, slope)
    x[:, 0] = 1.2 * z[:, 0].clip(0)
    return pd.DataFrame(x + 0.7 * rng.normal(size=x.shape), columns=sample(0).columns)


@pytest.mark.parametrize("compare", [compared, as_second_sample])
def test_groups_at_different_ends_of_one_curve_are_not_said_to_differ(compare):
    found = compare(on_a_curve(0, -0.7), on_a_curve(1, 0.7))
    assert (verdicts(found), differing(found)) == (["unclear", "same"], [])
    results = make_results([*sample(0)], latents=2, invariance=[found])
    assert "most for x1" in elsewhere(results)[0]


def test_a_summary_that_was_stored_without_its_means_still_serves():
    def without_means(views):
        return {key: value for key, value in views.items() if key != "baseline_means"}

    found = as_second_sample(sample(0), sample(1, pattern=changed(2, 0.1)), without_means)
    assert differing(found) == ["x3"]


def test_factors_that_coincide_within_a_group_get_no_wild_loadings():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 3)) * [1, 0.15, 0.3]
    x = (z[:, [0]] + z[:, [1]] * [1, -1]) @ PATTERN + z[:, [2]] * rng.normal(size=10)
    found = compared(sample(1, 6000), sample(0, 3000) * 0 + x + 0.1 * rng.normal(size=x.shape))
    assert "differs" in verdicts(found)
    assert max(np.abs(one.values).max() for z in found.factors for one in z.loadings) < 2


def test_a_true_difference_is_told_from_a_curve_beside_it():
    assert differing(compared(on_a_curve(0, -0.7), on_a_curve(1, 0.7, slope=0.2))) == ["x3"]


def test_the_error_of_a_counts_slope_is_that_of_leaving_each_row_out():
    counts = np.random.default_rng(0).poisson(np.exp(sample(0, 200)))
    options = DataOptions(test_fraction=0, types={"x*": "count"})
    table = working_table(prepare(read(sample(0, 200) * 0 + counts, options), options).rows)
    whole = Baseline.of(table, PATTERN)
    own, _ = sample_of(table, whole.features, whole.item_curves, np.ones(200, bool))
    without, _ = sample_of(table, whole.features, whole.item_curves, np.arange(200) > 0)
    # Both are divided by their slopes, so the ratio of their spreads is that of the slopes.
    change = np.log(without.x.std(axis=0) / own.x[1:].std(axis=0))
    assert 199 * change == pytest.approx(own.unit_errors[0], abs=0.01)


PROGRAMS = 1.5 * np.eye(2, 12).repeat(10, axis=1)


def cells(seed, share=0.3, rates=1.0, programs=PROGRAMS):
    """A `share` of the cells are of the kind that the first program marks."""
    rng = np.random.default_rng(seed)
    scores = np.column_stack([rng.random(900) < share, rng.exponential(0.5, 900)])
    logs = (scores + 0.2 * rng.normal(size=(900, 2))) @ programs + 0.4 * rng.normal(size=(900, 1))
    return pd.DataFrame(rng.poisson(np.exp(logs - 0.5) * rates)).add_prefix("g")


def compared_cells(*groups):
    """At equal depth, a program lowers the genes that are not its own."""
    return compared(*groups, loadings=PROGRAMS / 3 - 0.12, depth=True, types={"g*": "count"})


def test_depth_the_mix_of_cells_and_the_genes_levels_do_not_pass_for_other_loadings():
    rates = 0.6 * np.random.default_rng(0).uniform(0.5, 1.5, 120)
    assert verdicts(compared_cells(cells(0), cells(1, 0.6, rates))) == ["same", "same"]


def test_a_gene_that_leaves_its_program_is_named():
    programs = PROGRAMS.copy()
    programs[1, 13] = 0
    assert differing(compared_cells(cells(0), cells(1, 0.5, 0.7, programs))) == ["g13"]


def test_groups_of_cells_with_nothing_in_common_are_not_compared():
    assert "too few cells" in compared_cells(cells(0), cells(1, rates=30)).skipped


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
    assert "30 independent rows" in compared(sample(0), sample(1, 20)).skipped
    found = compared(sample(0), sample(1).assign(x4=np.nan), sample(2, 12))
    assert (found.features_left_out, found.groups_left_out) == (["x4"], 1)


def test_a_second_sample_is_compared_with_the_runs_own_in_sentences_tables_and_signs():
    first = bf.run(sample(0), "first", **QUICK)
    again = bf.evaluate("first", sample(1, pattern=changed(2, 0.1), spread=1.3), "second", jobs=1)
    assert sorted(again.invariance["verdict"]) == ["differs", "same"]
    assert again.invariance["differing"].sum() == "x3"
    assert "differ for x3 (0." in again.summary()
    assert again.loading_intervals is None
    page = (again.folder / "report.html").read_text()
    assert elsewhere(again.results)[0] in Page(page).text
    assert '<section id="elsewhere">' in page

    before = pd.read_csv("second/invariance_loadings.csv")
    again.rename({"z1": "Mine"}, flip="z1")
    after = pd.read_csv("second/invariance_loadings.csv")
    assert (after["loading"] / before["loading"]).tolist() == [-1] * 10 + [1] * 10
    assert after["latent"][0] == "Mine"

    # The first factor is missing from a third sample, yet each keeps its place, name and sign.
    first.rename({"z1": "Lost", "z2": "Kept"}, flip="z2")
    kept = np.abs(first.loadings.loc["Kept"].to_numpy()) > 0.3
    third = bf.evaluate("first", sample(2, pattern=PATTERN * kept), jobs=1)
    assert third.invariance["latent"].tolist() == ["Lost", "Kept"]
    assert third.informative == [1]
    assert third.loadings.to_numpy() == pytest.approx(first.loadings.to_numpy(), abs=0.02)


def test_a_name_that_is_given_again_leaves_the_factor_that_had_it():
    def named(*names):
        bundle = replace(bare_bundle(make_results(latents=2)), latents=sample(0).iloc[:, :2])
        return naming.relabelled(bundle, names, [])

    assert naming.inherited(named("A", "z2"), named("z1", "A").results)[0].results.names == [
        "z1",
        "A",
    ]
