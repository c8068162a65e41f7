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
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
Seeds = Annotated[int | None, typer.Option("--seeds", metavar="N", help="How many seeds to train.")]
Model = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The model to train.")]
_N_FACTORS = "The default for tables fits this many, and does not count. Others find at most N."
NFactors = Annotated[int | None, typer.Option("--n-factors", metavar="N", help=_N_FACTORS)]
TrustPickle = Annotated[
    bool, typer.Option("--trust-pickle", help="Run the code in pickled networks.")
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
    "config": (str, "--config", "YAML", "A config to use with this data."),
    "overrides": (list[str], "--set", "KEY=VALUE", "As in model.beta=0.5. Repeatable."),
}
JOB = {
    **CONFIG,
    "overwrite": (bool, "--overwrite", None, _OVERWRITE),
    "evaluators": (list[str], "--evaluator", "NAME", "Not the default. Repeatable."),
    "rotation": (str, "--rotation", "NAME", "New axes: geomin, varimax, independent or target."),
    "feature_sets": (
        str,
        "--feature-sets",
        "FILE",
        "Gene sets (GMT) or a key, to test factors on.",
    ),
    "aligner": (str, "--aligner", "NAME", "Default: gas."),
    "jobs": (int, "--jobs", "N", "Worker processes. Default: one for each core, or 1 on a GPU."),
    "threads": (int, "--threads", "N", "Threads in each worker. Default: 1."),
    "stack": (int, "--stack", "N", "Seeds to train as one batched network."),
    "device": (str, "--device", "NAME", "auto (the default, which is the CPU), cpu, cuda or mps."),
    "scheduler": (str, "--scheduler", "ADDRESS", "Run on this Dask cluster."),
}
DATA = {
    "na_values": (list[str], "--na-value", "TEXT", "A code for missing, or COLS=CODE. Repeatable."),
    "keep_codes": (bool, "--keep-codes", None, "Take numbers such as -99 as values."),
    "observations": (int, "--observations", "N", "The rows behind a correlation matrix."),
    "levels": (
        list[str],
        "--levels",
        "COLS=A,B,C",
        "Answers in order, scored 1, 2, 3. Repeatable.",
    ),
    "long": (str, "--long", "ROW,FEATURE,VALUE", "Pivot a long table on these columns."),
    "as_is": (bool, "--as-is", None, "Read a plain table, and infer nothing about its layout."),
    "separator": (str, "--separator", "CHAR", "A character, 'tab' or 'space'."),
    "decimal": (str, "--decimal", "MARK", "The decimal mark: 'point' or 'comma'."),
    "encoding": (str, "--encoding", "NAME", "The text encoding, such as cp1250."),
    "header": (bool, "--header/--no-header", None, "Whether the first row holds names."),
    "skip_rows": (int, "--skip-rows", "N", "Lines above the table."),
    "skip_footer": (int, "--skip-footer", "N", "Rows below the table."),
    "sheet": (str, "--sheet", "NAME", "The sheet of a workbook."),
    "key": (str, "--key", "NAME", "The array, layer or file inside the data file."),
    "views": (str, "--views", "NAMES", "The kinds of features to analyse: rna,prot or all."),
    "view_column": (str, "--view-column", "COL", "Names the view of each feature."),
    "features_in_rows": (bool, "--features-in-rows", None, "Each row is a feature."),
    "features_in_columns": (bool, "--features-in-columns", None, "Each row is an observation."),
    "exclude": (list[str], "--exclude", "COL", "Not a feature. Repeatable."),
    "columns": (list[str], "--columns", "COLS", "The only features: a,b or 'gene_*'."),
    "include": (list[str], "--include", "COL", "A feature, though it would be set aside."),
    "include_categorical": (bool, "--include-categorical", None, "Model categories too."),
    "categorical": (list[str], "--categorical", "COL", "Its values are labels."),
    "types": (
        list[str],
        "--type",
        "COLS=TYPE",
        "binary, ordinal, count, categorical or continuous.",
    ),
    "id": (str, "--id", "COL", "Names the rows."),
    "annotations": (
        list[str],
        "--annotation",
        "COL",
        "Compare the scores with it, and the loadings between its groups.",
    ),
    "annotation_file": (str, "--annotation-file", "FILE", "A table of annotations."),
    "conditions": (list[str], "--condition", "COL", "Given to a conditional model."),
    "labels": (list[str], "--label", "COL", "For a semi-supervised model to learn from."),
    "factors": (list[str], "--factor", "COL", "A true factor, for supervised metrics."),
    "group": (str, "--group", "COL", "Its rows stay together in the split."),
    "weights": (str, "--weights", "COL", "Sampling weights."),
    "dependence": (str, "--dependence", "KIND", "Of the rows: independent, series or groups."),
    "keep_ties": (bool, "--keep-ties", None, "Treat copies and totals as ordinary columns."),
    "log": (bool, "--log", None, "Take log(1 + x) of every feature."),
    "transform": (bool, "--transform/--no-transform", None, "Logs for skewed columns and shares."),
    "depth": (bool, "--depth/--no-depth", None, "Whether a row's total count is its depth."),
    "keep_outliers": (bool, "--keep-outliers", None, "Do not treat gross outliers as missing."),
    "top_features": (int, "--top-features", "N", "Keep the N most variable features."),
    "standardize": (bool, "--standardize/--no-standardize", None, "To mean 0 and sd 1."),
    "limit": (int, "--limit", "N", "Use a seeded random subset of N rows."),
    "image_size": (int, "--image-size", "N", "Resize images to N by N."),
    "crop": (int, "--crop", "N", "First cut N by N from the centre of each image."),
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
