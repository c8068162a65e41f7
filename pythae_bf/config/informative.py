"""Which latents of one model carry information."""

from typing import Literal

import numpy as np
from pydantic import Field

from pythae_bf._utils.options import Options
from pythae_bf.api import BoolArray, FloatArray

_UNUSED = 1e-6
"""Smaller values are rounding, whose logarithms would make a cluster of their own."""


class InformativeRule(Options):
    """The `informative` section of a config."""

    rule: Literal["threshold", "two_clusters", "two_log_clusters"] = "threshold"
    """`threshold` can answer none or all. `two_clusters` is the bfVAE paper's, and cannot. Nor can
    `two_log_clusters`, which splits the logarithms, and so keeps weak latents beside dead ones."""
    min_kl: float = Field(0.1, ge=0)
    """The mean KL, in nats, that a latent must exceed under `threshold`."""
    min_explained: float = Field(0.01, ge=0, le=1)
    """In its place for a model without a KL: the share of variance that a latent must explain."""

    def select(self, kl: FloatArray | None, explained: FloatArray) -> BoolArray:
        """Mark the informative latents. Both arguments are (latents,)."""
        if self.rule == "threshold":
            return explained > self.min_explained if kl is None else kl > self.min_kl
        values = explained if kl is None else kl
        if self.rule == "two_log_clusters":
            values = np.log(np.maximum(values, _UNUSED) / _UNUSED)
        return _two_means(values)

    def describe(self, has_kl: bool) -> str:
        measure = "mean KL" if has_kl else "explained variance"
        if self.rule != "threshold":
            scale = " on a log scale" if self.rule == "two_log_clusters" else ""
            return f"{measure} in the higher of two clusters{scale}"
        bound = f"{self.min_kl:g} nats" if has_kl else f"{100 * self.min_explained:g}%"
        return f"{measure} above {bound}"


def _two_means(values: FloatArray) -> BoolArray:
    """Exact 2-means on a line: the best split is at one of the gaps between sorted values."""
    cuts = np.unique(values)[1:]
    if len(cuts) == 0:
        return values > 0

    def scatter(cut: float) -> float:
        return sum(part.var() * len(part) for part in (values[values < cut], values[values >= cut]))

    return values >= min(cuts, key=scatter)
