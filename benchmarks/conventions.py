"""How far the bfVAE paper's tables move when one of the conventions that it leaves open is changed.

    python benchmarks/conventions.py --data FOLDER --out runs/conventions

Each line trains the paper's six models with five seeds, and gives their mean absolute gap to the
published figures. A finished line is only read, and one that was stopped goes on.
"""

import shutil
from functools import reduce
from pathlib import Path

import numpy as np
from reproduce import PUBLISHED, ROWS, experiment, experiment_parser, markdown

import pythae_bf as bf
from pythae_bf.config.layers import config_values
from pythae_bf.config.merging import merge

ADOPTED = "The configs"
BASE = {
    "model": {"discriminator_hidden": [128] * 3},
    "seeds": 5,
    "evaluators": {"fvh_lt": {}, "dbsr_ls": {}},
}
HALF_ERROR = config_values("variants/half_error")
PLAIN_KL = {"informative": {"rule": "two_clusters"}}
SHARED = {
    ADOPTED: {},
    "KL clustered as it is": PLAIN_KL,
    "Half the squared error": HALF_ERROR,
    "Both of those": merge(HALF_ERROR, PLAIN_KL),
}
# By line, the one whose trained models it shares, and those that it does not.
SAME_MODELS = {
    "KL clustered as it is": (ADOPTED, []),
    "Both of those": ("Half the squared error", []),
    "The whole capacity from the start": (ADOPTED, ["bfVAE"]),
}
MEASURES = {
    "fvh_lt": "LSSI, FVH-LT",
    "dbsr_ls": "LSSI, DBSR-LS",
    "k_max": "K_max",
    "drawn_l2": "l2, from a draw",
    "l2": "l2, from the mean",
}


def one_sided(name, dropout):
    plugin = Path(__file__).resolve().with_name("one_sided_dropout.py")
    return {"plugins": [str(plugin)], "network": {"name": name, "dropout": dropout}}


def training_variants(dropout):
    return {
        "No dropout": {"network": {"dropout": 0}},
        "Dropout in the encoder alone": one_sided("encoder_dropout", dropout),
        "Dropout in the decoder alone": one_sided("decoder_dropout", dropout),
        "The whole capacity from the start": {
            "compare": {"bfVAE": {"model": {"capacity_warmup": 0}}}
        },
    }


VARIANTS = {
    "fa15": {
        **SHARED,
        **training_variants(0.2),
        "Blocks of 4, 4, 4 and 3": {"data": {"source": "FA15", "options": {"noise": 0.1}}},
        "Six latents": {"model": {"latent_dim": 6}},
    },
    "wine": {**SHARED, **training_variants(0.1)},
    "fifa": SHARED,
}


def gaps(name, studies):
    """The mean absolute gap to the paper in each measure. Its l2 is set against both of ours."""
    for key in MEASURES:
        ours = [ROWS[key][2](study) for study in studies.values()]
        published = PUBLISHED[name]["drawn_l2" if key == "l2" else key]
        yield np.abs(np.subtract(ours, published)).mean()


def folder_of(title, within):
    return within / title.lower().replace(",", "").replace(" ", "-")


def line(name, title, arguments):
    within = arguments.out / name
    folder = folder_of(title, within)
    if title in SAME_MODELS and not folder.exists():
        source, others = SAME_MODELS[title]
        shutil.copytree(folder_of(source, within), folder, ignore=shutil.ignore_patterns(*others))
        (folder / "report.html").unlink()
    config = reduce(merge, [config_values(f"bfvae/{name}"), BASE, VARIANTS[name][title]])
    studies = experiment(name, config, folder, arguments)
    first = studies["bfVAE"].evaluators["fvh_lt"].lssi
    return [title, *(f"{value:.2f}" for value in (*gaps(name, studies), first))]


def main(args=None):
    parser = experiment_parser(__doc__)
    arguments = parser.parse_args(args)
    try:
        for name in arguments.only or VARIANTS:
            lines = [line(name, title, arguments) for title in VARIANTS[name]]
            print(markdown([[name, *MEASURES.values(), "bfVAE's LSSI"], *lines]), end="\n\n")
    except bf.UserError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
