import pickle
import random

import numpy as np
import pytest
import torch

from pythae_bf.api import DataShape, Rows
from pythae_bf.errors import ConfigError, DataError, TrainingError
from pythae_bf.models.storage import load_model
from pythae_bf.nn import ConvNetwork, MLPNetwork
from pythae_bf.trainers.checkpointing import is_finished
from tests.models.support import OURS, same_weights
from tests.trainers.support import recipe, rows_for, same_result, table, trained


@pytest.mark.parametrize("case", OURS)
def test_our_models_train_silently_and_log_train_and_test_terms(case, tmp_path, capfd):
    plan, epochs = recipe(*OURS[case]), []
    rows = rows_for(plan.spec.name)
    plan.check(rows)
    history = trained(
        plan, tmp_path, test=rows.take(slice(1)), on_epoch=lambda *done: epochs.append(done)
    )
    assert epochs == [(1, 3), (2, 3), (3, 3)] and capfd.readouterr() == ("", "")
    names = ["loss", *(name[:-7] for name in history if name.endswith("_weight"))]
    assert {"reconstruction", "kl"} <= set(names)
    assert {*names, *(f"test_{name}" for name in names), "learning_rate"} <= set(history)
    assert np.isfinite(history.to_numpy()).all()
    assert is_finished(tmp_path) and not list(tmp_path.glob(".*"))
    assert not same_weights(load_model(tmp_path), plan.build(rows, 0))


def test_the_seed_alone_decides_the_result(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        torch.manual_seed(ord(name))
        trained(recipe("BfVAE"), tmp_path / name, seed=seed)
    assert same_result(tmp_path / "a", tmp_path / "b")
    assert not same_result(tmp_path / "a", tmp_path / "c")


def test_the_callers_generators_are_left_as_they_were(tmp_path):
    def draws(work):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        work()
        return random.random(), np.random.rand(), torch.rand(1).item()

    def work():
        plan = recipe("BfVAE")
        plan.check(table())
        trained(plan, tmp_path)

    assert draws(work) == draws(lambda: None)


def test_test_rows_change_nothing_and_validation_rows_steer_the_scheduler(tmp_path):
    params = {"patience": 0, "threshold": 0.02}
    plan = recipe("GCVAE", num_epochs=6, scheduler_cls="ReduceLROnPlateau", scheduler_params=params)
    far = Rows.from_array(10 * table(seed=3).x)
    alone = trained(plan, tmp_path / "alone")
    trained(plan, tmp_path / "tested", test=far)
    assert same_weights(load_model(tmp_path / "alone"), load_model(tmp_path / "tested"))
    steered = trained(plan, tmp_path / "steered", validation=far)
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.01)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **params)
    for rate, loss in zip(steered.learning_rate, steered.validation_loss, strict=True):
        assert rate == pytest.approx(optimizer.param_groups[0]["lr"])
        scheduler.step(loss)
    assert steered.learning_rate.tolist() != alone.learning_rate.tolist()


def test_the_last_epoch_is_kept_though_its_loss_is_the_highest(tmp_path):
    plan = recipe("BfVAE", {"C": 500, "capacity_warmup": 1, "gamma": 0}, num_epochs=8)
    history = trained(plan, tmp_path)
    model = load_model(tmp_path)
    assert history.loss.idxmax() == 7
    assert model({"data": torch.from_numpy(table().x)}).reg_loss > history.kl[6]


def test_a_schedule_takes_its_length_from_the_epochs(tmp_path):
    history = trained(recipe("DIPVAE", num_epochs=4, scheduler_cls="CosineAnnealingLR"), tmp_path)
    expected = 1e-2 * (1 + np.cos(np.pi * np.arange(4) / 4)) / 2
    assert history.learning_rate.tolist() == pytest.approx(expected.tolist())


def test_the_discriminator_learns_at_its_own_rate(tmp_path):
    plan = recipe("BfVAE", {"discriminator_learning_rate": 1e-6}, num_epochs=1)
    trained(plan, tmp_path)
    before, after = plan.build(table(), 0).state_dict(), load_model(tmp_path).state_dict()
    moved = {key: (after[key] - before[key]).abs().max().item() for key in before}
    assert 1e-6 < moved["discriminator.logit.weight"] < 1e-5 < moved["decoder.tail.bias"] / 100


def test_values_in_missing_cells_are_not_learnt(tmp_path):
    observed = np.ones((49, 5), dtype=bool)
    observed[:, 0] = False
    plan, rows = recipe("BfVAE"), table(observed=observed)
    trained(plan, tmp_path, rows)
    moved = load_model(tmp_path).decoder.head.bias != plan.build(rows, 0).decoder.head.bias
    assert plan.masks_missing and moved.tolist() == [False, True, True, True, True]


