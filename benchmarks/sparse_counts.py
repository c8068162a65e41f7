"""A run on an h5ad file of simulated counts: its time, its peak memory and what it recovers.

Six programs of 300 genes have weights of 0.4 to 0.9, and 95% of the counts are 0. Further arguments
go to `pythae-bf run`. It needs Linux, where the peak is counted in kilobytes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import pythae_bf as bf
from pythae_bf.recovery.benchmark import matched_correlation

PROGRAMS, GENES, SLAB = 6, 300, 2000


def write_counts(path: Path, rows: int, features: int, seed: int) -> np.ndarray:
    """Write the file a slab at a time, and return the true scores."""
    rng = np.random.default_rng(seed)
    scores, weights = rng.normal(size=(rows, PROGRAMS)), rng.uniform(0.4, 0.9, PROGRAMS * GENES)
    levels = np.exp(rng.normal(np.log(0.035), 0.8, features))
    names = pd.DataFrame(index=[f"gene{j}" for j in range(features)])
    anndata.AnnData(obs=pd.DataFrame(index=np.arange(rows).astype(str)), var=names).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for start in range(0, rows, SLAB):
            own = scores[start : start + SLAB]
            depths = np.exp(rng.normal(0, 0.3, len(own)))
            driven = np.exp(own.repeat(GENES, axis=1) * weights) * levels[: len(weights)]
            # Independent Poisson counts are a Poisson total, dealt out by the genes' levels.
            rest = levels[len(weights) :]
            cells = np.arange(len(own)).repeat(rng.poisson(depths * rest.sum()))
            genes = rng.choice(len(rest), len(cells), p=rest / rest.sum())
            others = sparse.csr_matrix((np.ones(len(cells)), (cells, genes)), (len(own), len(rest)))
            parts = [sparse.csr_matrix(rng.poisson(driven * depths[:, None])), others]
            slab = sparse.hstack(parts, "csr", np.float32)
            if start:
                anndata.io.sparse_dataset(file["X"]).append(slab)
            else:
                anndata.io.write_elem(file, "X", slab, dataset_kwargs={"indptr_dtype": np.int64})
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--features", type=int, default=10_000)
    parser.add_argument("--draw", type=int, default=1)
    options, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        truth = write_counts(
            path := Path(folder, "x.h5ad"), options.rows, options.features, options.draw
        )
        command, start = ["run", str(path), "--out", f"{folder}/run", *rest], time.monotonic()
        process = subprocess.Popen([sys.executable, "-m", "pythae_bf", *command])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("The run failed.")
        seconds, study = time.monotonic() - start, bf.load(f"{folder}/run")
        scores = study.latents.iloc[:, study.informative].to_numpy(float)
    print(
        f"{len(scores):,} cells scored, {sum(study.factors.verdict == 'solid')} solid factors, "
        f"MCC {matched_correlation(truth, scores):.2f}. The largest process took "
        f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB. {seconds:.0f} s, and "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU s."
    )


if __name__ == "__main__":
    main()
