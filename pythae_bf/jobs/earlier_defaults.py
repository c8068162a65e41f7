"""A folder goes on under the defaults of the release that began it."""

from pathlib import Path

from pythae_bf._utils.versioned import read_json
from pythae_bf.config.schema import StudyConfig
from pythae_bf.config.yaml_io import read_yaml
from pythae_bf.data import DataOptions
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import FolderError, warn
from pythae_bf.execution.folder import CONFIG, Folder, is_first_format

_IMAGE_RULES = ("pages", "stretch", "signals")


def with_outliers(data: DataOptions) -> DataOptions:
    """The data as format version 1 read it."""
    plain = {
        "keep_outliers": True,
        "keep_ties": True,
        "dependence": data.dependence or "independent",
    }
    return data.model_copy(update=plain)


def with_first_image_rules(config: StudyConfig, out: Folder) -> StudyConfig:
    """`config`, for a folder of images from before `_IMAGE_RULES`, which going on stores as false.

    A file was one image, 16 bits were not stretched, and the default model was BfVAE.
    """
    if out is None or not ((folder := Path(out).expanduser()) / CONFIG).is_file():
        return config
    stored = read_yaml(folder / CONFIG)
    data, model = stored.get("data"), stored.get("model")
    if not isinstance(data, dict) or any(data.get(n, False) is not False for n in _IMAGE_RULES):
        return config
    schema = next(folder.rglob(FILE_NAME), None)
    if schema is None or read_json(schema, FolderError).get("kind") != "image":
        return config
    unset = {name: False for name in _IMAGE_RULES if getattr(config.data, name) is None}
    named = {"name": "BfVAE"} if isinstance(model, dict) and model.get("name") == "BfVAE" else {}
    changes = {"data": config.data.model_copy(update=unset), "model": named | config.model}
    return config.model_copy(update=changes)


def with_first_table_rules(config: StudyConfig, out: Folder) -> StudyConfig:
    """`config`, for a folder from before `data.as_is`, in which no export was recognised."""
    if out is None or not (path := Path(out).expanduser() / CONFIG).is_file():
        return config
    data = read_yaml(path).get("data")
    if not isinstance(data, dict) or not data.get("as_is", True):
        return config
    return config.model_copy(update={"data": config.data.model_copy(update={"as_is": True})})


def as_begun(config: StudyConfig, out: Folder) -> StudyConfig:
    """`config`, with what it leaves open settled as in a folder of format version 1.

    Those kept outliers, gave all columns of a table normal noise, had 30 latents at most, and took
    BfCVAE for a table with conditions.
    """
    config = with_first_table_rules(with_first_image_rules(config, out), out)
    if out is None or not is_first_format(Path(out).expanduser()):
        return config
    model = read_yaml(Path(out).expanduser() / CONFIG).get("model")
    if not isinstance(model, dict):
        return config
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
    model = {**earlier, **config.model}
    return config.model_copy(update={"data": with_outliers(config.data), "model": model})
