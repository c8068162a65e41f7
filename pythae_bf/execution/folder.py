"""An output folder: whose it is, who may write to it, and whether a job may go on in it."""

import base64
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from filelock import FileLock, Timeout

from pythae_bf._utils.files import PARTIAL_SUFFIX, write_atomic
from pythae_bf._utils.options import join_path
from pythae_bf._utils.versioned import read_json
from pythae_bf.config.yaml_io import dump_yaml, read_yaml
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import FolderError
from pythae_bf.results.store import OPTIONAL_TABLES, RESULTS

FORMAT_VERSION = 1
MANIFEST = "run.json"
CONFIG = "config.yaml"
REPORT = "report.html"
WORK = ".work"
"""Locks, progress and results that are not yet whole. Nothing in it is needed after a job."""
MODEL_FOLDERS = ("seeds", "reference")
LONGER = "longer"
"""Holds a run folder for each greater number of epochs that has been begun, and not finished."""

Job = Literal["run", "evaluate", "compare", "tune"]
Folder: TypeAlias = str | os.PathLike[str] | None

# What a file manager leaves in a folder that looks empty.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", WORK, f".{MANIFEST}{PARTIAL_SUFFIX}"}
_MOST_DIFFERENCES = 12
_INCOMING = ".incoming"
_INCIDENTAL = ("plugins", "loggers", "monitor")
_OF_EVALUATION = ("evaluators", "aligner", "informative")


def seed_folder(run: Path, seed: int | str) -> Path:
    return run / "seeds" / str(seed)


def null_folder(run: Path, number: int) -> Path:
    return run / "reference" / str(number)


def write_report(folder: Path, html: str, figures: Mapping[str, bytes]) -> None:
    outdated = [figure for figure in _figures_of_report(folder) if figure.name not in figures]
    for name, content in figures.items():
        write_atomic(folder / "figures" / name, content)
    write_atomic(folder / REPORT, html)
    for figure in outdated:
        figure.unlink()


def _figures_of_report(folder: Path) -> list[Path]:
    """The files of the figures that the report shows, and so none of the user's."""
    page = (folder / REPORT).read_bytes() if (folder / REPORT).is_file() else b""
    shown = [
        png for png in folder.glob("figures/*.png") if base64.b64encode(png.read_bytes()) in page
    ]
    return [*(pdf for png in shown if (pdf := png.with_suffix(".pdf")).is_file()), *shown]


def check_writable(out: Folder, job: Job) -> None:
    """Refuse a folder that holds anything but an earlier `job`. Nothing is written."""
    if out is None or not (folder := Path(out).expanduser()).exists():
        return
    if not (folder / MANIFEST).is_file():
        require_empty(folder)
    elif (earlier := read_manifest(folder)["job"]) != job:
        raise FolderError(
            f"{folder} holds the output of '{earlier}', which '{job}' would overwrite. "
            "Choose another --out."
        )


def require_empty(folder: Path) -> None:
    """Refuse a file, or a folder that holds any."""
    if folder.exists() and not folder.is_dir():
        raise FolderError(f"{folder} is a file. Give --out a folder that is new or empty.")
    if others := sorted(path.name for path in folder.glob("*") if path.name not in _LITTER):
        raise FolderError(
            f"{folder} already holds other files ({', '.join(others[:3])}), and nothing is "
            "overwritten. Give --out a folder that is new or empty."
        )


@contextmanager
def claim(out: Folder, job: Job) -> Iterator[Path]:
    """Hold the folder against other processes. For None, lend one that is removed afterwards."""
    if out is None:
        with TemporaryDirectory(prefix="pythae-bf-") as scratch:
            yield Path(scratch)
        return
    folder = Path(out).expanduser()
    check_writable(folder, job)
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / WORK / "folder.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise FolderError(
            f"Another process is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        check_writable(folder, job)  # another job may have come and gone since the first look
        settle(folder)
        yield folder.resolve()
    finally:
        lock.release()


def record(
    folder: Path, job: Job, config: Mapping[str, Any], inputs: Mapping[str, Any], **notes: Any
) -> None:
    """Write what the job is, once `refuse_changes` has let it pass.

    `inputs` is plain JSON that changes when the data, or a checkpoint, does. `notes` are stored
    beside it, and may change freely. Results keep their config until `replacing` brings new ones.
    """
    update_manifest(folder, job=job, inputs=inputs, first_format=is_first_format(folder), **notes)
    if not ((folder / CONFIG).is_file() and (folder / RESULTS).is_file()):
        write_atomic(folder / CONFIG, dump_yaml(config))


def is_first_format(folder: Path) -> bool:
    """Whether the folder was begun in format version 1, and so keeps the defaults of that day."""
    if not ((folder / MANIFEST).is_file() and (folder / CONFIG).is_file()):
        return False
    if (noted := read_manifest(folder).get("first_format")) is not None:
        return bool(noted)
    # Going on rewrites the config in today's form, but not the seeds that were finished.
    schemas = (read_json(path, FolderError) for path in folder.glob(f"seeds/*/{FILE_NAME}"))
    known = "keep_outliers" in read_yaml(folder / CONFIG).get("data", {})
    return not known or any(schema.get("format_version") == 1 for schema in schemas)


