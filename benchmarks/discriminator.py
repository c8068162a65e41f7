"""Whether the small discriminator does as well as the bfVAE paper's.

Both train at the paper's settings, on the same seeds. The paper's discriminator takes about a
quarter of an hour for each seed of white wine; repeat the command to resume.
"""

import argparse
from pathlib import Path

import pythae_bf as bf

SIZES = {"paper": [1000] * 5, "small": [128] * 3}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="winequality-white.csv, or the data of --config")
    parser.add_argument("--config", default="bfvae/wine")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    compared = bf.compare(
        arguments.data,
        {label: {"model": {"discriminator_hidden": size}} for label, size in SIZES.items()},
        arguments.out,
        config=arguments.config,
        seeds=arguments.seeds,
        jobs=arguments.jobs,
    )
    print(compared.table.T.round(3))
    print(compared.differences.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
