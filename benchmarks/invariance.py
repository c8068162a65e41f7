"""How often the comparison of loadings between groups is right, and what lavaan gives.

python benchmarks/invariance.py [DESIGN ...] [--second-sample] [--draws 100] [--seed 0]
python benchmarks/invariance.py [DESIGN ...] --cells simulated   # or an h5ad file
python benchmarks/invariance.py --lavaan     # needs Rscript, with lavaan
"""

import argparse
import subprocess
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import pythae_bf as bf
from pythae_bf.data import DataOptions, prepare, prepare_like, read
from pythae_bf.evaluation.elsewhere import FirstRun, comparisons
from pythae_bf.evaluation.invariance import between_cells
from pythae_bf.evaluation.multigroup import FIXED, GroupModel, Sample, ScoreTest, ScoreTests
from pythae_bf.evaluation.samples import Baseline
from pythae_bf.results.format import FactorInvariance, Results

CURVES = {
    "floor": lambda z: 1.2 * z.clip(0),
    "ceiling": lambda z: 1.5 * np.tanh(z + 1),
    "exponential": lambda z: np.exp(z / 2),
}
CHANGED = {"falls": 1, "joins": 7}
"""The feature whose loading on the first factor goes from 0.7 to 0.3, or from 0 to 0.4."""
DESIGNS = [
    *("normal", "small groups", "five groups", "skewed", "missing", "clustered"),
    *("ordinal", "binary", "counts", "rare counts", "far apart", *CURVES),
]
SPLITS = ["halves", "five groups", "depth", "mix", "levels", "all three", "shuffled gene"]
OPTIONS = {"annotations": ["site"], "test_fraction": 0}
FURTHER = {
    "clustered": {"group": "subject"},
    "counts": {"keep_codes": True},
    "rare counts": {"types": {"x*": "count"}},
}
LAVAAN = """
library(lavaan); rows <- HolzingerSwineford1939
model <- paste(readLines("model.lav"), collapse = intToUtf8(10))
fit <- function(...) cfa(model, rows, group = "school", ...)
equal <- fit(group.equal = "loadings"); print(anova(fit(), equal))
table <- parTable(equal); ties <- table[table$op == "==", ]
factor <- table$lhs[match(ties$lhs, table$plabel)]
for (z in unique(factor)) print(cbind(z, lavTestScore(equal, release = which(factor == z))$test))
"""


def table(design: str, rng: np.random.Generator, change: str | None = None) -> pd.DataFrame:
    """Three factors of five features. The groups differ in means, variances and noise."""
    parts, is_apart = [], design in ("far apart", *CURVES)
    for g in range(5 if design == "five groups" else 2):
        rows, loadings = 60 if design == "small groups" else 300, np.eye(3).repeat(5, axis=1) * 0.7
        if change and g == 1:
            loadings[0, CHANGED[change]] += 0.4 if change == "joins" else -0.4
        draw = rng.exponential if design == "skewed" else rng.normal
        units = rows // 5 if design == "clustered" else rows
        z, noise = draw(size=(units, 3)) + 0.5 * draw(size=(units, 1)), draw(size=(units, 15))
        if design == "clustered":
            z, noise = (0.7 * (a.repeat(5, 0) + draw(size=(rows, a.shape[1]))) for a in (z, noise))
        z = z * (1 - 0.15 * (g % 2)) + 0.6 * (g % 2)
        z[:, 0] += is_apart * (1.4 * g - 1)
        x = z @ loadings
        if design in CURVES:
            x[:, 3] = CURVES[design](z[:, 0])
        x += noise * (0.7 + 0.1 * (g % 2))
        if design in ("ordinal", "binary"):
            steps = np.array([-1.5, -0.5, 0.5, 1.5] if design == "ordinal" else [0])
            x = (x[..., None] > steps + np.linspace(-0.8, 0.8, 15)[:, None]).sum(axis=2)
        elif design == "counts":
            x = rng.poisson(np.exp(x + np.linspace(0, 2, 15)))
        elif design == "rare counts":
            x = rng.poisson(np.exp(x + np.linspace(-2, 0, 15) + 0.5 * g))
        elif design == "missing":
            x[rng.random(x.shape) < 0.15] = np.nan
        part = pd.DataFrame(x).add_prefix("x").assign(site=f"site {g}")
        parts.append(part.assign(subject=[f"{g}-{i // 5}" for i in range(rows)]))
    whole = pd.concat(parts, ignore_index=True)
    return whole if design == "clustered" else whole.drop(columns="subject")


def compared(
    results: Results, rows: pd.DataFrame, options: DataOptions, as_samples: bool
) -> list[FactorInvariance]:
    """The sites as groups, or the second site as a second sample beside a summary of the first."""
    if not as_samples:
        prepared = prepare(read(rows, options), options)
        return comparisons(results, prepared, options, None, False)[0][0].factors
    options = options.model_copy(update={"annotations": []})
    first, second = (rows[rows["site"] == f"site {g}"].drop(columns="site") for g in (0, 1))
    prepared = prepare(read(first, options), options)
    run = FirstRun(
        Baseline.stored_in(comparisons(results, prepared, options, None, True)[1]), False
    )
    prepared = prepare_like(second, prepared.schema, options)
    return comparisons(results, prepared, options, run, False)[0][0].factors


