"""Time and peak memory of reading and preparing a CSV file, beside `pandas.read_csv`.

    python benchmarks/reading.py [FILE ...]

Measures generated tables of 300,000 and 1,000,000 rows by 100 columns, and each FILE. Every
measurement runs in a fresh process, and includes the imports. Needs 1 GB of temporary disk space.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COLUMNS = 100
BLOCK_ROWS = 10_000
READERS = {
    "pythae-bf": """
from pythae_bf.data import DataOptions, prepare, read
options = DataOptions()
shape = prepare(read(sys.argv[1], options), options).rows.x.shape
""",
    "pandas": """
import pandas
shape = pandas.read_csv(sys.argv[1]).shape
""",
}


def write_table(path: Path, rows: int) -> None:
    """An identifier and `COLUMNS` numbers of six digits a row, with 1% of the cells empty."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(BLOCK_ROWS, COLUMNS))
    values[rng.random(values.shape) < 0.01] = np.nan
    lines = [",".join(f"{value:.6g}" for value in row).replace("nan", "") for row in values]
    with path.open("w") as stream:
        stream.write(",".join(["id", *(f"v{j + 1}" for j in range(COLUMNS))]) + "\n")
        stream.writelines(f"r{i},{lines[i % BLOCK_ROWS]}\n" for i in range(rows))


def measure(code: str, path: Path) -> tuple[list[int], float, float, float]:
    """The shape that was read, CPU seconds, wall seconds and peak resident gigabytes."""
    script = f"import sys\n{code}\nprint(list(shape))"
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as child:
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        if status != 0 or child.stdout is None:
            raise SystemExit(f"Reading {path} failed.")
        shape = json.loads(child.stdout.read())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return shape, usage.ru_utime + usage.ru_stime, wall, peak / 1e9


def report(path: Path) -> None:
    (shape, cpu, wall, peak), (_, pandas_cpu, _, pandas_peak) = (
        measure(code, path) for code in READERS.values()
    )
    print(
        f"| {path.name} | {shape[0]:,} x {shape[1]:,} | {cpu:.1f} | {wall:.1f} | {peak:.2f} "
        f"| {cpu / pandas_cpu:.1f} | {peak / pandas_peak:.1f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="CSV files with commas")
    parser.add_argument("--rows", nargs="*", type=int, default=[300_000, 1_000_000])
    args = parser.parse_args()
    print("| File | Rows x features | CPU s | Wall s | Peak GB | CPU / pandas | Peak / pandas |")
    print("|---|---|---|---|---|---|---|")
    for path in args.files:
        report(path)
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "generated.csv")
            write_table(path, rows)
            report(path)


if __name__ == "__main__":
    main()
