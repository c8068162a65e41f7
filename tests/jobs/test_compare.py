import json

import pandas as pd
import pytest
from scipy import stats

import pythae_bf as bf
from pythae_bf import report
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.report.comparison_page import comparison_page
from tests.study.tiny import run_tiny, tiny, two_factors

pytestmark = pytest.mark.usefixtures("blank_report")

MODELS = {"ours": {}, "stock": {"model": {"name": "BetaVAE", "beta": 4}}}


def test_each_model_gets_the_study_it_would_get_alone_and_differences_are_paired(
    tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(report, "render_comparison", comparison_page)
        compared = bf.compare(two_factors(), MODELS, tmp_path, config=tiny(seeds=3), jobs=1)
    alone = run_tiny(seeds=3, **MODELS["stock"])
    pd.testing.assert_frame_equal(bf.load(tmp_path / "stock").latents, alone.latents)

    errors = [[s.reconstruction_l2 for s in compared.studies[k].results.seeds] for k in MODELS]
    expected = stats.ttest_rel(errors[1], errors[0]).confidence_interval()
    row = compared.differences.set_index("measure").loc["reconstruction_l2"]
    assert (row["low"], row["high"]) == pytest.approx(tuple(expected))

    table = pd.read_csv(tmp_path / "comparison.csv", index_col="model")
    assert table.loc["stock", "lssi.fvh_lt"] == pytest.approx(alone.evaluators["fvh_lt"].lssi)
    assert json.loads((tmp_path / "comparison.json").read_text())["format_version"] == 2
    assert "stock/report.html" in (tmp_path / "report.html").read_text()

    again = bf.compare(two_factors(), out=tmp_path, config=tmp_path / "config.yaml", jobs=1)
    pd.testing.assert_frame_equal(again.table, compared.table)


def test_a_model_that_diverges_is_left_out_and_named():
    models = {"wild": {"training": {"learning_rate": 1e12}}, "VAE": "VAE"}
    with pytest.warns(StudyWarning, match="wild could not be trained"):
        compared = bf.compare(two_factors(), models, config=tiny(seeds=1), jobs=1)
    assert list(compared.table.index) == ["VAE"]
    assert list(compared.results.failed) == ["wild"]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["VAE"], "two models or more"),
        (["VAE", "VAE"], "taken"),
        (["VAE", "BetaVEA"], r"compare\.BetaVEA\.model\.name.*'BetaVAE'"),
        ({"a": {}, "b": {"seeds": 3}}, r"compare\.b\.seeds"),
    ],
)
def test_a_mistake_is_named_before_the_data_is_read(models, message):
    with pytest.raises(ConfigError, match=message):
        bf.compare("absent.csv", models)


def test_a_warning_says_which_model_it_is_about():
    models = {"cramped": {"model": {"name": "AE", "latent_dim": 2}}, "VAE": "VAE"}
    with pytest.warns(StudyWarning) as caught:
        bf.compare(two_factors(), models, config=tiny(seeds=1), jobs=1)
    said = [str(one.message) for one in caught if "cannot switch spare" in str(one.message)]
    assert [message.split(".")[0] for message in said] == ["cramped: All 2 latents are in use"]
