"""Several models of one build, run as one batched network through their ordinary `forward`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from pythae.data.datasets import DatasetOutput
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.func import functional_call, vmap
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from pythae_bf.errors import PluginError
from pythae_bf.models import Progress
from pythae_bf.nn.dense import random_words
from pythae_bf.notices import Advice
from pythae_bf.trainers.metrics import MetricReader

_BY_SHAPE = (torch.rand, torch.randn, random_words)
_BY_EXAMPLE = {torch.rand_like: torch.rand, torch.randn_like: torch.randn}


class _Result(NamedTuple):
    """A step's gradients and columns of the history. Tensors run along the slots."""

    gradients: dict[str, Tensor | None]
    columns: dict[str, Tensor | float]


class StackedModels:
    """A context in which the models' parameters and buffers are slices of one tensor each.

    Each model keeps its own parameters, and so its own optimizers, and draws from its own
    generator just what it would draw alone. `models` and `generators` are keyed by slot, the
    index along the stacked axis. Rounding depends on the slot and the `width`, so a slot without a
    model is padded, and its result unused.
    """

    def __init__(
        self, models: Mapping[int, nn.Module], generators: Mapping[int, torch.Generator], width: int
    ) -> None:
        self.slots, self.width = list(models), width
        self.model, first = models[self.slots[0]], generators[self.slots[0]]
        self.metric_reader = MetricReader(self.model)
        self.generators = [generators.get(n) or torch.Generator(first.device) for n in range(width)]
        self.sources = [self.slots.index(n) if n in models else 0 for n in range(width)]
        """For each slot, the position among the models of the one whose values it holds."""
        named = [dict([*m.named_parameters(), *m.named_buffers()]) for m in models.values()]
        self.parts = {name: [own[name] for own in named] for name in named[0]}

    def __enter__(self) -> "StackedModels":
        self.stacked = {}
        for name, parts in self.parts.items():
            whole = self._stack([part.data for part in parts])
            for part, slot in zip(parts, self.slots, strict=True):
                part.data = whole[slot]
            self.stacked[name] = whole.requires_grad_(parts[0].requires_grad)
        return self

    def __exit__(self, *error: object) -> None:
        # Saving a slice of a tensor would save the whole stack.
        for parts in self.parts.values():
            for part in parts:
                part.data, part.grad = part.data.clone(), None

    def backward(
        self,
        batches: Sequence[Mapping[str, Tensor]],
        progress: Progress,
        **keywords: Any,
    ) -> list[dict[str, float]]:
        """Set each model's gradients from its own batch, and return its columns of the history."""
        inputs = {key: self._stack([batch[key] for batch in batches]) for key in batches[0]}
        try:
            result = self._differentiated(inputs, {**keywords, "progress": progress})
        except RuntimeError as error:
            raise PluginError(
                f"{type(self.model).__name__} fails when its seeds are stacked: {error!s:.300}",
                Advice("Pass {} to train them one by one.", {"stack": 1}),
            ) from error
        for name, whole in result.gradients.items():
            for part, slot in zip(self.parts[name], self.slots, strict=True):
                part.grad = None if whole is None else whole[slot]
        listed = {
            name: value.tolist() if isinstance(value, Tensor) else [float(value)] * self.width
            for name, value in result.columns.items()
        }
        return [{name: values[slot] for name, values in listed.items()} for slot in self.slots]

    def _differentiated(self, inputs: dict[str, Tensor], options: dict[str, Any]) -> _Result:
        """A forward and a backward pass."""
        columns: dict[str, Any] = {}

        def one(tensors: dict[str, Tensor], batch: dict[str, Tensor], slot: Tensor) -> Any:
            given = DatasetOutput(batch)
            with _PerModelMode(self.generators, slot), _unvalidated():
                output = functional_call(self.model, tensors, given, options, tie_weights=False)
            columns.update(self.metric_reader.columns(given, output, with_settings=True))
            measured = {name: value for name, value in columns.items() if torch.is_tensor(value)}
            # No parameter is reached by two of these losses.
            return sum(output.get("side_losses", {}).values(), output.loss), measured

        places = torch.arange(self.width, device=inputs["data"].device)
        losses, measured = vmap(one, randomness="same")(self.stacked, inputs, places)
        learnt = {name: whole for name, whole in self.stacked.items() if whole.requires_grad}
        found = torch.autograd.grad(losses.sum(), [*learnt.values()], allow_unused=True)
        # Fused optimizers read a gradient's memory in the order of its parameter's.
        gradients = [None if whole is None else whole.contiguous() for whole in found]
        return _Result(dict(zip(learnt, gradients, strict=True)), columns | measured)

    def _stack(self, values: Sequence[Tensor]) -> Tensor:
        return torch.stack([values[position] for position in self.sources])


@contextmanager
def _unvalidated() -> Iterator[None]:
    """Torch's distributions check their arguments by reading values, which `vmap` forbids."""
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)


class _PerModelMode(TorchFunctionMode):
    """Inside `vmap`, gives each slot its own generator's draws, and speeds up linear layers."""

    def __init__(self, generators: Sequence[torch.Generator], slot: Tensor) -> None:
        self.generators, self.slot = generators, slot

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.addmm and not kwargs:
            # vmap's own rule multiplies both parts by 1 first, and again on the way back.
            return args[1].mm(args[2]).add_(args[0])
        if func is functional.linear and len(args) == 3 and args[2] is not None:
            return args[0].matmul(args[1].t()).add_(args[2])
        if func in _BY_EXAMPLE:
            like = args[0]
            func, args = _BY_EXAMPLE[func], [like.shape]
            kwargs = {"dtype": like.dtype, "device": like.device, **kwargs}
        elif func not in _BY_SHAPE:
            return func(*args, **kwargs)
        draws = torch.stack([func(*args, **kwargs, generator=own) for own in self.generators])
        # This is draws[self.slot], which copies far more slowly.
        return torch.embedding(draws.view(len(draws), -1), self.slot).view(draws.shape[1:])
