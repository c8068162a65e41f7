"""Putting new results into a job's folder, in place of our earlier ones and of no other file."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pythae_bf._utils.files import files_in, write_atomic
from pythae_bf._utils.ownership import refuse_losses
from pythae_bf._utils.transaction import WORK, move_in
from pythae_bf.config.yaml_io import dump_yaml
from pythae_bf.execution.folder import CONFIG, read_manifest, stored_config, update_manifest


@contextmanager
def replacing(
    folder: Path,
    config: Mapping[str, Any] | None = None,
    *,
    overwrite: bool = False,
    trained_in: Path | None = None,
    request: Any = None,
) -> Iterator[Path]:
    """An empty folder to write results to. They replace the earlier ones once all are there.

    `trained_in` is the copy in which the run has trained for longer, whose models move in too.
    `request` is as in `transaction.move_in`.
    """
    staged = folder / WORK / "results"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    yield staged
    ours, new = read_manifest(folder)["files"], files_in(staged)
    refuse_losses(folder, set(new) - set(ours), overwrite)
    update_manifest(staged, **read_manifest(trained_in or folder) | {"files": new})
    if config is not None and config != stored_config(folder):  # The user may have commented it.
        write_atomic(staged / CONFIG, dump_yaml(config))
    sources = {name: staged / name for name in files_in(staged)}
    if trained_in is not None:
        from pythae_bf.execution import longer  # It imports torch, which naming does not need.

        sources |= {name: trained_in / name for name in longer.trained_files(trained_in)}
        ours = [*ours, *longer.finished_marks(folder)]
    # The manifest may come from anywhere, so only names that lie in the folder are removed.
    outdated = [name for name in ours if (folder / name).parent.resolve().is_relative_to(folder)]
    move_in(folder, sources, [name for name in outdated if (folder / name).is_file()], request)
    if trained_in is not None:
        longer.remove_copies(folder)
