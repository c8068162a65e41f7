"""What a reader found in a source, before any column is given a role."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import listed, quoted
from pythae_bf.api import BoolArray, Factors, FloatArray, IntArray, RowStore
from pythae_bf.io import limits
from pythae_bf.io.stores import subset
from pythae_bf.notices import Notice

IDENTIFIER = "identifier"
CATEGORICAL = "categorical"
ANNOTATION = "annotation"
WEIGHT = "sampling weight"


@dataclass(frozen=True)
class Locations:
    """Where the rows stand in their source, for messages: `survey.csv, line 214`."""

    source: str
    unit: str = "row"
    numbers: IntArray | None = None

    def cell(self, row: int, column: str) -> str:
        number = row + 1 if self.numbers is None else self.numbers[row]
        return f"{self.source}, {self.unit} {number}, column {quoted(column)}"


@dataclass(frozen=True)
class WholeMatrix:
    """A matrix that is too large to hold, of which the rows at `sampled` have been read."""

    read: Callable[[slice], Any]
    """Gives some rows, with the columns that `columns` names."""
    columns: pd.Index
    ids: pd.Index
    annotations: pd.DataFrame
    sampled: IntArray
    rows_at_once: int


@dataclass
class Table:
    """A table, or images with a table of their labels.

    Each of `names` is in `numeric`, in `labels` or in both: whole numbers with leading zeros, or
    too long for a float, keep their spelling.
    """

    locations: Locations
    """Where the rows stand in their source."""
    numbers: Any
    """(rows, numeric columns), dense or sparse, with NaN for a missing cell."""
    names: list[str] = field(default_factory=list)
    """The columns, in the source's order."""
    numeric: dict[str, int] = field(default_factory=dict)
    """The column of `numbers` that holds each name."""
    labels: dict[str, pd.Categorical] = field(default_factory=dict)
    """The columns of text."""
    errors: dict[str, str] = field(default_factory=dict)
    """What is wrong with a column. It is an error only if the column is used."""
    named: bool = True
    """False if we made the names up."""
    is_matrix: bool = False
    """True for an array, where every column is a measurement and none an identifier."""
    owns_numbers: bool = False
    """True if `numbers` is our own float64 array, which a dataset can take without a copy."""
    metadata: dict[str, pd.Series] = field(default_factory=dict)
    """Columns that came beside the data, such as class labels. Never features."""
    ids: pd.Index | None = None
    """The rows' own names."""
    repeated_ids: pd.Index | None = None
    """The rows' own names, where they repeat and so may name groups."""
    images: RowStore | None = None
    """(rows, channels, height, width), if the source holds images."""
    deep: bool = False
    """True for image files of more than 8 bits a pixel."""
    factors: Factors | None = None
    """The true factors, where they are known."""
    missing_codes: Sequence[float] = ()
    """Numbers that stand for missing in every column."""
    column_codes: dict[str, Sequence[float]] = field(default_factory=dict)
    """Further codes for missing, of single columns."""
    aside: dict[str, str] = field(default_factory=dict)
    """The columns that the format says are no features, and why. `IDENTIFIER` names the rows,
    `CATEGORICAL` and `ANNOTATION` make annotations, and a `WEIGHT` is offered for weighting."""
    feature_labels: dict[str, str] = field(default_factory=dict)
    """A question's text, a variable's label or a gene's description."""
    codes: dict[str, dict[str, float]] = field(default_factory=dict)
    """The number behind each of a column's `labels`: its code, or its place among ordered ones."""
    ranked: set[str] = field(default_factory=set)
    """The columns that the file declares to be ordinal."""
    nominal: set[str] = field(default_factory=set)
    """The columns that the file declares to have no order."""
    questions: set[str] = field(default_factory=set)
    """The columns that the file declares to be the user's own, whatever they are called."""
    features_in: Literal["rows", "columns"] | None = None
    """Where the features are, if the format settles that."""
    about_columns: pd.DataFrame | None = None
    """With features in rows, the annotations of the samples, indexed by their columns."""
    intensities: bool = False
    """True if the numbers are an instrument's readings, and no counts even where they are whole."""
    sample_names: dict[str, str] = field(default_factory=dict)
    """With features in rows, the name of each sample whose column is called otherwise."""
    views: dict[str, str] = field(default_factory=dict)
    """The view of each feature, where the source tells kinds of features apart."""
    whole: WholeMatrix | None = None
    """If these rows are a sample of a large matrix, the way to all of its rows."""
    steps: list[str] = field(default_factory=list)
    """What was done in reading, for the report."""
    warnings: list[str] = field(default_factory=list)
    """What the user should check."""

    @classmethod
    def of_images(cls, source: str, images: RowStore, **parts: Any) -> Table:
        """A table of images, with no columns yet.

        Parameters
        ----------
        source, images : str and RowStore
            Its name for messages, and the images.
        **parts
            Other fields.
        """
        return cls(
            Locations(source, "image"), np.empty((images.shape[0], 0)), images=images, **parts
        )

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    @property
    def source(self) -> str:
        return self.locations.source

    def __contains__(self, name: str) -> bool:
        return name in self.numeric or name in self.labels or name in self.metadata

    def relabel(self, source: str) -> None:
        """Give the source another name in later messages.

        Parameters
        ----------
        source : str
            The new name.
        """
        self.locations = replace(self.locations, source=source)

    def rename(self, names: list[str]) -> None:
        """Name the columns of a table that holds only numbers.

        Parameters
        ----------
        names : list of str
            One for each column, all different.
        """
        self.names, self.numeric = names, {name: j for j, name in enumerate(names)}
        self.named = True

    def blocks(self, names: Sequence[str]) -> Iterator[tuple[slice, FloatArray]]:
        """Numeric columns a few at a time, each block with its place in `names`.

        A block is a float64 copy, in which the codes for missing have become NaN.

        Parameters
        ----------
        names : sequence of str
            Numeric columns.
        """
        for part in column_blocks(len(self), len(names)):
            stored = self.numbers[:, [self.numeric[name] for name in names[part]]]
            stored = stored.toarray() if hasattr(stored, "toarray") else stored
            block = np.asfortranarray(stored, dtype=np.float64)
            for code in self.missing_codes:
                with np.errstate(over="ignore"):
                    single = np.float32(code)  # -99.9 is another number in float32
                block[(block == code) | (block == single)] = np.nan
            for j, name in enumerate(names[part] if self.column_codes else ()):
                codes = np.array(self.column_codes.get(name, ()))
                block[np.isin(block[:, j], [*codes, *codes.astype(np.float32)]), j] = np.nan
            yield part, block

    def set_numbers(self, columns: dict[str, FloatArray]) -> None:
        """Have some columns hold these numbers, in place of their labels or earlier numbers.

        Parameters
        ----------
        columns : dict of str to ndarray
            The values, by name.
        """
        if not columns:
            return
        for name in columns:
            self.numeric.setdefault(name, len(self.numeric))
            for earlier in (self.labels, self.errors, self.column_codes):
                earlier.pop(name, None)
        stored = self.numbers.toarray() if hasattr(self.numbers, "toarray") else self.numbers
        self.numbers, self.owns_numbers = np.empty((len(self), len(self.numeric)), order="F"), True
        self.numbers[:, : stored.shape[1]] = stored
        for name, values in columns.items():
            self.numbers[:, self.numeric[name]] = values
        # A code of the file, such as 0, may also be a score.
        for name in self.numeric.keys() - columns.keys() if self.missing_codes else ():
            self.column_codes[name] = [*self.column_codes.get(name, ()), *self.missing_codes]
        self.missing_codes = ()

    def copy(self) -> Table:
        """A table whose columns and notices can be changed, and which shares their values."""
        own = {
            name: part.copy() for name, part in vars(self).items() if isinstance(part, dict | list)
        }
        return replace(self, **own)  # type: ignore[arg-type]

    def without_codes(self) -> Table:
        """The same table with no number counted as missing: 999 may be someone's identifier."""
        return replace(self, missing_codes=(), column_codes={})

    def column(self, name: str) -> pd.Series:
        """One column, as floats or as categories.

        Parameters
        ----------
        name : str
            Its name.
        """
        if name in self.numeric:
            return pd.Series(next(self.blocks([name]))[1][:, 0])
        return pd.Series(self.labels[name]) if name in self.labels else self.metadata[name]

    def as_labels(self, name: str) -> pd.Series:
        """One column as categories, spelled as in the source.

        Parameters
        ----------
        name : str
            Its name.
        """
        return pd.Series(self.labels[name] if name in self.labels else to_labels(self.column(name)))

    def take(self, rows: IntArray) -> Table:
        """Some of the rows. Lazy images stay lazy.

        Parameters
        ----------
        rows : ndarray
            Their positions.
        """
        numbers = self.locations.numbers
        return replace(
            self,
            locations=replace(
                self.locations, numbers=rows + 1 if numbers is None else numbers[rows]
            ),
            numbers=self.numbers[rows],
            labels={
                name: cells[rows].remove_unused_categories() for name, cells in self.labels.items()
            },
            metadata={
                name: cells.iloc[rows].reset_index(drop=True)
                for name, cells in self.metadata.items()
            },
            ids=None if self.ids is None else self.ids[rows],
            repeated_ids=None if self.repeated_ids is None else self.repeated_ids[rows],
            images=None if self.images is None else subset(self.images, rows),
            factors=self.factors and replace(self.factors, values=self.factors.values[rows]),
        )


