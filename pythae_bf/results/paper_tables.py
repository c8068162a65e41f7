"""The loadings as a paper prints them, in a DataFrame, in LaTeX and in a workbook."""

import io
import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from pythae_bf._utils.latex import document_part, row, table_parts, wrappable
from pythae_bf._utils.messages import suggest
from pythae_bf.errors import UserError, import_extra
from pythae_bf.results.format import Results
from pythae_bf.results.frames import factor_frame, feature_frame

Per = Literal["scores", "factor"] | None
"""None stands for the scale of the study's own loadings."""
COMMUNALITY, LABEL, NOTE = "h²", "Label", "Note"

_WIDEST_COLUMN = 70


def loadings_table(results: Results, threshold: float, per: Per) -> pd.DataFrame:
    """Features down, under the factor of their largest loading and by its size. NaN is blank."""
    _check(results, threshold, per)
    shown = results.informative
    loadings = results.loadings[shown].T
    if per not in (None, results.loadings_per):
        spreads = np.array([results.latents[k].score_sd for k in shown])
        loadings = loadings / spreads if per == "factor" else loadings * spreads
    features, sizes = feature_frame(results), np.abs(loadings)
    largest = sizes.max(axis=1)
    group = np.where(largest < threshold, len(shown), sizes.argmax(axis=1))
    if results.psychometrics is not None:
        leads = np.array(results.psychometrics.leads)
        group = np.where(leads >= 0, np.searchsorted(shown, leads), group)
    kept = (sizes >= threshold) | (np.arange(len(shown)) == group[:, None])

    names = [results.names[k] for k in shown]
    parts = [pd.DataFrame(np.where(kept, loadings, np.nan), features.index, names)]
    if labels := results.data.feature_labels:
        parts.insert(0, pd.Series(labels, name=LABEL).reindex(features.index, fill_value=""))
    if results.psychometrics is not None:
        if results.psychometrics.communalities is not None:
            parts.append(features["communality"].rename(COMMUNALITY))
        marks = zip(features["reverse_keyed"], features["cross_loading"], strict=True)
        notes = [", ".join(["R"] * reverse + ["C"] * cross) for reverse, cross in marks]
        parts.append(pd.Series(notes, features.index, name=NOTE))
    return pd.concat(parts, axis=1).iloc[np.lexsort((-largest, group))]


def table_note(results: Results, threshold: float, per: Per) -> str:
    """What stands under the table."""
    unit = "the factor" if (per or results.loadings_per) == "factor" else "the factor's scores"
    feature = (
        "feature"
        if results.settings["data"].get("standardize") is False and results.loadings_per == "scores"
        else "standardised feature"
    )
    note = f"Loadings are the change in the {feature} per standard deviation of {unit}."
    if results.loadings_per == "factor" and {"binary", "ordinal"} & {*results.data.types.values()}:
        note += " An item's loadings are those of its underlying normal variable."
    if threshold:
        note += (
            f" Loadings below {threshold:g} are blank, unless the feature belongs to that factor."
        )
    if results.psychometrics is not None:
        note += " R: reverse-keyed. C: loads on several factors."
        note += f" {COMMUNALITY}: communality." * (results.psychometrics.communalities is not None)
    return note


def latex(results: Results, threshold: float, per: Per) -> str:
    """A longtable, or several if the factors are many. They need booktabs and longtable."""
    table, labels = loadings_table(results, threshold, per), results.data.feature_labels
    table, factors = (
        table.iloc[:, int(bool(labels)) :],
        factor_frame(results).iloc[results.informative],
    )
    names = [
        wrappable(name) + (f": {wrappable(labels[name])}" if labels.get(name) else "")
        for name in table.index
    ]
    body = [*zip(names, table.to_numpy(object), strict=True)]
    totals = [
        (title, [*factors[key], *[""] * table.shape[1]])
        for title, key in [(r"$\omega$", "omega"), ("Determinacy", "determinacy")]
        if factors[key].notna().any()
    ]

    def lines(rows: Any, part: list[int]) -> list[str]:
        return [row(name, [_latex_cell(cells[j]) for j in part]) for name, cells in rows]

    headings, note = [*table.columns], table_note(results, threshold, per)
    if len([*table_parts(headings)]) > 1:  # The names are too wide, so the caption gives them.
        numbers = {results.names[k]: f"z{k + 1}" for k in results.informative}
        headings[: len(numbers)] = numbers.values()
        note += "".join(f" {z}: {name}." for name, z in numbers.items() if name != z)
    caption = _latex_cell(f"Factor loadings. {note}")
    text = [r"% Needs \usepackage{booktabs, longtable}"]
    for columns, part in table_parts(headings):
        heading = [r"\toprule", *lines([("Feature", headings)], part), r"\midrule"]
        text += [
            rf"\begin{{longtable}}{{{columns}}}",
            rf"\caption{{{'Factor loadings, continued.' if part[0] else caption}}} \\",
            *(*heading, r"\endfirsthead", *heading, r"\endhead"),
            *lines(body, part),
            *[r"\midrule"] * bool(totals),
            *lines(totals, part),
            *(r"\bottomrule", r"\end{longtable}"),
        ]
    return document_part(text)


def _latex_cell(cell: str | float) -> str:
    if isinstance(cell, str):
        return wrappable(cell).replace(COMMUNALITY, "$h^2$")
    return "" if math.isnan(cell) else f"${cell:z.2f}$"


def workbook(sheets: Mapping[str, tuple[pd.DataFrame, str]]) -> bytes:
    """An Excel file with a sheet for each table, and its note below. Text is never a formula."""
    openpyxl = import_extra("openpyxl", "formats", "Writing an Excel file")
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, (table, note) in sheets.items():
        sheet = book.create_sheet(title)
        flat = table if table.index.name is None else table.reset_index(allow_duplicates=True)
        rows = [[*flat.columns], *flat.astype(object).to_numpy().tolist()]
        for i, cells in enumerate([*rows, [], [note]], 1):
            for j, value in enumerate(cells, 1):
                if isinstance(value, str) and value:
                    words = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(" ", value)
                    sheet.cell(i, j, words).data_type = "s"
                elif not isinstance(value, str) and pd.notna(value):
                    sheet.cell(i, j, value).number_format = "0.00" if type(value) is float else "0"
        for cell, column in zip(sheet[1], zip(*rows, strict=True), strict=True):
            cell.font = openpyxl.styles.Font(bold=True)
            longest = max(len(value) if isinstance(value, str) else 6 for value in column)
            sheet.column_dimensions[cell.column_letter].width = min(longest + 2, _WIDEST_COLUMN)
        sheet.freeze_panes = "B2"
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def require_factors_of_a_table(results: Results, purpose: str) -> None:
    if results.data.kind != "table":
        raise UserError(f"{purpose} can be made only for a table, and this study is of images.")
    if not results.informative:
        raise UserError(f"{purpose} needs a factor, and this study found none.")


def _check(results: Results, threshold: float, per: Per) -> None:
    require_factors_of_a_table(results, "A table of loadings")
    if not threshold >= 0:
        raise UserError(f"threshold: expected 0 or more, found {threshold}.")
    if per not in (None, "scores", "factor"):
        raise UserError(f"per: there is no {per!r}. {suggest(str(per), ['scores', 'factor'])}")
    if per not in (None, results.loadings_per) and not results.model.can("calibrated"):
        raise UserError(
            f"per: the factors of {results.model.name} have no scale of their own, so loadings can "
            "be given only per standard deviation of the scores. Leave this option out."
        )
