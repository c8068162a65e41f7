"""How often the comparison of loadings between groups is right, and what lavaan gives.

python benchmarks/invariance.py [--draws 100] [--seed 0]
python benchmarks/invariance.py --lavaan     # needs Rscript, with lavaan
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pythae_bf as bf
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.evaluation.elsewhere import comparisons
from pythae_bf.evaluation.multigroup import FIXED, GroupModel, Sample, ScoreTest, ScoreTests

DESIGNS = [
    *("normal", "small groups", "five groups", "skewed", "missing", "clustered"),
    *("ordinal", "binary", "counts"),
]
OPTIONS = DataOptions(annotations=["site"], test_fraction=0)
LAVAAN = """
library(lavaan); rows <- HolzingerSwineford1939
model <- paste(readLines("model.lav"), collapse = intToUtf8(10))
fit <- function(...) cfa(model, rows, group = "school", ...)
equal <- fit(group.equal = "loadings"); print(anova(fit(), equal))
table <- parTable(equal); ties <- table[table$op == "==", ]
factor <- table$lhs[match(ties$lhs, table$plabel)]
for (z in unique(factor)) print(cbind(z, lavTestScore(equal, release = which(factor == z))$test))
"""


def table(design: str, rng: np.random.Generator, shift: float) -> pd.DataFrame:
    """Three factors of five features. The groups differ in means, variances and noise."""
    parts = []
    for g in range(5 if design == "five groups" else 2):
        rows, loadings = 60 if design == "small groups" else 300, np.eye(3).repeat(5, axis=1) * 0.7
        loadings[0, 1] -= shift * (g == 1)
        draw = rng.exponential if design == "skewed" else rng.normal
        units = rows // 5 if design == "clustered" else rows
        z, noise = draw(size=(units, 3)) + 0.5 * draw(size=(units, 1)), draw(size=(units, 15))
        if design == "clustered":
            z, noise = (0.7 * (a.repeat(5, 0) + draw(size=(rows, a.shape[1]))) for a in (z, noise))
        x = (z * (1 - 0.15 * (g % 2)) + 0.6 * (g % 2)) @ loadings + noise * (0.7 + 0.1 * (g % 2))
        if design in ("ordinal", "binary"):
            steps = np.array([-1.5, -0.5, 0.5, 1.5] if design == "ordinal" else [0])
            x = (x[..., None] > steps + np.linspace(-0.8, 0.8, 15)[:, None]).sum(axis=2)
        elif design == "counts":
            x = rng.poisson(np.exp(x + np.linspace(0, 2, 15)))
        elif design == "missing":
            x[rng.random(x.shape) < 0.15] = np.nan
        part = pd.DataFrame(x).add_prefix("x").assign(site=f"site {g}")
        parts.append(part.assign(subject=[f"{g}-{i // 5}" for i in range(rows)]))
    whole = pd.concat(parts, ignore_index=True)
    return whole if design == "clustered" else whole.drop(columns="subject")


def calibrate(draws: int, seed: int) -> None:
    print("| Design | A false difference | The changed feature named | Another feature named |")
    for design in DESIGNS:
        rng = np.random.default_rng(seed)
        options = OPTIONS.model_copy(update={"group": "subject"} if design == "clustered" else {})
        given = options.model_dump(exclude_defaults=True)
        results = bf.run(table(design, rng, 0), data=given, n_factors=3, seeds=1, jobs=1).results
        counts = np.zeros(3)
        for _ in range(draws):
            found = []
            for shift in (0, 0.4):
                prepared = prepare(read(table(design, rng, shift), options), options)
                found.append(comparisons(results, prepared, options, None, False)[0][0].factors)
            named = {one.feature for z in found[1] for one in z.loadings if one.differs}
            false = any(z.verdict == "differs" for z in found[0])
            counts += [false, "x1" in named, bool(named - {"x1"})]
        print(f"| {design} | " + " | ".join(f"{n / draws:.0%}" for n in counts) + " |", flush=True)


def plain_tests(pupils: pd.DataFrame, study: bf.Study) -> dict[str, ScoreTest]:
    """The tests of the very model that lavaan is given."""
    reported = study.loadings.iloc[study.informative]
    pattern = reported.where(reported.abs() >= 0.3, 0).to_numpy().T
    samples = [
        Sample.of(own[reported.columns].to_numpy(), np.ones(len(own)), np.arange(len(own)))
        for _, own in pupils.groupby("school")
    ]
    features, factors = np.nonzero(pattern)
    free = features != np.abs(pattern).argmax(axis=0)[factors]
    slots = np.full(pattern.shape, FIXED)
    slots[features[free], factors[free]] = range(free.sum())
    parts = pattern, slots, np.eye(len(reported)), np.ones(len(pattern))
    model = GroupModel(*(np.array([part, part]) for part in parts)).fitted(samples)
    tests = ScoreTests(model, samples, features, factors)
    return {
        name: tests.test(np.flatnonzero(free & (factors == k)), np.arange(2))
        for k, name in enumerate(reported.index)
    }


def beside_lavaan() -> None:
    with tempfile.TemporaryDirectory() as folder:
        code = 'write.csv(lavaan::HolzingerSwineford1939, "pupils.csv", row.names = FALSE)'
        subprocess.run(["Rscript", "-e", code], cwd=folder, check=True)
        data = {"columns": ["x*"], "annotations": ["school"]}
        study = bf.run(Path(folder, "pupils.csv"), data=data, jobs=1)
        print(study.invariance.round(3).to_string(), flush=True)
        print("With the small loadings at 0, as in model.lav:")
        for name, test in plain_tests(pd.read_csv(Path(folder, "pupils.csv")), study).items():
            print(f"{name} score {test.chi_squared:.4f} df {test.degrees_of_freedom}", flush=True)
        study.save_for_paper(Path(folder, "paper"))
        subprocess.run(["Rscript", "-e", LAVAAN], cwd=Path(folder, "paper"), check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lavaan", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    beside_lavaan() if arguments.lavaan else calibrate(arguments.draws, arguments.seed)
