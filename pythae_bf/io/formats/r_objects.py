"""R's rds and RData files: data frames with their labels, and matrices. No R code is run."""

import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pythae_bf._utils.messages import listed, quoted, suggest
from pythae_bf.api import FloatArray
from pythae_bf.errors import DataError, import_extra
from pythae_bf.io.formats.arrays import read_array
from pythae_bf.io.formats.frames import read_frame
from pythae_bf.io.formats.labelled import add_labels
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import open_bytes, reading
from pythae_bf.io.table import Table, unique_names
from pythae_bf.notices import advise

_SIGNATURE = re.compile(
    rb"RD[ABX][23]\r?\n|X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n"
)
_LONGEST_SCALE = 11
_VECTORS = ("LGL", "INT", "REAL", "STR")


def is_r_file(start: bytes) -> bool:
    return _SIGNATURE.match(start) is not None


def read_r(path: Path, options: DataOptions) -> Table:
    """Read the only table in the file, or the one that `key` names."""
    rdata = import_extra("rdata", "formats", "Reading R's files")
    with open_bytes(path) as stream:
        content = stream.read()
    # The parser has no error of its own, and fails in many ways on a damaged file.
    with reading(path, Exception), warnings.catch_warnings(action="ignore"):
        try:
            parsed = rdata.parser.parse_data(content)
        except (ValueError, NotImplementedError) as error:
            raise DataError(
                f"{path.name} is damaged or cut short, or holds a kind of object that only R can "
                f"read ({error}). Copy it again, or save the table alone with write.csv."
            ) from None
        converter = rdata.conversion.SimpleConverter(
            default_encoding=options.encoding or parsed.extra.encoding or "utf_8"
        )
        tables = dict(_tables(_Object(parsed.object, converter), ""))
        if options.key is not None and options.key not in tables:
            raise DataError(
                f"{path.name} has no table {options.key!r}. {suggest(options.key, tables)}"
            )
        if not tables:
            raise DataError(
                f"{path.name} holds no data frame and no matrix. Take the table out of the object "
                "in R, and save it with saveRDS."
            )
        if options.key is None and len(tables) > 1:
            raise DataError(
                f"{path.name} holds several tables: {listed([*tables])}.",
                advise("Choose one, as in {}.", key=next(iter(tables))),
            )
        key = options.key or next(iter(tables))
        read = _read_data_frame if "data.frame" in tables[key].classes else _read_matrix
        table = read(tables[key], path.name, options)
    if key:
        table.steps.insert(0, f"The table {quoted(key)} was read.")
    return table


class _Object:
    """A parsed object. rdata's own conversion of a data frame would drop its columns' labels."""

    def __init__(self, parsed: Any, converter: Any) -> None:
        self.parsed, self.converter = parsed.referenced_object or parsed, converter
        self.type = self.parsed.info.type.name
        self.attributes = dict(self._pairs(self.parsed.attributes))
        self.classes = self.get("class")

    def _pairs(self, pair: Any) -> Iterator[tuple[str, "_Object"]]:
        while pair is not None and pair.info.type.name == "LIST":
            name = self.converter.convert(pair.tag) if pair.tag else ""
            yield name, _Object(pair.value[0], self.converter)
            pair = pair.value[1]

    def values(self) -> Any:
        """The cells of a vector, with those that are NA masked or None."""
        if self.type not in _VECTORS:
            return np.array([])
        return self.converter.convert(replace(self.parsed, attributes=None))

    def get(self, attribute: str) -> list[Any]:
        return self.attributes[attribute].values().tolist() if attribute in self.attributes else []

    def members(self) -> list[tuple[str, "_Object"]]:
        """What a list, a data frame or a saved workspace holds."""
        if self.type != "VEC":
            return list(self._pairs(self.parsed))
        names = self.get("names") or range(1, len(self.parsed.value) + 1)
        members = (_Object(one, self.converter) for one in self.parsed.value)
        return [(str(name), one) for name, one in zip(names, members, strict=True)]