def column_blocks(rows: int, columns: int, cells: int = 2**18) -> Iterator[slice]:
    """Slices of the columns, so narrow that working copies of them cost little memory."""
    width = max(1, cells // max(rows, 1))
    for start in range(0, columns, width):
        yield slice(start, min(start + width, columns))


def column_moments(
    block: FloatArray, total: Callable[..., FloatArray] = np.sum
) -> tuple[FloatArray, FloatArray, IntArray, BoolArray]:
    """Mean, variance and count of each column's known cells, and if they vary. Spoils `block`."""
    varies = np.fmin.reduce(block, axis=0) < np.fmax.reduce(block, axis=0)
    gaps = np.isnan(block)
    counts = len(block) - np.count_nonzero(gaps, axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        np.copyto(block, 0, where=gaps)
        mean = total(block, axis=0) / counts.clip(1)
        block -= mean
        np.copyto(block, 0, where=gaps)
        return mean, total(np.square(block, out=block), axis=0) / counts.clip(1), counts, varies


def label_of(value: Any) -> str:
    """A value as a label, such that 2, 2.0 and '2' are one level."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def to_labels(values: Any) -> pd.Categorical:
    """Any values as categories that are strings, in the order of the values where they have one."""
    cells = pd.Categorical(values).remove_unused_categories()
    codes, levels = pd.factorize(np.array([label_of(v) for v in cells.categories], dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[cells.codes], levels)


def group_codes(cells: pd.Series | pd.Index) -> IntArray:
    """A code from 0 for each distinct value. A row without one is alone with its code."""
    codes = pd.factorize(cells)[0].astype(np.int64)
    return np.where(codes < 0, codes.max() + (codes < 0).cumsum(), codes)


def made_up_names(count: int) -> list[str]:
    return [f"x{j + 1}" for j in range(count)]


def unique_names(
    given: Sequence[str], source: str, warnings: list[str], *, as_scanpy: bool = False
) -> list[str]:
    """The names, with `unnamed_3` for an empty third one and `a_2` for a second `a`.

    Parameters
    ----------
    given, source : sequence of str, and str
        The names, and that of their file.
    warnings : list of str
        A notice is added to it if names repeat.
    as_scanpy : bool, default=False
        Whether a second `a` becomes `a-1`, as with `var_names_make_unique`.
    """
    names, repeated = [], []
    taken = set(given)
    last_suffix: dict[str, int] = {}
    for position, name in enumerate(given):
        if name and name not in last_suffix:
            last_suffix[name] = 0 if as_scanpy else 1
            names.append(name)
            continue
        stem = f"{name}{'-' if as_scanpy else '_'}" if name else "unnamed_"
        suffix = last_suffix[name] + 1 if name else position + 1
        while f"{stem}{suffix}" in taken:
            suffix += 1
        last_suffix[name] = suffix
        names.append(f"{stem}{suffix}")
        taken.add(names[-1])
        repeated += names[-1:] * bool(name)
    if repeated:
        finding = (
            f"{source} repeats some column names. The repeats were renamed to {listed(repeated)}."
        )
        warnings.append(Notice(finding, code="repeated_names", columns=repeated))
    return names


def metadata_columns(frame: pd.DataFrame, *, classes: bool = False) -> dict[str, pd.Series]:
    """Columns as floats or as categories, for `Table.metadata`.

    Parameters
    ----------
    frame : DataFrame
        A row for each observation.
    classes : bool, default=False
        Whether a column of a few whole numbers holds labels.
    """
    columns = {}
    for name, cells in frame.reset_index(drop=True).items():
        coded = (
            classes and cells.dtype.kind in "iu" and cells.nunique() <= limits.MAX_ANNOTATION_LEVELS
        )
        if cells.dtype.kind in "iuf" and not coded:
            columns[str(name)] = pd.Series(cells.to_numpy(np.float64, na_value=np.nan))
        else:
            columns[str(name)] = pd.Series(to_labels(cells))
    return columns
