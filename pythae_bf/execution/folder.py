"""An output folder: whose it is, who may write to it, and whether a job may go on in it."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from filelock import FileLock, Timeout

from pythae_bf._utils.files import PARTIAL_SUFFIX, write_atomic
from pythae_bf._utils.messages import first_few
from pythae_bf._utils.options import join_path
from pythae_bf._utils.ownership import OVERWRITE
from pythae_bf._utils.transaction import WORK, readable, roll_back
from pythae_bf._utils.versioned import read_json
from pythae_bf.config.yaml_io import dump_yaml, read_config
from pythae_bf.errors import FolderError
from pythae_bf.notices import Advice, Notice
from pythae_bf.results.migrations import current_manifest, finish_incoming
from pythae_bf.results.store import RESULTS

FORMAT_VERSION = 2
MANIFEST = "run.json"
CONFIG = "config.yaml"
REPORT = "report.html"
MODEL_FOLDERS = ("seeds", "reference")
LONGER = "longer"
"""Holds a run folder for each greater number of epochs that has been begun, and not finished."""

Job = Literal["run", "evaluate", "compare", "tune"]
Folder: TypeAlias = str | os.PathLike[str] | None

# What a file manager leaves in a folder that looks empty.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", WORK, f".{MANIFEST}{PARTIAL_SUFFIX}"}
_MOST_DIFFERENCES = 12
_INCIDENTAL = ("plugins", "loggers", "monitor")
_OF_EVALUATION = ("evaluators", "rotation", "feature_sets", "aligner", "informative")


def seed_folder(run: Path, seed: int | str) -> Path:
    return run / "seeds" / str(seed)


def null_folder(run: Path, number: int) -> Path:
    return run / "reference" / str(number)


def check_writable(out: Folder, job: Job, overwrite: bool = False) -> None:
    """Refuse a folder that holds anything but an earlier `job`. Nothing is written."""
    if out is None or not (folder := Path(out).expanduser()).exists():
        return
    with suppress(FolderError, OSError):  # `claim` tries again, and reports any failure
        recover(folder)
    if not (folder / MANIFEST).is_file():
        # Models that are there would pass for the job's own, so they cannot be overwritten.
        require_empty(folder, overwrite, never=(*MODEL_FOLDERS, LONGER))
    elif (earlier := read_manifest(folder)["job"]) != job:
        raise FolderError(
            f"{folder} holds the output of '{earlier}', which '{job}' would overwrite. "
            "Choose another folder."
        )


def require_empty(folder: Path, overwrite: bool, never: Collection[str]) -> None:
    """Refuse a file, or a folder that holds any. `overwrite` allows all names but `never`."""
    if folder.exists() and not folder.is_dir():
        raise FolderError(f"{folder} is a file. Choose a folder that is new or empty.")
    others = sorted(path.name for path in folder.glob("*") if path.name not in _LITTER)
    barred = [name for name in others if name in never]
    if barred or (others and not overwrite):
        finding = (
            f"{folder} already holds other files ({first_few(barred or others, 3)}), so nothing "
            "was written. Choose a folder that is new or empty."
        )
        way = Advice(
            "To write there anyway, and replace any files of the same name, pass {}.", OVERWRITE
        )
        raise FolderError(Notice(finding, *[way] * (not barred), code="not_empty"))


@contextmanager
def claim(out: Folder, job: Job, overwrite: bool = False) -> Iterator[Path]:
    """Hold the folder against other processes. For None, lend one that is removed afterwards."""
    if out is None:
        with TemporaryDirectory(prefix="pythae-bf-") as scratch:
            (Path(scratch) / WORK).mkdir()
            yield Path(scratch).resolve()
        return
    folder = Path(out).expanduser()
    check_writable(folder, job, overwrite)
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / WORK / "folder.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise FolderError(
            f"Another process is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise FolderError(
            f"{folder} cannot be locked against other processes ({error.strerror}). Choose a "
            "folder on another disk."
        ) from None
    try:
        recover(folder)
        check_writable(folder, job, overwrite)  # another job may have come since the first look
        yield folder.resolve()
    finally:
        lock.release()


def recover(folder: Path) -> None:
    """Mend a folder in which a command was killed while it replaced the results."""
    roll_back(folder)
    finish_incoming(folder)


def stored_config(folder: Path) -> dict[str, Any] | None:
    """The config of the job that has begun in `folder`, if one has."""
    begun = (folder / MANIFEST).is_file() and (folder / CONFIG).is_file()
    return read_config(folder / CONFIG) if begun else None


def record(
    folder: Path, job: Job, config: Mapping[str, Any], inputs: Mapping[str, Any], **notes: Any
) -> None:
    """Write what the job is, once `refuse_changes` has let it pass.

    `inputs` is plain JSON that changes when the data, or a checkpoint, does. `notes` are stored
    beside it, and may change freely. Results keep their config until `replacing` brings new ones.
    """
    before = stored_config(folder)
    has_results = before is not None and (folder / RESULTS).is_file()
    update_manifest(folder, job=job, inputs=inputs, **notes)
    if not has_results and config != before:
        write_atomic(folder / CONFIG, dump_yaml(config))


def update_manifest(folder: Path, **entries: Any) -> None:
    earlier = read_manifest(folder) if (folder / MANIFEST).is_file() else {"files": []}
    manifest = earlier | {"format_version": FORMAT_VERSION} | entries
    write_atomic(folder / MANIFEST, json.dumps(manifest, indent=1))


def refuse_changes(
    folder: Path, job: Job, config: Mapping[str, Any] | None, inputs: Mapping[str, Any]
) -> None:
    """Refuse a folder whose work does not serve this config, if one is given, and these inputs."""
    if (folder / MANIFEST).is_file() and (folder / CONFIG).is_file():
        if config is not None:
            changed = _config_changes(read_config(folder / CONFIG), config, job)
            way = Advice(
                "To resume with the folder's own settings, pass {}.",
                {"config": str(folder / CONFIG)},
            )
            _refuse(folder, "another config", changed, way)
        stored, new = read_manifest(folder)["inputs"], json.loads(json.dumps(inputs))
        changed = differences(new | stored, stored | new)  # a sweep over data names none
        _refuse(folder, "other data or checkpoints", changed)


def read_manifest(folder: Path) -> dict[str, Any]:
    path = readable(folder, MANIFEST)
    if not path.is_file():
        problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise FolderError(f"{folder} is not a run folder: {problem}.")
    manifest = read_json(path, FolderError, version=FORMAT_VERSION)
    if not {"job", "inputs"} <= manifest.keys():
        raise FolderError(f"{path} is damaged, or was not written by pythae-bf.")
    return current_manifest(manifest, folder)


def differences(old: Any, new: Any, path: str = "") -> dict[str, str]:
    """By dotted path, a line for each value that differs between two nested mappings."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return {} if old == new else {path: f"{path}: was {old!r:.100}, is now {new!r:.100}"}
    inner = (
        differences(old.get(key), new.get(key), join_path(path, key)) for key in {**old, **new}
    )
    return {where: line for found in inner for where, line in found.items()}


