"""Sweeps, and checkpoints among the compared models."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pythae.models import VAE, VAEConfig
from scipy import stats

import pythae_bf as bf
from pythae_bf.errors import CheckpointError, FolderError, StudyWarning
from pythae_bf.execution import training
from pythae_bf.jobs import many
from pythae_bf.models import BaseVAE, BaseVAEConfig
from tests.study.tiny import run_tiny, snapshot, tiny, two_factors

pytestmark = pytest.mark.usefixtures("blank_report")


def sweep(grid, models=None, out="out", **sections):
    config = tiny(**{"seeds": 1, "model": {"gamma": 0}, **sections})
    return bf.compare(two_factors(), models, out, sweep=grid, config=config, jobs=1)


def test_each_cell_is_the_study_it_would_be_alone_and_the_tables_agree(caplog):
    scores = {"seeds": 2, "evaluators": {"fvh_lt": {"steps": 20}, "udr": {}}}
    with caplog.at_level(logging.INFO, "pythae_bf"):
        sweep({"model.beta": [0.01, 0.3, 0.1]}, **scores)
    assert caplog.messages[0].startswith("3 settings and 6 runs")
    alone = run_tiny(model={"beta": 0.1, "gamma": 0}, **scores)
    pd.testing.assert_frame_equal(bf.load("out/beta=0.1").latents, alone.latents)

    cells = pd.read_csv("out/comparison.csv", index_col="model.beta")
    seeds = pd.read_csv("out/comparison_seeds.csv")
    own = seeds[seeds["model.beta"] == 0.1]
    assert list(own["seed"]) == [0, 1] and list(cells.index) == [0.01, 0.3, 0.1]
    errors = [seed.reconstruction_l2 for seed in alone.results.seeds]
    assert list(own["reconstruction_l2"]) == pytest.approx(errors)
    assert own["udr.udr"].mean() == pytest.approx(alone.evaluators["udr"].scores["udr"])
    assert cells.loc[0.1, "lssi.fvh_lt.mean"] == pytest.approx(own["lssi.fvh_lt"].mean())
    row = Path("out/comparison.tex").read_text().splitlines()[-3]
    assert row.startswith("BfVAE & 0.1 & ")
    assert rf"${np.mean(errors):.3f} \pm {np.std(errors, ddof=1):.3f}$" in row

    ranks = pd.read_csv("out/rank_correlations.csv").set_index(["over", "first", "second"])
    for over, frame in [("cells", cells), ("seeds", seeds)]:
        expected = stats.spearmanr(frame["reconstruction_l2"], frame["udr.udr"]).statistic
        found = ranks.loc[over, "reconstruction_l2", "udr.udr"]
        assert (found["spearman"], found["n"]) == (pytest.approx(expected), len(frame))


def test_a_sweep_grows_by_values_models_keys_and_seeds_and_only_what_is_new_is_done(monkeypatch):
    done, fit, assess = [], training.fit, many.assess
    monkeypatch.setattr(training, "fit", lambda *a: (done.append(a[1].folder), fit(*a)))
    monkeypatch.setattr(many, "assess", lambda *a: done.append(None) or assess(*a))

    def work(*arguments, **sections):
        done.clear()
        sweep(*arguments, **sections)
        return [f"{p.parts[-3]}/{p.name}" for p in done if p], done.count(None)

    assert work({"model.beta": [1]}) == (["beta=1/0"], 1)
    assert work({"model.beta": [2, 1.0]}) == (["beta=2/0"], 1)
    models = {"stock": "BetaVAE", "ours": {}}
    assert work({"model.beta": [1]}, models) == (["stock_beta=1/0"], 1)
    grid = {"model.beta": [1, 2], "network.dropout": [0.0]}
    assert work(grid, {"ours": {}}) == ([], 0)
    assert work(grid, {"ours": {}}, seeds=2) == (["beta=1/1", "beta=2/1"], 2)
    assert pd.read_csv("out/comparison.csv")["cell"][0] == "ours_beta=1_dropout=0"
    bf.compare(two_factors(), out="out", config="out/config.yaml", jobs=1)
    assert len(done) == 4

    before = snapshot(Path("out"))
    with pytest.raises(FolderError, match=r"learning_rate: was 0\.02"):
        work(grid | {"model.beta": [3, 1]}, {"ours": {}}, seeds=2, training={"learning_rate": 1})
    assert snapshot(Path("out")) == before


def test_a_model_put_first_leaves_the_others_their_latent_size():
    open_size = {"training": {"num_epochs": 1}, "seeds": 1, "reference": {"runs": 0}, "jobs": 1}
    for models in (["AdditiveVAE", "AE"], ["VAE", "AE", "AdditiveVAE"]):
        compared = bf.compare(two_factors(), models, "out", evaluators=["udr"], **open_size)
    assert [model.latent_dim for model in compared.results.models] == [4, 4, 4]


class Brittle(BaseVAE):
    def loss_terms(self, step):
        assert self.latent_dim != 2 or step.progress.step < 2, "not in two"
        return super().loss_terms(step)


def test_datasets_are_swept_and_a_cell_that_fails_in_any_way_is_named(fresh_registry):
    bf.register(Brittle, BaseVAEConfig)
    two_factors(60).to_csv("R&D 50%_$.csv", index=False)
    grid = {"data.source": ["absent.csv", "R&D 50%_$.csv"], "model.latent_dim": [2, 3]}
    with pytest.warns(StudyWarning, match="latent_dim=2_.* left out.*AssertionError: not in two"):
        compared = sweep(grid, model="Brittle")
    assert len(compared.results.failed) == 3
    assert "absent.csv" in compared.results.failed["source=absent.csv_latent_dim=3"]
    ((cell, study),) = compared.studies.items()
    assert len(study.latents) == 60 and Path("out", cell, "results.json").is_file()
    assert r"Brittle & R\&D 50\%\_\$.csv & 3 & $" in Path("out/comparison.tex").read_text()


def test_checkpoints_and_run_folders_get_a_row_each_beside_a_trained_model():
    run = run_tiny(out="runs/mine", model={"beta": 2}, evaluators={"udr": {}})
    for year, size in [("2023", 2), ("2024", 5)]:
        VAE(VAEConfig(input_dim=(6,), latent_dim=size)).save(f"{year}/vae/final_model")
    models = ["runs/mine", Path("2023/vae/final_model"), "2024/vae", "BetaVAE"]
    with pytest.warns(StudyWarning, match="only within .*: mine, BetaVAE; 2023-vae, 2024-vae"):
        compared = sweep(None, models, seeds=2)
    assert list(compared.table.index) == ["mine", "2023-vae", "2024-vae", "BetaVAE"]
    assert [model.latent_dim for model in compared.results.models] == [3, 2, 5, 3]
    assert compared.studies["mine"].reconstruction_l2 == run.reconstruction_l2
    assert all(list(study.evaluators) == ["fvh_lt"] for study in compared.studies.values())
    pairs = compared.differences.set_index("model")["baseline"]
    assert pairs["BetaVAE"].unique() == ["mine"] and "2023-vae" not in pairs
    with pytest.raises(CheckpointError, match=re.escape(str(Path("runs/absent")))):
        sweep(None, ["runs/absent", "BetaVAE"], out="never")
    assert not Path("never").exists()
