"""The flags of every command that runs a job."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from pythae_bf.cli.data_flags import with_data_flags

Source = Annotated[
    str,
    typer.Argument(
        metavar="DATA_OR_YAML",
        help="A data file, a folder of images, a dataset's name, or a config.",
        show_default=False,
    ),
]
Seeds = Annotated[int | None, typer.Option("--seeds", metavar="N", help="How many seeds to train.")]
Model = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The model to train.")]
TrustPickle = Annotated[
    bool, typer.Option("--trust-pickle", help="Run the code in pickled networks.")
]
Config = Annotated[
    str | None, typer.Option("--config", metavar="YAML", help="A config to use with this data.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file with plugin hooks. Repeatable."),
]


def _flag(kind: Any, spelling: str, metavar: str, text: str) -> Any:
    return Annotated[kind, typer.Option(spelling, metavar=metavar, help=text, show_default=False)]


# By the keyword argument of the Python API that each one sets.
_FLAGS = {
    "config": Config,
    "overrides": _flag(list[str] | None, "--set", "KEY=VALUE", "As in model.beta=0.5. Repeatable."),
    "evaluators": _flag(list[str] | None, "--evaluator", "NAME", "Not the default. Repeatable."),
    "aligner": _flag(str | None, "--aligner", "NAME", "Default: gas."),
    "jobs": _flag(int | None, "--jobs", "N", "Worker processes. Default: one for each core."),
    "threads": _flag(int | None, "--threads", "N", "Threads in each worker. Default: 1."),
    "stack": _flag(int | None, "--stack", "N", "Seeds to train as one batched network."),
    "device": _flag(str | None, "--device", "NAME", "auto (the default), cpu, cuda or mps."),
    "scheduler": _flag(str | None, "--scheduler", "ADDRESS", "Run on this Dask cluster."),
}


def with_job_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--out`, `--plugin`, the flags above and the data flags to a typer command.

    The command takes `job`: the keyword arguments for the Python API, `out` and `data` among them.
    """
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    signature = inspect.signature(command)
    parameters = [
        *(parameter for name, parameter in signature.parameters.items() if name != "job"),
        keyword("out", annotation=_flag(Path, "--out", "DIR", "The folder to write.")),
        *(keyword(name, default=None, annotation=flag) for name, flag in _FLAGS.items()),
        keyword("plugins", default=None, annotation=Plugins),
    ]

    @functools.wraps(command)
    def with_flags(*args: Any, data_flags: dict[str, Any], **kwargs: Any) -> None:
        load_plugins(kwargs.pop("plugins"))
        given = {name: kwargs.pop(name) for name in ("out", *_FLAGS)}
        job = {name: value for name, value in given.items() if value not in (None, [])}
        command(*args, job={**job, "data": data_flags}, **kwargs)

    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return with_data_flags(with_flags)


def load_plugins(files: list[Path] | None) -> None:
    from pythae_bf.registry import load_plugin

    for file in files or ():
        load_plugin(file)


def print_report_path(out: Path) -> None:
    print(f"\nReport: {out / 'report.html'}")
