import csv
import json
import tempfile

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import pythae_bf as bf
from pythae_bf.api import Evaluation, Evaluator
from pythae_bf.errors import StudyWarning, TrainingError
from tests.study.tiny import run_tiny, tiny, two_factors


def test_results_hold_what_the_contract_names(study, table):
    results = json.loads((study.folder / "results.json").read_text())
    assert results["format_version"] == 3
    assert results["features"] == list(table.columns)
    assert results["informative"] == [0, 1]
    assert set(results["reconstruction_l2"]) == {"mean", "sd"}
    for name in ("fvh_lt", "dbsr_ls"):
        found = results["evaluators"][name]
        assert np.shape(found["matrix"]) == (3, 6)
        assert found["lssi"] == pytest.approx(bf.lssi(found["matrix"], found["k_max"]).value)
        np.testing.assert_allclose(study.bundle.seed_matrices[name].mean(axis=0), found["matrix"])
    assert 0 < results["evaluators"]["udr"]["scores"]["udr"] <= 1
    assert "true factors" in results["skipped"]["mig"]
    assert results["plugins"]["aligner:gas"].startswith("pythae-bf")


def test_the_folder_holds_checkpoints_without_pickles(study):
    for seed in "012":
        history = pd.read_csv(study.folder / "seeds" / seed / "history.csv")
        assert len(history) == 40
        assert {"kl", "tc", "tc_weight", "test_kl", "test_tc"} <= set(history)
    assert list(study.folder.rglob("*.pkl")) == []
    assert list((study.folder / "figures").glob("*.png"))


def test_a_latent_means_the_same_in_scores_loadings_and_every_matrix(study, table):
    for name in ("z1", "z2"):
        correlations = table.corrwith(study.latents[name].reset_index(drop=True))
        leading = correlations.abs().idxmax()
        assert np.sign(study.loadings.loc[name, leading]) == np.sign(correlations[leading])
        block = table.columns.get_loc(leading) // 3
        for label in ("fvh_lt", "dbsr_ls"):
            assert study.evaluators[label].matrix.loc[name].to_numpy().argmax() // 3 == block
    assert study.factors["explained"].is_monotonic_decreasing


def test_reconstruction_l2_is_that_of_the_test_rows_in_training_units(study, table):
    split = study.latents["split"].to_numpy()
    train, test = table[split == "train"], table[split == "test"]
    x = torch.tensor(((test - train.mean()) / train.std(ddof=0)).to_numpy()).float()
    errors = []
    for seed in range(3):
        model = bf.AutoModel.load_from_folder(study.folder / "seeds" / str(seed)).eval()
        decoded = model.decoder(model.encoder(x).embedding).reconstruction
        errors.append((decoded - x).norm(dim=1).mean().item())
    assert len(test) == 40
    assert study.reconstruction_l2.mean == pytest.approx(np.mean(errors), rel=1e-4)
    assert study.reconstruction_l2.sd == pytest.approx(np.std(errors, ddof=1), rel=1e-2)


def test_no_csv_cell_is_a_formula(study):
    for path in study.folder.glob("*.csv"):
        with path.open(newline="") as stream:
            cells = [cell for row in csv.reader(stream) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))], path
    assert "'=SUM(A1)" in (study.folder / "fvh_lt.csv").read_text()


def test_the_stored_config_repeats_the_study(study):
    again = bf.run(study.folder / "config.yaml", jobs=1)
    assert again.results.model_dump_json() == study.results.model_dump_json()


def test_evaluating_a_run_folder_gives_its_own_matrices(study):
    again = bf.evaluate(study.folder, study.config["data"]["source"], jobs=1)
    assert again.reconstruction_l2 == study.reconstruction_l2
    pd.testing.assert_frame_equal(
        again.evaluators["fvh_lt"].matrix, study.evaluators["fvh_lt"].matrix
    )
    pd.testing.assert_frame_equal(again.factors, study.factors)


def test_without_out_nothing_is_left_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    study = run_tiny()
    assert list(tmp_path.rglob("*")) == []
    assert study.encode(two_factors(4)).shape == (4, 3)


