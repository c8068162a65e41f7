import pytest
import yaml

from pythae_bf import registry
from pythae_bf.config.model_options import check_model_options, check_training_options
from pythae_bf.errors import ConfigError


def spec(name):
    return registry.lookup("model", name).item


@pytest.mark.parametrize("check", [check_model_options, check_training_options])
def test_filled_in_options_of_every_model_pass_again_through_yaml(check):
    for entry in registry.entries("model").values():
        options = check(entry.item, {})
        assert check(entry.item, yaml.safe_load(yaml.safe_dump(options))) == options
        assert not {"input_dim", "seed", "output_dir", "uses_default_encoder"} & set(options)


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("BfVAE", {"betta": 4}, "model.betta.*Did you mean 'beta'"),
        ("BetaVAE", {"betta": 4}, "model.betta.*Did you mean 'beta'"),
        ("BetaVAE", {"latent_dim": -1}, "model.latent_dim"),
        ("BetaVAE", {"beta": float("nan")}, "model.beta"),
        ("GCVAE", {"variant": "IV"}, "model.variant"),
        ("ControlVAE", {"kl_start": 99}, "kl_start must not be above"),
        ("BfVAE", {"input_dim": [3]}, "model.input_dim"),
    ],
)
def test_bad_model_options_are_named(name, values, words):
    with pytest.raises(ConfigError, match=words):
        check_model_options(spec(name), values)


@pytest.mark.parametrize("name", ["BfVAE", "FactorVAE"])
@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"epochs": 3}, "training.epochs.*Did you mean 'num_epochs'"),
        ({"num_epochs": 0}, "training.num_epochs"),
        ({"num_epochs": "many", "scheduler_cls": "OneCycleLR"}, "training.num_epochs"),
        ({"learning_rate": "-1e-3"}, "training.learning_rate"),
        ({"learning_rate": "fast"}, "training.learning_rate"),
        ({"per_device_train_batch_size": 0}, "training.per_device_train_batch_size"),
        ({"optimizer_cls": "adamw"}, "training.optimizer_cls.*Did you mean 'AdamW'"),
        ({"optimizer_params": {"momentum": 1}}, "momentum"),
        ({"scheduler_cls": "StepLR"}, "step_size"),
        ({"seed": 1}, "training.seed"),
        ([1], "name: value"),
    ],
)
def test_bad_training_options_are_named(name, values, words):
    with pytest.raises(ConfigError, match=words):
        check_training_options(spec(name), values)


def test_numbers_that_yaml_reads_as_text_become_numbers():
    text = "{learning_rate: 1e-3, optimizer_params: {eps: 1e-6, betas: [5e-1, 0.9]}}"
    options = check_training_options(spec("VAE"), yaml.safe_load(text))
    assert options["learning_rate"] == 0.001
    assert options["optimizer_params"] == {"eps": 1e-6, "betas": [0.5, 0.9]}


def test_what_follows_another_option_stays_unset_so_that_it_follows_a_later_change():
    values = {"learning_rate": 0.1, "scheduler_cls": "CosineAnnealingLR"}
    options = check_training_options(spec("FactorVAE"), values)
    assert options["autoencoder_learning_rate"] is None and options["scheduler_params"] is None
