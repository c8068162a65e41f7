"""The idx files in which MNIST and its relatives come."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pythae_bf._utils.messages import suggest
from pythae_bf.errors import DataError
from pythae_bf.io.formats.arrays import read_array
from pythae_bf.io.options import DataOptions
from pythae_bf.io.streams import open_bytes
from pythae_bf.io.table import Table, to_labels
from pythae_bf.notices import Notice, advise

_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_IMAGES = re.compile(r"(?P<part>.*?)[-_]?images[-.]idx3-ubyte(\.gz)?")
_MOST_BYTES = 2**33


def is_idx(start: bytes) -> bool:
    return len(start) > 8 and start[:2] == b"\0\0" and start[2] in _TYPES and 1 <= start[3] <= 4


def image_files(folder: Path) -> dict[str, Path]:
    """The idx files of images in a folder, by their part, with `train` first."""
    matches = [(_IMAGES.fullmatch(path.name), path) for path in sorted(folder.iterdir())]
    found = {match["part"]: path for match, path in matches if match and path.is_file()}
    return dict(sorted(found.items(), key=lambda item: "train" not in item[0]))


def read_idx(path: Path, options: DataOptions) -> Table:
    """Read one file of images, with the labels that lie beside it."""
    array = _load(path)
    if array.ndim == 1:
        raise DataError(
            f"{path.name} holds labels only, so there is nothing to model. Pass the file of "
            "images or its folder: the labels are found beside it."
        )
    table = read_array(array, path.name, options)
    stem = path.name.removesuffix(".gz").replace("images", "labels").replace("idx3", "idx1")
    beside = [path.with_name(stem + suffix) for suffix in ("", ".gz")]
    labels_path = next((other for other in beside if other.is_file()), None)
    if labels_path is not None and "labels" in stem:
        labels = _load(labels_path)
        if labels.shape != (len(table),):
            raise DataError(
                f"{labels_path.name} has {len(labels):,} labels for the {len(table):,} images of "
                f"{path.name}. Replace it, or move it away."
            )
        table.metadata["label"] = pd.Series(to_labels(labels))
    return table


def read_idx_folder(folder: Path, options: DataOptions) -> Table:
    """Read all parts as one set, or the part that `key` names."""
    files = image_files(folder)
    if options.key is not None:
        if options.key not in files:
            raise DataError(f"{folder} has no part {options.key!r}. {suggest(options.key, files)}")
        return read_idx(files[options.key], options)
    parts = {part: read_idx(path, options) for part, path in files.items()}
    arrays = [np.asarray(part.images) for part in parts.values()]
    if len({array.shape[1:] for array in arrays}) > 1:
        raise DataError(
            f"{folder} holds images of several sizes.", advise("Choose one part with {}.", key=None)
        )
    table = Table.of_images(folder.name, np.concatenate(arrays))
    if all(part.metadata for part in parts.values()):
        labels = np.concatenate([part.metadata["label"].astype(int) for part in parts.values()])
        table.metadata["label"] = pd.Series(to_labels(labels))
    if len(parts) > 1:
        table.metadata["part"] = pd.Series(to_labels(np.repeat([*parts], [*map(len, arrays)])))
        finding = f"The parts {', '.join(parts)} were joined."
        table.steps.append(
            Notice(finding, advise("To read only one, pass {}.", key=None), code="part")
        )
    return table


def _load(path: Path) -> np.ndarray:
    with open_bytes(path) as stream:
        start = stream.read(9)
        if not is_idx(start):
            raise DataError(f"{path.name} is not an idx file. Download it again.")
        content = start + stream.read(4 * start[3])
        shape = [int.from_bytes(content[4 + 4 * k : 8 + 4 * k]) for k in range(start[3])]
        dtype, offset = np.dtype(_TYPES[start[2]]), 4 + 4 * start[3]
        size = math.prod(shape) * dtype.itemsize
        if size > _MOST_BYTES:
            raise DataError(
                f"{path.name} declares a size of {size:,} bytes, and {_MOST_BYTES:,} is the limit."
            )
        content += stream.read(size)
    if len(content) < offset + size:
        raise DataError(f"{path.name} is cut short. Download it again.")
    return np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
