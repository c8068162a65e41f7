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
_CITATIONS = dict.fromkeys(["BfVAE", "BfCVAE"], "Lang et al., 2026") | {
    "GCVAE": "Ezukwoke et al., 2022"
}
_PARALLEL = "parallel analysis (Horn, 1965) against the Tracy-Widom bound (Johnstone, 2001)"
_COUNTING = {
    "scree": "the scree test (Cattell, 1966), among those that passed ",
    "Kaiser": "Kaiser's rule after rotation, among those that passed ",
}
_LIKELIHOODS = {
    "binary": "yes/no items with the two-parameter logistic model",
    "ordinal": "ordered items with the graded response model (Samejima, 1969)",
    "count": "counts with a negative binomial distribution",
}


def current_results(stored: Stored) -> Stored:
    """The content of a results.json of any version, as the present version has it."""
    if stored["format_version"] >= 3:
        return stored
    for result in stored["evaluators"].values():
        for title, table in result.get("tables", {}).items():
            if "signed" not in table:
                _add_signs(table, result["evaluator"], title, stored["latents"])
    for key in ("held_out_rows", "refitted") if stored.get("null_test") else ():
        stored["null_test"].pop(key, None)
    _split_steps(stored["data"])
    stored["model"] |= _capabilities(stored)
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


def current_config(stored: Stored, folder: Path) -> Stored:
    """The config.yaml of a run folder, with what its release always did stated as options."""
    data = stored.get("data")
    if not isinstance(data, dict) or not {"separator", "split_seed"} <= data.keys():
        return stored  # A sweep stores only what the user gave.
    implied: Stored = {"as_is": True, "keep_outliers": True}
    if "transform" not in data:
        implied |= {"keep_codes": True, "transform": False, "depth": True}
        stored = {"resample": "none"} | stored if "seeds" in stored else stored
    if "dependence" not in data:
        implied |= {"dependence": "independent", "keep_ties": True, "random_split": True}
    schema = "pages" not in data and next(folder.rglob("schema.json"), None)
    if schema and read_json(schema, FolderError).get("kind") == "image":
        implied |= dict.fromkeys(["pages", "stretch", "signals"], False)
    for sections in [stored, *stored.get("compare", {}).values()]:
        if sections.get("model", {}).get("name") == "AdditiveVAE":
            sections["model"].setdefault("typed", None)
        network = sections.get("network", {})
        if network.get("name") == "staged" and "descriptions" not in network:
            later = dict.fromkeys(["gradients", "colours", "outline"], False)
            network |= {"descriptions": {"layout": {"weight": 1.0}, **later}, "levels": 0}
    for options in (stored.get("evaluators") or {}).values():
        if options.get("name") == "dbsr_ls":
            options.setdefault("ridge", 0)
    return stored | {"data": implied | data}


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
        # The page shows this matrix as a table, so it does not hold the figure.
        stem = re.sub(r"[^a-z0-9]+", "_", f"{label}_heatmap".lower()).strip("_")[:60]
        figures += [f"figures/{stem}.png"] * (result.get("matrix") is not None)
    return [f"{stem}.csv" for stem in stems] + figures


def _capabilities(results: Stored) -> Stored:
    """What the model could do, which earlier versions left to be told from its class."""
    name, options = results["model"]["name"], results["settings"].get("model", {})
    if results["model"]["adapter"] != "additive":
        return {"citation": _CITATIONS.get(name, "")}
    types = set(results["data"].get("types", {}).values())
    fitted = [one["criterion"] for one in results.get("levels", ()) if one["factors"][0]["latent"]]
    count = f"We set the number of factors to {options.get('factors')}."
    if not options.get("factors"):
        count = (
            f"The number of factors was chosen by {_COUNTING.get(''.join(fitted), '')}{_PARALLEL}."
        )
    sentences = [
        f"The model was {name}, a variational autoencoder (Kingma & Welling, 2014) in which each "
        "feature is a sum of smooth functions of correlated factors"
        + ", with a penalty on cross-loadings" * bool(options.get("overlap", 1))
        + ".",
        *(f"It described {words}." for kind, words in _LIKELIHOODS.items() if kind in types),
        "It started from maximum-likelihood factors under oblique geomin rotation (Yates, 1987).",
        count,
    ]
    offered = ["count_option", "calibrated", "encodes_gaps", "linear_links", "refit", "methods"]
    offered += ["count"] * bool(results.get("levels"))
    refit = (
        "a linear maximum-likelihood fit to the training rows' Pearson correlations, rotated to "
        "the model's near-zero loadings (Browne, 1972)"
    )
    return {"capabilities": offered, "methods": " ".join(sentences), "refit_method": refit}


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
