"""Making optimizers, and taking their steps."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer


def make_optimizer(
    name: str, parameters: Sequence[Any], rate: float, options: Mapping[str, Any]
) -> Optimizer:
    """`torch.optim.<name>`, in its fused form where it has one and the options allow."""
    if name in ("Adam", "AdamW") and not {"fused", "foreach", "differentiable"} & set(options):
        options = {**options, "fused": True}
    return getattr(torch.optim, name)(parameters, lr=rate, **options)


def parameter_groups(
    parameters: Sequence[nn.Parameter], spared: Iterable[nn.Parameter]
) -> list[dict[str, Any]]:
    """Torch's groups of `parameters`, in which those that are `spared` have no weight decay."""
    exempt = {id(parameter) for parameter in spared}
    groups: list[dict[str, Any]] = [
        {"params": [p for p in parameters if id(p) not in exempt]},
        {"params": [p for p in parameters if id(p) in exempt], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def take_steps(optimizers: Iterable[Optimizer]) -> None:
    """Step each optimizer, with denormal numbers flushed to 0.

    The moments of a dead ReLU's weights decay into that range and stay, which slows Intel
    processors severalfold.
    """
    # Torch has no getter for the mode, which holds for Python's own arithmetic too.
    flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        for optimizer in optimizers:
            optimizer.step()
    finally:
        torch.set_flush_denormal(flushing)
