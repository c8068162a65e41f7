"""Datasets that a config can name in place of a file."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from pythae_bf.api.component import Component
from pythae_bf.api.rows import Factors


@dataclass(frozen=True)
class Observations:
    """What a named dataset holds, in its own units.

    Parameters
    ----------
    values : object
        Anything that `pythae_bf.run` takes as data, or a `RowStore` of images.
    factors : Factors, default=None
        The true factors, where they are known.
    annotations : DataFrame, default=None
        A row per observation, to set beside the latents.
    credit : str, default=''
        Shown in the report.
    """

    values: Any
    factors: Factors | None = None
    annotations: Any = None
    credit: str = ""


class NamedDataset(Component):
    """A dataset that `data.source` can name. Its options come from `data.options`."""

    @abstractmethod
    def load(self) -> Observations:
        """Make, fetch or open the data."""
