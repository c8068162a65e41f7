import base64
import io
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pythae_bf.notices import Notice
from pythae_bf.report import canvas, render
from pythae_bf.report.images import mosaic, pixel_maps
from pythae_bf.results.format import AnnotationEffect, EvaluatorResult, ModelSummary, Table
from tests.report.bundles import Page, bare_bundle, full_bundle, make_results, matrix_result, png

# A missing glyph, an empty axis or a division by zero must not reach the user's terminal.
pytestmark = pytest.mark.filterwarnings("error")


def page_of(bundle):
    return Page(render(bundle).html)


@pytest.fixture(scope="module")
def report():
    results = make_results(["age", "salt", "pulse", "sleep"])
    first = results.evaluators["fvh_lt"]
    second = matrix_result(
        first.matrix, 2, evaluator="dbsr_ls", title="DBSR-LS", agreement=[0.66, 0.55, 0, 0]
    )
    theirs = EvaluatorResult(
        evaluator="theirs",
        title="Their measure",
        description="Made by someone else.",
        settings={"bins": 17, "weights": {"a": [0.5, None]}},
        scores={"tidiness": 0.4321, "undefined": None},
        score_sd={"tidiness": 0.012},
        tables={"gaps": Table(rows=["top"], columns=["u", "v"], values=[[-12.5, np.nan]])},
        figures={"Their plot": "figures/theirs.png"},
    )
    effect = AnnotationEffect(
        annotation="quality",
        latent="z2",
        measure="spearman",
        effect=-0.5,
        share=0.25,
        p_adjusted=1e-9,
        n=1_000_000,
    )
    data = {"n_rows": 1_000_000, "dropped": {"id": "an identifier"}, "missing": {"salt": 1200}}
    changes = {
        "evaluators": {"fvh_lt": first, "dbsr_ls": second, "theirs": theirs},
        "skipped": {"mig": "needs true factors"},
        "failed": {"fragile": "ZeroDivisionError: division by zero"},
        "notices": [Notice("Training had not converged.")],
        "annotations": [effect],
        "data": results.data.model_copy(update=data),
        "model": ModelSummary(name="HVAE", adapter="flow", notes=["The base sample is decoded."]),
    }
    bundle = full_bundle(results.model_copy(update=changes))
    dose = {
        "condition0_name": np.array("site"),
        "condition0_grid": np.array(["north", "south"]),
        "condition0_features": np.array([1]),
        "condition0_curves": np.array([[[4.0], [6.0]], [[5.0], [7.0]], [[6.0], [8.0]]]),
    }
    return render(replace(bundle, views=bundle.views | dose, figures={"figures/theirs.png": png()}))


@pytest.fixture(scope="module")
def page(report):
    return Page(report.html)


def test_the_page_opens_with_the_findings_and_warnings(page):
    opening = page.text[: page.text.index("Which factor moves which")]
    for words in ("Found 2 factors", "higher age", "lower pulse", "had not converged", "fragile"):
        assert words in opening


def test_the_heatmap_holds_the_matrix_with_features_grouped_by_factor(page):
    start = page.rows.index(["", "z1", "z2", "rest"])
    assert page.rows[start + 1 : start + 5] == [
        ["age", "0.81", "0.00", "0.00"],
        ["pulse", "0.49", "0.00", "0.00"],
        ["salt", "0.00", "0.64", "0.00"],
        ["sleep", "0.00", "0.36", "0.00"],
    ]


@pytest.mark.parametrize(
    "row",
    [
        ["pulse", "−0.70", "0.00"],
        ["z1", "solid", "40%", "12%", "1.50", "3 of 3", "0.97"],
        ["seed 2", "0.96", "0.96"],
        ["DBSR-LS", "0.66", "0.55"],
        ["LSSI", "0.81", "0.81"],
        ["95% interval, resampling the seeds", "0.79 to 0.83", "0.79 to 0.83"],
        ["LSSI of shuffled data, for comparison", "0.31", "0.31"],
        ["LSSI_info: the factors alone", "0.77", "0.77"],
        ["quality", "z2", "25%", "", "ρ = −0.50", "< 0.001", "1,000,000"],
        ["sleep", "", "−0.10"],
        ["tidiness", "0.432 ± 0.012"],
        ["undefined", "–"],
        ["top", "−12.5", "–"],
    ],
    ids=lambda row: row[0],
)
def test_stored_figures_appear_in_their_tables(page, row):
    assert row in page.rows