def test_seeds_differ_and_each_is_the_same_in_any_company():
    together, alone = run_tiny(seeds=[0, 1]), run_tiny(seeds=[1])
    pd.testing.assert_frame_equal(together.histories["1"], alone.histories["1"])
    assert not together.histories["0"].equals(together.histories["1"])


def test_missing_cells_lose_no_rows_and_are_reported():
    table = two_factors().mask(np.random.default_rng(0).random((120, 6)) < 0.1)
    study = run_tiny(table, reference={"runs": 1})
    assert study.latents.iloc[:, :3].notna().all(axis=None)
    assert len(study.latents) == 120
    assert study.results.data.missing == table.isna().sum().to_dict()
    assert "left out of the reconstruction term" in study.results.data.steps[-1]


def test_a_diverging_loss_names_the_seed_and_the_step(tmp_path):
    with pytest.raises(TrainingError, match=r"Seed 0.*step"):
        run_tiny(out=tmp_path, training={"learning_rate": 1e12})


def test_too_short_a_training_is_reported_with_what_to_try():
    with pytest.warns(StudyWarning, match=r"not converged.*num_epochs"):
        run_tiny()


class Spread(Evaluator):
    """The spread of each latent's scores."""

    name = "spread"
    power: int = 1

    def evaluate(self, seed):
        means = seed.codes.mean.mean(axis=0) ** self.power
        figure = Figure(figsize=(1, 1))
        return Evaluation(
            scores={"first": means[0]},
            tables={"Means": pd.DataFrame({"mean": means})},
            figures={"A <plot>": figure},
        )


class Raises(Evaluator):
    name = "raises"

    def evaluate(self, seed):
        raise RuntimeError("no luck")


class Transposed(Evaluator):
    name = "transposed"

    def evaluate(self, seed):
        return Evaluation(matrix=np.ones((6, 3)))


def test_a_failing_evaluator_loses_nothing_else(fresh_registry, tmp_path, blank_report):
    for evaluator in (Raises, Transposed, Spread):
        bf.register(evaluator)
    evaluators = {
        "raises": {},
        "transposed": {},
        "spread": {},
        "fvh_lt": {},
        "squared": {"name": "spread", "power": 2},
    }
    with pytest.warns(StudyWarning, match="raises failed.*no luck"):
        run_tiny(out=tmp_path, evaluators=evaluators, seeds=1)
    with fresh_registry.isolated():
        study = bf.load(tmp_path)
    assert list(study.evaluators) == ["spread", "fvh_lt", "squared"]
    assert "(3, 6)" in study.results.failed["transposed"]
    means = study.latents.query("split == 'train'").iloc[:, :3].mean()
    np.testing.assert_allclose(study.evaluators["spread"].tables["Means"]["mean"], means, atol=1e-5)
    assert study.evaluators["squared"].scores["first"] == pytest.approx(
        means.iloc[0] ** 2, abs=1e-5
    )
    assert (tmp_path / "figures/spread.a_plot.png").read_bytes().startswith(b"\x89PNG")


def test_seeds_are_aligned_even_without_a_matrix_evaluator():
    study = run_tiny(evaluators={"udr": {}}, training={"num_epochs": 40})
    assert study.results.aligned_on is None
    assert (study.factors["stability"].iloc[:2] > 0.6).all()


def test_encoding_reads_a_file_as_the_run_read_its_own(tmp_path):
    table = (two_factors() / two_factors().abs().max() * 400 + 500).assign(
        animal=range(900, 780, -1)
    )
    for name in ("old.csv", "new.csv"):
        table.to_csv(tmp_path / name, sep=";", decimal=",", float_format="%.3f", index=False)
    options = {"decimal": ",", "id": "animal"}
    study = bf.run(tmp_path / "old.csv", config=tiny(seeds=1), data=options, jobs=1)
    pd.testing.assert_frame_equal(study.encode(tmp_path / "new.csv"), study.latents.iloc[:, :3])
