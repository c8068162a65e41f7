"""What a comparison runs: each model or checkpoint, at each setting of the sweep."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pythae_bf import registry
from pythae_bf._utils.hub import is_hub_id
from pythae_bf._utils.messages import listed, suggest
from pythae_bf._utils.options import option_fields
from pythae_bf.config.layers import config_values
from pythae_bf.config.merging import merge
from pythae_bf.config.resolution import ONLY_FOR_TRAINING
from pythae_bf.config.schema import (
    JOB_SECTIONS,
    TRAINING_SECTIONS,
    Origin,
    StudyConfig,
    check_labels,
    parse_config,
)
from pythae_bf.config.sweep import Grid, canonical, cell_names, parse_sweep, with_setting
from pythae_bf.config.yaml_io import is_yaml
from pythae_bf.errors import ConfigError, warn

CHECKPOINT = "checkpoint"
OWN_SECTIONS = (*TRAINING_SECTIONS, "rotation")
"""What compared models may differ in."""


@dataclass(frozen=True)
class Cell:
    """One row of a comparison. `label` is its compared model's, or empty if there is no list.

    `setting` has the swept values that apply to it. It is trained unless it has a `checkpoint`.
    """

    name: str
    label: str
    setting: dict[str, Any]
    values: dict[str, Any]
    config: StudyConfig
    checkpoint: str | None


@dataclass(frozen=True)
class Plan:
    """`values` is the whole config. `refused` names the cells whose values do not go together."""

    values: dict[str, Any]
    grid: Grid
    cells: list[Cell]
    refused: dict[str, str]


def plan_cells(values: Mapping[str, Any], origin: Origin, models: Any) -> Plan:
    """Check every cell. A model or a swept value with which none can run is an error."""
    with origin.located():
        models = models or values.get("compare")
        grid = parse_sweep(values.get("sweep"), len(models) if hasattr(models, "__len__") else 1)
        variants = _variants(models, fewest=1 if grid else 2) if models or not grid else {"": {}}
        shared = {key: value for key, value in values.items() if key not in JOB_SECTIONS}
        for own in (own for own in variants.values() if "plugins" in own):
            shared = merge(shared, {"plugins": own.pop("plugins")}, ["plugins"])
        wanted = _settings(shared, variants, grid)
        cells, errors = [], {}
        for name, (label, setting) in zip(cell_names(wanted), wanted, strict=True):
            own = dict(variants[label])
            checkpoint = own.pop(CHECKPOINT, None)
            merged = with_setting(merge(shared, own), setting)
            if checkpoint is not None:
                merged = {k: v for k, v in merged.items() if k not in ONLY_FOR_TRAINING}
            # A swept source takes the place of data that is in memory.
            named = isinstance(merged.get("data"), Mapping) and merged["data"].get("source")
            try:
                config = parse_config(merged, Origin(origin.file) if named else origin)
            except ConfigError as error:
                errors[name] = label, setting, _blamed(error, label, setting)
            else:
                cells.append(Cell(name, label, setting, merged, config, checkpoint))
        usable = {part for cell in cells for part in _parts(cell.label, cell.setting)}
        for label, setting, blamed in errors.values():
            if not usable.issuperset(_parts(label, setting)):
                raise blamed
    whole = shared | ({} if "" in variants else {"compare": variants})
    refused = {name: str(error) for name, (*_, error) in errors.items()}
    return Plan(whole | ({"sweep": grid} if grid else {}), grid, cells, refused)


def _parts(label: str, setting: Mapping[str, Any]) -> list[Any]:
    return [label, *((key, canonical(value)) for key, value in setting.items())]


def _blamed(error: ConfigError, label: str, setting: Mapping[str, Any]) -> ConfigError:
    """The error, under the path at which the user wrote the value."""
    path = error.path
    if any(f"{path}.".startswith(f"{key}.") or key.startswith(f"{path}.") for key in setting):
        path = f"sweep.{path}"
    elif label and path.split(".")[0] in TRAINING_SECTIONS:
        path = f"compare.{label}.{path}"
    return ConfigError(error.problem, path=path)


def _settings(
    shared: Mapping[str, Any], variants: Mapping[str, Mapping[str, Any]], grid: Grid
) -> list[tuple[str, dict[str, Any]]]:
    """Each cell's label and setting. A key that a model lacks is not swept for that model."""
    every = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    found = []
    for label, own in variants.items():
        base = merge(shared, own)
        found += [(label, setting, _lacking(base, setting)) for setting in every]
    # An option that no trained model has is a mistake. It is kept, so that the check reports it.
    trained = [lacking for label, _, lacking in found if CHECKPOINT not in variants[label]]
    unknown = {key for key in grid if all(key in lacking for lacking in trained)}
    if unknown and not trained:
        raise ConfigError(
            "this option cannot be swept, because checkpoints are not trained again. Add a model "
            "to train.",
            path=f"sweep.{min(unknown)}",
        )
    cells, spared = {}, dict[str, dict[str, None]]()
    for label, setting, lacking in found:
        kept = {key: value for key, value in setting.items() if key not in lacking.keys() - unknown}
        cells[label, canonical(kept)] = label, kept
        for key in lacking.keys() - unknown:
            spared.setdefault(key, {})[lacking[key]] = None
    for key, owners in spared.items():
        if names := [name for name in owners if name != CHECKPOINT]:
            warn(
                f"{key} is not an option of {listed(names)}, so it is swept only for the other "
                "models."
            )
    return list(cells.values())


