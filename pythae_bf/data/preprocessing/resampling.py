"""The rows that each model of a study trains on, and those that it is judged on."""

from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from pythae_bf.api import BoolArray, Design, FloatArray, IntArray, Rows
from pythae_bf.api.rows import Subset
from pythae_bf.data.preprocessing.scaling import Prepared
from pythae_bf.data.sparse import dense_columns, rearranged, sparse_source

MAX_EVALUATION_ROWS = 20_000
_COPIED_PIXELS = 2**23

# Each use of a seed draws from a stream of its own.
_ORDER, _PERMUTATION, _BOOTSTRAP, _ACROSS_PARTS = range(4)


@dataclass(frozen=True)
class Splits:
    """The training, validation and test rows. An empty part is None."""

    train: Rows
    validation: Rows | None
    test: Rows | None

    @classmethod
    def of(cls, prepared: Prepared) -> "Splits":
        def part(name: str) -> Rows | None:
            return prepared.part(name) if (prepared.split == name).any() else None

        rows = prepared.rows
        if rows.is_image and len(rows) * len(rows.features) > _COPIED_PIXELS:
            # Lazy, so that neither the parts nor samples of them are copies.
            prepared = replace(prepared, rows=replace(rows, x=Subset(rows.x, np.arange(len(rows)))))

        return cls(prepared.part("train"), part("validation"), part("test"))

    def permutation_null(self, run: int) -> "Splits":
        """Each column of each part permuted on its own (Buja and Eyuboglu 1992)."""
        rng = np.random.default_rng([_PERMUTATION, run])
        return Splits(
            _permute_columns(self.train, rng),
            self.validation and _permute_columns(self.validation, rng),
            self.test and _permute_columns(self.test, rng),
        )

    def bootstrap(self, seed: int, groups: IntArray | None) -> "Splits":
        """With the training rows, or their whole `groups`, drawn with replacement."""
        rng = np.random.default_rng([_BOOTSTRAP, seed])
        units = np.arange(len(self.train)) if groups is None else groups
        count = int(units.max()) + 1
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        return replace(self, train=self.train.take(np.repeat(np.arange(len(units)), times[units])))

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


def _sample(rows: Rows) -> Rows:
    return rows.take(np.random.default_rng(_ORDER).permutation(len(rows))[:MAX_EVALUATION_ROWS])


def _permute_columns(rows: Rows, rng: np.random.Generator) -> Rows:
    rows = replace(rows, design=Design())
    if rows.groups is None:  # A model that learns from pairs then gets any two rows.
        rows = replace(rows, groups=np.zeros(len(rows), dtype=int))
    if sparse_source(rows.x)[0] is None:
        return replace(rows, x=_permuted(rows.flat(), rows.observed, rng), factors=None)
    # Columns take their draws one after another, so blocks of them get the dense table's null.
    masks = repeat((None, None)) if rows.observed is None else dense_columns(rows.observed)
    x = rearranged(rows.x, lambda block: _permuted(block, next(masks)[1], rng))
    return replace(rows, x=x, factors=None)


def _permuted(x: FloatArray, observed: BoolArray | None, rng: np.random.Generator) -> FloatArray:
    if observed is None:
        return rng.permuted(x, axis=0)
    # Gaps stay where they are: a design with several forms is no factor, and the null must have it.
    mixed = x.copy()
    for column, seen in zip(mixed.T, observed.T, strict=True):
        column[seen] = rng.permutation(column[seen])
    return mixed
