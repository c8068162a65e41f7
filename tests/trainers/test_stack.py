import errno
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pythae_bf.api import ModelSpec
from pythae_bf.errors import PluginError
from pythae_bf.models import BaseVAE, BaseVAEConfig, BfVAE, BfVAEConfig, Term
from pythae_bf.models.storage import load_model
from pythae_bf.nn import ConvNetwork, MLPNetwork
from pythae_bf.trainers.checkpointing import is_finished
from pythae_bf.trainers.ensemble import training as ensemble
from pythae_bf.trainers.fit import Fit, fit_stack
from tests.trainers.support import recipe, rows_for, same_result, table, trained

SEEDS = (0, 3, 7)


class Jittered(BaseVAE):
    stackable = True

    def __init__(self, model_config, encoder=None, decoder=None):
        super().__init__(model_config, encoder, decoder)
        self.register_buffer("size", torch.rand(()))

    def loss_terms(self, step):
        noise = self.size * self.noise(step.z)
        return {**super().loss_terms(step), "jitter": Term((step.z * noise).square().mean())}

    def noise(self, z):
        return torch.randn(*z.shape) + torch.rand_like(z)


class Shuffling(Jittered):
    stackable = True

    def noise(self, z):
        return z[torch.randperm(len(z))]


class Numpy(Jittered):
    stackable = True

    def noise(self, z):
        return np.random.rand()


class Scheduled(BaseVAE):
    stackable = True

    def loss_terms(self, step):
        return {**super().loss_terms(step), "kl": Term(step.kl, self.weight(step.progress))}

    def weight(self, progress):
        return 3 * progress.ramp(0.6) + progress.fraction**2


class Branching(Scheduled):
    stackable = True

    def weight(self, progress):
        return 4.0 if progress.step % 3 == 0 else 0.5


class Cosine(Scheduled):
    stackable = True

    def weight(self, progress):
        return 2 + np.cos(9 * progress.fraction)


class Updated(Scheduled):
    stackable, level = True, 0.0

    def update(self):
        self.level += 2

    def weight(self, progress):
        return self.level


class Quiet(BfVAE):
    pass


def together(plan, root, rows=None, test=None, seeds=SEEDS):
    rows = rows or rows_for(plan.spec.name)
    return fit_stack(plan, [Fit(rows, test, seed, root / str(seed)) for seed in seeds])


def assert_alike(first, second):
    """Equal but for rounding."""
    histories = [pd.read_csv(folder / "history.csv") for folder in (first, second)]
    pd.testing.assert_frame_equal(*histories, rtol=1e-3, atol=1e-4)
    weights = [load_model(folder).state_dict() for folder in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "plan",
    [
        recipe(
            "BfVAE", {"C": 2, "discriminator_hidden": [8, 8]}, scheduler_cls="CosineAnnealingLR"
        ),
        recipe("BfCVAE", {"gamma": 0}, max_steps_per_epoch=2),
        recipe("DIPVAE", {"variant": "II"}, optimizer_cls="SGD"),
        recipe("BetaVAE", {"beta": 0.3}),
        recipe("VAE", network=MLPNetwork(hidden=())),
    ],
    ids=lambda plan: plan.spec.name,
)
def test_a_seed_in_a_stack_learns_what_it_learns_alone(plan, tmp_path):
    assert plan.stackable
    test = rows_for(plan.spec.name).take(slice(9))
    assert together(plan, tmp_path, test=test) == [None] * 3
    trained(plan, tmp_path / "alone", test=test, seed=3)
    assert_alike(tmp_path / "3", tmp_path / "alone")
    files = [{f.name: f.stat().st_size for f in (tmp_path / n).iterdir()} for n in ("3", "alone")]
    assert files[0].keys() == files[1].keys() and files[0]["model.pt"] == files[1]["model.pt"]


@settings(max_examples=6)
@given(
    st.integers(2, 40), st.integers(2, 9), st.sampled_from(["relu", "silu", "gelu", "elu", "tanh"])
)
def test_any_size_of_table_with_gaps_trains_alike(tmp_path_factory, count, batch, activation):
    root = tmp_path_factory.mktemp("stack")
    rows = table(count, observed=np.random.default_rng(1).random((count, 5)) > 0.2)
    network = MLPNetwork(hidden=(7, 3), activation=activation, dropout=0.3)
    options = {"num_epochs": 1, "per_device_train_batch_size": batch, "optimizer_cls": "SGD"}
    plan = recipe("BfVAE", {"gamma": 0}, network, **options)
    together(plan, root, rows, seeds=(0, 1))
    trained(plan, root / "alone", rows, seed=1)
    assert_alike(root / "1", root / "alone")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("BfVAE", {"C": 2, "discriminator_hidden": [8, 8]}),
        ("BfCVAE", {"gamma": 0}),
        ("DIPVAE", {"variant": "II"}),
        ("BetaVAE", {"beta": 0.3}),
        ("QLAE", {}),
        (ModelSpec(Jittered, BaseVAEConfig), {}),
        (ModelSpec(Scheduled, BaseVAEConfig), {}),
        (ModelSpec(Updated, BaseVAEConfig), {}),
        (ModelSpec(Branching, BaseVAEConfig), {}),
        (ModelSpec(Cosine, BaseVAEConfig), {}),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_stacked_steps_learn_what_a_lone_seed_learns(model, options, tmp_path, fresh_registry):
    if isinstance(model, ModelSpec):
        fresh_registry.register(model)
    plan = recipe(model, options, per_device_train_batch_size=6, optimizer_cls="SGD")
    assert together(plan, tmp_path) == [None] * 3
    trained(plan, tmp_path / "alone", seed=3)
    assert_alike(tmp_path / "3", tmp_path / "alone")


