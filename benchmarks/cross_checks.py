"""Whether a difference from the bfVAE paper is a fault of ours.

`stock` trains an experiment's VAE or beta-VAE again with nothing of ours but the scaled rows: on
Pythae's trainer and plain torch layers. `axes` trains at the settings for FA15 on tables whose
factors can be told apart by their size, or by not being Gaussian. `counts` recounts the informative
latents of an experiment that reproduce.py has run.
"""

import argparse
import contextlib
import io
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pythae.models import BetaVAE, BetaVAEConfig
from pythae.pipelines import TrainingPipeline
from pythae.trainers import BaseTrainerConfig
from reproduce import PUBLISHED, compared_studies
from training import StockDecoder, StockEncoder

import pythae_bf as bf
from pythae_bf.config.layers import load_layers
from pythae_bf.config.resolution import read_data, resolve
from pythae_bf.data import prepare

VARIANTS = {
    "blocks of 6, 4, 3 and 2": ((6, 4, 3, 2), np.random.Generator.standard_normal),
    "uniform factors": ((4, 4, 4, 3), lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size)),
}


def stock_seed(resolved, data, seed):
    """Reconstruction l2 of the test rows, and the summed KL."""
    train, test = (torch.from_numpy(data.part(part).flat()) for part in ("train", "test"))
    options, network = resolved.settings.model, resolved.network
    sizes = network.hidden, network.dropout, train.shape[1], options["latent_dim"]
    torch.manual_seed(seed)
    config = BetaVAEConfig(latent_dim=options["latent_dim"], beta=options.get("beta", 1))
    model = BetaVAE(config, StockEncoder(*sizes), StockDecoder(*sizes))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        settings = BaseTrainerConfig(output_dir=folder, seed=seed, **resolved.settings.training)
        TrainingPipeline(model, settings)(train)
    with torch.no_grad():
        mean, log_var = model.eval().encoder(train).values()
        decoded = model.decoder(model.encoder(test).embedding).reconstruction
    kl = 0.5 * (mean**2 + log_var.exp() - log_var - 1).sum(dim=1).mean()
    return float((decoded - test).norm(dim=1).mean()), float(kl)


def stock(arguments):
    logging.disable(logging.INFO)
    torch.set_num_threads(1)
    config = load_layers(arguments.run / "config.yaml")
    data = prepare(read_data(config), config.data)
    resolved = resolve(config, data)
    ours = bf.load(arguments.run).results.seeds
    sides = {
        "ours": [(seed.reconstruction_l2, seed.kl.sum()) for seed in ours],
        "stock": [stock_seed(resolved, data, seed) for seed in range(arguments.seeds)],
    }
    for side, seeds in sides.items():
        (error, kl), (error_sd, kl_sd) = np.mean(seeds, axis=0), np.std(seeds, axis=0, ddof=1)
        print(f"{side}: l2 {error:.2f} ± {error_sd:.2f}, KL {kl:.2f} ± {kl_sd:.2f}")


def factor_table(blocks, draw):
    """As FA15, with the true factors as the last columns."""
    rng = np.random.default_rng(0)
    factors = draw(rng, (1000, len(blocks)))
    loadings = rng.uniform(0.7, 1, sum(blocks)) * rng.choice([-1, 1], sum(blocks))
    x = np.repeat(factors, blocks, axis=1) * loadings + 0.17 * rng.normal(size=(1000, sum(blocks)))
    return pd.DataFrame(x).add_prefix("x").join(pd.DataFrame(factors).add_prefix("factor"))


def axes(arguments):
    for title, variant in VARIANTS.items():
        table = bf.compare(
            factor_table(*variant),
            {"bfVAE": {}, "beta-VAE": {"model": {"name": "BetaVAE", "beta": 0.03}}},
            config="results/fa15",
            data={"factors": "factor*"},
            evaluators=["fvh_lt", "mcc"],
            jobs=arguments.jobs,
        ).table
        print(title, table[["k_max", "lssi.fvh_lt", "mcc.mcc"]].round(2), sep="\n", flush=True)


def counts(arguments):
    rows, published = {}, PUBLISHED[arguments.comparison.name]["k_max"]
    studies = compared_studies(arguments.comparison)
    for (label, study), k_max in zip(studies.items(), published, strict=False):
        kl = np.array([seed.kl for seed in study.results.seeds])
        rows[label] = {
            "the paper's K_max": k_max,
            "K_max": study.results.k_max,
            **{f"with KL above {least}": (kl > least).sum(axis=1).max() for least in (0.1, 0.01)},
            "LSSI at the paper's K_max": bf.lssi(study.evaluators["fvh_lt"].matrix, k_max).value,
        }
    print(pd.DataFrame(rows).round(2).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {check: commands.add_parser(check.__name__) for check in (stock, axes, counts)}
    for check, own in parsers.items():
        own.set_defaults(check=check)
    parsers[stock].add_argument("run", type=Path, help="such as runs/papers/fa15/VAE")
    parsers[stock].add_argument("--seeds", type=int, default=5)
    parsers[axes].add_argument("--jobs", type=int)
    parsers[counts].add_argument("comparison", type=Path, help="such as runs/papers/wine")
    arguments = parser.parse_args()
    arguments.check(arguments)


if __name__ == "__main__":
    main()
