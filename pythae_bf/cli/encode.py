"""`pythae-bf encode`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pythae_bf as bf
from pythae_bf._utils.files import write_csv
from pythae_bf.cli.data_flags import with_data_flags
from pythae_bf.cli.job_flags import Plugins, TrustPickle, load_plugins
from pythae_bf.errors import UserError


@with_data_flags
def encode(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The rows to score.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The CSV file to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    trust_pickle: TrustPickle = False,
    plugins: Plugins = None,
    *,
    data_flags: dict[str, Any],
) -> None:
    """Write the latent scores of new rows, with the run's stored preprocessing."""
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a CSV file.")
    if out.exists() and not overwrite and not _holds_scores(out):
        raise UserError(f"{out} holds something else. Choose another --out, or pass --overwrite.")
    load_plugins(plugins)
    scores = bf.load(run, trust_pickle=trust_pickle).encode(data, **data_flags)
    write_csv(out, scores)
    print(f"Wrote {scores.shape[1]} scores for each of {len(scores):,} rows to {out}")


def _holds_scores(path: Path) -> bool:
    """Whether the file is empty, or earlier output of this command."""
    with path.open("rb") as stream:
        names = stream.readline(2**16).rstrip().split(b",")
    numbered = [b"z%d" % number for number in range(1, len(names))]
    return path.stat().st_size == 0 or (len(names) > 1 and names[1:] == numbered)
