"""A comparison as tables: a row for each cell, a row for each seed, and LaTeX for a paper."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from pythae_bf._utils.latex import document_part, escaped
from pythae_bf.results.comparison import ComparedModel, Comparison, RankCorrelation

_FEWEST_RANKED = 3


def cell_table(comparison: Comparison) -> pd.DataFrame:
    """What comparison.csv holds."""
    rows = {
        model.label: _identity(comparison, model)
        | {"k_max": model.k_max, "informative": model.n_informative}
        | {name: measure.value for name, measure in model.measures.items()}
        | {f"{name}.sd": m.sd for name, m in model.measures.items() if m.by_seed}
        | {
            f"{n}.mean": m.mean
            for n, m in model.measures.items()
            if n.startswith(("lssi.", "lssi_info."))
        }
        for model in comparison.models
    }
    index = pd.Index(list(rows), name="cell" if comparison.sweep else "model")
    return pd.DataFrame(list(rows.values()), index)


def seed_table(comparison: Comparison) -> pd.DataFrame:
    """What comparison_seeds.csv holds."""
    return pd.DataFrame(
        {"cell" if comparison.sweep else "model": model.label}
        | _identity(comparison, model)
        | {"seed": seed}
        | _scores_of(model, place)
        for model in comparison.models
        for place, seed in enumerate(model.seeds)
    )


def rank_correlations(models: Sequence[ComparedModel]) -> list[RankCorrelation]:
    """Spearman's correlation of each two scores, within each group of comparable rows."""
    found = []
    for group in dict.fromkeys(model.group for model in models):
        own = [model for model in models if model.group == group]
        frames: dict[Any, pd.DataFrame] = {
            "cells": pd.DataFrame({k: m.mean for k, m in model.measures.items()} for model in own),
            "seeds": pd.DataFrame(
                _scores_of(m, place) for m in own for place in range(len(m.seeds))
            ),
        }
        for over, frame in frames.items():
            matrix, known = frame.corr("spearman", _FEWEST_RANKED), frame.notna()
            found += [
                RankCorrelation(
                    group=group,
                    over=over,
                    first=first,
                    second=second,
                    spearman=matrix.at[first, second],
                    n=int((known[first] & known[second]).sum()),
                )
                for first, second in combinations(frame, 2)
                if pd.notna(matrix.at[first, second])
            ]
    return found


def latex_table(comparison: Comparison, titles: dict[str, str]) -> str:
    """What comparison.tex holds. `titles` are those of the measures to show, by their names."""
    names = ["Model", *comparison.sweep]
    lines = [[escaped(title) for title in [*names, *titles.values()]]]
    for model in comparison.models:
        cells = [
            model.variant or model.model,
            *(model.setting.get(k, "--") for k in comparison.sweep),
        ]
        lines.append([escaped(cell) for cell in cells] + [_spread(model, key) for key in titles])
    header, *rows = [" & ".join(line) + r" \\" for line in lines]
    return document_part(
        [
            r"% Mean and standard deviation of each seed's own score. Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{{'l' * len(names)}{'r' * len(titles)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"),
        ]
    )


def _identity(comparison: Comparison, model: ComparedModel) -> dict[str, Any]:
    """The columns that say which cell of a sweep a row is."""
    if not comparison.sweep:
        return {}
    # These two keys of a config are also names of other columns.
    return {"model": model.variant or model.model} | {
        f"sweep.{key}" if key in ("model", "informative") else key: model.setting.get(key)
        for key in comparison.sweep
    }


def _scores_of(model: ComparedModel, place: int) -> dict[str, float]:
    return {name: m.by_seed[place] for name, m in model.measures.items() if m.by_seed}


def _spread(model: ComparedModel, key: str) -> str:
    measure = model.measures.get(key)
    if measure is None:
        return "--"
    return f"${measure.mean:z.3f}" + (rf" \pm {measure.sd:.3f}$" if measure.sd else "$")
