import json

import numpy as np
import pytest
import torch
from pythae import models, trainers

from pythae_bf import registry
from pythae_bf.models.storage import load_model
from pythae_bf.nn import MLPNetwork
from pythae_bf.trainers.pythae_compat import trainer_of
from tests.trainers.support import recipe, rows_for, table, trained

STOCK = [
    name
    for name in models.__all__
    if not name.endswith("Config") and name not in ("AutoModel", "BaseAE")
]
SPECIAL = {
    "Adversarial_AE": trainers.AdversarialTrainer,
    "FactorVAE": trainers.AdversarialTrainer,
    "RAE_L2": trainers.CoupledOptimizerTrainer,
    "PIWAE": trainers.CoupledOptimizerTrainer,
    "VAEGAN": trainers.CoupledOptimizerAdversarialTrainer,
}


def test_all_25_are_registered_with_their_trainers():
    found = {name: trainer_of(registry.lookup("model", name).item)[0] for name in STOCK}
    assert len(found) == 25
    assert found == {name: SPECIAL.get(name, trainers.BaseTrainer) for name in STOCK}


@pytest.mark.parametrize("name", STOCK)
def test_stock_model_trains_at_the_given_rate_and_reloads(name, tmp_path):
    options = {"window_size": 3} if name == "MSSSIM_VAE" else {}
    plan = recipe(name, options, num_epochs=1, learning_rate=0.003)
    rows = rows_for(name).take(slice(17))
    plan.check(rows)
    history = trained(plan, tmp_path, rows, test=rows.take(slice(1)))
    before, after = plan.build(rows, 0), load_model(tmp_path)
    assert type(after) is getattr(models, name) and not list(tmp_path.glob("*.pkl"))
    assert np.isfinite(history[["loss", "reconstruction"]].to_numpy()).all()
    assert rows.is_image or after.decoder.head is not None
    # The odd row joins the only batch, and Adam's first step moves a weight by the rate.
    for half in ("encoder", "decoder"):
        pairs = zip(*(getattr(m, half).parameters() for m in (before, after)), strict=True)
        assert max((a - b).abs().max().item() for a, b in pairs) == pytest.approx(0.003, rel=0.01)


def test_one_optimizer_can_have_its_own_rate(tmp_path):
    trained(recipe("RAE_L2", {"reg_weight": 0.25}, encoder_learning_rate=0.5), tmp_path)
    used = json.loads((tmp_path / "training_config.json").read_text())
    assert (used["encoder_learning_rate"], used["decoder_learning_rate"]) == (0.5, 0.01)
    assert used["decoder_optimizer_params"] == {"weight_decay": 0.25}


def test_kl_is_logged_for_a_model_that_does_not_report_it(tmp_path):
    plain = {"num_epochs": 1, "learning_rate": 1e-12, "network": MLPNetwork(hidden=(8,))}
    kls = [trained(recipe(name, **plain), tmp_path / name).kl[0] for name in ("VAE", "VAEGAN")]
    assert kls[1] == pytest.approx(kls[0], rel=1e-4)


def test_vamp_pseudo_inputs_can_be_negative_on_a_table():
    model = recipe("VAMP").build(table(), 0)
    assert model.pseudo_inputs(torch.eye(50)).min() < 0


@pytest.mark.filterwarnings("error")
def test_poincare_vae_trains_with_a_riemannian_posterior(tmp_path):
    options = {"posterior_distribution": "riemannian_normal"}
    assert np.isfinite(trained(recipe("PoincareVAE", options, num_epochs=1), tmp_path).loss[0])
