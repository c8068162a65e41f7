"""Converting what earlier releases stored. No other module knows an older format."""

import base64
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from pythae_bf._utils.files import file_stems, files_in, move
from pythae_bf._utils.versioned import read_json
from pythae_bf.errors import FolderError

Stored = dict[str, Any]

_FILES = {
    "compare": "comparison.csv comparison_seeds.csv differences.csv rank_correlations.csv "
    "comparison.tex comparison.json report.html",
    "tune": "trials.csv best.yaml",
    "run": "results.json report.html views.npz seed_matrices.npz latents.csv latents_sd.csv "
    "factors.csv loadings.csv loadings_sd.csv correlations.csv features.csv",
}
# The part of each message of version 2 that points to single rows, or quotes them.
_ABOUT_ROWS = re.compile(
    r"(?<=will count as missing): .*|(?<= the table), starting at .*"
    r"|(?<=as a second row of headings): .*|(?<=This annotation was read as labels): .*"
    r"|: (cells such as|the comma in|the row ['\"]|the model has not seen|of colour files with"
    r"|of animations,) .*|(?<=TIFF, WebP and PPM): .*|\. This order is a guess.*",
    re.DOTALL,
)
# By evaluator and title, the tables that change sign with a latent and did not say so.
_SIGNED_TABLES = {("dbsr_ls", "D"), ("dbsr_ls", "B"), ("dbsr_additive", "linear")}


def current_results(stored: Stored) -> Stored:
    """The content of a results.json of any version, as the present version has it."""
    if stored["format_version"] >= 3:
        return stored
    for result in stored["evaluators"].values():
        for title, table in result.get("tables", {}).items():
            if "signed" not in table:
                _add_signs(table, result["evaluator"], title, stored["latents"])
    _split_steps(stored["data"])
    notices = [*map(_notice, stored.pop("warnings", ()))]
    return stored | {"format_version": 3, "notices": notices}


def current_comparison(stored: Stored) -> Stored:
    """The content of a comparison.json of any version, as the present version has it."""
    if stored["format_version"] >= 2:
        return stored
    for data in [stored["data"], *stored.get("datasets", ())]:
        _split_steps(data)
    notices = [*map(_notice, stored.pop("warnings", ()))]
    return stored | {"format_version": 2, "notices": notices}


def current_manifest(stored: Stored, folder: Path) -> Stored:
    """The content of a run.json of any version. Version 1 does not list the result files."""
    if stored["format_version"] >= 2:
        return stored
    return stored | {"format_version": 2, "files": _result_files(folder, stored["job"])}


def _result_files(folder: Path, job: str) -> list[str]:
    names = _FILES.get(job, _FILES["run"]).split() + ["schema.json"] * (job == "evaluate")
    if not (folder / ("comparison.json" if job == "compare" else names[0])).is_file():
        return []
    with suppress(FolderError):  # Damaged results are one reason to write them anew.
        names += read_json(folder / "results.json", FolderError, parse=_optional_tables)
    page = (folder / "report.html").read_bytes() if (folder / "report.html").is_file() else b""
    for png in folder.glob("figures/*.png"):
        if base64.b64encode(png.read_bytes()) in page:
            names += [f"figures/{png.name}", *[f"figures/{png.stem}.pdf"] * (job == "compare")]
    return names


def finish_incoming(folder: Path) -> None:
    """Finish replacing the results, if a release that kept them in `.incoming` was killed at it."""
    if (incoming := folder / ".incoming").is_dir():
        for name in files_in(incoming):
            move(incoming / name, folder / name, blame=folder / name)
        shutil.rmtree(incoming)


def _optional_tables(results: Stored) -> list[str]:
    stems = ["loading_intervals", "correlation_intervals"] * bool(results.get("intervals"))
    stems += ["annotations"] * bool(results.get("annotations"))
    figures = []
    for label, result in results["evaluators"].items():
        titles = [*result.get("tables", ()), *["conditions"] * bool(result.get("condition_rows"))]
        stems += [label] * (result.get("matrix") is not None)
        stems += [f"{label}.{stem}" for stem in file_stems(titles)]
        figures += result.get("figures", {}).values()
    return [f"{stem}.csv" for stem in stems] + figures


def _notice(text: str) -> Stored:
    start = found.start() if (found := _ABOUT_ROWS.search(text)) else len(text)
    return {"finding": text[:start], "cells": text[start:]}


def _split_steps(data: Stored) -> None:
    data["notices"] = [*map(_notice, data.pop("steps", ()))]


def _add_signs(table: Stored, evaluator: str, title: str, latents: list[Stored]) -> None:
    sign = {latent["name"]: -1 if latent.get("flipped") else 1 for latent in latents}
    if not set(table["rows"]) <= set(sign):
        table["latents_in"] = "columns" if set(table["columns"]) <= set(sign) else None
        return
    table |= {"latents_in": "rows", "signed": (evaluator, title) in _SIGNED_TABLES}
    if table["signed"] and evaluator == "dbsr_additive":  # A flip left this table as it was.
        rows = zip(table["rows"], table["values"], strict=True)
        table["values"] = [[cell and sign[name] * cell for cell in row] for name, row in rows]
