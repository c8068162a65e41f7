"""Several seeds of the default for images, each scored by itself, beside ten principal components.

python -m benchmarks.scoreboard.images --data FOLDER [--set network.descriptions.pretrained=true]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import methods
from benchmarks.scoreboard.measures import Fit
from benchmarks.scoreboard.sets import GROUPS, DataSet, Places
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.recovery.image_methods import image_method
from pythae_bf.recovery.summary import as_markdown

SETS = GROUPS["images"] | GROUPS["unseen_images"]
# The decoder is trained last, with the encoder fixed, so the scores do not depend on it.
NO_PICTURES = ("network.picture_side=2", "network.picture_hidden=[2]")


def row(name: str, data: DataSet, seeds: int, overrides: list[str]) -> list[str]:
    assert data.measure is not None
    prepared = prepare(read(data.source, DataOptions()), DataOptions())
    method, start = image_method("default", [*NO_PICTURES, *overrides]), time.process_time()
    codes = [method.train(prepared, seed, None)[0](prepared.rows) for seed in range(seeds)]
    seconds, used = (time.process_time() - start) / seeds, [z[:, z.std(axis=0) > 0] for z in codes]
    scores = [data.measure.of(Fit(z, None)) if z.size else 0.0 for z in used]
    return [
        name,
        f"{np.median(scores):.2f} ({min(scores):.2f}–{max(scores):.2f})",
        f"{data.measure.of(methods.peer('PCA', data)):.2f}",
        f"{np.median([z.shape[1] for z in used]):.0f}",
        f"{seconds:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SETS)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], help="an option, as KEY=VALUE")
    given = parser.parse_args()
    if unknown := {*given.names} - {*SETS}:
        parser.error(f"there is no {min(unknown)}. Choose from {', '.join(SETS)}.")
    rows = [["Data", "Default: median (range)", "Ten components", "Latents", "CPU s a seed"]]
    for name in given.names or SETS:
        try:
            data = SETS[name](Places(given.data, given.data))
        except OSError as error:
            print(f"Skipping {name}, whose file is missing: {error}", file=sys.stderr)
            continue
        rows.append(row(name, data, given.seeds, given.set))
        print(*rows[-1], sep="  ", file=sys.stderr)
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
