"""Telling an override of the model contract from a plugin's own use of the same name.

Plugin API 1 left the names `posterior`, `sample`, `prior` and `likelihood` free. A model written
against it may keep a module in `self.prior`, or have a `sample(n)` of its own, and must go on
working. So the contract's methods are always looked up on the class, through `call`.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from pythae.models import VAE
from torch import nn
from torch.distributions import Distribution

from pythae_bf.errors import PluginError

F = TypeVar("F", bound=Callable[..., Any])

CONTRACT = (
    "posterior",
    "sample",
    "prior",
    "decoder_output",
    "likelihood",
    "decode",
    "batch_sampler",
)
_GIVE_DISTRIBUTIONS = ("posterior", "prior", "likelihood")
# Where the contract passes a batch or a distribution, an argument of such a name shows another
# meaning. These are names of tensors, counts and steps.
COUNTS = {"n", "k", "num", "count", "size", "shape", "n_samples", "num_samples", "batch_size"}
_OTHER_ARGUMENTS = {
    *COUNTS,
    "x",
    "y",
    "z",
    "inputs",
    "data",
    "target",
    "step",
    "conditions",
    "mu",
    "mean",
    "device",
}


class _ContractMethod:
    """A method that gives way to a parameter, a buffer or a module of its name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __get__(self, model: nn.Module | None, owner: type) -> Any:
        if model is None:
            return self.function
        name = self.function.__name__
        stores: Any = model._modules, model._parameters, model._buffers
        return next((s[name] for s in stores if name in s), self.function.__get__(model, owner))


def contract_method(function: F) -> F:
    """Mark a method of `BaseVAE` whose name was free under plugin API 1."""
    return cast(F, _ContractMethod(function))


class Overridable(VAE):
    """A VAE that may register a part under a contract method's name: the base of `BaseVAE`."""

    # Torch refuses a name that the class has, unless it is registered already.
    def register_parameter(self, name: str, param: nn.Parameter | None) -> None:
        _reserve(self._parameters, name)
        super().register_parameter(name, param)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        _reserve(self._buffers, name)
        super().register_buffer(name, tensor, persistent)

    def add_module(self, name: str, module: nn.Module | None) -> None:
        _reserve(self._modules, name)
        super().add_module(name, module)


def call(model: Any, name: str, *arguments: Any) -> Any:
    """Call one of the contract's methods."""
    function, arity = resolve(model.__class__, name)
    result = function(model, *arguments[:arity])
    if name in _GIVE_DISTRIBUTIONS and not isinstance(result, Distribution):
        raise PluginError(
            f"{type(model).__name__}.{name} must return a torch distribution, and gave "
            f"{result!r:.80}. If it is a helper of your own, give it another name."
        )
    return result


def overrides(model: Any, name: str) -> bool:
    """Whether the model's class replaces one of the contract's methods."""
    return resolve(model.__class__, name)[0] is not _default(model.__class__, name)


@cache
def resolve(cls: type, name: str) -> tuple[Callable[..., Any], int]:
    """The function that serves as `name` for this class, and how many arguments it takes."""
    default = _default(cls, name)
    wanted = list(inspect.signature(default).parameters)[1:]
    for owner in cls.__mro__:
        own = vars(owner).get(name)
        if not isinstance(own, staticmethod | classmethod) and not inspect.isfunction(own):
            continue
        signature = inspect.signature(own.__get__(cls, cls))
        last = list(signature.parameters)[len(wanted) - 1 : len(wanted)]
        if "z" not in wanted and _OTHER_ARGUMENTS.intersection(last):
            continue
        # A model without conditions may leave them out.
        for arity in (len(wanted), 1) if "conditions" in wanted else (len(wanted),):
            with suppress(TypeError):
                signature.bind(*range(arity))
                return own if inspect.isfunction(own) else _ignoring_self(getattr(cls, name)), arity
    return default, len(wanted)


def namesakes(cls: type) -> list[str]:
    """The methods of `cls` that have a name of the contract and other arguments, so are its own."""
    return [
        name
        for name in CONTRACT
        if inspect.isfunction(own := inspect.getattr_static(cls, name))
        and resolve(cls, name)[0] is not own
    ]


@cache
def _default(cls: type, name: str) -> Callable[..., Any]:
    return getattr(next(base for base in cls.__mro__ if Overridable in base.__bases__), name)


def _ignoring_self(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *arguments: function(*arguments)


def _reserve(store: dict[str, Any], name: str) -> None:
    if name in CONTRACT:
        store.setdefault(name, None)
