"""Tables in which each feature depends on one true factor, after the bfVAE paper's FA sets."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from pythae_bf.api import Factors, FloatArray, NamedDataset, Observations
from pythae_bf.io import limits


@dataclass(frozen=True)
class _LinearSampler:
    """x = factors @ loadings + noise, with standard normal factors."""

    loadings: FloatArray
    noise: float

    def sample_factors(self, count: int, rng: np.random.Generator) -> FloatArray:
        return rng.standard_normal((count, len(self.loadings)))

    def observe(self, factors: FloatArray, rng: np.random.Generator) -> FloatArray:
        signal = factors @ self.loadings
        return signal + self.noise * rng.standard_normal(signal.shape)


class _FactorTable(NamedDataset):
    blocks: ClassVar[tuple[int, ...]]
    """How many features load on each factor."""

    rows: int = Field(1000, ge=1)
    """The number of rows."""
    noise: float = Field(0.17, ge=0)
    """The standard deviation of the noise on each feature."""
    seed: int = Field(0, ge=0)
    """The seed of the loadings and of the rows."""

    def load(self) -> Observations:
        count, width = len(self.blocks), sum(self.blocks)
        limits.check_size(self.name, self.rows, width)
        rng = np.random.default_rng(self.seed)
        loadings = np.zeros((count, width))
        owners = np.repeat(np.arange(count), self.blocks)
        loadings[owners, np.arange(width)] = rng.uniform(0.7, 1, width) * rng.choice([-1, 1], width)
        sampler = _LinearSampler(loadings, self.noise)
        values = sampler.sample_factors(self.rows, rng)
        names = tuple(f"factor{k + 1}" for k in range(count))
        return Observations(
            sampler.observe(values, rng), Factors(names, values, (False,) * count, sampler)
        )


class FA15(_FactorTable):
    """A synthetic table: 15 features in blocks of 4, 4, 4 and 3, a true factor for each block."""

    name = "FA15"
    blocks = (4, 4, 4, 3)


class FA15Unequal(_FactorTable):
    """As FA15, in blocks of 6, 4, 3 and 2 and with less noise, which the paper's figures imply."""

    name = "FA15_unequal"
    blocks = (6, 4, 3, 2)

    noise: float = Field(0.1, ge=0)
    """The standard deviation of the noise on each feature."""


class FA24(_FactorTable):
    """A synthetic table: 24 features in four blocks of 6, a true factor for each block."""

    name = "FA24"
    blocks = (6, 6, 6, 6)


class FA100(_FactorTable):
    """A synthetic table: 100 features in six blocks of 25 to 10, a true factor for each block."""

    name = "FA100"
    blocks = (25, 20, 18, 15, 12, 10)

    rows: int = Field(50_000, ge=1)
    """The number of rows."""
    noise: float = Field(0.035, ge=0)
    """The standard deviation of the noise on each feature."""
