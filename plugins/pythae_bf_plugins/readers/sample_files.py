"""A folder with a file for each sample: spectra, or the counts of HTSeq, salmon and kallisto."""

from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from pythae_bf.api import DataError, Notice, Reader, listed
from pythae_bf.io import (
    IDENTIFIER,
    DataOptions,
    Table,
    folder_classes,
    folder_files,
    natural_order,
    read_frame,
    read_text,
)

_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".dpt", ".xy", ".asc", ".prn", ".sf", ".tab", ".gz"}
_SUFFIXES |= {".counts", ".count", ".results", ".out"}
_COUNTS = ("NumReads", "est_counts", "expected_count")
"""The estimated counts of salmon, kallisto and RSEM."""
_FEWEST_FILES = 3
_LEAST_OVERLAP = 0.9


class SampleFiles(Reader):
    """Text files of two columns: the names of the features or an axis, and one sample's values."""

    name = "sample_files"

    def accepts(self, path: Path) -> bool:
        return path.is_dir() and len(_files(path)) > 1

    def read(self, path: Path, options: DataOptions) -> Table | None:
        files = _files(path)
        kept = {"separator", "decimal", "encoding", "skip_rows", "header", "na_values"}
        own = DataOptions(**options.model_dump(include=kept))
        try:
            first, second = (_values(file, own) for file in islice(files.values(), 2))
        except DataError:
            return None
        is_axis = first.index.dtype.kind == "f"
        is_like = is_axis or first.index.isin(second.index).mean() > 0.5
        if not is_like or (len(files) < _FEWEST_FILES and "__no_feature" not in first):
            return None
        samples = [first, second, *(_values(f, own) for f in islice(files.values(), 2, None))]
        given = dict(zip(files, samples, strict=True))
        frame = pd.DataFrame(_on_one_axis(given) if is_axis else _on_one_list(given))
        is_resampled = not all(sample.index.equals(frame.index) for sample in samples)
        frame.columns = _sample_names([*files])
        table = read_frame(frame.rename_axis("feature").reset_index(), path.name, options)
        table.features_in, table.aside["feature"] = "rows", IDENTIFIER
        table.about_columns = pd.DataFrame(folder_classes([*files]), range(len(files)))
        table.about_columns.index = pd.Index(table.names[1:])
        table.steps.append(f"Each of the {len(files):,} files was read as one observation.")
        if is_axis and is_resampled:
            table.warnings.append(
                f"{path.name}: the files differ in their axes, so all were interpolated onto that "
                "of the first, within the range that they share."
            )
        if others := [name for name in folder_files(path) if name not in files]:
            cells = f": {listed(others, 3)}."
            table.steps.append(Notice("Other files were left out", code="other_files", cells=cells))
        return table


def _files(folder: Path) -> dict[str, Path]:
    """The text files with the commonest ending. Beside spectra, there may be a table of samples."""
    files = {
        name: path
        for name, path in folder_files(folder).items()
        if path.suffix.lower() in _SUFFIXES
        and not path.name.lower().startswith(("_", "readme", "metadata", "labels.", "samples."))
    }
    # salmon and kallisto write several files into each sample's folder.
    names = [n for n in files if files[n].name.startswith(("quant.sf", "abundance.tsv"))] or files
    usual = Counter(files[name].suffix.lower() for name in names).most_common(1)
    chosen = (name for name in names if files[name].suffix.lower() == usual[0][0])
    return {name: files[name] for name in sorted(chosen, key=natural_order)}


def _values(path: Path, options: DataOptions) -> pd.Series:
    """One sample's values, by the name of each feature or its place on the axis."""
    table = read_text(path, options)
    key, *others = (name for name in table.names if table.as_labels(name).count())
    others = [name for name in others if name in _COUNTS] or others
    if len(others) != 1 or others[0] not in table.numeric:
        raise DataError(
            f"{path} does not have two columns, as the other files of its folder do. Move it out "
            "of the folder."
        )
    if others[0] in table.errors:
        raise DataError(table.errors[others[0]])
    is_number = key in table.numeric and key not in table.errors
    index = pd.Index(table.column(key) if is_number else table.as_labels(key).astype(object))
    is_ordered = index.is_monotonic_increasing or index.is_monotonic_decreasing
    if not index.is_unique or (is_number and not is_ordered):
        raise DataError(
            f"{path}: the first column must hold a different name in each row, or an axis such as "
            "wavelengths in order. Remove any repeated rows, and sort the axis."
        )
    return pd.Series(table.column(others[0]).to_numpy(), index)


def _on_one_list(samples: dict[str, pd.Series]) -> dict[str, pd.Series]:
    (first, genes), *others = samples.items()
    for name, values in others:
        if len(values) != len(genes) or not values.index.isin(genes.index).all():
            raise DataError(
                f"{name} and {first} list different genes or features. Count all samples against "
                "the same gene annotation, and check that both files are complete."
            )
    return {name: values.reindex(genes.index) for name, values in samples.items()}


def _on_one_axis(samples: dict[str, pd.Series]) -> dict[str, pd.Series]:
    first = next(iter(samples))
    axis, size = samples[first].index, len(samples[first])
    for name, values in samples.items():
        if is_axis := values.index.dtype.kind == "f":
            axis = axis[(axis >= values.index.min()) & (axis <= values.index.max())]
        if not is_axis or len(axis) < _LEAST_OVERLAP * size:
            raise DataError(
                f"{name} and {first} cover different ranges, so they cannot be compared point by "
                "point. Cut all files to one range, and check that they are complete."
            )
    rising = {name: values.sort_index() for name, values in samples.items()}
    return {name: pd.Series(np.interp(axis, one.index, one), axis) for name, one in rising.items()}


def _sample_names(paths: list[str]) -> list[str]:
    """Each file's name up to its first dot, or its folder's, or else its whole path."""
    stems = [Path(path).name.partition(".")[0] for path in paths]
    folders = [Path(path).parent.name for path in paths]
    return next(names for names in (stems, folders, paths) if len({*names}) == len(paths))
