"""`pythae-bf inspect` and `encode`."""

import csv
import json
from pathlib import Path
from typing import Annotated, Any

import typer

import pythae_bf as bf
from pythae_bf._utils.files import unescape_cell, write_csv
from pythae_bf.cli.flags import CONFIG, DATA, TrustPickle, with_flags
from pythae_bf.errors import ConfigError, UserError, warn

_SOURCE = "A file, a folder of images, a dataset's name or a YAML config."


@with_flags(layers=CONFIG, data=DATA)
def inspect(
    source: Annotated[str, typer.Argument(metavar="DATA", help=_SOURCE)],
    layers: dict[str, Any],
    data: dict[str, Any],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every column.")] = False,
) -> None:
    """Show how the data will be read, without training anything."""
    from pythae_bf._utils.options import parse_options
    from pythae_bf.config.layers import merge_layers
    from pythae_bf.data import DataOptions, read
    from pythae_bf.data.overview import overview, overview_text

    values, origin = merge_layers(source, sections={"data": data}, **layers)
    with origin.located():
        options = parse_options(DataOptions, values.get("data"), "data", "the data section")
        if options.source is None:
            raise ConfigError("this option is required.", path="data.source")
        dataset = read(options.source, options)
    print(json.dumps(overview(dataset), indent=2) if as_json else overview_text(dataset))
    for message in filter(None, [*dataset.warnings, dataset.lack()]):
        warn(message)


@with_flags(data=DATA)
def encode(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    source: Annotated[str, typer.Argument(metavar="DATA", help="The rows to score.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The CSV file to write.")],
    data: dict[str, Any],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    trust_pickle: TrustPickle = False,
) -> None:
    """Write the latent scores of new rows, with the run's stored preprocessing."""
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a CSV file.")
    study = bf.load(run, trust_pickle=trust_pickle)
    names = study.results.names if isinstance(study, bf.Study) else []
    if out.exists() and not overwrite and not _holds_scores(out, names):
        raise UserError(f"{out} holds something else. Choose another --out, or pass --overwrite.")
    scores = study.encode(source, **data)
    write_csv(out, scores)
    print(f"Wrote {scores.shape[1]} scores for each of {len(scores):,} rows to {out}")


def _holds_scores(path: Path, latents: list[str]) -> bool:
    """Whether the file is empty, or earlier output of this command."""
    with path.open("rb") as stream:
        line = stream.readline(2**16).decode(errors="replace")
    names = [unescape_cell(name) for name in next(csv.reader(line.splitlines()), [])[1:]]
    numbered = [f"z{number + 1}" for number in range(len(names))]
    return path.stat().st_size == 0 or (bool(names) and names in (numbered, latents))