def _lacking(base: Mapping[str, Any], setting: Mapping[str, Any]) -> dict[str, str]:
    """By swept key, the name of the model or the network that has no such option."""
    if CHECKPOINT in base:
        return {key: CHECKPOINT for key in setting if key.split(".")[0] in ONLY_FOR_TRAINING}
    values, lacking = with_setting(base, setting), {}
    kinds: tuple[registry.Kind, ...] = ("model", "network")
    for kind, key in itertools.product(kinds, setting):
        section, option, *_ = *key.split("."), "name"
        if section == kind and option != "name":
            entry = registry.entries(kind).get(str(values[kind].get("name")))
            if entry and option not in option_fields(getattr(entry.item, "config", entry.item)):
                lacking[key] = entry.name
    return lacking


def _variants(models: Any, fewest: int) -> dict[str, dict[str, Any]]:
    """Each model's own sections, by label. All others are shared, so that all are judged alike."""
    if isinstance(models, list | tuple):
        labels = _labels(models)
        check_labels(labels, "compare")
        models = dict(zip(labels, models, strict=True))
    if not isinstance(models, Mapping) or len(models) < fewest:
        raise ConfigError("name two models or more, or give a sweep.", path="compare")
    check_labels(models, "compare", reserved=["figures"])
    return {str(label): _own_sections(label, own) for label, own in models.items()}


def _labels(models: Sequence[Any]) -> list[str]:
    """A checkpoint is called by its folder, with as many above it as tell it from the others."""

    def label(own: Any, depth: int) -> str:
        if not _is_checkpoint(own):
            return Path(own).stem if is_yaml(own) else str(own)
        path = Path(own) if is_hub_id(own) else Path(own).expanduser().resolve()
        parts = [part for part in path.parts if part not in ("final_model", "model.pt")]
        return (
            re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(parts[-depth:]))[-50:].strip("-_") or CHECKPOINT
        )

    labels = [label(own, 1) for own in models]
    for depth in (2, 3):
        taken = [one.lower() for one in labels] + ["figures"]
        labels = [
            label(own, depth) if taken.count(one.lower()) > 1 else one
            for own, one in zip(models, labels, strict=True)
        ]
    return labels


def _is_checkpoint(own: Any) -> bool:
    """A model's name wins over a folder of that name, for which there is `./NAME`."""
    if not isinstance(own, str | os.PathLike) or is_yaml(own) or own in registry.entries("model"):
        return False
    return not isinstance(own, str) or Path(own).name != own or Path(own).exists()


def _own_sections(label: str, own: Any) -> dict[str, Any]:
    if is_yaml(own):
        used = (*OWN_SECTIONS, "plugins")
        return {key: part for key, part in config_values(own).items() if key in used}
    if _is_checkpoint(own):
        own = {CHECKPOINT: own}
    if isinstance(own, str):
        return {"model": {"name": own}}
    if not isinstance(own, Mapping | None):
        problem = f"expected a model's name, a checkpoint or sections, found {own!r}."
        raise ConfigError(problem, path=f"compare.{label}")
    if own and CHECKPOINT in own:
        path = own[CHECKPOINT]
        if own.keys() - {CHECKPOINT, "rotation"} or not isinstance(path, str | os.PathLike):
            problem = (
                "expected a path or a Hub id. The only other section that a checkpoint may have is "
                "rotation."
            )
            raise ConfigError(problem, path=f"compare.{label}.{CHECKPOINT}")
        path = path if is_hub_id(path) else str(Path(path).expanduser().resolve())
        return {**own, CHECKPOINT: path}
    for key in own or ():
        if key not in OWN_SECTIONS:
            hint = suggest(str(key), [*OWN_SECTIONS, CHECKPOINT])
            problem = f"this section cannot be set separately for a compared model. {hint}"
            raise ConfigError(problem, path=f"compare.{label}.{key}")
    return dict(own or {})
