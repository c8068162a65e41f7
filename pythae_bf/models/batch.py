"""The rows that a model is given in one step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pythae_bf.api import Columns

_LARGEST_LOG = 80.0  # exp overflows a little above this


class Units:
    """Maps flat rows between the model's units and the file's, keeping their gradients."""

    def __init__(self, columns: Columns) -> None:
        self.center, self.scale = torch.tensor(columns.center), torch.tensor(columns.scale)
        self.logged = torch.tensor(columns.logged) if any(columns.logged) else None
        self.log_unit = torch.tensor(columns.log_unit or 1.0)
        self.whole = torch.tensor(columns.whole) if any(columns.whole) else None

    def to_file(self, x: Tensor) -> Tensor:
        values = x * self.scale.to(x.device) + self.center.to(x.device)
        if self.logged is None:
            return values
        unlogged = values.clamp(max=_LARGEST_LOG).expm1() * self.log_unit.to(x.device)
        return torch.where(self.logged.to(x.device), unlogged, values)

    def to_model(self, values: Tensor) -> Tensor:
        if self.logged is not None:
            logged = self.logged.to(values.device)
            ratios = values * logged / self.log_unit.to(values.device)
            values = torch.where(logged, ratios.log1p(), values)
        return (values - self.center.to(values.device)) / self.scale.to(values.device)

    def target(self, x: Tensor) -> Tensor:
        """`to_file` for cells of the data, of which whole numbers come back exactly."""
        values = self.to_file(x)
        if self.whole is None:
            return values
        return torch.where(self.whole.to(x.device), values.round(), values)


@dataclass
class Batch:
    """The rows of one step. The members of a pair or a group are next to each other."""

    x: Tensor
    """The encoder's input, (rows, *shape), in the model's units. A missing cell holds its
    column's mean."""
    observed: Tensor | None = None
    """False at the missing cells of `x`, or None if there are none."""
    conditions: Tensor | None = None
    """(rows, condition_dim), or None for a model that takes none."""
    index: Tensor | None = None
    """(rows,): each row's position among the training rows, and -1 for one that a sampler made.
    None where the rows are not being trained on."""
    labels: Tensor | None = None
    """(rows, labels): a class counted from 0, or a standardised number. 0 where it is unknown."""
    labelled: Tensor | None = None
    """True where `labels` is known. Both are None when rows are being encoded."""
    group_size: int = 1
    """How many rows each group has. It is 1 when rows are being encoded."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else a Pythae dataset gives, by its key."""
    units: Units | None = field(default=None, repr=False)
    """Maps `x` back to the file's units."""

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def target(self) -> Tensor:
        """`x` in the file's units."""
        if self.units is None:
            return self.x
        return self.units.target(self.x.flatten(1)).reshape_as(self.x)

    def grouped(self, values: Tensor) -> Tensor:
        """`values` as (groups, group_size, ...). `flatten(0, 1)` undoes it.

        Parameters
        ----------
        values : Tensor of shape (rows, ...)
            Anything with an entry for each row of this batch.
        """
        return values.unflatten(0, (-1, self.group_size))
