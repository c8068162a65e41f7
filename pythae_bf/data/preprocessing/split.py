"""Which rows are for training, and which are held out."""

import numpy as np

from pythae_bf._utils.messages import counted
from pythae_bf.api import Design
from pythae_bf.data.dataset import Dataset
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.notices import advise

PARTS = ("train", "validation", "test")


def split_rows(dataset: Dataset, options: DataOptions) -> np.ndarray:
    """One of `PARTS` for each row. A group's rows share a part, and no part asked for is empty.

    A series is held out in blocks. The test rows do not depend on `validation_fraction`.
    """
    groups = dataset.groups
    if groups is None:
        groups = (Design() if options.random_split else dataset.design).blocks(len(dataset))
    sizes = np.bincount(groups)
    fractions = {"test": options.test_fraction, "validation": options.validation_fraction}
    held_out = {part: fraction for part, fraction in fractions.items() if fraction > 0}
    if len(sizes) <= len(held_out):
        unit = "row" if dataset.groups is None else "group"
        raise DataError(
            f"{dataset.source} has {counted(len(sizes), unit)}, which is too few to hold some out "
            "for testing.",
            advise(f"Use more {unit}s, or pass {{}}.", test_fraction=0),
        )
    waiting = np.random.default_rng(options.split_seed).permutation(len(sizes))
    parts = np.full(len(sizes), "train", dtype=f"U{max(map(len, PARTS))}")
    for done, (part, fraction) in enumerate(held_out.items()):
        spare = len(waiting) - (len(held_out) - done)
        reached = np.cumsum(sizes[waiting[:spare]])
        count = 1 + int(np.abs(reached - fraction * len(dataset)).argmin())
        parts[waiting[:count]] = part
        waiting = waiting[count:]
    return parts[groups]
