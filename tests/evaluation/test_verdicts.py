"""What the default study says of tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf


def default_study(table, **options):
    settings = {"seeds": 2, "reference": {"runs": 1}, "evaluators": ["fvh_lt"], "jobs": 1}
    return bf.run(table, **settings, **options)


def test_the_one_factor_of_a_one_dimensional_scale_is_solid():
    rng = np.random.default_rng(0)
    study = default_study(rng.normal(size=(500, 1)) + 0.3 * rng.normal(size=(500, 6)))
    assert study.informative == [0]
    assert study.factors.loc["z1", ["verdict", "found_in"]].tolist() == ["solid", 2]


def test_the_indicators_of_one_category_are_no_factor():
    rng = np.random.default_rng(0)
    labels = {name: rng.choice(["x", "y", "z"], 400) for name in ("site", "diet")}
    table = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("noise").assign(**labels)
    assert default_study(table, data={"include_categorical": True}).informative == []


def test_a_curved_factor_explains_all_but_the_noise():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(600, 1))
    study = default_study(np.hstack([z] * 3 + [z**2] * 4) + 0.2 * rng.normal(size=(600, 7)))
    assert study.informative == [0]
    assert study.factors.loc["z1", "explained"] == pytest.approx(
        1 - (3 / 26 + 4 / 51) / 7, abs=0.03
    )


def test_one_wild_cell_removes_no_factor():
    rng = np.random.default_rng(0)
    table = np.repeat(rng.normal(size=(200, 3)), 4, axis=1) + 0.4 * rng.normal(size=(200, 12))
    clean = default_study(table)
    table[7, clean.loadings.loc["z1"].abs().to_numpy().argmax()] = 25
    assert default_study(table).informative == clean.informative == [0, 1, 2]


BRIEF = {"training": {"num_epochs": 3}}


def test_a_total_and_a_copy_make_no_factor_and_harm_none(tmp_path):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(400, 2)), 4, axis=1) + 0.7 * rng.normal(size=(400, 8))
    table = pd.DataFrame(x, columns=[*"abcdefgh"]).assign(total=x.sum(axis=1), copy=-3 * x[:, 0])
    study = default_study(table, out=tmp_path, **BRIEF)
    assert study.factors["verdict"].tolist()[:3] == ["solid", "solid", "inactive"]
    np.testing.assert_allclose(study.loadings["copy"], -study.loadings["a"], atol=0.05)
    changed = table.assign(total=0.0, copy=1.0)
    np.testing.assert_allclose(bf.load(tmp_path).encode(changed), study.encode(table), atol=1e-5)
    # A null model that is made to find two factors can separate them, too.
    assert study.results.evaluators["fvh_lt"].lssi_reference > 0.1
    assert "allows for the 2 built-in relations" in (tmp_path / "report.html").read_text("utf-8")


def test_shares_of_unrelated_parts_are_no_factor_and_to_another_model_an_artefact():
    parts = np.random.default_rng(0).lognormal([2, 1, 0, 0, 0, 0], 0.7, (400, 6))
    shares = parts / parts.sum(axis=1, keepdims=True)
    assert default_study(shares).informative == []
    study = default_study(
        shares, model={"name": "BetaVAE", "beta": 0.3, "latent_dim": 1}, training={"num_epochs": 10}
    )
    assert study.informative == []
    assert study.factors["verdict"].iloc[0] == "artefact"
    assert "of how the table was built" in study.summary()


def test_of_repeated_measures_only_the_true_factor_is_found(tmp_path):
    rng, subjects = np.random.default_rng(0), np.arange(400) // 10
    levels = rng.normal(size=(40, 14))
    levels[:, :5] = 0.5 * levels[:, :5] + rng.normal(size=(40, 1))
    table = pd.DataFrame(rng.normal(levels[subjects], 0.4)).add_prefix("v").assign(id=subjects)
    study = default_study(table, out=tmp_path, **BRIEF)
    assert study.informative == [0]
    assert "the same 'id'" in study.results.warnings[0]
    assert study.factors["verdict"].iloc[0] == "solid"
    assert set(study.loadings.iloc[0].abs().nlargest(5).index) == {f"v{j}" for j in range(5)}
    assert "treated as groups, since rows with the same" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
