"""Nonlinear mixtures of non-stationary sources, the simulation of Khemakhem et al. (2020)."""

import numpy as np
from pydantic import Field

from pythae_bf.api import Factors, FloatArray, NamedDataset, Observations

_SOURCE_SD = (0.5, 3.0)
_SINGULAR_VALUES = (0.5, 1.5)
"""Of each layer, so that the mixture can be inverted without magnifying the noise much."""


class Segments(NamedDataset):
    """A synthetic table: normal factors whose spread changes with the column `segment`, mixed by
    a random invertible network.

    After the simulation of Khemakhem, Kingma, Monti and Hyvärinen (arXiv:1907.04809).
    """

    name = "segments"

    rows: int = Field(20_000, ge=1, le=1_000_000)
    """The number of rows."""
    segments: int = Field(40, ge=1, le=100)
    """How many segments of equal length there are."""
    factors: int = Field(5, ge=2, le=100)
    """How many true factors, and so how many features, there are."""
    layers: int = Field(3, ge=1, le=10)
    """Linear layers in the mixture. Between two of them comes tanh(x) + x / 2."""
    noise: float = Field(0.01, ge=0)
    """The standard deviation of the noise on each feature."""
    seed: int = Field(0, ge=0)
    """The seed of the spreads, the mixture and the rows."""

    def load(self) -> Observations:
        import pandas as pd

        rng, width = np.random.default_rng(self.seed), self.factors
        spread = rng.uniform(*_SOURCE_SD, (self.segments, width))
        first, *others = [_layer(width, rng) for _ in range(self.layers)]
        segment = np.arange(self.rows) * self.segments // self.rows
        sources = spread[segment] * rng.standard_normal((self.rows, width))
        x = sources @ first
        for weights in others:
            x = (np.tanh(x) + x / 2) @ weights
        names = tuple(f"factor{k + 1}" for k in range(width))
        return Observations(
            x + self.noise * rng.standard_normal(x.shape),
            Factors(names, sources, (False,) * width),
            pd.DataFrame({"segment": pd.Categorical([f"s{s + 1:02}" for s in segment])}),
        )


def _layer(width: int, rng: np.random.Generator) -> FloatArray:
    left, _, right = np.linalg.svd(rng.standard_normal((width, width)))
    return (left * rng.uniform(*_SINGULAR_VALUES, width)) @ right
