"""Writing a run's models as checkpoints for people who have only Pythae."""

import os
from pathlib import Path

from pythae_bf._utils.ownership import RECORD, write_folder
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.checkpoints.exporting import MARKER, export_files
from pythae_bf.data import Schema
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import FolderError
from pythae_bf.execution.folder import MANIFEST, recover, require_empty, seed_folder
from pythae_bf.execution.progress import progress
from pythae_bf.models.storage import NETWORK_FILE
from pythae_bf.study.study import Study, load


@default_modes()
@progress("Exporting")
def export(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    trust_pickle: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Write folders that Pythae's `AutoModel.load_from_folder` opens without pythae-bf.

    Each has the data's scaling and a model card, which says what is lost. Before anything is
    written, each model is tried against its export.

    Parameters
    ----------
    run : path
        A run folder, or one checkpoint.
    out : path
        A folder that is new, empty or an earlier export. It gets the reference seed, and if there
        are several, every seed under ``seeds``.
    trust_pickle : bool, default=False
        Whether the code in a checkpoint's pickled networks may run.
    overwrite : bool, default=False
        Whether to replace files that are not as an earlier export wrote them, such as an edited
        model card.

    Returns
    -------
    list of Path
        The folders, with `out` first.
    """
    source, target = Path(run).expanduser(), Path(out).expanduser()
    if not any((target / name).is_file() for name in (MARKER, RECORD)):
        require_empty(target, overwrite, never=(MANIFEST, NETWORK_FILE))
    if source.resolve().is_relative_to(target.resolve()):
        raise FolderError(f"Exporting to {target} would overwrite {source}. Choose another folder.")
    recover(source)
    study = load(source) if (source / MANIFEST).is_file() else None
    paths = {path.name: path for path in find_checkpoints(source)}
    places = {}
    if isinstance(study, Study):
        places = {s.name: (s.order, s.signs, s.rotation) for s in study.results.seeds}
        paths = {name: paths[name] for name in places}
    files = {
        name: export_files(
            load_checkpoint(path, trust_pickle=trust_pickle),
            Schema.load(path),
            name if study else None,
            *places.get(name, ()),
        )
        for name, path in paths.items()
    }
    folders = {target: files[study.reference_seed if study else next(iter(files))]}
    folders |= {seed_folder(target, name): own for name, own in files.items() if len(files) > 1}
    named = {
        (folder / name).relative_to(target).as_posix(): content
        for folder, own in folders.items()
        for name, content in own.items()
    }
    homes = [
        Path(),
        *(mark.parent.relative_to(target) for mark in target.glob(f"seeds/*/{MARKER}")),
    ]
    earlier = [(home / name).as_posix() for home in homes for name in {*folders[target], FILE_NAME}]
    write_folder(target, named, overwrite, outdated=earlier)
    return list(folders)
