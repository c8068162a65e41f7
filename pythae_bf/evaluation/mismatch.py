"""Whether a model from elsewhere was trained on data like this, which it does not record."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from pythae_bf.adapters import adapt
from pythae_bf.api import FloatArray, IntArray, LatentModel, Rows
from pythae_bf.errors import DataError
from pythae_bf.evaluation.profile import decode_rows
from pythae_bf.notices import Advice, advise

_ROWS, _IMAGES = 1000, 200
_CLEAR_GAIN = 0.1
"""A change of the data that adds so much to the share of variance reproduced shows a mistake."""
_WASTED = 0.75
"""So does a decoder that loses this share of the variance which its own scores predict."""
_TRAINED = 0.5
"""A trained model reproduces at least this share of the variance of its own output."""
_MOST_REORDERED, _STARTS, _ROUNDS = 500, 4, 4


def require_own_data(model: Any, rows: Rows, standardized: bool | None) -> None:
    """Refuse data that a trained model would reproduce far better in another scaling or order.

    A model that has learnt nothing does badly on any data, and is let through.
    """
    adapter, rng = adapt(model, rows.shape), np.random.default_rng(0)
    rows = rows.take(rng.permutation(len(rows))[: _IMAGES if rows.is_image else _ROWS])
    if not adapter.has_decoder or len(rows) < 4 * adapter.latent_dim:
        return
    x, codes = rows.flat().astype(float), adapter.codes(rows)
    if not np.isfinite(codes.mean).all():
        return
    # Draws, since the tiny means of a collapsed latent would still predict the features.
    noise = 0 if codes.sd is None else codes.sd.clip(max=1) * rng.standard_normal(codes.mean.shape)
    explained, possible = _explained(adapter, rows, x), _predictable(codes.mean + noise, x)
    z = rng.standard_normal(codes.mean.shape) if adapter.standard_prior else codes.mean
    own_output = decode_rows(adapter, z, rows.conditions)
    if explained > 1 - _CLEAR_GAIN or _explained(adapter, rows, own_output) < _TRAINED:
        return

    share = f"{explained:.0%}" if explained > 0.005 else "none"
    finding = (
        f"{type(model).__name__} was not trained on data like this. It reproduces {share} of the "
        "variance"
    )
    rescaled = [
        (_explained(adapter, rows, own), how, cure) for own, how, cure in _rescalings(x, rows)
    ]
    best, how, cure = max(rescaled, key=lambda one: one[0])
    reordered = _reordered(adapter, rows, x)
    if max(best, reordered) < max(explained, 0) + _CLEAR_GAIN:
        if explained > (1 - _WASTED) * possible or possible < _CLEAR_GAIN:
            return
        kind = "images are of the same kind" if rows.is_image else "columns are in the same order"
        raise DataError(
            f"{finding}. Check that the {kind} as in training, and scaled in the same way."
        )
    if reordered > best:
        raise DataError(
            f"{finding}, and {reordered:.0%} with the columns in another order. A Pythae "
            "checkpoint does not store column names, so give the columns in the order used in "
            "training."
        )
    cure = advise("Leave out {}.", standardize=True) if standardized else cure
    finding += f", and {best:.0%} if {how}. Scale the data as it was for training."
    raise DataError(finding, *filter(None, [cure]))


def _reordered(model: LatentModel, rows: Rows, x: FloatArray) -> float:
    """The share reproduced in half of the rows, in the order of columns that suits the others."""
    if rows.is_image or x.shape[1] > _MOST_REORDERED:
        return -np.inf
    fitted, tried, rng = slice(len(x) // 2), slice(len(x) // 2, None), np.random.default_rng(0)

    def search(order: IntArray) -> tuple[float, IntArray]:
        for _ in range(_ROUNDS):
            decoded = _reconstruction(model, rows.take(fitted), x[fitted][:, order])
            order = linear_sum_assignment(decoded.T @ x[fitted], maximize=True)[1]
        return ((decoded - x[fitted][:, order]) ** 2).sum(), order

    starts = [np.arange(x.shape[1]), *(rng.permutation(x.shape[1]) for _ in range(_STARTS - 1))]
    order = min(map(search, starts), key=lambda found: found[0])[1]
    return _explained(model, rows.take(tried), x[tried][:, order])


def _reconstruction(model: LatentModel, rows: Rows, x: FloatArray) -> FloatArray:
    """If the rows held `x`."""
    given = replace(rows, x=x.astype(np.float32).reshape(len(x), *rows.shape))
    return np.nan_to_num(decode_rows(model, model.codes(given).mean, rows.conditions).astype(float))


def _explained(model: LatentModel, rows: Rows, x: FloatArray) -> float:
    error = ((_reconstruction(model, rows, x) - x) ** 2).mean(axis=0).sum()
    return float(1 - error / max(x.var(axis=0).sum(), 1e-30))


def _predictable(z: FloatArray, x: FloatArray) -> float:
    """The adjusted share of variance that a regression on `z` explains."""
    z, x = z - z.mean(axis=0), x - x.mean(axis=0)
    left = ((x - z @ np.linalg.lstsq(z, x, rcond=None)[0]) ** 2).sum() / (len(z) - z.shape[1] - 1)
    return float(1 - left / max(x.var(axis=0).sum(), 1e-30))


def _rescalings(x: FloatArray, rows: Rows) -> Iterator[tuple[FloatArray, str, Advice | None]]:
    """The usual ways to scale data, in words, and with the option for it if there is one."""
    if rows.is_image:
        unit = (x - x.min()) / max(np.ptp(x), 1e-30)
        yield unit, "the pixels run from 0 to 1", None
        yield 2 * unit - 1, "the pixels run from -1 to 1", None
        yield 255 * unit, "the pixels run from 0 to 255", None
        return
    standard = (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-30)
    yield standard, "each column is standardised", advise("For that, pass {}.", standardize=True)
    yield (x - x.min(axis=0)) / np.ptp(x, axis=0).clip(1e-30), "each column runs from 0 to 1", None
    yield x / max(np.abs(x).max(), 1e-30), "all values are divided by the largest", None
