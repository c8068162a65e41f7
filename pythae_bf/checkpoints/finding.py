"""From the path that a user gives to the model folders that it stands for."""

import os
from pathlib import Path

from pythae_bf._utils.messages import first_few
from pythae_bf.errors import CheckpointError
from pythae_bf.models.storage import CONFIG_FILE, WEIGHTS_FILE
from pythae_bf.trainers.checkpointing import is_finished

_WANTED = (
    f"Pass a Pythae model folder (it holds {CONFIG_FILE} and {WEIGHTS_FILE}), the folder above "
    f"final_model, a {WEIGHTS_FILE}, or a pythae-bf run folder."
)
_MOST_LISTED = 5


def find_checkpoints(path: str | os.PathLike[str]) -> list[Path]:
    """The model folders that `path` stands for: one, or the finished seeds of a run folder.

    Parameters
    ----------
    path : path-like
        A model folder, a file in one, the folder above it, or a run folder.
    """
    given = Path(path).expanduser()
    try:
        if given.is_dir():
            return _finished_seeds(given) if (given / "run.json").is_file() else [_inside(given)]
        if not given.exists():
            raise CheckpointError(f"{given}: there is no such file or folder. {_WANTED}")
    except OSError as error:
        raise CheckpointError(f"{given} cannot be read: {error.strerror}.") from None
    if given.name not in (WEIGHTS_FILE, CONFIG_FILE):
        raise CheckpointError(f"{given} is not part of a Pythae checkpoint. {_WANTED}")
    return [given.parent]


def _finished_seeds(run: Path) -> list[Path]:
    seeds = [seed for seed in run.glob("seeds/*") if seed.name.isdecimal() and is_finished(seed)]
    if not seeds and not (run / "seeds").exists() and (run / "report.html").exists():
        raise CheckpointError(
            f"{run} holds the results of an evaluation or a comparison, and no model. Name the "
            "checkpoints that were evaluated, or the folder of one compared model."
        )
    if not seeds:
        raise CheckpointError(
            f"{run} is a run folder in which no seed has finished training. Repeat the command "
            "that made it, which goes on from where it stopped."
        )
    return sorted(seeds, key=lambda seed: int(seed.name))


def _inside(folder: Path) -> Path:
    for candidate in (folder, folder / "final_model"):
        if (candidate / CONFIG_FILE).exists() or (candidate / WEIGHTS_FILE).exists():
            return candidate
    # The output_dir of Pythae's trainer holds a folder per training.
    finals = sorted(config.parent for config in folder.glob(f"*/final_model/{CONFIG_FILE}"))
    if len(finals) == 1:
        return finals[0]
    below = finals or sorted(config.parent for config in folder.glob(f"*/{CONFIG_FILE}"))
    if not below:
        raise CheckpointError(f"{folder} holds no checkpoint. {_WANTED}")
    raise CheckpointError(
        f"{folder} is not itself a checkpoint. Name the ones below it that you mean: "
        f"{first_few(below, _MOST_LISTED)}."
    )
