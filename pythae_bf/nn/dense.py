"""A stack of fully connected layers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import wrap_torch_function

Activation = Literal["relu", "leaky_relu", "silu", "gelu", "elu", "tanh"]

_LEVELS = 2**16
_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": Tensor.relu_,
    "leaky_relu": partial(functional.leaky_relu_, negative_slope=0.2),
    "silu": functional.silu,
    "gelu": functional.gelu,
    "elu": functional.elu,
    "tanh": Tensor.tanh,
}


@wrap_torch_function(lambda count, generator=None: (count,))
def random_words(count: int, generator: torch.Generator | None = None) -> Tensor:
    """4 x `count` uniform 16-bit integers. Like torch's own samplers, it can be intercepted."""
    words = torch.empty(count, dtype=torch.int64)
    return words.random_(-(2**63), None, generator=generator).view(torch.int16)


class Dense(nn.Module):
    """Linear layers, each with an activation and dropout.

    Parameters
    ----------
    inputs, hidden : int and sequence of int
        The width of the input, and of each layer.
    activation : str, default="relu"
        As in `MLPNetwork`.
    dropout : float, default=0.0
        The share of units that are dropped in training.
    """

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        activation: Activation = "relu",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        widths = [inputs, *hidden]
        # Bare parameters, with weights as (inputs, units): in a small network, calling nn.Linear
        # and transposing its weight take a tenth of a training step.
        for depth, (before, after) in enumerate(pairwise(widths)):
            layer = nn.Linear(before, after)
            weight = nn.Parameter(layer.weight.detach().T.contiguous())
            self.register_parameter(f"weight{depth}", weight)
            self.register_parameter(f"bias{depth}", layer.bias)
        self.hidden = tuple(hidden)
        self.width = widths[-1]
        self.activation = activation
        self.dropout = dropout

    def forward(self, h: Tensor, frozen: bool = False) -> Tensor:
        """The last layer's output.

        Parameters
        ----------
        h : Tensor
            The input, along its last axis.
        frozen : bool, default=False
            Whether the gradient reaches only `h`, and not the layers.
        """
        if h.ndim != 2:
            return self.forward(h.reshape(-1, h.shape[-1]), frozen).reshape(*h.shape[:-1], -1)
        parameters: list[Any] = list(self._parameters.values())
        if frozen:
            parameters = [parameter.detach() for parameter in parameters]
        activate = _ACTIVATIONS[self.activation]
        masks = self._masks(h) if self.dropout and self.training and self.hidden else None
        for depth in range(len(self.hidden)):
            h = activate(torch.addmm(parameters[2 * depth + 1], h, parameters[2 * depth]))
            if masks is not None:
                h = h * masks[depth]
        return h

    def _masks(self, h: Tensor) -> Sequence[Tensor]:
        """Dropout's factors for all layers: 0, or 1 over the share that is kept."""
        shape = len(h), sum(self.hidden)
        if not h.is_cpu:
            kept = torch.rand(shape, device=h.device) >= self.dropout
            return (kept / (1 - self.dropout)).split_with_sizes(self.hidden, dim=-1)
        cells = math.prod(shape)
        # Four 16-bit draws from each 64-bit one. Torch's own dropout is slow on a CPU.
        draws = random_words((cells + 3) // 4)[:cells].view(shape)
        dropped = min(max(round(self.dropout * _LEVELS), 1), _LEVELS - 1)
        last = dropped - _LEVELS // 2 - 1
        # A comparison that stays in 16 bits, which is several times as fast as one to bool.
        kept = draws.clamp(last, last + 1).sub_(last).to(h.dtype)
        return kept.mul_(_LEVELS / (_LEVELS - dropped)).split_with_sizes(self.hidden, dim=-1)
