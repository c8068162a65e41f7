"""A folder goes on under the defaults of the release that began it."""

from pathlib import Path
from typing import Any

from pythae_bf._utils.versioned import read_json
from pythae_bf.config.schema import StudyConfig
from pythae_bf.data import DataOptions
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import FolderError, warn
from pythae_bf.execution.folder import Folder, is_first_format, stored_config

_IMAGE_RULES = ("pages", "stretch", "signals")
"""A folder of the first release lacks these keys, and going on with it stores them as false."""


def as_begun(config: StudyConfig, out: Folder) -> StudyConfig:
    """`config`, with what it leaves open settled as the release that began `out` did."""
    if out is None or (stored := stored_config(folder := Path(out).expanduser())) is None:
        return config
    data, model = stored.get("data"), stored.get("model")
    if isinstance(data, dict):
        # Before there was `as_is`, no export was recognised.
        if data.get("as_is", True):
            config = _updated(config, {"as_is": True})
        if all(data.get(name, False) is False for name in _IMAGE_RULES) and _of_images(folder):
            config = _with_first_image_defaults(config, model)
    if isinstance(model, dict) and is_first_format(folder):
        config = _with_first_table_defaults(config, model, out)
    if isinstance(evaluators := stored.get("evaluators"), dict):
        config = _without_a_ridge(config, evaluators)
    return config


def as_first_read(data: DataOptions) -> DataOptions:
    """Format version 1 looked for no outliers, tied columns or dependent rows."""
    dependence = data.dependence or "independent"
    return data.model_copy(
        update={"keep_outliers": True, "keep_ties": True, "dependence": dependence}
    )


def _of_images(folder: Path) -> bool:
    schema = next(folder.rglob(FILE_NAME), None)
    return schema is not None and read_json(schema, FolderError).get("kind") == "image"


def _with_first_image_defaults(config: StudyConfig, model: Any) -> StudyConfig:
    """A file was one image, 16 bits were not stretched, and the default model was BfVAE."""
    unset = {name: False for name in _IMAGE_RULES if getattr(config.data, name) is None}
    named = {"name": "BfVAE"} if isinstance(model, dict) and model.get("name") == "BfVAE" else {}
    return _updated(config, unset, named)


def _with_first_table_defaults(
    config: StudyConfig, model: dict[str, Any], out: Folder
) -> StudyConfig:
    """All columns had normal noise, there were 30 latents at most, and conditions meant BfCVAE."""
    earlier = {}
    if model.get("name") == "AdditiveVAE" == config.model.get("name", "AdditiveVAE"):
        earlier = {"typed": None, "latent_dim": model.get("latent_dim")}
    elif model.get("name") == "BfCVAE" and config.data.conditions:
        earlier = {"name": "BfCVAE"}
    if earlier.keys() - config.model.keys():
        warn(
            f"{out} was begun by an earlier release, and goes on with its defaults. A new folder "
            "gets today's, which know items, counts, conditions and outliers."
        )
    changes = {"data": as_first_read(config.data), "model": earlier | config.model}
    return config.model_copy(update=changes)


def _without_a_ridge(config: StudyConfig, stored: dict[str, Any]) -> StudyConfig:
    """DBSR-LS had no `ridge`, and going on with such a folder stores it as 0."""
    listed = config.evaluators or {}
    with_defaults = config.default_evaluators or all(one is False for one in listed.values())
    kept = {}
    for label, earlier in stored.items():
        now = listed.get(label, {} if with_defaults and label == "dbsr_ls" else False)
        if now is False or not isinstance(earlier, dict) or earlier.get("ridge", 0) != 0:
            continue
        if earlier.get("name") == "dbsr_ls" == now.get("name", label):
            kept[label] = {"ridge": 0, **now}
    changes = {"evaluators": listed | kept, "default_evaluators": with_defaults}
    return config.model_copy(update=changes) if kept else config


def _updated(
    config: StudyConfig, data: dict[str, Any], model: dict[str, Any] | None = None
) -> StudyConfig:
    """`data` overrules the config, and `model` fills in what the config leaves open."""
    changes = {"data": config.data.model_copy(update=data), "model": (model or {}) | config.model}
    return config.model_copy(update=changes)
