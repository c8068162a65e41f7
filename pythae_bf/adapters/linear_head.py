"""Finding the linear layer that a decoder ends in, by watching it run."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pythae_bf.api import LinearHead

Decode = Callable[[Tensor, Tensor | None], Tensor]


@dataclass(frozen=True)
class _Call:
    layer: nn.Linear
    given: Tensor
    output: Tensor
    version: int


class _Reached(Exception):
    """Stops a decoder at its last layer, and carries that layer's input."""


def find_linear_head(
    decoder: nn.Module, decode: Decode, z: Tensor, conditions: Tensor | None
) -> LinearHead | None:
    """The split of `decode` at a linear layer of `decoder`, if that layer's output is the result.

    Equal numbers would prove nothing, since a final ReLU or clamp leaves most inputs alone. The
    result must be the very memory that the layer wrote, not written to since.
    """
    calls: list[_Call] = []

    def note(layer: nn.Linear, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if inputs:
            calls.append(_Call(layer, inputs[0].clone(), output, output._version))

    layers = [module for module in decoder.modules() if type(module) is nn.Linear]
    # A layer's own hooks could change what it does.
    plain = [layer for layer in layers if not (layer._forward_hooks or layer._forward_pre_hooks)]
    handles = [layer.register_forward_hook(note) for layer in plain]
    try:
        # Tensors made in inference mode do not count the writes to them.
        with torch.inference_mode(False):
            decoded = decode(z.clone(), None if conditions is None else conditions.clone())
    finally:
        for handle in handles:
            handle.remove()

    last = next((call for call in calls if call.output.is_set_to(decoded)), None)
    if last is None or last.output._version != last.version:
        return None
    head = last.layer
    if sum(call.layer is head for call in calls) > 1:
        return None
    weight = head.weight.detach()
    bias = weight.new_zeros(len(weight)) if head.bias is None else head.bias.detach()
    if not torch.allclose(nn.functional.linear(last.given, weight, bias), decoded):
        return None

    def stop(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        raise _Reached(inputs[0])

    def hidden(z: Tensor, conditions: Tensor | None = None) -> Tensor:
        with head.register_forward_pre_hook(stop):
            try:
                decode(z, conditions)
            except _Reached as reached:
                return reached.args[0]
        raise RuntimeError("The decoder does not always end in the same layer.")

    return LinearHead(hidden, weight, bias)
