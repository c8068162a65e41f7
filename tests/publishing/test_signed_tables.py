"""An evaluator's tables follow a flip where they are signed, and only there."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.api import Evaluation, Evaluator
from pythae_bf.errors import StudyWarning
from tests.study.tiny import TINY, run_tiny, two_factors

SIGNED = ("slopes", "by feature", "between")
STORED = Path(__file__).parents[1] / "stored"


def moments(z, x, names):
    slopes, between = pd.DataFrame(z.T @ x, names), pd.DataFrame(z.T @ z, names, names)
    return {
        "slopes": slopes,
        "by feature": slopes.T,
        "negative": -slopes.abs(),
        "between": between,
        "sizes": between.abs(),
        "mixed": pd.DataFrame({"odd": (z**3).sum(0), "even": -(z**4).sum(0)}, names),
    }


class Moments(Evaluator):
    name = "moments"
    signed_tables = (
        *(f"{joint}{title}" for joint in ("", "joint ") for title in SIGNED),
        *((title, "odd") for title in ("mixed", "joint mixed")),
    )

    def evaluate(self, seed):
        return Evaluation(tables=self._tables(seed.codes, seed.rows))

    def evaluate_seeds(self, seeds):
        tables = self._tables(seeds.codes[0], seeds.rows)
        return Evaluation(tables={f"joint {title}": table for title, table in tables.items()})

    def _tables(self, codes, rows):
        return moments(codes.mean.astype(float), rows.flat(), ["z1", "z2", "z3"])


@pytest.mark.usefixtures("fresh_registry")
def test_a_plugins_tables_become_what_the_flipped_scores_give(tmp_path):
    bf.register(Moments)
    table = two_factors()
    x = (table - table.mean()) / table.std(ddof=0)
    config = TINY | {"seeds": 1, "evaluators": {"moments": {}}, "data": {"test_fraction": 0}}
    bf.run(table, tmp_path / "run", config=config, jobs=1).rename({"z2": "Calm"}, flip="Calm")
    study, names = bf.load(tmp_path / "run"), ["z1", "Calm", "z3"]
    found = study.evaluators["moments"].tables
    for title, expected in moments(study.latents[names].to_numpy(float), x.values, names).items():
        for own in (found[title], found[f"joint {title}"]):
            np.testing.assert_allclose(own, expected, rtol=1e-3, atol=1e-3, err_msg=title)
    assert list(found["between"].columns) == list(found["by feature"].columns) == names


@pytest.mark.usefixtures("fresh_registry")
def test_a_flip_warns_of_tables_whose_signs_are_not_declared():
    bf.register(type("Silent", (Moments,), {"name": "silent", "signed_tables": None}))
    study = run_tiny(seeds=1, evaluators={"silent": {}})
    with pytest.warns(StudyWarning, match="signed_tables"):
        study.flip("z1")


def test_features_that_are_named_like_latents_keep_their_names_and_signs():
    table = two_factors().iloc[:, 1:4].set_axis(["z1", "z2", "z3"], axis=1)
    study = run_tiny(table, seeds=1, evaluators={"dbsr_ls": {}})
    before = study.evaluators["dbsr_ls"].tables["D"]
    study.rename({"z1": "Calm"}, flip="z1")
    after = study.evaluators["dbsr_ls"].tables["D"]
    assert list(after.columns) == ["z1", "z2", "z3"]
    np.testing.assert_array_equal(after, before.values * [[-1], [1], [1]])


def test_additive_dbsr_turns_its_slopes_and_not_its_sizes():
    study = run_tiny(seeds=1, evaluators={"dbsr_additive": {}})
    before = dict(study.evaluators["dbsr_additive"].tables)
    study.flip("z1")
    assert before["linear"].loc["z1"].any()
    for title, sign in {"linear": -1, "B": 1, "nonlinear": 1}.items():
        after = study.evaluators["dbsr_additive"].tables[title]
        np.testing.assert_array_equal(after, before[title].values * [[sign], [1], [1]])


def test_results_of_the_first_format_flip_their_signed_tables(tmp_path):
    folder = shutil.copytree(STORED / "v1-default", tmp_path / "run")
    before = pd.read_csv(folder / "dbsr_ls.d.csv", index_col=0)
    bf.load(folder).flip("z1")
    after = bf.load(folder).evaluators["dbsr_ls"].tables["D"]
    assert before.loc["z1"].any()
    np.testing.assert_allclose(after.loc["z1"], -before.loc["z1"])
    np.testing.assert_allclose(after.loc["z2"], before.loc["z2"])


def test_stored_slopes_that_missed_a_flip_open_with_the_sign_of_their_latent(tmp_path):
    folder = shutil.copytree(STORED / "v1-default", tmp_path / "run")
    stored = json.loads((folder / "results.json").read_text("utf-8"))
    slopes = {"rows": ["z1", "z2"], "columns": ["a1"], "values": [[0.5], [0.25]]}
    stored["evaluators"]["dbsr_ls"] |= {"evaluator": "dbsr_additive", "tables": {"linear": slopes}}
    stored["latents"][0]["flipped"] = True
    (folder / "results.json").write_text(json.dumps(stored), "utf-8")
    study = bf.load(folder)
    assert list(study.evaluators["dbsr_ls"].tables["linear"]["a1"]) == [-0.5, 0.25]
    study.flip("z2")
    assert list(bf.load(folder).evaluators["dbsr_ls"].tables["linear"]["a1"]) == [-0.5, -0.25]
