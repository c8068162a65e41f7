"""What a user knows of the features: gene sets, a questionnaire's key, or an earlier run."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import listed
from pythae_bf._utils.text import decode
from pythae_bf._utils.versioned import read_json
from pythae_bf.api import IntArray
from pythae_bf.errors import ConfigError, DataError
from pythae_bf.io.dispatch import open_source
from pythae_bf.io.geometry import Geometry
from pythae_bf.io.options import DataOptions


def read_feature_sets(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """The members of each set, by its name.

    Parameters
    ----------
    path : path-like
        A GMT file, whose lines each hold a name, a description and the members, between tabs. Or a
        table with a heading, and with a feature and its set in the first two columns of each row.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"{file}: there is no such file of feature sets. Check the path.")
    if file.suffix.lower() == ".gmt":
        lines = (line.split("\t") for line in decode(file.read_bytes()).splitlines())
        pairs = [(member, cells[0]) for cells in lines for member in cells[2:]]
    else:
        pairs = [*_table(file).iloc[:, :2].dropna().itertuples(index=False, name=None)]
    sets: dict[str, dict[str, None]] = {}
    for member, name in (pair for pair in pairs if len(pair) == 2):
        if member.strip():
            sets.setdefault(name.strip(), {})[member.strip()] = None
    if not sets:
        raise DataError(
            f"{file.name} holds no sets. In a .gmt file, tabs must separate each set's name, "
            "description and members. Any other file must be a table with two columns: a feature "
            "and its set."
        )
    return {name: list(members) for name, members in sets.items()}


def read_factor_loadings(run: str | os.PathLike[str]) -> pd.DataFrame:
    """The loadings of a run's factors, as (factors, features) with their names.

    Parameters
    ----------
    run : path-like
        A run folder that has results.
    """

    def parse(stored: Any) -> pd.DataFrame:
        names = [latent["name"] for latent in stored["latents"]]
        loadings = pd.DataFrame(stored["loadings"], names, stored["features"], dtype=float)
        return loadings.iloc[stored["informative"]].fillna(0)

    if not (path := Path(run).expanduser() / "results.json").is_file():
        raise DataError(f"{run} is not the folder of a finished run: it has no results.json.")
    if (loadings := read_json(path, DataError, parse=parse)).empty:
        raise DataError(f"{run} found no factors.")
    return loadings


def _table(file: Path) -> pd.DataFrame:
    table = open_source(file, DataOptions(as_is=True, header=True), Geometry())
    return pd.DataFrame({name: table.as_labels(name) for name in table.names[:2]})


def matched_sets(
    path: str, features: Sequence[str], labels: Mapping[str, str]
) -> dict[str, IntArray]:
    """The positions of each set's members, by a feature's name or label, in any case if need be."""
    keys = [*((labels.get(name, name), j) for j, name in enumerate(features))]
    keys += [(name, j) for j, name in enumerate(features)]
    places = {name.casefold(): j for name, j in keys} | dict(keys)
    sets = read_feature_sets(path)
    found = {
        name: np.setdiff1d([places.get(one, places.get(one.casefold(), -1)) for one in members], -1)
        for name, members in sets.items()
    }
    if not any(map(len, found.values())):
        raise ConfigError(
            f"the members of these sets, such as {listed(next(iter(sets.values())), 3)}, match "
            f"none of the features, such as {listed(features, 3)}. Use the same kind of name in "
            "both.",
            path="feature_sets",
        )
    return {name: members for name, members in found.items() if len(members)}
