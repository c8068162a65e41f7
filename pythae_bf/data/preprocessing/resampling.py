"""The rows that each model of a study trains on, and those that it is judged on."""

from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import pandas as pd

from pythae_bf.api import BoolArray, Design, FloatArray, IntArray, Rows
from pythae_bf.api.rows import Subset
from pythae_bf.data.preprocessing.scaling import Prepared
from pythae_bf.data.sparse import dense_columns, rearranged, sparse_source

MAX_EVALUATION_ROWS = 20_000
_MOST_NULL_ROWS = 100_000
_COPIED_PIXELS = 2**23

# Each use of a seed draws from a stream of its own.
_ORDER, _PERMUTATION, _BOOTSTRAP, _ACROSS_PARTS, _HALVES = range(5)


@dataclass(frozen=True)
class Splits:
    """The training, validation and test rows. An empty part is None."""

    train: Rows
    validation: Rows | None
    test: Rows | None

    @classmethod
    def of(cls, prepared: Prepared, by_content: bool = False) -> "Splits":
        """With `by_content`, no later draw depends on the order of the rows in the file."""

        def part(name: str) -> Rows | None:
            return prepared.part(name) if (prepared.split == name).any() else None

        rows = prepared.rows
        if rows.is_image and len(rows) * len(rows.features) > _COPIED_PIXELS:
            # Lazy, so that neither the parts nor samples of them are copies.
            prepared = replace(prepared, rows=replace(rows, x=Subset(rows.x, np.arange(len(rows)))))

        train = prepared.part("train")
        return cls(_by_content(train) if by_content else train, part("validation"), part("test"))

    def permutation_null(self, run: int) -> "Splits":
        """Each column of each part permuted on its own (Buja and Eyuboglu 1992)."""
        rng = np.random.default_rng([_PERMUTATION, run])

        def permuted(rows: Rows) -> Rows:
            few = len(rows) <= _MOST_NULL_ROWS
            return _permute_columns(rows if few else _sample(rows, _MOST_NULL_ROWS), rng)

        train, validation, test = permuted(self.train), self.validation, self.test
        return Splits(train, validation and permuted(validation), test and permuted(test))

    def bootstrap(self, seed: int, groups: IntArray | None) -> "Splits":
        """With the training rows, or their whole `groups`, drawn with replacement."""
        rng = np.random.default_rng([_BOOTSTRAP, seed])
        units = np.arange(len(self.train)) if groups is None else groups
        count = int(units.max()) + 1
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        return replace(self, train=self.train.take(np.repeat(np.arange(len(units)), times[units])))

    def half(self, seed: int) -> "Splits":
        """A random half of the training rows or their groups, and the rest as held-out rows.

        Seeds 1 and 2 have complementary halves, and so have 3 and 4. A series is cut in few places.
        """
        design, (pair, side) = self.train.design, divmod(seed + 1, 2)
        blocks = design.blocks(len(self.train))
        count = blocks.max() + 1
        if design.series is None:
            sides = np.random.default_rng([_HALVES, pair]).permutation(count)[blocks] % 2
        else:
            sides = (2 * blocks / count + (pair - 1) * 0.618).astype(int) % 2
        own, rest = (self.train.take(np.flatnonzero(sides == s)) for s in (side, 1 - side))
        if len(own) < 2 or not len(rest):
            return self
        return Splits(own, self.validation, self.test or self.validation or rest)

    def for_evaluation(self) -> tuple[Rows, Rows]:
        """Training rows and held-out rows, each in random order and of bounded number.

        Without test rows, the validation rows stand in for them, or else the training rows.
        """
        return _sample(self.train), _sample(self.test or self.validation or self.train)


def across_parts(rows: int, most: int) -> IntArray:
    """The rising positions of at most `most` of all rows, chosen without regard to their parts.

    A generator of one plain seed may be the split's own, and would then give the test rows first.
    """
    return np.sort(np.random.default_rng([_ACROSS_PARTS, 1]).permutation(rows)[:most])


def _by_content(rows: Rows) -> Rows:
    """In an order that follows from the rows' values, with groups numbered as they then come."""
    if rows.is_image or rows.design.series is not None:
        return rows
    weights = np.sin(np.arange(1, len(rows.features) + 1))
    keys = np.concatenate([chunk.flat() @ weights for chunk in rows.chunks()])
    rows = rows.take(np.argsort(keys, kind="stable"))
    if (dependence := rows.design.dependence) is None:
        return rows
    renumbered = replace(dependence, groups=pd.factorize(dependence.groups)[0])
    return replace(rows, design=replace(rows.design, dependence=renumbered))


def _sample(rows: Rows, most: int = MAX_EVALUATION_ROWS) -> Rows:
    return rows.take(np.random.default_rng(_ORDER).permutation(len(rows))[:most])


def _permute_columns(rows: Rows, rng: np.random.Generator) -> Rows:
    rows = replace(rows, design=Design())
    if rows.groups is None:  # A model that learns from pairs then gets any two rows.
        rows = replace(rows, groups=np.zeros(len(rows), dtype=int))
    if sparse_source(rows.x)[0] is None:
        return replace(rows, x=_permuted(rows.flat(), rows.observed, rng), factors=None)
    # Columns are shuffled one after another, so a block of them gets the same draws as in a dense
    # table.
    masks = repeat((None, None)) if rows.observed is None else dense_columns(rows.observed)
    x = rearranged(rows.x, lambda block: _permuted(block, next(masks)[1], rng))
    return replace(rows, x=x, factors=None)


def _permuted(x: FloatArray, observed: BoolArray | None, rng: np.random.Generator) -> FloatArray:
    if observed is None:
        return rng.permuted(x, axis=0)
    # Missing values stay in place. A design with several forms must show in the null data too.
    mixed = x.copy()
    for column, seen in zip(mixed.T, observed.T, strict=True):
        column[seen] = rng.permutation(column[seen])
    return mixed
