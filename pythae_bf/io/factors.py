"""True factors: from columns, or as stored beside the images of dSprites and 3D Shapes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pythae_bf.api import Factors, FactorSampler, FloatArray, IntArray, RowStore

SPRITE_FACTORS = ("shape", "scale", "orientation", "x", "y")
_STORED_NAMES = {
    "latents_classes": ("colour", *SPRITE_FACTORS),
    "labels": ("floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation"),
}
_MOST_CLASSES = 100


def factors_of(columns: Mapping[str, pd.Series]) -> Factors:
    """Categories, and numbers with few values that repeat, are coded as classes 0, 1, ..."""
    coded, discrete = [], []
    for cells in columns.values():
        codes, levels = pd.factorize(cells, sort=True)
        is_class = cells.dtype.kind != "f" or len(levels) <= min(_MOST_CLASSES, len(cells) / 2)
        coded.append(codes if is_class else cells)
        discrete.append(is_class)
    return Factors(tuple(columns), np.column_stack(coded).astype(np.float64), tuple(discrete))


def stored_columns(
    key: str,
    width: int,
    read: Callable[[], np.ndarray],
    images: RowStore | None,
    given: np.ndarray | None = None,
    kinds: np.ndarray | None = None,
) -> pd.DataFrame | None:
    """The factors in an array that lies beside the data, if its name says that it holds some.

    `given` is the file's `factor_names`. It is used if it has a name of its own for each factor.
    `kinds` is its `factor_kinds`, in which "category" marks a factor whose numbers are labels.
    """
    if key == "factors":
        names = tuple(f"factor{k + 1}" for k in range(width))
        if given is not None and given.dtype.kind in "SU" and given.size == width:
            own = tuple(np.char.strip(given.astype(str)).ravel().tolist())
            names = own if len({*own} - {""}) == width else names
    elif images is not None and len(names := _STORED_NAMES.get(key, ())) == width:
        if key == "labels" and images.shape[1:] != (64, 64, 3):
            return None
    else:
        return None
    values = read()
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        return None
    columns = pd.DataFrame(values, columns=names, dtype=float)
    if kinds is not None and kinds.dtype.kind in "SU" and kinds.size == width:
        labels = columns.columns[np.char.strip(kinds.astype(str)).ravel() == "category"]
        columns = columns.astype(dict.fromkeys(labels, "category"))
    varying = columns.loc[:, (values != values[0]).any(axis=0)]
    return None if varying.empty else varying


def stored_factors(columns: pd.DataFrame, images: RowStore | None) -> Factors:
    """With a sampler, if there is an image for every combination of the factors' classes."""
    found = factors_of({str(name): cells for name, cells in columns.items()})
    if images is None or not all(found.discrete):
        return found
    return Factors(found.names, found.values, found.discrete, _grid_sampler(found.values, images))


def sample_classes(sizes: tuple[int, ...], count: int, rng: np.random.Generator) -> FloatArray:
    """Independent, uniform classes of factors that have `sizes` classes each."""
    return rng.integers(sizes, size=(count, len(sizes))).astype(np.float64)


def with_changed_observations(
    factors: Factors | None, change: Callable[[FloatArray], FloatArray]
) -> Factors | None:
    """The factors, with a sampler whose observations undergo the `change` that the data did."""
    if factors is None or factors.sampler is None:
        return factors
    return replace(factors, sampler=_ChangedSampler(factors.sampler, change))


@dataclass(frozen=True)
class _ChangedSampler:
    sampler: FactorSampler
    change: Callable[[FloatArray], FloatArray]

    def sample_factors(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self.sampler.sample_factors(count, rng)

    def observe(self, factors: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.change(self.sampler.observe(factors, rng))


@dataclass(frozen=True)
class _GridSampler:
    """Looks images up in a set that holds one for every combination of classes."""

    images: RowStore
    rows: IntArray
    """The row of each combination, with an axis for each factor."""

    def sample_factors(self, count: int, rng: np.random.Generator) -> FloatArray:
        return sample_classes(self.rows.shape, count, rng)

    def observe(self, factors: FloatArray, rng: np.random.Generator) -> FloatArray:
        return np.asarray(self.images[self.rows[tuple(factors.astype(np.intp).T)]])


def _grid_sampler(classes: FloatArray, images: RowStore) -> _GridSampler | None:
    sizes = [int(largest) + 1 for largest in classes.max(axis=0)]
    if math.prod(sizes) > len(classes):
        return None
    rows = np.full(sizes, -1, dtype=np.int32)
    rows[tuple(classes.astype(np.intp).T)] = np.arange(len(classes))
    return _GridSampler(images, rows) if (rows >= 0).all() else None
