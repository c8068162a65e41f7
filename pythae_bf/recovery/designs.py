"""Tables as simulation studies in psychometrics and in single-cell genomics draw them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pythae_bf.api import BoolArray, FloatArray
from pythae_bf.recovery.latent_traits import Continuous, Count, Graded, LatentTraits, Response

_LOGIT_SCALE = 1.702
"""A logistic curve at this scale is within 0.01 of the normal ogive."""


@dataclass(frozen=True)
class Sample:
    """A table with its true model, whose first latents are the factors and the rest nuisance.

    `clean` is `table` with gaps in place of its outliers.
    """

    model: LatentTraits
    factors: FloatArray
    table: FloatArray
    clean: FloatArray
    types: tuple[str, ...]
    conditions: pd.DataFrame | None = None


@dataclass(frozen=True)
class ItemFamily:
    """Scales of items, each with one factor. A pair is a range, ends included."""

    types: tuple[str, ...] = ("continuous",)
    """The items take these in turn."""
    factors: tuple[int, int] = (2, 6)
    block: tuple[int, int] = (6, 12)
    rows: tuple[int, int] = (500, 3000)
    loading: tuple[float, float] = (0.5, 0.8)
    """Standardised. A quarter of the items are reversed."""
    general: tuple[float, float] = (0, 0.6)
    """Each factor's loading on a general one. Two factors correlate at the product of theirs."""
    planned_gaps: bool = False
    outliers: bool = False

    def sample(self, rows: int, rng: np.random.Generator) -> Sample:
        count = int(rng.integers(*self.factors, endpoint=True))
        owners = np.repeat(np.arange(count), rng.integers(*self.block, size=count, endpoint=True))
        width, general = len(owners), rng.uniform(*self.general, count)
        types = tuple(self.types[j % len(self.types)] for j in range(width))
        standardised = rng.uniform(*self.loading, width) * rng.choice([1, 1, 1, -1], width)
        levels = int(rng.integers(4, 7, endpoint=True))
        items = [_item(*one, levels, rng) for one in zip(types, standardised, strict=True)]
        slopes, intercepts, responses = zip(*items, strict=True)
        model = LatentTraits(
            prior=np.outer(general, general) + np.diag(1 - general**2),
            loadings=np.eye(count)[:, owners] * slopes,
            offsets=np.tile(intercepts, (rows, 1)),
            responses=list(responses),
        )
        factors, clean = model.sample(rng)
        if self.planned_gaps:
            clean[_not_asked(rows, width, rng)] = np.nan
        table = clean.copy()
        if self.outliers:
            wrong = rng.random(table.shape) < rng.uniform(0.002, 0.02)
            wrong[rng.choice(rows, rng.integers(1, 5, endpoint=True), replace=False)] = True
            table[wrong] = rng.uniform(6, 30, wrong.sum()) * rng.choice([-1, 1], wrong.sum())
            clean[wrong] = np.nan
        return Sample(model, factors, table, clean, types)


@dataclass(frozen=True)
class CountFamily:
    """Cells by genes. Each factor is a programme of genes; depth and batch act on all of them."""

    factors: tuple[int, int] = (3, 8)
    columns: tuple[int, int] = (100, 400)
    rows: tuple[int, int] = (500, 3000)
    batches: tuple[int, int] = (2, 4)

    def sample(self, rows: int, rng: np.random.Generator) -> Sample:
        count, width, batches = (
            int(rng.integers(*ends, endpoint=True))
            for ends in (self.factors, self.columns, self.batches)
        )
        genes = np.arange(round(width * rng.uniform(0.5, 0.9)))
        loadings = np.zeros((count + 1, width))
        signs = rng.choice([1, 1, 1, -1], len(genes))
        loadings[genes % count, genes] = rng.uniform(0.3, 0.8, len(genes)) * signs
        loadings[count] = rng.uniform(0.3, 0.6)  # The last latent is the cell's log depth.
        effects = rng.normal(0, rng.uniform(0.2, 0.5), (batches, width))
        effects += rng.normal(0, 0.3, (batches, 1))
        batch = rng.choice(batches, rows, p=rng.dirichlet(np.full(batches, 10)))
        offsets = rng.normal(rng.uniform(-0.5, 1), 1.2, width) + effects[batch]
        sizes = np.exp(rng.uniform(np.log(2), np.log(20), width))
        model = LatentTraits(np.eye(count + 1), loadings, offsets, [Count(s) for s in sizes])
        z, table = model.sample(rng)
        conditions = pd.DataFrame({"batch": pd.Categorical([f"batch_{b}" for b in batch])})
        return Sample(model, z[:, :count], table, table, ("count",) * width, conditions)


def _item(
    kind: str, loading: float, levels: int, rng: np.random.Generator
) -> tuple[float, float, Response]:
    """An item's slope, intercept and response."""
    unique = np.sqrt(1 - loading**2)
    if kind == "continuous":
        return loading, 0, Continuous(unique)
    if kind == "count":
        return loading, rng.uniform(0, 2), Count(rng.uniform(2, 10))
    if kind == "binary":
        cuts = rng.uniform(-1.5, 1.5, 1)
    else:
        cuts = np.cumsum(rng.uniform(0.25, 1, levels - 1))
        cuts += rng.uniform(-1, 1) - cuts.mean()
    return _LOGIT_SCALE * loading / unique, 0, Graded(_LOGIT_SCALE * cuts / unique)


def _not_asked(rows: int, width: int, rng: np.random.Generator) -> BoolArray:
    """Three forms with a quarter of each scale in common, and one or two of the other quarters."""
    part, form = np.arange(width) % 4, rng.integers(3, size=(rows, 1))
    return part == form if rng.random() < 0.5 else (part != form) & (part != 3)
