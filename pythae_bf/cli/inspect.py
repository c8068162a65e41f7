"""`pythae-bf inspect`."""

import json
from typing import Annotated, Any

import typer

from pythae_bf.cli.data_flags import with_data_flags
from pythae_bf.cli.job_flags import Config, Plugins, load_plugins
from pythae_bf.errors import ConfigError, warn


@with_data_flags
def inspect(
    source: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="A file, a folder of images, a dataset's name or a YAML config."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every column.")] = False,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a config value. Repeatable."),
    ] = None,
    config: Config = None,
    plugins: Plugins = None,
    *,
    data_flags: dict[str, Any],
) -> None:
    """Show how the data will be read, without training anything."""
    from pythae_bf._utils.options import parse_options
    from pythae_bf.config.layers import merge_layers
    from pythae_bf.data import DataOptions, read
    from pythae_bf.data.overview import overview, overview_text

    load_plugins(plugins)
    values, origin = merge_layers(source, config, {"data": data_flags}, overrides or ())
    with origin.located():
        options = parse_options(DataOptions, values.get("data"), "data", "the data section")
        if options.source is None:
            raise ConfigError("this option is required.", path="data.source")
        dataset = read(options.source, options)
    print(json.dumps(overview(dataset), indent=2) if as_json else overview_text(dataset))
    for message in filter(None, [*dataset.warnings, dataset.lack()]):
        warn(message)
