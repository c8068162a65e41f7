"""Loading foreign checkpoints, whole or damaged."""

import json

import pytest
import torch
from pydantic.dataclasses import dataclass
from pythae import models
from pythae.models import normalizing_flows
from pythae.models.nn import BaseDiscriminator, BaseMetric
from torch import nn

from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.errors import CheckpointError
from tests.checkpoints.stock import FEATURES, LATENTS, make, rows, saved
from tests.wording import raises_with_flags


class Critic(BaseDiscriminator, BaseMetric):
    depth = 2

    def __init__(self, config=None):
        super().__init__()
        self.layer = nn.Linear(LATENTS, 1)


@dataclass
class NovelConfig(models.VAEConfig):
    strength: float = 1.0


class Novel(models.VAE):
    pass


def edit_config(folder, **changes):
    file = folder / "model_config.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))


def assert_same_encoder(loaded, model):
    assert torch.equal(loaded.encoder(rows()).embedding, model.encoder(rows()).embedding)


def test_loading_gives_the_saved_model_and_spares_the_generator(tmp_path):
    model = make("BetaVAE", beta=7)
    saved(model, tmp_path)
    state = torch.get_rng_state()
    loaded = load_checkpoint(tmp_path)
    assert torch.equal(state, torch.get_rng_state())
    assert (type(loaded), loaded.beta, loaded.training) == (models.BetaVAE, 7, False)
    assert_same_encoder(loaded, model)


@pytest.mark.parametrize(
    ("name", "role"),
    [("Adversarial_AE", "discriminator"), ("VAEGAN", "discriminator"), ("RHVAE", "metric")],
)
def test_a_custom_network_that_only_training_uses_needs_no_trust(name, role, tmp_path):
    model = make(name, networks={role: Critic})
    loaded = load_checkpoint(saved(model, tmp_path))
    assert_same_encoder(loaded, model)
    with pytest.raises(CheckpointError, match="trust_pickle=True"):
        getattr(loaded, role)(rows())
    trusted = load_checkpoint(tmp_path, trust_pickle=True)
    torch.testing.assert_close(trusted.state_dict(), model.state_dict())


def test_a_factor_vae_whose_discriminator_was_replaced_loads(tmp_path):
    model = make("FactorVAE")
    model.set_discriminator(Critic())
    assert_same_encoder(load_checkpoint(saved(model, tmp_path)), model)


def test_rhvae_gets_the_metric_that_pythae_gives_it(tmp_path):
    saved(make("RHVAE"), tmp_path)
    z = rows(4, (LATENTS,))
    expected = models.AutoModel.load_from_folder(str(tmp_path)).G(z)
    assert torch.equal(load_checkpoint(tmp_path).G(z), expected)


def test_a_third_party_model_loads_once_it_is_registered(tmp_path, fresh_registry):
    saved(Novel(NovelConfig(input_dim=(FEATURES,), strength=3)), tmp_path)
    with raises_with_flags(CheckpointError, match=r"'NovelConfig'.*--plugin"):
        load_checkpoint(tmp_path)
    fresh_registry.register(Novel, NovelConfig)
    loaded = load_checkpoint(tmp_path)
    assert (type(loaded), loaded.model_config.strength) == (Novel, 3)


def test_a_flow_is_refused_for_having_no_encoder(tmp_path):
    saved(normalizing_flows.MAF(normalizing_flows.MAFConfig(input_dim=(2,))), tmp_path)
    with pytest.raises(CheckpointError, match="MAF, a density model with no encoder"):
        load_checkpoint(tmp_path)


@pytest.mark.parametrize("name", ["model.pt", "model_config.json"])
@pytest.mark.parametrize("share", [0, 0.5, None])
def test_a_missing_or_truncated_file_is_named(name, share, tmp_path):
    file = saved(make(), tmp_path) / name
    if share is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(CheckpointError, match=f"{name} is (missing|cut short|damaged)"):
        load_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"latent_dim": LATENTS + 1}, "does not fit the VAE.*size mismatch"),
        ({"latent_dim": "many"}, "not a valid VAEConfig.*latent_dim"),
        ({"input_dim": None}, "cannot be built"),
    ],
)
def test_a_config_that_does_not_belong_to_the_weights_is_explained(changes, message, tmp_path):
    edit_config(saved(make(), tmp_path), **changes)
    with pytest.raises(CheckpointError, match=message):
        load_checkpoint(tmp_path)


def test_a_subclass_with_weights_of_its_own_is_not_taken_for_the_stock_model(tmp_path):
    model = make()
    model.extra = nn.Linear(2, 2)
    with pytest.raises(CheckpointError, match=r"if the model is a subclass.*extra\.weight"):
        load_checkpoint(saved(model, tmp_path))


def test_a_bare_state_dict_is_explained(tmp_path):
    torch.save(make().state_dict(), saved(make(), tmp_path) / "model.pt")
    with pytest.raises(CheckpointError, match="no 'model_state_dict'"):
        load_checkpoint(tmp_path)
