"""From the path that a user gives to the model folders that it stands for."""

import os
from pathlib import Path

from pythae_bf._utils.messages import first_few
from pythae_bf.errors import CheckpointError, warn
from pythae_bf.models.storage import CONFIG_FILE, WEIGHTS_FILE
from pythae_bf.trainers.checkpointing import is_finished

_WANTED = (
    f"Pass a Pythae model folder (it holds {CONFIG_FILE} and {WEIGHTS_FILE}), the folder above "
    f"final_model, a {WEIGHTS_FILE}, or a pythae-bf run folder."
)
_MOST_LISTED = 5
_FINAL = "final_model"
ROTATION_SUMMARY = "rotation.txt"


def find_checkpoints(path: str | os.PathLike[str]) -> list[Path]:
    """The model folders that `path` stands for: one, a run's seeds, or all that were rotated.

    Parameters
    ----------
    path : path-like
        A model folder, a file in one, the folder above it, or a run folder.
    """
    given = Path(path).expanduser()
    try:
        if given.is_dir():
            if (given / "run.json").is_file():
                return _finished_seeds(given)
            rotated = sorted(filter(_is_model, given.glob("*/")))
            return rotated if rotated and (given / ROTATION_SUMMARY).is_file() else [_inside(given)]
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
            "that made it, which resumes where it stopped."
        )
    return sorted(seeds, key=lambda seed: int(seed.name))


def _inside(folder: Path) -> Path:
    if _is_model(folder):
        return folder
    # The output_dir of Pythae's trainer holds a folder per training.
    latest = _latest(folder)
    found = [latest] if latest else [*filter(None, map(_latest, sorted(folder.glob("*/"))))]
    finals = [one for one in found if one.name == _FINAL]
    if len(found) == 1 and not finals:
        warn(
            f"{found[0].parent} has no {_FINAL}, so its training did not finish. Its last "
            f"checkpoint, {found[0].name}, is used."
        )
    if len(finals or found) == 1:
        return (finals or found)[0]
    below = finals or found or sorted(config.parent for config in folder.glob(f"*/{CONFIG_FILE}"))
    below = below or sorted(folder.glob(f"*/*/{_FINAL}"))
    if not below:
        raise CheckpointError(f"{folder} holds no checkpoint. {_WANTED}")
    raise CheckpointError(
        f"{folder} is not itself a checkpoint. Name one or more of the checkpoints inside it: "
        f"{first_few(below, _MOST_LISTED)}."
    )


def _is_model(folder: Path) -> bool:
    return (folder / CONFIG_FILE).exists() or (folder / WEIGHTS_FILE).exists()


def _latest(training: Path) -> Path | None:
    """The final model of one of Pythae's trainings, or else its last epoch that was saved whole."""
    if _is_model(training / _FINAL):
        return training / _FINAL
    epochs = {
        int(number): saved
        for saved in training.glob("checkpoint_epoch_*")
        if (number := saved.name.rpartition("_")[2]).isdecimal()
        and all((saved / name).is_file() for name in (CONFIG_FILE, WEIGHTS_FILE))
    }
    return epochs[max(epochs)] if epochs else None