def test_a_conditional_model_learns_what_the_condition_does(tmp_path):
    site = np.eye(2, dtype=np.float32)[np.arange(128) % 2]
    rows = Rows.from_array(0.1 * table(128).x + site @ [[-1.0], [1.0]], conditions=site)
    trained(recipe("BfCVAE", {"gamma": 0}, MLPNetwork(hidden=(8,)), num_epochs=15), tmp_path, rows)
    drawn = load_model(tmp_path).generate(torch.from_numpy(site), torch.Generator().manual_seed(0))
    assert [drawn[k::2].mean().item() for k in (0, 1)] == pytest.approx([-1, 1], abs=0.15)


def test_sparse_images_are_not_learnt_as_blank(tmp_path):
    images = np.zeros((128, 1, 16, 16))
    for image, corner in zip(images, np.arange(128) % 2 * 8, strict=True):
        image[0, corner : corner + 4, corner : corner + 4] = 1
    plan = recipe("BfVAE", {"gamma": 0}, ConvNetwork(), num_epochs=8, learning_rate=2e-3)
    history = trained(plan, tmp_path, Rows.from_array(images))
    assert history.reconstruction.iloc[-1] < 0.7 * (16 / 2)


@pytest.mark.parametrize("target", [3, 7])
@pytest.mark.parametrize(
    ("name", "options"),
    [("ControlVAE", {}), *(("GCVAE", {"variant": variant}) for variant in ("I", "II", "III"))],
)
def test_controllers_hold_kl_at_the_set_point_from_near_zero(name, options, target, tmp_path):
    plan = recipe(
        name,
        {**options, "kl_target": target, "latent_dim": 5},
        MLPNetwork(hidden=(16,)),
        num_epochs=12,
        per_device_train_batch_size=64,
    )
    rows = table(64 * 60, features=8)
    start = plan.build(rows, 0).eval()({"data": torch.from_numpy(rows.x)}).reg_loss
    history = trained(plan, tmp_path, rows)
    assert start < 0.5 and set(history.kl_target) == {target}
    assert history.kl.tail(2).tolist() == pytest.approx([target] * 2, rel=0.1)


def test_the_stopping_rule_ends_training_early(tmp_path):
    options = {"stop_patience": 2, "beta": 0.5, "reconstruction_target": 0}
    history = trained(recipe("GCVAE", {**options, "stop_alpha": 1e-2}, num_epochs=50), tmp_path)
    assert len(history) == 3 and is_finished(tmp_path)


@pytest.mark.parametrize(
    ("plan", "rows", "error", "words"),
    [
        (("BfVAE",), rows_for("BfCVAE"), ConfigError, "takes no conditions"),
        (("BfCVAE",), table(), ConfigError, "needs conditions"),
        (("MSSSIM_VAE",), table(), DataError, "cannot take a table"),
        (("BfVAE",), table(1), DataError, "at least 2 rows"),
        (("GCVAE", {"variant": "II", "latent_dim": 12}), table(), ConfigError, "at least 17 rows"),
        (("VAE", {"reconstruction_loss": "bce"}), table(), DataError, "values from 0 to 1"),
        (
            ("VAE", {"reconstruction_loss": "bce"}),
            Rows.from_array(table().x > 0),
            ConfigError,
            "network.output to sigmoid",
        ),
        (("VAE", {}, MLPNetwork(output="sigmoid")), table(), DataError, "output to linear"),
        (("VAEGAN", {"reconstruction_layer": 9}), table(), ConfigError, "refuses its options"),
        (("IWAE", {"number_samples": -1}), table(), TrainingError, "fails on a batch"),
    ],
)
def test_a_model_that_cannot_take_the_data_says_why_beforehand(plan, rows, error, words):
    with pytest.raises(error, match=words):
        recipe(*plan).check(rows)


def test_a_recipe_survives_pickling():
    plan = recipe("GCVAE", {"variant": "II"})
    assert pickle.loads(pickle.dumps(plan)) == plan


@pytest.mark.parametrize(
    "data", [DataShape(2, (3,)), DataShape(640, (20_264,)), DataShape(10**7, (1, 64, 64))]
)
@pytest.mark.parametrize("name", ["BfVAE", "BfCVAE", "GCVAE", "ControlVAE", "DIPVAE", "VAEGAN"])
def test_defaults_are_valid_and_bound_the_steps_of_our_models(name, data):
    defaults = recipe(name).spec.defaults(data)
    config = recipe(name, defaults.model, **defaults.training).trainer_config
    most = getattr(config, "max_steps_per_epoch", None)
    steps = most or data.rows / config.per_device_train_batch_size
    assert name == "VAEGAN" or steps * config.num_epochs <= 8000
