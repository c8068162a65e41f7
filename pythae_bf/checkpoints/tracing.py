"""Writing out what a network computes as plain PyTorch operations, which need none of our code."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

ROWS = 32
"""A trace holds for one number of rows, so the exported network works in pieces of this size."""
_OTHER_PATH = (
    "These rows would take another path through the model than the one that was exported. "
    "Use the model in pythae-bf itself."
)

Forward = Callable[[Tensor, Tensor | None], Mapping[str, Tensor]]
"""From rows and their conditions to named outputs."""


@dataclass(frozen=True)
class Graph:
    """`code` defines the method `graph`. Each of its `tensors` comes with whether it is learned."""

    code: str
    tensors: dict[str, tuple[Tensor, bool]]
    outputs: list[str]
    conditions: int


def trace(
    network: Forward, model: nn.Module, rows: Tensor, conditions: Tensor | None, padding: Tensor
) -> Graph:
    """Record one call on `ROWS` rows, of which the last is replaced by `padding`.

    Where the network reads a value to decide what to do, the graph insists on the same value.
    """
    given = [torch.cat([rows[: ROWS - 1], padding[None]])]
    if conditions is not None:
        given.append(torch.cat([conditions[: ROWS - 1], torch.zeros_like(conditions[:1])]))
    outputs: list[str] = []

    def call(rows: Tensor, conditions: Tensor | None = None) -> tuple[Tensor, ...]:
        found = network(rows, conditions)
        outputs[:] = found
        return tuple(found.values())

    with torch.no_grad():
        traced = make_fx(lambda *parts: call(*parts), _error_on_data_dependent_ops=False)(*given)
        run = fx.Interpreter(traced, garbage_collect_values=False)
        run.run(*given)
    graph = traced.graph
    for node in [node for node in graph.nodes if isinstance(run.env.get(node), int | float)]:
        with graph.inserting_before(node.next):
            same = graph.call_function(operator.eq, (node, run.env[node]))
            graph.call_function(torch._assert, (same, _OTHER_PATH))
    graph.eliminate_dead_code()

    names = {
        id(tensor): name for name, tensor in [*model.named_buffers(), *model.named_parameters()]
    }
    tensors = {"padding": (padding, False)}
    for node in graph.find_nodes(op="get_attr"):
        tensor = run.env[node]
        own = names.setdefault(id(tensor), f"constant{len(tensors)}")
        node.target = "of_" + re.sub(r"\W", "_", own, flags=re.ASCII)
        tensors[node.target] = tensor, isinstance(tensor, nn.Parameter)
    head, body = graph.python_code("self").src.partition("def forward(")[2].split("\n", 1)
    body = body.rstrip().replace("device(type='cpu')", "self.padding.device")
    code = (
        f"def graph({head}\n    import torch  # as a global, torch.ops would be pickled\n\n{body}"
    )
    return Graph(code, tensors, outputs, 0 if conditions is None else conditions.shape[1])
