import errno
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

from pythae_bf.api import Rows
from pythae_bf.errors import CheckpointError, TrainingError
from pythae_bf.models.storage import load_model
from pythae_bf.nn import MLPNetwork
from pythae_bf.trainers import checkpointing
from pythae_bf.trainers.checkpointing import is_finished
from pythae_bf.trainers.metrics import RunningMeans
from tests.trainers.support import recipe, same_result, table, trained

CASES = {
    "BfVAE": recipe("BfVAE", {"C": 3}, scheduler_cls="CosineAnnealingLR"),
    "BfCVAE": recipe("BfCVAE", optimizer_cls="SGD", optimizer_params={"momentum": 0.5}),
    "GCVAE": recipe("GCVAE", {"kd": 0.01, "kl_target": 0.1}, scheduler_cls="ReduceLROnPlateau"),
    "ControlVAE": recipe("ControlVAE", {"kl_start": 0, "kl_interval": 2}, max_steps_per_epoch=2),
    "VAEGAN": recipe("VAEGAN", scheduler_cls="MultiStepLR", scheduler_params={"milestones": [2]}),
    "VQVAE": recipe("VQVAE", {"use_ema": True}),
    "RHVAE": recipe("RHVAE", {"n_lf": 1}),
}


def at_batch(monkeypatch, number, action):
    """Do `action` in the middle of the training step with this number."""
    add, calls = RunningMeans.add, []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == number:
            action()
        add(*arguments)

    monkeypatch.setattr(RunningMeans, "add", counted)
    return calls


@pytest.mark.parametrize("step", [5, 6], ids=["within an epoch", "at its end"])
@pytest.mark.parametrize("name", CASES)
def test_after_ctrl_c_training_resumes_to_the_same_bits(name, step, tmp_path, monkeypatch, ctrl_c):
    trained(CASES[name], tmp_path / "whole")
    calls = at_batch(monkeypatch, step, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        trained(CASES[name], tmp_path / "cut")
    assert len(calls) == step
    trained(CASES[name], tmp_path / "cut")
    assert same_result(tmp_path / "whole", tmp_path / "cut")
    # No step is repeated, unless the model can be saved only between epochs.
    assert len(calls) == {"ControlVAE": 6, "RHVAE": 11 if step == 5 else 9}.get(name, 9)


def test_a_killed_process_resumes_to_the_same_bits(tmp_path):
    script = """
import os, pickle, signal, sys
from pathlib import Path
from pythae_bf.nn import MLPNetwork
from pythae_bf.trainers import checkpointing
from pythae_bf.trainers.fit import Fit, fit

checkpointing._SECONDS = checkpointing._WORK_PER_SAVE = 0
sync, writes = os.fsync, []

def die_while_writing(descriptor):
    writes.append(descriptor)
    if len(writes) == 17:
        os.ftruncate(descriptor, 100)
        os.kill(os.getpid(), signal.SIGKILL)
    sync(descriptor)

os.fsync = die_while_writing
recipe, train, test = pickle.load(sys.stdin.buffer)
fit(recipe, Fit(train, test, 0, Path(sys.argv[1])))
"""
    plan, test = CASES["BfVAE"], table(seed=1)
    work = pickle.dumps((plan, table(), test))
    child = subprocess.run([sys.executable, "-c", script, tmp_path / "cut"], input=work)
    assert child.returncode == -signal.SIGKILL and not is_finished(tmp_path / "cut")
    epochs = []
    trained(plan, tmp_path / "cut", test=test, on_epoch=lambda done, _: epochs.append(done))
    trained(plan, tmp_path / "whole", test=test)
    assert epochs[0] > 1 and same_result(tmp_path / "whole", tmp_path / "cut")
    cut, whole = ({file.name for file in (tmp_path / run).iterdir()} for run in ("cut", "whole"))
    assert cut == whole


@pytest.mark.parametrize("writes", [0, 1, 7, 8, 9, 25, 26, 27])
def test_a_full_disk_at_any_write_loses_nothing(writes, tmp_path, monkeypatch):
    trained(CASES["GCVAE"], tmp_path / "whole")
    allowed = iter(range(writes))

    def sync(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(checkpointing.CheckpointTimer, "due", lambda self: True)
        patch.setattr(os, "fsync", sync)
        trained(CASES["GCVAE"], tmp_path / "cut")
    assert not is_finished(tmp_path / "cut")
    trained(CASES["GCVAE"], tmp_path / "cut")
    assert same_result(tmp_path / "whole", tmp_path / "cut")


def test_the_state_file_keeps_the_keys_of_format_1(tmp_path, monkeypatch, ctrl_c):
    at_batch(monkeypatch, 2, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        trained(CASES["BfVAE"], tmp_path)
    state = torch.load(tmp_path / "training_state.pt")
    keys = "format_version settings weights parts history position tally rng"
    assert set(state) == set(keys.split())
    assert set(state["tally"]) == {"sums", "rows"}
    assert set(state["parts"]) == {"optimizer", "discriminator_optimizer", "scheduler"}


def test_a_finished_seed_is_not_trained_again(tmp_path, monkeypatch):
    trained(CASES["GCVAE"], tmp_path)
    calls = at_batch(monkeypatch, 0, None)
    trained(CASES["GCVAE"], tmp_path)
    assert calls == []


def test_resuming_with_other_settings_is_refused_with_the_difference(tmp_path, monkeypatch, ctrl_c):
    at_batch(monkeypatch, 2, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        trained(recipe("BfVAE"), tmp_path)
    with pytest.raises(CheckpointError, match=r"model\.beta was 1\.0 and is now 2\.0"):
        trained(recipe("BfVAE", {"beta": 2}), tmp_path)
    with pytest.raises(CheckpointError, match=r"max_steps_per_epoch was None.*the network was"):
        trained(recipe("BfVAE", network=MLPNetwork(hidden=(8,)), max_steps_per_epoch=1), tmp_path)


@pytest.mark.parametrize("name", ["BfVAE", "GCVAE", "VAE", "FactorVAE"])
def test_a_loss_that_is_not_finite_names_term_and_step_and_keeps_a_checkpoint(name, tmp_path):
    rows = table(16)

    def spoil(done, planned):
        rows.x[0, 0] = float("inf")

    with pytest.raises(TrainingError, match=r"term '\w+' became (nan|inf) at step 2 .*last good"):
        trained(recipe(name), tmp_path, rows, on_epoch=spoil)
    assert not is_finished(tmp_path)
    assert all(torch.isfinite(weight).all() for weight in load_model(tmp_path).parameters())


def test_a_stock_model_whose_cross_entropy_meets_nan_is_said_to_diverge(tmp_path, monkeypatch):
    rows = Rows.from_array(np.random.default_rng(0).random((16, 5)))
    plan = recipe("VAE", {"reconstruction_loss": "bce"}, MLPNetwork(hidden=(8,), output="sigmoid"))

    def overflow(done, planned):
        monkeypatch.setattr(plan.spec.model, "_sample_gauss", lambda _, mu, sd: (mu * np.nan, sd))

    with pytest.raises(TrainingError, match="reconstruction stopped being finite at step 2"):
        trained(plan, tmp_path, rows, on_epoch=overflow)
