"""Telling measurements from identifiers, dates, categories and free text."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from pythae_bf.api import FloatArray
from pythae_bf.io import limits
from pythae_bf.io.table import CATEGORICAL, IDENTIFIER, Table
from pythae_bf.notices import Notice, advise

ROW_COUNTER = "identifier: it counts the rows"
DATE = "date or time"
FREE_TEXT = "free text"
CONSTANT = "constant"
EMPTY = "empty"

_FEWEST_COUNTED_ROWS = 20
_SAMPLED_LEVELS = 200
_FEW_LEVELS = 20
"""Even under a name such as `site_id`, so few levels make a category."""
_THINGS = "subject|subj|patient|participant|respondent|sample|case|record|row|customer|serial|obs"
# These names mark an identifier even where its values repeat, as in a study with several visits.
_ID_NAME = re.compile(
    rf"(.* )?(id|ids|uuid|guid|identifier)|id .*|({_THINGS}|user)( ?(id|no|nr|num|number|code))"
    r"|unnamed [012]|subject|participant|respondent"
    r"|zip( ?code)?|post(al)? ?code|(tele)?phone( number)?"
)
_UNIQUE_ID_NAME = re.compile(
    rf"{_THINGS}|index|idx|no|nr|s no|sl no|number|key|code|seqn|eid|pid|mrn|row ?names?|"
    r"unnamed \d+|level 0|"
)
# Text under these names points to a person, however few its values are.
_PERSONAL_NAME = re.compile(
    rf"((first|last|full|given|family|sur|user|{_THINGS}) ?)?name|(.* )?e ?mail( address)?"
)
# Under these names, a column with few values is a category, as in "patient: yes or no".
_PERSON, _FEWEST_PEOPLE = re.compile("patient|person|client|customer|employee|student"), 8
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_OLD_ROW_NAMES = re.compile(r"X(\.\d+|1)?|(X1?)?\.\.\.\d+|Unnamed: 0(\.\d+)*|unnamed_\d+", re.I)
_DATE_NAME = re.compile(r"(.* )?(date|datum|fecha|datetime|timestamp|dob)( .*)?")
_TIME_NAME = re.compile(r"(.* )?(t|ts|time|epoch|created|updated)( .*)?")
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|(19|20)\d\d[-/ ]?[-/qwm]\d{{1,2}}|"
    rf"\d{{1,2}}/(19|20)\d\d|\d{{1,2}}\.?[- ]?{_MONTH}[- ,]*\d{{0,4}}|"
    rf"{_MONTH}[- ]\d{{1,4}},?( \d{{4}})?|"
    r"\d{1,2}:\d\d[:.\d]*|\d+ days?,?)([ T].*)?",
    re.IGNORECASE,
)


def infer_types(table: Table) -> dict[str, str]:
    """The type of each column that is not a plain measurement."""
    inferred = {
        name: type_of_labels(name, cells, name in table.numeric)
        for name, cells in table.labels.items()
        if name not in table.errors or is_id_name(name)
    }
    if table.is_matrix:
        return inferred | table.aside
    names = [name for name in table.numeric if name not in table.labels]
    for part, block in table.without_codes().blocks(names):
        gaps = np.isnan(block)
        whole = ((block == np.rint(block)) | gaps).all(axis=0) & (block > 0).any(axis=0)
        for j in np.flatnonzero(whole | (np.fmin.reduce(block, axis=0) > 1e4)):
            name = names[part.start + j]
            if kind := _of_numbers(
                words_of(name), block[~gaps[:, j], j], bool(whole[j]), len(table)
            ):
                inferred[name] = kind
    return inferred | table.aside


def mark_row_names(table: Table) -> None:
    """Set aside leading columns of row names that have no name to tell them by."""
    if len(table) < _FEWEST_COUNTED_ROWS:
        return
    first = table.names[0]
    if not table.named:
        others = [name for name in table.names[1:_SAMPLED_LEVELS] if name in table.numeric]
        if _are_row_numbers(table, first) and not any(_are_row_numbers(table, n) for n in others):
            cells = table.column(first)
            steps = cells.diff()[1:]
            if (cells.median() >= 1000 or (steps > 0).all()) and not (steps == 1).all():
                table.aside[first] = IDENTIFIER
                finding = (
                    f"{table.source}: the first column holds a different whole number in each row, "
                    "so it was read as an identifier."
                )
                advice = advise("If it is a measurement, pass {}.", include=["x1"])
                table.warnings.append(Notice(finding, advice, code="row_names", columns=["x1"]))
        return
    # Each time that a table is written with its row names and read again, it gains such a column.
    is_coordinate = any(name in table for name in ("Y", "y", "X2", "x2"))
    for names in table.names, table.names[::-1]:
        old = [*takewhile(_OLD_ROW_NAMES.fullmatch, names)]
        # A lone X is taken for one only as R writes it: in capitals, and at the start.
        is_sure = len(old) > 1 or (names is table.names and old != ["x"] and old != ["x1"])
        for name in old:
            if name.upper() in ("X", "X1") and (is_coordinate or not is_sure):
                break
            if _are_row_numbers(table, name) and name != "unnamed_1":
                table.aside[name] = IDENTIFIER


def _are_row_numbers(table: Table, name: str) -> bool:
    if name not in table.numeric:
        return False
    cells = table.without_codes().column(name)
    return bool(((cells % 1 == 0) & (cells >= 0)).all() and cells.is_unique)


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(words_of(name)) is not None


def words_of(name: str) -> str:
    """`PatientID` and `patient_id` as `patient id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _of_numbers(words: str, values: FloatArray, whole: bool, rows: int) -> str | None:
    # Spreadsheets count days from 1900 and Unix counts seconds from 1970, so both are large.
    if values.min() > 1e4 and (_DATE_NAME.fullmatch(words) or (whole and _are_dates(values))):
        return DATE
    is_epoch = any(unit < values.min() and values.max() < 2.2 * unit for unit in (1e9, 1e12))
    if is_epoch and _TIME_NAME.fullmatch(words):
        return DATE
    if not whole:
        return None
    if _ID_NAME.fullmatch(words):
        return IDENTIFIER
    if len(values) == rows and _UNIQUE_ID_NAME.fullmatch(words) and len(np.unique(values)) == rows:
        return IDENTIFIER
    spans_rows = len(values) == rows >= _FEWEST_COUNTED_ROWS and values[-1] - values[0] == rows - 1
    return ROW_COUNTER if spans_rows and (np.diff(values) == 1).all() else None


def _are_dates(values: FloatArray) -> bool:
    """Whether all are of the form 20240131."""
    if len(values) < 5 or values.min() < 19000101 or values.max() > 21001231:
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def type_of_labels(name: str, cells: pd.Categorical, spelled_numbers: bool = False) -> str:
    levels, known = len(cells.categories), int(cells.notna().sum())
    sample = list(cells.categories[:: max(1, levels // _SAMPLED_LEVELS)])
    if levels == 0:
        return EMPTY
    if sum(_DATE.fullmatch(level) is not None for level in sample) >= 0.8 * len(sample):
        return DATE
    if is_id_name(name) and (levels > _FEW_LEVELS or levels == known):
        return IDENTIFIER
    if levels == 1 and known > 1:
        return CONSTANT
    if _PERSONAL_NAME.fullmatch(words_of(name)) or all(map(_EMAIL.fullmatch, sample)):
        return IDENTIFIER
    if _PERSON.fullmatch(words_of(name)) and levels >= _FEWEST_PEOPLE:
        return IDENTIFIER
    repeats = levels * 2 <= known or levels < known <= _FEWEST_COUNTED_ROWS
    is_wordy = np.mean([level.count(" ") for level in sample]) >= 2.5
    # The names of a category's levels can be long too, but each is then shared by many rows.
    usual = cells.value_counts().median()
    if is_wordy and (not repeats or usual < (5 if levels > _FEW_LEVELS else 2)):
        return FREE_TEXT
    if repeats and levels <= limits.MAX_ANNOTATION_LEVELS:
        return CATEGORICAL
    return (
        IDENTIFIER
        if levels >= 0.9 * known or spelled_numbers
        else f"text with {levels:,} different values"
    )


def names_individuals(name: str, cells: pd.Series) -> bool:
    """Whether a column of labels holds identifiers or free text, which make no groups."""
    labels = pd.Categorical(cells).remove_unused_categories().rename_categories(str)
    return type_of_labels(name, labels) in (IDENTIFIER, FREE_TEXT)


def find_ids(table: Table, inferred: dict[str, str]) -> pd.Index | None:
    """The first identifier column that names every row once. Named ones come before counters."""
    candidates = [name for name in table.names if inferred.get(name) in (IDENTIFIER, ROW_COUNTER)]
    for name in sorted(candidates, key=lambda name: not is_id_name(name)):
        ids = column_ids(table, name)
        if ids.is_unique and not ids.hasnans:
            return ids
    return None


def column_ids(table: Table, name: str) -> pd.Index:
    """A column's cells as they are spelled."""
    cells = table.without_codes().as_labels(name)
    ids = pd.Index(cells.astype(object), name="id" if name == "unnamed_1" else name)
    return ids.infer_objects()  # pandas 3 has a type for text, which a loaded study has too
