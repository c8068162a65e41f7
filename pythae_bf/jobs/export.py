"""Writing a run's models as checkpoints for people who have only Pythae."""

import os
import shutil
from pathlib import Path

from pythae_bf._utils.files import write_atomic
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.checkpoints.exporting import MARKER, export_files
from pythae_bf.data import Schema
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import FolderError
from pythae_bf.execution.folder import MANIFEST, require_empty, seed_folder, settle
from pythae_bf.study.study import Study, load


def export(
    run: str | os.PathLike[str], out: str | os.PathLike[str], *, trust_pickle: bool = False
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

    Returns
    -------
    list of Path
        The folders, with `out` first.
    """
    source, target = Path(run).expanduser(), Path(out).expanduser()
    if not (target / MARKER).is_file():
        require_empty(target)
    if source.resolve().is_relative_to(target.resolve()):
        raise FolderError(f"Exporting to {target} would overwrite {source}. Choose another --out.")
    settle(source)
    study = load(source) if (source / MANIFEST).is_file() else None
    paths = {path.name: path for path in find_checkpoints(source)}
    places = {}
    if isinstance(study, Study):
        places = {seed.name: (seed.order, seed.signs) for seed in study.results.seeds}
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
    for earlier in target.glob(f"seeds/*/{MARKER}"):
        shutil.rmtree(earlier.parent)
    (target / FILE_NAME).unlink(missing_ok=True)
    for folder, own in folders.items():
        for name, content in own.items():
            write_atomic(folder / name, content)
    return list(folders)
