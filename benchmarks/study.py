"""The whole white wine study of the bfVAE paper: stock FactorVAE and Algorithm 1, against ours.

Ours runs in full, from the command to the report: ten seeds of 150 epochs, with the small
discriminator. The baseline has all the cores as threads, is timed briefly, and is scaled up.
"""

import argparse
import contextlib
import io
import json
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from fvh_lt import literal
from joblib import cpu_count
from pythae.models import FactorVAE, FactorVAEConfig
from pythae.pipelines import TrainingPipeline
from pythae.trainers import AdversarialTrainerConfig
from training import FEATURES, LATENTS, TRAIN_ROWS, StockDecoder, StockEncoder

from pythae_bf.adapters import adapt
from pythae_bf.api import Rows, Seed
from pythae_bf_plugins.fvh_lt import FvhLt

SEEDS, EPOCHS, BATCH = 10, 150, 32
TIMED_EPOCHS, TIMED_ROWS = 3, 300


def baseline(wine, folder):
    """Seconds for one seed's training, and for its FVH-LT."""
    table = np.loadtxt(wine, delimiter=";", skiprows=1, dtype=np.float32)[:, :FEATURES]
    train, test = np.split((table - table.mean(axis=0)) / table.std(axis=0), [TRAIN_ROWS])
    sizes = (256, 128, 64), 0.1
    config = FactorVAEConfig(input_dim=(FEATURES,), latent_dim=LATENTS, gamma=1)
    model = FactorVAE(config, StockEncoder(*sizes), StockDecoder(*sizes))

    def train_for(epochs):
        settings = AdversarialTrainerConfig(
            output_dir=folder, num_epochs=epochs, per_device_train_batch_size=BATCH, no_cuda=True
        )
        start = time.perf_counter()
        with contextlib.redirect_stderr(io.StringIO()):
            TrainingPipeline(model, settings)(train, test)
        return time.perf_counter() - start

    train_for(1)
    # The difference leaves out setting up and saving, which a long training pays only once.
    training = (train_for(1 + TIMED_EPOCHS) - train_for(1)) * EPOCHS / TIMED_EPOCHS

    seed = Seed.of(adapt(model, (FEATURES,)), Rows.from_array(train))
    start = time.perf_counter()
    literal(seed, FvhLt(range="mean", half_width=5), TIMED_ROWS)
    return training, (time.perf_counter() - start) * TRAIN_ROWS / TIMED_ROWS


def ours(wine, folder):
    """Seconds for the command."""
    command = [sys.executable, "-m", "pythae_bf", "run", wine, "--config", "bfvae/wine"]
    small = ["--set", "model.discriminator_hidden=[128, 128, 128]", "--device", "cpu"]
    start = time.perf_counter()
    subprocess.run([*command, *small, "--out", folder], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wine", type=Path, help="winequality-white.csv")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep our study")
    arguments = parser.parse_args()
    if arguments.out and arguments.out.exists():
        parser.error("--out must be new, or the study would resume and take no time")
    logging.disable(logging.INFO)
    torch.set_num_threads(cpu_count())
    with tempfile.TemporaryDirectory() as scratch:
        training, traversal = baseline(arguments.wine, scratch)
        out = arguments.out or Path(scratch, "study")
        seconds = ours(arguments.wine, out)
        results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    total = SEEDS * (training + traversal)
    print(f"baseline, per seed: {training:,.0f} s of training and {traversal:,.0f} s of FVH-LT")
    print(f"{SEEDS} seeds: baseline {total:,.0f} s, ours {seconds:,.0f} s")
    print(f"{total / seconds:.1f} times as fast")
    lssi, error = results["evaluators"]["fvh_lt"]["lssi"], results["reconstruction_l2"]["mean"]
    print(f"ours: LSSI {lssi:.3f}, reconstruction l2 {error:.3f}")


if __name__ == "__main__":
    main()
