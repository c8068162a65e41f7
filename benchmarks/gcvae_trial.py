"""Train GCVAE and its baselines on small sprites, and print how MIG and the controllers moved.

python benchmarks/gcvae_trial.py runs/gcvae
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import pythae_bf as bf
from pythae_bf.config.layers import merge_layers
from pythae_bf.config.merging import merge

CONFIG = "results/sprites_settled"


def row(label, histories):
    """MIG at each check as its mean and sd over seeds, and the last two sixths' KL and beta."""
    both = pd.concat(histories).set_index("epoch")
    mig = both["monitor_mig.mig"].dropna().groupby("epoch").agg(["mean", "std"])
    cells = [f"{mean:.3f} ± {sd:.3f}" for mean, sd in mig.to_numpy()]
    sixths = both.groupby(np.ceil(6 * both.index / both.index.max())).mean().tail(2)
    for column, form in {"kl": ".1f", "kl_weight": ".2g", "reconstruction": ".1f"}.items():
        cells.append(", ".join(format(value, form) for value in sixths.get(column, ())))
    return f"| {label} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    out = arguments.out
    # A saturated cross-entropy makes denormal gradients, which are slow.
    torch.set_flush_denormal(True)
    shared = merge_layers(CONFIG)[0]
    models = shared.pop("compare")
    print("| Model | MIG, a third in | Two thirds | End | KL | Weight on KL | Reconstruction |")
    print("|---|---|---|---|---|---|---|")
    for label, own in models.items():
        bf.train(merge(shared, own), out / label, seeds=arguments.seeds, jobs=1, stack=1)
        print(row(label, map(pd.read_csv, (out / label).glob("seeds/*/history.csv"))), flush=True)


if __name__ == "__main__":
    main()
