"""Encoding rows from their observed cells alone, with an encoder that must be given whole rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

_ROUNDS = 50
_LEAST_GAIN = 1e-3


def impute(x: Tensor, observed: Tensor, reconstruct: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Flat rows whose missing cells hold what the model expects there, given the rest of the row.

    The gaps take the values of the row's reconstruction, again and again: the noiseless form of
    the Markov chain of Rezende et al. (2014), and for a linear model EM, which ends at the exact
    posterior mean. A row stops once that no longer improves the fit of its observed cells, since
    an encoder that was trained on many gaps has learnt to make up for them and would overshoot.

    `reconstruct(x, rows)` encodes and decodes `x`, which stands for the rows at those positions.
    """

    def fit(candidate: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        decoded = reconstruct(candidate, rows)
        error = (decoded - candidate).where(observed[rows], 0).square().sum(dim=1)
        return error, candidate.where(observed[rows], decoded)

    x, rows = x.clone(), (~observed.all(dim=1)).nonzero()[:, 0]
    if len(rows):
        error, proposed = fit(x[rows], rows)
    for _ in range(_ROUNDS):
        if not len(rows):
            break
        new_error, following = fit(proposed, rows)
        better, going = new_error < error, new_error < (1 - _LEAST_GAIN) * error
        x[rows[better]] = proposed[better]
        rows, error, proposed = rows[going], new_error[going], following[going]
    return x
