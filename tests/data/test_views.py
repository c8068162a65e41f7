"""Several views of the same rows, the names of repeated genes, and counts in few rows."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from pythae_bf.data import DataOptions, Schema, prepare_like
from pythae_bf.errors import DataError
from pythae_bf.io import unique_names

from .helpers import load, prepared

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*names are not unique")


def counts(rows, features, seed=0, level=2.0):
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(level, 2, features)) * rng.gamma(8, 1 / 8, (rows, features))
    return rng.poisson(means).astype(np.float32)


def cells(values, stem, **var):
    names = [f"{stem}{j}" for j in range(values.shape[1])]
    obs = pd.DataFrame(index=[f"cell{i}" for i in range(len(values))])
    return anndata.AnnData(sparse.csr_matrix(values), obs, pd.DataFrame(var, names))


RNA, PROTEIN = counts(60, 40, level=4), counts(60, 6, seed=1, level=5)
KINDS = ["Gene Expression"] * 40 + ["Antibody Capture"] * 6


def test_feature_types_give_the_genes_unless_more_is_asked_for():
    data = cells(np.hstack([RNA, PROTEIN]), "g", feature_types=KINDS)
    genes, both = load(data), load(data, views="all")
    np.testing.assert_array_equal(genes.values, RNA)
    assert genes.views is None
    assert "only 'Gene Expression' was read" in " ".join(genes.steps)
    assert both.views == prepared(data, views="all").schema.views == tuple(KINDS)
    assert set(both.recognised.values()) == {"count"} and len(both.recognised) == 46
    np.testing.assert_array_equal(load(data, key="Antibody Capture").values, PROTEIN)
    assert load(data, as_is=True).shape == (46,)
    with pytest.raises(DataError, match=r"no view 'Antibody Capturee'.*Did you mean"):
        load(data, views="Antibody Capturee")


def test_each_view_is_typed_on_its_own():
    rng = np.random.default_rng(0)
    values = np.hstack([RNA, rng.normal(size=(60, 5)), rng.integers(2, size=(60, 4))])
    assays = ["rna"] * 40 + ["methylation"] * 5 + ["mutation"] * 4
    data = load(cells(values, "f", assay=assays), view_column="assay")
    assert data.views == tuple(assays)
    kinds = [data.recognised.get(name) for name in data.features]
    assert kinds == ["count"] * 40 + [None] * 5 + ["binary"] * 4
    with pytest.raises(DataError, match="has no views"):
        load(pd.DataFrame(RNA), views="rna")


def test_modalities_are_matched_by_the_names_of_their_rows(tmp_path):
    mudata = pytest.importorskip("mudata")
    rna, protein = cells(RNA, "CD"), cells(PROTEIN, "CD")[:1:-1].copy()
    rna.obs["donor"], rna.layers["twice"] = ["a", "b"] * 30, 2 * rna.X
    with warnings.catch_warnings(action="ignore"):
        mudata.MuData({"prot": protein, "rna": rna}).write(path := tmp_path / "cite.h5mu")
    np.testing.assert_array_equal(load(path).values, RNA)
    np.testing.assert_array_equal(load(path, key="rna/twice").values, 2 * RNA)
    both = load(path, views="rna,prot")
    np.testing.assert_array_equal(both.values, np.hstack([PROTEIN, RNA])[:1:-1])
    assert both.views == ("prot",) * 6 + ("rna",) * 40
    assert both.features[5:8] == ("CD5", "CD0-1", "CD1-1")
    assert both.annotations.iloc[:2, 0].tolist() == ["b", "a"]
    assert "left out 2 rows" in both.warnings[0]
    with pytest.raises(DataError, match=r"no modality 'atac'.*prot"):
        load(path, key="atac")


def test_a_schema_of_version_3_finds_its_antibodies_and_its_repeated_genes():
    data = cells(np.hstack([RNA, PROTEIN]), "g", feature_types=KINDS)
    data.var_names = [*data.var_names[:-1], "g0_2"]
    stored = prepared(data, views="all").schema.model_dump(exclude={"views"})
    old = Schema.model_validate(stored | {"format_version": 3})
    data.var_names = [*data.var_names[:-1], "g0"]
    assert old.views is None
    again = prepare_like(data, old, DataOptions(test_fraction=0))
    np.testing.assert_array_equal(again.dataset.values[:, -1], PROTEIN[:, -1])


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["a", "a-1", "a-2", "a-1-1", "b"]), min_size=1, max_size=9))
def test_repeated_genes_are_named_as_scanpy_names_them(names):
    with warnings.catch_warnings(action="ignore"):
        expected = anndata.utils.make_index_unique(pd.Index(names))
    assert unique_names(names, "file", [], as_scanpy=True) == expected.tolist()


@pytest.mark.parametrize("rows", [6, 12, 26])
def test_counts_in_few_rows_are_counts_and_a_large_one_is_no_slip(rows):
    values = counts(rows, 300)
    values[0, :3] = 3e7, 999, 99
    data = load(values)
    assert data.depth and not data.fences and not data.missing()
    assert [*data.recognised.values()] == ["count"] * len(data.features)


def test_estimated_counts_are_counts_and_rounded_intensities_and_sliders_are_not():
    rng = np.random.default_rng(0)
    estimated = counts(8, 300) + rng.random((8, 300)) * (rng.random((8, 300)) < 0.1)
    assert [*load(estimated).recognised.values()] == ["count"] * len(load(estimated).features)
    ready = prepared(estimated[:, estimated.std(axis=0) > 0], test_fraction=0)
    modelled = ready.schema.to_units(ready.rows.x)
    np.testing.assert_allclose(modelled, np.rint(ready.dataset.values), atol=0.01)
    assert not load(1e4 + 1e3 * counts(12, 300)).recognised
    assert not load(rng.integers(101, size=(20, 120))).recognised
