"""Error rates and power on real tables, whose columns are shuffled, with and without a factor.

    python -m benchmarks.planted --data FOLDER [--draws N] [SET ...]

Shuffling keeps each column's values and leaves no factor. A factor is planted by ordering the
values of a few columns as normal variables that load 0.6 on it, which keeps their values too.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pythae_bf as bf
from benchmarks.scoreboard.sets import GROUPS, Places
from pythae_bf.data import DataOptions, read

SETS = [
    "holzinger24",
    "verbagg",
    "gasoline",
    "geras",
    "poldem",
    "mite",
    "tecator",
    "apistrat",
    "bfi",
    "ability",
    "white_wine",
    "fifa",
    "boston",
    "glass",
    "sonar",
    "biopsy",
]
LOADING, PLANTED, MOST_ROWS = 0.6, 6, 1000
QUICK = {"reference": {"runs": 1}, "evaluators": ["fvh_lt"], "jobs": 1}


def shuffled(x, rng, planted):
    x, trait = rng.permuted(x, axis=0)[:MOST_ROWS], rng.normal(size=min(len(x), MOST_ROWS))
    for j in planted:
        known = np.flatnonzero(~np.isnan(x[:, j]))
        normal = LOADING * trait[known] + (1 - LOADING**2) ** 0.5 * rng.normal(size=len(known))
        x[known[normal.argsort()], j] = np.sort(x[known, j])
    return x, trait


def outcomes(x, seed):
    rng = np.random.default_rng(seed)
    null = bf.run(shuffled(x, rng, ())[0], data={"keep_codes": True}, **QUICK).factors["verdict"]
    table, trait = shuffled(x, rng, rng.permutation(x.shape[1])[:PLANTED])
    study = bf.run(table, data={"keep_codes": True}, **QUICK)
    factors = study.factors.iloc[study.informative]
    true = study.latents[factors.index].corrwith(pd.Series(trait, study.latents.index)).abs() > 0.6
    solid = factors["verdict"] == "solid"
    return {
        "tables": 1,
        "null with a solid factor": (null == "solid").any(),
        "null with any": null.isin(["solid", "weak"]).any(),
        "planted found": true.any(),
        "planted solid": (true & solid).any(),
        "false solid beside it": (~true & solid).sum(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path("runs/scoreboard/tables"))
    parser.add_argument("--draws", type=int, default=8)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    known, found = {name: load for own in GROUPS.values() for name, load in own.items()}, {}
    for name in given.sets:
        data = known[name](Places(given.data, given.cache))
        values = np.asarray(read(data.source, DataOptions(**data.options)).values, float)
        found[name] = pd.DataFrame(outcomes(values, seed) for seed in range(given.draws)).sum()
    table = pd.DataFrame(found).T
    print(pd.concat([table, table.sum().rename("all").to_frame().T]).to_string())
