"""Briefly trained models for the benchmarks of FVH-LT and DBSR-LS, and the means to time them."""

import argparse
import gzip
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pythae_bf import registry
from pythae_bf.adapters import adapt
from pythae_bf.api import FloatArray, Rows, Seed
from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.config.model_options import check_model_options, check_training_options
from pythae_bf.recovery import IMAGE_FAMILIES
from pythae_bf.trainers.fit import Fit, fit
from pythae_bf.trainers.recipe import Recipe

T = TypeVar("T")


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--threads", type=int, default=1, help="for both sides; with 1, times are CPU times"
    )
    arguments.add_argument("--models", type=Path, help="a folder that keeps the trained models")
    return arguments


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    threadpool_limits(count)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result and its seconds. CPU time on one thread is little affected by other programs."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    return work(), clock() - start


def peak_gb() -> float:
    """The most memory that this process has held so far, training and libraries included."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def wine(csv: Path, models: Path | None) -> Seed:
    """Four fifths of the white wines, with the paper's network and its 6 latents."""
    table = np.loadtxt(csv, delimiter=";", skiprows=1)[:, :11]
    x = np.random.default_rng(0).permutation(table)[: len(table) * 4 // 5]
    network = {"name": "mlp", "hidden": [256, 128, 64], "dropout": 0.1}
    return _trained("wine", _standardised(x), network, 6, 0.3, (10, 32, 1e-3), models)


def wide(models: Path | None) -> Seed:
    """A simulated table the size of the paper's RNA-seq data, with its network and 15 latents.

    Each of 12 factors, of falling strength, drives a random fifth of the features.
    """
    rng = np.random.default_rng(0)
    n, p, k = 640, 20_264, 12
    loadings = (
        rng.normal(size=(k, p)) * (rng.random((k, p)) < 0.2) * np.linspace(1, 0.4, k)[:, None]
    )
    x = rng.normal(size=(n, k)) @ loadings + rng.normal(size=(n, p))
    network = {"name": "mlp", "hidden": [512, 256, 128], "dropout": 0.2}
    return _trained("wide", _standardised(x), network, 15, 0.3, (8, 64, 3e-4), models)


def mnist(images: Path, models: Path | None) -> Seed:
    """1,000 digits of an idx file, with Pythae's ResNets and 15 latents."""
    with (gzip.open if images.suffix == ".gz" else open)(images, "rb") as file:
        pixels = np.frombuffer(file.read(16 + 1000 * 784), np.uint8, offset=16)
    x = pixels.reshape(-1, 1, 28, 28) / 255
    return _trained("mnist", x, {"name": "resnet"}, 15, 0.1, (5, 16, 2e-4), models)


def sprites(models: Path | None) -> Seed:
    """1,000 sprites in random order, with the network `conv` and 10 latents."""
    x = np.random.default_rng(0).permutation(IMAGE_FAMILIES["sprites"](1000, 0)[0])
    return _trained("sprites", x, {"name": "conv"}, 10, 1.0, (12, 32, 1e-3), models)


def _standardised(x: FloatArray) -> FloatArray:
    return ((x - x.mean(axis=0)) / x.std(axis=0)).astype(np.float32)


def _trained(
    name: str,
    x: FloatArray,
    network: dict[str, Any],
    latent_dim: int,
    beta: float,
    schedule: tuple[int, int, float],
    models: Path | None,
) -> Seed:
    """A β-VAE of `x`. `schedule` is its epochs, batch size and learning rate."""
    rows, spec = Rows.from_array(x), registry.lookup("model", "BetaVAE").item
    keys = ("num_epochs", "per_device_train_batch_size", "learning_rate")
    recipe = Recipe.of(
        spec,
        check_model_options(spec, {"latent_dim": latent_dim, "beta": beta}),
        registry.lookup("network", network.pop("name")).item(**network),
        check_training_options(spec, dict(zip(keys, schedule, strict=True))),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = (models or Path(scratch)) / name
        fit(recipe, Fit(rows, None, 0, folder))
        return Seed.of(adapt(load_checkpoint(folder), rows.shape), rows)
