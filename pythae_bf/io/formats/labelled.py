"""SPSS, Stata and SAS files, whose columns and codes carry labels."""

import io
import re
import struct
import subprocess
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import listed
from pythae_bf.errors import import_extra
from pythae_bf.io import limits
from pythae_bf.io.formats.frames import read_frame
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import open_bytes, reading
from pythae_bf.io.table import WEIGHT, Table
from pythae_bf.io.text.cells import clean, is_non_answer

_SIGNATURES = {
    "sav": re.compile(rb"\$FL[23]"),
    "dta": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "sas7bdat": re.compile(rb"\0{12}\xc2\xea\x81\x60"),
    "xport": re.compile(rb"HEADER RECORD\*{7}LIB"),
}
_CARD = 80
"""A SAS transport file is a whole number of records of this size."""


def package_format(start: bytes) -> str | None:
    """The format of a file that starts so, as pyreadstat calls it."""
    return next((name for name, mark in _SIGNATURES.items() if mark.match(start)), None)


def read_labelled(path: Path, kind: str, options: DataOptions) -> Table:
    """Read a file whose declared missing values, Stata's `.a` among them, become gaps."""
    library = import_extra("pyreadstat", "formats", "Reading SPSS, Stata and SAS files")
    with open_bytes(path) as stream:
        content = stream.read()
    read = getattr(library, f"read_{kind}")
    errors = (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError, KeyError)
    with reading(path, *errors), warnings.catch_warnings(action="ignore"):
        _try_heading(content, kind)
        declaring = {"user_missing": True} if kind == "sav" else {}
        _, about = read(
            io.BytesIO(content), encoding=options.encoding, metadataonly=True, **declaring
        )
        declared = about.missing_ranges
        limits.check_size(path.name, about.number_rows or 0, about.number_columns)
        frame, about = read(io.BytesIO(content), encoding=options.encoding)
        if kind == "xport":
            _require_whole_rows(content, sum(about.variable_storage_width.values()))
        if kind == "dta" and content.startswith(b"<") and b"</stata_dta>" not in content[-99:]:
            raise ValueError("its end is missing")
    table = read_frame(frame, path.name, options)
    table.ids = None
    names = dict(zip(frame.columns, table.names, strict=True))
    for given, name in names.items():
        values = {
            code: word
            for code, word in about.variable_value_labels.get(given, {}).items()
            if not any(gap["lo"] <= code <= gap["hi"] for gap in declared.get(given, ()))
        }
        add_labels(table, name, about.column_names_to_labels.get(given), values, options)
    measures = {names[given]: level for given, level in about.variable_measure.items()}
    table.ranked = {name for name, level in measures.items() if level == "ordinal"}
    table.nominal = {name for name, level in measures.items() if level == "nominal"}
    if kind == "sav" and (place := _weight_place(content)) is not None:
        numeric = [n for n in names if about.readstat_variable_types[n] != "string"]
        table.aside |= {names[given]: WEIGHT for given in numeric[place : place + 1]}
    return table


def _weight_place(content: bytes) -> int | None:
    """The place of a sav file's weight among its numeric variables. pyreadstat does not tell it."""
    order = "<" if content[64] else ">"  # the layout code is 2 or 3
    (index,), at, numeric = struct.unpack_from(f"{order}i", content, 76), 176, -1
    for _ in range(index):
        record, width, has_label, missing = struct.unpack_from(f"{order}4i", content, at)
        if record != 2:
            return None
        at, numeric = at + 32, numeric + (width == 0)
        if has_label:
            at += 4 + -(-struct.unpack_from(f"{order}i", content, at)[0] // 4) * 4
        at += 8 * abs(missing)
    return numeric if numeric >= 0 else None


def _try_heading(content: bytes, kind: str) -> None:
    """Let another process read the variables first, since damaged ones can crash pyreadstat."""
    code = (
        f"import io, sys, pyreadstat; pyreadstat.read_{kind}("
        "io.BytesIO(sys.stdin.buffer.read()), metadataonly=True, output_format='dict')"
    )
    done = subprocess.run([sys.executable, "-P", "-c", code], input=content, capture_output=True)
    if done.returncode not in (0, 1):  # 1 is an exception, which we shall meet ourselves
        raise ValueError("its list of variables cannot be read")


def _require_whole_rows(content: bytes, width: int) -> None:
    """A transport file does not count its rows, so a cut shows only in how it ends."""
    start = content.rfind(b"HEADER RECORD*******OBS") + _CARD
    left = (len(content) - start) % max(width, 1)
    if len(content) % _CARD or content[len(content) - left :].strip(b" \0"):
        raise ValueError("it ends within a row")


def add_labels(
    table: Table, name: str, label: str | None, values: Mapping[Any, str], options: DataOptions
) -> None:
    """Keep a column's label, and the words for its codes if every code has one."""
    if label and clean(label) not in ("", name):
        table.feature_labels[name] = clean(label)
    words = {
        float(k): clean(str(v))
        for k, v in values.items()
        if not isinstance(k, str) and not pd.isna(k)
    }
    if options.as_is or not words or name not in table.numeric or name in table.labels:
        return
    cells = table.numbers[:, table.numeric[name]]
    seen = np.unique(cells[~np.isnan(cells)]).tolist()
    codes = {word: code for code, word in sorted(words.items())}
    if len(codes) == len(words) and all(codes) and words.keys() >= set(seen):
        table.codes[name] = codes
        places = pd.Index(seen).get_indexer(cells)
        table.labels[name] = pd.Categorical.from_codes(places, [words[code] for code in seen])
    elif declined := [code for code in seen if is_non_answer(words.get(code, ""))]:
        table.column_codes[name] = declined
        step = (
            f"Codes with the labels {listed([words[code] for code in declined])} count as missing."
        )
        table.steps += [step] * (step not in table.steps)
