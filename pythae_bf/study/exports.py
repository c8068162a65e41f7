"""The files that go to a paper, or to an enrichment tool."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.files import escape_cell, file_stems
from pythae_bf._utils.messages import suggest
from pythae_bf.errors import UserError
from pythae_bf.results import paper_tables
from pythae_bf.results.format import Results
from pythae_bf.results.frames import study_frames
from pythae_bf.results.lavaan import lavaan_syntax

_FORMATS = ("pdf", "svg", "png")
_FACTOR_COLUMNS = ["verdict", "explained", "omega", "determinacy"]
_SHEETS = {
    "loading_intervals": "95% intervals of the loadings, on the scale of loadings.csv.",
    "correlation_intervals": "95% intervals of the correlations between the factors themselves.",
    "annotation_groups": "Mean scores, in standard deviations from the mean of all rows.",
    "invariance": "Score tests of equal loadings. The p-values are robust, and not corrected.",
    "invariance_loadings": "Standardised loadings in each group.",
}


def table_files(results: Results, threshold: float, per: paper_tables.Per) -> dict[str, Any]:
    """The loadings in LaTeX and for lavaan, and a workbook of all tables. Images have none."""
    if results.data.kind != "table" or not results.informative:
        return {}
    frames, note = study_frames(results), paper_tables.table_note(results, threshold, per)
    factors = frames["factors"].iloc[results.informative][_FACTOR_COLUMNS]
    sheets = {
        "Loadings": (paper_tables.loadings_table(results, threshold, per), note),
        "Factors": (factors.dropna(axis=1, how="all"), results.no_intervals or ""),
        **{
            name.replace("_", " ").capitalize(): (frames[name], about)
            for name, about in _SHEETS.items()
            if name in frames and len(frames[name])
        },
    }
    return {
        "loadings.xlsx": paper_tables.workbook(sheets),
        "loadings.tex": paper_tables.latex(results, threshold, per),
        **({"model.lav": syntax} if (syntax := lavaan_syntax(results)) else {}),
    }


def figure_files(figures: Mapping[str, Any], kind: str) -> dict[str, bytes]:
    from pythae_bf.report.canvas import saved  # Opening a study does not need matplotlib.

    if kind not in _FORMATS:
        raise UserError(f"There is no figure format {kind!r}. {suggest(str(kind), _FORMATS)}")
    return {f"figures/{name}.{kind}": saved(figure, kind) for name, figure in figures.items()}


def ranked(results: Results, k: int) -> pd.Series:
    order = np.argsort(-results.loadings[k], kind="stable")
    features = pd.Index(results.features, name="feature")
    return pd.Series(results.loadings[k], features, name=results.names[k]).iloc[order]


def ranking_files(results: Results) -> dict[str, str]:
    """For each factor, GSEA's preranked format: a name, a tab and a number on each line."""
    paper_tables.require_factors_of_a_table(results, "A ranking")
    stems = file_stems(results.names[k] for k in results.informative)
    return {
        f"{stem if stem[0] != '-' else f'z{k + 1}'}.rnk": "".join(
            f"{escape_cell(' '.join(str(name).split()))}\t{value:.6g}\n"
            for name, value in ranked(results, k).items()
        )
        for stem, k in zip(stems, results.informative, strict=True)
    }
