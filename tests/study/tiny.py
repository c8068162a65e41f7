"""A table and settings with which a whole study takes a fraction of a second."""

import numpy as np
import pandas as pd

import pythae_bf as bf
from pythae_bf.config.layers import load_layers
from pythae_bf.config.merging import merge
from pythae_bf.config.resolution import read_data, resolve
from pythae_bf.data import prepare
from pythae_bf.execution.training import Run

TINY = {
    "model": {"name": "BfVAE", "latent_dim": 3, "beta": 0.3, "discriminator_hidden": [8]},
    "network": {"name": "mlp", "hidden": [16]},
    "training": {"num_epochs": 3, "per_device_train_batch_size": 48, "learning_rate": 0.02},
    "seeds": 2,
    "reference": {"runs": 0},
    "evaluators": {"fvh_lt": {"steps": 20}},
}


def two_factors(rows=120, seed=0):
    """Columns a1 to a3 follow one factor and b1 to b3 another, each in units of its own."""
    rng = np.random.default_rng(seed)
    values = np.repeat(rng.normal(size=(rows, 2)), 3, axis=1) + 0.15 * rng.normal(size=(rows, 6))
    values = values * [1, 10, -100, 0.1, 1, 5] + [0, 50, 1000, 1, -3, 0]
    return pd.DataFrame(values, columns=["a1", "a2", "a3", "b1", "b2", "b3"])


def tiny(**sections):
    return merge(TINY, sections)


def run_tiny(data=None, out=None, *, job=bf.run, jobs=1, **sections):
    return job(two_factors() if data is None else data, out=out, config=tiny(**sections), jobs=jobs)


def tiny_run(out=None, **sections):
    """A tiny study, resolved and ready for `run_many`."""
    config = load_layers(two_factors(), tiny(**sections))
    data = prepare(read_data(config), config.data)
    return Run(resolve(config, data), data, out)


def snapshot(folder):
    """Every file's content, bar the locks."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".work" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
