"""DataFrames, and the files that hold one with its types: Parquet and Feather."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pythae_bf.errors import DataError
from pythae_bf.io import limits
from pythae_bf.io.options import DataOptions
from pythae_bf.io.readers import find_preamble
from pythae_bf.io.streams import reading
from pythae_bf.io.table import Locations, Table, label_of, made_up_names, to_labels, unique_names
from pythae_bf.io.text.cells import LARGEST_EXACT, cell_text, clean
from pythae_bf.io.text.grid import read_grid
from pythae_bf.io.text.layout import Record
from pythae_bf.io.text.text_columns import read_columns


def read_arrow(path: Path, parquet: bool, options: DataOptions) -> Table:
    """Read a Feather file, or a Parquet file or folder."""
    from pyarrow import dataset

    with reading(path, pa.ArrowException, OSError):
        stored = dataset.dataset(path, format="parquet" if parquet else "ipc", partitioning="hive")
        limits.check_size(path.name, stored.count_rows(), len(stored.schema))
        frame = stored.to_table().to_pandas(self_destruct=True)
    table = read_frame(frame, path.name, options)
    if frame.index.equals(pd.RangeIndex(len(frame))):
        table.ids = None  # pandas made it up
    return table


def read_frame(frame: pd.DataFrame, source: str, options: DataOptions) -> Table:
    """Take numbers as they are, and read columns of text as a text file's would be.

    Parameters
    ----------
    frame : DataFrame
        Its index names the rows.
    source, options : str and DataOptions
        Its name for messages, and the data section.
    """
    limits.check_size(source, *frame.shape)
    if frame.empty:
        raise DataError(f"{source} is empty: it has the shape {frame.shape}.")
    has_text = any(map(_is_text, set(frame.dtypes)))
    if has_text and not options.as_is and find_preamble([*islice(_records(frame), 3)], source):
        return read_grid(_records(frame), source, options)  # pandas took the headings for rows
    warnings: list[str] = []
    named = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    given = [clean(_joined_label(name)) for name in frame.columns]
    names = unique_names(given, source, warnings) if named else made_up_names(len(given))
    dtypes = list(frame.dtypes)
    numeric = [j for j, dtype in enumerate(dtypes) if dtype.kind in "iuf"]
    # Others are categories as they stand, and text may turn out to be numbers.
    text = [j for j, dtype in enumerate(dtypes) if _is_text(dtype)]

    contents = [[pa.array(_cells(frame.iloc[:, j]), pa.string())] for j in text]
    table = read_columns([names[j] for j in text], contents, len(frame), Locations(source), options)
    table.names, table.named, table.owns_numbers = names, named, False
    table.warnings += warnings
    typed = frame if len(numeric) == len(names) else frame.iloc[:, numeric]
    numbers = typed.to_numpy(np.float64, na_value=np.nan)
    table.numeric |= {names[j]: len(table.numeric) + k for k, j in enumerate(numeric)}
    table.numbers = np.hstack([table.numbers, numbers]) if table.numbers.size else numbers
    for j in sorted(set(range(len(names))).difference(numeric, text)):
        if dtypes[j].kind == "c":
            raise DataError(f"{source}, column {names[j]!r}: complex numbers cannot be modelled.")
        table.labels[names[j]] = to_labels(frame.iloc[:, j])
        if getattr(dtypes[j], "ordered", False):
            table.codes[names[j]] = {label_of(v): k + 1 for k, v in enumerate(dtypes[j].categories)}
    for k, j in enumerate(numeric):
        if dtypes[j].kind != "f" and (np.abs(numbers[:, k]) >= LARGEST_EXACT).any():
            table.labels[names[j]] = to_labels(frame.iloc[:, j])
    table.ids = _ids(frame.index)
    return table


def _records(frame: pd.DataFrame) -> Iterator[Record]:
    """The names and the rows as those of a sheet."""
    yield Record(1, [re.sub(r"^Unnamed: \d+$", "", str(name)) for name in frame.columns])
    for line, row in enumerate(frame.itertuples(index=False, name=None), 2):
        yield Record(line, _cells(pd.Series(row, dtype=object)))


def _is_text(dtype: Any) -> bool:
    return dtype.kind in "OSU" and not isinstance(dtype, pd.CategoricalDtype)


def _cells(column: pd.Series) -> list[str]:
    gaps = column.isna().to_numpy()
    return ["" if gap else cell_text(value) for value, gap in zip(column, gaps, strict=True)]


def _joined_label(label: Any) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(label_of(part) for part in parts if not pd.isna(part))


def _ids(index: pd.Index) -> pd.Index:
    name = _joined_label(tuple(index.names)) or ("row" if index.dtype.kind in "iu" else "id")
    return (index.map(_joined_label) if index.nlevels > 1 else index).rename(name)
