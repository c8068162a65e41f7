"""A weight on KL that falls as a capacity rises, so that factors enter one after another.

A linear VAE uses the directions whose variance exceeds beta, and its KL is then the sum of
log(variance / beta) / 2 over them. This is reverse water-filling (Cover and Thomas, ch. 10). So a
rising capacity gives a falling beta, which hurries through gaps in the spectrum and lingers where
it is dense.
"""

from collections.abc import Sequence

import numpy as np
import torch

from pythae_bf._utils.rng import private_rng
from pythae_bf.api import FloatArray, Rows
from pythae_bf.errors import ConfigError
from pythae_bf.io.stores import spread_rows
from pythae_bf.models.step import Progress
from pythae_bf.nn import principal_axes

_MOST_CAPACITY = 100.0
"""In nats. A linear model needs far more than a curved one, which ends at a fifth of this."""

_FALL = 0.8
_KNOTS = 21
_COMPONENTS = 64
_LEAST_SHARE = 0.01


def falling_betas(variances: FloatArray, lowest: float) -> FloatArray:
    """Beta at evenly spaced times, as the capacity rises with the square of the time.

    Parameters
    ----------
    variances : ndarray
        Those of the principal components, each of which opens when beta falls below it.
    lowest : float
        The last value of beta.
    """
    levels = np.geomspace(max(variances.max(), lowest), lowest, 200)
    capacities = 0.5 * np.log(np.maximum(variances / levels[:, None], 1)).sum(axis=1)
    rising = min(_MOST_CAPACITY, capacities[-1]) * np.linspace(0.05, 1, _KNOTS) ** 2
    return np.interp(rising, capacities, levels)


def beta_at(betas: Sequence[float], share: float) -> float:
    """Beta at some time. Between two of its values, it falls geometrically.

    Parameters
    ----------
    betas : sequence of float
        Values at evenly spaced times.
    share : float
        How much of the fall is over, from 0 to 1.
    """
    before, part = divmod(share * (len(betas) - 1), 1)
    return betas[int(before)] ** (1 - part) * betas[min(int(before) + 1, len(betas) - 1)] ** part


def further_weight(levels: Sequence[float] | str, progress: Progress) -> float:
    """What the option `falling_beta` adds to a model's weight on KL at this step."""
    if isinstance(levels, str):
        problem = (
            "'auto' works only in a study, which derives the weights from the data. Give the "
            "weights yourself, as in (60, 8)."
        )
        raise ConfigError(problem, path="model.falling_beta")
    return beta_at(levels, progress.ramp(_FALL)) - levels[-1]


def levels_for(rows: Rows, reconstruction_loss: str) -> list[float]:
    """What `falling_beta: auto` stands for, in the units of Pythae's reconstruction term."""
    x = torch.as_tensor(np.asarray(rows.x[spread_rows(rows.x)])).flatten(1)
    if reconstruction_loss == "bce":
        mean = x.mean(dim=0).clamp(0.02, 0.98)
        x = x / (mean * (1 - mean)).sqrt()
    with private_rng(0):
        variances = principal_axes(x, _COMPONENTS)[0].numpy()
    levels = falling_betas(variances, _LEAST_SHARE * float(variances[0]) or 1.0)
    return [float(f"{level:.3g}") for level in levels[::2]]
