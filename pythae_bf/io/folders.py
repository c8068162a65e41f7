"""Which of the files in a folder or an archive are the data."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from pythae_bf._utils.messages import counted, listed, suggest
from pythae_bf.errors import DataError
from pythae_bf.io.table import to_labels
from pythae_bf.notices import Notice, advise

Loaders = Mapping[str, Callable[[], bytes]]
"""A function that reads each file, by its relative path."""

_PICTURES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_DATA = re.compile(
    r".*\.(csv|tsv|tab|xlsx?|ods|h5|hdf5|h5ad|h5mu|mtx|loom|biom|gct|parquet|feather|z?sav|dta|xpt|"
    r"sas7bdat|rds|rdata|rda|np[yz]|nii)(\.(gz|bz2|xz|zst))?",
    re.IGNORECASE,
)
_NOT_DATA = re.compile(
    r"(.*/)?([^./]*|(readme|licen[cs]e|citation|changelog)[^/]*|"
    r".*\.(md|names|pdf|html?|svg|eps|docx?|pptx?|r|rmd|py|ipynb|log|ya?ml))",
    re.IGNORECASE,
)
_FEW_PICTURES, _MANY_PICTURES = 20, 100
"""Beside a table that does not list them, few pictures are its plots, and many are the data."""
_MASK = re.compile(r"masks?|labels?|annotations?|seg|segmentations?(class|object)?|gt|groundtruth")
_IMAGE = re.compile(r"(jpeg)?images?|imgs?|raw|originals?|inputs?|frames?|photos?")


def is_picture(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _PICTURES


def natural_order(name: str) -> list[Any]:
    """A key that sorts 2.png before 10.png.

    Parameters
    ----------
    name : str
        A file's name.
    """
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]


def folder_classes(names: Sequence[str]) -> dict[str, pd.Series]:
    """The subfolders that vary, for `Table.metadata`. The innermost is called `class`.

    Parameters
    ----------
    names : sequence of str
        The relative path of each row's file.
    """
    folders = [PurePosixPath(name).parent.parts for name in names]
    depth = max(map(len, folders))
    levels = [[parts[k] if k < len(parts) else None for parts in folders] for k in range(depth)]
    varying = [level for level in levels if len(set(level)) > 1]
    return {
        "class" if k == len(varying) - 1 else f"folder{k + 1}": pd.Series(to_labels(level))
        for k, level in enumerate(varying)
    }


def named_by(key: str | None, names: Collection[str]) -> list[str]:
    """The files that `key` means: by name, by a pattern, or by a folder that they lie in."""
    if key is None or key in names:
        return [] if key is None else [key]
    inner = f"/{key.strip('/')}/"
    return [n for n in names if inner in f"/{n}/" or fnmatchcase(f"/{n}", f"*/{key}")]


def are_images(names: Collection[str]) -> bool:
    """Whether their names alone show that these files are a set of images."""
    count = sum(map(is_picture, names))
    return count >= max(_MANY_PICTURES, len(names) / 2) or (count > 0 and not data_files(names))


def pictures_to_read(files: Loaders, source: str) -> list[str]:
    """The image files if they are the data, and none if they only illustrate it."""
    pictures = [name for name in files if is_picture(name)]
    stems = {_stem(name) for name in pictures}
    tables = [name for name in files if pictures and _holds_data(name, files[name])]
    beside = [name for name in tables if _stem(name) in stems]
    if len(beside) > max(2, len(pictures) / 2) and len(pictures) >= _FEW_PICTURES:
        tables = [name for name in tables if _stem(name) not in stems]  # each describes an image
    if len(tables) > len(pictures):
        return []
    if len(pictures) >= _MANY_PICTURES or all(_lists(files[t], pictures, t) for t in tables):
        return pictures
    if len(pictures) < _FEW_PICTURES:
        return []
    raise DataError(
        f"{source} holds both {len(pictures):,} images and {listed(tables, 3)}.",
        advise("To read the images, pass {}.", key=f"*{PurePosixPath(pictures[0]).suffix}"),
        advise("To read a table, pass {}.", key=tables[0]),
    )


def _stem(name: str) -> str:
    return PurePosixPath(name).name.partition(".")[0]


def _holds_data(name: str, read: Callable[[], bytes]) -> bool:
    if _DATA.fullmatch(name) or not name.lower().endswith((".txt", ".dat", ".dpt")):
        return bool(_DATA.fullmatch(name))
    start = read()[:4096]
    return start.count(b"\n") > 2 and 4 * len(re.findall(rb"\d", start)) > len(start)


def _lists(read: Callable[[], bytes], pictures: list[str], name: str) -> bool:
    """Whether a text file has a line for each picture, or names some of them."""
    if not name.lower().endswith((".csv", ".tsv", ".txt")):
        return False
    content = read()
    named = sum(PurePosixPath(picture).name.encode() in content for picture in pictures)
    return 2 * named > len(pictures) or 0 <= len(content.splitlines()) - len(pictures) <= 1


def masks_among(pictures: Collection[str]) -> list[str]:
    """Those that are called masks, and are otherwise named as another picture is."""
    twins, masks = set(), {}
    for name in pictures:
        words = re.findall(r"[^\W\d_]+|\d+", name.rpartition(".")[0].lower())
        rest = tuple(w for w in words if not (_MASK.fullmatch(w) or _IMAGE.fullmatch(w)))
        if any(map(_MASK.fullmatch, words)):
            masks[name] = rest
        else:
            twins.add(rest)
    paired = sum(rest in twins for rest in masks.values())
    return [*masks] if 2 * paired > len(masks) else []


def data_files(names: Collection[str]) -> list[str]:
    """Those that may hold a table: no pictures, documents or scripts."""
    return [name for name in names if not (is_picture(name) or _NOT_DATA.fullmatch(name))]


def only_file(names: Collection[str], source: str) -> str:
    """The one file that may hold a table."""
    choices = data_files(names) or [*names][: len(names) == 1]
    if not choices:
        holds = f"only {listed([*names])}" if names else "and is empty"
        raise DataError(f"{source} holds no table and no images, {holds}.")
    if len(choices) > 1:
        raise DataError(
            f"{source} holds several files: {listed(choices)}.",
            advise("Choose one, as in {}.", key=choices[0]),
        )
    return choices[0]


def no_such_file(key: str, names: Collection[str], source: str) -> DataError:
    return DataError(f"{source} holds no such data. {suggest(key, names)}")


def left_out(source: str, what: str, names: Sequence[str], code: str) -> list[str]:
    """A warning that names the files that were not read, if there are any."""
    finding = f"{source}: left out {counted(len(names), 'file')} {what}"
    advice = advise("To choose the files yourself, pass a name or a pattern to {}.", key=None)
    return [Notice(finding, advice, code=code, cells=f": {listed(names, 3)}.")] if names else []
