"""Measuring the promise of a verdict: how often "solid" is said of no factor, and of a true one."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf.errors import ConfigError
from pythae_bf.recovery.methods import Method, method, study_of
from pythae_bf.recovery.null_designs import DESIGNS, draw_design
from pythae_bf.recovery.runner import Case, draw_numbers, run_suite
from pythae_bf.recovery.summary import as_markdown

_NULLS_PER_SIGNAL = 3


def run_calibration(
    methods: Sequence[str] = ("default",),
    out: str | os.PathLike[str] | None = None,
    *,
    families: Sequence[str] = tuple(DESIGNS),
    draws: int = 12,
    first_draw: int = 0,
    seeds: int | None = None,
    overrides: Iterable[str] = (),
    jobs: int | None = None,
) -> pd.DataFrame:
    """Run studies on tables without a factor, and on the same designs with some, and count.

    Parameters
    ----------
    methods : list of str, default=("default",)
        Studies: built-in ones, names of registered models, or YAML configs.
    out : path, default=None
        The folder to write. Results that it holds are not computed again.
    families : list of str, default=all of DESIGNS
        The designs to draw.
    draws : int, default=12
        Tables without a factor, of each design. A third as many have factors.
    first_draw : int, default=0
        The number of the first. Tune on other draws than you report.
    seeds, overrides, jobs : optional
        As in `run_benchmark`.

    Returns
    -------
    DataFrame
        A row for each table, as in draws.csv: its true ``factors``, how many of them came out solid
        (``true_solid``), and how many others were informative (``false``) or ``false_solid``.
    """
    numbers = draw_numbers(draws, first_draw)
    for name in families:
        draw_design(name, 0, with_factors=False)
    chosen = [method(name, tuple(overrides), seeds) for name in dict.fromkeys(methods)]
    if baselines := [one.label for one in chosen if one.config is None]:
        raise ConfigError(f"{baselines[0]} gives no verdicts. Calibrate a model, or the default.")
    cases = [
        Case(one.label, f"{name}{'+' * real}-{number}", partial(_try, one, name, number, real))
        for number in numbers
        for real in ([False, True] if number % _NULLS_PER_SIGNAL == 0 else [False])
        for name in dict.fromkeys(families)
        for one in chosen
    ]
    return run_suite(
        "calibration",
        chosen,
        [cases],
        lambda found: {"summary.md": calibration_markdown(found)},
        out,
        jobs,
    )


def calibration_markdown(results: pd.DataFrame) -> str:
    """For each method, a table with a row for each design and one for all."""

    def counts(own: pd.DataFrame) -> list[str]:
        null, real = own[own["factors"] == 0], own[own["factors"] > 0]
        cells = [len(null), (null["false_solid"] > 0).sum(), (null["false"] > 0).sum()]
        true = f"{real['true_solid'].sum()} of {real['factors'].sum()}"
        return [*map(str, cells), true, str(real["false_solid"].sum())]

    head = ["Design", "Null tables", "With a solid factor", "With any factor"]
    head += ["True factors solid", "False solid beside them"]
    tables = []
    for label, own in results.groupby("method"):
        designs = [name for name in DESIGNS if (own["design"] == name).any()]
        rows = [[name, *counts(own[own["design"] == name])] for name in designs]
        tables.append(f"{label}\n\n{as_markdown([head, *rows, ['all', *counts(own)]])}")
    return "\n".join(tables)


def _try(one: Method, name: str, number: int, with_factors: bool, _: Path) -> dict[str, Any]:
    table, blocks = draw_design(name, number, with_factors)
    assert one.config is not None
    study = study_of(one.config, table)
    solid = (study.factors["verdict"] == "solid").to_numpy()
    free, true_solid, false = dict(enumerate(blocks)), 0, []
    for k in sorted(study.informative, key=lambda k: not solid[k]):
        # A latent is a true factor if most of the features that lead it are that factor's.
        ranked = study.loadings.iloc[k].abs().sort_values(ascending=False).index
        ranked = ranked[ranked.str.fullmatch(r"v\d+")]
        found = [b for b, own in free.items() if np.isin(ranked[: len(own)], own).mean() > 0.5]
        if found:
            del free[found[0]]
            true_solid += bool(solid[k])
        else:
            false.append(k)
    return {
        "design": name,
        "draw": number,
        "rows": len(table),
        "features": len(study.results.features),
        "dependence": study.results.null_test and study.results.null_test.dependence,
        "factors": len(blocks),
        "true_solid": true_solid,
        "false": len(false),
        "false_solid": int(solid[false].sum()),
    }
