"""The benchmark on drawn tables."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.optimize import linear_sum_assignment

from pythae_bf.api import FloatArray
from pythae_bf.errors import ConfigError, TrainingError, warn
from pythae_bf.recovery import psych
from pythae_bf.recovery.designs import CountFamily
from pythae_bf.recovery.families import FAMILIES, draw, family
from pythae_bf.recovery.methods import DEFAULT_METHODS, NEED_COUNTS, NEED_R, Method, method
from pythae_bf.recovery.runner import Case, draw_numbers, run_suite
from pythae_bf.recovery.summary import markdown, summarise
from pythae_bf.stats import correlation_sizes


def run_benchmark(
    methods: Sequence[str] = DEFAULT_METHODS,
    out: str | os.PathLike[str] | None = None,
    *,
    families: Sequence[str] = tuple(FAMILIES),
    draws: int = 3,
    first_draw: int = 0,
    seeds: int | None = None,
    overrides: Iterable[str] = (),
    jobs: int | None = None,
) -> pd.DataFrame:
    """Run each method on synthetic tables, and score it against their true factors.

    Parameters
    ----------
    methods : list of str, default=DEFAULT_METHODS
        Built-in methods, names of registered models, or YAML configs. By default: default, the
        baselines that need no R, and best_possible. Those for counts run on counts alone.
    out : path, default=None
        The folder to write. Results that it holds are not computed again. With None, nothing is
        left on disk.
    families : list of str, default=all of FAMILIES
        The kinds of table to draw.
    draws : int, default=3
        Tables of each family.
    first_draw : int, default=0
        The number of the first. Tune on other draws than you report.
    seeds : int, default=None
        Seeds for each method that is a study. By default, its config's.
    overrides : iterable of str, default=()
        Texts such as ``"model.beta=0.5"``, for each method that is a study.
    jobs : int, default=None
        Worker processes. None or -1 is one for each core.

    Returns
    -------
    DataFrame
        A row for each result in `out`, as in draws.csv: with the number of factors ``found``, and
        the ``mcc``, which is the mean absolute Spearman correlation of matched factors.
    """
    numbers = draw_numbers(draws, first_draw)
    for name in families:
        family(name)
    overrides = tuple(overrides)
    chosen = [method(name, overrides, seeds) for name in dict.fromkeys(methods)]
    if any(one.label in NEED_R for one in chosen) and not psych.is_installed():
        warn(f"Skipping R's psych, which is not installed. {psych.INSTALL}")
        chosen = [one for one in chosen if one.label not in NEED_R]
    pairs = [
        (name, one)
        for name in dict.fromkeys(families)
        for one in chosen
        if one.label not in NEED_COUNTS or isinstance(family(name), CountFamily)
    ]
    if not pairs:
        raise ConfigError(
            "No method can run on these families: psych needs R, and nmf_told and "
            "normalised_varimax need the family counts. Choose other methods or families."
        )
    # Draw by draw, so that a run that is cut short has covered every family.
    cases = [
        Case(one.label, f"{name}-{number}", partial(_try, one, name, number))
        for number in numbers
        for name, one in pairs
    ]
    return run_suite("tables", chosen, [cases], _summaries, out, jobs)


def _summaries(results: pd.DataFrame) -> dict[str, Any]:
    return {"summary.csv": (summary := summarise(results)), "summary.md": markdown(summary)}


def matched_correlation(factors: FloatArray, scores: FloatArray) -> float:
    """MCC: the mean absolute Spearman correlation of each factor with a score of its own.

    Both are (rows, any). A factor that is left without a score counts as 0.
    """
    if scores.shape[1] == 0:
        return 0.0
    strengths = correlation_sizes(factors, scores, by_rank=True)
    pairs = linear_sum_assignment(strengths, maximize=True)
    return float(strengths[pairs].sum() / factors.shape[1])


def _try(one: Method, name: str, number: int, _: Path) -> dict[str, Any]:
    drawn, started, error = draw(name, number), _cpu_seconds(), None
    try:
        scores = one.scores(drawn)
    except TrainingError as failure:
        warn(f"{one.label} failed on {name} {number}, which counts as a miss. {failure}")
        scores, error = drawn.table[:, :0], str(failure)
    count = drawn.factors.shape[1]
    return {
        "family": name,
        "draw": number,
        "rows": len(drawn.table),
        "features": drawn.table.shape[1],
        "factors": count,
        "found": None if error else scores.shape[1],
        "mcc": matched_correlation(drawn.factors, scores) if count else None,
        "cpu_seconds": _cpu_seconds() - started,
        "error": error,
    }


def _cpu_seconds() -> float:
    """Of this process and of those that it waited for, such as R."""
    return sum(os.times()[:4])
