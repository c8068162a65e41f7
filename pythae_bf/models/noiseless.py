"""Running code that draws random numbers with each draw at the centre of its distribution."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution, Independent
from torch.overrides import TorchFunctionMode

from pythae_bf._utils.rng import private_rng
from pythae_bf.models.distributions import draw


@contextmanager
def without_noise() -> Iterator[None]:
    """Normal and uniform draws give their means. Any others come from a fixed seed."""
    with private_rng(0), _Centred():
        yield


def centre_of(q: Distribution) -> Tensor:
    """The mean of `q`, or where torch does not know it, a draw without its noise."""
    try:
        return q.mean
    except NotImplementedError:
        with without_noise():
            return draw(q)


def drawing_its_centre(q: Distribution) -> Distribution:
    """A copy of `q` whose every draw is its centre."""
    if isinstance(q, Independent):
        return Independent(drawing_its_centre(q.base_dist), q.reinterpreted_batch_ndims)
    centred: Any = copy.copy(q)
    centre = centre_of(q)
    centred.rsample = centred.sample = lambda shape=(): centre.expand(*shape, *centre.shape)
    return centred


class _Centred(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (torch.randn, torch.randn_like):
            return result.zero_()
        if func in (torch.rand, torch.rand_like):
            return result.fill_(0.5)
        if func is Tensor.normal_:
            return result.fill_(args[1] if args[1:] else 0)
        if func is Tensor.uniform_:
            return result.fill_(sum(args[1:]) / 2 if args[2:] else 0.5)
        return result
