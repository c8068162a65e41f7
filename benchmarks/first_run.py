"""Commands with no options, from start to report, against importing the libraries that they need.

Memory is the peak of the command and its workers together, with shared pages counted once (Linux's
proportional set size).
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
import psutil

IMPORTS = "import torch, pandas, matplotlib.pyplot, pythae.models"
# Importing the package here would shorten the first fit that `transformer` times.
DRAW = """
import sys, numpy
from pythae_bf.recovery.image_families import IMAGE_FAMILIES
numpy.save(sys.argv[1], IMAGE_FAMILIES["balls"](5000, 0)[0])
"""


def measured(*arguments):
    """Seconds and gigabytes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_full_info().pss for one in family))
        time.sleep(0.25)
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed.")
    return time.perf_counter() - start, peak / 1e9


def commands(wine, folder):
    """By title, the arguments of `run`."""
    balls = str(folder / "balls.npy")
    subprocess.run([sys.executable, "-c", DRAW, balls], check=True)
    return {
        "wine": [str(wine), "--exclude", "quality"],
        "sprites": ["sprites"],
        "balls": [balls],
        "balls, one worker": [balls, "--jobs", "1"],
    }


def transformer(wine):
    """Seconds for a first fit, which imports the rest of the package, and for a second."""
    import torch  # noqa: F401

    import pythae_bf as bf

    table = pd.read_csv(wine, sep=";").drop(columns="quality")
    for _ in range(2):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            bf.LatentFactors(random_state=0).fit(table)
        yield time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wine", type=Path, help="winequality-white.csv")
    wine = parser.parse_args().wine
    imports = min(measured("-c", IMPORTS)[0] for _ in range(2))
    print(f"imports: {imports:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for title, source in commands(wine, Path(scratch)).items():
            out = f"{scratch}/{title}"
            seconds, peak = measured("-m", "pythae_bf", "run", *source, "--out", out)
            print(f"{title}: {seconds:.1f} s, {seconds / imports:.1f} times that, {peak:.2f} GB")
    print("LatentFactors: {:.1f} s, and then {:.1f} s".format(*transformer(wine)))


if __name__ == "__main__":
    main()
