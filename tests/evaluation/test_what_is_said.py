"""What a study says of its gaps, its outliers and its model is true of that model."""

import numpy as np
import pandas as pd
import pytest
from pydantic.dataclasses import dataclass

import pythae_bf as bf
from pythae_bf import registry
from pythae_bf.evaluation.diagnostics import diagnose
from pythae_bf.models import BaseVAE, BaseVAEConfig, StagedVAE
from tests.report.bundles import make_results
from tests.study.tiny import run_tiny, two_factors

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")

BRIEF = {
    "seeds": 1,
    "jobs": 1,
    "reference": {"runs": 0},
    "training": {"num_epochs": 1},
    "evaluators": {"udr": {}},
}
FALLING = {"0": pd.DataFrame({"reconstruction": np.linspace(10, 1, 10)})}


def warns_of_a_falling_loss(model):
    said = diagnose(make_results(), FALLING, registry.capabilities_of(model), told=False)
    return any("had not converged" in one for one in said)


@dataclass
class NamesakesConfig(BaseVAEConfig):
    typed: bool = True
    first_stage: float = 0.5
    factors: int = 40


class Namesakes(BaseVAE):
    """Its options have the names of those of AdditiveVAE and StagedVAE."""


def flawed(gaps, outliers):
    table = two_factors()
    table.iloc[:gaps, 0] = np.nan
    table.iloc[10 : 10 + outliers, 3] = 1e5
    return table


def test_the_default_model_is_said_to_leave_out_a_gap_and_the_outliers():
    study = bf.run(flawed(gaps=1, outliers=2), **BRIEF)
    assert "We removed 2 gross outliers" in study.methods()
    assert "Missing values (1) and removed outliers were left out" in study.methods()
    assert "left out, both by the encoder" in study.results.data.steps[-1]
    assert "mean" not in study.results.data.steps[-1]


def test_an_outlier_alone_is_a_gap_that_another_model_fills():
    study = run_tiny(flawed(gaps=0, outliers=1), seeds=1)
    assert study.results.data.outliers == {"b1": 1}
    assert "Removed outliers were filled in" in study.methods()
    assert "column's mean as the encoder's input" in study.results.data.steps[-1]


@pytest.mark.usefixtures("fresh_registry")
def test_a_plugin_is_not_taken_for_a_built_in_model_by_the_names_of_its_options():
    bf.register(Namesakes, NamesakesConfig)
    table = two_factors().assign(a1=lambda t: (t["a1"] > 0).astype(int))
    results = bf.run(table, model="Namesakes", n_factors=2, **BRIEF).results
    assert results.data.types == {}
    assert (len(results.latents), results.settings["model"]["factors"]) == (2, 40)
    assert warns_of_a_falling_loss(Namesakes)


def test_a_subclass_of_the_staged_model_may_end_on_a_falling_curve():
    assert not warns_of_a_falling_loss(type("Mine", (StagedVAE,), {}))
