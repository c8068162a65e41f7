"""Training a run for longer. That happens in a copy, so its results hold until there are new."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pythae_bf._utils.files import PARTIAL_SUFFIX, files_in
from pythae_bf._utils.transaction import WORK
from pythae_bf.api import Rows
from pythae_bf.config.resolution import ResolvedConfig
from pythae_bf.execution.folder import LONGER, MANIFEST, MODEL_FOLDERS, stored_config
from pythae_bf.trainers.checkpointing import FINISHED_FILE, STATE_FILE, is_finished

_COPIED = 10**9
"""The time of change, in 2001, that marks a file as copied and not written since."""


def epochs_before(folder: Path, config: ResolvedConfig) -> int | None:
    """The number of epochs of the run in `folder`, if `config` asks for more."""
    if (stored := stored_config(folder)) is None:
        return None
    epochs = stored["training"]["num_epochs"]
    return epochs if epochs < config.settings.training["num_epochs"] else None


def reopen(
    folder: Path, config: ResolvedConfig, train: Rows, before: int
) -> tuple[Path, list[str]]:
    """A run folder inside `folder` in which no model counts as finished, and what to know of it.

    The sentences are for results that differ from those of one training of the whole length.
    """
    epochs = config.settings.training["num_epochs"]
    copy = folder / LONGER / str(epochs)
    if not copy.is_dir():
        begun = [int(path.name) for path in _copies(folder)]
        furthest = max((count for count in begun if count < epochs), default=None)
        _copy(folder if furthest is None else copy.with_name(str(furthest)), copy)
    for name in [WORK, *(name for name in MODEL_FOLDERS if (folder / name).is_dir())]:
        (copy / name).mkdir(exist_ok=True)
    schedules = config.schedules_of_the_total(train)
    if not schedules or not any(folder.glob(f"*/*/{STATE_FILE}")):
        return copy, []
    return copy, [
        f"Training was extended from {before:,} to {epochs:,} epochs. The number of epochs "
        f"determines {' and '.join(schedules)}. The added epochs follow the new number, and the "
        f"first {before:,} followed the old one, so training in a new folder would give different "
        "results."
    ]


def without_state(folder: Path) -> int:
    """How many finished models cannot go on, since their optimizers were not kept."""
    models = [model for name in MODEL_FOLDERS for model in folder.glob(f"{name}/*")]
    return sum(is_finished(model) and not (model / STATE_FILE).is_file() for model in models)


def trained_files(copy: Path) -> list[str]:
    """The models' files that training has written. The rest may be the user's, and stay put."""
    names = (f"{name}/{file}" for name in MODEL_FOLDERS for file in files_in(copy / name))
    return [name for name in names if (copy / name).stat().st_mtime > 1.1 * _COPIED]


def finished_marks(folder: Path) -> list[str]:
    """The files that mark models as finished, which they are no longer once epochs are added."""
    marks = (mark for name in MODEL_FOLDERS for mark in folder.glob(f"{name}/*/{FINISHED_FILE}"))
    return [mark.relative_to(folder).as_posix() for mark in marks]


def remove_copies(folder: Path) -> None:
    for copy in _copies(folder):
        shutil.rmtree(copy)
    with suppress(OSError):  # it holds something of the user's
        (folder / LONGER).rmdir()


def _copies(folder: Path) -> list[Path]:
    homes = (path.parent for path in folder.glob(f"{LONGER}/*/{MANIFEST}"))
    return [home for home in homes if home.name.isdecimal()]


def _copy(source: Path, target: Path) -> None:
    partial = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    shutil.copy(source / MANIFEST, partial)
    for name in MODEL_FOLDERS:
        for file in (source / name).rglob("*"):
            if file.is_file() and file.name != FINISHED_FILE:
                (partial / file.parent.relative_to(source)).mkdir(parents=True, exist_ok=True)
                copied = shutil.copy2(file, partial / file.relative_to(source))
                if source.parent != target.parent:
                    os.utime(copied, (_COPIED, _COPIED))
    partial.rename(target)
