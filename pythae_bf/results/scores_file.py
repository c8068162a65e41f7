"""Writing a table with a line for each row of the data, of which there may be millions."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pythae_bf._utils.files import atomic_writer, escape_cell

_CELLS_AT_ONCE = 2**20


def write_scores(path: Path, frame: pd.DataFrame) -> None:
    """As `write_csv`, but Arrow formats the numbers, several times as fast as pandas does."""
    table = frame.reset_index(allow_duplicates=True)
    size = max(1, _CELLS_AT_ONCE // table.shape[1])
    with atomic_writer(path) as stream:
        stream.write(",".join(_texts(table.columns.to_series()).to_pylist()).encode() + b"\n")
        for start in range(0, len(table), size):
            columns = [
                _numbers(column) if column.dtype == "float32" else _texts(column)
                for _, column in table.iloc[start : start + size].items()
            ]
            lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
            stream.write("\n".join(lines.to_pylist()).encode() + b"\n")


def _numbers(column: pd.Series) -> Any:
    """The shortest digits that read back exactly. A whole number keeps its decimal point."""
    digits = pa.array(column).cast(pa.string())
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(digits, "-"))
    return pc.if_else(whole, pc.binary_join_element_wise(digits, ".0", ""), digits)


def _texts(column: pd.Series) -> Any:
    if column.dtype.kind not in "biuf":
        column = column.map(escape_cell)
    texts = pa.array(column.astype(str).to_numpy(object), pa.string(), column.isna().to_numpy())
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[",\r\n]'), quoted, texts)
