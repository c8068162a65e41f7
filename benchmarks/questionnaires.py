"""How well the default and R's psych put the items of real questionnaires on their keyed scales.

A questionnaire is NAME.csv, with NAME_key.csv beside it: an item and its scale on each line.
Each keyed item goes to the factor of its largest absolute loading, which for a study is its FVH-LT
entry. A result is computed once: delete its file in --out to have it computed again.
"""

import argparse
import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import pythae_bf as bf
from pythae_bf._utils.files import write_atomic
from pythae_bf.errors import StudyWarning
from pythae_bf.recovery import psych

METHODS = ("default", "psych", "default_told", "psych_told")
MOST_LEVELS = 10


def default_loadings(path: Path, count: int | None) -> pd.DataFrame:
    model = {"name": "AdditiveVAE", "factors": count} if count else None
    with warnings.catch_warnings(action="ignore", category=StudyWarning):
        study = bf.run(path, model=model, evaluators=["fvh_lt"], jobs=1)
    return pd.DataFrame(study.evaluators["fvh_lt"].matrix).iloc[study.informative].T


def psych_loadings(path: Path, count: int | None) -> pd.DataFrame:
    table = pd.read_csv(path)
    types = [
        "binary" if levels == 2 else "ordinal" if levels <= MOST_LEVELS else "continuous"
        for levels in table.nunique()
    ]
    return pd.DataFrame(
        psych.factor_analysis(table.to_numpy(float), types, count)[0], table.columns
    )


def measure(method: str, path: Path, key: pd.Series) -> dict[str, float]:
    fit = psych_loadings if method.startswith("psych") else default_loadings
    started = sum(os.times()[:4])
    loadings = fit(path, key.nunique() if method.endswith("_told") else None)
    # A keyed item that loads on no factor falls into a group of its own kind.
    strengths = loadings.abs().reindex(key.index).fillna(0)
    groups = np.column_stack([np.zeros(len(key)), strengths]).argmax(axis=1)
    return {
        "found": loadings.shape[1],
        "ari": adjusted_rand_score(key, groups),
        "cpu_seconds": sum(os.times()[:4]) - started,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="Folders of questionnaires.")
    parser.add_argument("--out", required=True, type=Path, help="The folder of results.")
    parser.add_argument("--method", action="append", choices=METHODS, help="Default: all.")
    parser.add_argument("--only", action="append", metavar="NAME", help="Default: all.")
    arguments = parser.parse_args()
    methods = arguments.method or METHODS
    if any("psych" in one for one in methods) and not psych.is_installed():
        print(f"Skipping psych, which is not installed. {psych.INSTALL}", file=sys.stderr)
        methods = [one for one in methods if "psych" not in one]
    keys = {
        path.name.removesuffix("_key.csv"): path
        for folder in arguments.folders
        for path in sorted(folder.glob("*_key.csv"))
    }
    if not keys:
        parser.error("These folders hold no NAME_key.csv.")
    if unknown := set(arguments.only or []) - set(keys):
        parser.error(f"There is no key for {', '.join(unknown)}. Choose from {', '.join(keys)}.")

    rows = {}
    for name in arguments.only or keys:
        key = pd.read_csv(keys[name], index_col=0).iloc[:, 0]
        rows[name] = {"scales": key.nunique()}
        for method in METHODS:
            stored = arguments.out / method / f"{name}.json"
            if method in methods and not stored.is_file():
                result = measure(method, keys[name].with_name(f"{name}.csv"), key)
                stored.parent.mkdir(parents=True, exist_ok=True)
                write_atomic(stored, json.dumps(result))
                print(name, method, result, file=sys.stderr)
            if stored.is_file():
                rows[name][method] = "{ari:.3f} ({found})".format(**json.loads(stored.read_text()))
    print("Adjusted Rand index with the key (factors found)")
    print(pd.DataFrame.from_dict(rows, orient="index").fillna("").to_string())


if __name__ == "__main__":
    main()
