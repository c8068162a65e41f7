"""A computation recorded as the kernels that it ran, to be run again on the same memory.

This is the idea of a CUDA graph, on the CPU. A replay pays for no Python of the model's, no
autograd, no `vmap`, no views and no allocation, which together are most of a small network's step.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten


class Tape(TorchDispatchMode):
    """Records what runs inside it, backward passes included.

    To replay on new inputs, write them into the tensors that were the inputs. Every tensor that the
    recording made then holds its new value, and generators move on as they did. Python's numbers
    and branches stay as they were recorded.
    """

    def __init__(self) -> None:
        super().__init__()
        self._kernels: list[Callable[[], Any]] = []

    @torch.no_grad()
    def replay(self) -> None:
        for kernel in self._kernels:
            kernel()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        args, kwargs = _pinned(args), {name: _pinned(v) for name, v in (kwargs or {}).items()}
        outputs = _tensors(_pinned(result))
        if op is _aten.lift_fresh.default:  # `torch.tensor(...)`, which may be written to later
            self._kernels.append(partial(outputs[0].copy_, outputs[0].clone()))
        elif op._schema.is_mutable:
            if torch.Tag.inplace_view not in op.tags:
                self._kernels.append(partial(op, *args, **kwargs))
        elif outputs and op is not _aten.empty.memory_format and not _is_view(outputs[0], args):
            if variant := _out_variant(op):
                into = dict(zip(variant[1], outputs, strict=True))
                self._kernels.append(partial(variant[0], *args, **kwargs, **into))
            else:
                self._kernels.append(partial(_copy_into, outputs, partial(op, *args, **kwargs)))
        return result


def _pinned(value: Any) -> Any:
    """The same memory under a shape that no later `squeeze_` can change, and with no graph."""
    if isinstance(value, list | tuple):
        return [_pinned(part) for part in value]
    return value.detach() if isinstance(value, Tensor) else value


def _tensors(value: Any) -> list[Tensor]:
    parts = value if isinstance(value, list | tuple) else [value]
    return [part for part in parts if isinstance(part, Tensor)]


def _is_view(output: Tensor, args: Sequence[Any]) -> bool:
    memory = output.untyped_storage().data_ptr()
    return any(memory == given.untyped_storage().data_ptr() for given in _tensors(args))


def _copy_into(outputs: Sequence[Tensor], compute: Callable[[], Any]) -> None:
    for output, value in zip(outputs, _tensors(compute()), strict=True):
        output.copy_(value)


@cache
def _out_variant(op: Any) -> tuple[Any, list[str]] | None:
    """The overload of `op` that writes into given tensors, and its names for them."""
    wanted = [(argument.name, argument.type) for argument in op._schema.arguments]
    for name in op.overloadpacket.overloads():
        other = getattr(op.overloadpacket, name)
        outs = [argument.name for argument in other._schema.arguments if argument.is_out]
        rest = [(a.name, a.type) for a in other._schema.arguments if not a.is_out]
        # A generated one only calls `op` and copies, and may want outputs that `op` leaves out.
        if outs and rest == wanted and torch.Tag.generated not in other.tags:
            return other, outs
    return None