def _config_changes(stored: dict[str, Any], config: Mapping[str, Any], job: Job) -> dict[str, str]:
    """The data may have moved, and seeds and trials may be added.

    Outside a search, whose scores stand, epochs may be added too, and evaluation may change.
    """
    new = json.loads(json.dumps(config))
    for key in (*_INCIDENTAL, *(() if job == "tune" else _OF_EVALUATION)):
        new.pop(key, None)
        stored.pop(key, None)
    epochs = stored.get("training", {}).get("num_epochs")
    if job == "run" and isinstance(epochs, int) and epochs < new["training"]["num_epochs"]:
        new["training"]["num_epochs"] = epochs
    # An option that the stored config lacks was added since, and does nothing while it is empty.
    new["data"] = {k: v for k, v in new["data"].items() if v or k in stored.get("data", {})}
    for label, options in new.get("evaluators", {}).items():
        known = stored.get("evaluators", {}).get(label, options)
        new["evaluators"][label] = {k: v for k, v in options.items() if v or k in known}
    # Any effect of these options shows in the data's fingerprint, which is compared separately.
    for key in ("keep_outliers", "as_is", "keep_codes", "depth"):
        new["data"].pop(key, None)
        stored.get("data", {}).pop(key, None)
    new["data"]["source"] = stored.get("data", {}).get("source")
    same_first = new.get("resample") != "halves" or stored["seeds"][0] == new["seeds"][0]
    if same_first and set(stored.get("seeds", ())) <= set(new.get("seeds", ())):
        new["seeds"] = stored.get("seeds")
    if "tune" in stored and "tune" in new and stored["tune"]["trials"] <= new["tune"]["trials"]:
        new["tune"]["trials"] = stored["tune"]["trials"]
    changes = differences(stored, new)
    # The first evaluator that gives a matrix aligns the seeds, so the order is part of the config.
    before, after = (list(values.get("evaluators") or ()) for values in (stored, new))
    return changes or differences(before, after, "evaluators")


def _refuse(folder: Path, what: str, changes: Mapping[str, str], *ways: Advice) -> None:
    if not changes:
        return
    lines = list(changes.values())[:_MOST_DIFFERENCES]
    if len(changes) > len(lines):
        lines.append(f"and {len(changes) - len(lines)} more")
    listed = "".join(f"\n  {line}" for line in lines)
    finding = f"{folder} was made with {what}, so it is left as it is:{listed}\n"
    raise FolderError(Notice(f"{finding}Choose another folder, or undo the change.", *ways))
