"""Tables that have no factor but could seem to, and the same tables with real factors added."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, stats

from pythae_bf._utils.messages import suggest
from pythae_bf.api import FloatArray
from pythae_bf.errors import ConfigError

Process = Callable[[int], FloatArray]
"""So many independent columns of variance about 1. Factors and noise come from the same one."""


@dataclass
class _Maker:
    """Draws one table. With `factors`, each has a block of columns that load 0.6 to 0.85 on it."""

    rng: np.random.Generator
    factors: int
    blocks: list[list[str]]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def coin(self) -> bool:
        return bool(self.rng.random() < 0.5)

    def normal(self, low: int = 200, high: int = 1000) -> Process:
        rows = self.between(low, high)
        return lambda width: self.rng.standard_normal((rows, width))

    def table(
        self, process: Process, block: tuple[int, int] = (5, 8), others: tuple[int, int] = (0, 6)
    ) -> pd.DataFrame:
        size = self.between(*block)
        x = process(size * (self.factors or self.between(2, 3)) + self.between(*others))
        names = [f"v{j}" for j in self.rng.permutation(x.shape[1])]
        for k, factor in enumerate(process(self.factors).T):
            own = slice(k * size, (k + 1) * size)
            loadings = self.rng.uniform(0.6, 0.85, size) * self.rng.choice([1, 1, 1, -1], size)
            x[:, own] = np.outer(factor, loadings) + x[:, own] * np.sqrt(1 - loadings**2)
            self.blocks.append(names[own])
        return pd.DataFrame(x, columns=names)[[f"v{j}" for j in range(len(names))]]

    def dated(self, table: pd.DataFrame) -> pd.DataFrame:
        days = pd.date_range("2020-01-01", periods=len(table)).strftime("%Y-%m-%d")
        return table.assign(date=days) if self.coin() else table


def _heavy_tails(make: _Maker) -> pd.DataFrame:
    """Student's t with 2.5 to 4 degrees of freedom, with a scale for each cell or for each row."""
    normal, freedom = make.normal(), make.rng.uniform(2.5, 4)
    if make.coin():
        return make.table(lambda width: make.rng.standard_t(freedom, normal(width).shape) / 1.5)
    table = make.table(normal)
    return table.div(np.sqrt(make.rng.chisquare(freedom, len(table)) / freedom), axis=0)


def _rare_binary(make: _Maker) -> pd.DataFrame:
    """Yes/no items that 2% to 10% of 600 to 2,000 people have."""
    table = make.table(make.normal(600, 2000), block=(8, 12))
    # A rare item that is reversed would say nothing of those who have the others.
    for own in make.blocks:
        table[own] *= np.sign(table[own].corr().iloc[0])
    return (table > stats.norm.isf(make.rng.uniform(0.02, 0.1, table.shape[1]))).astype(int)


def _wide(make: _Maker) -> pd.DataFrame:
    """40 to 100 rows of 200 to 900 columns."""
    return make.table(make.normal(40, 100), block=(50, 100), others=(100, 600))


def _tiny(make: _Maker) -> pd.DataFrame:
    """25 to 60 rows."""
    return make.table(make.normal(25, 60), others=(0, 2))


def _duplicated_rows(make: _Maker) -> pd.DataFrame:
    """80 to 300 rows, each 1 to 6 times, next to each other or scattered."""
    table = make.table(make.normal(80, 300))
    rows = np.repeat(np.arange(len(table)), make.rng.integers(1, 7, len(table)))
    return table.iloc[make.rng.permutation(rows) if make.coin() else rows].reset_index(drop=True)


def _gaps(make: _Maker) -> pd.DataFrame:
    """20% to 40% of the cells are missing, at random or as the two thirds of three forms."""
    table = make.table(make.normal(400, 1000), block=(6, 10))
    rows, columns = np.indices(table.shape)
    planned = 3 * rows // len(table) == columns % 3
    scattered = make.rng.random(table.shape) < make.rng.uniform(0.2, 0.4)
    return table.mask(planned if make.coin() else scattered)


def _random_walks(make: _Maker) -> pd.DataFrame:
    """In half of the tables, each walk has a drift of its own."""
    normal, drift = make.normal(), 0.1 * make.coin()
    table = make.table(lambda width: normal(width).cumsum(axis=0))
    trends = np.outer(np.arange(len(table)), make.rng.normal(0, drift, table.shape[1]))
    return make.dated(table + trends)


def _autocorrelated(make: _Maker) -> pd.DataFrame:
    """First-order autoregressions, each with its own coefficient from 0.5 to 0.98."""
    normal = make.normal()

    def process(width: int) -> FloatArray:
        x = normal(width)
        for column, rho in zip(x.T, make.rng.uniform(0.5, 0.98, width), strict=True):
            column[1:] *= np.sqrt(1 - rho**2)
            column[:] = signal.lfilter([1], [1, -rho], column)
        return x

    return make.dated(make.table(process))


