"""Times each feature through the command and through Python, on a small and a large real table.

The tables come from the R package mlbench. A command is timed from its start, so its time includes
the imports, which the first row gives. A Python call is timed after the package has been used once.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path

import pandas as pd
from first_run import IMPORTS
from processes import measured
from pythae.models import BetaVAE, BetaVAEConfig
from pythae.pipelines import TrainingPipeline
from pythae.trainers import BaseTrainerConfig

import pythae_bf as bf
from pythae_bf.recovery.summary import as_markdown

MODELS = ["BfVAE", "BetaVAE"]
COMMANDS = {
    "run": "run table.csv --out run",
    "encode": "encode run table.csv --out scores.csv",
    "paper": "paper run --out paper",
    "evaluate": "evaluate stock --data scaled.csv --out evaluated",
    "rotate": "rotate stock --data scaled.csv --out rotated",
    "compare": f"compare table.csv --model {' --model '.join(MODELS)} --out compared",
}
CALLS = {
    "run": lambda table: bf.run(table),
    "encode": lambda table: bf.load("run").encode(table),
    "paper": lambda table: bf.load("run").save_for_paper("paper-too"),
    "evaluate": lambda table: bf.evaluate("stock", "scaled.csv"),
    "rotate": lambda table: bf.rotate("stock", "scaled.csv"),
    "compare": lambda table: bf.compare(table, models=MODELS),
    "LatentFactors": lambda table: bf.LatentFactors(random_state=0).fit_transform(table),
}


def prepared(name: str) -> pd.DataFrame:
    """Write the table, a copy scaled from 0 to 1, and a stock BetaVAE of that copy."""
    code = f"data({name}, package = 'mlbench'); write.csv(Filter(is.numeric, {name}), 'table.csv',"
    subprocess.run(["Rscript", "-e", f"{code} row.names = FALSE)"], check=True)
    table = pd.read_csv("table.csv")
    scaled = table.rank(pct=True)
    scaled.to_csv("scaled.csv", index=False)
    model = BetaVAE(BetaVAEConfig(input_dim=(table.shape[1],), latent_dim=6, beta=0.01))
    training = BaseTrainerConfig("stock", num_epochs=20, learning_rate=3e-3)
    with redirect_stderr(StringIO()):
        TrainingPipeline(model, training)(train_data=scaled[:2000].to_numpy("float32"))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["Vowel", "Shuttle"])
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the files")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    imports = min(measured("-c", IMPORTS)[0] for _ in range(2))
    seconds, head = {feature: [] for feature in COMMANDS | CALLS}, ["Feature"]
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.tables:
            (folder := (arguments.keep or Path(scratch)) / name).mkdir(parents=True)
            with chdir(folder):
                table = prepared(name)
                bf.run(table[:100], seeds=1)
                head += [f"{name} {table.shape}, {way}" for way in ("command", "Python")]
                for feature, own in seconds.items():
                    command, call = COMMANDS.get(feature), CALLS.get(feature)
                    own.append(command and measured("-m", "pythae_bf", *command.split())[0])
                    start = time.perf_counter()
                    own.append(call and (call(table), time.perf_counter() - start)[1])
    print(f"Importing torch, pandas, matplotlib and Pythae takes {imports:.1f} s.")
    rows = [[name, *(f"{one:.1f}" if one else "" for one in own)] for name, own in seconds.items()]
    print(as_markdown([head, *rows]))


if __name__ == "__main__":
    main()