def calibrate(designs: list[str], draws: int, seed: int, as_samples: bool) -> None:
    print("| Design | `differs` | `unclear` | Falls | Joins | Another feature named |")
    for design in designs:
        rng = np.random.default_rng(seed)
        given = OPTIONS | FURTHER.get(design, {})
        options = DataOptions(**given)
        results = bf.run(table(design, rng), data=given, n_factors=3, seeds=1, jobs=1).results
        outcomes = []
        for _ in range(draws):
            verdicts = [
                z.verdict for z in compared(results, table(design, rng), options, as_samples)
            ]
            found, others = [], []
            for change, j in CHANGED.items():
                factors = compared(results, table(design, rng, change), options, as_samples)
                named = {one.feature for z in factors for one in z.loadings if one.differs}
                found.append(f"x{j}" in named)
                others.append(bool(named - {f"x{j}"}))
            outcomes.append(["differs" in verdicts, "unclear" in verdicts, *found, np.mean(others)])
        print_row(design, outcomes)


def print_row(design: str, outcomes: list) -> None:
    shares = " | ".join(f"{share:.0%}" for share in np.mean(outcomes, axis=0))
    print(f"| {design} | {shares} |", flush=True)


def made_up_cells() -> tuple[pd.DataFrame, np.ndarray]:
    """Counts of 300 genes in 2,000 cells with five skewed programs, and each cell's kind."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(4, 2000, p=[0.4, 0.3, 0.2, 0.1])
    scores = np.column_stack([kinds[:, None] == [1, 2, 3], rng.exponential(0.4, (2000, 2))])
    loadings = np.eye(5, 15).repeat(20, axis=1) * rng.uniform(1, 2.5, 300)
    logs = (scores + 0.15 * rng.normal(size=scores.shape)) @ loadings + rng.normal(-1, 1, 300)
    rates = np.exp(logs + 0.4 * rng.normal(size=(2000, 1))) * rng.gamma(5, 0.2, logs.shape)
    return pd.DataFrame(rng.poisson(rates)).add_prefix("g"), kinds


def split_cells(path: str, designs: list[str], draws: int, seed: int) -> None:
    """Deal the cells into groups, and then make the second group differ in one way."""
    if path == "simulated":
        counts, kinds = made_up_cells()
    else:
        cells = anndata.read_h5ad(path)
        counts, kinds = cells.to_df().astype(int), cells.obs["label"].to_numpy()
    results = bf.run(counts, data={"depth": True}, seeds=1, jobs=1).results
    options, counts = DataOptions(depth=True), counts[results.features]
    rows = prepare(read(counts, options), options).rows
    as_given = {"center": (0,), "scale": (1,), "logged": (False,)}
    columns = replace(rows.columns, **{k: one * counts.shape[1] for k, one in as_given.items()})
    commonest = kinds == pd.Series(kinds).mode()[0]
    print("| Design | `differs` | `unclear` | Programs compared | The shuffled gene named |")
    for design in designs:
        rng, outcomes = np.random.default_rng(seed), []
        for _ in range(draws):
            chance = np.where(commonest, 0.75, 0.35) if design in ("mix", "all three") else 0.5
            group, values, gene = (rng.random(len(counts)) < chance) * 1, counts.to_numpy(), None
            if design == "five groups":
                group = rng.integers(5, size=len(counts))
            kept = np.full(counts.shape[1], 0.5 if design in ("depth", "all three") else 1)
            if design in ("levels", "all three"):
                kept = kept * rng.uniform(0.4, 1, len(kept))
            values, own = values.copy(), values[group == 1]
            own[own > 0] = rng.binomial(own[own > 0], kept[own.nonzero()[1]])
            if design == "shuffled gene":
                gene = np.abs(results.loadings[rng.choice(results.informative[:10])]).argmax()
                own[:, gene] = rng.permutation(own[:, gene])
            values[group == 1] = own
            changed = replace(rows, x=values.astype(np.float32), columns=columns)
            found = between_cells(results, changed, "group", pd.Categorical(group))
            verdicts = [z.verdict for z in found.factors]
            named = {one.feature for z in found.factors for one in z.loadings if one.differs}
            is_named = gene is not None and results.features[gene] in named
            tested = sum(z.p_value is not None for z in found.factors) / len(results.informative)
            outcomes.append(["differs" in verdicts, "unclear" in verdicts, tested, is_named])
        print_row(design, outcomes)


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
    parser.add_argument("designs", nargs="*")
    parser.add_argument("--cells", help="'simulated', or an h5ad file with a column 'label'")
    parser.add_argument("--second-sample", action="store_true")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lavaan", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.lavaan:
        beside_lavaan()
    elif arguments.cells:
        split_cells(arguments.cells, arguments.designs or SPLITS, arguments.draws, arguments.seed)
    else:
        calibrate(
            arguments.designs or DESIGNS, arguments.draws, arguments.seed, arguments.second_sample
        )
