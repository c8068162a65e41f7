"""Small data and recipes for tests of training."""

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf.api import ModelSpec, Rows
from pythae_bf.config.model_options import check_model_options, check_training_options
from pythae_bf.models.storage import load_model
from pythae_bf.nn import MLPNetwork
from pythae_bf.trainers.fit import Fit, fit
from pythae_bf.trainers.recipe import Recipe
from tests.models.support import FEATURES, LATENTS, same_weights

SMALL = MLPNetwork(hidden=(8,), dropout=0.1)


def table(rows=49, seed=0, features=FEATURES, **parts):
    """By default one row more than whole batches of 16."""
    return Rows.from_array(np.random.default_rng(seed).normal(size=(rows, features)), **parts)


def rows_for(name):
    if name == "MSSSIM_VAE":
        return Rows.from_array(np.random.default_rng(0).random((49, 1, 8, 8)))
    return table(conditions=table(seed=1).x[:, :2]) if name == "BfCVAE" else table()


def recipe(model, options=None, network=SMALL, **training):
    spec = model if isinstance(model, ModelSpec) else registry.lookup("model", model).item
    training = {"num_epochs": 3, "per_device_train_batch_size": 16, **training}
    return Recipe.of(
        spec,
        check_model_options(spec, {"latent_dim": LATENTS, **(options or {})}),
        network,
        check_training_options(spec, {"learning_rate": 1e-2, **training}),
    )


def trained(plan, folder, rows=None, test=None, seed=0, **keywords):
    """The history of a training that ran in `folder`."""
    fit(plan, Fit(rows or rows_for(plan.spec.name), test, seed, folder, **keywords))
    return pd.read_csv(folder / "history.csv")


def same_result(first, second):
    histories = [(folder / "history.csv").read_bytes() for folder in (first, second)]
    return histories[0] == histories[1] and same_weights(load_model(first), load_model(second))
