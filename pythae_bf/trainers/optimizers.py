"""Optimizers with little overhead, which on a small network is most of a step's cost."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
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


class FusedStep:
    """Calls `optimizer.step()`, or for a fused Adam the one kernel that this comes down to.

    Torch gathers and sorts the optimizer's state anew at each step, which takes several times as
    long as the update of a small network. Make a new one after `optimizer.load_state_dict`.

    The result is the same bit for bit, but that denormal numbers are flushed to 0. The moments of
    a dead ReLU's weights decay into that range and stay, which slows Intel processors severalfold.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.group = group = optimizer.param_groups[0]
        self.parameters = [p for p in group["params"] if p.requires_grad]
        self.direct = (
            type(optimizer) in (torch.optim.Adam, torch.optim.AdamW)
            and len(optimizer.param_groups) == 1
            and bool(group["fused"] and not group["amsgrad"] and self.parameters)
        )
        decoupled = group.get("decoupled_weight_decay") or type(optimizer) is torch.optim.AdamW
        self.kernel = torch._fused_adamw_ if decoupled else torch._fused_adam_
        self.counts: Tensor | None = None

    def __call__(self) -> None:
        # Torch has no getter for the mode, which holds for Python's own arithmetic too.
        flushing = sys.float_info.min / 2 == 0
        torch.set_flush_denormal(True)
        try:
            self._step()
        finally:
            torch.set_flush_denormal(flushing)

    def _step(self) -> None:
        gradients: list[Any] = [parameter.grad for parameter in self.parameters]
        if not self.direct or any(gradient is None for gradient in gradients):
            self.optimizer.step()
        elif self.counts is None:
            # The first step creates the state, and tells a scheduler that steps are being taken.
            self.optimizer.step()
            self._gather_state()
        else:
            group = self.group
            self.counts.add_(1)
            with torch.no_grad():
                self.kernel(
                    self.parameters,
                    gradients,
                    self.means,
                    self.squares,
                    [],
                    self.steps,
                    lr=group["lr"],
                    beta1=group["betas"][0],
                    beta2=group["betas"][1],
                    weight_decay=group["weight_decay"],
                    eps=group["eps"],
                    amsgrad=False,
                    maximize=group["maximize"],
                )

    def _gather_state(self) -> None:
        states = [self.optimizer.state[parameter] for parameter in self.parameters]
        self.means = [state["exp_avg"] for state in states]
        self.squares = [state["exp_avg_sq"] for state in states]
        # Each parameter's count becomes a view of one vector, so one addition advances them all.
        self.counts = torch.stack([state["step"] for state in states])
        self.steps = list(self.counts.unbind())
        for state, step in zip(states, self.steps, strict=True):
            state["step"] = step
