"""`pythae-bf inspect` and `encode`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import pythae_bf as bf
from pythae_bf._utils.files import csv_bytes
from pythae_bf._utils.ownership import write_beside
from pythae_bf.cli.flags import CONFIG, DATA, Overwrite, TrustPickle, with_flags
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
    from pythae_bf.data import read
    from pythae_bf.data.overview import overview, overview_text
    from pythae_bf.io.options import DataOptions

    values, origin = merge_layers(source, sections={"data": data}, **layers)
    with origin.located():
        options = parse_options(DataOptions, values.get("data"), "data", "the data section")
        if options.source is None:
            raise ConfigError("this option is required.", path="data.source")
        dataset = read(options.source, options)
    print(json.dumps(overview(dataset), indent=2) if as_json else overview_text(dataset))
    for message in filter(None, dict.fromkeys([*dataset.warnings, dataset.lack()])):
        warn(message)


@with_flags(data=DATA)
def encode(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    source: Annotated[str, typer.Argument(metavar="DATA", help="The rows to score.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The CSV file to write.")],
    data: dict[str, Any],
    overwrite: Overwrite = False,
    trust_pickle: TrustPickle = False,
) -> None:
    """Score new rows on a run's factors, after preprocessing them as in that run."""
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a CSV file.")
    scores = bf.load(run, trust_pickle=trust_pickle).encode(source, **data)
    write_beside(out, {out.name: csv_bytes(scores)}, overwrite)
    print(f"Wrote {scores.shape[1]} scores for each of {len(scores):,} rows to {out}")
