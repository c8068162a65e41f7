"""The `data:` section of a config."""

import codecs
import csv
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from pythae_bf._utils.messages import suggest
from pythae_bf._utils.options import Options

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_COLUMNS_AND_CODES = re.compile(r"(.*[^<>=!\s])\s*=\s*([^=]+)")


def _listed(value: Any) -> Any:
    """Let one name stand for a list of one, as in `exclude: quality`."""
    single = isinstance(value, str | int | float) and not isinstance(value, bool)
    return [value] if single else value


def _separated(value: Any) -> Any:
    """Let `a,b,c` stand for a list. An entry with a comma goes in double quotes."""
    if isinstance(value, list | tuple):  # YAML reads True and False as switches
        return [str(entry) if isinstance(entry, bool) else entry for entry in value]
    if isinstance(value, str):
        return [entry.strip() for entry in next(csv.reader([value], skipinitialspace=True), [])]
    return _listed(value)


Names = Annotated[list[str], BeforeValidator(_listed)]
Entries = Annotated[list[str], BeforeValidator(_separated)]
Fraction = Annotated[float, Field(ge=0, lt=1)]


class DataOptions(Options):
    """Where the data is, how to read it, and what each column is for."""

    source: str | None = None
    """A file, a folder of images, or the name of a dataset."""
    options: dict[str, Any] = {}
    """The options of a named dataset."""

    separator: str | None = None
    """What separates cells: a character, `tab` or `space`. Detected by default."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Detected by default."""
    encoding: str | None = None
    """The text encoding, such as `cp1250`. Detected by default."""
    header: bool | None = None
    """Whether the first row holds names. Detected by default."""
    skip_rows: int | None = Field(None, ge=0)
    """Lines above the table. Detected by default."""
    skip_footer: int | None = Field(None, ge=0)
    """Rows below the table, not counting empty ones. Detected by default."""
    sheet: str | None = None
    """The sheet of a workbook, by name or by number from 1."""
    key: str | None = None
    """The array in an npz or HDF5 file, the layer of an h5ad file, or the file in an archive."""
    views: Entries = []
    """The kinds of features to analyse together, such as `rna,prot`, or `all`. By default a 10x
    file or an h5mu file gives its gene expression alone."""
    view_column: str | None = None
    """The column that names each feature's view: of `var`, or of a table with features in rows."""
    features_in_rows: bool = False
    """Whether each row is a feature and each column an observation. Detected by default."""
    features_in_columns: bool = False
    """Whether each row is an observation, even if the table looks transposed."""
    na_values: Names | dict[str, Annotated[Entries, Field(min_length=1)]] = []
    """Further spellings or codes of a missing cell, such as -200. For some columns only, an entry
    such as `q*=77`, or a mapping from columns to their codes."""
    levels: dict[str, Entries] = {}
    """The answers of some columns, from the lowest to the highest. They are scored 1, 2, 3."""
    long: Entries = []
    """The columns of a long table that name the row, name the feature and hold the value."""
    keep_codes: bool = False
    """Whether numbers that look like missing-value codes are kept as real values. If not, a clear
    code such as -99 is missing, and an unclear one stops the run."""
    observations: PositiveInt | None = None
    """For a matrix of correlations or covariances, the number of rows that it was computed from."""
    as_is: bool = False
    """Whether to read a plain table, and recognise no export, answer scale or other shape."""

    columns: Names = []
    """The only columns to use as features. `*` stands for any text."""
    exclude: Names = []
    """Columns that are not to be features. Numbers and categories among them become annotations."""
    include: Names = []
    """Columns to use as features, though they would be set aside."""
    include_categorical: bool = False
    """Whether to use every categorical column as features, one for each level."""
    categorical: Names = []
    """Columns whose values are labels, though they may look like numbers."""
    types: dict[str, Literal["continuous", "binary", "ordinal", "count", "categorical"]] = {}
    """The type of some columns, by name or pattern, which chooses their likelihood. Later entries
    win. The default model recognises the types of the others, and any other model takes them as
    continuous."""
    keep_constant: bool = False
    """Whether constant columns stay features, as a model trained elsewhere may need."""
    id: str | None = None
    """The column that names the rows. Detected by default."""
    annotations: Names = []
    """Columns to compare the latents with, in place of modelling them."""
    annotation_file: str | None = None
    """A table of annotations, matched to the rows by identifier, or else by position."""
    conditions: Names = []
    """Columns that a conditional model is given."""
    labels: Names = []
    """Columns that a semi-supervised model learns from. Rows may lack them."""
    factors: Names = []
    """Columns that hold true factors, for the supervised metrics."""
    group: str | None = None
    """A column whose rows stay together in the split, such as a patient or a match."""
    weights: str | None = None
    """A column of sampling weights, which the default model for tables follows."""
    dependence: Literal["independent", "series", "groups"] | None = None
    """How the rows depend on each other, which chooses the null and the split. Detected by
    default, and `groups` where there is a `group`."""
    keep_ties: bool = False
    """Whether copies, totals, indicators and shares are treated as ordinary columns. If not, a
    warning names them, and they do not count as evidence of a factor."""

    log: Annotated[bool | list[str], BeforeValidator(_listed)] = False
    """Take log(1 + x) of all features, or of those listed."""
    transform: bool = False
    """Whether skewed features get logarithms, and shares log-ratios. A run of the default model
    for tables turns it on."""
    depth: bool | None = None
    """For 30 or more columns of counts, whether a row's total is sequencing depth, which the model
    adjusts for. By default it is if there are 100 or more such columns, or if their means differ
    tenfold."""
    keep_outliers: bool = False
    """Whether values that lie far from the rest of their column are modelled. If not, a warning
    names them, and they count as missing."""
    top_features: int | None = Field(None, ge=2)
    """Keep this many features, those with the largest variance after any log."""
    standardize: bool | None = None
    """Whether to scale to mean 0 and variance 1. By default tables are, and images are not."""

    image_size: Annotated[list[PositiveInt], BeforeValidator(_listed)] = Field([], max_length=2)
    """Resize images to a square of this side, or to [height, width]."""
    crop: Annotated[list[PositiveInt], BeforeValidator(_listed)] = Field([], max_length=2)
    """First cut a square of this side, or [height, width], from the centre of each image."""
    channels: Literal[1, 3] | None = None
    """Turn images grey (1) or RGB (3)."""
    channel_order: Literal["first", "last"] | None = None
    """Where an array of images has its channels. Detected by default."""
    row_shape: list[PositiveInt] | None = None
    """The shape in which a model takes one row. A checkpoint's `input_dim` sets it, and an array of
    such rows is then read without any change of layout."""
    pages: Literal["images", "channels", False] | None = None
    """What the pages of a TIFF file are, or false to read the first alone. By default a lone
    file's pages are images, and ImageJ's or OME's description says which are channels."""
    stretch: bool | None = None
    """Whether the range that the pixels use is mapped onto 0 to 1. By default it is for files of
    more than 8 bits a pixel."""
    signals: Literal[False] | None = None
    """With false, an array of (rows, 1, length) is images one pixel high, and not a table."""

    limit: PositiveInt | None = None
    """Use a random subset of this many rows, drawn with `split_seed`."""
    test_fraction: Fraction = 0.2
    """The share of rows held out for testing. A run of the default model for tables needs none."""
    validation_fraction: Fraction = 0
    """The share of rows held out for schedulers, stopping and tuning."""
    random_split: bool = False
    """Whether single rows are held out even if they depend on each other. A `group` still holds."""
    split_seed: int = Field(0, ge=0)
    """The seed of the split, which all models of a study share."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = _SEPARATOR_NAMES.get(value, value)
        if len(value) != 1 or value in '"\r\n':
            raise ValueError(f"expected one character, 'tab' or 'space', found {value!r}")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            if value is not None:
                codecs.lookup(value)
                "a".encode(value)  # refuses codecs that are not for text
        except LookupError:
            raise ValueError(f"there is no encoding {value!r}. Try utf-8 or cp1252") from None
        return value

    @field_validator("types", mode="before")
    @classmethod
    def _known_types(cls, types: Any) -> Any:
        known = get_args(get_args(cls.model_fields["types"].annotation)[1])
        for columns, kind in types.items() if isinstance(types, dict) else ():
            if kind not in known:
                hint = suggest(str(kind), known).rstrip(".")
                raise ValueError(f"{columns!r} is given the unknown type {kind!r}. {hint}")
        return types

    @field_validator("levels")
    @classmethod
    def _distinct_levels(cls, levels: dict[str, list[str]]) -> dict[str, list[str]]:
        for columns, answers in levels.items():
            if not all(answers) or not 1 < len({a.casefold() for a in answers}) == len(answers):
                raise ValueError(
                    f"{columns!r} needs two or more different answers, found {answers}"
                )
        return levels

    @field_validator("long")
    @classmethod
    def _three_columns(cls, names: list[str]) -> list[str]:
        if names and not 2 < len(set(names)) == len(names):
            raise ValueError(f"expected three columns, as in ROW,FEATURE,VALUE, found {names}")
        return names

    @field_validator("decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, value: Any) -> Any:
        return {"comma": ",", "point": ".", "dot": "."}.get(str(value), value)

    @model_validator(mode="after")
    def _rows_are_left(self) -> Self:
        if self.test_fraction + self.validation_fraction >= 1:
            raise ValueError("test_fraction and validation_fraction leave no rows to train on")
        if self.features_in_rows and self.features_in_columns:
            raise ValueError("features_in_rows and features_in_columns contradict each other")
        return self

    @property
    def missing_everywhere(self) -> list[str]:
        """The `na_values` of all columns. One with `=` is among them, since a cell may say that."""
        return self.na_values.get("*", []) if isinstance(self.na_values, dict) else self.na_values

    @property
    def missing_by_column(self) -> dict[str, list[str]]:
        """The `na_values` of some columns, by name or pattern."""
        if isinstance(self.na_values, dict):
            return {columns: codes for columns, codes in self.na_values.items() if columns != "*"}
        found: dict[str, list[str]] = {}
        for entry in filter(None, map(_COLUMNS_AND_CODES.fullmatch, self.na_values)):
            found.setdefault(entry[1], []).extend(_separated(entry[2]))
        return found

    def with_codes(self, codes: Mapping[str, Sequence[str]]) -> Self:
        """These options with further `na_values`.

        Parameters
        ----------
        codes : mapping
            By the name or pattern of some columns, or by `*` for all.
        """
        known = {"*": self.missing_everywhere, **self.missing_by_column}
        known |= {key: [*known.get(key, ()), *own] for key, own in codes.items()}
        return self.model_copy(update={"na_values": known}) if codes else self

    def relative_to(self, folder: Path) -> Self:
        """These options with every path made absolute.

        Parameters
        ----------
        folder : Path
            Where relative paths start.
        """

        def resolved(path: str) -> str:
            return str((folder / Path(path).expanduser()).resolve())

        changes: dict[str, Any] = {}
        if self.source is not None and not is_named(self.source):
            changes["source"] = resolved(self.source)
        if self.annotation_file is not None:
            changes["annotation_file"] = resolved(self.annotation_file)
        if isinstance(self.options.get("folder"), str):
            changes["options"] = {**self.options, "folder": resolved(self.options["folder"])}
        return self.model_copy(update=changes)

    def for_new_data(self, source: Any) -> Self:
        """The options that carry over from a study's data to new data, with no rows held out.

        The study's own file is read as it was, and a file of the same type in the same dialect.

        Parameters
        ----------
        source : str, path or object
            The new data.
        """
        kept = {"na_values", "features_in_rows", "channel_order", "pages", "id", "long"}
        kept |= {"views", "features_in_columns"}
        if hasattr(source, "obsm"):  # an AnnData or a MuData
            kept |= {"key", "view_column"}
        if self.source is not None and isinstance(source, str | os.PathLike):
            ours, theirs = Path(self.source), Path(source).expanduser().resolve()
            if ours.suffix and ours.suffix.lower() == theirs.suffix.lower():
                kept |= {"key", "view_column", "sheet", "separator", "decimal", "encoding"}
            if ours == theirs:
                kept |= {"header", "skip_rows", "skip_footer"}
        plain: dict[str, Any] = {"test_fraction": 0, "dependence": "independent", "keep_ties": True}
        return type(self)(**self.model_dump(include=kept), **plain)


def is_named(source: str) -> bool:
    """Whether `source` is the name of a registered dataset.

    Parameters
    ----------
    source : str
        A name or a path. Write `./NAME` for a file that is called like a dataset.
    """
    from pythae_bf import registry  # imports numpy

    return source in registry.entries("dataset")
