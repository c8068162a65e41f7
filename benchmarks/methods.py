"""The tables of docs/models.md: IVAE, AdaGVAE and QLAE beside their baselines.

Repeat r draws the data with seed r and trains with seed r. Settings were chosen on seeds from 100.
"""

import argparse
import sys
import time
import warnings

import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import FastICA

import pythae_bf as bf
from pythae_bf.config.layers import config_values
from pythae_bf.errors import StudyWarning
from pythae_bf_plugins.methods.segments import Segments

PAIRS = config_values("methods/adagvae")
# The VAE has IVAE's networks, noise and training, and is not told the segment.
VAE = {
    "name": "BfVAE",
    "beta": 1,
    "gamma": 0,
    "latent_dim": 5,
    "likelihood": {"name": "gaussian", "variance": 0.01},
}
TABLES = {
    "segments": {
        "IVAE": ("methods/ivae", {}),
        "IVAE, diagonal": ("methods/ivae", {"model": {"full_covariance": False}}),
        "VAE": ("methods/ivae", {"model": VAE, "data": {"conditions": []}}),
    },
    "sprites": {
        **{label: ("methods/adagvae", own) for label, own in PAIRS["compare"].items()},
        "QLAE": ("methods/qlae", {}),
    },
    "sprites-64": {"AdaGVAE": ("sprites", {"model": "AdaGVAE"})},
}


def scores(source, sections, repeat):
    """One model's scores, how many latents it uses, and the CPU seconds of the whole study."""
    start = time.process_time()
    study = bf.run(
        source,
        **sections,
        seeds=[repeat],
        evaluators={"fvh_lt": {"max_rows": 50}, "mcc": {}, "mig": {}, "infomec": {}},
        reference={"runs": 0},
        overrides=[f"data.options.seed={repeat}"],
        jobs=1,
        threads=1,
    )
    found = {
        k: v for name in ("mcc", "mig", "infomec") for k, v in study.evaluators[name].scores.items()
    }
    return found | {"latents": len(study.informative), "seconds": time.process_time() - start}


def linear_ica(repeat):
    """The MCC that is left to a linear method."""
    data = Segments(seed=repeat).load()
    both = pd.DataFrame(FastICA(random_state=repeat).fit_transform(data.values))
    truth = pd.DataFrame(data.factors.values)
    match = truth.apply(lambda factor: both.corrwith(factor, method="spearman")).abs().to_numpy()
    return {"mcc": match[linear_sum_assignment(match, maximize=True)].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", StudyWarning)
    rows = {}
    for repeat in range(arguments.repeats):
        for label, (source, sections) in TABLES[arguments.table].items():
            rows[label, repeat] = scores(source, sections, repeat)
            print(label, repeat, rows[label, repeat], file=sys.stderr)
        if arguments.table == "segments":
            rows["FastICA", repeat] = linear_ica(repeat)
    by_model = pd.DataFrame.from_dict(rows, orient="index").groupby(level=0, sort=False)
    mean, sd = (part.map("{:.2f}".format) for part in (by_model.mean(), by_model.std()))
    print((mean + " ± " + sd).to_string())


if __name__ == "__main__":
    main()
