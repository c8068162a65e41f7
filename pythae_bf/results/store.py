"""Writing a study's results to its folder, and reading them back."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pythae_bf._utils.files import atomic_writer, file_stems, unescape_cell, write_atomic, write_csv
from pythae_bf._utils.transaction import readable
from pythae_bf._utils.versioned import read_json
from pythae_bf.errors import FolderError
from pythae_bf.results import migrations
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.comparison import Comparison
from pythae_bf.results.format import Record, Results
from pythae_bf.results.frames import evaluator_frames, study_frames
from pythae_bf.results.scores_file import write_scores

R = TypeVar("R", bound=Record)

RESULTS = "results.json"
_LATENTS_SD = "latents_sd.csv"
_MOST_INDENTED = 1_000_000
_MIGRATIONS: dict[type, Callable[[Any], Any]] = {
    Results: migrations.current_results,
    Comparison: migrations.current_comparison,
}
RESERVED_LABELS = (
    "annotation_groups",
    "annotations",
    "correlation_intervals",
    "correlations",
    "enrichment",
    "factors",
    "features",
    "general_factor",
    "invariance",
    "invariance_loadings",
    "latents",
    "latents_sd",
    "loading_intervals",
    "loadings",
    "loadings_sd",
    "allow_pickle",
    "file",
)
"""No evaluator may take these labels: the study's own CSV files, and `numpy.savez`'s arguments."""


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Write everything but the report."""
    results = bundle.results
    write_scores(folder / "latents.csv", bundle.latents)
    if bundle.latents_sd is not None:
        write_scores(folder / _LATENTS_SD, bundle.latents_sd)
    for name, frame in study_frames(results).items():
        write_csv(folder / f"{name}.csv", frame, index=frame.index.name is not None)
    for label, result in results.evaluators.items():
        matrix, tables = evaluator_frames(result, results)
        if matrix is not None:
            write_csv(folder / f"{label}.csv", matrix)
        for stem, table in zip(file_stems(tables), tables.values(), strict=True):
            write_csv(folder / f"{label}.{stem}.csv", table)
    for path, png in bundle.figures.items():
        write_atomic(folder / path, png)
    _write_arrays(folder / "views.npz", bundle.views)
    _write_arrays(folder / "seed_matrices.npz", bundle.seed_matrices)
    write_record(folder / RESULTS, results)


def read_bundle(folder: Path) -> Bundle:
    at = partial(readable, folder)
    results = read_record(at(RESULTS), Results)
    paths = [path for result in results.evaluators.values() for path in result.figures.values()]
    names, spread = results.names, at(_LATENTS_SD)
    try:
        return Bundle(
            results=results,
            latents=_read_latents(at("latents.csv"), names),
            views=_read_arrays(at("views.npz")),
            histories=read_histories(
                {seed.name: at(f"seeds/{seed.name}/history.csv").parent for seed in results.seeds}
            ),
            seed_matrices=_read_arrays(at("seed_matrices.npz")),
            figures={path: at(f"figures/{Path(path).name}").read_bytes() for path in paths},
            latents_sd=_read_latents(spread, names) if spread.is_file() else None,
        )
    except Exception as error:
        raise FolderError(
            f"A file in {folder} is missing or damaged ({error}). Run the same command again to "
            "rewrite it; finished seeds are not trained again."
        ) from error


def read_views(folder: Path) -> dict[str, NDArray[Any]]:
    """Those of a run folder, or none if it has not been evaluated."""
    path = readable(folder, "views.npz")
    return _read_arrays(path) if path.is_file() else {}


def read_histories(folders: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """The `history.csv` of those checkpoint folders that have one."""
    paths = {name: folder / "history.csv" for name, folder in folders.items()}
    return {
        name: pd.read_csv(path, float_precision="round_trip")
        for name, path in paths.items()
        if path.is_file()
    }


def write_record(path: Path, record: Record) -> None:
    text = record.model_dump_json()
    write_atomic(path, text if len(text) > _MOST_INDENTED else record.model_dump_json(indent=1))


def read_record(path: Path, cls: type[R]) -> R:
    """Read a JSON file whose format is `cls`, at this version or an earlier one."""
    version = cls.model_fields["format_version"].default
    convert = _MIGRATIONS.get(cls, dict)
    return read_json(
        path, FolderError, version=version, parse=lambda stored: cls.model_validate(convert(stored))
    )


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_writer(path) as stream:
        np.savez_compressed(stream, **arrays)


def _read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path, allow_pickle=False) as stored:
        return {key: stored[key] for key in stored.files}


def _read_latents(path: Path, columns: list[str]) -> pd.DataFrame:
    frame = pd.read_csv(path, converters={0: unescape_cell}, keep_default_na=False)
    ids = frame.iloc[:, 0]
    if ids.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        ids = ids.astype("int64")
    scores = frame.iloc[:, 1:].set_axis([*columns, *frame.columns[1 + len(columns) :]], axis=1)
    scores = scores.astype(dict.fromkeys(columns, "float32"))
    return scores.set_axis(pd.Index(ids, name=unescape_cell(str(ids.name))))