def update_manifest(folder: Path, **entries: Any) -> None:
    earlier = read_manifest(folder) if (folder / MANIFEST).is_file() else {}
    manifest = earlier | {"format_version": FORMAT_VERSION} | entries
    write_atomic(folder / MANIFEST, json.dumps(manifest, indent=1))


def refuse_changes(
    folder: Path, job: Job, config: Mapping[str, Any] | None, inputs: Mapping[str, Any]
) -> None:
    """Refuse a folder whose work does not serve this config, if one is given, and these inputs."""
    if (folder / MANIFEST).is_file() and (folder / CONFIG).is_file():
        if config is not None:
            changed = _config_changes(read_yaml(folder / CONFIG), config, job)
            _refuse(folder, "another config", changed)
        stored, new = read_manifest(folder)["inputs"], json.loads(json.dumps(inputs))
        changed = differences(new | stored, stored | new)  # a sweep over data names none
        _refuse(folder, "other data or checkpoints", changed)


@contextmanager
def replacing(folder: Path, config: Mapping[str, Any], copy: Path | None = None) -> Iterator[Path]:
    """Where to write a run's results, so that earlier ones hold until all the new are there.

    `copy` is a run folder whose models are to replace this one's too.
    """
    if copy is None and not (folder / RESULTS).is_file():
        yield folder
        return
    if copy is None:
        copy = folder / WORK / "results"
        shutil.rmtree(copy, ignore_errors=True)
    yield copy
    write_atomic(copy / CONFIG, dump_yaml(config))
    copy.rename(folder / _INCOMING)
    try:
        settle(folder)
    except KeyboardInterrupt:  # only moves are left, which take no time
        settle(folder)
        raise


def settle(folder: Path) -> None:
    """Move in what `replacing` has made whole. After a kill, whoever comes next finishes this."""
    incoming = folder / _INCOMING
    if not incoming.is_dir():
        return
    (folder / WORK).mkdir(exist_ok=True)
    with FileLock(folder / WORK / "incoming.lock"):
        if (incoming / REPORT).is_file() and (folder / REPORT).is_file():
            _remove_report(folder)
        shutil.rmtree(incoming / WORK, ignore_errors=True)
        for models in (incoming / name for name in MODEL_FOLDERS if (incoming / name).is_dir()):
            for outdated in (folder / LONGER, folder / models.name):
                if outdated.exists():
                    shutil.rmtree(outdated)
            models.rename(folder / models.name)
        for file in [path for path in incoming.rglob("*") if path.is_file()]:
            target = folder / file.relative_to(incoming)
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
        shutil.rmtree(incoming, ignore_errors=True)


def _remove_report(folder: Path) -> None:
    """Remove the report, its figures and its evaluators' tables, and no file of the user's."""
    for figure in _figures_of_report(folder):
        figure.unlink()
    for name in OPTIONAL_TABLES:
        (folder / f"{name}.csv").unlink(missing_ok=True)
    with suppress(FolderError):  # damaged results are one reason to write them anew
        labels = read_json(folder / RESULTS, FolderError).get("evaluators", ())
        for table in folder.glob("*.csv"):
            if table.name.split(".")[0] in labels:
                table.unlink()
    (folder / REPORT).unlink()


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise FolderError(f"{folder} is not a run folder: {problem}.")
    manifest = read_json(path, FolderError, version=FORMAT_VERSION)
    if not {"job", "inputs"} <= manifest.keys():
        raise FolderError(f"{path} is damaged, or was not written by pythae-bf.")
    return manifest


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
    # Options that a later release added are stored by it alone, and do nothing while empty.
    new["data"] = {k: v for k, v in new["data"].items() if v or k in stored.get("data", {})}
    for label, options in new.get("evaluators", {}).items():
        known = stored.get("evaluators", {}).get(label, options)
        new["evaluators"][label] = {k: v for k, v in options.items() if v or k in known}
    # What these change is in the data's fingerprint, which a table that they leave alone passes.
    for key in ("keep_outliers", "as_is"):
        new["data"].pop(key, None)
        stored.get("data", {}).pop(key, None)
    if "dependence" not in stored.get("data", {}):  # `as_begun` has set what its release did
        new["data"] = {k: v for k, v in new["data"].items() if k not in ("dependence", "keep_ties")}
    new["data"]["source"] = stored.get("data", {}).get("source")
    if set(stored.get("seeds", ())) <= set(new.get("seeds", ())):
        new["seeds"] = stored.get("seeds")
    if "tune" in stored and "tune" in new and stored["tune"]["trials"] <= new["tune"]["trials"]:
        new["tune"]["trials"] = stored["tune"]["trials"]
    changes = differences(stored, new)
    # The first evaluator that gives a matrix aligns the seeds, so the order is part of the config.
    before, after = (list(values.get("evaluators") or ()) for values in (stored, new))
    return changes or differences(before, after, "evaluators")


def _refuse(folder: Path, what: str, changes: Mapping[str, str]) -> None:
    if not changes:
        return
    lines = list(changes.values())[:_MOST_DIFFERENCES]
    if len(changes) > len(lines):
        lines.append(f"and {len(changes) - len(lines)} more")
    cure = "Choose another --out, or undo the change."
    listed = "".join(f"\n  {line}" for line in lines)
    raise FolderError(f"{folder} was made with {what}, so it is left as it is:{listed}\n{cure}")
