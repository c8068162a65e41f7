"""`pythae-bf plugins` and `check`. Their work imports torch, so it stands in other modules."""

from typing import Annotated

import typer

from pythae_bf.cli.flags import Plugins

_NAMES = (
    "Models, evaluators or aligners. Default: those of the --plugin files, or else of every "
    "installed plugin, or else the built-in ones."
)


def plugins(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Show this one's options.", show_default=False),
    ] = None,
    files: Plugins = None,
) -> None:
    """List all that is registered, with its origin, or show one item's options and defaults."""
    from pythae_bf.cli.listing import details, overview

    print(overview() if name is None else details(name))


def check(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help=_NAMES, show_default=False)
    ] = None,
    files: Plugins = None,
) -> None:
    """Run the conformance checks on plugins. The status is 1 if any check fails."""
    from pythae_bf.cli.checking import run_checks

    if not run_checks(names, from_files=bool(files)):
        raise typer.Exit(1)
