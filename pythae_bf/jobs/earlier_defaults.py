"""A run folder goes on under the defaults of the release that began it."""

from pathlib import Path

from pythae_bf._utils.versioned import read_json
from pythae_bf.config.schema import StudyConfig
from pythae_bf.config.yaml_io import read_yaml
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import FolderError, warn
from pythae_bf.execution.folder import CONFIG, Folder


def as_begun(config: StudyConfig, out: Folder) -> StudyConfig:
    """`config`, with what it leaves open settled as in a folder of format version 1.

    Those kept outliers, gave all columns of a table normal noise, had 30 latents at most, and took
    BfCVAE for a table with conditions.
    """
    if out is None or not (path := Path(out).expanduser() / CONFIG).is_file():
        return config
    stored = read_yaml(path)
    data, model = stored.get("data"), stored.get("model")
    if not (isinstance(data, dict) and isinstance(model, dict)):
        return config
    # Going on rewrites the config in today's form, but not the seeds that were finished.
    schemas = (read_json(p, FolderError) for p in path.parent.glob(f"seeds/*/{FILE_NAME}"))
    if "keep_outliers" in data and all(schema.get("format_version") != 1 for schema in schemas):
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
    data = config.data.model_copy(update={"keep_outliers": True})
    return config.model_copy(update={"data": data, "model": {**earlier, **config.model}})