def test_a_plugins_own_draws_and_buffers_stay_its_seeds_own(tmp_path):
    plan = recipe(ModelSpec(Jittered, BaseVAEConfig))
    together(plan, tmp_path)
    alone = trained(plan, tmp_path / "alone", seed=7)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "7/history.csv"), alone, rtol=1e-3)


@pytest.mark.parametrize("model", [Shuffling, Numpy])
def test_draws_that_seeds_would_share_are_refused(model, tmp_path):
    with pytest.raises(PluginError, match=r"is marked stackable.*would share"):
        together(recipe(ModelSpec(model, BaseVAEConfig)), tmp_path)


def test_only_models_that_say_so_themselves_are_stacked():
    assert recipe(ModelSpec(Jittered, BaseVAEConfig)).stackable
    others = [
        recipe(ModelSpec(Quiet, BfVAEConfig)),
        recipe("GCVAE"),
        recipe("FactorVAE"),
        recipe("VAE", {"reconstruction_loss": "bce"}),
        recipe("BfVAE", network=ConvNetwork()),
    ]
    assert not any(plan.stackable for plan in others)


def test_a_seed_that_diverges_leaves_the_others_unharmed(tmp_path):
    plan, spoilt = recipe("BfVAE"), table()
    together(plan, tmp_path / "sound")

    def spoil(done, planned):
        spoilt.x[0, 0] = np.inf

    fits = [Fit(table(), None, seed, tmp_path / str(seed)) for seed in SEEDS]
    fits[0] = Fit(spoilt, None, 0, tmp_path / "0", on_epoch=spoil)
    first, *others = fit_stack(plan, fits)
    assert "seed 0" in str(first) and "last good checkpoint" in str(first)
    assert others == [None, None] and not is_finished(tmp_path / "0")
    assert all(weight.isfinite().all() for weight in load_model(tmp_path / "0").parameters())
    assert same_result(tmp_path / "7", tmp_path / "sound/7")


def interrupt_at(monkeypatch, step):
    backward, steps = ensemble.StackedModels.backward, []

    def counted(self, batches, **keywords):
        steps.append(len(batches))
        if len(steps) == step:
            signal.raise_signal(signal.SIGINT)
        return backward(self, batches, **keywords)

    monkeypatch.setattr(ensemble.StackedModels, "backward", counted)
    return steps


@pytest.mark.parametrize("step", [2, 3, 5])
def test_ctrl_c_saves_every_seed_and_no_step_is_repeated(step, tmp_path, monkeypatch, ctrl_c):
    plan = recipe("BfVAE")
    together(plan, tmp_path / "whole")
    steps = interrupt_at(monkeypatch, step)
    with pytest.raises(KeyboardInterrupt):
        together(plan, tmp_path / "cut")
    together(plan, tmp_path / "cut")
    assert steps == [3] * 9
    assert all(same_result(tmp_path / f"whole/{n}", tmp_path / f"cut/{n}") for n in SEEDS)


@pytest.mark.parametrize("model", ["BfVAE", "Branching"])
@pytest.mark.parametrize("step", [3, 7, 12])
def test_where_the_recording_starts_changes_no_bit(
    model, step, tmp_path, monkeypatch, ctrl_c, fresh_registry
):
    fresh_registry.register(ModelSpec(Branching, BaseVAEConfig))
    network = MLPNetwork(hidden=(33, 17), activation="silu", dropout=0.1)
    options = {"C": 2} if model == "BfVAE" else {}
    plan = recipe(model, options, network, per_device_train_batch_size=6, num_epochs=2)
    together(plan, tmp_path / "whole")
    interrupt_at(monkeypatch, step)
    with pytest.raises(KeyboardInterrupt):
        together(plan, tmp_path / "cut")
    together(plan, tmp_path / "cut")
    assert all(same_result(tmp_path / f"whole/{n}", tmp_path / f"cut/{n}") for n in SEEDS)


@pytest.mark.parametrize("saves", [1, 4, 8, 14, 25, 26])
def test_a_full_disk_between_two_seeds_saves_changes_no_bit(saves, tmp_path, monkeypatch):
    # Odd sizes and silu, at which a seed's rounding depends on its slot and the stack's width.
    plan = recipe("BetaVAE", network=MLPNetwork(hidden=(33, 17), activation="silu", dropout=0.1))
    together(plan, tmp_path / "whole")
    save, allowed = ensemble.EnsembleMember.save, iter(range(saves))

    def until_full(member):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(member)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ensemble.CheckpointTimer, "due", lambda self: True)
        patch.setattr(ensemble.EnsembleMember, "save", until_full)
        together(plan, tmp_path / "cut")
    together(plan, tmp_path / "cut")
    assert all(same_result(tmp_path / f"whole/{n}", tmp_path / f"cut/{n}") for n in SEEDS)


def test_a_stopped_stacks_seed_goes_on_alone(tmp_path, monkeypatch, ctrl_c):
    plan = recipe("BetaVAE")
    interrupt_at(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        together(plan, tmp_path)
    for name in ("7", "alone"):
        trained(plan, tmp_path / name, seed=7)
    assert_alike(tmp_path / "7", tmp_path / "alone")
