"""Modules that are fitted in closed form, and whose sizes the data decides."""

from typing import Any

import torch
from torch import Tensor, nn


class Fitted(nn.Module):
    """A module whose own buffers take the shapes of those that are loaded into it."""

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_resize)


def _resize(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, own in list(module.named_buffers(recurse=False)):
        if prefix + name in state:
            setattr(module, name, own.new_empty(state[prefix + name].shape))


class Affine(Fitted):
    """`x @ weight + bias`. Until it is set, it changes nothing."""

    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(0, 0))
        self.register_buffer("bias", torch.zeros(0))

    def set(self, weight: Tensor, mean: Tensor) -> None:
        """Make it `(x - mean) @ weight`.

        Parameters
        ----------
        weight, mean : Tensor
            (inputs, outputs) and (inputs,).
        """
        self.weight, self.bias = weight.float().contiguous(), -(mean @ weight).float()

    def forward(self, x: Tensor) -> Tensor:
        """The map of each row.

        Parameters
        ----------
        x : Tensor of shape (rows, inputs)
            The rows.
        """
        return torch.addmm(self.bias, x, self.weight) if len(self.weight) else x
