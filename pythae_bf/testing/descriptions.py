"""The checks of a description. Each public function is one, and they run in this order."""

from typing import Any
from unittest import SkipTest

import torch

from pythae_bf.errors import UserError
from pythae_bf.testing.trial import ComponentTrial, require

_SHAPES = ((1, 16, 16), (3, 12, 20))
_ROWS, _SIDE = 24, 8


def gives_finite_rows(trial: ComponentTrial) -> None:
    """Each image gets a row of finite numbers, whether it is grey, in colour or blank."""
    for shape in _SHAPES:
        module, images = _fitted(trial, shape)
        rows = module(torch.cat([images, 0 * images[:1]]))
        problem = f"For {_ROWS + 1} images of {shape} it gave the shape {tuple(rows.shape)}."
        require(rows.ndim == 2 and len(rows) == _ROWS + 1, problem)
        require(rows.isfinite().all(), "It gave NaN or infinity. Does it divide by 0 when blank?")


def ignores_the_batch(trial: ComponentTrial) -> None:
    """An image's row does not depend on the other images of its batch, or on chance."""
    module, images = _fitted(trial, _SHAPES[1])
    require(_close(module(images)[:2], module(images[:2])), "The rows change with the batch.")


def keeps_its_fit_in_buffers(trial: ComponentTrial) -> None:
    """A new module that loads its `state_dict` gives the same rows."""
    module, images = _fitted(trial, _SHAPES[1])
    again = trial.make().module(_SHAPES[1], _SIDE)
    again.load_state_dict(module.state_dict())
    require(_close(module(images), again(images)), "Keep what `fit` learns in buffers.")


def _fitted(trial: ComponentTrial, shape: tuple[int, int, int]) -> tuple[Any, torch.Tensor]:
    module, images = trial.make().module(shape, _SIDE), torch.rand(_ROWS, *shape)
    try:
        module.fit(images.split(_ROWS // 2)) if hasattr(module, "fit") else module(images[:1])
    except UserError as error:
        raise SkipTest(f"It cannot run here. {error}") from None
    return module, images


def _close(one: torch.Tensor, other: torch.Tensor) -> bool:
    return bool((one - other).abs().max() <= 1e-2 * one.abs().max())
