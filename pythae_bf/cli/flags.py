"""The arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import pythae_bf as bf
from pythae_bf.errors import ConfigError

Command = Callable[..., None]


def _flag(kind: Any, spelling: str, metavar: str | None, text: str) -> Any:
    option = typer.Option(spelling, metavar=metavar, help=text, show_default=False)
    return Annotated[kind | None, option]


def _load_plugins(files: list[Path] | None) -> list[Path] | None:
    for file in files or ():
        bf.load_plugin(file)
    return files


def _columns_and_type(text: str) -> tuple[str, str]:
    columns, _, kind = text.rpartition("=")
    if not columns:
        raise ConfigError(f"--type {text}: expected COLUMNS=TYPE, as in --type 'q*=ordinal'.")
    return columns.strip(), kind.strip().lower()


def _columns_and_levels(text: str) -> tuple[str, str]:
    columns, _, levels = text.partition("=")
    if not levels:
        raise ConfigError(f"--levels {text}: expected COLUMNS=a,b,c, as in --levels 'q*=low,high'.")
    return columns.strip(), levels


Source = Annotated[
    str,
    typer.Argument(
        metavar="DATA_OR_YAML",
        help="A data file, a folder of images, a dataset's name, or a config.",
        show_default=False,
    ),
]
Out = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="The folder to write the results to.")
]
Seeds = Annotated[
    int | None,
    typer.Option(
        "--seeds",
        metavar="N",
        help="How many times to fit the model, each with its own random seed.",
    ),
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="NAME", help="The model to train. 'pythae-bf plugins' lists the models."
    ),
]
_N_FACTORS = (
    "How many factors to find. The default model for tables fits exactly N. Other models find at "
    "most N."
)
NFactors = Annotated[int | None, typer.Option("--n-factors", metavar="N", help=_N_FACTORS)]
TrustPickle = Annotated[
    bool,
    typer.Option(
        "--trust-pickle",
        help="Load pickled networks, which runs the code in them. Use it only for files that you "
        "trust.",
    ),
]
_OVERWRITE = "Replace files that pythae-bf did not write, or that were changed since."
Overwrite = Annotated[bool, typer.Option("--overwrite", help=_OVERWRITE)]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        help="A Python file with plugin hooks. Repeatable.",
        callback=_load_plugins,
    ),
]
"""The files are loaded while the command line is read."""

# Each table is keyed by the argument of the Python API, or the field of `DataOptions`.
CONFIG = {
    "config": (str, "--config", "YAML", "A YAML config to use with this data."),
    "overrides": (
        list[str],
        "--set",
        "KEY=VALUE",
        "Set any option of the config, as in model.beta=0.5. Repeatable.",
    ),
}
JOB = {
    **CONFIG,
    "overwrite": (bool, "--overwrite", None, _OVERWRITE),
    "evaluators": (
        list[str],
        "--evaluator",
        "NAME",
        "An evaluator to run in place of the default ones. Repeatable.",
    ),
    "rotation": (
        str,
        "--rotation",
        "NAME",
        "Rotate the latents after training: geomin, varimax, independent or target.",
    ),
    "feature_sets": (
        str,
        "--feature-sets",
        "FILE",
        "Test each factor for known sets of features: gene sets (GMT), or a table of items and "
        "their scales.",
    ),
    "aligner": (str, "--aligner", "NAME", "How latents are matched between seeds. Default: gas."),
    "jobs": (
        int,
        "--jobs",
        "N",
        "The number of worker processes. Default: one for each core, or 1 on a GPU.",
    ),
    "threads": (int, "--threads", "N", "The number of threads in each worker. Default: 1."),
    "stack": (int, "--stack", "N", "Train N seeds at a time, as one batched network."),
    "device": (
        str,
        "--device",
        "NAME",
        "Where to train: cpu, cuda or mps. Default: auto, which is the CPU.",
    ),
    "scheduler": (
        str,
        "--scheduler",
        "ADDRESS",
        "Run on the Dask cluster whose scheduler has this address.",
    ),
}
DATA = {
    "na_values": (
        list[str],
        "--na-value",
        "TEXT",
        "A code that marks a missing value. COLS=CODE applies it to some columns only. Repeatable.",
    ),
    "keep_codes": (
        bool,
        "--keep-codes",
        None,
        "Read numbers such as -99 as real values, not as missing-value codes.",
    ),
    "observations": (
        int,
        "--observations",
        "N",
        "For a correlation matrix, the number of observations that it was computed from.",
    ),
    "levels": (
        list[str],
        "--levels",
        "COLS=A,B,C",
        "The answers in these columns, from lowest to highest. They are scored 1, 2, 3 and so on. "
        "Repeatable.",
    ),
    "long": (
        str,
        "--long",
        "ROW,FEATURE,VALUE",
        "Read a table in long format. Name the columns that hold the row's identifier, the "
        "feature's name and the value.",
    ),
    "as_is": (bool, "--as-is", None, "Read a plain table, and infer nothing about its layout."),
    "separator": (
        str,
        "--separator",
        "CHAR",
        "What separates the columns: a character, 'tab' or 'space'.",
    ),
    "decimal": (str, "--decimal", "MARK", "The decimal mark: 'point' or 'comma'."),
    "encoding": (str, "--encoding", "NAME", "The text encoding, such as cp1250."),
    "header": (bool, "--header/--no-header", None, "Whether the first row holds the column names."),
    "skip_rows": (int, "--skip-rows", "N", "Skip N lines above the table."),
    "skip_footer": (int, "--skip-footer", "N", "Skip N rows below the table."),
    "sheet": (str, "--sheet", "NAME", "The sheet of a workbook to read."),
    "key": (str, "--key", "NAME", "The array, layer or file to read from inside the data file."),
    "views": (
        str,
        "--views",
        "NAMES",
        "The views (kinds of features) to analyse together, such as rna,prot, or all.",
    ),
    "view_column": (
        str,
        "--view-column",
        "COL",
        "The column that says which view each feature belongs to.",
    ),
    "features_in_rows": (
        bool,
        "--features-in-rows",
        None,
        "Read each row as a feature, and each column as an observation.",
    ),
    "features_in_columns": (
        bool,
        "--features-in-columns",
        None,
        "Read each row as an observation, and each column as a feature.",
    ),
    "exclude": (list[str], "--exclude", "COL", "Do not use this column as a feature. Repeatable."),
    "columns": (
        list[str],
        "--columns",
        "COLS",
        "Use only these columns as features, as in a,b or 'gene_*'.",
    ),
    "include": (
        list[str],
        "--include",
        "COL",
        "Use this column as a feature, even if it would be set aside. Repeatable.",
    ),
    "include_categorical": (
        bool,
        "--include-categorical",
        None,
        "Use categorical columns as features too.",
    ),
    "categorical": (
        list[str],
        "--categorical",
        "COL",
        "Read this column's values as categories, even if they are numbers. Repeatable.",
    ),
    "types": (
        list[str],
        "--type",
        "COLS=TYPE",
        "Set the type of these columns: binary, ordinal, count, categorical or continuous. "
        "Repeatable.",
    ),
    "id": (str, "--id", "COL", "The column that identifies each row."),
    "annotations": (
        list[str],
        "--annotation",
        "COL",
        "A column to compare the scores with, such as site or sex. The loadings are also compared "
        "between its groups. Repeatable.",
    ),
    "annotation_file": (
        str,
        "--annotation-file",
        "FILE",
        "A second table, whose columns are annotations of the rows.",
    ),
    "conditions": (
        list[str],
        "--condition",
        "COL",
        "A known variable to give to the model, such as a batch. The default model adjusts for "
        "it. Repeatable.",
    ),
    "labels": (
        list[str],
        "--label",
        "COL",
        "A column for a semi-supervised model or the target rotation to learn from. Repeatable.",
    ),
    "factors": (
        list[str],
        "--factor",
        "COL",
        "A column that holds a true factor, for the supervised metrics. Repeatable.",
    ),
    "group": (
        str,
        "--group",
        "COL",
        "A column that marks related rows, such as one patient's visits. They stay together when "
        "the rows are split.",
    ),
    "weights": (str, "--weights", "COL", "The column of sampling weights."),
    "dependence": (
        str,
        "--dependence",
        "KIND",
        "How the rows depend on each other: independent, series or groups. Detected by default.",
    ),
    "keep_ties": (
        bool,
        "--keep-ties",
        None,
        "Treat columns that are copies or totals of other columns as ordinary features.",
    ),
    "log": (bool, "--log", None, "Take log(1 + x) of every feature."),
    "transform": (
        bool,
        "--transform/--no-transform",
        None,
        "Whether to take logarithms of skewed columns, and log-ratios of shares of a whole.",
    ),
    "depth": (
        bool,
        "--depth/--no-depth",
        None,
        "Whether a row's total count is sequencing depth, which the model then adjusts for.",
    ),
    "keep_outliers": (bool, "--keep-outliers", None, "Do not treat gross outliers as missing."),
    "top_features": (int, "--top-features", "N", "Keep the N most variable features."),
    "standardize": (
        bool,
        "--standardize/--no-standardize",
        None,
        "Whether to scale each feature to mean 0 and standard deviation 1.",
    ),
    "limit": (int, "--limit", "N", "Use a seeded random subset of N rows."),
    "image_size": (int, "--image-size", "N", "Resize images to N by N pixels."),
    "crop": (
        int,
        "--crop",
        "N",
        "Before resizing, cut N by N pixels from the centre of each image.",
    ),
}


def with_flags(**groups: Mapping[str, tuple[Any, ...]]) -> Callable[[Command], Command]:
    """Add --plugin and tables of flags to a command. The argument of each name gets its values."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [one for name, one in signature.parameters.items() if name not in groups]
        keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        parameters.append(keyword("plugins", default=None, annotation=Plugins))
        for group, flags in groups.items():
            for name, flag in flags.items():
                parameters.append(keyword(f"{group}_{name}", default=None, annotation=_flag(*flag)))

        @functools.wraps(command)
        def grouped(plugins: object, **given: Any) -> None:
            for group, flags in groups.items():
                values = {name: given.pop(f"{group}_{name}") for name in flags}
                given[group] = {k: v for k, v in values.items() if v not in (None, [], ())}
                if "types" in given[group]:
                    given[group]["types"] = dict(map(_columns_and_type, given[group]["types"]))
                if "levels" in given[group]:
                    given[group]["levels"] = dict(map(_columns_and_levels, given[group]["levels"]))
            command(**given)

        grouped.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return grouped

    return decorate
