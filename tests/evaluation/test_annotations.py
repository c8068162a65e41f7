import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pythae_bf.evaluation.annotations import annotation_effects


def scores(rows=60, latents=1, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, latents))
    return pd.DataFrame(values, columns=[f"z{k + 1}" for k in range(latents)])


def effects(z, **columns):
    return annotation_effects(z, pd.DataFrame(columns))


def test_a_number_with_ties_and_gaps_gets_scipys_spearman_test():
    z = scores()
    age = (np.random.default_rng(1).normal(size=60) - 0.5 * z["z1"]).round(1)
    age[::7] = np.nan
    (found,) = effects(z, age=age)
    expected = stats.spearmanr(z["z1"], age, nan_policy="omit")
    assert (found.measure, found.n) == ("spearman", 51)
    assert found.effect == pytest.approx(expected.statistic)
    assert found.share == pytest.approx(expected.statistic**2)
    assert found.p_adjusted == pytest.approx(expected.pvalue)


def test_a_category_gets_scipys_kruskal_test_and_the_adjusted_r2_of_the_ranks():
    site = pd.Categorical(list("abc") * 20)
    z = (scores() + (site == "b")[:, None]).round(1)
    (found,) = effects(z, site=site)
    ranks = z["z1"].rank()
    within = (ranks - ranks.groupby(site, observed=True).transform("mean")).pow(2).sum() / 57
    assert found.measure == "epsilon_squared"
    assert found.effect == pytest.approx(1 - within / ranks.var())
    expected = stats.kruskal(*(z["z1"][site == level] for level in "abc"))
    assert found.p_adjusted == pytest.approx(expected.pvalue)


def test_p_values_get_holms_correction_over_all_pairs():
    z = scores(latents=2)
    columns = {"a": z["z1"] + 2 * scores(seed=1)["z1"], "b": z["z2"] + 3 * scores(seed=2)["z1"]}
    found = effects(z, **columns)
    raw = [stats.spearmanr(z[e.latent], columns[e.annotation]).pvalue for e in found]
    assert raw == sorted(raw)
    expected = [min(1, max((4 - i) * raw[i] for i in range(last + 1))) for last in range(4)]
    assert [e.p_adjusted for e in found] == pytest.approx(expected)


def test_class_codes_are_a_trend_only_where_their_order_fits():
    codes = np.arange(300) % 3
    z = scores(300, 2) * 0.2 + np.column_stack([codes == 1, codes])
    found = {e.latent: e for e in effects(z, target=codes.astype(float))}
    assert (found["z1"].measure, found["z2"].measure) == ("epsilon_squared", "spearman")
    assert min(e.share for e in found.values()) > 0.6


def test_many_meaningless_groups_give_no_large_effect():
    (found,) = effects(scores(1000), batch=pd.Categorical(np.arange(1000) % 400))
    assert found.share < 0.1


def test_dates_and_switches_are_trends_and_rows_match_by_position():
    z = pd.DataFrame({"z1": np.arange(10.0)}, index=list("jihgfedcba"))
    found = effects(z, day=pd.date_range("2020", periods=10), early=np.arange(10) < 5)
    assert [(e.annotation, round(e.effect, 2)) for e in found] == [("day", 1), ("early", -0.87)]


def test_what_cannot_be_tested_is_left_out():
    z = scores(10)
    assert not effects(z, same=[1.0] * 10, empty=[np.nan] * 10, name=list("abcdefghij"))
    assert not effects(z * 0, age=np.arange(10) / 3)
    assert not effects(z[[]], age=np.arange(10) / 3)
    assert not annotation_effects(z, pd.DataFrame(index=z.index))


@given(st.integers(0, 1000), st.integers(4, 40))
def test_effects_are_bounded_and_ignore_monotone_changes_of_scale(seed, rows):
    z, dose = scores(rows, 2, seed), scores(rows, 1, seed + 1)["z1"]
    group = pd.Categorical(np.arange(rows) % 2)
    found = effects(z, dose=dose, group=group)
    assert found == effects(z**3, dose=np.exp(dose), group=group)
    assert all(0 <= e.share <= 1 and 0 <= e.p_adjusted <= 1 for e in found)


def test_rows_of_one_subject_do_not_count_as_independent_evidence():
    rng = np.random.default_rng(0)
    subject, found = np.repeat(np.arange(20), 30), []
    for _ in range(40):
        scores = pd.DataFrame({"z1": rng.normal(size=20)[subject] + 0.3 * rng.normal(size=600)})
        arm, age = rng.permutation(["a", "b"] * 10)[subject], rng.normal(size=20)[subject]
        effects = annotation_effects(scores, pd.DataFrame({"arm": arm, "age": age}), subject)
        found.append(min(effect.p_adjusted for effect in effects) < 0.05)
    assert sum(found) <= 5
