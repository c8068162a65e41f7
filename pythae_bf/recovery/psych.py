"""Exploratory factor analysis by R's psych package, as its manual sets it up."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.errors import TrainingError

INSTALL = 'Install R, and in it run install.packages(c("psych", "GPArotation")).'

_SCRIPT = """
suppressMessages(library(psych))
options(mc.cores = 1)
set.seed(0)
given <- commandArgs(TRUE)
x <- read.csv("table.csv", header = FALSE, na.strings = "nan")
# psych refuses a pair of items that no one answered together.
if (any(crossprod(!is.na(x)) == 0))
  x[] <- lapply(x, function(v) replace(v, is.na(v), median(v, na.rm = TRUE)))
count <- as.integer(given[1])
if (count < 0) count <- fa.parallel(x, fa = "fa", plot = FALSE)$nfact
if (count > 0) {
  types <- given[-1]
  of <- function(type) if (type %in% types) which(types == type)
  latent <- function(correct) {
    if (!"continuous" %in% types) polychoric(x, correct = correct, max.cat = 20)$rho
    else mixedCor(x, of("continuous"), of("ordinal"), of("binary"), correct = correct)$rho
  }
  # The correction for continuity can fail on rare answers, for which psych advises correct = 0.
  r <- if (all(types == "continuous")) cor(x, use = "pairwise")
    else tryCatch(latent(0.5), error = function(e) latent(0))
  fit <- fa(r, count, n.obs = nrow(x), fm = "minres", rotate = "oblimin")
  # Its own weights invert r, which polychoric correlations leave nearly singular.
  pattern <- unclass(fit$loadings)
  structure <- if (count > 1) pattern %*% fit$Phi else pattern
  implied <- structure %*% t(pattern) + diag(pmax(fit$uniquenesses, 0.005))
  write.table(cbind(pattern, solve(implied, structure)), "fit.txt",
              row.names = FALSE, col.names = FALSE)
}
"""


def is_installed() -> bool:
    """Whether there is an R with psych and GPArotation."""
    load = ["Rscript", "-e", "library(psych); library(GPArotation)"]
    return bool(shutil.which("Rscript")) and not subprocess.call(
        load, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def factor_analysis(
    table: FloatArray, types: Sequence[str], count: int | None
) -> tuple[FloatArray, FloatArray]:
    """Oblimin loadings and regression weights, both (features, factors).

    Binary and ordinal columns get polychoric correlations. With no count, fa.parallel gives it.
    """
    kinds = [kind if kind in ("binary", "ordinal") else "continuous" for kind in types]
    with TemporaryDirectory(prefix="pythae-bf-") as scratch:
        folder = Path(scratch)
        np.savetxt(folder / "table.csv", table, "%.10g", ",")
        (folder / "fit.R").write_text(_SCRIPT, encoding="utf-8")
        command = ["Rscript", "fit.R", str(-1 if count is None else count), *kinds]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if done.returncode:
            message = done.stderr.decode(errors="replace").strip()
            raise TrainingError(f"R's psych stopped: {message[-300:]}")
        fit = folder / "fit.txt"
        both = np.loadtxt(fit, ndmin=2) if fit.is_file() else np.empty((table.shape[1], 0))
    loadings, weights = np.hsplit(both, 2)
    return loadings, weights