def _seasonal(make: _Maker) -> pd.DataFrame:
    """Each series is noise and a wave, with a period of 10 to 200 rows and a phase of its own."""
    normal = make.normal()

    def process(width: int) -> FloatArray:
        noise, periods = normal(width), make.rng.uniform(10, 200, width)
        angles = np.arange(len(noise))[:, None] / periods + make.rng.random(width)
        return 1.2 * np.sin(2 * np.pi * angles) + 0.5 * noise

    return make.dated(make.table(process))


def _repeated_measures(make: _Maker) -> pd.DataFrame:
    """30 to 100 subjects with 2 to 15 rows each, an intraclass correlation of 0.3 to 0.9."""
    sizes = make.rng.integers(2, 16, make.between(30, 100))
    subjects, share = np.repeat(np.arange(len(sizes)), sizes), make.rng.uniform(0.3, 0.9)
    subjects = make.rng.permutation(subjects) if make.coin() else subjects

    def process(width: int) -> FloatArray:
        own = make.rng.normal(0, np.sqrt(share), (len(sizes), width))
        return make.rng.normal(own[subjects], np.sqrt(1 - share))

    return make.table(process).assign(subject=[f"S{number}" for number in subjects])


def _panel(make: _Maker) -> pd.DataFrame:
    """10 to 40 subjects, each with random walks of 10 to 40 steps from a level of its own."""
    shape = make.between(10, 40), make.between(10, 40)

    def process(width: int) -> FloatArray:
        steps = make.rng.standard_normal((*shape, width))
        steps[:, 0] *= 3
        return steps.cumsum(axis=1).reshape(math.prod(shape), width)

    return make.table(process).assign(patient_id=np.arange(shape[0]).repeat(shape[1]) + 101)


def _dummy_columns(make: _Maker) -> pd.DataFrame:
    """Indicators of 1 to 3 categories of 2 to 6 levels, with or without the first level."""
    table = make.table(make.normal())
    for number in range(make.between(1, 3)):
        shares = make.rng.dirichlet(np.full(make.between(2, 6), 4))
        levels = make.rng.choice(len(shares), len(table), p=shares)
        table = table.join(pd.get_dummies(levels, f"c{number}", drop_first=make.coin(), dtype=int))
    return table


def _shares(make: _Maker) -> pd.DataFrame:
    """Percentages of 3 to 8 more columns, or of the whole table, whose parts differ in size."""
    table = make.table(make.normal())
    whole = make.coin()
    logs = (
        table if whole else pd.DataFrame(make.rng.standard_normal((len(table), make.between(3, 8))))
    )
    parts = np.exp(0.6 * logs + make.rng.normal(0, 0.7, logs.shape[1]))
    shares = parts.div(parts.sum(axis=1) / 100, axis=0).round(make.between(2, 4))
    return shares if whole else table.join(shares.add_prefix("part"))


def _totals(make: _Maker) -> pd.DataFrame:
    """The total of all columns, or the means of two sets of them; measurements or ratings."""
    table = _measured(make)
    if make.coin():
        return table.assign(total=table.sum(axis=1).round(2))
    first, second = table.iloc[:, :4], table.iloc[:, 4:9]
    return table.assign(first=first.mean(axis=1).round(2), second=second.mean(axis=1).round(2))


def _copies(make: _Maker) -> pd.DataFrame:
    """1 to 4 columns once more, in other units or reverse scored, and rounded."""
    table = _measured(make)
    for name in make.rng.choice(table.columns, make.between(1, 4), replace=False):
        table[f"{name}_again"] = (6 - table[name] if make.coin() else 2.205 * table[name]).round(1)
    return table


def _measured(make: _Maker) -> pd.DataFrame:
    table = make.table(make.normal())
    return (table + 3).round().clip(1, 5) if make.coin() else table.round(2)


def _depth(make: _Maker) -> pd.DataFrame:
    """Poisson counts of 60 to 200 genes, in cells whose depths differ by a factor of about 2."""
    normal = make.normal()
    logs = make.table(normal, block=(15, 30), others=(30, 110))
    logs = 0.5 * logs + make.rng.normal(1, 1, logs.shape[1]) + 0.7 * normal(1)
    return pd.DataFrame(make.rng.poisson(np.exp(logs)), columns=logs.columns)


def _sorted(make: _Maker) -> pd.DataFrame:
    """Independent rows in the order of one column."""
    return _measured(make).sort_values("v0", ignore_index=True)


DESIGNS: dict[str, Callable[[_Maker], pd.DataFrame]] = {
    design.__name__[1:]: design
    for design in (
        *(_random_walks, _autocorrelated, _seasonal, _repeated_measures, _panel),
        *(_dummy_columns, _shares, _totals, _copies, _depth),
        *(_heavy_tails, _rare_binary, _wide, _tiny, _duplicated_rows, _gaps, _sorted),
    )
}


def draw_design(name: str, number: int, with_factors: bool) -> tuple[pd.DataFrame, list[list[str]]]:
    """A table, and the columns of each of its 0, or else 2 or 3, factors."""
    if name not in DESIGNS:
        raise ConfigError(f"There is no design {name!r}. {suggest(name, DESIGNS)}")
    rng = np.random.default_rng([zlib.crc32(name.encode()), number, with_factors])
    make = _Maker(rng, int(rng.integers(2, 4)) * with_factors, [])
    return DESIGNS[name](make), make.blocks
