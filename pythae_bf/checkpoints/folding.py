"""A copy of a Pythae model with new axes: in its own weights if it can be, and else wrapped."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pythae.models import RHVAE
from torch import Tensor, nn

from pythae_bf.adapters import adapt
from pythae_bf.adapters.adapting import detached_copy
from pythae_bf.api import Adapter, FloatArray, Rows
from pythae_bf.checkpoints.wrappers import RotatedDecoder, RotatedEncoder
from pythae_bf.errors import CheckpointError, UserError
from pythae_bf.nn import Dense

_TRIED_ROWS = 64
_TOLERANCE = 1e-3
"""Of the largest value. Rounding in single precision stays far below it."""
_INSTEAD = (
    "You can still see its rotated factors: pass the option rotation to run or evaluate. Such a "
    "run can also be exported."
)


@dataclass(frozen=True)
class RotatedCopy:
    model: Any
    folded: bool
    sd_error: float | None
    """The mean relative error of its posterior sds, against the exact marginal ones."""


@dataclass(frozen=True)
class _Call:
    """One use of an affine layer. `weight` is a view of its own, as (outputs, inputs)."""

    weight: Tensor
    bias: Tensor | None
    given: Tensor
    output: Tensor | None


def rotated_copy(model: Any, adapter: Adapter, rows: Rows, matrix: FloatArray) -> RotatedCopy:
    """`model` with `matrix` times its latents. The result is tried on some `rows`."""
    name = type(model).__name__
    if adapter.own_prior or isinstance(model, RHVAE):
        raise CheckpointError(
            f"{name} has learned a prior or a metric that is tied to its axes, so it cannot be "
            f"saved as a rotated checkpoint. {_INSTEAD}"
        )
    probe = rows.take(slice(_TRIED_ROWS))
    x, conditions = adapter.tensor(probe.flat()), adapter.conditions(probe)
    own, turn = adapter.encode(x, conditions), adapter.tensor(matrix)
    # Draws from far around the codes show a layer that the rows happen not to reach.
    z = torch.cat([own.mean, 2 * own.mean.flip(0).roll(1, dims=1)])
    given = None if conditions is None else conditions.repeat(2, 1)
    for folded in (True, False):
        copy = detached_copy(model).cpu().eval()
        with suppress(UserError), torch.no_grad():
            if folded:
                _fold(copy, x.reshape(len(x), *adapter.input_shape), conditions, matrix)
            else:
                _wrap(copy, matrix)
            new = adapt(copy, adapter.input_shape)
            found, decoded = new.encode(x, conditions), new.decode(z @ turn.T, given)
            if _same(found.mean, own.mean @ turn.T) and _same(decoded, adapter.decode(z, given)):
                if own.sd is None or found.sd is None:
                    return RotatedCopy(copy, folded, None)
                exact = (own.sd.square() @ turn.square().T).sqrt()
                return RotatedCopy(copy, folded, float((found.sd / exact - 1).abs().mean()))
    raise CheckpointError(
        f"{name} changes its latents between the encoder and the decoder, as a flow does, and that "
        f"step is tied to its axes. So it cannot be saved as a rotated checkpoint. {_INSTEAD}"
    )


def _same(found: Tensor, expected: Tensor) -> bool:
    return bool((found - expected).abs().max() <= _TOLERANCE * expected.abs().max())


def _wrap(model: Any, matrix: FloatArray) -> None:
    like = next(model.parameters())
    model.encoder = RotatedEncoder(model.encoder, like.new_tensor(matrix))
    model.decoder = RotatedDecoder(model.decoder, like.new_tensor(np.linalg.inv(matrix)))
    config = model.model_config
    config.uses_default_encoder = config.uses_default_decoder = False


def _fold(model: Any, x: Tensor, conditions: Tensor | None, matrix: FloatArray) -> None:
    """Rewrite the layers that give the codes, and those that are given them.

    They are found by watching the networks run, so whether that was all must be tried afterwards.
    """
    further = () if conditions is None else (conditions,)
    with _watching(model.encoder) as encoding:
        encoded = model.encoder(x.to(next(model.parameters()).dtype), *further)
    z, turn = encoded["embedding"], torch.from_numpy(matrix)
    with _watching(model.decoder) as decoding:
        takes_conditions = getattr(model.model_config, "conditional_decoder", True)
        model.decoder(z, *further * takes_conditions)
    for call in decoding:
        if (own := _place(z, call.given)) is not None:
            call.weight[:, own] = (call.weight[:, own].double() @ turn.inverse()).to(z.dtype)
    changes = [(z, turn, torch.zeros(len(turn)))]
    if (
        log_variance := encoded.get("log_covariance")
    ) is not None and log_variance.shape == z.shape:
        changes.append((log_variance, *_log_variance_line(log_variance.double(), turn)))
    for values, slopes, shift in changes:
        for call in encoding:
            if call.output is not None and (own := _place(values, call.output)) is not None:
                call.weight[own] = (slopes @ call.weight[own].double()).to(z.dtype)
                if call.bias is not None:
                    call.bias[own] = (slopes @ call.bias[own].double() + shift).to(z.dtype)
                break
        else:
            raise CheckpointError("No linear layer gives this output.")


def _log_variance_line(log_variance: Tensor, matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The tangent of the new log variances in the old ones, moved to have the right mean.

    The exact ones are the logarithm of a sum, which no linear layer can give.
    """
    parts = matrix.square() * log_variance.mean(dim=0).exp()
    slopes = parts / parts.sum(dim=1, keepdim=True)
    exact = (log_variance.exp() @ matrix.square().T).log()
    return slopes, (exact - log_variance @ slopes.T).mean(dim=0)


def _place(values: Tensor, among: Tensor) -> slice | None:
    """The neighbouring columns of `among` that hold `values`."""
    if among.ndim != 2 or values.ndim != 2 or len(among) != len(values):
        return None
    starts = (among == values[:, :1]).all(dim=0).nonzero()[:, 0].tolist()
    places = (slice(start, start + values.shape[1]) for start in starts)
    return next((own for own in places if torch.equal(among[:, own], values)), None)


@contextmanager
def _watching(network: nn.Module) -> Iterator[list[_Call]]:
    calls: list[_Call] = []

    def note(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Linear):
            calls.append(_Call(layer.weight, layer.bias, inputs[0].clone(), output.clone()))
        elif layer.hidden:
            calls.append(_Call(layer.weight0.T, None, inputs[0].clone(), None))

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear | Dense):
                hooks.enter_context(layer.register_forward_hook(note))
        yield calls
