"""No GPU is needed: torch is told that there is one."""

import warnings

import pytest
import torch
from pythae.trainers import BaseTrainerConfig

import pythae_bf as bf
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.execution import resources
from pythae_bf.execution.resources import Resources
from pythae_bf.nn import ConvNetwork, MLPNetwork
from pythae_bf.trainers import Trainer
from pythae_bf.trainers.dataloader import RowsDataset
from pythae_bf.trainers.device import resolve_device, suggest_gpu
from tests.study.tiny import run_tiny, two_factors
from tests.trainers.support import recipe, rows_for, table


@pytest.fixture(params=["cuda", "mps"])
def gpu(request, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: request.param == "cuda")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: request.param == "mps")
    return request.param


def test_a_gpu_is_used_only_when_it_is_named(gpu):
    assert [resolve_device(name) for name in ("auto", "cpu", gpu)] == ["cpu", "cpu", gpu]
    with pytest.raises(ConfigError, match="not available"):
        resolve_device({"cuda": "mps", "mps": "cuda"}[gpu])
    with pytest.raises(ConfigError, match="Did you mean 'cuda'"):
        resolve_device("cude")


def test_a_gpu_gets_one_worker_unless_more_are_asked_for(gpu, monkeypatch):
    monkeypatch.setattr(resources, "cpu_count", lambda: 16)
    assert [Resources(device=gpu, jobs=jobs).workers for jobs in (None, -1, 3)] == [1, 1, 3]
    assert str(Resources(device=gpu)) == f"Running on {gpu}: 1 worker, 1 thread per worker."
    assert str(Resources(threads=2)) == "Running on cpu: up to 16 workers, 2 threads per worker."


def test_a_gpu_is_suggested_for_convolutions_and_not_for_a_small_model(gpu):
    images = rows_for("MSSSIM_VAE")
    with pytest.warns(StudyWarning, match=f"device=.{gpu}"):
        suggest_gpu(lambda: recipe("VAE", network=ConvNetwork()).build(images, 0))
    with warnings.catch_warnings(action="error", category=StudyWarning):
        suggest_gpu(lambda: recipe("VAE").build(images, 0))


def test_a_trainer_left_to_choose_takes_the_cpu_and_mentions_the_gpu(gpu):
    model = recipe("BfVAE", network=MLPNetwork(hidden=(800, 800))).build(table(), 0)
    with pytest.warns(StudyWarning, match=f"device='{gpu}'"):
        trainer = Trainer(model, RowsDataset(table()), None, BaseTrainerConfig(), device="auto")
    assert trainer.device == "cpu"


def test_a_study_left_to_choose_stays_on_the_cpu_and_only_then_mentions_the_gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    large = {"network": {"hidden": [800, 800]}, "seeds": 1, "training": {"num_epochs": 1}}
    with pytest.warns(StudyWarning, match="device="):
        trained = run_tiny(job=bf.train, **large)
    assert {weight.device.type for weight in trained.model().parameters()} == {"cpu"}
    with warnings.catch_warnings(action="error", category=StudyWarning):
        bf.train(two_factors(), config=trained.config, device="cpu", jobs=1)
