"""Whether a pickled network, read inertly, is the same as one that was built here."""

import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from torch import nn

from pythae_bf.checkpoints.inert import StandIn, class_of, members


def layer_differences(stored: Any, built: nn.Module, path: str) -> Iterator[str]:
    """Each layer, setting or hook in which `stored` differs from `built`. Weights do not count."""
    _, name = class_of(stored) or ("", "something else")
    if name != type(built).__name__:
        yield f"{path} is {name}, not {type(built).__name__}"
        return
    attributes = members(stored)
    for key, value in attributes.items():
        if key in ("_forward_hooks", "_forward_pre_hooks") and members(value):
            yield f"{path} has a hook"
        elif callable(getattr(type(built), str(key), None)):
            yield f"{path}.{key} was replaced"
    for key, value in vars(built).items():
        # Settings come and go with versions of torch, so only those that both have are compared.
        shared = key in attributes and not key.startswith("_") and key != "training"
        if shared and _is_plain(value) and _is_plain(attributes[key]) and attributes[key] != value:
            yield f"{path}.{key} is {attributes[key]!r}, not {value!r}"
    layers = members(attributes.get("_modules"))
    if list(layers) != list(built._modules):
        yield f"{path} has the layers {list(layers)}, not {list(built._modules)}"
        return
    for key, layer in built._modules.items():
        if layer is not None:
            yield from layer_differences(layers[key], layer, f"{path}.{key}")


def code_differences(stored: Any, built: nn.Module, path: str, same_python: bool) -> Iterator[str]:
    """Each method that `stored`, whose layers match `built`, defines in another way.

    Bytecode changes with the version of Python, so across versions only the names and the numbers
    in a method are compared.
    """
    if stored.maker.symbol is None:
        for name, method in members(stored.maker).items():
            # What the constructor did shows in the layers.
            if name != "__init__" and (code := _code_of(method)):
                installed = vars(type(built)).get(name)
                if not isinstance(installed, FunctionType) or not _same_code(
                    code, installed.__code__, same_python
                ):
                    yield f"the code of {path}.{name} differs"
    elif stored.maker.symbol[0] != type(built).__module__:
        yield f"{path} comes from {stored.maker.symbol[0]}"
    for key, layer in members(members(stored).get("_modules")).items():
        if layer is not None:
            yield from code_differences(layer, getattr(built, key), f"{path}.{key}", same_python)


def has_foreign_bytecode(stored: Any) -> bool:
    """Whether the methods of a pickled object were plainly compiled by another version of Python.

    Each version leaves its own amount of blank cache after each kind of instruction.
    """
    ours = [method for method in vars(nn.Module).values() if isinstance(method, FunctionType)]
    native = dict(pair for method in ours for pair in _cache_sizes(method.__code__.co_code))
    codes = map(_code_of, members(getattr(stored, "maker", None)).values())
    return any(
        native.get(instruction, size) != size
        for code in codes
        if code
        for instruction, size in _cache_sizes(code[0])
    )


def _cache_sizes(bytecode: bytes) -> list[tuple[int, int]]:
    return [(found[0], len(found) - 1) for found in re.findall(rb"[^\0]\0*", bytecode[::2])]


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(_is_plain(part) for part in value)
    return value is None or type(value) in (bool, int, float, str)


def _code_of(function: Any) -> tuple[bytes, tuple[Any, ...], tuple[Any, ...]] | None:
    """The bytecode, constants and names of a function that cloudpickle stored by value."""
    if not isinstance(function, StandIn) or not function.arguments:
        return None
    parts = getattr(function.arguments[0], "arguments", ())
    # The counts that come first vary with the version of Python. These three stay together.
    for start in range(len(parts)):
        match parts[start:]:
            case (bytes(bytecode), tuple(constants), tuple(names), *_):
                return bytecode, constants, names
    return None


def _same_code(
    stored: tuple[bytes, tuple[Any, ...], tuple[Any, ...]], installed: CodeType, same_python: bool
) -> bool:
    def numbers(constants: tuple[Any, ...]) -> set[Any]:
        return {value for value in constants if _is_plain(value) and isinstance(value, int | float)}

    bytecode, constants, names = stored
    if same_python:
        return (bytecode, names) == (installed.co_code, installed.co_names) and all(
            theirs == ours
            for theirs, ours in zip(constants, installed.co_consts, strict=False)
            if _is_plain(ours) and _is_plain(theirs)
        )
    # Up to Python 3.8, `assert` looked this name up.
    used = set(map(str, names)) - {"AssertionError"}
    return used == set(installed.co_names) and numbers(constants) == numbers(installed.co_consts)
