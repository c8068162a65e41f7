"""Regenerate a results table of the bfVAE or GCVAE paper, with the paper's figures in brackets.

    python benchmarks/reproduce.py 4 --data FOLDER --out runs/papers

Each experiment is a config in configs/results, and has a folder of that name under --out. One that
is finished is only read, and one that was stopped goes on.
"""

import argparse
import json
import math
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch
import yaml

import pythae_bf as bf
from pythae_bf.config.layers import config_values, load_layers
from pythae_bf.config.resolution import read_data
from pythae_bf.data import prepare

PUBLISHED = yaml.safe_load(Path(__file__).with_name("published.yaml").read_text(encoding="utf-8"))
FILES = {
    "wine": "winequality-white.csv",
    "wine_cvae": "winequality-white.csv",
    "fifa": "FIFA 2018 Statistics.csv",
    "hsmm_reduced": "HSMM_fpkm.csv.gz",
    "mnist_reduced": "train-images-idx3-ubyte.gz",
}
# Stacks affect rounding, so they are not left to the number of cores.
STACK = 5
UNSTACKED = {"hsmm_reduced", "mnist_reduced", "sprites_reduced"}


def drawn_l2(study):
    """The test rows' mean distance from a decoded draw of their posterior, over all seeds."""
    config = load_layers(study.folder / "config.yaml")
    rows = torch.from_numpy(prepare(read_data(config), config.data).part("test").flat())
    torch.manual_seed(0)
    with torch.no_grad():
        decoded = [study.model(seed.name)({"data": rows}).recon_x for seed in study.results.seeds]
    return float((torch.stack(decoded) - rows).norm(dim=-1).mean())


def score(label, name=None):
    return lambda study: study.evaluators[label].scores[name or label]


def last(study, column):
    return np.mean([history[column].iloc[-1] for history in study.histories.values()])


# By key in published.yaml: the row's title, its decimals, and how to read it off a study.
ROWS = {
    "fvh_lt": ("LSSI, FVH-LT", 2, lambda study: study.evaluators["fvh_lt"].lssi),
    "dbsr_ls": ("LSSI, DBSR-LS", 2, lambda study: study.evaluators["dbsr_ls"].lssi),
    "k_max": ("K_max", 0, lambda study: study.results.k_max),
    "drawn_l2": ("l2, from a draw", 2, drawn_l2),
    "l2": ("l2, from the mean", 2, lambda study: study.reconstruction_l2.mean),
    "fvh_lt_0": ("LSSI_0, FVH-LT", 2, score("lssi_0", "lssi_0_fvh_lt")),
    "dbsr_ls_0": ("LSSI_0, DBSR-LS", 2, score("lssi_0", "lssi_0_dbsr_ls")),
    "higgins": ("Higgins", 2, score("higgins")),
    "kim_mnih": ("Kim and Mnih", 2, score("kim_mnih")),
    "mcc": ("MCC", 2, score("mcc")),
    "mig": ("MIG", 2, score("mig")),
    "modularity": ("Modularity", 2, score("modularity")),
    "jemmig": ("1 − JEMMIG", 2, score("jemmig")),
    "pixel_loss": (
        "Reconstruction, per pixel",
        3,
        lambda study: last(study, "reconstruction") / math.prod(study.results.data.shape),
    ),
    "kl": ("KL", 1, lambda study: last(study, "kl")),
}
SEPARATION = ["fvh_lt", "dbsr_ls", "k_max", "drawn_l2", "l2"]
SUPERVISED = ["fvh_lt_0", "dbsr_ls_0", "higgins", "kim_mnih", "mcc"]
TABLES = {
    "2": dict.fromkeys(["fa15", "fa100_reduced", "fa100"], SEPARATION),
    "3": dict.fromkeys(["fa15", "fa100_reduced", "fa100"], SUPERVISED),
    "4": {"wine": SEPARATION, "fifa": SEPARATION, "hsmm_reduced": ["fvh_lt", "k_max", "drawn_l2"]},
    "5": {"wine_cvae": None},
    "6": {"mnist_reduced": ["fvh_lt", "k_max", "l2"]},
    "gcvae": {"sprites_reduced": ["mig", "modularity", "jemmig", "pixel_loss", "kl"]},
}


def data_section(name, data):
    """Where an experiment's data is. Named datasets that --data lacks are downloaded."""
    found = next(data.rglob(FILES[name]), None) if data and name in FILES else None
    if name != "hsmm_reduced":
        return {"options": {"folder": str(found.parent)}} if found else {}
    if found is None:
        raise bf.UserError(f"Give --data a folder that holds {FILES[name]}.")
    return {"source": str(found)}


def experiment(name, config, folder, arguments):
    """The studies of a finished experiment, by label."""
    compared = config_values(config)["compare"]
    if not (folder / "report.html").is_file():
        (bf.compare if compared else bf.run)(
            config,
            out=folder,
            data=data_section(name, arguments.data),
            overrides=arguments.set,
            jobs=arguments.jobs,
            stack=1 if name in UNSTACKED else STACK,
        )
    return compared_studies(folder) if compared else {"bfVAE": bf.load(folder)}


def markdown(lines):
    header, *body = lines
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


def cells(ours, published, places):
    return [
        f"{our:.{places}f}" + ("" if theirs is None else f" ({theirs:.{places}f})")
        for our, theirs in zip_longest(ours, published)
    ]


def compared_studies(folder):
    """By label. The published figures go by position, so no model may be missing."""
    comparison = json.loads((folder / "comparison.json").read_bytes())
    for label, error in comparison["failed"].items():
        raise bf.UserError(f"{label} in {folder} could not be trained. {error}")
    return {model["label"]: bf.load(folder / model["label"]) for model in comparison["models"]}


def comparison_table(name, keys, studies):
    published, lines = PUBLISHED[name], [["", *studies]]
    for key in keys:
        title, places, read = ROWS[key]
        lines.append([title, *cells(map(read, studies.values()), published.get(key, ()), places)])
    return markdown(lines)


def condition_table(name, study):
    row = study.evaluators["fvh_lt"].tables["conditions"].loc["quality"]
    return markdown([["", *row.index], ["Variance", *cells(row, PUBLISHED[name]["quality"], 2)]])


def experiment_parser(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder with the data files, at any depth")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only", action="append", metavar="NAME", help="such as fa15")
    return parser


def main(args=None):
    parser = experiment_parser(__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES, help="bfVAE's by number, or gcvae")
    arguments = parser.parse_args(args)
    try:
        for table in arguments.tables:
            for name, keys in TABLES[table].items():
                if arguments.only and name not in arguments.only:
                    continue
                studies = experiment(name, f"results/{name}", arguments.out / name, arguments)
                if keys is None:
                    text = condition_table(name, *studies.values())
                else:
                    text = comparison_table(name, keys, studies)
                print(f"Table {table}, {name}\n\n{text}\n", flush=True)
    except bf.UserError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
