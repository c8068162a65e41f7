"""Tables in which each feature is a non-linear function of two factors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pythae_bf.api import FloatArray

_UNITS = 4
_NEWTON_STEPS, _NUDGE = 5, 1e-4


@dataclass(frozen=True)
class InteractingFamily:
    """Each feature is a random network of tanh units, on its block's factor and on one other.

    Weights into and out of the units are N(0, 1), and biases N(0, 0.5^2). A pair is a range, ends
    included, from which each draw takes its own.
    """

    factors: tuple[int, int] = (3, 6)
    block: tuple[int, int] = (6, 10)
    rows: tuple[int, int] = (1000, 5000)
    noise: tuple[float, float] = (0.1, 0.3)

    def sample(
        self, rows: int, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The table, its factors, and the mode of each row's posterior that is nearest to them."""
        count = int(rng.integers(*self.factors, endpoint=True))
        first = rng.permutation(
            np.repeat(np.arange(count), rng.integers(*self.block, endpoint=True))
        )
        second, shape = (first + rng.integers(1, count, len(first))) % count, (len(first), _UNITS)
        own, other, out = rng.standard_normal((3, *shape))
        bias = rng.normal(0, 0.5, shape)

        def signal(z: FloatArray) -> FloatArray:
            units = np.tanh(z[:, first, None] * own + z[:, second, None] * other + bias)
            return (units * out).sum(axis=2)

        factors = rng.standard_normal((rows, count))
        noise = rng.uniform(*self.noise) * signal(factors).std(axis=0)
        table = signal(factors) + noise * rng.standard_normal((rows, len(first)))
        return table, factors, _modes(lambda z: (table - signal(z)) / noise, factors)


def _modes(errors: Callable[[FloatArray], FloatArray], z: FloatArray) -> FloatArray:
    """By Gauss and Newton's method, under a standard normal prior."""
    identity = np.eye(z.shape[1])
    for _ in range(_NEWTON_STEPS):
        here = errors(z)
        slopes = np.stack([(here - errors(z + _NUDGE * way)) / _NUDGE for way in identity], axis=1)
        precision = slopes @ slopes.transpose(0, 2, 1) + identity
        z = z + np.linalg.solve(precision, slopes @ here[..., None] - z[..., None])[..., 0]
    return z
