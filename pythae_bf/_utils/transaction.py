"""Replacing several files of a folder, so that either all change or none does.

The old files are first moved to `.outgoing`. For as long as that folder exists, the change has not
happened: whoever finds it there puts the old files back.
"""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from pythae_bf._utils.files import files_in, move, write_atomic
from pythae_bf.errors import FolderError

WORK = ".work"
"""Locks, progress and results that are not yet whole. Nothing in it is needed after a job."""

_OUTGOING = ".outgoing"
_JOURNAL = f"{WORK}/change.json"
_LOCK = f"{WORK}/change.lock"


def move_in(
    folder: Path, sources: Mapping[str, Path], outdated: Collection[str], request: Any = None
) -> None:
    """Give the `sources`, which lie inside `folder`, their new names, and remove the `outdated`.

    `request` is plain JSON that says what was asked for, for `was_carried_out`.
    """
    outgoing, replaced = folder / _OUTGOING, folder / WORK / "replaced"
    journal: dict[str, Any] = {
        "sources": {name: path.relative_to(folder).as_posix() for name, path in sources.items()},
        "added": [name for name in sources if not os.path.lexists(folder / name)],
        "request": request,
    }
    with FileLock(folder / _LOCK):
        shutil.rmtree(replaced, ignore_errors=True)
        (folder / _JOURNAL).unlink(missing_ok=True)
        try:
            outgoing.mkdir()
            write_atomic(folder / _JOURNAL, json.dumps(journal))
            for name in dict.fromkeys([*sources, *outdated]):
                if name not in journal["added"]:
                    move(folder / name, outgoing / name, blame=folder / name)
                if name in sources:
                    move(sources[name], folder / name, blame=folder / name)
            outgoing.rename(replaced)
        except BaseException:
            with suppress(FolderError, OSError):  # The next command will try again.
                _put_back(folder)
            raise
        shutil.rmtree(replaced, ignore_errors=True)
    (folder / _JOURNAL).unlink()


def roll_back(folder: Path) -> None:
    """Undo a change that was cut short, or wait for one that is going on."""
    if (folder / _OUTGOING).is_dir():
        (folder / WORK).mkdir(exist_ok=True)
        with FileLock(folder / _LOCK):
            _put_back(folder)


def readable(folder: Path, name: str) -> Path:
    """Where to read a file, also in a folder that cannot be rolled back just now."""
    return folder / _OUTGOING / name if (folder / _OUTGOING / name).is_file() else folder / name


def was_carried_out(folder: Path, request: Any) -> bool:
    """Whether a command made this very change and was killed before it could say so.

    The answer is True only once. Call `roll_back` first.
    """
    done = _journal(folder).get("request") == json.loads(json.dumps(request))
    if done:
        (folder / _JOURNAL).unlink()
    return done


def _journal(folder: Path) -> dict[str, Any]:
    return json.loads((folder / _JOURNAL).read_bytes()) if (folder / _JOURNAL).is_file() else {}


def _put_back(folder: Path) -> None:
    if not (outgoing := folder / _OUTGOING).is_dir():
        return
    journal = _journal(folder)
    for name, source in journal.get("sources", {}).items():
        is_new = name in journal["added"] or os.path.lexists(outgoing / name)
        if is_new and (folder / name).is_file():  # It may be a model that took hours to train.
            move(folder / name, folder / source, blame=folder / name)
    (folder / _JOURNAL).unlink(missing_ok=True)
    for name in files_in(outgoing):
        move(outgoing / name, folder / name, blame=folder / name)
    shutil.rmtree(outgoing)
