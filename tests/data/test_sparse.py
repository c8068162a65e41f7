"""A sparse matrix gives what the same table gives when it is dense, and is never dense whole."""

import pickle
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import pythae_bf as bf
from pythae_bf.api import rows as rows_module
from pythae_bf.data import DataOptions, prepare_like
from pythae_bf.data import sparse as sparse_module
from pythae_bf.data.overview import overview, overview_text
from pythae_bf.data.preprocessing.resampling import Splits
from pythae_bf.data.sparse import SparseRows, dense_columns
from pythae_bf.io import limits
from pythae_bf.models import TrainingData
from pythae_bf.report import Report
from tests.data.helpers import load, prepared

OPTIONS = [
    {},
    {"log": True},
    {"standardize": False},
    {"na_values": ["0"]},
    {"na_values": ["2"]},
    {"top_features": 5, "limit": 50},
    {"types": {"x2": "categorical", "x4": "count"}},
    {"validation_fraction": 0.2, "keep_outliers": True},
]


@pytest.fixture(autouse=True, scope="module")
def small_matrices_stay_sparse():
    with (
        patch.object(limits, "SPARSE_CELLS", 0),
        patch.object(sparse_module, "_BAND_ENTRIES", 100),
    ):
        yield


def counts(seed, dtype=np.float32, gaps=False, slips=False):
    rng = np.random.default_rng(seed)
    x = rng.poisson(rng.uniform(0.1, 1.5, 9), (80, 9)).astype(dtype)
    x[:, [0, 8]] = rng.poisson(1000, (80, 2))
    if slips:  # one that is stored, and one that is not
        x[3, 0], x[60, 8], x[7, 5] = 91_234, 0, 912
    if gaps and x.dtype.kind == "f":
        x[rng.random(x.shape) < 0.1] = np.nan
    return x


def assert_same_rows(found, expected):
    np.testing.assert_array_equal(found.flat(), expected.flat(), strict=True)
    assert (found.observed is None) == (expected.observed is None)
    if expected.observed is not None:
        np.testing.assert_array_equal(found.observed[np.arange(len(found))], expected.observed)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@settings(max_examples=4)
