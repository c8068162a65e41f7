"""What a run was made with, and when: the list `executions` in its run.json."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from pythae_bf import registry
from pythae_bf.data import Prepared
from pythae_bf.evaluation.assess import versions
from pythae_bf.execution.folder import read_manifest, update_manifest
from pythae_bf.results.format import FORMAT_VERSION

_TRAINING_KINDS: tuple[registry.Kind, ...] = ("model", "network", "likelihood")


def note_start(folder: Path) -> None:
    """Add an execution. One that is cut short never gets its times."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    execution = {"started": started, "versions": versions(), "plugins": _plugin_hashes()}
    update_manifest(folder, executions=[*read_manifest(folder).get("executions", ()), execution])


def note_end(folder: Path, **seconds: float) -> None:
    """Give the last execution its times."""
    *earlier, last = read_manifest(folder)["executions"]
    times = {f"{part}_seconds": round(value, 2) for part, value in seconds.items()}
    update_manifest(folder, executions=[*earlier, last | times])


def edited_plugins(folder: Path) -> list[str]:
    """A sentence for each file that bears on training, and is not as the folder has known it."""
    origins = (
        entry.origin for kind in _TRAINING_KINDS for entry in registry.entries(kind).values()
    )
    names = {origin.name for origin in origins if origin.way == "file"}
    now = {(Path(path).name, digest) for path, digest in _plugin_hashes().items()}
    known = {
        (Path(path).name, digest)
        for execution in read_manifest(folder).get("executions", ())
        for path, digest in execution["plugins"].items()
    }
    return [
        f"{name} has been edited since this run was started, and the models trained before the "
        "edit are kept. If the edit changes training, use a new folder."
        for name in sorted(names & {name for name, _ in known - now} & {name for name, _ in now})
    ]


def evaluation_digest(config: Mapping[str, Any], data: Prepared) -> str | None:
    """A hash of all that results depend on beside the models, or None if that cannot be known."""
    if registry.local_plugins().items:  # a class from a notebook has no file to hash
        return None
    known = [config, versions(), FORMAT_VERSION, [*_plugin_hashes().values()]]
    digest = hashlib.sha256(json.dumps(known).encode())
    annotations = data.dataset.annotations
    digest.update(repr(list(annotations)).encode())
    digest.update(pd.util.hash_pandas_object(annotations.assign(_=0)).to_numpy().tobytes())
    if data.rows.factors is not None:
        digest.update(data.rows.factors.values.tobytes())
    return digest.hexdigest()[:16]


def _plugin_hashes() -> dict[str, str]:
    files = registry.local_plugins().files
    return {str(file.path): hashlib.sha256(file.source).hexdigest() for file in files}
