"""A long CSV file, from the command with no options to its report, at several numbers of rows.

Each of 10 independent factors drives 10 of the 100 features. Memory is as in `first_run.py`. The
files go to the temporary folder, and a million rows take 1.5 GB there.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from processes import measured
from pyarrow import csv

FEATURES, FACTORS = 100, 10
ROWS_AT_ONCE = 50_000


def simulate(path, rows):
    """Write the table, and return the true factors, (rows, factors)."""
    rng = np.random.default_rng(0)
    loadings, owners = rng.uniform(0.5, 0.9, FEATURES), np.arange(FEATURES) % FACTORS
    truth = rng.standard_normal((rows, FACTORS))
    schema = pa.schema({f"x{j}": pa.float64() for j in range(FEATURES)})
    with csv.CSVWriter(path, schema) as writer:
        for start in range(0, rows, ROWS_AT_ONCE):
            common = truth[start : start + ROWS_AT_ONCE, owners] * loadings
            x = common + rng.standard_normal(common.shape) * np.sqrt(1 - loadings**2)
            writer.write(pa.table(list(x.round(4).T), schema=schema))
    return truth


def recovery(out, truth):
    """What the run folder says of the true factors, in words."""
    factors = pd.read_csv(out / "factors.csv", index_col=0)
    names = [*factors.index[factors["verdict"].isin(["solid", "weak"])]]
    scores = pd.read_csv(out / "latents.csv", usecols=names).to_numpy()
    closeness = np.abs(np.corrcoef(truth.T, scores.T)[:FACTORS, FACTORS:])
    solid, least = (factors["verdict"] == "solid").sum(), closeness.max(axis=1, initial=0).min()
    return (
        f"{len(names)} factors for {FACTORS}, of which {solid} are "
        f"solid; each true one correlates with a score at {least:.3f} "
        f"or more; intervals: {'yes' if (out / 'loading_intervals.csv').is_file() else 'no'}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--jobs", help="for the command, in place of its default")
    arguments, before = parser.parse_args(), None
    options = ["--jobs", arguments.jobs] if arguments.jobs else []
    for rows in sorted(arguments.rows):
        with tempfile.TemporaryDirectory() as scratch:
            table, out = Path(scratch, "table.csv"), Path(scratch, "run")
            truth = simulate(str(table), rows)
            seconds, peak = measured("-m", "pythae_bf", "run", table, "--out", out, *options)
            print(f"{rows:,} x {FEATURES}: {seconds:.0f} s, {peak:.2f} GB")
            print(f"  {recovery(out, truth)}", flush=True)
        now = np.array([rows, seconds, peak])
        if before is not None:
            ratios = now / before
            print("  {:.1f} times the rows: {:.1f} the time, {:.1f} the memory".format(*ratios))
        before = now


if __name__ == "__main__":
    main()
