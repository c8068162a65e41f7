"""The classical statistics of a default study, beside those of R's psych.

    python benchmarks/classical.py TABLE.csv [--out RUN]

It needs R with psych and GPArotation. psych is told the study's number of factors and scales.
"""

import argparse
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import pythae_bf as bf
from pythae_bf.results.frames import feature_frame

SCRIPT = """
suppressMessages(library(psych))
x <- read.csv("table.csv")
keys <- as.matrix(read.csv("keys.csv"))
r <- cor(x, use = "pairwise")
fit <- fa(r, ncol(keys), rotate = "oblimin")
pattern <- unclass(fit$loadings); phi <- if (ncol(keys) > 1) fit$Phi else diag(1)
left <- (r - pattern %*% phi %*% t(pattern))[upper.tri(r)]
scale <- function(key) omega(r[key != 0, key != 0], 1, plot = FALSE)$omega.tot
found <- list(
  kmo = KMO(r)$MSA, chi_squared = cortest.bartlett(r, nrow(x))$chisq,
  communality = fit$communality, omega = apply(keys, 2, scale), determinacy = sqrt(fit$R2),
  rms = sqrt(mean(left^2)), largest_residual = max(abs(left)), pattern = pattern, phi = phi)
lists <- sapply(found, function(values) paste(signif(values, 7), collapse = ","))
writeLines(paste0("{", paste0('"', names(found), '":[', lists, "]", collapse = ","), "}"), "psych")
"""


def ours(study):
    found, factors = study.results.psychometrics, study.factors.iloc[study.informative]
    pairs = np.triu_indices(len(factors), 1)
    return {
        "kmo": found.adequacy.kmo,
        "chi_squared": found.adequacy.chi_squared,
        "communality": found.communalities,
        "omega": factors["omega"],
        "determinacy": factors["determinacy"],
        "rms": found.fit.rms,
        "largest_residual": abs(found.fit.largest[0].value),
        "pattern": study.loadings_table(0, "factor").loc[study.features, factors.index],
        "phi": study.results.intervals.correlations[pairs],
    }


def psych(study, table):
    """What psych gives, with its factors in the study's order and signs."""
    names, features = study.factors.index[study.informative], feature_frame(study.results)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table[study.features].to_csv(folder / "table.csv", index=False)
        keys = pd.DataFrame({name: features["factor"] == name for name in names})
        keys.astype(int).to_csv(folder / "keys.csv", index=False)
        (folder / "check.R").write_text(SCRIPT)
        subprocess.run(["Rscript", "check.R"], cwd=folder, check=True, capture_output=True)
        found = {k: np.array(v) for k, v in json.loads((folder / "psych").read_text()).items()}
    pattern, phi = (found[key].reshape(len(names), -1).T for key in ("pattern", "phi"))
    products = study.loadings.loc[names].to_numpy() @ pattern
    order = linear_sum_assignment(-np.abs(products))[1]
    signs = np.sign(products[range(len(names)), order])
    phi = phi[np.ix_(order, order)] * np.outer(signs, signs)
    return found | {
        "pattern": pattern[:, order] * signs,
        "phi": phi[np.triu_indices(len(names), 1)],
        "determinacy": found["determinacy"][order],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--out")
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.table)
    study = bf.run(
        table, arguments.out, jobs=1, data={"types": {"*": "continuous"}, "transform": False}
    )
    theirs = psych(study, table)
    for key, values in ours(study).items():
        own, other = np.ravel(values), np.ravel(theirs[key])
        gaps = np.abs(own - other)
        print(f"{key}: differs by {gaps.mean():.4f} on average and {gaps.max():.4f} at most")
        print(f"  ours  {own[:5].round(4)}\n  psych {other[:5].round(4)}")
