"""Names and signs that a user gives the factors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.cli import main
from pythae_bf.results import naming
from tests.publishing.tables import QUICK, questionnaire

NAME = "=Calm, <b>"


def test_a_name_and_a_flip_last_and_reach_every_table_and_encode(study, copy):
    table = questionnaire()
    copy.encode(table[:2])
    copy.rename({"z1": NAME}, flip=NAME)
    for now in (copy, bf.load(copy.folder)):
        np.testing.assert_allclose(now.loadings.loc[NAME], -study.loadings.loc["z1"])
        np.testing.assert_allclose(now.latents[NAME], -study.latents["z1"], atol=1e-6)
        np.testing.assert_allclose(now.encode(table)[NAME], now.latents[NAME], atol=1e-4)
        np.testing.assert_allclose(now.latents_sd[NAME], study.latents_sd["z1"], atol=1e-6)
        np.testing.assert_allclose(now.decode(now.latents), study.decode(study.latents), atol=1e-4)
        signed, before = (s.evaluators["dbsr_ls"].tables["B"] for s in (now, study))
        np.testing.assert_allclose(signed.loc[NAME], -before.loc["z1"])
        for table_name, rows in [("loading_intervals", 9), ("correlation_intervals", 1)]:
            new, old = (getattr(s, table_name)[:rows] for s in (now, study))
            np.testing.assert_allclose(new[["low", "high"]], -old[["high", "low"]])
        assert now.loadings_table().loc["a2", "Note"] == "R"
        assert f"{NAME} (not tested" in now.summary()
        assert "truth (rank correlation −0." in now.summary()
    for file in copy.folder.glob("*.csv"):
        assert "z1" not in file.read_text(encoding="utf-8"), file.name
    views, before = copy.bundle.views, study.bundle.views
    assert views["latent0_grid"][0] == -before["latent0_grid"][-1]
    np.testing.assert_array_equal(views["latent0_curves"][:, 0], before["latent0_curves"][:, -1])


def test_a_second_flip_and_the_old_name_undo_the_first(study, copy):
    copy.rename({"z2": "Other"}, flip="z2")
    copy.rename({"Other": "z2"})
    copy.flip("z2")
    assert copy.results.model_dump_json() == study.results.model_dump_json()


def test_names_and_signs_outlast_a_new_evaluation(copy):
    with pytest.raises(SystemExit, match="0"):
        main(["name", str(copy.folder), "z2=Second", "--flip", "z2"])
    again = bf.run(questionnaire(), copy.folder, exclude="truth", **QUICK)
    np.testing.assert_allclose(again.loadings.loc["Second"], -copy.loadings.loc["z2"], atol=1e-6)
    with pytest.raises(bf.UserError, match="Load it again"):
        copy.flip("z1")


def test_a_name_follows_its_factor_to_another_place_or_is_given_up(study):
    names = ["First", "Second", *study.results.names[2:]]
    earlier = naming.relabelled(study.bundle, names, []).results
    loadings = study.results.loadings.copy()
    loadings[:2] = np.ones(9), loadings[0].copy()
    later = replace(study.bundle, results=study.results.model_copy(update={"loadings": loadings}))
    bundle, lost = naming.inherited(later, earlier)
    assert (bundle.results.names[:2], lost) == (["z1", "First"], ["Second"])


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"z99": "A"}, "no latent 'z99'"),
        ({"z1": "A", "z2": "A"}, "Two factors"),
        ({"z1": "z2"}, "another column"),
        ({"z1": "split"}, "another column"),
        ({"z1": "two\nlines"}, "one line"),
        ({"z1": ""}, "one line"),
    ],
)
def test_a_bad_name_is_refused_and_changes_nothing(copy, names, words):
    with pytest.raises(bf.UserError, match=words):
        copy.rename(names)
    assert pd.read_csv(copy.folder / "factors.csv")["latent"][0] == copy.factors.index[0] == "z1"
