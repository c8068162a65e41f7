"""What the page says first, and how it words groups, long questions and numbers near a limit."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

from pythae_bf.evaluation.annotations import annotation_effects, group_scores
from pythae_bf.notices import Advice, Notice
from pythae_bf.report import canvas, findings, levels, render
from pythae_bf.report.document import Gallery
from pythae_bf.report.explorer import explorer_data
from pythae_bf.report.factors import factors
from pythae_bf.report.heatmap import table_heatmap
from pythae_bf.report.paper import paper_section
from pythae_bf.report.rotation import Associations, BeforeAndAfter
from pythae_bf.report.text import fixed, p_value, places_apart
from pythae_bf.report.traversals import traversals
from pythae_bf.report.wording import Wording
from pythae_bf.results.format import FactorLevel, LevelFactor, Psychometrics, Scree, Spread, Table
from pythae_bf.results.frames import study_frames
from pythae_bf.results.lavaan import lavaan_syntax, r_names
from pythae_bf.results.naming import relabelled
from tests.report.bundles import Page, bare_bundle, full_bundle, make_results

STEM = "Please say how much you agree with each of these statements about your job."
STATEMENT = "I do NOT feel that my manager listens to me when I raise a concern about my own work"


def with_groups(results):
    """z1 is high in B cells alone, and z2 in T cells. Nothing tracks `ward`."""
    kinds = np.repeat(["B cell", "T cell", "NK cell", "stray"], [20, 90, 88, 2])
    scores = 0.1 * np.random.default_rng(0).normal(size=(200, 2))
    scores += np.column_stack([kinds == "B cell", kinds == "T cell"])
    scores = pd.DataFrame(scores, columns=["z1", "z2"])
    columns = pd.DataFrame({"kind": kinds, "ward": ["east wing", "west wing"] * 100})
    changes = {
        "annotations": annotation_effects(scores, columns),
        "annotation_groups": group_scores(scores, columns),
    }
    return results.model_copy(update=changes), scores.assign(kind=kinds)


def with_scales(results):
    count = len(results.informative)
    found = Psychometrics(
        leads=[j % count for j in range(len(results.features))],
        cross_loading=[False] * len(results.features),
        omega=[0.8] * len(results.latents),
    )
    return results.model_copy(update={"psychometrics": found})


@pytest.fixture(scope="module")
def html():
    advice = Advice("Train for longer with {}.", {"training.num_epochs": None})
    results = with_groups(make_results(notices=[Notice("It stopped early.", advice)]))[0]
    labels = {"x1": f"{STEM} - {STATEMENT}", "x2": f"{STEM} - I like my desk"}
    close = {"explained": Spread(mean=0.107, sd=0), "noise_level": 0.111, "stability": 0.797}
    changes = {
        "data": results.data.model_copy(update={"feature_labels": labels}),
        "latents": [results.latents[0].model_copy(update=close), *results.latents[1:]],
    }
    return render(bare_bundle(with_scales(results.model_copy(update=changes)))).html


def test_the_groups_at_a_factors_ends_are_named_with_their_means():
    results, scores = with_groups(make_results())
    z = (scores["z1"] - scores["z1"].mean()) / scores["z1"].std(ddof=0)
    mean = z[scores["kind"] == "B cell"].mean()
    first, second = findings(results)[-2:]
    assert first.endswith(f"highest in B cell (+{mean:.1f} SD).")
    assert re.search("highest in T cell .*, and lowest in (NK|B) cell .* and (NK|B) cell", second)
    table = study_frames(results)["annotation_groups"].loc["kind"]
    assert table.iloc[0][["latent", "group", "rows", "end"]].tolist() == [
        "z1",
        "B cell",
        20,
        "high",
    ]
    assert table["mean"].iloc[0] == pytest.approx(mean) and "stray" not in {*table["group"]}


def test_a_flip_turns_the_ends_round():
    bundle = replace(bare_bundle(with_groups(make_results())[0]), latents=pd.DataFrame(np.eye(4)))
    flipped = relabelled(bundle, bundle.results.names, [0]).results
    assert "lowest in B cell (−" in findings(flipped)[-2]


def test_a_page_names_the_groups_that_a_factor_tracks_and_no_others(html):
    assert "highest in B cell" in html and "east wing" not in html


def test_the_unfolded_page_is_short_and_has_no_flag_and_the_folded_part_has_the_command(html):
    unfolded, folded = (Page(part).text for part in html.split('<details class="fold"', 1))
    assert len(unfolded.split()) < 900
    assert "It stopped early." in unfolded and not re.search("--|pythae-bf|FVH|LSSI", unfolded)
    assert "Train for longer with --set training.num_epochs" in folded
    assert folded.index("FVH-LT") == folded.index("FVH-LT (feature variance heterogeneity")
    assert folded.index("LSSI") == folded.index("separation index (LSSI)") + 18


def test_a_stem_is_shown_once_and_each_statement_whole(html):
    unfolded = Page(html.split('<details class="fold"')[0])
    assert unfolded.text.count(STEM) == 1
    assert [f"x1 {STATEMENT}", "0.90", "0.00"] in unfolded.rows


def test_names_with_different_stems_stay_apart_and_short_ones_stay_whole():
    stems = ["How important is each of these to you?", "How satisfied are you with each of these?"]
    names = [f"{stem} [{item}]" for stem in stems for item in ("Price", "Speed")]
    words = Wording.of(make_results([*names, "Pain - left", "Pain - right"]))
    assert [*map(words.name, names)] == ["(A) Price", "(A) Speed", "(B) Price", "(B) Speed"]
    assert [stem for _, stem in words.stems] == stems and words.name("Pain - left") == "Pain - left"


@given(st.lists(st.text("abc", min_size=1, max_size=9), min_size=1, max_size=4))
def test_a_figure_wraps_a_name_that_has_room_and_loses_no_word(words):
    label = canvas.drawable(" ".join(words), 12, "", lines=4)
    assert label.split() == words and canvas.widest([label]) <= 12


def test_a_traversal_is_titled_with_the_whole_statement_and_without_its_stem():
    results = make_results()
    labels = {"x1": f"{STEM} - {STATEMENT}", "x2": f"{STEM} - I like my desk"}
    data = results.data.model_copy(update={"feature_labels": labels})
    results = results.model_copy(update={"data": data})
    figure = traversals(full_bundle(results), factors(results), Gallery())[0].picture.figure
    (title,) = (text for text in figure.texts if text.get_text().startswith("x1:"))
    assert title.get_text().split() == f"x1: {STATEMENT}".split()
    box = title.get_window_extent(FigureCanvasAgg(figure).get_renderer())
    assert box.y1 <= figure.bbox.y1 and box.width < figure.bbox.width / 2
    assert not any(box.overlaps(axes.bbox) for axes in figure.axes)


def test_an_evaluators_own_table_shows_the_statements_too():
    words = Wording({"long name": "name"}, {"x1": STATEMENT}, [])
    table = Table(rows=["x1", "long name"], columns=["z1"], values=np.ones((2, 1)))
    shown = table_heatmap(table, words)
    assert [name for name, _ in shown.rows] == ["x1", "name"] and shown.labels == [STATEMENT, ""]


def test_a_value_that_misses_a_level_is_not_shown_as_meeting_it(html):
    assert ["z1", "solid", "10.7%", "11.1%", "1.50", "3 of 3", "0.797"] in Page(html).rows
    assert [p_value(p) for p in (0.0104, 0.04996, 0.02)] == ["0.0104", "0.04996", "0.020"]
    assert fixed(0.8, places_apart(0.8, [0.8])) == "0.80"


def test_no_factor_is_dropped_from_the_loadings_or_the_reliabilities():
    results = with_scales(make_results(shape=[56], latents=28, factors=28))
    assert len(explorer_data(bare_bundle(results), factors(results))["loadings"]["values"]) == 28
    assert [scale["omega"] for scale in paper_section(results)["scales"]] == [0.8] * 28


def test_slider_bars_share_one_scale():
    loadings = np.array([[0.9, 0.3, 0.0], [0.0, 0.0, 0.45]])
    results = make_results(shape=[3], latents=2, loadings=loadings, responses=loadings)
    sliders = explorer_data(full_bundle(results), factors(results))["sliders"]
    assert [one["reach"]["middle"] for one in sliders] == pytest.approx([(1 + 1 / 3) / 2, 0.5])


@pytest.mark.parametrize(
    ("criterion", "why"), [("scree", "steepest fall"), ("given", "asked for"), ("", "a curve")]
)
def test_directions_above_noise_that_are_not_reported_get_a_reason(criterion, why):
    level = FactorLevel(criterion=criterion, factors=[LevelFactor(latent="z1", leading=[])])
    scree = Scree(eigenvalues=[9, 7, 3, 2, 1], null=[1.5] * 5)
    said = levels.unreported(make_results(scree=scree, levels=[level]))
    assert (
        said.startswith("4 directions stand out from noise, and the report has 2") and why in said
    )
    assert not levels.unreported(make_results(scree=scree, levels=[level], factors=4))


def test_the_structure_is_written_for_lavaan_with_the_names_that_r_gives_the_columns():
    # R 4.2: make.names(c("a b", "a.b", "1st", "if", "_x", "Größe"), unique = TRUE)
    names = ["a b", "a.b", "1st", "if", "_x", "Größe"]
    assert r_names(names) == ["a.b.1", "a.b", "X1st", "if.", "X_x", "Größe"]
    lines = lavaan_syntax(with_scales(make_results(names))).splitlines()
    assert lines[-2:] == ["z1 =~ a.b.1 + X1st + X_x", "z2 =~ a.b + if. + Größe"]
    assert all(line.startswith("#") for line in lines[:-3])


def test_the_summary_of_a_rotation_keeps_long_names_whole():
    stages = [Associations(matrix, np.arange(2), 0.5) for matrix in (np.ones((2, 2)), np.eye(2))]
    shown = BeforeAndAfter("VAE", [STATEMENT, "desk"], (2,), *stages, {}, True, None, True)
    assert f"z1: {STATEMENT}\n" in shown.text()
