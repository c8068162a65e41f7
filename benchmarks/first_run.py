"""Commands with no options, from start to report, against importing the libraries that they need.

Memory is the peak of the command and its workers together, with shared pages counted once (Linux's
proportional set size).
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import measured

IMPORTS = "import torch, pandas, matplotlib.pyplot, pythae.models"
DRAW = """
import sys, numpy
from pythae_bf.recovery.image_families import IMAGE_FAMILIES
numpy.save(sys.argv[1], IMAGE_FAMILIES["balls"](5000, 0)[0])
"""


def commands(wine, folder, wine_only):
    """Each title, with the arguments of `run`."""
    yield "wine", [str(wine), "--exclude", "quality"]
    if wine_only:
        return
    balls = str(folder / "balls.npy")
    subprocess.run([sys.executable, "-c", DRAW, balls], check=True)
    yield "balls", [balls]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wine", type=Path, help="winequality-white.csv")
    parser.add_argument("--wine-only", action="store_true", help="leave out the images")
    arguments = parser.parse_args()
    wine = arguments.wine
    imports = min(measured("-c", IMPORTS)[0] for _ in range(2))
    print(f"imports: {imports:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for title, source in commands(wine, Path(scratch), arguments.wine_only):
            out = f"{scratch}/{title}"
            seconds, peak = measured("-m", "pythae_bf", "run", *source, "--out", out)
            print(f"{title}: {seconds:.1f} s, {seconds / imports:.1f} times that, {peak:.2f} GB")


if __name__ == "__main__":
    main()
