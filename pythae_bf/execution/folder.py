"""An output folder: whose it is, who may write to it, and whether a job may go on in it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from filelock import FileLock, Timeout

from pythae_bf._utils.files import PARTIAL_SUFFIX, write_atomic
from pythae_bf._utils.options import join_path
from pythae_bf._utils.versioned import read_json
from pythae_bf.config.yaml_io import dump_yaml, read_yaml
from pythae_bf.errors import FolderError

if TYPE_CHECKING:
    from pythae_bf.report import Report

FORMAT_VERSION = 1
MANIFEST = "run.json"
CONFIG = "config.yaml"
REPORT = "report.html"
WORK = ".work"
"""Locks and progress. Nothing in it outlasts a job."""

Job = Literal["run", "evaluate", "compare", "tune"]

# What a file manager leaves in a folder that looks empty.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", WORK, f".{MANIFEST}{PARTIAL_SUFFIX}"}
_MOST_DIFFERENCES = 12


def seed_folder(run: Path, seed: int | str) -> Path:
    return run / "seeds" / str(seed)


def reference_folder(run: Path, number: int) -> Path:
    return run / "reference" / str(number)


def as_folder(out: str | os.PathLike[str] | None) -> Path | None:
    return None if out is None else Path(out).expanduser()


def write_report(report: "Report", folder: Path) -> None:
    for name, png in report.figures.items():
        write_atomic(folder / "figures" / name, png)
    write_atomic(folder / REPORT, report.html)


def check_writable(folder: Path | None, job: Job) -> None:
    """Refuse a folder that holds anything but an earlier `job`. Nothing is written."""
    if folder is None or not folder.exists():
        return
    if not folder.is_dir():
        raise FolderError(f"{folder} is a file. Give --out a folder that is new or empty.")
    if (folder / MANIFEST).is_file():
        if (earlier := read_manifest(folder)["job"]) != job:
            raise FolderError(
                f"{folder} holds the output of '{earlier}', which '{job}' would overwrite. "
                "Choose another --out."
            )
    elif others := sorted(p.name for p in folder.iterdir() if p.name not in _LITTER):
        raise FolderError(
            f"{folder} already holds other files ({', '.join(others[:3])}), and nothing is "
            "overwritten. Give --out a folder that is new or empty."
        )


@contextmanager
def claim(folder: Path | None, job: Job) -> Iterator[Path]:
    """Hold `folder` against other processes. For None, lend one that is removed afterwards."""
    if folder is None:
        with TemporaryDirectory(prefix="pythae-bf-") as scratch:
            yield Path(scratch)
        return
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
        yield folder.resolve()
    finally:
        lock.release()


def record(
    folder: Path, job: Job, config: Mapping[str, Any], inputs: Mapping[str, Any], **notes: Any
) -> None:
    """Write what the job is, unless the folder holds one with another config or other inputs.

    `inputs` is plain JSON that changes when the data, or a checkpoint, does. `notes` are stored
    beside it, and may change freely.
    """
    inputs = json.loads(json.dumps(inputs))
    if (folder / MANIFEST).is_file() and (folder / CONFIG).is_file():
        _refuse(folder, "another config", _config_changes(read_yaml(folder / CONFIG), config))
        _refuse(
            folder,
            "other data or checkpoints",
            differences(read_manifest(folder)["inputs"], inputs),
        )
    manifest = {"format_version": FORMAT_VERSION, "job": job, "inputs": inputs, **notes}
    write_atomic(folder / MANIFEST, json.dumps(manifest, indent=1))
    write_atomic(folder / CONFIG, dump_yaml(config))


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise FolderError(f"{folder} is not a run folder: {problem}.")
    manifest = read_json(path, FolderError, version=FORMAT_VERSION)
    if not {"job", "inputs"} <= manifest.keys():
        raise FolderError(f"{path} is damaged, or was not written by pythae-bf.")
    return manifest


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    """A line for each value that differs between two nested mappings."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        keys = dict.fromkeys([*old, *new])
        return [d for k in keys for d in differences(old.get(k), new.get(k), join_path(path, k))]
    return [] if old == new else [f"{path}: was {old!r:.100}, is now {new!r:.100}"]


def _config_changes(stored: dict[str, Any], config: Mapping[str, Any]) -> list[str]:
    """The data may have moved, and seeds and trials may be added."""
    new = json.loads(json.dumps(config))
    new["data"]["source"] = stored.get("data", {}).get("source")
    if set(stored.get("seeds", ())) <= set(new.get("seeds", ())):
        new["seeds"] = stored.get("seeds")
    if "tune" in stored and "tune" in new and stored["tune"]["trials"] <= new["tune"]["trials"]:
        new["tune"]["trials"] = stored["tune"]["trials"]
    changes = differences(stored, new)
    # The first evaluator that gives a matrix aligns the seeds, so the order is part of the config.
    before, after = (list(values.get("evaluators") or ()) for values in (stored, new))
    return changes or differences(before, after, "evaluators")


def _refuse(folder: Path, what: str, changes: list[str]) -> None:
    if not changes:
        return
    lines = changes[:_MOST_DIFFERENCES]
    if len(changes) > len(lines):
        lines.append(f"and {len(changes) - len(lines)} more")
    cure = "Choose another --out, or undo the change."
    if all(line.startswith(("evaluators", "aligner", "informative")) for line in changes):
        cure += " To evaluate the same models anew, give this folder to 'pythae-bf evaluate'."
    listed = "".join(f"\n  {line}" for line in lines)
    raise FolderError(f"{folder} was made with {what}, so it is left as it is:{listed}\n{cure}")
