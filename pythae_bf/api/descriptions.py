"""Ways to describe an image by numbers, from which the default model for images learns."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat

from pythae_bf.api.component import Component

if TYPE_CHECKING:
    from torch.nn import Module


class Description(Component):
    """Turns each image into a row of numbers. `network.descriptions` chooses it by name."""

    weight: NonNegativeFloat = 1.0
    """Its variance, relative to that of the other descriptions, where the continuous factors are
    sought. At 0 it only helps to find categories."""

    @abstractmethod
    def module(self, shape: tuple[int, int, int], side: int) -> Module:
        """A new module that maps (rows, *shape), with black 0 and white 1, to (rows, numbers).

        It is not trained. If it has a method `fit`, that is called once with an iterable of batches
        of training images, and should keep what it learns in buffers.

        Parameters
        ----------
        shape : tuple of int
            The channels, height and width of an image.
        side : int
            The option `network.side`: how many pixels across the user wants to be seen.
        """
