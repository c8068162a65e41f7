"""Gene programs: the default on matrices of counts, with few rows, batches, views and on disk."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import average_precision_score, roc_auc_score

import pythae_bf as bf
from pythae_bf.errors import ConfigError, DataError, StudyWarning
from pythae_bf.io.feature_sets import read_feature_sets
from pythae_bf.io.formats import stored_matrices
from pythae_bf.stats import correlation_sizes
from tests.additive.test_real_tables import QUICK

pytestmark = [
    pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning"),
    pytest.mark.usefixtures("blank_report"),
]
GENES, MARKERS = 300, 20


def cells(sizes, seed=0, effect=0.0):
    """Kind k > 0 has 20 markers of its own, six times as high. `effect` is a batch's."""
    levels = np.random.default_rng(0).lognormal(-0.3, 0.7, GENES)
    levels *= np.random.default_rng(1).lognormal(0, effect, GENES)
    rng, kinds = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    kinds = rng.permutation(kinds)
    raised = np.where(np.arange(GENES) // MARKERS + 1 == kinds[:, None], 6, 1)
    x = rng.poisson(levels * raised * rng.lognormal(0, 0.4, (len(kinds), 1)))
    rows = pd.DataFrame({"kind": kinds}, [f"cell{seed}-{i}" for i in range(len(kinds))])
    genes = pd.DataFrame(index=[f"g{j}" for j in range(GENES)])
    return anndata.AnnData(sparse.csr_matrix(x.astype(np.float32)), rows, genes)


def precisions(scores, kinds):
    """(kinds above 0, factors): how well the high end of each factor marks each kind."""
    wanted = [k for k in np.unique(kinds) if k]
    return np.array([[average_precision_score(kinds == k, z) for z in scores.T] for k in wanted])


def scores_of(study):
    return study.latents.iloc[:, study.informative].to_numpy(float)


@pytest.fixture(scope="module")
def gmt(tmp_path_factory):
    path = tmp_path_factory.mktemp("sets") / "sets.gmt"
    sets = {f"kind {k + 1}": range(k * MARKERS, (k + 1) * MARKERS) for k in range(3)}
    lines = ("\t".join([name, "", *(f"G{j}" for j in own)]) for name, own in sets.items())
    path.write_text("\n".join(lines) + "\nunrelated\tnone\tg200\tg201\tabsent\t\n")
    return path


@pytest.fixture(scope="module")
def blood(tmp_path_factory, gmt):
    data, options = cells([400, 200, 100, 20]), QUICK | {"evaluators": ["fvh_lt", "dbsr_ls"]}
    return data, bf.run(data, tmp_path_factory.mktemp("run"), feature_sets=str(gmt), **options)


def test_each_kind_of_cell_has_one_program_with_its_markers_first(blood):
    data, study = blood
    found = precisions(scores_of(study), data.obs.kind)
    assert found.shape == (3, 3)
    assert found.max(axis=1).min() > 0.95
    for kind, k in enumerate(found.argmax(axis=1)):
        markers = {f"g{j}" for j in range(kind * MARKERS, (kind + 1) * MARKERS)}
        assert study.factors.verdict.iloc[k] == "solid"
        assert set(study.loadings.iloc[k].nlargest(10).index) <= markers
        for evaluator in ("fvh_lt", "dbsr_ls"):
            assert (
                set(study.evaluators[evaluator].matrix.iloc[k].abs().nlargest(5).index) <= markers
            )


def test_a_programs_set_is_enriched_as_fishers_test_says(blood):
    data, study = blood
    table = pd.read_csv(study.folder / "enrichment.csv")
    best = table.loc[table.groupby("latent").p_value.idxmin()]
    kinds = precisions(scores_of(study), data.obs.kind).argmax(axis=0) + 1
    assert list(best["set"]) == [f"kind {k}" for k in kinds]
    assert (table[table["set"] == "unrelated"].p_adjusted == 1).all()
    first = study.results.enrichment[0]
    both = len(first.higher + first.lower)
    rest = GENES - first.size - first.leading + both
    counts = [[both, first.leading - both], [first.size - both, rest]]
    assert first.p_value == pytest.approx(stats.fisher_exact(counts, "greater").pvalue, abs=0)


def test_sets_that_cannot_be_read_or_matched_are_refused(tmp_path):
    (path := tmp_path / "spaces.gmt").write_text("set about g1 g2\n")
    with pytest.raises(DataError, match="tabs must separate"):
        read_feature_sets(path)
    path.write_text("set\tabout\tCD3E\tCD4\n")
    with pytest.raises(ConfigError, match=r"the members of these sets, such as .*CD3E"):
        bf.run(cells([60]), feature_sets=str(path), **QUICK)


def test_new_cells_that_lack_some_genes_are_scored_on_the_others(blood):
    new, study = cells([100, 50, 30, 20], seed=1), blood[1]
    whole = study.encode(new).iloc[:, :3]
    with pytest.warns(StudyWarning, match="lacks 100 of the model's 300 features"):
        part = study.encode(new[:, np.arange(GENES) % 3 > 0].copy()).iloc[:, :3]
    assert precisions(part.to_numpy(), new.obs.kind).max(axis=1).min() > 0.9
    assert np.abs(part - whole).mean().max() < 0.2


def test_a_batch_goes_and_the_kind_that_only_it_has_stays():
    batches = {"a": cells([250, 150, 0]), "b": cells([150, 100, 150], 1, effect=0.4)}
    data = anndata.concat(batches, label="batch")
    study = bf.run(data, data={"conditions": ["batch"]}, **QUICK)
    scores, common = scores_of(study), (data.obs.kind == 0).to_numpy()
    assert precisions(scores, data.obs.kind).max(axis=1).min() > 0.97
    for z in scores[common].T:
        assert abs(roc_auc_score(data.obs.batch[common] == "a", z) - 0.5) < 0.15
    # The new batch is mostly of one kind, so centring it would move all its cells.
    new = cells([60, 0, 240], 2, effect=0.7)
    new.obs["batch"] = "c"
    with pytest.warns(StudyWarning, match="has not seen 'c'"):
        later = study.encode(new).iloc[:, study.informative].to_numpy()
    assert np.abs(later[new.obs.kind == 0].mean(axis=0) - scores[common].mean(axis=0)).max() < 0.4


def test_a_few_antibodies_keep_their_factor_beside_many_genes():
    data, rng = cells([300, 200]), np.random.default_rng(0)
    state = rng.normal(size=len(data))
    rates = 200 * np.exp(0.6 * np.outer(state, np.arange(12) < 4) + rng.normal(0, 0.5, (500, 1)))
    names = pd.DataFrame(index=[f"ab{j}" for j in range(12)])
    proteins = anndata.AnnData(sparse.csr_matrix(rng.poisson(rates), dtype="f4"), var=names)
    proteins.obs_names = data.obs_names
    both = anndata.concat({"rna": data, "protein": proteins}, axis=1, label="assay")
    study = bf.run(both, data={"view_column": "assay"}, **QUICK)
    closeness = correlation_sizes(np.column_stack([state, data.obs.kind]), scores_of(study))
    assert closeness.shape == (2, 2)
    assert closeness.max(axis=1).min() > 0.9
    own, other = (study.results.latents[k].by_view for k in closeness.argmax(axis=1))
    assert own["protein"] > 20 * own["rna"]
    assert other["rna"] > 3 * other["protein"]


@pytest.mark.parametrize(("rows", "effect"), [(6, 1), (8, 1), (12, 0.7), (8, 0), (20, 0)])
def test_a_treatment_shows_in_few_samples_and_nothing_else_does(rows, effect):
    rng, treated = np.random.default_rng(rows), np.arange(rows) % 2
    changes = rng.normal(0, effect, 2000) * (np.arange(2000) < 300)
    means = rng.lognormal(4, 2, 2000) * np.exp(np.outer(treated, changes))
    means *= rng.lognormal(0, 0.3, (rows, 1)) * rng.gamma(20, 1 / 20, means.shape)
    study = bf.run(rng.poisson(means), **QUICK)
    assert len(study.informative) == bool(effect)
    if effect:
        assert correlation_sizes(treated[:, None], scores_of(study)).item() > 0.95
        assert any(f"With only {rows} rows" in said for said in study.results.warnings)


@pytest.mark.parametrize(("suffix", "layout"), [("h5ad", "csr"), ("h5ad", "csc"), ("zarr", "csr")])
def test_a_large_file_is_fitted_on_a_sample_and_scored_in_pieces(
    suffix, layout, tmp_path, monkeypatch
):
    data, path = cells([500, 200, 200]), tmp_path / f"cells.{suffix}"
    data.X = data.X.asformat(layout)
    getattr(data, f"write_{suffix}")(path)
    for name, value in {"_LARGE": 1000, "_SAMPLED_ROWS": (300, 300)}.items():
        monkeypatch.setattr(stored_matrices, name, value)
    study = bf.run(path, tmp_path / "run", **QUICK)
    assert study.latents.index.equals(data.obs_names)
    assert (study.latents["split"] == "unseen").sum() == 600
    assert precisions(scores_of(study), data.obs.kind).max(axis=1).min() > 0.97
    for source in (data, path):
        again = bf.load(tmp_path / "run").encode(source)
        np.testing.assert_allclose(again.iloc[:, study.informative], scores_of(study), atol=1e-3)


def test_a_repeated_symbol_keeps_both_its_loadings():
    data = cells([200, 100])
    data.var_names = ["g0", "g0", *data.var_names[2:]]
    study = bf.run(data, **QUICK)
    study.to_anndata(data)
    (stored,) = (own for name, own in data.varm.items() if "loadings" in name)
    np.testing.assert_allclose(np.asarray(stored)[:2, 0], study.loadings.iloc[0][["g0", "g0-1"]])
    assert np.asarray(stored)[:2, 0].min() > 0.2


@pytest.mark.parametrize(("name", "strata"), [("wide/pbmc68k_counts", 10), ("omics/facs_hvg", 30)])
def test_real_counts_shuffled_within_depth_have_no_solid_factor(shared, name, strata):
    x = anndata.read_h5ad(shared / f"data/{name}.h5ad").X[:1500].toarray()
    rng, x = np.random.default_rng(0), x[np.argsort(x.sum(axis=1))]
    x = np.vstack([rng.permuted(part, axis=0) for part in np.array_split(x, strata)])
    assert "solid" not in set(bf.run(rng.permutation(x), **QUICK).factors.verdict)


def test_the_evaluators_and_the_loadings_name_the_genes_of_b_cells(shared):
    data = anndata.read_h5ad(shared / "data/wide/pbmc68k_counts.h5ad")
    study = bf.run(data, **QUICK | {"evaluators": ["fvh_lt", "dbsr_ls"]})
    k = precisions(scores_of(study), (data.obs.bulk_labels == "CD19+ B").to_numpy(int)).argmax()
    for matrix in (study.loadings, *(one.matrix for one in study.evaluators.values())):
        assert {"CD79A", "MS4A1"} <= set(matrix.iloc[k].abs().nlargest(5).index)


def test_weak_skewed_programs_are_not_taken_for_each_others_squares():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 6))
    effects = np.pad(z.repeat(80, axis=1) * rng.uniform(0.4, 0.9, 480), [(0, 0), (0, 520)])
    study = bf.run(rng.poisson(np.exp(effects + rng.normal(-2.5, 0.8, 1000))), **QUICK)
    assert correlation_sizes(z, scores_of(study)).max(axis=1).min() > 0.7


def test_a_wide_table_has_programs_though_some_rare_genes_look_like_items():
    x = np.random.default_rng(0).lognormal(size=(40, 600))
    x[:, :20] = np.eye(40, 20)
    assert bf.train(x, seeds=1, jobs=1).model().model_config.programs


def test_four_samples_whose_halves_share_some_counts_exactly_get_an_answer():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(3, 1.5, 2000) + rng.normal(0, 0.3, (4, 1))))
    assert bf.run(pd.DataFrame(counts).add_prefix("g"), jobs=1).informative == []
