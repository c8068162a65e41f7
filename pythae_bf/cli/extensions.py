"""`pythae-bf plugins` and `check`. Their work imports torch, so it stands in other modules."""

from typing import Annotated

import typer

from pythae_bf.cli.flags import Plugins

_NAMES = (
    "The models, evaluators or aligners to check. Default: those of the --plugin files, or else of "
    "every installed plugin, or else the built-in ones."
)


def plugins(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="Show the options of this model or other plugin.",
            show_default=False,
        ),
    ] = None,
    files: Plugins = None,
) -> None:
    """List the available models and other plugins, or show the options of one."""
    from pythae_bf.cli.listing import details, overview

    print(overview() if name is None else details(name))


def check(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help=_NAMES, show_default=False)
    ] = None,
    files: Plugins = None,
) -> None:
    """Run the conformance checks on plugins. The exit status is 1 if any check fails."""
    from pythae_bf.cli.checking import run_checks

    if not run_checks(names, from_files=bool(files)):
        raise typer.Exit(1)