def _tables(found: _Object, name: str) -> Iterator[tuple[str, _Object]]:
    is_matrix = found.type in _VECTORS and len(found.get("dim")) > 1
    if is_matrix or {"data.frame", "dgCMatrix"} & {*found.classes}:
        yield name, found
    else:
        for inner, member in found.members():
            yield from _tables(member, f"{name}${inner}" if name else inner)


def _read_data_frame(found: _Object, source: str, options: DataOptions) -> Table:
    members = found.members()
    nested = [
        n for n, one in members if one.type not in _VECTORS or math.prod(one.get("dim")[1:]) > 1
    ]
    members = [(name, one) for name, one in members if name not in nested]
    frame = pd.DataFrame(dict(enumerate(_column(one) for _, one in members)))
    frame.columns = [name for name, _ in members]
    rows = found.get("row.names")
    if named := len(rows) == len(frame) and None not in rows:  # else they count from 1
        frame.index = pd.Index(rows)
    table = read_frame(frame, source, options)
    table.ids = table.ids if named else None
    for name, (_, one) in zip(table.names, members, strict=True):
        codes = one.get("labels") if one.type != "STR" else []
        codes = _without_declared(one, np.array(codes, float)).tolist()
        words = one.attributes["labels"].get("names") if codes else []
        label = next(iter(one.get("label")), None)
        add_labels(
            table, name, label and str(label), dict(zip(codes, words, strict=False)), options
        )
        # nlme orders the names of subjects too.
        if "ordered" in one.classes and len(one.get("levels")) <= _LONGEST_SCALE:
            table.ranked.add(name)
    if nested:
        table.warnings.append(
            f"{source}: {listed(nested)} hold lists or matrices, and were left out. Make plain "
            "columns of them in R."
        )
    return table


def _column(found: _Object) -> Any:
    values = found.values()
    if found.type == "STR":
        return pd.Series(values, dtype=object)
    if "integer64" in found.classes:  # whole numbers in the bits of a double
        whole = np.ascontiguousarray(values, np.float64).view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    numbers = np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan)
    numbers[np.isnan(numbers)] = np.nan  # R's NA is a signalling NaN, of which numpy warns
    if "factor" in found.classes:
        levels = found.get("levels")
        words = pd.Series(levels, np.arange(1.0, len(levels) + 1), object)
        return pd.Categorical(words.reindex(numbers), words.dropna(), "ordered" in found.classes)
    if found.type == "LGL":
        return pd.array(numbers, dtype="boolean")
    if dated := {"Date", "POSIXct"} & {*found.classes}:
        return pd.to_datetime(numbers, unit="D" if "Date" in dated else "s", errors="coerce")
    return _without_declared(found, numbers)


def _without_declared(found: _Object, numbers: FloatArray) -> FloatArray:
    """haven keeps the missing values that SPSS declares."""
    low, high = found.get("na_range") or (np.inf, np.inf)
    declared = np.isin(numbers, found.get("na_values")) | ((numbers >= low) & (numbers <= high))
    return np.where(declared & np.isfinite(numbers), np.nan, numbers)


def _read_matrix(found: _Object, source: str, options: DataOptions) -> Table:
    if "dgCMatrix" in found.classes:
        parts = tuple(np.asarray(found.attributes[name].values()) for name in "xip")
        matrix = sparse.csc_matrix(parts, shape=found.get("Dim"))
        matrix.check_format()
    else:
        matrix = np.asarray(_column(found)).reshape(found.get("dim"), order="F")
    table = read_array(matrix, source, options)
    names = found.attributes.get("dimnames") or found.attributes.get("Dimnames")
    if names is not None and matrix.ndim == 2:
        rows, columns = ([*map(str, one.values())] for _, one in names.members())
        if columns and table.is_matrix:
            table.rename(unique_names(columns, source, table.warnings, as_scanpy=True))
        table.ids = pd.Index(rows, name="id") if rows else None
    return table
