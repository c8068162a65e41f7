"""Likelihoods: how a block of columns is distributed, given the decoder's output."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from pythae_bf.api.columns import Columns
from pythae_bf.api.component import Component
from pythae_bf.errors import PluginError

if TYPE_CHECKING:
    from torch import Tensor
    from torch.distributions import Distribution


class Likelihood(Component):
    """p(x | z) for one block of columns, which `model.likelihood` chooses by `name`.

    A distribution on the whole real line is over the values in the model's units. Any other, such
    as a Poisson or a Gamma, is over the values in the file's units.
    """

    outputs: ClassVar[int] = 1
    """How many of the decoder's outputs each column takes."""

    def unsuited(self, columns: Columns) -> Mapping[int, str]:
        """The columns that this likelihood cannot describe, by position, each with the reason.

        Parameters
        ----------
        columns : Columns
            The block, as measured on the training rows.
        """
        return {}

    def describe(self, columns: Columns) -> str:
        """What the report calls it, after "The likelihood of these columns is".

        Parameters
        ----------
        columns : Columns
            The block.
        """
        return self.name.replace("_", " ")

    def initial_state(self, columns: Columns) -> Mapping[str, Tensor]:
        """Named tensors for `distribution`. Those that are `nn.Parameter` are learned and saved.

        Parameters
        ----------
        columns : Columns
            The block, as measured on the training rows.
        """
        return {}

    @abstractmethod
    def distribution(
        self, output: Tensor, state: Mapping[str, Tensor], target: Tensor, observed: Tensor | None
    ) -> Distribution:
        """The distribution of the block's cells, (rows, columns). It must have a `mean`.

        Parameters
        ----------
        output : Tensor of shape (rows, columns), or (rows, outputs, columns) with several outputs
            The decoder's output, which may be any real number.
        state : mapping of str to Tensor
            The tensors of `initial_state`, as training has left them.
        target : Tensor of shape (rows, columns)
            The cells in the file's units, for what is taken as given, such as a row's total.
        observed : Tensor of shape (rows, columns), or None
            False at missing cells, and everywhere when latents are decoded without a row.
        """

    def link(self, mean: Tensor, state: Mapping[str, Tensor]) -> Tensor:
        """The output at which the distribution has this mean, for models that override `decode`.

        Parameters
        ----------
        mean : Tensor of shape (rows, columns)
            In the units of the distribution.
        state : mapping of str to Tensor
            As in `distribution`.
        """
        raise PluginError(
            f"The likelihood {self.name!r} has no link, so it cannot follow a model that "
            "overrides decode. Override decoder_output in its place, or give the likelihood a link."
        )
