"""NIfTI volumes, as a table with a row for each volume and a column for each voxel."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf.api import DataError, Notice, Reader, import_extra, listed
from pythae_bf.io import (
    DataOptions,
    Table,
    check_size,
    first_bytes,
    folder_classes,
    folder_files,
    natural_order,
    open_bytes,
    read_views,
    reading,
)

_SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_MASK = re.compile(r"mask|(?<![a-z])(d?seg|labels?(tr|ts)?|atlas)(?![a-z])", re.IGNORECASE)
_SAME_PLACE = 0.01
"""In the units of the affine, which are millimetres as a rule."""


class Nifti(Reader):
    """A NIfTI-1 or NIfTI-2 file of several volumes, or a folder of such files."""

    name = "nifti"

    def accepts(self, path: Path) -> bool:
        if path.is_dir():
            return sum(bool(_SUFFIX.search(name)) for name in folder_files(path)) > 1
        return _version(path) is not None

    def read(self, path: Path, options: DataOptions) -> Table:
        found = folder_files(path) if path.is_dir() else {path.name: path}
        names = sorted((n for n in found if _SUFFIX.search(n) or path.is_file()), key=natural_order)
        scans = [name for name in names if not _MASK.search(name)] or names
        volumes, files, ids = [], [], []
        for name, series in _on_one_grid({name: found[name] for name in scans}):
            volumes += [*np.moveaxis(series, 3, 0)]
            files += [name] * series.shape[3]
            stem, count = _SUFFIX.sub("", name), series.shape[3]
            ids += [stem] if count == 1 else [f"{stem}#{k + 1}" for k in range(count)]
        if len(volumes) == 1:
            raise DataError(
                f"{path.name} holds only one volume, and finding factors takes many. Pass a folder "
                "of volumes, or a file with four axes."
            )
        used = np.zeros(volumes[0].shape, bool)
        for volume in volumes:
            used |= np.nan_to_num(volume) != 0
        check_size(path.name, len(volumes), int(used.sum()))
        voxels = [f"x{x}y{y}z{z}" for x, y, z in np.argwhere(used).tolist()]
        table = read_views(np.stack([v[used] for v in volumes]), voxels, [], path.name, options)
        table.ids, table.features_in = pd.Index(ids, name="file"), "columns"
        table.metadata, table.intensities = folder_classes(files), True
        table.steps.append(
            "Each volume became a row, and each voxel that is not always 0 a feature. Voxels are "
            "numbered from 0, towards the right, the front and the top."
        )
        if masks := [name for name in names if name not in scans]:
            finding = (
                f"{path.name}: some files were left out because their names mark them as masks"
            )
            table.warnings.append(Notice(finding, code="masks", cells=f": {listed(masks, 3)}."))
        return table


def _version(path: Path) -> str | None:
    start = first_bytes(path)
    return "1" if start[344:348] == b"n+1\0" else "2" if start[4:8] == b"n+2\0" else None


def _on_one_grid(files: dict[str, Path]) -> Iterator[tuple[str, Any]]:
    """Each file's values as (x, y, z, volumes). A voxel must be the same place in all of them."""
    nibabel = import_extra("nibabel", "formats", "Reading NIfTI files")
    errors = (ValueError, OSError, EOFError, zlib.error, nibabel.spatialimages.HeaderDataError)
    first = None
    for name, path in files.items():
        with reading(path, *errors, nibabel.wrapstruct.WrapStructError), open_bytes(path) as stream:
            kind = nibabel.Nifti2Image if _version(path) == "2" else nibabel.Nifti1Image
            image = kind.from_bytes(stream.read())
            image = nibabel.as_closest_canonical(image) if image.ndim > 2 else image
            grid = (*image.shape, 1, 1)[:3]
            values = image.get_fdata(dtype=np.float32).reshape(*grid, -1)
        first = first or (name, grid, image.affine)
        if grid != first[1] or not np.allclose(image.affine, first[2], atol=_SAME_PLACE):
            raise DataError(
                f"{name} and {first[0]} differ in the number or the position of their voxels, so "
                "they cannot be compared voxel by voxel. Register and resample all to one template."
            )
        yield name, values
