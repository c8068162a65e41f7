"""`pythae-bf name` and `paper`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pythae_bf as bf
from pythae_bf._utils.messages import counted, quoted
from pythae_bf.cli.flags import Overwrite
from pythae_bf.cli.jobs import worded_summary
from pythae_bf.errors import FolderError, UserError

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]


def name(
    run: RunFolder,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[LATENT=NAME]...", help="A latent and its new name, as in z1=Anxiety."
        ),
    ] = None,
    flip: Annotated[
        list[str] | None,
        typer.Option(
            "--flip", metavar="LATENT", help="Reverse the sign of this factor. Repeatable."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Name factors and flip their signs, in all of a run's tables and figures."""
    if odd := [text for text in names or () if "=" not in text]:
        raise UserError(f"Expected LATENT=NAME, as in z1=Anxiety, and found {quoted(odd[0])}.")
    study = _study(run)
    study.rename(
        dict(text.split("=", 1) for text in names or ()), flip=flip or (), overwrite=overwrite
    )
    print(worded_summary(study))


def paper(
    run: RunFolder,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")],
    figures: Annotated[
        str, typer.Option(metavar="FORMAT", help="The format of the figures: pdf, svg or png.")
    ] = "pdf",
    threshold: Annotated[
        float, typer.Option(help="Loadings below this size are left blank.")
    ] = 0.3,
    per: Annotated[
        str | None,
        typer.Option(
            metavar="UNIT",
            help="'scores' or 'factor': whether loadings are per standard deviation of the "
            "scores, or of the factor itself.",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the loadings for Excel, LaTeX and lavaan, the figures, and a methods paragraph."""
    options: dict[str, Any] = {"figures": figures, "threshold": threshold, "per": per}
    written = _study(run).save_for_paper(out, overwrite=overwrite, **options)
    print(f"Wrote {counted(len(written), 'file')} to {out}")


def _study(run: Path) -> "bf.Study":
    if not isinstance(study := bf.load(run), bf.Study):
        raise FolderError(f"{run} has no results yet. Evaluate it with 'pythae-bf run'.")
    return study