@pytest.mark.parametrize(
    "words",
    [
        "1.23 ± 0.056",
        "not sampling error",
        "pure noise can score well",
        "mig needs true factors",
        "ZeroDivisionError",
        "id an identifier",
        "1,200 missing values",
        "Standardised each feature.",
        "The base sample is decoded.",
        "bins 17 weights a: 0.5, –",
    ],
)
def test_the_page_says_what_was_done_and_what_was_not(page, words):
    assert words in page.text


def test_every_picture_is_embedded_and_described(page):
    sources = page.values("img", "src")
    assert all(source.startswith("data:image/png;base64,") for source in sources)
    assert png() in [base64.b64decode(source.split(",")[1]) for source in sources]
    alts = page.values("img", "alt")
    assert all(len(alt) > 15 for alt in alts)
    assert "Features at the start, middle and end of the range of z1: age 98.2, 100, 102" in str(
        alts
    )
    assert "KL by epoch. At the end: training rows 5.90, set point 6.00, weight 0.0500" in alts
    assert "Total loss by epoch. At the end: test rows 5.00, training rows 4.00" in alts


def test_every_link_leads_somewhere_on_the_page(page):
    anchors = {f"#{attrs['id']}" for _, attrs in page.elements if "id" in attrs}
    assert len(page.values("a", "href")) >= 5
    assert set(page.values("a", "href")) <= anchors


def test_figures_are_returned_as_files(report):
    expected = {"fvh_lt_heatmap", "dbsr_ls_heatmap", "kl", "posterior", "training_kl"}
    assert {f"{name}.png" for name in expected} <= set(report.figures)
    assert {Image.open(io.BytesIO(f)).format for f in report.figures.values()} == {"PNG"}


def test_rendering_repeats_exactly_and_leaves_matplotlibs_settings_alone():
    bundle = bare_bundle(make_results(latents=1, factors=1, seeds=1))
    plain = render(bundle)
    with matplotlib.rc_context({"text.usetex": True, "figure.autolayout": True}):
        before = matplotlib.rcParams.copy()
        assert render(bundle) == plain
        assert matplotlib.rcParams.copy() == before
    assert "only one" in Page(plain.html).text
    assert "Do the seeds agree" not in plain.html


def test_a_u_shaped_feature_is_called_a_curve_and_is_always_drawn():
    loadings = np.array([[0.9, 0.8, 0.7, 0.6, 0.0, 0.01]])
    responses = np.array([[0.9, 0.8, 0.7, 0.6, 0.5, 0.01]])
    results = make_results(
        shape=[6], latents=1, factors=1, loadings=loadings, responses=responses, evaluators={}
    )
    page = page_of(replace(full_bundle(results), histories={}))
    assert ["curve", "x5", ""] in page.rows
    assert "A curve has no single direction" in page.text
    assert any("range of z1" in alt and "x5" in alt for alt in page.values("img", "alt"))


def test_with_no_factors_nothing_is_interpreted():
    page = page_of(full_bundle(make_results(factors=0, loadings=np.zeros((4, 8)))))
    assert page.text.count("Every entry is 0") == 1
    assert "Found no factors" in page.text
    assert "is not a finding" in page.text
    assert "A higher score" not in page.text


def test_a_model_with_no_kl_decoder_history_or_matrix_still_gets_a_report():
    results = make_results(
        evaluators={},
        aligned_on=None,
        reconstruction_l2=None,
        r2=None,
        feature_r2=[None] * 8,
        noise_reference=None,
    )
    latents = [z.model_copy(update={"kl": None, "posterior_sd": None}) for z in results.latents]
    bundle = bare_bundle(results.model_copy(update={"latents": latents}))
    report = render(replace(bundle, views={"posterior_mean": np.zeros((5, 4))}))
    page = Page(report.html)
    assert set(report.figures) == {"explained.png", "posterior.png", "scores.png"}
    assert "no KL per latent" in page.text
    assert ["x1", "0.90", "0.00"] in page.rows
    assert not re.search(r"\b(nan|None|LSSI)\b", page.text)


