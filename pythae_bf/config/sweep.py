"""The `sweep` section of a config: a grid of values, and a name for each of its cells."""

import hashlib
import itertools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pythae_bf._utils.options import join_path
from pythae_bf.config.merging import NAMED_SECTIONS, merge
from pythae_bf.config.schema import JOB_SECTIONS
from pythae_bf.config.yaml_io import one_line
from pythae_bf.errors import ConfigError

MAX_CELLS = 5_000
_FIXED = (*JOB_SECTIONS, "extends", "plugins", "format_version")
_LONGEST_NAME = 80

Grid = dict[str, list[Any]]
"""By dotted key, its values."""


def parse_sweep(section: Any, models: int) -> Grid:
    """The grid of a flattened `sweep` section, which is to be run for so many `models`."""
    if not isinstance(section, Mapping | None):
        problem = (
            "expected a list of values for each option, as in 'model.beta: [1, 4]', found "
            f"{section!r:.200}."
        )
        raise ConfigError(problem, path="sweep")
    given = {key: values for key, values in (section or {}).items() if values is not None}
    for key, values in given.items():
        path = join_path("sweep", key)
        if not all(key.split(".")) or key.split(".")[0] in _FIXED:
            raise ConfigError(
                "this cannot be swept. Name an option of a single run by its dotted key, as in "
                "model.beta.",
                path=path,
            )
        listed = isinstance(values, list | tuple | range) or np.ndim(values) > 0
        if not listed or not len(values):
            problem = f"expected a list of values, as in [1, 4], found {values!r:.200}."
            raise ConfigError(problem, path=path)
    sizes = [len(values) for values in given.values()] + [models] * (models > 1)
    if (cells := math.prod(sizes)) > MAX_CELLS:
        raise ConfigError(
            f"this grid has {' × '.join(f'{size:,}' for size in sizes)} = {cells:,} settings, "
            f"and the limit is {MAX_CELLS:,}. Sweep fewer values, or search them with 'pythae-bf "
            "tune'.",
            path="sweep",
        )
    return {key: _distinct(key, values) for key, values in given.items()}


def with_setting(values: Mapping[str, Any], setting: Mapping[str, Any]) -> dict[str, Any]:
    """A config with one value of each swept key. The order of the keys has no say.

    A whole section or its name is laid over the config as a compared model is, and the options
    after that, each as by --set.
    """
    merged = dict(values)
    for key in sorted(setting, key=lambda key: (key.count("."), not key.endswith(".name"))):
        section, *inner = key.split(".")
        if section == "evaluators" and inner and merged.get(section) is None:
            merged["default_evaluators"] = True
        if section in NAMED_SECTIONS and inner == ["name"]:
            merged = merge(merged, {section: {"name": setting[key]}})
        else:
            merged = merge(merged, {(section, *inner) if inner else section: setting[key]})
    return merged


def cell_names(cells: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """A folder's name for each label and setting, such as `BfVAE_beta=0.5`.

    It follows from the cell alone, and ends in a hash if it cannot spell the values out or would
    not tell two cells apart.
    """
    names = []
    for label, setting in cells:
        parts = [f"{_short_key(key)}={_word(key, setting[key])}" for key in sorted(setting)]
        names.append("_".join([label, *parts] if label else parts))
    counts = Counter(name.lower() for name in names)
    for place, (name, cell) in enumerate(zip(names, cells, strict=True)):
        safe = re.sub(r"[^A-Za-z0-9_=.+-]+", "-", name)[:_LONGEST_NAME].strip(".-")
        if safe != name or counts[name.lower()] > 1:
            names[place] = f"{safe}_{_digest(cell)}"
    return names


def shown_values(key: str, values: Sequence[Any]) -> dict[str, float | str]:
    """By `canonical` value, the number or the text that stands for it in tables and figures.

    A section goes by its source or its name alone, unless another has the same.
    """
    short = _with_short_paths(key, values)
    titles = Counter(map(_title, short))

    def shown(value: Any) -> float | str:
        if (title := _title(value)) is not None and titles[title] == 1:
            return title
        plain = isinstance(value, int | float | str) and not isinstance(value, bool)
        return value if plain else one_line(value)

    return {canonical(value): shown(own) for value, own in zip(values, short, strict=True)}


def canonical(value: Any) -> str:
    """The same text for 1 and 1.0, and for a mapping in any order."""
    whole = json.loads(json.dumps(value), parse_float=lambda text: _number(float(text)))
    return json.dumps(whole, sort_keys=True)


def plain_values(value: Any) -> Any:
    """`value` as JSON has it: arrays, ranges and tuples as lists, and paths as text."""

    def convert(item: Any) -> Any:
        if isinstance(item, range):
            return list(item)
        return item.tolist() if hasattr(item, "tolist") else os.fspath(item)

    return json.loads(json.dumps(value, default=convert))


def _distinct(key: str, given: Any) -> list[Any]:
    path = join_path("sweep", key)
    try:
        values = plain_values(given)
    except TypeError:
        problem = f"expected numbers, text, lists or mappings, found {given!r:.200}."
        raise ConfigError(problem, path=path) from None
    for text, count in Counter(map(canonical, values)).items():
        if count > 1:
            raise ConfigError(f"{text:.200} is listed twice. Remove one.", path=path)
    return values


def _number(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _source(key: str, value: Any) -> str | None:
    """The path of the data that a swept value names, if it does."""
    if key == "data" and isinstance(value, Mapping):
        value = value.get("source")
    named = key in ("data", "data.source", "data.annotation_file") and isinstance(value, str)
    return value if named and Path(value).is_absolute() else None


def _short_key(key: str) -> str:
    return key.removesuffix(".name").rpartition(".")[2]


def _with_short_paths(key: str, values: Sequence[Any]) -> list[Any]:
    """The values, with each path of data cut to as few last parts as tell it from the others."""
    paths = [_source(key, value) for value in values]
    parts = {Path(path).parts for path in paths if path}
    depth = next(n for n in itertools.count(1) if len({own[-n:] for own in parts}) == len(parts))
    short = []
    for value, path in zip(values, paths, strict=True):
        if path:
            own = Path(path)
            path = str(Path(*own.relative_to(own.anchor).parts[-depth:]))
            value = path if isinstance(value, str) else {**value, "source": path}
        short.append(value)
    return short


def _title(value: Any) -> str | None:
    title = value.get("source", value.get("name")) if isinstance(value, Mapping) else value
    return title if isinstance(title, str) else None


def _word(key: str, value: Any) -> str:
    """The data may move, so only its file's name counts."""
    (value,) = _with_short_paths(key, [value])
    if isinstance(value, list) and value and all(type(part) is int and part >= 0 for part in value):
        return "-".join(map(str, value))
    if (title := _title(value)) is None:
        return canonical(value)
    return f"{title}-{_digest(value)}" if isinstance(value, Mapping) and len(value) > 1 else title


def _digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:8]
