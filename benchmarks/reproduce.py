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
import yaml

import pythae_bf as bf

PUBLISHED = yaml.safe_load(Path(__file__).with_name("published.yaml").read_text(encoding="utf-8"))
FILES = {
    "wine": "winequality-white.csv",
    "wine_cvae": "winequality-white.csv",
    "fifa": "FIFA 2018 Statistics.csv",
    "hsmm_reduced": "HSMM_fpkm.csv.gz",
    "mnist_reduced": "train-images-idx3-ubyte.gz",
}


def score(label, name=None):
    return lambda study: study.evaluators[label].scores[name or label]


def last(study, column):
    return np.mean([history[column].iloc[-1] for history in study.histories.values()])


# By key in published.yaml: the row's title, its decimals, and how to read it off a study.
ROWS = {
    "fvh_lt": ("LSSI, FVH-LT", 2, lambda study: study.evaluators["fvh_lt"].lssi),
    "dbsr_ls": ("LSSI, DBSR-LS", 2, lambda study: study.evaluators["dbsr_ls"].lssi),
    "k_max": ("K_max", 0, lambda study: study.results.k_max),
    "l2": ("Reconstruction l2", 2, lambda study: study.reconstruction_l2.mean),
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
SEPARATION = ["fvh_lt", "dbsr_ls", "k_max", "l2"]
WITHOUT_DBSR = ["fvh_lt", "k_max", "l2"]
SUPERVISED = ["fvh_lt_0", "dbsr_ls_0", "higgins", "kim_mnih", "mcc"]
TABLES = {
    "2": {"fa15": SEPARATION, "fa100_reduced": SEPARATION},
    "3": {"fa15": SUPERVISED, "fa100_reduced": SUPERVISED},
    "4": {"wine": SEPARATION, "fifa": SEPARATION, "hsmm_reduced": WITHOUT_DBSR},
    "5": {"wine_cvae": None},
    "6": {"mnist_reduced": WITHOUT_DBSR},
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


def experiment(job, name, arguments):
    """The folder of a finished experiment."""
    folder = arguments.out / name
    if not (folder / "report.html").is_file():
        job(
            f"results/{name}",
            out=folder,
            data=data_section(name, arguments.data),
            overrides=arguments.set,
            jobs=arguments.jobs,
            # Stacks affect rounding, so they are not left to the number of cores.
            stack=1 if name.endswith("_reduced") else 10,
        )
    return folder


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


def comparison_table(name, keys, folder):
    studies = compared_studies(folder)
    published, lines = PUBLISHED[name], [["", *studies]]
    for key in keys:
        title, places, read = ROWS[key]
        lines.append([title, *cells(map(read, studies.values()), published.get(key, ()), places)])
    return markdown(lines)


def condition_table(name, folder):
    row = bf.load(folder).evaluators["fvh_lt"].tables["conditions"].loc["quality"]
    return markdown([["", *row.index], ["Variance", *cells(row, PUBLISHED[name]["quality"], 2)]])


def main(args=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="+", choices=TABLES, help="bfVAE's by number, or gcvae")
    parser.add_argument("--data", type=Path, help="a folder with the data files, at any depth")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args(args)
    try:
        for table in arguments.tables:
            for name, keys in TABLES[table].items():
                if keys is None:
                    text = condition_table(name, experiment(bf.run, name, arguments))
                else:
                    text = comparison_table(name, keys, experiment(bf.compare, name, arguments))
                print(f"Table {table}, {name}\n\n{text}\n", flush=True)
    except bf.UserError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
