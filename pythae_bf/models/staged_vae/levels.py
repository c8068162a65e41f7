"""Categories as latents that take one value for each of their levels."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_SDS_APART = 8
"""The posteriors of neighbouring levels lie this far apart, so that a draw keeps its level."""


class Levels(nn.Module):
    """Which latent each level belongs to, and its score there. Categories take the last latents.

    A row's `marks` are 1 at its level of each category, and 0 elsewhere.
    """

    members: Tensor
    """(latents, levels)."""
    values: Tensor
    log_variances: Tensor
    """Of each latent's posterior, and 0 if it is no category."""

    def __init__(self, latents: int, room: int) -> None:
        super().__init__()
        self.room = room
        self.register_buffer("members", torch.zeros(latents, room))
        self.register_buffer("values", torch.zeros(room))
        self.register_buffer("log_variances", torch.zeros(latents))

    @property
    def taken(self) -> Tensor:
        """Whether each latent is a category."""
        return self.log_variances < 0

    def take(self, categories: Sequence[Tensor], rows: int) -> Tensor:
        """Give latents to the first categories, and half of all at most. Returns the rows' marks.

        Each category is (rows,), with the number of each row's level.
        """
        marks, start = torch.zeros(rows, self.room), 0
        for buffer in self.buffers():
            buffer.zero_()
        for latent, labels in enumerate(categories[: len(self.members) // 2], 1):
            own = functional.one_hot(labels).float()
            if (place := slice(start, start := start + own.shape[1])).stop > self.room:
                break
            shares = own.mean(dim=0)
            values = math.sqrt(12) * (shares.cumsum(dim=0) - shares / 2 - 0.5)
            marks[:, place], self.members[-latent, place], self.values[place] = own, 1, values
            self.log_variances[-latent] = 2 * (values.diff().min() / _SDS_APART).log()
        return marks

    def marks(self, closeness: Tensor) -> Tensor:
        """The marks of each category's closest level, given (rows, levels)."""
        marks = closeness.new_zeros(len(closeness), self.room)
        for members in self.members[self.taken]:
            best = closeness.masked_fill(members == 0, -math.inf).argmax(dim=1, keepdim=True)
            marks.scatter_(1, best, 1)
        return marks

    def scores(self, marks: Tensor) -> Tensor:
        """(rows, latents): the categories' scores, and 0 for the other latents."""
        return (marks * self.values) @ self.members.T

    def nearest(self, z: Tensor) -> Tensor:
        """The marks of the levels whose scores are nearest to `z`."""
        return self.marks(-(z.where(self.taken, 0) @ self.members - self.values).abs())