@given(
    st.integers(0, 1000),
    st.sampled_from([np.float32, np.float64, np.int32]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([sparse.csr_matrix, sparse.csc_array, sparse.coo_array]),
)
def test_sparse_equals_dense_to_the_last_bit(options, seed, dtype, gaps, slips, layout):
    x = counts(seed, dtype, gaps, slips)
    thin, full = prepared(layout(x), **options), prepared(x, **options)
    assert isinstance(thin.rows.x, SparseRows)
    assert isinstance(full.rows.x, np.ndarray)
    for one in (thin, full):
        object.__setattr__(one.dataset, "warnings", unnamed(one.dataset))
        object.__setattr__(one.dataset, "source", "")
    assert overview(thin.dataset) == overview(full.dataset)
    assert overview_text(thin.dataset) == overview_text(full.dataset)
    assert thin.dataset.fingerprint() == full.dataset.fingerprint()
    assert (thin.schema, thin.describe()) == (full.schema, full.describe())
    assert_same_rows(pickle.loads(pickle.dumps(thin.rows)), full.rows)
    with patch.object(rows_module, "_MASK_CELLS", 200):
        ours, theirs = Splits.of(thin), Splits.of(full)
        assert TrainingData.of(ours.train) == TrainingData.of(theirs.train)
        for change in (
            lambda splits: splits.bootstrap(seed, None),
            lambda splits: splits.permutation_null(seed),
            lambda splits: splits.permutation_null(seed).bootstrap(seed, None),
        ):
            for pair in zip(*(change(s).for_evaluation() for s in (ours, theirs)), strict=True):
                assert_same_rows(*pair)


def unnamed(dataset):
    return [warning.replace(dataset.source, "") for warning in dataset.warnings]


@pytest.mark.parametrize("gaps", [False, True])
def test_a_table_of_many_blocks_has_the_dense_fingerprint_scaling_and_null(gaps):
    x = np.random.default_rng(0).poisson(0.1, (1500, 400)).astype(np.float32)
    x[5, [250, 390]] = np.nan if gaps else [70_000, -0.5]  # after a block of small counts
    thin, full = prepared(sparse.csr_matrix(x)), prepared(x)
    assert len(list(dense_columns(thin.part("train").x))) > 1
    assert thin.dataset.fingerprint() == full.dataset.fingerprint()
    assert thin.schema == full.schema
    assert_same_rows(*(Splits.of(one).permutation_null(0).train for one in (thin, full)))


def test_an_outlier_is_left_out_whether_it_is_stored_or_a_zero():
    data = prepared(sparse.csr_matrix(counts(0, slips=True)))
    assert np.argwhere(~data.rows.observed[:]).tolist() == [[3, 0], [7, 5], [60, 8]]
    assert "row 4 (91234 in 'x1'), row 8 (912 in 'x6')" in " ".join(data.dataset.warnings)


def test_new_sparse_rows_are_scaled_like_dense_ones():
    schema, new = prepared(counts(0), log=True).schema, counts(1, gaps=True)
    found, expected = (prepare_like(x, schema, DataOptions()) for x in (sparse.csr_array(new), new))
    assert_same_rows(found.rows, expected.rows)


@pytest.mark.parametrize(
    "index",
    [
        5,
        -1,
        np.s_[3:40:7],
        np.array([9, 2, 2]),
        np.array([], int),
        np.arange(80) % 3 == 0,
        np.s_[:, 2],
        np.s_[4:9, 1:3],
        np.s_[:, [7, 0]],
        np.s_[4, 0],
        np.s_[[1, 5], [0, 3]],
        np.s_[[1, 5], 2:6],
        np.s_[[1, 5], 0],
    ],
    ids=lambda index: str(index)[:30],
)
def test_the_values_are_indexed_like_an_array(index):
    x = counts(0, gaps=True)
    values = load(sparse.csr_matrix(x)).values
    np.testing.assert_array_equal(values[index], x[index], strict=True)
    np.testing.assert_array_equal(np.asarray(values), x)


def test_nothing_from_reading_to_the_null_holds_all_cells(monkeypatch):
    monkeypatch.setattr(rows_module, "_MASK_CELLS", 2**20)
    monkeypatch.setattr(sparse_module, "_BAND_ENTRIES", 2**16)
    monkeypatch.setattr("pythae_bf.io.stores._SLAB_VALUES", 2**18)
    monkeypatch.setattr("pythae_bf.data.preprocessing.scaling._SUMMED_CELLS", 2**18)
    rng, shape = np.random.default_rng(0), (20_000, 600)
    places = [rng.integers(size, size=100_000) for size in shape]
    matrix = sparse.csr_matrix((np.ones(100_000, np.float32), places), shape)
    matrix.data[0] = np.nan
    tracemalloc.start()
    try:
        data = prepared(matrix)
        overview_text(data.dataset), overview(data.dataset), data.dataset.fingerprint()
        null = Splits.of(data).permutation_null(0).bootstrap(0, None)
        TrainingData.of(null.train)
        size = len(pickle.dumps(null.for_evaluation()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * np.prod(shape)  # half of one dense copy in single precision
    assert size < np.prod(shape) / 4


@pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
def test_a_study_of_a_sparse_matrix_equals_that_of_the_dense_table(monkeypatch):
    monkeypatch.setattr("pythae_bf.report.render", lambda bundle: Report("", {}))
    rng = np.random.default_rng(0)
    x = rng.poisson(np.exp(rng.normal(size=(300, 2)).repeat(6, axis=1) - 0.5)).astype(np.float32)
    x[4, 2] = np.nan
    options = {"seeds": 1, "jobs": 1, "reference": {"runs": 1}, "training": {"num_epochs": 2}}
    thin, full = (bf.run(source, **options) for source in (sparse.csr_matrix(x), x))
    ours, theirs = (s.results.model_dump(exclude={"data", "warnings"}) for s in (thin, full))
    np.testing.assert_equal(ours, theirs)
    assert thin.encode(sparse.csr_matrix(x)).equals(full.encode(x))
