"""Ten seeds of one small MLP beta-VAE: stock Pythae one after another, against ours.

    python benchmarks/training.py

Both sides train the same layers on the same table for the same steps, evaluate the test rows after
each epoch, and save each seed. Stock Pythae gets one thread or all the cores, whichever is faster
in a trial. Ours has one single-threaded process per core, as a study does. Imports are outside both
times; starting our workers is timed on its own line.
"""

import argparse
import contextlib
import io
import logging
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from pythae.models import BetaVAE, BetaVAEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from pythae.pipelines import TrainingPipeline
from pythae.trainers import BaseTrainerConfig
from pythae.trainers.training_callbacks import TrainHistoryCallback
from torch import nn

from pythae_bf.api import ModelSpec, Rows
from pythae_bf.nn import MLPNetwork
from pythae_bf.trainers.fit import Fit, fit, fit_stack
from pythae_bf.trainers.recipe import Recipe

# The size of the white wine table, with the bfVAE paper's settings for it.
TRAIN_ROWS, TEST_ROWS, FEATURES, LATENTS, BETA = 3918, 980, 11, 6, 0.3
TRAINING = {"per_device_train_batch_size": 32, "learning_rate": 1e-4}
NETWORKS = {
    "64-64": MLPNetwork(hidden=(64, 64)),
    "256-128-64, dropout 0.1": MLPNetwork(hidden=(256, 128, 64), dropout=0.1),
}


def layers(widths, dropout):
    stack = []
    for before, after in pairwise(widths):
        stack += [nn.Linear(before, after), nn.ReLU(), *([nn.Dropout(dropout)] if dropout else [])]
    return stack


class StockEncoder(BaseEncoder):
    def __init__(self, hidden, dropout, features=FEATURES, latents=LATENTS):
        super().__init__()
        body = layers([features, *hidden], dropout)
        self.body = nn.Sequential(*body, nn.Linear(hidden[-1], 2 * latents))

    def forward(self, x):
        mean, log_var = self.body(x).chunk(2, dim=1)
        return ModelOutput(embedding=mean, log_covariance=log_var)


class StockDecoder(BaseDecoder):
    def __init__(self, hidden, dropout, features=FEATURES, latents=LATENTS):
        super().__init__()
        body = layers([latents, *hidden[::-1]], dropout)
        self.body = nn.Sequential(*body, nn.Linear(hidden[0], features))

    def forward(self, z):
        return ModelOutput(reconstruction=self.body(z))


def table():
    """Training and test rows of a standardised table with four factors."""
    rng = np.random.default_rng(0)
    rows = TRAIN_ROWS + TEST_ROWS
    x = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, FEATURES))
    x += 0.5 * rng.normal(size=x.shape)
    return np.split((x / x.std(axis=0)).astype(np.float32), [TRAIN_ROWS])


def stock_seeds(network, epochs, seeds, root):
    """Train one seed after another, and return their last test losses."""
    losses = []
    for seed in seeds:
        torch.manual_seed(seed)
        sizes = network.hidden, network.dropout
        config = BetaVAEConfig(input_dim=(FEATURES,), latent_dim=LATENTS, beta=BETA)
        model = BetaVAE(config, StockEncoder(*sizes), StockDecoder(*sizes))
        training = BaseTrainerConfig(
            output_dir=str(root / str(seed)), num_epochs=epochs, seed=seed, no_cuda=True, **TRAINING
        )
        history = TrainHistoryCallback()
        with contextlib.redirect_stderr(io.StringIO()):
            TrainingPipeline(model, training)(*table(), callbacks=[history])
        losses.append(history.history["eval_loss"][-1])
    return losses


def our_seeds(network, epochs, seeds, root):
    """Train one seed, or several as a stack, and return their last test losses."""
    model = {"latent_dim": LATENTS, "beta": BETA}
    training = {"num_epochs": epochs, **TRAINING}
    recipe = Recipe.of(ModelSpec(BetaVAE, BetaVAEConfig), model, network, training)
    fits = [Fit(*map(Rows.from_array, table()), seed, root / str(seed)) for seed in seeds]
    if len(fits) > 1:
        fit_stack(recipe, fits)
    else:
        fit(recipe, fits[0])
    return [pd.read_csv(one.folder / "history.csv")["test_loss"].iloc[-1] for one in fits]


def timed(mapper, train, network, epochs, seeds, tasks=1):
    """Seconds for all seeds, in so many tasks, and their mean test loss."""
    with tempfile.TemporaryDirectory() as root:
        shares = [share.tolist() for share in np.array_split(range(seeds), min(tasks, seeds))]
        start = time.perf_counter()
        losses = list(mapper(partial(train, network, epochs, root=Path(root)), shares))
        return time.perf_counter() - start, np.concatenate(losses).mean()


def best_threads(network, cores):
    """The faster thread count for stock Pythae. On a busy machine, several threads crawl."""

    def seconds(threads):
        torch.set_num_threads(threads)
        return timed(map, stock_seeds, network, 1, 1)[0]

    return min({1, cores}, key=seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    cores, small = cpu_count(), NETWORKS["64-64"]
    torch.set_num_threads(1)
    timed(map, stock_seeds, small, 1, 1)
    with ProcessPoolExecutor(cores, env={"OMP_NUM_THREADS": "1"}) as pool:
        starting, _ = timed(pool.map, our_seeds, small, 1, 2 * cores, cores)
        print(f"{cores} cores, {arguments.seeds} seeds of {arguments.epochs} epochs")
        print(f"starting our workers, once per study: {starting:.1f} s")
        for name, network in NETWORKS.items():
            work = network, arguments.epochs, arguments.seeds
            threads = best_threads(network, cores)
            torch.set_num_threads(threads)
            stock, loss = timed(map, stock_seeds, *work)
            print(f"MLP {name}: stock {stock:.1f} s (threads: {threads}), test loss {loss:.2f}")
            for way, tasks in {"seed by seed": arguments.seeds, "a stack per core": cores}.items():
                ours, loss = timed(pool.map, our_seeds, *work, tasks)
                ratio = f"{stock / ours:.1f} times as fast"
                print(f"  {way}: {ours:.1f} s, {ratio}, test loss {loss:.2f}", flush=True)


if __name__ == "__main__":
    main()
