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


def test_a_curved_factor_explains_no_more_than_the_whole_model():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(600, 1))
    study = default_study(np.hstack([z] * 3 + [z**2] * 4) + 0.2 * rng.normal(size=(600, 7)))
    assert study.informative == [0]
    assert study.factors.loc["z1", "explained"] == pytest.approx(study.results.r2.mean, abs=0.08)


def test_one_wild_test_cell_removes_no_factor():
    rng = np.random.default_rng(0)
    table = np.repeat(rng.normal(size=(200, 3)), 4, axis=1) + 0.4 * rng.normal(size=(200, 12))
    clean = default_study(table)
    row = (clean.latents["split"] == "test").to_numpy().argmax()
    table[row, clean.loadings.loc["z1"].abs().to_numpy().argmax()] = 25
    assert default_study(table).informative == clean.informative == [0, 1, 2]
