"""Checkpoints, data and configs as they come from Pythae's users."""

import json

import numpy as np
import pytest
import torch
import yaml
from pythae.models import BetaVAEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseEncoder
from pythae.trainers import BaseTrainerConfig
from torch import nn

import pythae_bf as bf
from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.config.layers import load_layers
from pythae_bf.errors import ConfigError, DataError
from tests.checkpoints import stock
from tests.rotation.mixed import encoded, mixed_vae, table

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")
QUICK = {"evaluators": ["fvh_lt"], "jobs": 1}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("declared", "given"),
    [
        ((1, 2, 2, 3), (1, 2, 2, 3)),
        ((2, 2, 3, 1, 2), (2, 2, 3, 2)),
        ((1, 6, 2), (1, 6, 2)),
        ((1, 6, 2), (6, 2)),
        ((6, 2, 1), (6, 2, 1)),
        ((4, 3), (4, 3)),
    ],
)
def test_the_checkpoints_input_dim_settles_how_an_array_is_read(declared, given):
    model, x = stock.make(shape=declared).eval(), stock.rows(30, given)
    scores = bf.evaluate(model, x.numpy(), **QUICK).latents.iloc[:, : stock.LATENTS].to_numpy()
    expected = encoded(model, x).embedding.numpy()
    np.testing.assert_allclose(np.sort(abs(scores)), np.sort(abs(expected)), atol=1e-6)


class Convolving(BaseEncoder):
    def __init__(self, config):
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(1, 2, 3), nn.Flatten(), nn.Linear(8, stock.LATENTS))

    def forward(self, x):
        return ModelOutput(embedding=self.body(x), log_covariance=self.body(x) * 0 - 2)


def test_a_convolution_without_input_dim_gets_signals_with_their_channel():
    model = stock.make(shape=None, networks={"encoder": Convolving, "decoder": stock.Decoder})
    x = stock.rows(30, (1, stock.FEATURES))
    scores = bf.evaluate(model, x, **QUICK).latents.iloc[:, : stock.LATENTS].to_numpy()
    expected = encoded(model, x).embedding.numpy()
    np.testing.assert_allclose(np.sort(abs(scores)), np.sort(abs(expected)), atol=1e-6)


def test_a_forks_loss_and_an_old_codebook_do_not_block_loading(tmp_path):
    folder = stock.saved(stock.make("BetaVAE"), tmp_path / "fork")
    config = json.loads((folder / "model_config.json").read_text())
    (folder / "model_config.json").write_text(json.dumps(config | {"reconstruction_loss": "l1"}))
    torch.testing.assert_close(
        load_checkpoint(folder).state_dict(), stock.make("BetaVAE").state_dict()
    )

    model = stock.make("VQVAE", use_ema=True)
    weights = dict(model.state_dict())
    weights["quantizer.embeddings.weight"] = weights.pop("quantizer.embeddings")
    torch.save({"model_state_dict": weights}, stock.saved(model, tmp_path / "old") / "model.pt")
    torch.testing.assert_close(load_checkpoint(tmp_path / "old").state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x * np.arange(1, 13) + 50, "each column is standardised.*data.standardize=True"),
        (lambda x: x.iloc[:, np.random.default_rng(0).permutation(12)], "in another order"),
        (lambda x: x.iloc[:, [4, 1, 2, 3, 0, *range(5, 12)]], "in another order"),
    ],
)
def test_data_that_the_model_was_not_trained_on_is_refused_as_that(change, message):
    for job in (bf.evaluate, bf.rotate):
        with pytest.raises(DataError, match=f"not trained on data like this.*{message}"):
            job(mixed_vae(), change(table()[0]))


def test_noisy_data_of_the_right_kind_is_not_refused():
    x = table(200)[0] + 2 * np.random.default_rng(0).normal(size=(200, 12))
    assert bf.evaluate(mixed_vae(), x, **QUICK).results.r2.mean < 0.5


def test_pythaes_own_config_files_work_as_files_and_pasted(tmp_path):
    BetaVAEConfig(input_dim=(12,), latent_dim=3, beta=0.5).save_json(".", "model_config")
    BaseTrainerConfig(num_epochs=7, output_dir="mine").save_json(".", "training_config")
    named = {key: f"{key}_config.json" for key in ("model", "training")}
    pasted = {key: json.loads((tmp_path / name).read_text()) for key, name in named.items()}
    for config in (named, pasted, {"extends": [*named.values()]}):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(config))
        with pytest.warns(UserWarning, match="are ignored: .*(input_dim|dist_backend)"):
            found = load_layers("study.yaml")
        assert (found.model["name"], found.model["beta"]) == ("BetaVAE", 0.5)
        assert found.training["num_epochs"] == 7


def test_all_mistakes_in_a_config_are_listed_at_once():
    mistakes = {
        "model": {"name": "BetaVAE", "betta": 1, "latent_dim": "x"},
        "training": {"epochs": 2},
        "data": {"exclud": "a", "limit": -1},
        "evaluators": ["fvh", "migg"],
        "seedz": 2,
    }
    with pytest.raises(ConfigError) as raised:
        load_layers(mistakes)
    paths = {line.split(":")[0].strip() for line in str(raised.value).splitlines()}
    assert paths == {
        *("seedz", "model.betta", "model.latent_dim", "training.epochs", "data.exclud"),
        *("data.limit", "evaluators.fvh", "evaluators.migg", "There are 7 more mistakes"),
    }


def test_a_dataset_of_several_inputs_has_its_keys_named():
    items = [{"data": {"left": torch.zeros(2), "right": torch.zeros(2)}}] * 20
    with pytest.raises(DataError, match=r"dict, with the keys \['left', 'right'\]"):
        bf.run(torch.utils.data.Subset(items, range(20)))