def test_a_wide_table_with_200_latents_shows_top_features_in_under_5_mb():
    results = make_results(shape=[20_000], latents=200, factors=200)
    big = Table(rows=["a", "b"], columns=results.features, values=results.loadings[:2])
    result = results.evaluators["fvh_lt"].model_copy(update={"tables": {"signed": big}})
    data = results.data.model_copy(update={"dropped": dict.fromkeys(results.features, "constant")})
    changes = {"evaluators": {"fvh_lt": result}, "data": data}
    html = render(full_bundle(results.model_copy(update=changes))).html
    assert len(html.encode()) < 5e6
    names = {row[0] for row in Page(html).rows}
    assert {"x1", "x201", "x24", "z200"} <= names
    assert "x10001" not in names


def test_training_curves_survive_one_epoch_gaps_and_infinities():
    histories = {
        "0": pd.DataFrame({"epoch": [1], "loss": [np.inf], "own $term": [2.0], "note": ["x"]}),
        "1": pd.DataFrame({"epoch": [1, 2], "loss": [3.0, np.nan], "test_loss": np.nan}),
        "2": pd.DataFrame(),
    }
    page = page_of(replace(bare_bundle(make_results(evaluators={})), histories=histories))
    assert "Total loss by epoch. At the end: training rows 3.00" in page.values("img", "alt")
    assert "Own $term by epoch. At the end: training rows 2.00" in page.values("img", "alt")


def test_images_get_maps_strips_reconstructions_and_samples():
    report = render(replace(full_bundle(make_results(shape=[3, 6, 8])), histories={}))
    expected = {"fvh_lt_maps", "traversal_z1", "traversal_z2", "reconstructions", "samples"}
    assert {f"{name}.png" for name in expected} <= set(report.figures)
    assert "x1" not in Page(report.html).text


def test_maps_merge_channels_and_share_one_scale():
    def drawn(first, second):
        rows = [("z1", np.array(first, float)), ("z2", np.array(second, float))]
        return pixel_maps(rows, [2, 1, 2], "Maps", set()).png

    assert drawn([2, 0, 0, 0], [0, 1, 0, 1]) == drawn([1, 0, 1, 0], [0, 2, 0, 0])
    assert drawn([2, 0, 0, 0], [0, 1, 0, 1]) != drawn([2, 0, 0, 0], [0, 0.2, 0, 0.2])


def test_a_mosaic_keeps_each_tile_in_its_place():
    tiles = np.arange(6, dtype=np.uint8).reshape(2, 3, 1, 1, 1)
    pixels = np.asarray(Image.open(io.BytesIO(mosaic(tiles, "Tiles").png)))
    assert pixels.tolist() == [[0, 255, 1, 255, 2], [255] * 5, [3, 255, 4, 255, 5]]


@pytest.mark.parametrize(
    ("ticks", "labels"),
    [
        ([0.99, 0.995, 1], ["0.990", "0.995", "1.000"]),
        ([-1e5, 0, 1e5], ["−100k", "0", "100k"]),
        ([1e9, 1.5e9], ["1.0e9", "1.5e9"]),
        ([2e-4, 4e-4], ["200e−6", "400e−6"]),
    ],
)
def test_tick_labels_are_short_and_carry_their_whole_value(ticks, labels):
    _, axes = canvas.single_axes("Any")
    assert axes.yaxis.get_major_formatter().format_ticks(ticks) == labels


def test_a_name_that_no_font_can_draw_is_replaced_in_figures():
    assert canvas.drawable("Größe αβ Вес", 30, "feature 3") == "Größe αβ Вес"
    assert canvas.drawable("a\U000effff", 30, "feature 3") == "feature 3"


def test_a_features_label_stands_beside_it_as_text():
    results = make_results(["q1", "q2", "q3", "q4"])
    data = results.data.model_copy(update={"feature_labels": {"q1": "I <b>like</b> tea & cake"}})
    html = render(bare_bundle(results.model_copy(update={"data": data}))).html
    assert "<b>like" not in html
    assert "I &lt;b&gt;like&lt;/b&gt; tea &amp; cake" in html.partition("<nav")[0]
