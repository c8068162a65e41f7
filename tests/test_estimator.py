"""The scikit-learn transformer."""

import os
import pickle
import re
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import FactorAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import pythae_bf as bf
from pythae_bf.errors import StudyWarning

# The start is close to the end, so two steps give a usable model.
BRIEF = {"random_state": 0, "training_params": {"num_epochs": 1, "max_steps_per_epoch": 2}}
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(300, 2))
PATTERN = np.kron(np.eye(2), np.ones(4)) * [0.9, 0.9, 0.9, 0.9, 0.8, 0.7, -0.7, 0.7]
NOISE = RNG.normal(size=(300, 8)) * np.sqrt(1 - (PATTERN**2).sum(axis=0))
TABLE = pd.DataFrame((Z @ PATTERN + NOISE) * np.geomspace(0.1, 50, 8) + 7, columns=[*"abcdefgh"])


@pytest.fixture(scope="module")
def fitted():
    return bf.LatentFactors(random_state=0).fit(TABLE)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    check_estimator(bf.LatentFactors(training_params={"num_epochs": 1, "max_steps_per_epoch": 1}))


def test_it_counts_the_factors_and_recovers_them_largest_first(fitted):
    assert fitted.n_components_ == 2
    np.testing.assert_allclose(fitted.components_, PATTERN, atol=0.15)
    assert np.diag(np.corrcoef(fitted.transform(TABLE).T, Z.T)[:2, 2:]).min() > 0.85


def test_the_inverse_returns_to_the_units_of_the_data(fitted):
    errors = (fitted.inverse_transform(fitted.transform(TABLE)) - TABLE) / TABLE.std()
    assert (errors.pow(2).mean() < 1.1 - (PATTERN**2).sum(axis=0)).all()
    with pytest.raises(ValueError, match="on 2 factors"):
        fitted.inverse_transform(np.zeros((1, 3)))


def test_the_score_is_the_log_likelihood_that_factor_analysis_gives(fitted):
    sd = TABLE.std()
    expected = FactorAnalysis(2).fit(TABLE / sd).score(TABLE / sd) - np.log(sd).sum()
    assert fitted.score(TABLE) == pytest.approx(expected, abs=0.1)


def test_a_missing_cell_is_left_out_and_not_taken_as_the_mean(fitted):
    row = TABLE.iloc[[Z[:, 0].argmax()]]
    whole, gapped, filled = (
        fitted.transform(row.assign(a=a, b=b))[0, 0]
        for a, b in [row.iloc[0, :2], (np.nan, np.nan), TABLE.mean()[:2]]
    )
    assert abs(gapped - whole) < 0.5 < abs(filled - whole)


def test_the_probabilities_of_all_answer_patterns_add_up_to_one():
    items = (NOISE[:, :4] + 0.4 * Z[:, :1] > 0).astype(float)
    model = bf.LatentFactors(1, **BRIEF).fit(items)
    patterns = np.array([*np.ndindex(2, 2, 2, 2)], float)
    assert np.exp(model.score_samples(patterns)).sum() == pytest.approx(1, abs=0.1)


def test_sparse_input_gives_what_dense_input_does():
    x = np.maximum(Z @ PATTERN + NOISE, 0)
    dense, packed = (
        bf.LatentFactors(2, **BRIEF).fit_transform(one) for one in (x, sparse.csr_array(x))
    )
    np.testing.assert_allclose(packed, dense, atol=1e-3)


def test_a_search_over_a_pipeline_finds_that_both_factors_matter():
    pipeline = make_pipeline(bf.LatentFactors(**BRIEF), LinearRegression())
    search = GridSearchCV(pipeline, {"latentfactors__n_factors": [1, 2]}, cv=2)
    assert search.fit(TABLE, Z[:, 1]).best_params_ == {"latentfactors__n_factors": 2}


def test_a_pickled_copy_gives_the_same_scores_as_a_frame(fitted):
    scores = pickle.loads(pickle.dumps(fitted)).set_output(transform="pandas").transform(TABLE[5:9])
    assert list(scores) == ["latentfactors0", "latentfactors1"]
    assert list(scores.index) == [5, 6, 7, 8]
    np.testing.assert_array_equal(scores, fitted.transform(TABLE[5:9]))


def test_noise_has_no_factors_and_says_so():
    with pytest.warns(StudyWarning, match="set n_factors"):
        assert bf.LatentFactors(**BRIEF).fit_transform(NOISE).shape == (300, 0)


def test_an_outlier_is_named_in_the_callers_terms_unless_it_is_kept():
    table = TABLE.copy()
    table.loc[4, "c"] = 1e5
    with pytest.warns(StudyWarning, match=r"^X: 1 value .*row 5 \(100000 in 'c'\).*keep_outliers="):
        model = bf.LatentFactors(2, **BRIEF).fit(table)
    with pytest.warns(StudyWarning, match=r"row 2 \(100000 in 'c'\)"):
        model.transform(table[3:6])
    with warnings.catch_warnings(action="error", category=StudyWarning):
        bf.LatentFactors(2, keep_outliers=True, **BRIEF).fit(table)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (TABLE.assign(h=TABLE["a"] * 2), r"X\[:, 7\] is a copy of X\[:, 0\]"),
        (TABLE.assign(b=TABLE["b"].mask(TABLE.index < 9, -999)), r"codes: -999 .*X\[:, 1\]"),
        (TABLE.assign(b=TABLE["b"].mask(TABLE.index < 200)), r"missing in X\[:, 1\]\.$"),
    ],
)
def test_the_warnings_of_reading_reach_the_user_and_name_no_flag(table, words):
    with pytest.warns(StudyWarning) as caught:
        bf.LatentFactors(2, keep_outliers=True, **BRIEF).fit(table.to_numpy())
    said = [str(one.message) for one in caught]
    assert any(re.search(words, message) for message in said), said
    assert not any("--" in message for message in said)


def test_a_fit_writes_no_file_and_starts_no_process(fitted):
    seen, watching = [], True

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if watching and (writes or event in ("os.mkdir", "os.fork", "subprocess.Popen")):
            seen.append((event, arguments))

    sys.addaudithook(watch)
    bf.LatentFactors(training_params={"num_epochs": 2}).fit(TABLE)
    watching = False
    assert seen == []


@pytest.mark.parametrize(
    ("options", "table", "words"),
    [
        ({"n_factors": 9}, TABLE, "8 features"),
        ({"feature_types": ["count"]}, TABLE, "each of the 8"),
        ({"model_params": {"overlapp": 1}}, TABLE, "Did you mean 'overlap'"),
        ({}, TABLE.assign(c=np.nan), "column 'c'"),
    ],
)
def test_a_mistake_is_named(options, table, words):
    with pytest.raises(bf.UserError, match=words):
        bf.LatentFactors(**options).fit(table)
