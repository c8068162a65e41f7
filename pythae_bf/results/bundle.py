"""Everything that a study stores, in memory."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from pythae_bf.api import FloatArray
from pythae_bf.results.format import Results


class DeferredViews(Mapping[str, NDArray[Any]]):
    """Views that are worked out when one is first asked for. A copy or a pickle is a dict."""

    def __init__(self, compute: Callable[[], dict[str, NDArray[Any]]]) -> None:
        self._compute = compute

    @cached_property
    def _views(self) -> dict[str, NDArray[Any]]:
        views = self._compute()
        del self._compute  # it holds a model
        return views

    def __getitem__(self, key: str) -> NDArray[Any]:
        return self._views[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._views,)


@dataclass(frozen=True)
class Bundle:
    """All that the report is drawn from."""

    results: Results
    latents: pd.DataFrame
    """A row per input row, indexed by its identifier: `z1`, `z2`, ... and `split`."""
    views: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Decoded traversals and example images; `pythae_bf.evaluation.views` lists the keys."""
    histories: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each seed's `history.csv`, by the seed's name."""
    seed_matrices: dict[str, FloatArray] = field(default_factory=dict)
    """By evaluator label, the aligned matrices that were averaged: (seeds, latents, features)."""
    figures: dict[str, bytes] = field(default_factory=dict)
    """The evaluators' own figures as PNG, by their path within the run folder."""
    latents_sd: pd.DataFrame | None = None
    """Each row's posterior standard deviations, where the model has any."""
