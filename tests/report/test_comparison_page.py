import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.report import render_comparison
from pythae_bf.results.comparison import PairedDifference
from pythae_bf.results.comparison_tables import latex_table, rank_correlations
from tests.report.bundles import Page, make_comparison

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def report():
    return render_comparison(make_comparison(["ours", "plain #2"], failed={"odd": "loss is NaN"}))


def test_the_table_has_a_column_for_each_model_and_marks_the_best(report):
    page = Page(report.html)
    assert ["LSSI (fvh_lt) ↑", "0.900 ± 0.020", "0.600 ± 0.020"] in page.rows
    assert ["K_max minus the true number of factors (0 is best)", "0", "−1"] in page.rows
    assert (
        "ours has the most cleanly separated factors, and plain #2 has the lowest reconstruction "
        "error. The models found 4 factors."
    ) in page.text
    assert page.text.index("latent space separation index") < page.text.index("LSSI (fvh_lt)")
    assert "odd did not train: loss is NaN" in page.text


def test_paired_differences_come_with_their_intervals(report):
    assert ["LSSI (fvh_lt) ↑", "−0.300 −0.350 to −0.250"] in Page(report.html).rows


def test_a_lead_within_the_luck_of_the_seeds_is_called_so(report):
    unsure = PairedDifference(label="b", measure="lssi.fvh_lt", mean=-0.3, interval=(-0.7, 0.1))
    page = render_comparison(make_comparison(["a", "b"], differences=[unsure])).html
    assert "no difference from a is larger than the random variation" in page
    assert "no difference" not in report.html


def test_each_model_links_to_its_own_report(report):
    links = Page(report.html).values("a", "href")
    assert links == ["./ours/report.html", "./plain%20%232/report.html"]


def test_separation_is_plotted_against_reconstruction(report):
    assert list(report.figures) == ["lssi_fvh_lt_and_reconstruction.png"]
    (alt,) = Page(report.html).values("img", "alt")
    assert alt.endswith("ours 0.90 at 2.00; plain #2 0.60 at 1.50")


@pytest.mark.parametrize("labels", [[], ["alone"]])
def test_with_fewer_than_two_models_none_is_called_best(labels):
    text = Page(render_comparison(make_comparison(labels, true_factors=None)).html).text
    assert f"{len(labels)} model" in text
    assert "has the" not in text
    assert "Differences" not in text


def make_sweep(values):
    """A cell for each value, and a last model to which the key does not apply."""
    plain = make_comparison([f"cell{place}" for place in range(len(values) + 1)])
    settings = [*({"model.beta": value} for value in values), {}]
    models = [
        model.model_copy(
            update={
                "setting": setting,
                "variant": "ours" if setting else "VAE",
                "seeds": ["0", "1", "2"],
                "measures": {k: m for k, m in model.measures.items() if m.by_seed},
            }
        )
        for model, setting in zip(plain.models, settings, strict=True)
    ]
    found = {"models": models, "rank_correlations": rank_correlations(models)}
    return plain.model_copy(update=found | {"sweep": {"model.beta": values}})


def test_a_sweep_has_a_row_for_each_cell_and_each_score_against_its_key_also_as_pdf():
    report = render_comparison(make_sweep([4, 0.01, 1]))
    page = Page(report.html)
    assert ["ours (model.beta = 0.01)", "4 of 10", "0.600 ± 0.020", "1.500 ± 0.020"] in page.rows
    alt = page.values("img", "alt")[0]
    assert alt == "LSSI (fvh_lt) against model.beta: ours 0.600, 0.400, 0.900; VAE 0.267"
    pdf = report.figures["lssi_fvh_lt_by_model_beta.pdf"]
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert len(report.figures) == 4
    assert ["2. Reconstruction error", "cell3", "1.00"] in page.rows


def test_a_swept_text_stays_text_on_the_page():
    page = Page(render_comparison(make_sweep(["<b>$\\x$</b>", "[1, 2]"])).html)
    assert "<b>$\\x$</b>" in page.text and "b" not in [tag for tag, _ in page.elements]


@given(st.text("a β&%$#_{}~^\\<>|[*\n", min_size=1))
def test_no_swept_text_is_markup_in_latex(text):
    row = latex_table(make_sweep([text]), {}).split("\n")[5].removeprefix("ours & ")
    harmless = r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[*[]\}|\$\\beta\$|[a ]"
    assert re.sub(harmless, "", row) == r"\\"
