"""The `pythae-bf` command: thin commands over the Python API."""

import errno
import io
import logging
import sys
import warnings
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from pythae_bf import __version__
from pythae_bf._utils.memory import OUT_OF_MEMORY, is_out_of_memory
from pythae_bf.cli.data import encode, inspect
from pythae_bf.cli.extensions import check, plugins
from pythae_bf.cli.jobs import compare, evaluate, export, recovery, rotate, run, train, tune
from pythae_bf.cli.publishing import name, paper
from pythae_bf.errors import StudyWarning, UserError, notice_of
from pythae_bf.notices import as_flags

COMMANDS = {
    command.__name__: command
    for command in (
        run,
        train,
        evaluate,
        rotate,
        encode,
        name,
        paper,
        export,
        inspect,
        compare,
        tune,
        recovery,
        plugins,
        check,
    )
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in COMMANDS.values():
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pythae-bf {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the hidden factors in a table or a set of images, and whether to trust them."""


def main(args: list[str] | None = None) -> None:
    """Run a command and exit: with status 2 and no traceback for a user's mistake."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe on Windows cannot encode every name
            stream.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("pythae_bf"), logging.StreamHandler()
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if issubclass(category, StudyWarning):
            print(f"warning: {notice_of(message).worded(as_flags)}", file=sys.stderr)
        else:
            show_other(message, category, *rest, **more)

    with warnings.catch_warnings(action="default", category=StudyWarning), ExitStack() as undo:
        undo.callback(log.setLevel, log.level)
        undo.callback(log.removeHandler, handler)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        warnings.showwarning = show
        try:
            # On Windows, Click would otherwise expand a pattern of columns into matching file
            # names.
            app(args, prog_name="pythae-bf", windows_expand_args=False)
        except UserError as error:
            _fail(notice_of(error).worded(as_flags))
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                _fail(OUT_OF_MEMORY.worded(as_flags))
            raise
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                _fail(
                    f"{error}. Free some disk space, and run the same command again, which will "
                    "resume."
                )
            if error.filename is not None:
                _fail(f"{error.filename}: {error.strerror}.")
            raise


def _fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    raise SystemExit(2)
