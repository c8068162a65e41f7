"""The peak memory of a run on a sparse h5ad file of simulated counts, with one worker.

Further arguments go to `pythae-bf run`. It needs Linux, where the peak is counted in kilobytes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
from scipy import sparse

FACTORS, SLAB = 5, 500


def simulate(rows, features, level):
    """Poisson counts with five factors, a depth for each cell and a level for each gene."""
    rng = np.random.default_rng(0)
    drives = rng.integers(2 * FACTORS, size=features) == np.arange(FACTORS)[:, None]
    loadings, levels = drives * rng.normal(0, 0.7, features), rng.normal(level, 1.3, features)
    slabs = []
    for start in range(0, rows, SLAB):
        scores = rng.normal(size=(min(SLAB, rows - start), FACTORS))
        rates = np.exp(scores @ loadings + levels + rng.normal(0, 0.3, (len(scores), 1)))
        slabs.append(sparse.csr_matrix(rng.poisson(rates).astype(np.float32)))
    return sparse.vstack(slabs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--features", type=int, default=10_000)
    parser.add_argument("--level", type=float, default=-3.0, help="The median log of a mean count.")
    options, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "counts.h5ad"
        counts = simulate(options.rows, options.features, options.level)
        anndata.AnnData(counts).write_h5ad(path)
        share = counts.nnz / (options.rows * options.features)
        command = ["run", str(path), "--out", f"{folder}/run", "--jobs", "1", *rest]
        process = subprocess.Popen([sys.executable, "-m", "pythae_bf", *command])
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The run failed.")
    print(
        f"{options.rows:,} x {options.features:,}, {share:.1%} not zero: "
        f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, {usage.ru_utime + usage.ru_stime:.0f} CPU s"
    )


if __name__ == "__main__":
    main()
