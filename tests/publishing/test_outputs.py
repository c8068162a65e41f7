"""What leaves a study: a paper's files, an AnnData, rankings and a notebook's view."""

import re
from dataclasses import replace

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pythae_bf as bf
from pythae_bf.errors import StudyWarning
from pythae_bf.report.methods import methods
from pythae_bf.results.format import ModelSummary
from tests.publishing.tables import NAMES, PATTERN, questionnaire
from tests.report.bundles import Page, make_results


def test_the_table_is_sorted_by_factor_and_size_with_small_entries_blank(study):
    table = study.loadings_table(per="factor")
    assert list(table.index[[0, 3, 4, 7, 8]]) == ["=a1", "a4", NAMES[4], "b3", "lone"]
    shown = table.loc[NAMES, ["z1", "z2"]]
    np.testing.assert_array_equal(shown.isna(), PATTERN == 0)
    np.testing.assert_allclose(shown.fillna(0), PATTERN, atol=0.08)
    assert study.loadings_table().loc["a2", "z1"] == study.loadings.loc["z1", "a2"]


def test_a_papers_files_hold_the_table_with_users_text_as_text(study, tmp_path):
    data = study.results.data.model_copy(update={"feature_labels": {"a2": "I worry\x07 #1"}})
    results = study.results.model_copy(update={"data": data})
    labelled = bf.Study(
        None, None, {}, replace(study.bundle, results=results, views={}, histories={})
    )
    labelled.save_for_paper(tmp_path, figures="svg")
    sheet = openpyxl.load_workbook(tmp_path / "loadings.xlsx")["Loadings"]
    assert [cell.value for cell in sheet[1]] == ["feature", "Label", "z1", "z2", "h²", "Note"]
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["D2"].value) == ("=a1", "s", None)
    assert sheet["C2"].value == pytest.approx(study.loadings.loc["z1", "=a1"])
    latex = (tmp_path / "loadings.tex").read_text(encoding="utf-8")
    assert r"50\% \& \$both\_ &" in latex
    assert r"a2: I worry \#1 &" in latex
    rows = [line for line in latex.splitlines() if " & " in line]
    assert {len(re.findall(r"(?<!\\)&", line)) for line in rows} == {4}
    assert "50% &amp; $both_" in (tmp_path / "figures/loadings.svg").read_text(encoding="utf-8")
    assert (tmp_path / "methods.txt").read_text(encoding="utf-8") == study.methods()


def test_the_methods_state_what_was_run_and_list_just_what_they_cite(study):
    text, references = methods(study.results)
    for words in ("600 rows", "fitted once", "not tested against chance", "25 random sets"):
        assert words in text
    assert "graded response" not in text
    assert len(set(re.findall(r"[A-Z][^()]*, \d{4}(?=\))", text))) == len(references)
    foreign = make_results(model=ModelSummary(name="VAE", adapter="gaussian", trained_here=False))
    text = methods(foreign)[0]
    assert "3 checkpoints of VAE, trained elsewhere" in text
    assert not re.search("geomin|jackknife|omega|epoch", text)


def test_a_notebook_gets_the_findings_and_figures_under_the_factors_names(copy):
    copy.rename({"z1": "<i>Calm"})
    page = Page(copy._repr_html_())
    assert "Found 2 factors" in page.text
    assert page.rows[1][:2] == ["<i>Calm", "not tested"]
    figure = copy.figure("scores")
    assert isinstance(figure, Figure)
    assert figure.axes[0].get_xlabel() == "<i>Calm"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_rankings_run_from_the_highest_loading_to_the_lowest(study, tmp_path):
    first, _ = study.save_rankings(tmp_path)
    ranks = pd.read_csv(first, sep="\t", header=None, index_col=0)[1]
    assert (first.name, ranks.index[-1], len(ranks)) == ("z1.rnk", "a3", 9)
    np.testing.assert_allclose(ranks, study.ranked_features("z1"), atol=1e-5)
    assert ranks.is_monotonic_decreasing


@pytest.fixture
def adata():
    """Some of the rows and all of the columns, both backwards, and two rows that are new."""
    table = questionnaire().iloc[::-3, ::-1]
    return anndata.AnnData(pd.concat([table, table[:2].set_axis(["new0", "new1"])]))


def test_an_anndata_is_filled_by_name_and_saves(study, adata, tmp_path):
    with pytest.warns(StudyWarning, match="2 cells are not in the study"):
        study.to_anndata(adata)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    saved = anndata.read_h5ad(tmp_path / "cells.h5ad")
    names = [*saved.obs_names[:-2], *saved.obs_names[:2]]
    np.testing.assert_allclose(saved.obsm["X_bf"], study.latents.loc[names, :"z2"], atol=1e-4)
    loadings = study.loadings[:2].reindex(columns=saved.var_names, fill_value=0)
    np.testing.assert_allclose(saved.varm["bf_loadings"], loadings.T)
    assert list(saved.uns["bf"]["verdicts"]) == ["not tested"] * 2


def test_new_cells_that_cannot_be_scored_are_nan_with_a_warning(study, adata):
    few = adata[:, :4].copy()
    with pytest.warns(StudyWarning, match="could not be scored"):
        study.to_anndata(few)
    assert np.isnan(few.obsm["X_bf"]).any(axis=1).tolist() == [False] * 200 + [True] * 2


def test_an_unrelated_anndata_is_refused_and_left_alone(study):
    other = anndata.AnnData(np.zeros((3, 2)))
    with pytest.raises(bf.UserError, match="No cell or gene"):
        study.to_anndata(other)
    assert not other.obsm
